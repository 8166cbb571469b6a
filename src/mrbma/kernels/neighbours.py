"""Every model one move away, scored at once in vectorised loops.

A *star* is a base model together with each model that adds one exposure to it. A model with k members
lies in k + 1 stars: its own, and that of each model that lacks one member. Summed over those stars, the
chance of exposure j within the star has the PIP of j as its posterior mean, and varies far less than
j's indicator does, above all where correlated exposures stand in for each other.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import NONE, Model, build, build_changed, member_moments
from mrbma.kernels.elementary import exp, log
from mrbma.kernels.jit import inlined, kernel, routine
from mrbma.kernels.score import Problem, cancels, gram_entry, log_posterior

# Rows of a tally. The first three each estimate the PIP; the last two are weighted like the star's.
INDICATOR, CONDITIONAL, STAR, EFFECT, EFFECT_SQUARED = range(5)
TALLY_ROWS = 5


class Panel(NamedTuple):
    """The exposures that a star may add, and scratch with a column for each."""

    exposures: np.ndarray
    position: np.ndarray  # of every exposure in `exposures`, or NONE
    projections: np.ndarray
    diagonal: np.ndarray
    penalty: np.ndarray
    log_odds: np.ndarray  # -inf for the model's members
    pivot: np.ndarray
    cross: np.ndarray
    overlap: np.ndarray
    score: np.ndarray  # this and the next two describe the latest star
    effect: np.ndarray
    spread: np.ndarray  # the effect's squared scale, times the degrees of freedom


def new_panel(problem: Problem, exposures: np.ndarray, capacity: int) -> Panel:
    position = np.full(len(problem.cross), NONE)
    position[exposures] = np.arange(len(exposures))
    return Panel(exposures, position, np.zeros((capacity, len(exposures))), *np.zeros((9, len(exposures))))


@routine
def _combine(out: np.ndarray, rows: np.ndarray, weights: np.ndarray, start: int, stop: int) -> None:
    """Add weighted rows to `out`, four at a time to spare loads and stores."""
    row = start
    while row + 4 <= stop:
        a, b, c, d = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
        wa, wb, wc, wd = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        for j in range(len(out)):
            out[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
        row += 4
    for last in range(row, stop):
        a, wa = rows[last], weights[last]
        for j in range(len(out)):
            out[j] += wa * a[j]


@routine
def _project_panel(problem: Problem, model: Model, panel: Panel) -> None:
    """`cholesky.project`, for the whole panel."""
    for j in range(len(panel.exposures)):
        exposure = np.uintp(panel.exposures[j])
        panel.pivot[j] = panel.diagonal[j] = problem.diagonal[exposure]
        panel.cross[j] = problem.cross[exposure]
        panel.penalty[j] = problem.mean[exposure] ** 2
        panel.log_odds[j] = problem.log_odds[exposure]
    for row in range(model.totals.count):
        member, out = model.members[row], panel.projections[row]
        if panel.position[member] != NONE:
            panel.log_odds[panel.position[member]] = -np.inf
        if problem.row_of[member] >= 0:
            cached = problem.gram_rows[problem.row_of[member]]
            for j in range(len(out)):
                out[j] = cached[np.uintp(panel.exposures[j])]
        else:
            for j in range(len(out)):
                out[j] = gram_entry(problem, member, panel.exposures[j])
    for row in range(model.totals.count - 1, -1, -1):
        out, scale, rotated = panel.projections[row], model.inverse[row, row], model.rotated[row]
        for j in range(len(out)):
            out[j] *= scale
        _combine(out, panel.projections, model.inverse[row], np.int64(0), row)
        for j in range(len(out)):
            panel.pivot[j] -= out[j] * out[j]
            panel.cross[j] -= out[j] * rotated


@routine
def _score_star(problem: Problem, model: Model, spare: Model, panel: Panel, slot: int) -> float:
    """Fill the panel's scores for the star without `slot`, and return the score of its base."""
    totals, width = model.totals, len(panel.exposures)
    size, log_odds, log_det, rss = totals.count, totals.log_odds, totals.log_det, totals.rss
    effect, variance, precision, own = 0.0, 0.0, 0.0, np.int64(NONE)
    for j in range(width):
        panel.overlap[j] = 0.0
    if slot != NONE:
        leaver = model.members[slot]
        effect, variance, _ = member_moments(model, slot)
        precision, own = 1 / variance, panel.position[leaver]
        size, log_odds, log_det = size - 1, log_odds - problem.log_odds[leaver], log_det + log(variance)
        rss += effect * effect * precision - problem.mean[leaver] ** 2
        for row in range(slot, totals.count):
            model.gathered[row] = model.inverse[row, slot]
        _combine(panel.overlap, panel.projections, model.gathered, slot, totals.count)
    base = log_posterior(problem, size, log_odds, log_det, rss)

    size, squares, doubtful = max(size + 1, 0), totals.squares, 0
    for j in range(width):
        shift = panel.overlap[j] * precision
        pivot, cross = panel.pivot[j] + shift * panel.overlap[j], panel.cross[j] + shift * effect
        reciprocal = 1 / pivot
        panel.effect[j] = cross * reciprocal
        new_rss = rss + panel.penalty[j] - cross * cross * reciprocal
        imprecise = cancels(problem, panel.diagonal[j], pivot, squares + panel.penalty[j], new_rss)
        score = log_posterior(problem, size, log_odds + panel.log_odds[j], log_det + log(pivot), new_rss)
        panel.score[j] = np.nan if imprecise else score
        panel.spread[j] = new_rss * reciprocal
        doubtful += imprecise
    if doubtful or totals.fragile:
        base = _rescore_stably(problem, model, spare, panel, slot, base)
    if own != NONE:
        panel.score[own], panel.effect[own] = totals.log_posterior, effect
        panel.spread[own] = totals.rss * variance
    return base


