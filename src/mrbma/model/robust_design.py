"""The robust model as arrays. Once its further unknowns are fixed, it is an ordinary `Design`.

With the columns of a model in X, and the outcome in y:

    y = Xθ + U′b + e        e_i ~ N(0, v_i / τ)        b ~ N(0, I / τ)        θ_j ~ N(mean_j, σ_j² / τ)

- v_i is the variance of variant i's class (`direct_effects.py`).
- U′b is the bias that the errors in the associations may still leave (`robust.py`). It is integrated out.
- Unless the user gave one, σ_j is a shared, unknown scale over the column's length.
- τ has the gamma prior of the classic model, times a penalty that keeps it from rising far above 1.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mrbma.model.column_prior import ColumnPrior
from mrbma.model.design import Design
from mrbma.model.posterior import Assumptions, Draws, Marginals, Rivals
from mrbma.model.weighting import Weighting

# Residuals can hardly be smaller than the standard errors imply, which is where τ is 1. Above that, its prior
# is divided by this power of it. So it takes some twenty variants to show that the errors are overstated.
OVERSTATEMENT_PENALTY = 10.0
# The scale is the prior standard deviation of the z-score that a column's effect would have alone. Its prior
# peaks at about what a well-instrumented cause has. It falls slowly below that, to reach effects that are
# barely significant, and fast above, where its tail still reaches any real study.
SCALES, LIKELIEST_SCALE = 2.0 ** np.arange(2, 14.5, 0.5), 16.0
SCALE_PRIOR = np.minimum(SCALES / LIKELIEST_SCALE, (LIKELIEST_SCALE / SCALES) ** 2)


class Nuisance(NamedTuple):
    """The further unknowns that shape the regression."""

    weights: np.ndarray  # 1 / v, by variant
    scale: int  # a place in `RobustDesign.scales`


@dataclass(frozen=True, eq=False)
class RobustDesign:
    """Arrays by variant are in units of `valid_sd`."""

    columns: np.ndarray  # a row for each: the exposures, the rivals, and the direct effects of variants in LD
    outcome: np.ndarray
    bias: np.ndarray  # U, with a row for each direction. It may have none
    sigma: np.ndarray  # by column: the prior standard deviation of its effect, or that at a scale of 1...
    scaled: np.ndarray  # ...where this is true
    scales: np.ndarray  # the scales that are possible
    scale_prior: np.ndarray
    mean: np.ndarray  # by column, the prior mean of its effect in the data's units
    variances: np.ndarray  # v, by class and variant. It is 1 in the first class
    concentration: np.ndarray  # of the Dirichlet prior on the classes' shares
    kappa: float
    lam: float
    prior: ColumnPrior
    # The rest plays no part in sampling. It says what the results mean.
    valid_sd: np.ndarray  # by variant, that of a valid one's residual where τ is 1, in standard errors
    relative_error: np.ndarray  # by exposure: the SD of an unknown factor on its column, and so its effect
    variant_of: np.ndarray  # for a column that is one variant's direct effect, that variant; else NONE
    rivals: Rivals  # the columns that follow the exposures
    assumptions: Assumptions

    def sigma_at(self, scale: int) -> np.ndarray:
        return np.where(self.scaled, self.scales[scale], 1) * self.sigma

    def widened(self, marginals: Marginals, draws: Draws) -> tuple[Marginals, Draws]:
        """The exposures' results, with `relative_error` added to the doubt about their effects."""
        effect_scale = np.hypot(marginals.effect_scale, self.relative_error * marginals.effect)
        scale = np.hypot(draws.scale, self.relative_error[draws.members] * draws.centre)
        stretch = np.divide(scale, draws.scale, out=np.ones(scale.shape), where=draws.scale > 0)
        effect = draws.centre + stretch * (draws.effect - draws.centre)
        return replace(marginals, effect_scale=effect_scale), replace(draws, scale=scale, effect=effect)

    def class_log_densities(self, residuals: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """By class and variant, up to a constant. `residuals` are over a valid variant's SD."""
        log_shares = np.log(shares / shares.sum())[:, None]
        return log_shares - (np.log(self.variances) + residuals**2 / self.variances) / 2

    def given(self, nuisance: Nuisance) -> Design:
        """With b integrated out, and τ under its gamma prior alone."""
        sigma, weighting = self.sigma_at(nuisance.scale), Weighting(self.bias, nuisance.weights)
        columns, outcome = weighting.whiten(self.columns), weighting.whiten(self.outcome)
        columns *= sigma[:, None]
        return Design(columns, outcome, sigma, self.mean / sigma, self.kappa, self.lam, self.prior)

    def whiten(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`rows` times the inverse root of the covariance of U′b + e, at a τ of 1."""
        return Weighting(self.bias, weights).whiten(rows)
