"""Tallying every column for stored draws of a robust chain, each in the regression that it was drawn in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mrbma.inference.kernels.factor import new_model
from mrbma.inference.kernels.moments import known_noise
from mrbma.inference.kernels.robust.weighing import RIDGE
from mrbma.inference.kernels.stars import Focus, new_stars, tally_models
from mrbma.inference.robust.chain import DrawnRegression, empty_moments
from mrbma.model.padding import NONE
from mrbma.model.robust_design import RobustDesign
from mrbma.model.weighting import Weighting

# This affects only speed and memory: how many draws share a pass over the data.
DRAWS_PER_PASS = 16


class DrawTallier:
    def __init__(self, design: RobustDesign, everything: Focus) -> None:
        self._design, self._everything = design, everything
        self._squares = np.einsum("ij,ij->i", design.columns, design.columns) * (1 + RIDGE)
        self._along_bias = design.columns @ design.bias.T
        self._moments = empty_moments(design, 1.0)

    def add(self, draws: Sequence[DrawnRegression], tally: np.ndarray) -> None:
        columns, room = self._design.columns, max(len(draw.members) for draw in draws) + 1
        stars = new_stars(self._everything, room)
        model, spare = new_model(self._moments, room), new_model(self._moments, room)
        bias, variances, variants = self._design.bias, self._design.variances, np.arange(columns.shape[1])
        weightings = [Weighting(bias, 1 / variances[draw.classes, variants]) for draw in draws]
        # Only the members need rows of products. The outcome's goes last.
        rows = [
            weighting.times_precision(np.vstack([columns[draw.members], draw.outcome]))
            for draw, weighting in zip(draws, weightings, strict=True)
        ]
        products = np.split(
            np.vstack(rows) @ columns.T, np.cumsum([len(own) for own in rows[:-1]], dtype=int)
        )
        for draw, weighting, own_products in zip(draws, weightings, products, strict=True):
            row_of = np.full(len(columns), NONE)
            row_of[draw.members] = np.arange(len(draw.members))
            moments = self._moments._replace(
                products=own_products[:-1],
                row_of=row_of,
                squares=self._squares - weighting.lost_squares(columns, self._along_bias),
                cross=own_products[-1],
                noise=known_noise(draw.variance),
                sigma=draw.sigma,
                mean=draw.mean,
                log_odds=draw.log_odds,
                log_size=draw.log_size,
            )
            tally_models((moments, model, spare, stars), draw.members[None], tally)
