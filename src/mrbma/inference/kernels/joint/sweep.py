"""The joint chain. In each round every outcome has its turn, and then come the moves of several."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba.typed import List

from mrbma.inference.kernels.chain import draw_after
from mrbma.inference.kernels.compiler import by_reference, inlined, kernel
from mrbma.inference.kernels.joint.effects import Effects, count_effects
from mrbma.inference.kernels.joint.exchange import Exchanges, exchange
from mrbma.inference.kernels.joint.precision import Errors
from mrbma.inference.kernels.joint.redraw import Redraws, redraw
from mrbma.inference.kernels.joint.sharing import Groups, update_groups
from mrbma.inference.kernels.joint.signs_and_scales import update_signs_and_scales
from mrbma.inference.kernels.joint.turn import Part, take_turn
from mrbma.inference.kernels.products import clear
from mrbma.model.padding import NONE


class Drawn(NamedTuple):
    """By draw and, but for the spread, by outcome."""

    precision: np.ndarray  # and by outcome again
    group: np.ndarray
    sharing: np.ndarray  # that of its group
    sign: np.ndarray
    spread: np.ndarray


class Ties(NamedTuple):
    """What a joint chain has beside its outcomes' parts."""

    errors: Errors
    groups: Groups
    effects: Effects
    exchanges: Exchanges
    redraws: Redraws
    passes: int  # in a round, over the groups, the signs and scales, and the redraws
    drawn: Drawn


@kernel
def advance_jointly(parts: list[Part], ties: Ties, rng: np.random.Generator, start: int, stop: int) -> int:
    """As `chain.advance`. `parts` must be made by `listed` and `joined`."""
    ties = by_reference(ties)
    errors, groups, effects = ties.errors, ties.groups, ties.effects
    clear(effects.weights)
    clear(effects.pulls)
    for outcome in range(len(parts)):
        count_effects(effects, outcome, 1.0)
    for round_ in range(start, stop):
        has_room, draw = True, NONE
        for outcome, part in enumerate(parts):
            has_room &= take_turn(by_reference(part), outcome, errors, groups, effects, round_, rng)
            draw = draw_after(part.walker.record, round_)
        if draw != NONE:
            _note_draw(ties, draw)
        for _ in range(int(ties.exchanges.per_round + rng.random())):
            exchange(ties.exchanges, errors, groups, effects, rng)
        for _ in range(ties.passes):
            update_groups(groups, rng)
            update_signs_and_scales(effects, rng)
            redraw(ties.redraws, errors, groups, effects, rng)
        if not has_room:
            return round_ + 1
    return stop


@inlined
def _note_draw(ties: Ties, draw: int) -> None:
    drawn, groups = ties.drawn, ties.groups
    drawn.spread[draw] = ties.effects.common.spread
    for outcome, group in enumerate(groups.group_of):
        drawn.group[draw, outcome], drawn.sharing[draw, outcome] = group, groups.sharing[group]
        drawn.sign[draw, outcome] = ties.effects.signs[outcome]
        for other in range(len(groups.group_of)):
            drawn.precision[draw, outcome, other] = ties.errors.precision[outcome, other]


# numba's own list has one type whatever its length. Made in Python, it would be compiled in every process.
@kernel
def listed(part: Part) -> list[Part]:
    """It shares the part's arrays, and has copies of its records."""
    parts = List()
    parts.append(part)
    return parts


@kernel
def joined(parts: list[Part], part: Part) -> list[Part]:
    parts.append(part)
    return parts
