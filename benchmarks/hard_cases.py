"""Posteriors that single add, remove and swap moves get wrong, with answers from enumeration."""

from typing import NamedTuple

import numpy as np

import mrbma

NOISE_SCALE = 2.5


class Case(NamedTuple):
    """Weighted associations. The first `core` columns make the difficulty, and the rest are noise."""

    x: np.ndarray
    y: np.ndarray
    core: int

    def data(self, columns=slice(None)):
        return mrbma.SummaryData(self.x[:, columns], self.y, np.ones(len(self.y)))


def rivals(rng, variants, size, sets=2, scale=NOISE_SCALE):
    """Sets of `size` exposures that all have the same sum, and that sum's effect."""
    total = scale * np.sqrt(size) * rng.standard_normal(variants)
    parts = scale * rng.standard_normal((sets, variants, size))
    parts += (total - parts.sum(axis=2))[:, :, None] / size
    return np.hstack(list(parts)), 0.5 * total


def suppressors(rng, variants, size, scale=12.0):
    """`size` large exposures whose sum is small, and that sum's effect."""
    parts = scale * rng.standard_normal((variants, size))
    total = 1.5 * rng.standard_normal(variants)
    return parts + (total - parts.sum(axis=1))[:, None] / size, total


def lone(rng, variants, effect=0.5):
    column = NOISE_SCALE * rng.standard_normal((variants, 1))
    return column, effect * column[:, 0]


KINDS = {
    "2 against 2": lambda rng, n: [rivals(rng, n, 2, scale=10.0)],
    "4 against 4": lambda rng, n: [rivals(rng, n, 4)],
    "6 against 6": lambda rng, n: [rivals(rng, n, 6)],
    "three rival triples": lambda rng, n: [rivals(rng, n, 3, sets=3)],
    "two separate rivalries": lambda rng, n: [rivals(rng, n, 3), rivals(rng, n, 3)],
    "rivals beside strong signals": lambda rng, n: [rivals(rng, n, 3), lone(rng, n, 2), lone(rng, n, 2)],
    "suppressor pair": lambda rng, n: [suppressors(rng, n, 2, scale=500.0), lone(rng, n)],
    "suppressor quad": lambda rng, n: [suppressors(rng, n, 4), lone(rng, n)],
    "two suppressor triples": lambda rng, n: [suppressors(rng, n, 3), suppressors(rng, n, 3)],
    "six suppressors": lambda rng, n: [suppressors(rng, n, 6), lone(rng, n)],
    "ten suppressors": lambda rng, n: [suppressors(rng, n, 10), lone(rng, n)],
}


def make(kind, exposures, seed, variants=150, noise_scale=NOISE_SCALE):
    rng = np.random.default_rng(seed)
    blocks, signals = zip(*KINDS[kind](rng, variants), strict=True)
    core = np.hstack(blocks)
    noise = noise_scale * rng.standard_normal((variants, exposures - core.shape[1]))
    return Case(np.hstack([core, noise]), sum(signals) + rng.standard_normal(variants), core.shape[1])


def prior_for(case):
    return mrbma.Prior(inclusion=min(0.05, 4 / case.x.shape[1]))


def exact_core_pips(case, columns=20):
    """By enumerating the core with the noise columns that fit its residual best. The others barely count."""
    core = case.x[:, : case.core]
    residual = case.y - core @ np.linalg.lstsq(core, case.y)[0]
    noise = case.core + np.argsort(-np.abs(residual @ case.x[:, case.core :]))[: columns - case.core]
    data = case.data([*range(case.core), *noise])
    return mrbma.fit(data, prior_for(case), method="exact").pip.to_numpy()[: case.core]
