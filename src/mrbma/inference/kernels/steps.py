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
    Proposals,
    draw_move,
    leaving_total,
    propose_add,
    propose_jump,
    propose_remove,
    propose_swap,
)
from mrbma.inference.kernels.stars import Stars
from mrbma.model.padding import NONE

PROPOSED, ACCEPTED = range(2)
# What the uniform random numbers of one step decide.
_WHICH_MOVE, _WHO_LEAVES, _WHO_JOINS, _WHETHER_ACCEPTED = range(4)
UNIFORMS_PER_STEP = 4


class Counts(NamedTuple):
    sizes: np.ndarray  # steps spent with each number of members of the first kind
    moves: np.ndarray  # PROPOSED or ACCEPTED, move; each jump counts as a move of its own


@routine
def take_steps(
    moments: Moments,
    model: Model,
    spare: Model,
    proposals: Proposals,
    stars: Stars,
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
        if _step(moments, model, spare, proposals, stars, counts.moves, leaving, uniforms[step]):
            leaving = leaving_total(moments, model, proposals)
        counts.sizes[np.uintp(model.sizes[FIRST_KIND])] += 1
    return model.totals.count <= largest


@inlined
def _step(
    moments: Moments,
    model: Model,
    spare: Model,
    proposals: Proposals,
    stars: Stars,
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
            stars.focus,
            move == GUIDED_SWAP,
            leaving,
            uniform[_WHO_LEAVES],
            uniform[_WHO_JOINS],
        )
    if hastings == 0:
        return False

    moves[PROPOSED, move + jump] += 1
    threshold = model.totals.log_posterior + log((1 - uniform[_WHETHER_ACCEPTED]) / hastings)
    if move == JUMP:
        _jump(moments, model, spare, proposals.jumps[jump, side], proposals.jumps[jump, 1 - side])
    else:
        change = score_change(moments, model, slot, newcomer)
        if change.log_posterior < threshold:
            return False
        if not np.isnan(change.log_posterior):
            moves[ACCEPTED, move] += 1
            apply_change(moments, model, slot, newcomer, change)
            return True
        build_changed(moments, model, spare, slot, newcomer)
    if spare.totals.log_posterior < threshold:
        return False
    moves[ACCEPTED, move + jump] += 1
    copy_model(spare, model)
    return True


@inlined
def _jump(moments: Moments, model: Model, spare: Model, old: np.ndarray, new: np.ndarray) -> None:
    """Make in `spare` the model with `new` in place of `old`, by one update after another."""
    copy_model(model, spare)
    for place in range(len(old)):
        slot = NONE
        for member in range(spare.totals.count):
            slot = member if spare.members[member] == old[place] else slot
        if slot == NONE and new[place] == NONE:
            break
        change = score_change(moments, spare, slot, new[place])
        if np.isnan(change.log_posterior):
            build_changed(moments, spare, spare, slot, new[place])
        else:
            apply_change(moments, spare, slot, new[place], change)
