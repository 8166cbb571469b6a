"""How long each part of a fit may run. Lengths follow from costs and tolerances, never from a clock."""

from __future__ import annotations

import numpy as np

from mrbma.inference.costs import step_cost
from mrbma.inference.mcmc import settings
from mrbma.inference.mcmc.chains import Chains, Lockstep, Plan
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, LEAST_STEPS, STRETCHES_PER_CHAIN, Request
from mrbma.inference.mcmc.target import Target

# The search is paid for as steps in a model of this size.
_TYPICAL_SIZE = 10


class Budget:
    """`steps_spent` counts those of the runs that were discarded."""

    def __init__(self, request: Request, target: Target) -> None:
        self._target = target
        self._request, self.steps_spent, self.restarts = request, 0, 0
        tightness = settings.FULL_TOLERANCE / request.tolerance
        self._effort = settings.DEFAULT_EFFORT * max(tightness, 1) ** 2
        self._thoroughness = min(tightness, 1)

    @property
    def search_allowance(self) -> float:
        steps = self._request.max_steps
        effort = self._effort if steps is None else steps * step_cost(_TYPICAL_SIZE)
        return settings.LEAST_SEARCH_EFFORT + self._request.chains * effort

    @property
    def most_steps_per_round(self) -> float:
        """So that a run has room for the fewest rounds that give an estimate."""
        steps = self._request.max_steps
        return np.inf if steps is None else max((steps - self.steps_spent) // LEAST_STEPS, 1)

    def most_rounds(self, plan: Plan) -> int:
        """Of the present run."""
        own_limit = self._target.most_rounds(plan.round_cost, self._request.tolerance)
        steps = (
            self._request.max_steps or min(self._effort / plan.round_cost, own_limit) * plan.steps_per_round
        )
        return max(int(steps - self.steps_spent) // plan.steps_per_round, LEAST_STEPS)

    def first_rounds(self, plan: Plan) -> int:
        """Before the first check."""
        least, most = np.array(settings.FIRST_EFFORTS) / (plan.round_cost * DRAWS_PER_BATCH)
        wanted = min(max(settings.FIRST_BATCHES * self._thoroughness, least), settings.FIRST_BATCHES, most)
        batches = max(wanted, settings.LEAST_FIRST_BATCHES)
        whole_stretches = int(batches) // STRETCHES_PER_CHAIN * STRETCHES_PER_CHAIN
        return min(whole_stretches * DRAWS_PER_BATCH, self.most_rounds(plan))

    @staticmethod
    def warm_up_batches(first_rounds: int) -> list[int]:
        """The lengths of the short runs, none of them more than a share of the first check's."""
        longest = max(first_rounds // (DRAWS_PER_BATCH * settings.RUN_PER_WARM_UP), 1)
        return sorted({min(batches, longest) for batches in settings.WARM_UP_BATCHES})

    def worthwhile_rounds(self, plan: Plan, search_cost: float) -> float:
        """A shorter run would save little, since the search would be most of the fit."""
        per_chain = min(search_cost, settings.MOST_SEARCH_MATCHED) / self._request.chains
        return settings.RUN_PER_SEARCH * self._thoroughness**2 * per_chain / plan.round_cost

    def next_check(self, chains: Lockstep, shortfall: float, least: float) -> int:
        """For a run that must be about `shortfall` times longer, and have at least `least` rounds."""
        if chains.most_batches < settings.AMPLE_BATCHES:
            return chains.rounds_when_full * (2 if chains.rounds == chains.rounds_when_full else 1)
        effort = chains.rounds * chains.round_cost
        most = max(1 + settings.EFFORT_BETWEEN_CHECKS / effort, settings.GROWTH_OF_LONG_RUN)
        growth = min(
            max(settings.MARGIN * shortfall, settings.LEAST_GROWTH), self._target.economy.most_growth, most
        )
        wanted = max(chains.rounds * growth, least)
        stretches = STRETCHES_PER_CHAIN * chains.rounds_per_batch
        return int(np.ceil(wanted / stretches)) * stretches

    def allows_retuning(self, chains: Chains) -> bool:
        """Whether the present run has seen enough more than those before it to give better proposals."""
        return chains.steps >= settings.LONGER_THAN_BEFORE * self.steps_spent

    def allows_restart(self, chains: Chains) -> bool:
        is_early = chains.rounds < settings.LAST_RESTART * self.most_rounds(chains.plan)
        return is_early and self.restarts < settings.MOST_RESTARTS

    def discard(self, chains: Chains) -> None:
        self.steps_spent, self.restarts = self.steps_spent + chains.steps, self.restarts + 1
