"""The Metropolis-Hastings loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import NONE, Model, append, build, build_changed, remove, score_change
from mrbma.kernels.elementary import exp
from mrbma.kernels.jit import inlined, kernel, routine
from mrbma.kernels.moves import (
    ADD,
    GUIDED_SWAP,
    JUMP,
    REMOVE,
    Proposals,
    draw_move,
    leaving_total,
    propose_add,
    propose_jump,
    propose_remove,
    propose_swap,
)
from mrbma.kernels.neighbours import Panel, tally_stars
from mrbma.kernels.reference import by_reference
from mrbma.kernels.score import Problem

PROPOSED, ACCEPTED = range(2)
# Rounding errors of the rank-one updates are wiped out this often.
STEPS_PER_REBUILD = 4096


class Record(NamedTuple):
    """When a chain takes notes, and where it puts them."""

    steps_per_tally: int
    steps_per_draw: int  # a multiple of the one above
    steps_per_batch: int  # likewise
    tallies: np.ndarray  # batch, row, exposure of the panel
    flows: np.ndarray
    draws: np.ndarray  # draw, slot, padded with NONE
    log_posteriors: np.ndarray  # by draw
    sizes: np.ndarray  # steps spent at each model size
    moves: np.ndarray  # PROPOSED or ACCEPTED, move


@inlined
def _step(
    problem: Problem,
    model: Model,
    spare: Model,
    proposals: Proposals,
    panel: Panel,
    moves: np.ndarray,
    leaving: float,
    rng: np.random.Generator,
) -> bool:
    """Make one proposal, and say whether it was accepted."""
    move = draw_move(proposals, rng.random())
    if move == ADD:
        slot, newcomer, hastings = propose_add(model, proposals, leaving, rng)
    elif move == REMOVE:
        slot, newcomer, hastings = propose_remove(problem, model, proposals, leaving, rng)
    elif move == JUMP:
        slot, newcomer, hastings = NONE, NONE, propose_jump(problem, model, spare, proposals, rng)
    else:
        slot, newcomer, hastings = propose_swap(
            problem, model, proposals, panel.layout, move == GUIDED_SWAP, leaving, rng
        )
    if hastings == 0:
        return False

    moves[PROPOSED, move] += 1
    proposed = np.nan if move == JUMP else score_change(problem, model, slot, newcomer)
    afresh = np.isnan(proposed)
    if afresh:
        if move != JUMP:
            build_changed(problem, model, spare, slot, newcomer)
        proposed = spare.totals.log_posterior
    if not rng.random() < hastings * exp(proposed - model.totals.log_posterior):
        return False

    moves[ACCEPTED, move] += 1
    if afresh:
        build(problem, model, spare.members[: spare.totals.count])
    else:
        if slot != NONE:
            remove(problem, model, slot)
        if newcomer != NONE:
            append(problem, model, newcomer)
    return True


@routine
def walk(
    problem: Problem,
    model: Model,
    spare: Model,
    proposals: Proposals,
    panel: Panel,
    record: Record,
    rng: np.random.Generator,
    start: int,
    stop: int,
) -> int:
    """Take the steps numbered from `start` up to `stop`, and return the number reached.

    That is short of `stop` if the model needs more room. Where a run is cut does not change it.
    """
    totals = model.totals
    largest = len(model.members) - proposals.jumps.shape[2] - 1
    step = start
    while step < stop:
        if step % STEPS_PER_REBUILD == 0:
            build(problem, model, model.members[: totals.count])
        pause = min(
            stop,
            step + record.steps_per_tally - step % record.steps_per_tally,
            step + STEPS_PER_REBUILD - step % STEPS_PER_REBUILD,
        )
        leaving = leaving_total(problem, model, proposals)
        while step < pause:
            if totals.count > largest:
                return step
            if _step(problem, model, spare, proposals, panel, record.moves, leaving, rng):
                leaving = leaving_total(problem, model, proposals)
            record.sizes[np.uintp(totals.count)] += 1
            step += 1
        if step % record.steps_per_tally == 0:
            tally = record.tallies[(step - 1) // record.steps_per_batch]
            tally_stars(problem, model, spare, panel, tally, record.flows, tally[:0])
        if step % record.steps_per_draw == 0:
            draw = step // record.steps_per_draw - 1
            record.log_posteriors[draw] = totals.log_posterior
            for slot in range(record.draws.shape[1]):
                record.draws[draw, slot] = model.members[slot] if slot < totals.count else NONE
    return step


@kernel
def advance(
    given: tuple[Problem, Model, Model, Proposals, Panel, Record],
    rng: np.random.Generator,
    start: int,
    stop: int,
) -> int:
    problem, model, spare = by_reference(given[0]), by_reference(given[1]), by_reference(given[2])
    proposals, panel, record = by_reference(given[3]), by_reference(given[4]), by_reference(given[5])
    return walk(problem, model, spare, proposals, panel, record, rng, start, stop)
