"""A move that draws afresh which outcomes of a group one exposure acts on, and its effects on them.

Where residuals correlate, a weak effect on all outcomes looks much like noise that they share. Acting on
nearly all and acting on nearly none are then two modes, between which no single outcome can lead the way.
Given the other exposures' effects, this is a small regression with a column for each outcome, so its effects
can be integrated out. The proposal is one Gibbs pass over it, from all in or from all out (Jain and Neal,
Journal of Computational and Graphical Statistics 13:158, 2004, has the idea of such a launch).
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from mrbma.inference.kernels.compiler import LANES, inlined, load, log, routine, store
from mrbma.inference.kernels.joint.effects import (
    Effects,
    count_effect,
    effect_of,
    loading_of,
    own_sd,
    replace_member,
    size_of,
)
from mrbma.inference.kernels.joint.precision import Errors, lay_out
from mrbma.inference.kernels.joint.sharing import Groups, log_odds_given, set_cause
from mrbma.inference.kernels.products import add, combine_rows, product
from mrbma.inference.kernels.steps import ACCEPTED, PROPOSED
from mrbma.inference.kernels.variates import log_sum, normal
from mrbma.model.padding import NONE

# Tables of `Redraws.tables`, rows of `Redraws.sets`, and whether a pass draws its set or follows it. For
# each plain int or bool that it is passed, numba would compile a function again.
_ALL_OUT, _ALL_IN, _LATEST = range(3)
_OLD, _NEW = cast("list[int]", np.arange(2))
_FOLLOWS, _DRAWS = np.array([False, True])
# Rows of `Redraws.own`: for the log Bayes factor, and for the common effect's pivot and border.
_LOG_BF, _WEIGHT, _PULL = range(3)


class Redraws(NamedTuple):
    """The scratch is by the outcomes that take part.

    A table holds the precision of their effects and then of the common effect, bordered by its product with
    their mean. It is swept on the effects that are in.
    """

    planned: np.ndarray  # by exposure, the chance of a proposal in a pass
    while_shared: float  # the least chance while the exposure acts on several outcomes
    counts: np.ndarray
    outcomes: np.ndarray
    columns: np.ndarray  # and by variant
    tables: np.ndarray
    own: np.ndarray  # rows of what an effect's prior adds, while it is in, that sweeping leaves out
    log_odds: np.ndarray  # the prior's, by how many of the others are in
    sets: np.ndarray


@routine
def redraw(
    work: Redraws,
    errors: Errors,
    groups: Groups,
    effects: Effects,
    rng: np.random.Generator,
) -> None:
    """A pass over the exposures, in one group."""
    group = groups.group_of[int(rng.random() * len(groups.acts))]
    if groups.sizes[group] == 1:
        return
    for exposure in range(len(work.planned)):
        if rng.random() < _chance_of_proposal(work, exposure, groups.counts[group, exposure]):
            _propose(work, errors, groups, effects, group, exposure, rng)


@inlined
def _chance_of_proposal(work: Redraws, exposure: int, acted_on: float) -> float:
    """An exposure that is seldom shared is seldom proposed. Once shared, it would then stay so for long."""
    return max(work.planned[exposure], work.while_shared) if acted_on > 1 else work.planned[exposure]


@inlined
def _propose(
    work: Redraws,
    errors: Errors,
    groups: Groups,
    effects: Effects,
    group: int,
    exposure: int,
    rng: np.random.Generator,
) -> None:
    count = _take_out(work, groups, effects, group, exposure)
    if not count:
        return
    for others in range(count):
        acted_on = groups.counts[group, exposure] + others
        work.log_odds[others] = log_odds_given(groups, group, exposure, acted_on, groups.sizes[group] - 1)
    _set_up(work, errors, effects, exposure, count)

    kept = _choose_set(work, count, exposure, groups.counts[group, exposure], rng)

    table = work.tables[_LATEST]
    _sweep(table, count, count)  # This integrates the common effect out.
    for a in range(count):
        outcome, acts, effect = work.outcomes[a], work.sets[kept, a], 0.0
        if acts:
            effect = _draw_effect(table, count, a, rng)
            add(errors.values[outcome], -effect, work.columns[a])
            set_cause(groups, outcome, exposure, True)
            count_effect(effects, outcome, exposure, effect, 1.0)
        if acts or work.sets[_OLD, a]:
            old = exposure if work.sets[_OLD, a] else NONE
            replace_member(effects, outcome, old, exposure if acts else NONE, effect)


@inlined
def _take_out(work: Redraws, groups: Groups, effects: Effects, group: int, exposure: int) -> int:
    """List the outcomes that take part, with the exposure no longer their cause. Returns their number."""
    count = 0
    for outcome, own in enumerate(groups.group_of):
        if own == group and _is_free(groups, effects, outcome, exposure):
            work.outcomes[count], work.sets[_OLD, count] = outcome, groups.acts[outcome, exposure]
            set_cause(groups, outcome, exposure, False)
            count += 1
    return count


@routine
def _is_free(groups: Groups, effects: Effects, outcome: int, exposure: int) -> bool:
    """Whether the model may be with or without this exposure, given the prior's size limits and its room."""
    others = exposures = 0
    for member in effects.members[outcome, : size_of(effects, outcome)]:
        if member != exposure:
            others += 1
            exposures += int(member < effects.exposures)
    return groups.min_size <= exposures < groups.max_size and others + 2 < effects.members.shape[1]


