"""Numbers as plots and reports both present them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mrbma.errors import DataError

_LARGEST_LOG_ODDS = 100


def as_odds_ratios(summary: pd.DataFrame) -> pd.DataFrame:
    """Rows of `Fit.summary`, with the effects and their limits exponentiated."""
    effects = summary.filter(regex="^(mace|effect)")
    if (largest := effects.abs().max(axis=1)).max() > _LARGEST_LOG_ODDS:
        raise DataError(
            f"The effect of {largest.idxmax()!r} reaches {largest.max():.3g}, which is too large to be a "
            "log odds ratio. Check the units, or do without odds ratios."
        )
    return summary.assign(**np.exp(effects))


def probability(value: float, decimals: int = 2) -> str:
    """Never rounded to a certainty that it is not."""
    step = 10.0**-decimals
    if 0 < value < step / 2:
        return f"<{step:.{decimals}f}"
    return f">{1 - step:.{decimals}f}" if value >= 1 - step / 2 else f"{value:.{decimals}f}"


def variant_names(table: pd.DataFrame) -> list[str]:
    """The rows of an `influence` table, each with its gene where that is known."""
    genes = table.get("gene", [None] * len(table))
    pairs = zip(table.index, genes, strict=True)
    return [name if pd.isna(gene) or gene == "" else f"{name} ({gene})" for name, gene in pairs]
