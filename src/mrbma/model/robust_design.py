"""The robust model as arrays. Once its further unknowns are fixed, it is an ordinary `Design`.

For variant i, with the columns of a model in X:

    y_i = X_i θ + √v_i (U_i b + e_i)        e_i ~ N(0, 1 / τ)        b_m ~ N(0, leak variance m / τ)

The variance v_i is that of the variant's class (`direct_effects.py`). X comes in versions, one for each guess
at the errors' correlation, and U b is the bias that a guess leaves (`measurement_error.py`). Unless the user
gave one, a column's sigma is a shared, unknown scale over the column's length.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mrbma.model.column_prior import ColumnPrior
from mrbma.model.design import Design
from mrbma.model.measurement_error import Leak
from mrbma.model.posterior import Rivals


class Nuisance(NamedTuple):
    """The further unknowns. All but the first are places in the design's lists."""

    weights: np.ndarray  # 1 / v, by variant
    version: int
    leak: int
    scale: int


def commonest(levels: np.ndarray) -> list[int]:
    """Of each of a `Nuisance`'s places, from a row for each draw."""
    return [int(np.bincount(column).argmax()) for column in levels.T]


@dataclass(frozen=True, eq=False)
class RobustDesign:
    rows: np.ndarray  # every version of every column, and last the outcome
    row_of: np.ndarray  # by version, the row of each column and then of the outcome
    corrections: np.ndarray  # by version, its place in `measurement_error.CORRECTIONS`
    sigma: np.ndarray  # by column: the prior standard deviation of its effect, or that at a scale of 1...
    scaled: np.ndarray  # ...where this is true
    scales: np.ndarray  # the scales that are possible
    scale_prior: np.ndarray
    mean: np.ndarray  # by column, the prior mean of its effect in the data's units
    variances: np.ndarray  # class, variant
    concentration: np.ndarray  # of the Dirichlet prior on the classes' shares
    variant_of: np.ndarray  # for a column that is one variant's direct effect, that variant; else NONE
    rivals: Rivals  # the columns that follow the exposures
    leak: Leak
    kappa: float
    lam: float
    prior: ColumnPrior

    @property
    def outcome(self) -> np.ndarray:
        return self.rows[-1]

    def sigma_at(self, scale: int) -> np.ndarray:
        return np.where(self.scaled, self.scales[scale], 1) * self.sigma

    def class_log_densities(self, residuals: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """By class and variant, up to a constant. `residuals` are over a valid variant's SD."""
        log_shares = np.log(shares / shares.sum())[:, None]
        return log_shares - (np.log(self.variances) + residuals**2 / self.variances) / 2

    def given(self, nuisance: Nuisance) -> Design:
        sigma = self.sigma_at(nuisance.scale)
        columns = self.whiten(self.rows[self.row_of[nuisance.version, :-1]], nuisance)
        columns *= sigma[:, None]
        outcome = self.whiten(self.outcome.copy(), nuisance)
        return Design(columns, outcome, sigma, self.mean / sigma, self.kappa, self.lam, self.prior)

    def whiten(self, rows: np.ndarray, nuisance: Nuisance) -> np.ndarray:
        """Give the residuals one variance, with b integrated out. `rows` is overwritten."""
        rows *= np.sqrt(nuisance.weights)
        if (variances := self.leak.variances[nuisance.leak]).any():
            directions = self.leak.directions
            rows -= rows @ directions.T * (1 - 1 / np.sqrt(1 + variances)) @ directions
        return rows

    def weigh(self, rows: np.ndarray, weights: np.ndarray, leak: int | np.ndarray) -> np.ndarray:
        """`rows` times the residuals' precision. Products with plain rows then come out as if whitened.

        `weights` and `leak` are those of a `Nuisance`, either for all rows or for each.
        """
        roots, directions = np.sqrt(weights), self.leak.directions
        rows, variances = rows * roots, self.leak.variances[leak]
        return (rows - rows @ directions.T * (variances / (1 + variances)) @ directions) * roots
