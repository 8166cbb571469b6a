"""Columns that nearly cancel, such as two isoforms: what is left of them can act while none of them seems to.

Each column, the *anchor*, is regressed on the few others that explain it best. What they leave of it is a
*contrast*, and a contrast that explains the residual points to a mode. The contrasts do not depend on the
outcome, so they are found once. They also serve the same columns under a narrower prior on the effects.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mrbma.inference.costs import product_cost
from mrbma.inference.kernels.contrasts import UNRESOLVED, explain_columns, keep_nearest
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.settings import GROUPS_TRIED, LARGEST_GROUP, PROMISING_Z
from mrbma.model.padding import NONE, padded

# Up to this many columns, any may be a partner of any other. Their correlations then take 150 MB.
MOST_WHOLE_COLUMNS = 6144
# Beyond it, an anchor's partners come from this many of its nearest, as a random projection shows them.
NEIGHBOURS = 16
# The projection has as many dimensions as this many multiplications allow, but never too few to tell a
# correlation of 0.9 from chance among 200,000 columns.
SCAN_PRODUCTS, LEAST_DIMENSIONS = 4e10, 32
# A partner must explain this share of what the best of all columns would by chance. It is below 1, since
# the first partners in a large group are no better than chance.
_SHARE_OF_CHANCE = 0.5
# The most groups that are scored in full, where their contrasts are too small for single precision.
_MOST_UNRESOLVED = 256
# These affect only speed.
_ANCHORS_PER_TASK, _COLUMNS_PER_TILE = 256, 512


def contrast_cost(count: int, variants: int) -> float:
    """In the units of `costs.py`. Single precision halves it."""
    if count <= MOST_WHOLE_COLUMNS:
        return product_cost(count**2 * (variants / 2 + LARGEST_GROUP**2)) / 2
    return product_cost(count**2 * _dimensions(count, variants) + count * NEIGHBOURS**2 * variants) / 2


class Contrasts:
    """`groups` has each anchor and then its partners. `weights` is by anchor, number of partners and member.

    Among many columns, an anchor's closest is often so by chance. Its first `passed_over` are then left out.
    """

    def __init__(self, scorer: Scorer, rng: np.random.Generator, passed_over: int = 0) -> None:
        self._passed_over = passed_over
        count, variants = scorer.design.columns.shape
        size = min(LARGEST_GROUP, count + 1, variants + 1)
        self.groups, self.weights = (
            np.full((count, size), NONE),
            np.zeros((count, size - 1, size), np.float32),
        )
        self._least_share = min(_SHARE_OF_CHANCE * 2 * np.log(count) / variants, 0.1)
        self._sigma, self._lengths = scorer.design.sigma, np.sqrt(scorer.moments.diagonal)
        self._units = np.empty((count, variants), np.float32)
        np.divide(scorer.design.columns, self._lengths[:, None], out=self._units, casting="same_kind")
        if count <= MOST_WHOLE_COLUMNS:
            self._table, explain = _correlations(self._units[None]), self._explain_by_all
        else:
            self._table, explain = _sketch(self._units, rng), self._explain_by_nearest
        tasks = [slice(start, start + _ANCHORS_PER_TASK) for start in range(0, count, _ANCHORS_PER_TASK)]
        list((map if len(tasks) == 1 else scorer.map)(explain, tasks))
        del self._units, self._table

    def promising(self, scorer: Scorer, members: list[int], residual: np.ndarray) -> list[frozenset[int]]:
        """The groups that would add most to the model of `members`, which leaves this `residual`."""
        products = scorer.design.columns @ residual * (self._sigma / scorer.design.sigma) / self._lengths
        products *= np.sqrt(len(residual) / max(residual @ residual, np.finfo(float).tiny))
        z_scores = np.abs(np.einsum("ism,im->is", self.weights, products.astype(np.float32)[self.groups]))
        best_z, partners = z_scores.max(axis=1), 1 + z_scores.argmax(axis=1)
        ranked = np.argsort(-best_z, kind="stable")[: np.count_nonzero(best_z > PROMISING_Z)]
        found = [
            frozenset(self.groups[anchor, : 1 + partners[anchor]].tolist())
            for anchor in ranked[: LARGEST_GROUP * GROUPS_TRIED]
        ]
        return [*list(dict.fromkeys(found))[:GROUPS_TRIED], *self._unresolved(scorer, members)]

    def _unresolved(self, scorer: Scorer, members: list[int]) -> list[frozenset[int]]:
        """The best of the groups that cancel to within rounding error."""
        anchors = np.flatnonzero(self.weights[:, :, 0].max(axis=1) >= 0.99 / np.sqrt(UNRESOLVED))
        groups = list(
            dict.fromkeys(
                frozenset(group[group != NONE].tolist()) for group in self.groups[anchors[:_MOST_UNRESOLVED]]
            )
        )
        if len(groups) <= GROUPS_TRIED:
            return groups
        scores = scorer.describe(padded(sorted(group.union(members)) for group in groups)).log_posterior
        return [groups[place] for place in np.argsort(-scores, kind="stable")[:GROUPS_TRIED]]

    def _explain_by_all(self, rows: slice) -> None:
        anchors = np.arange(len(self.groups))[rows]
        self._explain(self._table, np.zeros_like(anchors), anchors, rows)

    def _explain_by_nearest(self, rows: slice) -> None:
        sketch, anchors = self._table, np.arange(len(self.groups))[rows]
        nearest, closeness = (
            np.tile(anchors[:, None], NEIGHBOURS),
            np.zeros((len(anchors), NEIGHBOURS), np.float32),
        )
        # Each anchor comes first among its own neighbours, and is not met again.
        closeness[:, 0] = np.inf
        room = np.empty(len(anchors) * _COLUMNS_PER_TILE, np.float32)
        for first in range(0, len(sketch), _COLUMNS_PER_TILE):
            tile = sketch[first : first + _COLUMNS_PER_TILE]
            products = room[: len(anchors) * len(tile)].reshape(len(anchors), -1)
            np.matmul(sketch[rows], tile.T, out=products)
            if first <= anchors[0] < first + _COLUMNS_PER_TILE:
                products[anchors - anchors[0], anchors - first] = 0
            keep_nearest(products, first, nearest, closeness)
        self._explain(_correlations(self._units[nearest]), anchors - anchors[0], np.zeros_like(anchors), rows)
        places = self.groups[rows]
        self.groups[rows] = np.where(places == NONE, NONE, np.take_along_axis(nearest, places, axis=1))

    def _explain(self, tables: np.ndarray, table_of: np.ndarray, anchors: np.ndarray, rows: slice) -> None:
        size = self.groups.shape[1]
        scratch = np.zeros((2 * size, max(tables.shape[1], size)), np.float32)
        explain_columns(
            tables,
            table_of,
            anchors,
            self._least_share,
            self._passed_over,
            scratch,
            self.groups[rows],
            self.weights[rows],
        )


ContrastFinder = Callable[[Scorer, np.random.Generator], Contrasts]


def _correlations(units: np.ndarray) -> np.ndarray:
    """For a stack of tables. With the prior's part, every column has unit length."""
    tables = units @ units.transpose(0, 2, 1)
    np.einsum("ijj->ij", tables)[:] = 1
    return tables


def _dimensions(count: int, variants: int) -> int:
    return min(max(int(SCAN_PRODUCTS / count**2), LEAST_DIMENSIONS), variants)


def _sketch(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The columns in fewer dimensions, which keeps their correlations to within 1 / √dimensions."""
    count, variants = units.shape
    if (dimensions := _dimensions(count, variants)) == variants:
        return units
    sketch = units @ rng.standard_normal((variants, dimensions), np.float32)
    return sketch / np.maximum(np.linalg.norm(sketch, axis=1, keepdims=True), np.finfo(np.float32).tiny)
