"""Importance weights that take a variant out of the posterior of an ordinary regression.

Without a variant, a model's posterior probability is divided by the density with which it predicts that
variant from the others. The density follows from the variant's residual and leverage.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mrbma.analyses.deletion import MOST_LEVERAGE, Deletion
from mrbma.data.collinearity import column_lengths
from mrbma.model.likelihood import regress
from mrbma.model.padding import NONE
from mrbma.model.updates import rss_after_joining

_BLOCK_CELLS = 50_000


class Weigher:
    """Log importance weights, by variant left out, up to a constant for each variant."""

    def __init__(self, deletion: Deletion) -> None:
        self._deletion, self.design = deletion, deletion.design
        self._columns_by_variant = by_variant = deletion.by_variant(self.design.columns.T)
        self._lengths = column_lengths(self.design.columns.T)
        self._peaks = np.maximum(by_variant.max(axis=0), -by_variant.min(axis=0))

    def of_model(self, members: np.ndarray) -> np.ndarray:
        model = regress(self.design, members[members != NONE])
        return self._log_weights(*self._deletion.residual_and_leverage(model), model.rss)

    def of_additions(
        self, members: np.ndarray, floors: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of columns, and the weights of `members` joined by each of them.

        A column is left out where no weight can reach its floor, which spares most of the work.
        """
        design, model = self.design, regress(self.design, members)
        residual, leverage = (values[:, None] for values in self._deletion.residual_and_leverage(model))
        basis, overlap = self._deletion.by_variant(model.basis), model.basis.T @ design.columns.T
        # By column: the length of what the members explain of it, and then the terms of `updates.py`.
        shared = column_lengths(overlap)
        pivot = 1 + np.maximum(self._lengths**2 - shared**2, 0)
        cross = design.columns @ model.residual + design.mean
        effect = cross / pivot
        rss = rss_after_joining(model.rss, effect, cross, design.mean**2)

        # No entry of a column's novel part is larger than its reach.
        reach = self._peaks + np.sqrt(leverage.max()) * shared
        ceilings = self._log_weights(
            np.abs(residual).max() + reach * np.abs(effect), leverage.max() + reach**2 / pivot, rss
        )
        newcomers = np.flatnonzero(~(ceilings < floors) & (floors < np.inf))
        step = 1 + _BLOCK_CELLS // len(basis)
        for block in np.split(newcomers, range(step, len(newcomers), step)):
            novel = self._columns_by_variant[:, block] - basis @ overlap[:, block]
            new_leverage = leverage + novel**2 / pivot[block]
            yield block, self._log_weights(residual - novel * effect[block], new_leverage, rss[block])

    def highest_leverages(self) -> np.ndarray:
        """By variant, with any one exposure."""
        exposures = self.design.prior.first.count
        variances = 1 + self._lengths[:exposures] ** 2
        columns = self._columns_by_variant[:, :exposures]
        blocks = np.array_split(columns, min(1 + columns.size // _BLOCK_CELLS, len(columns)))
        return np.concatenate([np.max(block**2 / variances, axis=1) for block in blocks])

    def with_all_exposures(self) -> tuple[np.ndarray, np.ndarray]:
        """Each variant's residual and leverage."""
        everything = np.arange(self.design.prior.first.count)
        return self._deletion.residual_and_leverage(regress(self.design, everything))

    def _log_weights(self, residual: np.ndarray, leverage: np.ndarray, rss: np.ndarray | float) -> np.ndarray:
        slack = 1 - np.minimum(leverage, MOST_LEVERAGE)
        others = np.maximum(rss - residual**2 / slack, rss * np.finfo(float).eps)  # the RSS without it
        # Given the others, the variant has a t distribution. This is minus its log density.
        with np.errstate(divide="ignore", invalid="ignore"):
            surprise = self.design.degrees_of_freedom * np.log1p(residual**2 / (slack * others))
            return (np.log(others / slack) + surprise) / 2
