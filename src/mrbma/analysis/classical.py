"""Inverse-variance weighted (IVW) estimates, for all exposures together and for each alone."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from mrbma.inputs.collinearity import column_lengths, pseudo_inverse
from mrbma.inputs.data import SummaryData


def ivw(data: SummaryData) -> pd.DataFrame:
    """Multivariable IVW: the direct effect of each exposure, with all the others in the model.

    Returns
    -------
    pandas.DataFrame
        By exposure: ``estimate``, ``se``, the 95% interval from ``lower`` to ``upper``, and a normal
        ``p_value``. Standard errors grow with the residuals' spread where that is above 1. Cochran's
        ``q``, ``q_df`` and ``q_p_value`` describe the whole model, and are the same in every row.

    Raises
    ------
    DataError
        If exposures outnumber the variants, or some are collinear.

    Examples
    --------
    >>> data = SummaryData([[0.1, 0.0], [0.2, 0.1], [0.0, 0.3]], [0.05, 0.11, 0.01], [0.02, 0.02, 0.03])
    >>> ivw(data)[["estimate", "se", "q", "q_df"]].round(3)
    """
    design, outcome = data.whitened()
    inverse = pseudo_inverse(design, data.exposures, "Multivariable IVW")
    estimates = inverse @ outcome
    q = np.sum((outcome - design @ estimates) ** 2)
    return _table(data.exposures, estimates, column_lengths(inverse.T), q, len(outcome) - len(estimates))


def _table(
    exposures: pd.Index, estimates: np.ndarray, fixed_se: np.ndarray, q: float | np.ndarray, freedom: int
) -> pd.DataFrame:
    # An exact fit leaves no residuals by which to judge heterogeneity.
    se = fixed_se * np.sqrt(np.maximum(1, q / freedom)) if freedom else fixed_se
    margin = ndtri(0.975) * se
    columns = {
        "estimate": estimates,
        "se": se,
        "lower": estimates - margin,
        "upper": estimates + margin,
        "p_value": 2 * ndtr(-np.abs(estimates / se)),
        "q": q,
        "q_df": freedom,
        "q_p_value": chdtrc(freedom, q) if freedom else np.nan,
    }
    return pd.DataFrame(columns, exposures)
