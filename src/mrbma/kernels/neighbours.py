"""Every model one move away, scored at once in vectorised loops.

A *star* is a base model together with each model that adds one exposure to it. A model with k members
lies in k + 1 stars: its own, and that of each model that lacks one member. Summed over those stars, the
chance of exposure j within the star has the PIP of j as its posterior mean, and varies far less than
j's indicator does, above all where correlated exposures stand in for each other.

That still holds if stars add only the exposures of one group at a time, which is both cheaper and less
noisy when the model is large.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import Model, build, list_changed, member_moments
from mrbma.kernels.elementary import exp, log
from mrbma.kernels.jit import inlined, kernel, routine, section
from mrbma.kernels.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    gather,
    largest,
    load,
    repeat,
    store,
    total,
    where_less,
    whole_lanes,
)
from mrbma.kernels.padding import NONE
from mrbma.kernels.reference import by_reference
from mrbma.kernels.score import Problem, cancels, gram_entry, log_bayes_factor

# Rows of a tally. The first three each estimate the PIP; the last two are weighted like the star's.
INDICATOR, CONDITIONAL, STAR, EFFECT, EFFECT_SQUARED = range(5)
TALLY_ROWS = 5
# Rows of a panel's scratch: those for every model, for the latest model, and for its latest star.
_DIAGONAL, _PENALTY, _OWN_CROSS, _OWN_LOG_ODDS = range(4)
_LOG_ODDS, _PIVOT, _CROSS = range(4, 7)
_RSS, _SCORE, _EFFECT, _SPREAD = range(7, 11)


class Layout(NamedTuple):
    """The exposures that stars may add, group by group, with each group padded to whole lanes."""

    exposures: np.ndarray  # padding repeats an exposure of the group
    position: np.ndarray  # of every exposure in `exposures`, or NONE
    bounds: np.ndarray  # where each group starts, and where the last ends
    group_of: np.ndarray  # by position


class Panel(NamedTuple):
    layout: Layout
    projections: np.ndarray  # a row for each member
    scratch: np.ndarray


def new_layout(count: int, groups: list[np.ndarray]) -> Layout:
    """For disjoint `groups` out of `count` exposures."""
    widths = [whole_lanes(len(group)) for group in groups]
    bounds = np.cumsum([0, *widths])
    exposures, position = np.repeat([group[0] for group in groups], widths), np.full(count, NONE)
    for group, start in zip(groups, bounds, strict=False):
        exposures[start : start + len(group)], position[group] = group, start + np.arange(len(group))
    return Layout(exposures, position, bounds, np.repeat(np.arange(len(groups)), widths))


def new_panel(layout: Layout, capacity: int) -> Panel:
    width = len(layout.exposures)
    return Panel(layout, aligned_zeros(capacity, width), aligned_zeros(_SPREAD + 1, width))


@inlined
def load_panel(problem: Problem, panel: Panel) -> None:
    """Copy in the terms that are the same for every model. Padding gets log odds of -inf."""
    exposures, position, scratch = panel.layout.exposures, panel.layout.position, panel.scratch
    for j in range(len(exposures)):
        exposure = np.uintp(exposures[j])
        scratch[_DIAGONAL, j], scratch[_OWN_CROSS, j] = problem.diagonal[exposure], problem.cross[exposure]
        scratch[_PENALTY, j] = problem.mean[exposure] ** 2
        scratch[_OWN_LOG_ODDS, j] = problem.log_odds[exposure] if position[exposure] == j else -np.inf


@section
def _project_panel(problem: Problem, model: Model, panel: Panel) -> None:
    """`cholesky.project`, for the whole panel. Members get log odds of -inf."""
    exposures, position = panel.layout.exposures, panel.layout.position
    scratch, projections, size = panel.scratch, panel.projections, model.totals.count
    for j in range(0, len(exposures), LANES):
        store(scratch[_LOG_ODDS], j, load(scratch[_OWN_LOG_ODDS], j))
    for row in range(size):
        member, gathered = model.members[row], projections[row]
        if position[member] != NONE:
            scratch[_LOG_ODDS, position[member]] = -np.inf
        if problem.row_of[member] >= 0:
            cached = problem.gram_rows[problem.row_of[member]]
            for j in range(0, len(exposures), LANES):
                store(gathered, j, gather(cached, exposures, j))
        else:
            for j in range(len(exposures)):
                gathered[j] = gram_entry(problem, exposures[j], member)
    inverse, rotated, width = model.inverse, model.rotated, len(exposures)
    for j in range(0, len(exposures), LANES):
        # Upwards, so that the result can replace its input, and four rows at a time to share their loads.
        a = size - 1
        while a >= 0:
            b, c, d = max(a - 1, 0), max(a - 2, 0), max(a - 3, 0)
            row_a, row_b, row_c, row_d = inverse[a], inverse[b], inverse[c], inverse[d]
            sum_a = sum_b = sum_c = sum_d = repeat(0.0)
            for column in range(a + 1):
                entries = load(projections, column * width + j)
                sum_a, sum_b = sum_a + row_a[column] * entries, sum_b + row_b[column] * entries
                sum_c, sum_d = sum_c + row_c[column] * entries, sum_d + row_d[column] * entries
            store(projections[a], j, sum_a)
            store(projections[b], j, sum_b)
            store(projections[c], j, sum_c)
            store(projections[d], j, sum_d)
            a -= 4
        pivot, cross = load(scratch[_DIAGONAL], j), load(scratch[_OWN_CROSS], j)
        for row in range(size):
            projection = load(projections, row * width + j)
            pivot -= projection * projection
            cross -= projection * rotated[row]
        store(scratch[_PIVOT], j, pivot)
        store(scratch[_CROSS], j, cross)


@section
def _score_star(
    problem: Problem, model: Model, spare: Model, panel: Panel, slot: int, start: int, stop: int
) -> float:
    """Score the star without `slot` over a range of the panel, and return the score of its base."""
    totals, scratch, exponent = model.totals, panel.scratch, problem.exponent
    size, log_odds, log_det, rss = totals.count, totals.log_odds, totals.log_det, totals.rss
    effect, variance, precision, first_row = 0.0, 0.0, 0.0, size
    if slot != NONE:
        leaver = model.members[slot]
        effect, variance, _ = member_moments(model, slot)
        precision, first_row = 1 / variance, slot
        size, log_odds, log_det = size - 1, log_odds - problem.log_odds[leaver], log_det + log(variance)
        rss += effect * effect * precision - problem.mean[leaver] ** 2
    base = problem.log_size[size] + log_odds + log_bayes_factor(exponent, log_det, rss)

    log_prior, doubts = problem.log_size[size + 1] + log_odds, repeat(0.0)
    for j in range(start, stop, LANES):
        overlap = repeat(0.0)
        for row in range(max(first_row, 0), totals.count):
            overlap += model.inverse[row, np.uintp(slot)] * load(panel.projections[row], j)
        pivot = load(scratch[_PIVOT], j) + overlap * overlap * precision
        cross = load(scratch[_CROSS], j) + overlap * (effect * precision)
        penalty, reciprocal = load(scratch[_PENALTY], j), 1.0 / pivot
        new_rss = rss + penalty - cross * cross * reciprocal
        doubt = cancels(exponent, load(scratch[_DIAGONAL], j), pivot, totals.squares + penalty, new_rss)
        store(scratch[_SCORE], j, where_less(0.0, doubt, np.nan, log_det + log(pivot)))
        store(scratch[_EFFECT], j, cross * reciprocal)
        store(scratch[_SPREAD], j, reciprocal)
        store(scratch[_RSS], j, new_rss)
        doubts += doubt
    # A loop of its own, since the processor overlaps two short chains of latency better than one long one.
    for j in range(start, stop, LANES):
        new_rss = load(scratch[_RSS], j)
        log_bf = log_bayes_factor(exponent, load(scratch[_SCORE], j), new_rss)
        store(scratch[_SCORE], j, log_prior + load(scratch[_LOG_ODDS], j) + log_bf)
        store(scratch[_SPREAD], j, load(scratch[_SPREAD], j) * new_rss)

    if totals.fragile or total(doubts):
        for j in range(start, stop):
            if scratch[_LOG_ODDS, j] == -np.inf:
                scratch[_SCORE, j], scratch[_EFFECT, j], scratch[_SPREAD, j] = -np.inf, 0.0, 0.0
            elif totals.fragile or np.isnan(scratch[_SCORE, j]):
                list_changed(model, spare, slot, panel.layout.exposures[j])
                build(problem, spare, spare.members)
                _note_member(spare, spare.totals.count - 1, scratch, j)
        list_changed(model, spare, slot, NONE)
        build(problem, spare, spare.members)
        base = spare.totals.log_posterior
    if slot != NONE:
        own = panel.layout.position[model.members[slot]]
        scratch[_SCORE, own], scratch[_EFFECT, own] = totals.log_posterior, effect
        scratch[_SPREAD, own] = totals.rss * variance
    return base


@inlined
def _note_member(model: Model, slot: int, scratch: np.ndarray, j: int) -> None:
    effect, variance, _ = member_moments(model, slot)
    scratch[_SCORE, j], scratch[_EFFECT, j] = model.totals.log_posterior, effect
    scratch[_SPREAD, j] = model.totals.rss * variance


@routine
def tally_stars(
    problem: Problem,
    model: Model,
    spare: Model,
    panel: Panel,
    tally: np.ndarray,
    flows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add one model's estimates to `tally`.

    Unless they are empty, `flows` gains who would replace whom, and `scores` receives a row for the star
    without each free member and then the model's own, with the base in the last column.
    """
    _project_panel(problem, model, panel)
    layout, size, weights = panel.layout, model.totals.count, panel.scratch[_SCORE]
    per_degree = 0.5 / problem.exponent
    for star in range(problem.forced, size + len(layout.bounds) - 1):
        slot, own, group = NONE, NONE, star - size
        if star < size:
            slot, own = star, layout.position[model.members[star]]
            if own == NONE:
                continue  # The panel cannot rebuild this model from that base.
            group = layout.group_of[own]
        start, stop = layout.bounds[group], layout.bounds[group + 1]
        base = _score_star(problem, model, spare, panel, slot, start, stop)
        if len(scores):
            for j in range(start, stop, LANES):
                store(scores[star - problem.forced], j, load(weights, j))
            scores[star - problem.forced, -1] = base
            continue

        highest = repeat(base)
        for j in range(start, stop, LANES):
            highest = where_less(highest, load(weights, j), load(weights, j), highest)
        origin, sums = largest(highest), repeat(0.0)
        for j in range(start, stop, LANES):
            weight = exp(load(weights, j) - origin)
            store(weights, j, weight)
            sums += weight
        base_weight = exp(base - origin) + 1e-300
        share = 1 / (base_weight + total(sums))
        for j in range(start, stop, LANES):
            weight, effect = load(weights, j), load(panel.scratch[_EFFECT], j)
            chance, spread = weight * share, load(panel.scratch[_SPREAD], j) * per_degree
            _add(tally[STAR], j, chance)
            _add(tally[EFFECT], j, chance * effect)
            _add(tally[EFFECT_SQUARED], j, chance * (effect * effect + spread))
            if slot == NONE:
                _add(tally[CONDITIONAL], j, weight / (weight + base_weight))
            elif len(flows):
                _add(flows[own], j, chance)
        if slot != NONE:
            tally[INDICATOR, own] += 1
            tally[CONDITIONAL, own] += weights[own] / (weights[own] + base_weight)


@inlined
def _add(row: np.ndarray, start: int, values: Lanes) -> None:
    store(row, start, load(row, start) + values)


@kernel
def survey_models(
    given: tuple[Problem, Model, Model, Panel],
    models: np.ndarray,
    tally: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`tally_stars` for each row of `models`."""
    problem, panel = by_reference(given[0]), by_reference(given[3])
    model, spare = by_reference(given[1]), by_reference(given[2])
    load_panel(problem, panel)
    for row in range(len(models)):
        build(problem, model, models[row])
        tally_stars(problem, model, spare, panel, tally, tally[:0], scores)