@inlined
def _choose_set(work: Redraws, count: int, exposure: int, elsewhere: float, rng: np.random.Generator) -> int:
    """Propose a new set of outcomes, and return the one that is kept. The latest table is left swept on it.

    The exposure also acts `elsewhere`, on so many of the group's outcomes that take no part.
    """
    launch = int(rng.random() < 0.5)
    chance, gain = _pass_over(work, count, launch, _NEW, _DRAWS, rng)
    old_reach, new_reach, differs = elsewhere, elsewhere, False
    for a in range(count):
        old_reach, new_reach = old_reach + work.sets[_OLD, a], new_reach + work.sets[_NEW, a]
        differs |= work.sets[_OLD, a] != work.sets[_NEW, a]
    if not differs:
        return _OLD

    gain -= log_sum(chance, _pass_over(work, count, 1 - launch, _NEW, _FOLLOWS, rng)[0])
    chance, old_posterior = _pass_over(work, count, launch, _OLD, _FOLLOWS, rng)
    gain -= old_posterior - log_sum(chance, _pass_over(work, count, 1 - launch, _OLD, _FOLLOWS, rng)[0])
    gain += log(
        _chance_of_proposal(work, exposure, new_reach) / _chance_of_proposal(work, exposure, old_reach)
    )
    work.counts[PROPOSED] += 1
    if not log(1 - rng.random()) < gain:
        return _OLD
    work.counts[ACCEPTED] += 1
    _pass_over(work, count, launch, _NEW, _FOLLOWS, rng)
    return _NEW


@inlined
def _draw_effect(table: np.ndarray, count: int, a: int, rng: np.random.Generator) -> float:
    """Swept out with its drawn value in place, it leaves the others' distribution given that value."""
    deviation, border = np.sqrt(-table[a, a]) * normal(rng), count + 1
    effect = table[a, border] + deviation
    table[a, border] = table[border, a] = -deviation
    _sweep(table, count, a)
    return effect


@inlined
def _set_up(work: Redraws, errors: Errors, effects: Effects, exposure: int, count: int) -> None:
    """Take the exposure's effects out of the residuals and the totals, and fill the tables to launch from."""
    table, outcomes, columns, border = work.tables[_ALL_OUT], work.outcomes, work.columns, count + 1
    for a in range(count):
        lay_out(errors, outcomes[a], exposure, columns[a])
        if work.sets[_OLD, a]:
            effect = effect_of(effects, outcomes[a], exposure)
            add(errors.values[outcomes[a]], effect, columns[a])
            count_effect(effects, outcomes[a], exposure, effect, -1.0)
        for b in range(a + 1):
            table[a, b] = product(columns[a], columns[b]) * errors.precision[outcomes[a], outcomes[b]]
        _add_prior(work, table, count, a, effects, exposure)
    for a in range(count):
        combine_rows(errors.values, errors.precision[outcomes[a]], errors.expected)
        table[border, a] += product(columns[a], errors.expected)
    table[count, count], table[border, count] = 1 + effects.weights[exposure], effects.pulls[exposure]
    table[border, border] = 0
    for a in range(border + 1):
        for b in range(a):
            table[b, a] = table[a, b]

    _copy(table, work.tables[_ALL_IN], count)
    work.own[_LOG_BF, count] = 0  # It becomes the log posterior of all in.
    for a in range(count):
        work.own[_LOG_BF, count] += _log_odds(work, work.tables[_ALL_IN], count, a, a)
        _toggle(work, work.tables[_ALL_IN], count, a)


