"""Gibbs updates of the robust model's further unknowns, given the effects and the residual variance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import (
    LANES,
    exp,
    inlined,
    load,
    log,
    repeat,
    routine,
    store,
    total,
    where_less,
)
from mrbma.inference.kernels.describe import Descriptions
from mrbma.inference.kernels.products import add, clear, combine_rows
from mrbma.inference.kernels.variates import gamma, normal
from mrbma.inference.kernels.weighing import DIRECT, LEAK, SCALE, VERSION, State, Stock
from mrbma.model.padding import NONE

# Rows of `Residuals.sums`.
PROBABILITY, EFFECT, WEIGHT = range(3)


class Residuals(NamedTuple):
    """By variant, padded to whole lanes, unless it says otherwise."""

    residual: np.ndarray
    leak: np.ndarray  # U b, in residual standard deviations
    chance: np.ndarray  # of a direct effect, in the latest round
    uniforms: np.ndarray
    sums: np.ndarray  # over the rounds, of what is expected of the variant's direct effect
    along: np.ndarray  # scratch, by direction of the leak
    odds: np.ndarray  # scratch, for whatever is being chosen from
    # In a joint fit, the mean of e given the other outcomes. The outcome's row then lacks √v times this.
    foreseen: np.ndarray = np.zeros(0)


@routine
def update_unknowns(
    stock: Stock,
    state: State,
    work: Residuals,
    drawn: Descriptions,
    residual_sd: float,
    rng: np.random.Generator,
) -> None:
    """`drawn` has one row, whose members are columns of the design."""
    _subtract_effects(stock.rows, stock.row_of[state.levels[VERSION]], drawn, work.residual)
    if len(stock.scales):  # A joint chain has none here, since its outcomes' scales depend on each other.
        _update_scale(stock, state, work, drawn, residual_sd, rng)
    if stock.shrinkage.shape[1]:
        _update_leak(stock, state, work, drawn, residual_sd, rng)
    _restore_foreseen(stock, state, work, residual_sd)
    _update_classes(stock, state, work, residual_sd, rng)
    for column in drawn.members[0]:
        if column != NONE and stock.variant_of[column] != NONE:
            work.sums[PROBABILITY, stock.variant_of[column]] += 1 - work.chance[stock.variant_of[column]]


@routine
def _subtract_effects(table: np.ndarray, rows: np.ndarray, drawn: Descriptions, out: np.ndarray) -> None:
    """The outcome's row of `table`, less the members' rows times their effects."""
    clear(out)
    add(out, 1.0, table[rows[-1]])
    for slot, column in enumerate(drawn.members[0]):
        if column != NONE:
            add(out, -drawn.effect[0, slot], table[rows[column]])


@inlined
def _update_scale(
    stock: Stock,
    state: State,
    work: Residuals,
    drawn: Descriptions,
    residual_sd: float,
    rng: np.random.Generator,
) -> None:
    count, squares = 0, 0.0
    for slot, column in enumerate(drawn.members[0]):
        if column != NONE and stock.scaled[column]:
            count += 1
            squares += (
                (drawn.effect[0, slot] - stock.mean[column]) / (stock.sigma[column] * residual_sd)
            ) ** 2
    for level, scale in enumerate(stock.scales):
        work.odds[level] = stock.log_scale_prior[level] - count * log(scale) - 0.5 * squares / scale**2
    state.levels[SCALE] = _choose(work.odds[: len(stock.scales)], rng.random())


@inlined
def _update_leak(
    stock: Stock,
    state: State,
    work: Residuals,
    drawn: Descriptions,
    residual_sd: float,
    rng: np.random.Generator,
) -> None:
    """Its level with b integrated out, and then b."""
    along, shrinkage = work.along, stock.shrinkage
    # As in `weigh`, the products start from the unweighted ones, and only direct effects are visited.
    _subtract_effects(stock.along, stock.row_of[state.levels[VERSION]], drawn, along)
    for i in state.direct[: state.counts[DIRECT]]:
        lost = work.residual[i] * (1 - stock.root_weights[state.classes[i], i])
        add(along, -lost, stock.directions_by_variant[i])
    for level in range(len(shrinkage)):
        squares = repeat(0.0)
        for direction in range(0, len(along), LANES):
            squares += load(shrinkage[level], direction) * load(along, direction) * load(along, direction)
        work.odds[level] = stock.log_leak_prior[level] + 0.5 * total(squares) / residual_sd**2
    state.levels[LEAK] = level = _choose(work.odds[: len(shrinkage)], rng.random())

    if shrinkage[level, 0] > 0:
        for direction, share in enumerate(shrinkage[level]):
            along[direction] = share * along[direction] / residual_sd + np.sqrt(share) * normal(rng)
        combine_rows(stock.directions, along, work.leak)
    else:
        clear(work.leak)


@inlined
def _restore_foreseen(stock: Stock, state: State, work: Residuals, residual_sd: float) -> None:
    """Like U b, the foreseen part is multiplied by √v. So it joins the leak before the classes change."""
    for i in range(len(work.foreseen)):
        work.residual[i] += work.foreseen[i] / stock.root_weights[state.classes[i], i]
        work.leak[i] = (work.leak[i] if stock.shrinkage.shape[1] else 0.0) + work.foreseen[i] / residual_sd


@inlined
def _update_classes(
    stock: Stock, state: State, work: Residuals, residual_sd: float, rng: np.random.Generator
) -> None:
    """Every variant's class, and then the classes' shares."""
    variants, classes, odds, uniforms = len(state.classes), len(state.shares), work.odds, work.uniforms
    for i in range(variants):
        uniforms[i] = rng.random()
    for i in range(0, variants, LANES):
        residual, least = load(work.residual, i), repeat(np.inf)
        for kind in range(classes):
            error = residual * load(stock.root_weights[kind], i) * (1 / residual_sd) - load(work.leak, i)
            store(odds, kind * LANES, error * error)
            least = where_less(error * error, least, error * error, least)
        # `odds` becomes running totals, in which each variant's uniform number then finds its class.
        running, weight = repeat(0.0), repeat(0.0)
        for kind in range(classes):
            root = load(stock.root_weights[kind], i)
            density = state.shares[kind] * root * exp(0.5 * (least - load(odds, kind * LANES)))
            running, weight = running + density, weight + density * root * root
            store(odds, kind * LANES, running)
        threshold, chosen, share = load(uniforms, i) * running, repeat(0.0), 1.0 / running
        for kind in range(classes - 1):
            chosen += where_less(threshold, load(odds, kind * LANES), 0.0, 1.0)
        store(uniforms, i, chosen)
        store(work.chance, i, 1.0 - load(odds, 0) * share)
        store(work.sums[PROBABILITY], i, load(work.sums[PROBABILITY], i) + load(work.chance, i))
        store(work.sums[EFFECT], i, load(work.sums[EFFECT], i) + residual * (1.0 - weight * share))
        store(work.sums[WEIGHT], i, load(work.sums[WEIGHT], i) + weight * share)

    direct = 0
    for i in range(variants):
        state.classes[i], state.direct[np.uintp(direct)] = uniforms[i], i
        direct += int(uniforms[i] > 0)
    state.counts[DIRECT] = direct
    for kind in range(classes):
        odds[kind] = stock.concentration[kind] + (variants - direct if kind == 0 else 0)
    for i in state.direct[:direct]:
        odds[state.classes[i]] += 1
    # Independent gamma variates are a Dirichlet draw up to a factor, which cancels above.
    for kind in range(classes):
        state.shares[kind] = gamma(rng, odds[kind]) + 1e-300


@routine
def _choose(log_odds: np.ndarray, uniform: float) -> int:
    """A place, in proportion to the odds, which are overwritten."""
    highest, running = -np.inf, 0.0
    for value in log_odds:
        highest = max(highest, value)
    for place in range(len(log_odds)):
        running += exp(log_odds[place] - highest)
        log_odds[place] = running
    place = 0
    while place < len(log_odds) - 1 and log_odds[place] <= uniform * running:
        place += 1
    return place
