"""One model, held as the inverse Cholesky factor of its A, with rank-one updates.

With M = L⁻¹, a neighbouring model is scored in O(k²) and M is left alone until a move is accepted.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mrbma.kernels.elementary import log
from mrbma.kernels.jit import inlined, routine, section
from mrbma.kernels.lanes import LANES, aligned_zeros, load, repeat, store, total, whole_lanes
from mrbma.kernels.padding import NONE
from mrbma.kernels.score import Problem, cancels, dot, gram_entry, log_bayes_factor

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
    scratch: np.ndarray  # two rows
    projection: np.ndarray  # M times the newcomer's column of A
    basis: np.ndarray  # scratch for `_build_stably`; its pages are untouched otherwise


def new_model(problem: Problem, capacity: int) -> Model:
    """Room for up to `capacity` members."""
    # Rows are read in whole lanes from any column, so they end in spare zeros.
    width = whole_lanes(capacity) + LANES
    return Model(
        np.zeros(capacity, np.int64),
        aligned_zeros(capacity, width),
        np.zeros(capacity),
        np.zeros(1, _TOTALS)[0],
        aligned_zeros(2, width),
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
    gathered = model.scratch[0]
    for row in range(model.totals.count):
        gathered[row] = gram_entry(problem, model.members[row], newcomer)
    for row in range(model.totals.count):
        entries = model.inverse[row]
        products, start = load(entries, 0) * load(gathered, 0), LANES
        while start <= row:
            products += load(entries, start) * load(gathered, start)
            start += LANES
        model.projection[row] = value = total(products)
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


class Change(NamedTuple):
    """A scored move, with what is needed to carry it out."""

    log_posterior: float  # NaN where X'X is too imprecise to tell
    log_det: float
    pivot: float  # these two are the newcomer's, before anyone leaves
    cross: float


@routine
def score_change(problem: Problem, model: Model, slot: int, newcomer: int) -> Change:
    """Score the model once `slot` has left and `newcomer` has joined; either may be `NONE`."""
    totals = model.totals
    size, log_odds, rss, squares = totals.count, totals.log_odds, totals.rss, totals.squares
    pivot, reciprocal, cross, diagonal = 1.0, 1.0, 0.0, 1.0
    if newcomer != NONE:
        pivot, cross = project(problem, model, newcomer)
        diagonal, penalty = problem.diagonal[newcomer], problem.mean[newcomer] ** 2
        size, log_odds = size + 1, log_odds + problem.log_odds[newcomer]
        reciprocal = 1 / pivot
        rss, squares = rss + penalty - cross * cross * reciprocal, squares + penalty
    imprecise = totals.fragile or cancels(problem.exponent, diagonal, pivot, squares, rss)
    det_ratio = pivot
    if slot != NONE:
        effect, variance, overlap = member_moments(model, slot)
        if newcomer != NONE:
            effect -= overlap * cross * reciprocal
            variance += overlap * overlap * reciprocal
        leaver = model.members[slot]
        size, log_odds, det_ratio = size - 1, log_odds - problem.log_odds[leaver], pivot * variance
        rss += effect * effect / variance - problem.mean[leaver] ** 2
        imprecise = imprecise or cancels(problem.exponent, 1.0, 1.0, squares, rss)
    log_det = totals.log_det + log(det_ratio)
    score = problem.log_size[size] + log_odds + log_bayes_factor(problem.exponent, log_det, rss)
    return Change(np.nan if imprecise else score, log_det, pivot, cross)


@routine
def apply_change(problem: Problem, model: Model, slot: int, newcomer: int, change: Change) -> None:
    """Carry out the change that was scored last."""
    if newcomer != NONE:
        _append_row(problem, model, newcomer, change.pivot, change.cross)
    if slot != NONE:
        _remove_row(problem, model, slot)
    model.totals.log_det, model.totals.log_posterior = change.log_det, change.log_posterior


@inlined
def _append_row(problem: Problem, model: Model, newcomer: int, pivot: float, cross: float) -> None:
    totals = model.totals
    size, scale = max(totals.count, 0), 1 / np.sqrt(pivot)
    for start in range(0, size, LANES):
        combined = repeat(0.0)
        for row in range(max(start, 0), size):
            combined -= model.projection[row] * load(model.inverse[row], start)
        store(model.inverse[size], start, scale * combined)
    model.inverse[size, size] = scale
    model.rotated[size] = cross * scale
    model.members[size] = newcomer
    penalty = problem.mean[newcomer] ** 2
    totals.count += 1
    totals.log_odds += problem.log_odds[newcomer]
    totals.squares += penalty
    totals.rss += penalty - model.rotated[size] ** 2


@inlined
def _remove_row(problem: Problem, model: Model, slot: int) -> None:
    """Givens rotations gather the leaver's column into one row, which is then dropped."""
    totals, inverse = model.totals, model.inverse
    # The row that is carried down, to the left and to the right of the leaver's column.
    left, right = model.scratch[0], model.scratch[1]
    slot = max(slot, 0)
    leaver = model.members[slot]
    for start in range(0, totals.count, LANES):
        store(left, start, load(inverse[slot], start))
        store(right, start, repeat(0.0))
    norm, carried_rotated = inverse[slot, slot], model.rotated[slot]
    variance = norm * norm
    for row in range(slot, totals.count - 1):
        entry = inverse[row + 1, slot]
        variance += entry * entry
        longer = np.sqrt(variance)
        cos, sin, norm = norm / longer, entry / longer, longer
        _rotate(inverse[row + 1], left, inverse[row], slot, cos, sin)
        _rotate(inverse[row + 1, slot + 1 :], right, inverse[row, slot:], row + 1 - slot, cos, sin)
        below = model.rotated[row + 1]
        model.rotated[row] = cos * below - sin * carried_rotated
        carried_rotated = cos * carried_rotated + sin * below
        model.members[row] = model.members[row + 1]
    penalty = problem.mean[leaver] ** 2
    totals.count -= 1
    totals.log_odds -= problem.log_odds[leaver]
    totals.squares -= penalty
    totals.rss += carried_rotated**2 - penalty