@inlined
def _rescore_stably(problem: Problem, model: Model, spare: Model, panel: Panel, slot: int, base: float) -> float:
    for j in range(len(panel.exposures)):
        if panel.log_odds[j] == -np.inf:
            panel.score[j], panel.effect[j], panel.spread[j] = -np.inf, 0.0, 0.0
        elif model.totals.fragile or np.isnan(panel.score[j]):
            build_changed(problem, model, spare, slot, panel.exposures[j])
            effect, variance, _ = member_moments(spare, spare.totals.count - 1)
            panel.score[j], panel.effect[j] = spare.totals.log_posterior, effect
            panel.spread[j] = spare.totals.rss * variance
    if not model.totals.fragile:
        return base
    build_changed(problem, model, spare, slot, np.int64(NONE))
    return spare.totals.log_posterior


@routine
def tally_stars(
    problem: Problem, model: Model, spare: Model, panel: Panel, tally: np.ndarray, flows: np.ndarray
) -> None:
    """Add one model's estimates to `tally` and, unless `flows` is empty, who would replace whom."""
    _project_panel(problem, model, panel)
    current, width = model.totals.log_posterior, len(panel.exposures)
    per_degree = 0.5 / problem.exponent
    for star in range(problem.forced, model.totals.count + 1):
        slot = star if star < model.totals.count else np.int64(NONE)
        own = panel.position[model.members[slot]] if slot != NONE else np.int64(NONE)
        if slot != NONE and own == NONE:
            continue  # The panel cannot rebuild this model from that base.
        base = _score_star(problem, model, spare, panel, slot)
        if slot == NONE:
            for j in range(width):
                odds = exp(min(panel.score[j] - current, 600.0))
                tally[CONDITIONAL, j] += odds / (1 + odds)
        else:
            tally[INDICATOR, own] += 1
            tally[CONDITIONAL, own] += 1 / (1 + exp(min(base - current, 600.0)))

        # The model itself is in the star, so its score is the right origin unless a neighbour dwarfs it.
        origin, towering = current, 0
        for j in range(width):
            towering += panel.score[j] > current + 300
        if towering or base > current + 300:
            origin = base
            for j in range(width):
                origin = max(origin, panel.score[j])
        weights, total = panel.score, exp(base - origin)
        for j in range(width):
            weights[j] = exp(panel.score[j] - origin)
            total += weights[j]
        share = 1 / total
        for j in range(width):
            weight, effect = weights[j] * share, panel.effect[j]
            tally[STAR, j] += weight
            tally[EFFECT, j] += weight * effect
            tally[EFFECT_SQUARED, j] += weight * (effect * effect + panel.spread[j] * per_degree)
        if slot != NONE and len(flows):
            for j in range(width):
                flows[own, j] += weights[j] * share


@kernel
def tally_models(
    problem: Problem, model: Model, spare: Model, panel: Panel, models: np.ndarray, tally: np.ndarray
) -> None:
    """Add the estimates of each row of `models` to `tally`."""
    for row in range(len(models)):
        build(problem, model, models[row])
        tally_stars(problem, model, spare, panel, tally, tally[:0])


@kernel
def score_neighbours(
    problem: Problem, model: Model, spare: Model, panel: Panel, members: np.ndarray, scores: np.ndarray
) -> None:
    """A row of `scores` for the star without each free member, then the model's own. Bases come last."""
    build(problem, model, members)
    _project_panel(problem, model, panel)
    for star in range(problem.forced, model.totals.count + 1):
        row = scores[star - problem.forced]
        slot = star if star < model.totals.count else np.int64(NONE)
        row[len(panel.exposures)] = _score_star(problem, model, spare, panel, slot)
        for j in range(len(panel.exposures)):
            row[j] = panel.score[j]
