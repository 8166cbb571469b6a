"""Importance weights that take a variant out of the robust model's posterior.

A draw fixes the model and the further unknowns, and so is an ordinary regression with a known variance. The
variant's own class is summed out. Otherwise the weights would swing with it, by up to the root of the
largest variance.
"""

from __future__ import annotations

import numpy as np

from mrbma.analyses.deletion import MOST_LEVERAGE
from mrbma.analyses.robust_draws import RobustDraws
from mrbma.model.padding import NONE
from mrbma.model.robust_design import Nuisance

# This keeps densities clear of numbers so small that they are slow.
_LEAST_EXPONENT = -200.0
_RIDGE = 1e-13


class RobustWeigher:
    """Log importance weights, by variant left out, up to a constant for each variant.

    `directions` are those of the variants in LD before any is reweighted. The sum over a variant's class
    is then approximate, since a class belongs to a whitened row, which is only mostly that variant's.
    """

    def __init__(self, draws: RobustDraws, directions: np.ndarray | None) -> None:
        self._draws, self._directions = draws, directions
        self._squared_directions = None if directions is None else directions**2

    def of_draw(self, draw: int) -> np.ndarray:
        """NaN for a variant that is far out in every class."""
        nuisance, residual_sd = self._draws.nuisance(draw), self._draws.residual_sd[draw]
        precision, own_share, rows = self._by_variant(self._residual_and_basis(draw, nuisance), nuisance)
        slack = 1 - np.minimum(np.einsum("ji,ji->i", rows[1:], rows[1:]), MOST_LEVERAGE)
        # How far the other variants miss it, and by class the inverse of that miss's variance.
        miss = rows[0] / slack / residual_sd
        in_class = 1 - own_share + own_share / (self._draws.design.variances * nuisance.weights)
        sharpness = in_class * slack / (slack + in_class * (1 - slack))

        exponents = sharpness * (-(miss**2) / 2)
        densities = np.sqrt(sharpness) * np.exp(np.maximum(exponents, _LEAST_EXPONENT))
        density = np.einsum("ci,ci->i", densities, self._class_odds(draw)) * np.sqrt(precision) / residual_sd
        return np.where(exponents.max(axis=0) > _LEAST_EXPONENT / 2, -np.log(density), np.nan)

    def _residual_and_basis(self, draw: int, nuisance: Nuisance) -> np.ndarray:
        """The draw's weighted residual, and then rows whose products with each other are its hat matrix."""
        design, members = self._draws.design, self._draws.members[draw]
        members, roots = members[members != NONE], np.sqrt(nuisance.weights)
        held = design.columns[members]
        # Effects are in units of their priors, and the bias's directions count as columns.
        sigma = design.sigma_at(nuisance.scale)[members]
        rows = np.vstack([design.outcome - design.mean[members] @ held, held * sigma[:, None], design.bias])
        rows *= roots
        outcome, basis = rows[0], rows[1:]
        basis[:] = _inverse_root(basis @ basis.T) @ basis
        outcome -= basis @ outcome @ basis
        return rows

    def _by_variant(
        self, rows: np.ndarray, nuisance: Nuisance
    ) -> tuple[np.ndarray, np.ndarray | float, np.ndarray]:
        """Along each variant's direction: its precision, its own row's share of that, and the `rows`."""
        weights = nuisance.weights
        if self._directions is None or self._squared_directions is None:
            return weights, 1.0, rows
        precision = weights @ self._squared_directions
        along = rows * np.sqrt(weights) @ self._directions / np.sqrt(precision)
        return precision, weights * self._squared_directions.diagonal() / precision, along

    def _class_odds(self, draw: int) -> np.ndarray:
        """By class and variant, given the classes of all the other variants."""
        classes, concentration = self._draws.classes[draw], self._draws.design.concentration
        own = classes == np.arange(len(concentration))[:, None]
        return (concentration + np.bincount(classes, minlength=len(concentration)))[:, None] - own


def _inverse_root(products: np.ndarray) -> np.ndarray:
    """Of I + `products`. The ridge keeps rounding from making that singular."""
    return np.linalg.inv(np.linalg.cholesky(products + np.diag(1 + _RIDGE * products.diagonal())))
