"""Regression calibration: each variant's associations give way to their expected true values.

Variant i's true associations have covariance sizeᵢ·Σ. They are observed with errors of covariance
SᵢCSᵢ, where Sᵢ holds the variant's standard errors and C is the errors' correlation. Σ is estimated from
all variants together, and each variant is then shrunk according to its own errors.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from mrbma.analysis.revision import revised
from mrbma.errors import DataError, warn
from mrbma.inputs.data import SummaryData
from mrbma.inputs.error_correlation import checked_error_correlation
from mrbma.inputs.strength import exposure_errors
from mrbma.runtime import progress_bar

# A direction that looks like pure noise keeps this share, so that the exposures stay distinct.
_LEAST_RELIABILITY = 0.05
_LEAST_SIGNAL_TO_NOISE = _LEAST_RELIABILITY / (1 - _LEAST_RELIABILITY)
_BAND_CELLS = 500_000


def correct_measurement_error(
    data: SummaryData, error_correlation: Any, *, progress: bool | None = None
) -> SummaryData:
    """Allow for noise in the exposures' associations, which otherwise makes proxies look causal.

    Parameters
    ----------
    data
        Must have `se_exposure`, and more variants than exposures. Its LD is taken into account.
    error_correlation
        Between the exposures' estimation errors: about the traits' correlation times the share of
        samples that they have in common. A DataFrame that names the exposures is matched by label, and
        may hold other traits too. Any other matrix is matched by position. One number stands for every
        pair: 0 for separate samples. A slightly indefinite matrix is repaired, and ``.log`` says so.
    progress
        Whether to show a progress bar. By default, terminals and notebooks show one for long runs.

    Returns
    -------
    SummaryData
        With new `beta_exposure`, in the same units, and no `se_exposure`: the errors have been used, and
        do not describe the new values. So `screen` and `instrument_strength` come first.

    Examples
    --------
    With a mean F of 4, a quarter of what is seen is noise:

    >>> data = SummaryData([0.2, -0.2, 0.2], [0.1, -0.1, 0.1], [0.02] * 3, se_exposure=[0.1] * 3)
    >>> correct_measurement_error(data, 0).beta_exposure["x1"].round(3).tolist()
    [0.15, -0.15, 0.15]
    """
    se = exposure_errors(data, "correct_measurement_error")
    count, width = se.shape
    if width >= count:
        raise DataError(
            "correct_measurement_error needs more variants than exposures to tell signal from noise, but "
            f"there are {count:,} variants and {width:,} exposures. Screen or select the exposures first."
        )
    correlation = checked_error_correlation(error_correlation, data.exposures)
    z_scores = data.beta_exposure.to_numpy() / se
    if data.ld is None:
        z_scores = _calibrated(z_scores, se, correlation.matrix, progress)
    else:
        # Unlike a Cholesky factor, the symmetric root does not depend on the order of the variants.
        values, vectors = np.linalg.eigh(data.ld.to_numpy())
        roots = np.sqrt(values)[:, None]
        independent = vectors @ (vectors.T @ z_scores / roots)
        independent = _calibrated(independent, se, correlation.matrix, progress)
        z_scores = vectors @ (vectors.T @ independent * roots)

    beta = pd.DataFrame(z_scores * se, data.variants, data.exposures, copy=False)
    log = [("", "", "repaired", correlation.repair)] if correlation.repair else []
    log += [
        ("", name, "corrected", "regression calibration for measurement error") for name in data.exposures
    ]
    return revised(data, beta, None, log)


def _calibrated(
    z_scores: np.ndarray, se: np.ndarray, correlation: np.ndarray, progress: bool | None
) -> np.ndarray:
    """The expected true z-scores of independent variants."""
    count, width = se.shape
    se = se / np.exp(np.log(se).mean(axis=0))  # Frees all that follows from the exposures' units.
    noise = np.mean(se**2, axis=1)
    size = _true_size(np.mean(z_scores**2, axis=1), noise)
    # On this scale every variant's true associations have the same covariance.
    se = se / np.sqrt(size)[:, None]
    signal = _signal_covariance(z_scores * se, se, correlation, reliability=size / (size + noise))

    expected = np.empty((count, width))
    step = max(1, _BAND_CELLS // width**2)
    with progress_bar(count, "Correcting", progress, unit=" variants") as bar:
        for start in range(0, count, step):
            band = slice(start, start + step)
            total = signal / se[band, :, None] / se[band, None, :] + correlation
            errors = np.linalg.solve(total, z_scores[band, :, None])[..., 0] @ correlation
            expected[band] = z_scores[band] - errors
            bar.update(len(errors))
    return expected


def _true_size(f: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each variant's mean squared true association, as the power of its `noise` that best explains `f`.

    A rare variant has large errors, and large effects too if it was chosen for its p-value (power 1).
    A variant typed in few people has large errors alone (power 0).
    """
    shapes = noise ** (np.linspace(0, 1, 11)[:, None] - 1)
    ratios = shapes * (max(f.mean() - 1, _LEAST_SIGNAL_TO_NOISE) / shapes.mean(axis=1, keepdims=True))
    deviance = np.sum(np.log1p(ratios) + f / (1 + ratios), axis=1)
    return ratios[deviance.argmin()] * noise


def _signal_covariance(
    observed: np.ndarray, se: np.ndarray, correlation: np.ndarray, reliability: np.ndarray
) -> np.ndarray:
    """The covariance of what is observed less that of the errors, kept positive definite."""
    # Each variant is weighted by the precision of its products, so a very noisy one cannot swamp the rest.
    weights = (reliability / np.linalg.norm(reliability))[:, None]
    observed, se = observed * weights, se * weights
    errors = correlation * (se.T @ se)
    ratios, directions = eigh(observed.T @ observed, errors)
    _check_plausible(ratios, effective_variants=1 / np.sum(weights**4))
    loadings = errors @ directions
    return (loadings * np.maximum(ratios - 1, _LEAST_SIGNAL_TO_NOISE)) @ loadings.T


def _check_plausible(ratios: np.ndarray, effective_variants: float) -> None:
    """Warn where the associations vary less, in some direction, than their errors alone would."""
    # Pure noise passes the Marchenko–Pastur edge by 4/√n with probability below exp(−8).
    least = max(0, 1 - (np.sqrt(len(ratios)) + 4) / np.sqrt(effective_variants)) ** 2
    if least and (impossible := np.count_nonzero(ratios < least)):
        warn(
            f"error_correlation or se_exposure does not fit the data: in {impossible:,} of {len(ratios):,} "
            "directions the associations vary less than their errors alone would. The errors are probably "
            "more correlated than stated, and the correction then shrinks real differences between exposures."
        )
