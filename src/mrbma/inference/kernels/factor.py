"""One model, held as the inverse Cholesky factor of its A, with rank-one updates.

With M = L⁻¹, a neighbouring model is scored in O(k²) and M is left alone until a move is accepted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import (
    LANES,
    aligned_zeros,
    inlined,
    load,
    log,
    record_type,
    repeat,
    routine,
    store,
    total,
    whole_lanes,
)
from mrbma.inference.kernels.moments import (
    Moments,
    b_of,
    cancels,
    diagonal_of,
    dot,
    gram_entry,
    log_bayes_factor,
    log_size_prior,
    outsider_after_leaving,
    rss_after_joining,
    rss_after_leaving,
)
from mrbma.model.padding import NONE

_TOTALS = record_type(
    [
        ("count", np.int64),  # the model's size
        ("log_odds", float),
        ("log_det", float),
        ("squares", float),  # the residual sum of squares before anything is explained
        ("rss", float),
        ("log_posterior", float),
        ("fragile", np.int64),  # X′X is too imprecise here, so neighbours must be built afresh
    ]
)


class Model(NamedTuple):
    members: np.ndarray  # a member's place in this list is its slot
    sizes: np.ndarray  # how many members are of each kind
    inverse: np.ndarray  # M, lower triangular
    rotated: np.ndarray  # M b
    totals: Any  # a record of the fields above
    scratch: np.ndarray  # two rows
    projection: np.ndarray  # M times the newcomer's column of A
    basis: np.ndarray  # scratch for `_project_stably`; its pages are untouched otherwise


def new_model(moments: Moments, capacity: int, members: Sequence[int] | np.ndarray = ()) -> Model:
    """Room for up to `capacity` members. A kernel must `rebuild` the model before it takes a step."""
    # Rows are read in whole lanes from any column, so they end in spare zeros.
    width = whole_lanes(capacity) + LANES
    model = Model(
        np.zeros(capacity, np.int64),
        np.zeros(len(moments.log_size), np.int64),
        aligned_zeros(capacity, width),
        np.zeros(capacity),
        np.array([(len(members), 0, 0, 0, 0, np.nan, False)], _TOTALS)[0],
        aligned_zeros(2, width),
        np.zeros(capacity),
        np.empty((capacity + 1, len(moments.outcome) + capacity if len(moments.outcome) else 0)),
    )
    model.members[: len(members)] = members
    return model


@inlined
def holds(model: Model, column: int) -> bool:
    found = False
    for slot in range(model.totals.count):
        found |= model.members[slot] == column
    return found


@inlined
def project(moments: Moments, model: Model, newcomer: int) -> tuple[float, float]:
    """The newcomer's pivot, and its product with the residual. Fills `model.projection`."""
    pivot, cross = diagonal_of(moments, newcomer), b_of(moments, newcomer)
    gathered = model.scratch[0]
    for row in range(model.totals.count):
        gathered[row] = gram_entry(moments, model.members[row], newcomer)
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

    log_posterior: float  # NaN where X′X is too imprecise to tell
    log_det: float
    pivot: float  # these two are the newcomer's, before anyone leaves
    cross: float


@routine
def score_change(moments: Moments, model: Model, slot: int, newcomer: int) -> Change:
    """Score the model once `slot` has left and `newcomer` has joined; either may be `NONE`."""
    totals = model.totals
    log_odds, rss, squares, imprecise = totals.log_odds, totals.rss, totals.squares, totals.fragile
    pivot, cross, det_ratio, joining_kind, leaving_kind = 1.0, 0.0, 1.0, NONE, NONE
    if newcomer != NONE:
        pivot, cross = project(moments, model, newcomer)
    new_pivot, new_cross = pivot, cross
    if slot != NONE:
        leaver = np.uintp(model.members[np.uintp(slot)])
        effect, det_ratio, overlap = member_moments(model, slot)
        precision = 1 / det_ratio
        rss = rss_after_leaving(rss, effect, precision, moments.mean[leaver] ** 2)
        new_pivot, new_cross = outsider_after_leaving(pivot, cross, overlap, effect, precision)
        log_odds, leaving_kind = log_odds - moments.log_odds[leaver], moments.kind[leaver]
    if newcomer != NONE:
        joiner = np.uintp(newcomer)
        penalty = moments.mean[joiner] ** 2
        rss, squares = rss_after_joining(rss, new_cross / new_pivot, new_cross, penalty), squares + penalty
        log_odds, joining_kind = log_odds + moments.log_odds[joiner], moments.kind[joiner]
        det_ratio *= new_pivot
        # The factor is updated by way of the model that holds both, so that one must be precise too.
        rss_with_both = rss_after_joining(totals.rss, cross / pivot, cross, penalty)
        imprecise = imprecise or cancels(
            moments, diagonal_of(moments, newcomer), pivot, squares, rss_with_both
        )
    imprecise = imprecise or cancels(moments, 1.0, 1.0, squares, rss)
    log_det = totals.log_det + log(det_ratio)
    log_prior = log_odds + log_size_prior(moments, model.sizes, leaving_kind, joining_kind)
    score = log_prior + log_bayes_factor(moments.noise, log_det, rss)
    return Change(np.nan if imprecise else score, log_det, pivot, cross)


