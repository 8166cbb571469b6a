"""One model, held as the inverse Cholesky factor of its A, with rank-one updates.

With M = L⁻¹, a neighbouring model is scored in O(k²) and M is left alone until a move is accepted.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mrbma.kernels.elementary import log
from mrbma.kernels.jit import inlined, routine
from mrbma.kernels.score import Problem, cancels, dot, gram_entry, log_posterior

NONE = -1
_TOTALS = np.dtype(
    [
        ("count", np.int64),  # the model's size
        ("log_odds", float),
        ("log_det", float),
        ("squares", float),  # the residual sum of squares before anything is explained
        ("rss", float),
        ("log_posterior", float),
        ("fragile", np.int64),  # X'X is too imprecise here, so neighbours must be built afresh
    ]
)


class Model(NamedTuple):
    members: np.ndarray
    inverse: np.ndarray  # M, lower triangular
    rotated: np.ndarray  # M b
    totals: Any
    gathered: np.ndarray  # scratch
    projection: np.ndarray  # M times the newcomer's column of A
    basis: np.ndarray  # scratch for `_build_stably`; its pages are untouched otherwise


def new_model(problem: Problem, capacity: int) -> Model:
    """Room for up to `capacity` members."""
    return Model(
        np.zeros(capacity, np.int64),
        np.zeros((capacity, capacity)),
        np.zeros(capacity),
        np.zeros(1, _TOTALS)[0],
        np.zeros(capacity),
        np.zeros(capacity),
        np.empty((capacity + 1, len(problem.outcome) + capacity)),
    )


@inlined
def holds(model: Model, exposure: int) -> bool:
    found = False
    for slot in range(model.totals.count):
        found |= model.members[slot] == exposure
    return found


@inlined
def project(problem: Problem, model: Model, newcomer: int) -> tuple[float, float]:
    """The newcomer's pivot, and its product with the residual. Fills `model.projection`."""
    pivot, cross = problem.diagonal[newcomer], problem.cross[newcomer]
    for row in range(model.totals.count):
        model.gathered[row] = gram_entry(problem, model.members[row], newcomer)
    for row in range(model.totals.count):
        value = 0.0
        for column in range(row + 1):
            value += model.inverse[row, column] * model.gathered[column]
        model.projection[row] = value
        pivot -= value * value
        cross -= value * model.rotated[row]
    return pivot, cross


@inlined
def member_moments(model: Model, slot: int) -> tuple[float, float, float]:
    """A member's effect, its diagonal entry of A⁻¹, and its weight in the projected newcomer."""
    effect = variance = overlap = 0.0
    for row in range(max(slot, 0), model.totals.count):
        entry = model.inverse[row, np.uintp(slot)]
        effect += entry * model.rotated[row]
        variance += entry * entry
        overlap += entry * model.projection[row]
    return effect, variance, overlap


@inlined
def score_change(problem: Problem, model: Model, slot: int, newcomer: int) -> float:
    """The log posterior once `slot` has left and `newcomer` has joined; either may be `NONE`.

    NaN where X'X is too imprecise to tell.
    """
    totals = model.totals
    size, log_odds, rss, squares = totals.count, totals.log_odds, totals.rss, totals.squares
    pivot, cross, diagonal, det_ratio = 1.0, 0.0, 1.0, 1.0
    if newcomer != NONE:
        pivot, cross = project(problem, model, newcomer)
        diagonal, penalty = problem.diagonal[newcomer], problem.mean[newcomer] ** 2
        size, log_odds = size + 1, log_odds + problem.log_odds[newcomer]
        rss, squares = rss + penalty, squares + penalty
    if slot != NONE:
        effect, det_ratio, overlap = member_moments(model, slot)
        leaver = model.members[slot]
        size, log_odds = size - 1, log_odds - problem.log_odds[leaver]
        rss += effect * effect / det_ratio - problem.mean[leaver] ** 2
        if newcomer != NONE:
            pivot += overlap * overlap / det_ratio
            cross += overlap * effect / det_ratio
    rss -= cross * cross / pivot
    if totals.fragile or cancels(problem, diagonal, pivot, squares, rss):
        return np.nan
    return log_posterior(problem, size, log_odds, totals.log_det + log(det_ratio * pivot), rss)


@routine
def append(problem: Problem, model: Model, newcomer: int) -> None:
    pivot, cross = project(problem, model, newcomer)
    totals = model.totals
    rss = totals.rss + problem.mean[newcomer] ** 2 - cross * cross / pivot
    _append_row(problem, model, newcomer, pivot, cross, rss)
    totals.fragile |= cancels(problem, problem.diagonal[newcomer], pivot, totals.squares, rss)


