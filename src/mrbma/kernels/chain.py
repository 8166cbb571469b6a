"""The Metropolis-Hastings loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import Model, apply_change, build, copy_model, list_changed, score_change
from mrbma.kernels.elementary import log
from mrbma.kernels.jit import kernel, section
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
from mrbma.kernels.neighbours import Panel, load_panel, tally_stars
from mrbma.kernels.padding import NONE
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
    moves: np.ndarray  # PROPOSED or ACCEPTED, move; each jump counts as a move of its own


# The second model is a spare, for scoring what an update cannot.
State = tuple[Problem, Model, Model, Proposals, Panel, Record]


@section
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
    move, jump, side = draw_move(proposals, rng.random()), 0, 0
    if move == ADD:
        slot, newcomer, hastings = propose_add(model, proposals, leaving, rng)
    elif move == REMOVE:
        slot, newcomer, hastings = propose_remove(problem, model, proposals, leaving, rng)
    elif move == JUMP:
        jump, side = propose_jump(model, proposals, rng)
        slot, newcomer, hastings = NONE, NONE, 0.0 if side == NONE else 1.0
    else:
        slot, newcomer, hastings = propose_swap(
            problem, model, proposals, panel.layout, move == GUIDED_SWAP, leaving, rng
        )
    if hastings == 0:
        return False

    moves[PROPOSED, move + jump] += 1
    threshold = model.totals.log_posterior + log((1 - rng.random()) / hastings)
    if move == JUMP:
        _jump(problem, model, spare, proposals.jumps[jump, side], proposals.jumps[jump, 1 - side])
    else:
        change = score_change(problem, model, slot, newcomer)
        if change.log_posterior < threshold:
            return False
        if not np.isnan(change.log_posterior):
            moves[ACCEPTED, move] += 1
            apply_change(problem, model, slot, newcomer, change)
            return True
        list_changed(model, spare, slot, newcomer)
        build(problem, spare, spare.members)
    if spare.totals.log_posterior < threshold:
        return False
    moves[ACCEPTED, move + jump] += 1
    copy_model(spare, model)
    return True


@section
def _jump(problem: Problem, model: Model, spare: Model, old: np.ndarray, new: np.ndarray) -> None:
    """Make in `spare` the model with `new` in place of `old`, by one update after another."""
    copy_model(model, spare)
    for place in range(len(old)):
        slot = NONE
        for member in range(spare.totals.count):
            slot = member if spare.members[member] == old[place] else slot
        if slot == NONE and new[place] == NONE:
            break
        change = score_change(problem, spare, slot, new[place])
        if np.isnan(change.log_posterior):
            list_changed(spare, spare, slot, new[place])
            build(problem, spare, spare.members)
        else:
            apply_change(problem, spare, slot, new[place], change)


@kernel
def advance(given: State, rng: np.random.Generator, start: int, stop: int) -> int:
    """Take the steps numbered from `start` up to `stop`, and return the number reached.

    That is short of `stop` if the model needs more room. Where a run is cut does not change it.
    """
    problem, model, spare = by_reference(given[0]), by_reference(given[1]), by_reference(given[2])
    proposals, panel, record = by_reference(given[3]), by_reference(given[4]), by_reference(given[5])
    load_panel(problem, panel)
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
