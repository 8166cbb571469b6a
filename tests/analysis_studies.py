"""Studies with exposure standard errors, for the tests of classical estimates and instruments."""

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz
from shared_files import shared

import mrbma


def noisy_study(variants=40, exposures=4, *, ld=False, seed=0):
    """Correlated exposures with a mean F of about 40, and standard errors that differ in every cell."""
    rng = np.random.default_rng(seed)
    correlation = toeplitz((-0.5 if ld else 0.0) ** np.arange(variants))
    root = np.linalg.cholesky(correlation)
    true = 0.03 * root @ (rng.standard_normal((variants, exposures)) + rng.standard_normal((variants, 1)))
    se = 0.008 * rng.lognormal(0, 0.3, (variants, 1)) * rng.lognormal(0, 0.2, true.shape)
    se_outcome = 0.015 * rng.lognormal(0, 0.3, variants)
    return mrbma.SummaryData(
        true + se * (root @ rng.standard_normal(true.shape)),
        0.3 * true[:, 0] + se_outcome * (root @ rng.standard_normal(variants)),
        se_outcome,
        se_exposure=se,
        ld=correlation if ld else None,
    )


def changed(data, **inputs):
    """`data` with some of its inputs replaced."""
    names = ("beta_exposure", "beta_outcome", "se_outcome", "se_exposure", "ld")
    return mrbma.SummaryData(**{name: getattr(data, name) for name in names} | inputs)


def recoded(data, seed):
    """The same study in another order and with some alleles swapped, and the sign given to each variant."""
    rng = np.random.default_rng(seed)
    signs = pd.Series(rng.choice([-1, 1], len(data.variants)), data.variants)
    flipped = changed(
        data,
        beta_exposure=data.beta_exposure.mul(signs, axis=0),
        beta_outcome=data.beta_outcome * signs,
        ld=None if data.ld is None else data.ld * np.outer(signs, signs),
    )
    return flipped.select(rng.permutation(data.variants), rng.permutation(data.exposures)), signs


def outcome_covariance(data):
    ld = np.eye(len(data.variants)) if data.ld is None else data.ld.to_numpy()
    return ld * np.outer(data.se_outcome, data.se_outcome)


def lipids_sbp():
    table = pd.read_csv(shared("data/lipids_sbp.csv"), index_col="SNP")
    names = ["LDL", "HDL", "Trg"]
    beta, se = (
        table[[f"{name}_{kind}" for name in names]].set_axis(names, axis=1) for kind in ("beta", "se")
    )
    return mrbma.SummaryData(beta, table.SBP_beta, table.SBP_se, se_exposure=se)
