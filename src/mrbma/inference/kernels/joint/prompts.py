"""Proposals that follow the other outcomes.

An exposure that acts on one outcome has far higher odds for the rest than it has on average. Proposed only as
often as that average suggests, it would seldom join them, and seldom leave them. These weights depend on the
other outcomes alone, so a round that uses them stays valid. They affect only speed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import LANES, exp, load, log, routine, store
from mrbma.inference.kernels.guests import Invitations, offer
from mrbma.model.padding import NONE

# What a prior probability of 1 adds to an exposure's weight for joining. The plan's weights add up to 1.
_PROMPT = 0.4
# Guests must come, and be proposed, often enough to follow the prompts.
LEAST_RATE, LEAST_GUEST_WEIGHT = 0.7, 0.1


class Prompts(NamedTuple):
    """By column of the design."""

    planned: np.ndarray  # the plan's weight for joining
    leaving: np.ndarray  # its weight for leaving, which is small for a column that is in the model anyway
    place_of: np.ndarray  # among the held columns, or NONE for a guest
    outside: np.ndarray  # scratch, in whole lanes


@routine
def prompt(
    prompts: Prompts,
    counts: np.ndarray,
    log_odds: np.ndarray,
    invitations: Invitations,
    residents: int,
    joining: np.ndarray,
) -> None:
    """Renew `invitations` and the running totals for `joining`. `counts` is of the others' causes."""
    outside, whole = prompts.outside, 0.0
    for column, weight in enumerate(prompts.planned):
        if column < len(counts) and counts[column]:
            weight += _PROMPT * prompts.leaving[column] / (1 + exp(-log_odds[column]))
        if prompts.place_of[column] == NONE:
            outside[column], whole = weight, whole + weight
        else:
            invitations.joining[prompts.place_of[column]] = weight
    if not invitations.rate:
        offer(invitations.joining[:residents], joining)
        return
    offer(outside[: len(prompts.planned)], invitations.totals)
    for column in range(0, len(outside), LANES):
        chance = 1.0 - exp(load(outside, column) * (-invitations.rate / whole))
        store(invitations.log_chance, column, log(chance))
