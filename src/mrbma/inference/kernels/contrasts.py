"""Columns that nearly cancel. Single precision is enough to find them, and twice as fast."""

from __future__ import annotations

from typing import Any

import numpy as np

from mrbma.inference.kernels.compiler import inlined, kernel, routine

# Long enough to vectorise, and short enough that few stretches hold anything of interest.
_STRETCH = 64
# Less than this is rounding error, as a share of a column's variance.
UNRESOLVED = 1e-5


@routine
def _any_above(values: np.ndarray, threshold: float) -> bool:
    count = np.int32(0)
    for j in range(len(values)):
        count += np.int32(abs(values[j]) > threshold)
    return bool(count > 0)


@kernel
def keep_nearest(products: np.ndarray, first: int, nearest: np.ndarray, closeness: np.ndarray) -> None:
    """Update each row's `nearest` columns, closest first, from its `products` with those from `first` on."""
    last = nearest.shape[1] - 1
    for row in range(len(products)):
        for start in range(0, products.shape[1], _STRETCH):
            stretch = products[row, start : start + _STRETCH]
            if not _any_above(stretch, closeness[row, last]):
                continue
            for j in range(len(stretch)):
                place = last
                if abs(stretch[j]) <= closeness[row, place]:
                    continue
                while place > 0 and abs(stretch[j]) > closeness[row, place - 1]:
                    closeness[row, place] = closeness[row, place - 1]
                    nearest[row, place] = nearest[row, place - 1]
                    place -= 1
                closeness[row, place], nearest[row, place] = abs(stretch[j]), first + start + j


@kernel
def explain_columns(
    correlations: np.ndarray,
    tables: np.ndarray,
    anchors: np.ndarray,
    least_share: float,
    passed_over: int,
    scratch: np.ndarray,
    groups: np.ndarray,
    contrasts: np.ndarray,
) -> None:
    """Regress each anchor on other columns, chosen one at a time (orthogonal matching pursuit).

    Anchor i is a column of `correlations[tables[i]]`. It takes partners while one explains `least_share`
    of what is left. `groups[i]` receives the anchor and its partners, and `contrasts[i, s]` their weights
    in what the first s + 1 partners leave of the anchor, scaled to unit length.
    The best `passed_over` columns cannot be its first partner.
    """
    most = groups.shape[1] - 1
    # `directions` are the partners made orthonormal, as products with every column; `recipes` are the same
    # as weights of the group.
    directions, left_cross, recipes = scratch[:most], scratch[most], scratch[most + 1 :]
    for i in range(len(anchors)):
        table, group, weights = correlations[tables[i]], groups[i], recipes[most]
        group[0], left = anchors[i], 1.0
        for j in range(len(table)):
            left_cross[j] = table[anchors[i], j]
        for place in range(most + 1):
            weights[place] = place == 0
        for step in range(most):
            for place in range(step + 1):
                left_cross[group[place]] = 0
            partner = _largest_in_size(left_cross[: len(table)])
            if step == 0:
                partner = _next_largest(table[anchors[i]], left_cross, partner, passed_over)
            pivot = _orthonormalise(table, partner, step, directions, recipes)
            along: Any = np.float32(left_cross[partner] / np.sqrt(pivot))
            if along * along < least_share * left or left <= UNRESOLVED:
                break
            group[step + 1], left = partner, max(left - along * along, UNRESOLVED)
            _subtract(left_cross, along, directions[step], len(table))
            _subtract(weights, along, recipes[step], most + 1)
            for place in range(step + 2):
                contrasts[i, step, place] = weights[place] / np.sqrt(left)


@inlined
def _orthonormalise(
    table: np.ndarray, partner: int, step: int, directions: np.ndarray, recipes: np.ndarray
) -> float:
    """Fill row `step` of both with what the earlier rows leave of `partner`, and return its variance."""
    pivot, direction, recipe = 1.0, directions[step], recipes[step]
    for earlier in range(step):
        pivot -= directions[earlier, partner] ** 2
    pivot = max(pivot, UNRESOLVED)
    scale, row = np.float32(1 / np.sqrt(pivot)), table[partner]
    for j in range(len(row)):
        direction[j] = scale * row[j]
    for place in range(len(recipes)):
        recipe[place] = scale if place == step + 1 else 0
    for earlier in range(step):
        _subtract(direction, scale * directions[earlier, partner], directions[earlier], len(row))
        _subtract(recipe, scale * directions[earlier, partner], recipes[earlier], len(recipes))
    return pivot


@routine
def _subtract(vector: np.ndarray, weight: float, other: np.ndarray, length: int) -> None:
    for j in range(length):
        vector[j] -= weight * other[j]


@inlined
def _next_largest(row: np.ndarray, copy: np.ndarray, place: int, passed_over: int) -> int:
    """The entry that ranks `passed_over` below the one at `place`. `copy` is restored to `row`."""
    for _ in range(passed_over):
        copy[place] = 0
        place = _largest_in_size(copy[: len(row)])
    for j in range(len(row) if passed_over else 0):
        copy[j] = row[j]
    return place


@routine
def _largest_in_size(values: np.ndarray) -> int:
    place, size = 0, abs(values[0])
    for start in range(0, len(values), _STRETCH):
        stretch = values[start : start + _STRETCH]
        if _any_above(stretch, size):
            for j in range(len(stretch)):
                if abs(stretch[j]) > size:
                    place, size = start + j, abs(stretch[j])
    return place