@inlined
def _append_row(problem: Problem, model: Model, newcomer: int, pivot: float, cross: float, rss: float) -> None:
    totals = model.totals
    size, scale = max(totals.count, 0), 1 / np.sqrt(pivot)
    for row in range(size):
        weight = -scale * model.projection[row]
        model.inverse[size, row] = 0.0
        for column in range(row + 1):
            model.inverse[size, column] += weight * model.inverse[row, column]
    model.inverse[size, size] = scale
    model.rotated[size] = cross * scale
    model.members[size] = newcomer
    totals.squares += problem.mean[newcomer] ** 2
    _settle(problem, model, size + 1, problem.log_odds[newcomer], pivot, rss)


@routine
def remove(problem: Problem, model: Model, slot: int) -> None:
    """Givens rotations gather the leaver's column into one row, which is then dropped."""
    totals, inverse, carried = model.totals, model.inverse, model.gathered
    slot = max(slot, 0)
    leaver = model.members[slot]
    for column in range(slot):
        carried[column] = inverse[slot, column]
    norm, carried_rotated = inverse[slot, slot], model.rotated[slot]
    variance = norm * norm
    for row in range(slot, totals.count - 1):
        entry = inverse[row + 1, slot]
        variance += entry * entry
        longer = np.sqrt(variance)
        cos, sin, norm = norm / longer, entry / longer, longer
        carried[row] = 0.0
        for column in range(slot):
            below = inverse[row + 1, column]
            inverse[row, column] = cos * below - sin * carried[column]
            carried[column] = cos * carried[column] + sin * below
        for column in range(slot, row + 1):
            below = inverse[row + 1, column + 1]
            inverse[row, column] = cos * below - sin * carried[column]
            carried[column] = cos * carried[column] + sin * below
        below = model.rotated[row + 1]
        model.rotated[row] = cos * below - sin * carried_rotated
        carried_rotated = cos * carried_rotated + sin * below
        model.members[row] = model.members[row + 1]
    penalty = problem.mean[leaver] ** 2
    totals.squares -= penalty
    rss = totals.rss + carried_rotated**2 - penalty
    _settle(problem, model, totals.count - 1, -problem.log_odds[leaver], variance, rss)


@inlined
def _settle(problem: Problem, model: Model, size: int, log_odds: float, det_ratio: float, rss: float) -> None:
    totals = model.totals
    totals.count, totals.rss = size, rss
    totals.log_odds += log_odds
    totals.log_det += log(det_ratio)
    totals.log_posterior = log_posterior(problem, size, totals.log_odds, totals.log_det, rss)


@inlined
def _empty(problem: Problem, model: Model) -> None:
    totals = model.totals
    totals.count, totals.log_odds, totals.log_det, totals.squares, totals.rss = 0, 0.0, 0.0, 1.0, 1.0
    totals.log_posterior = problem.log_size[0]


@routine
def build(problem: Problem, model: Model, members: np.ndarray) -> None:
    """Factorise afresh. `members` ends at its first `NONE`, and may be the model's own list."""
    size = 0
    while size < len(members) and members[size] != NONE:
        size += 1
    _empty(problem, model)
    model.totals.fragile = False
    for slot in range(size):
        append(problem, model, members[slot])
    if model.totals.fragile:
        _build_stably(problem, model, size)


@inlined
def _build_stably(problem: Problem, model: Model, size: int) -> None:
    """The same factor by Gram-Schmidt on X stacked over I, which never squares the condition number."""
    variants = len(problem.outcome)
    length, residual = variants + size, model.basis[size]
    for i in range(length):
        residual[i] = problem.outcome[i] if i < variants else 0.0
    _empty(problem, model)
    for slot in range(size):
        newcomer, direction = model.members[slot], model.basis[slot]
        for i in range(length):
            direction[i] = problem.columns[newcomer, i] if i < variants else 0.0
        direction[variants + slot], residual[variants + slot] = 1.0, problem.mean[newcomer]
        for earlier in range(slot):
            model.projection[earlier] = _subtract_projection(direction, model.basis[earlier], length)
        pivot = dot(direction, direction, length)
        cross = np.sqrt(pivot) * _subtract_projection(residual, direction, length)
        _append_row(problem, model, newcomer, pivot, cross, dot(residual, residual, length) + problem.lam)


@routine
def _subtract_projection(vector: np.ndarray, direction: np.ndarray, length: int) -> float:
    """Take out the part of `vector` along `direction`, and return that part's signed length."""
    squared_norm = dot(direction, direction, length)
    weight = dot(vector, direction, length) / squared_norm
    for i in range(length):
        vector[i] -= weight * direction[i]
    return weight * np.sqrt(squared_norm)


@routine
def build_changed(problem: Problem, model: Model, spare: Model, slot: int, newcomer: int) -> None:
    """Build in `spare` the model that `score_change` scores, with the newcomer last."""
    size = 0
    for kept in range(model.totals.count):
        if kept != slot:
            spare.members[size] = model.members[kept]
            size += 1
    if newcomer != NONE:
        spare.members[size] = newcomer
        size += 1
    build(problem, spare, spare.members[:size])