@inlined
def _rotate(
    below: np.ndarray, carried: np.ndarray, out: np.ndarray, length: int, cos: float, sin: float
) -> None:
    start = 0
    while start < length:
        lower, upper = load(below, start), load(carried, start)
        store(out, start, cos * lower - sin * upper)
        store(carried, start, cos * upper + sin * lower)
        start += LANES


@routine
def copy_model(source: Model, model: Model) -> None:
    old, new = source.totals, model.totals
    new.count, new.log_odds, new.log_det, new.squares = old.count, old.log_odds, old.log_det, old.squares
    new.rss, new.log_posterior, new.fragile = old.rss, old.log_posterior, old.fragile
    for row in range(old.count):
        model.members[row], model.rotated[row] = source.members[row], source.rotated[row]
        for start in range(0, row + 1, LANES):
            store(model.inverse[row], start, load(source.inverse[row], start))


@routine
def build(problem: Problem, model: Model, members: np.ndarray) -> None:
    """Factorise afresh. `members` ends at its first `NONE`, and may be the model's own list."""
    totals, size = model.totals, 0
    while size < len(members) and members[size] != NONE:
        model.members[size] = members[size]
        size += 1
    totals.fragile = False
    while not _try_building(problem, model, size):
        totals.fragile = True
    log_bf = log_bayes_factor(problem.exponent, totals.log_det, totals.rss)
    totals.log_posterior = problem.log_size[size] + totals.log_odds + log_bf


@section
def _try_building(problem: Problem, model: Model, size: int) -> bool:
    """False if X'X proves too imprecise. A fragile model does without it."""
    totals = model.totals
    totals.count, totals.log_odds, totals.log_det, totals.squares, totals.rss = 0, 0.0, 0.0, 1.0, 1.0
    for slot in range(size):
        newcomer, rss = model.members[slot], 0.0
        if totals.fragile:
            pivot, cross, rss = _project_stably(problem, model, size)
        else:
            pivot, cross = project(problem, model, newcomer)
        _append_row(problem, model, newcomer, max(pivot, 0.5), cross)  # A true pivot is at least 1.
        totals.log_det += log(pivot)
        if totals.fragile:
            totals.rss = rss
        elif cancels(problem.exponent, problem.diagonal[newcomer], pivot, totals.squares, totals.rss):
            return False
    return True


@section
def _project_stably(problem: Problem, model: Model, size: int) -> tuple[float, float, float]:
    """`project` for the next member, and the new residual sum of squares.

    This is Gram-Schmidt on X stacked over I, which never squares the condition number.
    """
    slot, variants = model.totals.count, len(problem.outcome)
    newcomer, direction, residual = model.members[slot], model.basis[slot], model.basis[size]
    length = variants + size
    for i in range(length):
        direction[i] = problem.columns[newcomer, i] if i < variants else 0.0
        if slot == 0:
            residual[i] = problem.outcome[i] if i < variants else 0.0
    direction[variants + slot], residual[variants + slot] = 1.0, problem.mean[newcomer]
    for earlier in range(slot):
        model.projection[earlier] = _subtract_projection(direction, model.basis[earlier], length)
    pivot = dot(direction, direction, length)
    cross = np.sqrt(pivot) * _subtract_projection(residual, direction, length)
    return pivot, cross, dot(residual, residual, length) + problem.lam


@routine
def _subtract_projection(vector: np.ndarray, direction: np.ndarray, length: int) -> float:
    """Take out the part of `vector` along `direction`, and return that part's signed length."""
    squared_norm = dot(direction, direction, length)
    weight = dot(vector, direction, length) / squared_norm
    for i in range(length):
        vector[i] -= weight * direction[i]
    return weight * np.sqrt(squared_norm)


@inlined
def list_changed(model: Model, spare: Model, slot: int, newcomer: int) -> None:
    """The members of the model that `score_change` scores, with the newcomer last, written in `spare`."""
    size = 0
    for kept in range(model.totals.count):
        if kept != slot:
            spare.members[size] = model.members[kept]
            size += 1
    if newcomer != NONE:
        spare.members[size] = newcomer
        size += 1
    if size < len(spare.members):
        spare.members[size] = NONE
