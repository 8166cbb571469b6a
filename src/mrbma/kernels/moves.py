"""Proposals. Each names the slot that leaves and the exposure that joins, and its Hastings ratio.

A ratio of 0 means that there is nothing to propose.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import Model, holds
from mrbma.kernels.jit import inlined
from mrbma.kernels.lanes import LANES, load, repeat, total, where_less, whole_lanes
from mrbma.kernels.neighbours import Layout
from mrbma.kernels.padding import NONE
from mrbma.kernels.score import Problem

MOVES = ("add", "remove", "swap", "guided_swap", "jump")
ADD, REMOVE, SWAP, GUIDED_SWAP, JUMP = range(len(MOVES))


class Proposals(NamedTuple):
    """Frozen tables. Those for drawing from are `running_totals`."""

    moves: np.ndarray
    joining: np.ndarray  # over all exposures
    leaving: np.ndarray  # plain weights: members leave in proportion to these
    replacing: np.ndarray  # a row for each exposure of the panel: who takes its place
    jumping: np.ndarray  # over the jumps
    jumps: np.ndarray  # jump, side, exposure: two sets that trade places, padded with NONE


Proposal = tuple[int, int, float]


def running_totals(weights: np.ndarray) -> np.ndarray:
    """Along the last axis, from 0 to exactly 1, and padded with ones to whole lanes."""
    count = weights.shape[-1]
    totals = np.ones((*weights.shape[:-1], whole_lanes(count + 1)))
    sums = np.cumsum(weights, axis=-1)
    totals[..., 0], totals[..., 1 : count + 1] = 0, sums / sums[..., -1:]
    return totals


@inlined
def _draw(totals: np.ndarray, uniform: float) -> int:
    """Bisects down to a few lanes, and then counts, which has no branches to mispredict."""
    start, blocks = 0, len(totals) // LANES
    while blocks > 8:
        half = blocks // 2
        start += half * LANES if totals[np.uintp(start + half * LANES)] <= uniform else 0
        blocks -= half
    passed = repeat(0.0)
    for block in range(blocks):
        passed += where_less(uniform, load(totals, start + block * LANES), 0.0, 1.0)
    return start + int(total(passed)) - 1


@inlined
def _chance(totals: np.ndarray, index: int) -> float:
    return totals[np.uintp(index + 1)] - totals[np.uintp(index)]


@inlined
def leaving_total(problem: Problem, model: Model, proposals: Proposals) -> float:
    weight = 0.0
    for slot in range(problem.forced, model.totals.count):
        weight += proposals.leaving[model.members[slot]]
    return weight


@inlined
def _draw_leaver(problem: Problem, model: Model, proposals: Proposals, threshold: float) -> int:
    """From the last slot backwards, because members that come and go gather at the end."""
    slot = model.totals.count - 1
    while slot > problem.forced:
        threshold -= proposals.leaving[np.uintp(model.members[np.uintp(slot)])]
        if threshold < 0:
            break
        slot -= 1
    return slot


@inlined
def draw_move(proposals: Proposals, uniform: float) -> int:
    move = 0
    for later in range(1, JUMP + 1):
        move += proposals.moves[later] <= uniform
    return move


@inlined
def propose_add(model: Model, proposals: Proposals, leaving: float, rng: np.random.Generator) -> Proposal:
    newcomer = _draw(proposals.joining, rng.random())
    weight = proposals.leaving[newcomer]
    forward = _chance(proposals.moves, ADD) * _chance(proposals.joining, newcomer)
    backward = _chance(proposals.moves, REMOVE) * weight / (leaving + weight)
    return NONE, newcomer, 0.0 if holds(model, newcomer) else backward / forward


@inlined
def propose_remove(
    problem: Problem, model: Model, proposals: Proposals, leaving: float, rng: np.random.Generator
) -> Proposal:
    if model.totals.count == problem.forced:
        return NONE, NONE, 0.0
    slot = _draw_leaver(problem, model, proposals, leaving * rng.random())
    leaver = model.members[slot]
    forward = _chance(proposals.moves, REMOVE) * proposals.leaving[leaver] / leaving
    backward = _chance(proposals.moves, ADD) * _chance(proposals.joining, leaver)
    return slot, NONE, backward / forward


@inlined
def propose_swap(
    problem: Problem,
    model: Model,
    proposals: Proposals,
    layout: Layout,
    guided: bool,
    leaving: float,
    rng: np.random.Generator,
) -> Proposal:
    """The newcomer is drawn as for an add or, if `guided`, from those known to replace the leaver."""
    if model.totals.count == problem.forced:
        return NONE, NONE, 0.0
    slot = _draw_leaver(problem, model, proposals, leaving * rng.random())
    leaver = model.members[slot]
    if guided:
        old = layout.position[leaver]
        if old == NONE:
            return NONE, NONE, 0.0
        new = _draw(proposals.replacing[old], rng.random())
        newcomer = layout.exposures[new]
        forward, backward = _chance(proposals.replacing[old], new), _chance(proposals.replacing[new], old)
    else:
        newcomer = _draw(proposals.joining, rng.random())
        forward, backward = _chance(proposals.joining, newcomer), _chance(proposals.joining, leaver)
    old_weight, new_weight = proposals.leaving[leaver], proposals.leaving[newcomer]
    forward *= old_weight * (leaving - old_weight + new_weight)
    backward *= new_weight * leaving
    return slot, newcomer, 0.0 if holds(model, newcomer) else backward / forward


@inlined
def propose_jump(model: Model, proposals: Proposals, rng: np.random.Generator) -> tuple[int, int]:
    """A jump and its side that leaves, which is `NONE` unless that is wholly in and the other wholly out.

    A jump is its own reverse, so its Hastings ratio is 1.
    """
    jumps, jump = proposals.jumps, _draw(proposals.jumping, rng.random())
    first_can_leave = second_can_leave = True
    for side in range(2):
        for place in range(jumps.shape[2]):
            if jumps[jump, side, place] == NONE or not (first_can_leave or second_can_leave):
                break
            inside = holds(model, jumps[jump, side, place])
            first_can_leave &= inside == (side == 0)
            second_can_leave &= inside == (side == 1)
    return jump, 0 if first_can_leave else 1 if second_can_leave else NONE
