"""Columns outside the focus, which a robust chain takes in for one round at a time.

Reweighting every column in every round would cost too much. So each round invites every outside column j
with a small probability p_j, and keeps those that are members. Given who is present, the posterior is the
usual one on those columns, with each guest's prior odds divided by p_j (Titsias and Yau, Journal of the
American Statistical Association 112:1598, 2017, has the idea of such an auxiliary variable).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import inlined, log, routine
from mrbma.inference.kernels.factor import Model
from mrbma.inference.kernels.moments import Moments
from mrbma.inference.kernels.moves import Proposals, draw
from mrbma.inference.kernels.weighing import HELD, State, Stock

# Room for those invited in one round. With `MOST_RATE`, more come once in 10⁹ rounds.
MOST_INVITED, MOST_RATE = 16, 2.0


class Invitations(NamedTuple):
    """Invitations arrive as a Poisson process, so those of different columns are independent."""

    rate: float  # for all columns together, in one round
    totals: np.ndarray  # `running_totals` of the columns' shares in it
    log_chance: np.ndarray  # by column, log p_j
    joining: np.ndarray  # by place among the held columns, the weight of being proposed


@routine
def invite(
    stock: Stock,
    state: State,
    invitations: Invitations,
    moments: Moments,
    model: Model,
    proposals: Proposals,
    rng: np.random.Generator,
) -> None:
    """Send the guests home that are not members, and take in new ones."""
    first, held = state.outcome_place + 1, state.held
    count = first
    for place in range(first, state.counts[HELD]):
        for slot in range(model.totals.count):
            if model.members[slot] == place:
                held[count], model.members[slot] = held[place], count
                count += 1
    limit, arrival = count + MOST_INVITED, -log(1 - rng.random())
    while arrival < invitations.rate and count < limit:
        held[count], arrival = draw(invitations.totals, rng.random()), arrival - log(1 - rng.random())
        known = False
        for place in range(first, count):
            known |= held[place] == held[count]
        count += int(not known)
    state.counts[HELD] = count

    for place in range(first, count):
        moments.log_odds[place] = stock.log_odds[held[place]] - invitations.log_chance[held[place]]
    offer(invitations.joining[:count], proposals.joining)


@inlined
def log_chance_of_guests(state: State, invitations: Invitations, model: Model) -> float:
    """What turns the model's score among those present into its score among all columns."""
    log_chance = 0.0
    for slot in range(model.totals.count):
        if model.members[slot] > state.outcome_place:
            log_chance += invitations.log_chance[state.held[model.members[slot]]]
    return log_chance


@inlined
def offer(weights: np.ndarray, totals: np.ndarray) -> None:
    """`moves.running_totals`, in place."""
    for place in range(len(weights)):
        totals[place + 1] = totals[place] + weights[place]
    whole = totals[len(weights)]
    for place in range(len(totals)):
        totals[place] = totals[place] / whole if place < len(weights) else 1.0
