"""How strongly the variants predict each exposure."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mrbma.data.collinearity import column_lengths, pseudo_inverse
from mrbma.data.summary import SummaryData, check_data
from mrbma.errors import DataError, listing, warn

WEAK_F = 10.0
_BAND_CELLS = 4_000_000
# Above rounding error, and a millionth of the least eigenvalue that a correlation matrix may have.
_NEGLIGIBLE_VARIANCE = 1e-12
# With correlated errors, each variant's exact variances cost the cube of the exposures. Variants are taken in
# batches of at least this many multiplications and this many variants, so most studies are a single batch.
_BATCH_EFFORT, _LEAST_BATCH = 1e9, 16
# An approximation serves the remaining variants once its mean relative error in a batch is below this, for
# every exposure. That bounds the error of a conditional F, which is read against a threshold of 10.
CLOSE_ENOUGH = 0.01


def instrument_strength(data: SummaryData, error_correlation: Any = None) -> pd.DataFrame:
    """F statistics for each exposure, alone and given the others. Below 10 is weak.

    Parameters
    ----------
    data
        Must have `se_exposure`. Its LD is taken into account.
    error_correlation
        Between the exposures' estimation errors, as for `SummaryData`. By default, that of the data or,
        where they have none, that of separate samples. It affects only ``conditional_f``.

    Returns
    -------
    pandas.DataFrame
        By exposure: ``f``, the mean squared z-score, and ``conditional_f``, the same for the part of the
        associations that the other exposures do not explain. The latter is NaN, with a warning, where
        exposures are collinear or outnumber the variants. With correlated errors and over 100 or so
        exposures, it is good to 1%. ``.attrs["repair"]`` reports any change made to `error_correlation`.

    Examples
    --------
    >>> data = SummaryData(
    ...     [[0.1, 0.0], [0.2, 0.1], [0.0, 0.3]], [0.05, 0.11, 0.01], [0.02] * 3, se_exposure=[[0.02] * 2] * 3
    ... )
    >>> instrument_strength(data).loc["x1"].round(1).to_dict()
    {'f': 41.7, 'conditional_f': 36.9}
    """
    check_data(data)
    se = exposure_errors(data, "instrument_strength")
    data = data.assuming(error_correlation=error_correlation)
    beta = data.beta_exposure.to_numpy()
    table = pd.DataFrame({"f": mean_f(data, beta, se), "conditional_f": np.nan}, data.exposures)
    try:
        inverse = pseudo_inverse(_without_ld(data, beta), data.exposures, "Conditional F")
    except DataError as obstacle:
        warn(f"conditional_f is NaN. {obstacle}")
        return table

    # Column j of (X'X)⁻¹ is, up to scale, the contrast of exposure j with its fit on the others.
    contrasts = inverse @ inverse.T
    contrasts /= contrasts.diagonal().copy()
    if data.error_correlation is None:
        variances = se**2 @ contrasts**2
    else:
        correlation = data.error_correlation.to_numpy()[: len(contrasts), : len(contrasts)]
        variances = _contrast_variances(se, correlation, contrasts)
        if len(repairs := data.log.query("action == 'repaired'")):
            table.attrs["repair"] = repairs["reason"].iloc[-1]
    table["conditional_f"] = mean_f(data, beta @ contrasts, np.sqrt(variances))
    return table


def _contrast_variances(se: np.ndarray, correlation: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """The error variance of each contrast (column) at each variant (row).

    Standard errors from one cohort are nearly in proportion, and an approximation is then all but exact. So
    the variants that are furthest from that are worked out first, until it proves close enough.
    """
    typical = np.exp(np.log(se).mean(axis=0))
    relative, contrasts = se / typical, contrasts * typical[:, None]
    sizes = relative.mean(axis=1, keepdims=True)
    deviations = relative / sizes - 1
    # This leaves out only the products of two different exposures' deviations.
    variances = (1 + 2 * deviations) @ (contrasts * (correlation @ contrasts)) + deviations**2 @ contrasts**2

    exact_variances = _by_factors(correlation, contrasts)
    order = np.argsort(-column_lengths(deviations.T), kind="stable")
    done, batch = 0, max(int(_BATCH_EFFORT / len(contrasts) ** 3), _LEAST_BATCH)
    while len(rows := order[done : done + batch]):
        rough, variances[rows] = variances[rows], exact_variances(1 + deviations[rows])
        done, batch = done + batch, 2 * batch
        if np.abs(rough / variances[rows] - 1).mean(axis=0).max() < CLOSE_ENOUGH and (variances > 0).all():
            break
    return variances * sizes**2


def _by_factors(correlation: np.ndarray, contrasts: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from standard errors to the contrasts' exact variances.

    The errors are split into an independent part and shared factors. Each factor costs one matrix
    product, and one number for every pair needs only one factor.
    """
    from scipy.linalg import eigvalsh, lapack

    independent = eigvalsh(correlation, subset_by_index=(0, 0))[0]
    shared = correlation - independent * np.eye(len(correlation))
    factors, pivots, rank, _ = lapack.dpstrf(shared, tol=_NEGLIGIBLE_VARIANCE)
    contrasts = contrasts[pivots - 1]

    def exact_variances(se: np.ndarray) -> np.ndarray:
        se = se[:, pivots - 1]
        variances = independent * (se**2 @ contrasts**2)
        for first in range(rank):
            # The factors are triangular: this one is zero for the exposures before it.
            part = (se[:, first:] * factors[first, first:]) @ contrasts[first:]
            variances += np.square(part, out=part)
        return variances

    return exact_variances


def weak_instrument_caution(data: SummaryData) -> str | None:
    """What to tell the user, if anything. Corrected data have no `se_exposure`, and so pass."""
    if (se := data.se_exposure) is None:
        return None
    f = mean_f(data, data.beta_exposure.to_numpy(), se.to_numpy())
    weak = np.argsort(f, kind="stable")[: np.count_nonzero(f < WEAK_F)]
    if not len(weak):
        return None
    remedy, options = "screen(data)", "--strength, --screen"
    if len(data.exposures) < len(data.variants):
        remedy += " and correct_measurement_error(data, error_correlation)"
        options += ", --calibrate"
    return (
        f"The instruments are weak (mean F below {WEAK_F:g}, down to {f[weak[0]]:.1f}) for "
        f"{listing(data.exposures[weak])}. Noise in an exposure's associations can hand its inclusion "
        f"probability to a correlated exposure. See instrument_strength(data), and consider {remedy} "
        f"({options} on the command line)."
    )


def exposure_errors(data: SummaryData, purpose: str) -> np.ndarray:
    """`data.se_exposure` as an array, or a `DataError` that says what needed it."""
    if (se := data.se_exposure) is None:
        raise DataError(
            f"{purpose} needs the exposures' standard errors (se_exposure), and these data have none. "
            "Data from correct_measurement_error have none left: use the data from before it."
        )
    return se.to_numpy()


def mean_f(data: SummaryData, beta: np.ndarray, se: np.ndarray) -> np.ndarray:
    """z'R⁻¹z / n for each column, where R is the LD of `data`."""
    step = max(1, _BAND_CELLS // len(beta))
    bands = (slice(start, start + step) for start in range(0, beta.shape[1], step))
    lengths = [column_lengths(_without_ld(data, beta[:, band] / se[:, band])) for band in bands]
    return np.concatenate(lengths) ** 2 / len(beta)


def _without_ld(data: SummaryData, values: np.ndarray) -> np.ndarray:
    if data.ld is None:
        return values
    # whiten also divides by the outcome's standard errors, which have no part in this.
    return data.whiten(values * data.se_outcome.to_numpy()[:, None])