@routine
def apply_change(moments: Moments, model: Model, slot: int, newcomer: int, change: Change) -> None:
    """Carry out the change that was scored last."""
    if newcomer != NONE:
        _append_row(moments, model, newcomer, change.pivot, change.cross)
    if slot != NONE:
        _remove_row(moments, model, slot)
    model.totals.log_det, model.totals.log_posterior = change.log_det, change.log_posterior


@inlined
def _append_row(moments: Moments, model: Model, newcomer: int, pivot: float, cross: float) -> None:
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
    penalty = moments.mean[newcomer] ** 2
    totals.count += 1
    model.sizes[moments.kind[newcomer]] += 1
    totals.log_odds += moments.log_odds[newcomer]
    totals.squares += penalty
    totals.rss = rss_after_joining(totals.rss, cross * scale * scale, cross, penalty)


@inlined
def _remove_row(moments: Moments, model: Model, slot: int) -> None:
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
    penalty = moments.mean[leaver] ** 2
    totals.count -= 1
    model.sizes[moments.kind[leaver]] -= 1
    totals.log_odds -= moments.log_odds[leaver]
    totals.squares -= penalty
    # The carried row has unit length, so its effect has unit precision.
    totals.rss = rss_after_leaving(totals.rss, carried_rotated, 1.0, penalty)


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
    for kind in range(len(model.sizes)):
        model.sizes[kind] = source.sizes[kind]
    for row in range(old.count):
        model.members[row], model.rotated[row] = source.members[row], source.rotated[row]
        for start in range(0, row + 1, LANES):
            store(model.inverse[row], start, load(source.inverse[row], start))


@routine
def build(moments: Moments, model: Model, members: np.ndarray) -> None:
    """Factorise afresh. `members` ends at its first `NONE`, and may be the model's own list.

    Without rows, a model for which X′X is too imprecise, or not positive, gets a log posterior of -inf.
    """
    totals, size = model.totals, 0
    while size < len(members) and members[size] != NONE:
        model.members[size] = members[size]
        size += 1
    totals.fragile = False
    while not _try_building(moments, model, size):
        if not len(moments.outcome):
            totals.fragile, totals.log_posterior = True, -np.inf
            return
        totals.fragile = True
    log_bf = log_bayes_factor(moments.noise, totals.log_det, totals.rss)
    totals.log_posterior = log_size_prior(moments, model.sizes, NONE, NONE) + totals.log_odds + log_bf


@inlined
def rebuild(moments: Moments, model: Model) -> None:
    """Factorise the present members afresh, as any change to their moments or priors calls for."""
    build(moments, model, model.members[: model.totals.count])


@inlined
def _try_building(moments: Moments, model: Model, size: int) -> bool:
    """False if X′X proves too imprecise. A fragile model does without it."""
    totals = model.totals
    totals.count, totals.log_odds, totals.log_det = 0, 0.0, 0.0
    totals.squares = totals.rss = moments.noise.empty_rss
    is_precise = True
    for kind in range(len(model.sizes)):
        model.sizes[kind] = 0
    for slot in range(size):
        newcomer, rss = model.members[slot], 0.0
        if totals.fragile:
            pivot, cross, rss = _project_stably(moments, model, size)
        else:
            pivot, cross = project(moments, model, newcomer)
        _append_row(moments, model, newcomer, max(pivot, 0.5), cross)  # A true pivot is at least 1.
        totals.log_det += log(pivot)
        if totals.fragile:
            totals.rss = rss
        elif cancels(moments, diagonal_of(moments, newcomer), pivot, totals.squares, totals.rss):
            is_precise = False
    return is_precise


@inlined
def _project_stably(moments: Moments, model: Model, size: int) -> tuple[float, float, float]:
    """`project` for the next member, and the new residual sum of squares.

    This is Gram-Schmidt on X stacked over I, which never squares the condition number.
    """
    slot, variants = model.totals.count, len(moments.outcome)
    newcomer, direction, residual = model.members[slot], model.basis[slot], model.basis[size]
    length, sigma, place = variants + size, moments.sigma[newcomer], moments.place_of[newcomer]
    for i in range(length):
        direction[i] = sigma * moments.columns[place, i] if i < variants else 0.0
        if slot == 0:
            residual[i] = moments.outcome[i] if i < variants else 0.0
    direction[variants + slot], residual[variants + slot] = 1.0, moments.mean[newcomer]
    for earlier in range(slot):
        model.projection[earlier] = _subtract_projection(direction, model.basis[earlier], length)
    pivot = dot(direction, direction, length)
    cross = np.sqrt(pivot) * _subtract_projection(residual, direction, length)
    return pivot, cross, dot(residual, residual, length) + moments.noise.lam


@routine
def _subtract_projection(vector: np.ndarray, direction: np.ndarray, length: int) -> float:
    """Take out the part of `vector` along `direction`, and return that part's signed length."""
    squared_norm = dot(direction, direction, length)
    weight = dot(vector, direction, length) / squared_norm
    for i in range(length):
        vector[i] -= weight * direction[i]
    return weight * np.sqrt(squared_norm)


@routine
def build_changed(moments: Moments, model: Model, spare: Model, slot: int, newcomer: int) -> None:
    """Factorise afresh, in `spare`, the model that `score_change` scores. The newcomer comes last."""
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
    build(moments, spare, spare.members)