@inlined
def _add_prior(work: Redraws, table: np.ndarray, count: int, a: int, effects: Effects, exposure: int) -> None:
    """Given the common effect m, this one is normal about mean + slope × m."""
    outcome = work.outcomes[a]
    sd = own_sd(effects, outcome, exposure)
    loading, variance = loading_of(effects, outcome)
    mean, slope, precision = effects.mean[outcome, exposure], loading * sd, 1 / (variance * sd**2)
    table[a, a] += precision
    table[count, a], table[count + 1, a] = -precision * slope, precision * mean
    work.own[_LOG_BF, a] = 0.5 * (log(precision) - precision * mean**2)
    work.own[_WEIGHT, a], work.own[_PULL, a] = precision * slope**2, -precision * slope * mean


@routine
def _pass_over(
    work: Redraws, count: int, launch: int, which: int, draws: bool, rng: np.random.Generator
) -> tuple[float, float]:
    """Go from a launch to one of the sets, which is drawn on the way if it `draws`.

    Returns the log chance that a Gibbs pass ends there, and the set's log posterior against all out.
    """
    table, wanted, was_in = work.tables[_LATEST], work.sets[which], launch == _ALL_IN
    _copy(work.tables[launch], table, count)
    log_chance, log_posterior, inside = 0.0, work.own[_LOG_BF, count] * was_in, count * was_in
    for a in range(count):
        log_odds = _log_odds(work, table, count, a, inside - was_in)
        if draws:
            wanted[a] = log(1 - rng.random()) < -log_sum(0.0, -log_odds)
        log_chance -= log_sum(0.0, -log_odds if wanted[a] else log_odds)
        if wanted[a] != was_in:
            _toggle(work, table, count, a)
            log_posterior += -log_odds if was_in else log_odds
            inside += -1 if was_in else 1
    return log_chance, log_posterior


@routine
def _log_odds(work: Redraws, table: np.ndarray, count: int, a: int, others: int) -> float:
    """That the exposure acts on outcome `a`, given the rest. A pivot is negative once swept in."""
    pivot, link, cross = table[a, a], table[a, count], table[a, count + 1]
    direction, weight, pull = np.copysign(1.0, pivot), table[count, count], table[count, count + 1]
    new_weight = weight - link * link / pivot + direction * work.own[_WEIGHT, a]
    new_pull = pull - link * cross / pivot + direction * work.own[_PULL, a]
    # What toggling it would add to twice the log Bayes factor, once the common effect is integrated out too.
    change = cross**2 / pivot + new_pull**2 / new_weight - pull**2 / weight
    change -= log(abs(pivot) * new_weight / weight)
    return 0.5 * direction * change + work.own[_LOG_BF, a] + work.log_odds[others]


@inlined
def _toggle(work: Redraws, table: np.ndarray, count: int, a: int) -> None:
    """Bring an effect in, or take it out."""
    direction = np.copysign(1.0, table[a, a])
    _sweep(table, count, a)
    table[count, count] += direction * work.own[_WEIGHT, a]
    table[count, count + 1] += direction * work.own[_PULL, a]
    table[count + 1, count] = table[count, count + 1]


@routine
def _sweep(table: np.ndarray, count: int, k: int) -> None:
    """The symmetric sweep operator, which is its own reverse."""
    pivot = table[k, k]
    for a in range(count + 2):
        if a != k:
            factor = table[a, k] / pivot
            add(table[a], -factor, table[k])
            table[a, k] = factor * np.copysign(1.0, pivot)
    for a in range(count + 2):
        table[k, a] = table[a, k]
    table[k, k] = -1 / pivot


@inlined
def _copy(source: np.ndarray, table: np.ndarray, count: int) -> None:
    for start in range(0, (count + 2) * table.shape[1], LANES):
        store(table, start, load(source, start))
