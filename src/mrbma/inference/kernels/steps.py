"""Metropolis-Hastings steps on the set of columns. Every kind of chain takes its steps here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import inlined, log, routine
from mrbma.inference.kernels.factor import Model, apply_change, build_changed, copy_model, score_change
from mrbma.inference.kernels.moments import FIRST_KIND, Moments
from mrbma.inference.kernels.moves import (
    ADD,
    GUIDED_SWAP,
    JUMP,
    REMOVE,
    SWAP,
    Proposals,
    draw,
    draw_move,
    leaving_total,
    propose_add,
    propose_jump,
    propose_remove,
    propose_swap,
)
from mrbma.model.padding import NONE

PROPOSED, ACCEPTED = range(2)
# What the uniform random numbers of one step decide.
_WHICH_MOVE, _WHO_LEAVES, _WHO_JOINS, _WHETHER_ACCEPTED = range(4)
UNIFORMS_PER_STEP = 4


class Counts(NamedTuple):
    sizes: np.ndarray  # steps spent with each number of members of the first kind
    moves: np.ndarray  # PROPOSED or ACCEPTED, move; each jump counts as a move of its own


def new_counts(moments: Moments, proposals: Proposals) -> Counts:
    moves = np.zeros((2, JUMP + max(len(proposals.jumps), 1)), np.int64)
    return Counts(np.zeros(moments.log_size.shape[1], np.int64), moves)


@inlined
def fill_with_uniforms(table: np.ndarray, rng: np.random.Generator) -> None:
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            table[row, column] = rng.random()


@inlined
def blind_newcomer(proposals: Proposals, uniform: np.ndarray) -> int:
    """The column that an add or a plain swap with these random numbers proposes in any state, or `NONE`."""
    move = draw_move(proposals, uniform[_WHICH_MOVE])
    return draw(proposals.joining, uniform[_WHO_JOINS]) if move in (ADD, SWAP) else NONE


@routine
def take_steps(
    moments: Moments,
    model: Model,
    spare: Model,
    proposals: Proposals,
    counts: Counts,
    uniforms: np.ndarray,
) -> bool:
    """Take a step for each row of `uniforms`. False if it stopped early, because the model needs more room.

    `spare` is for scoring what an update cannot.
    """
    largest = len(model.members) - proposals.jumps.shape[2] - 1
    leaving = leaving_total(moments, model, proposals)
    for step in range(len(uniforms)):
        if model.totals.count > largest:
            return False
        if _step(moments, model, spare, proposals, counts.moves, leaving, uniforms[step]):
            leaving = leaving_total(moments, model, proposals)
        counts.sizes[np.uintp(model.sizes[FIRST_KIND])] += 1
    return model.totals.count <= largest


@inlined
def _step(
    moments: Moments,
    model: Model,
    spare: Model,
    proposals: Proposals,
    moves: np.ndarray,
    leaving: float,
    uniform: np.ndarray,
) -> bool:
    """Make one proposal, and say whether it was accepted."""
    move, jump, side = draw_move(proposals, uniform[_WHICH_MOVE]), 0, 0
    if move == ADD:
        slot, newcomer, hastings = propose_add(model, proposals, leaving, uniform[_WHO_JOINS])
    elif move == REMOVE:
        slot, newcomer, hastings = propose_remove(moments, model, proposals, leaving, uniform[_WHO_LEAVES])
    elif move == JUMP:
        jump, side = propose_jump(model, proposals, uniform[_WHO_JOINS])
        slot, newcomer, hastings = NONE, NONE, 0.0 if side == NONE else 1.0
    else:
        slot, newcomer, hastings = propose_swap(
            moments,
            model,
            proposals,
            move == GUIDED_SWAP,
            leaving,
            uniform[_WHO_LEAVES],
            uniform[_WHO_JOINS],
        )
    if hastings == 0:
        return False

    moves[PROPOSED, move + jump] += 1
    if move == JUMP:
        least, sides = _least_accepted(model, hastings, uniform[_WHETHER_ACCEPTED]), proposals.jumps[jump]
        accepted = _try_jump(moments, model, spare, sides[side], sides[1 - side], least)
    else:
        accepted = try_change(moments, model, spare, slot, newcomer, hastings, uniform[_WHETHER_ACCEPTED])
    moves[ACCEPTED, move + jump] += accepted
    return accepted


@inlined
def try_change(
    moments: Moments, model: Model, spare: Model, slot: int, newcomer: int, hastings: float, uniform: float
) -> bool:
    """Accept or refuse that `slot` leaves and `newcomer` joins; either may be `NONE`.

    `hastings` is the chance of proposing the way back, over that of this proposal. The newcomer must be no
    member, and the model must have a free slot.
    """
    least = _least_accepted(model, hastings, uniform)
    change = score_change(moments, model, slot, newcomer)
    if change.log_posterior < least:
        return False
    if np.isnan(change.log_posterior):
        build_changed(moments, model, spare, slot, newcomer)
        return _adopt(spare, model, least)
    apply_change(moments, model, slot, newcomer, change)
    return True


@inlined
def _least_accepted(model: Model, hastings: float, uniform: float) -> float:
    """The Metropolis-Hastings rule, as the log posterior that a proposal must reach."""
    return model.totals.log_posterior + log((1 - uniform) / hastings)


@inlined
def _adopt(proposed: Model, model: Model, least: float) -> bool:
    if proposed.totals.log_posterior < least:
        return False
    copy_model(proposed, model)
    return True


@inlined
def _try_jump(
    moments: Moments, model: Model, spare: Model, old: np.ndarray, new: np.ndarray, least: float
) -> bool:
    """Make in `spare` the model with `new` in place of `old`, by one update after another, and judge it."""
    copy_model(model, spare)
    for place in range(len(old)):
        slot = NONE
        for member in range(spare.totals.count):
            slot = member if spare.members[member] == old[place] else slot
        change = score_change(moments, spare, slot, new[place])
        is_last = place + 1 == len(old) or old[place + 1] == new[place + 1] == NONE
        if is_last and change.log_posterior < least:
            return False  # Most are refused, and need no last update.
        if np.isnan(change.log_posterior):
            build_changed(moments, spare, spare, slot, new[place])
        else:
            apply_change(moments, spare, slot, new[place], change)
        if is_last:
            break
    return _adopt(spare, model, least)
