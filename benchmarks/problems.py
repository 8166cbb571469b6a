"""Simulated omics panels: tight clusters of exposures, and effects too modest to single one out."""

import numpy as np

import mrbma

# Variants, exposures and causal exposures.
SIZES = {
    "metabolites": (150, 50, 2),
    "panel": (500, 300, 5),
    "many causes": (1_000, 400, 30),
    "proteins": (1_000, 3_000, 8),
}
_CLUSTER = 15


def panel(variants, exposures, causal, seed=0):
    """The data, and a prior that expects the true number of causes."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((variants, exposures))
    for start in range(0, exposures, _CLUSTER):
        share, block = rng.uniform(0.6, 0.97), x[:, start : start + _CLUSTER]
        block *= np.sqrt(1 - share)
        block += np.sqrt(share) * rng.standard_normal((variants, 1))
    causes = x[:, rng.choice(exposures, causal, replace=False)]
    y = causes @ (rng.uniform(4, 8, causal) * rng.choice([-1, 1], causal)) / np.sqrt(variants)
    se = rng.uniform(0.01, 0.02, variants)
    data = mrbma.SummaryData(1.5 * x * se[:, None], (y + rng.standard_normal(variants)) * se, se)
    return data, mrbma.Prior(inclusion=causal / exposures)
