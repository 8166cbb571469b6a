"""Sampling until the PIPs are precise enough and the chains agree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mrbma.model.agreement import RHAT_LIMIT, assess
from mrbma.model.posterior import Posterior
from mrbma.model.target import Target
from mrbma.runtime import progress_bar
from mrbma.sampler.chains import DRAWS_PER_BATCH, Chains
from mrbma.sampler.conclusion import conclude
from mrbma.sampler.costs import step_cost
from mrbma.sampler.estimates import Estimate, estimate_pips
from mrbma.sampler.search import find_modes
from mrbma.sampler.tail import extend_to_all
from mrbma.sampler.tuning import Tuner

LEAST_STEPS = 2 * DRAWS_PER_BATCH
_FIRST_BATCHES = 128
_MOST_RESTARTS = 3
_WORTH_RETUNING = 6
# In the units of `step_cost`. With the tallies, that is half a minute for each chain.
_DEFAULT_EFFORT = 1.5e10


class Check(NamedTuple):
    estimate: Estimate  # for the exposures in focus
    rhat: float
    shortfall: float  # about how many times longer the run must be


def sample_posterior(
    target: Target,
    tolerance: float,
    chain_count: int,
    max_steps: int | None,
    rng: np.random.Generator,
    progress: bool | None,
) -> Posterior:
    with progress_bar(1e6, "Sampling", progress, " steps") as bar:
        rngs = rng.spawn(chain_count)
        modes = find_modes(target, rng)
        tuner = Tuner(target, modes, tolerance)
        starts = tuner.warm_up(rngs)
        effort = _DEFAULT_EFFORT * max(1, 0.002 / tolerance) ** 2
        budget = max_steps or int(effort / step_cost(tuner.pip.sum()))
        for attempt in range(_MOST_RESTARTS + 1):
            plan, longest = tuner.plan(), max(1, budget // (_FIRST_BATCHES * DRAWS_PER_BATCH))
            plan = plan._replace(steps_per_tally=min(plan.steps_per_tally, longest))
            chains = Chains(target, plan, starts, rngs, 2 * _FIRST_BATCHES)
            for check in _checks(target, chains, tolerance, budget, bar):
                may_restart = attempt < _MOST_RESTARTS and 4 * chains.steps < budget
                new_mode = may_restart and check.rhat > 1.05 and modes.extend(chains.positions)
                # With far to go, it pays to treat the run so far as more warm-up.
                far_to_go = may_restart and attempt == 0 and check.shortfall > _WORTH_RETUNING
                if restart := new_mode or far_to_go:
                    break
            estimate = extend_to_all(target, chains, check.estimate, np.inf if restart else tolerance)
            if not (restart or (may_restart and estimate.error.max() > tolerance)):
                break
            tuner.learn(chains, estimate.pip, estimate.error)
            starts = tuner.warm_up(rngs, None if new_mode else chains.positions)
            budget -= chains.steps
    return conclude(target, chains, modes, estimate, rngs)


def _checks(target: Target, chains: Chains, tolerance: float, budget: int, bar: tqdm) -> Iterator[Check]:
    """Run in rounds, until the exposures in focus are settled or the budget is spent."""
    earlier, goal = bar.n, _FIRST_BATCHES * chains.steps_per_batch
    while True:
        goal = min(goal, budget)
        bar.total = earlier + goal
        chains.run_to(goal, lambda steps: bar.update(earlier + steps - bar.n))
        tallies = chains.batch_means()
        pip, error = estimate_pips(tallies, chains.tallies_per_batch)
        agreement = assess(*chains.draws(), len(target.columns))
        shortfall = max((error.max() / tolerance) ** 2, (agreement.worst - 1) / (RHAT_LIMIT - 1))
        yield Check(Estimate(pip, error, tallies.mean(axis=(0, 1))), agreement.worst, shortfall)
        if (agreement.holds and error.max() <= tolerance) or chains.steps >= budget:
            return
        unit = 16 * chains.steps_per_batch
        goal = int(np.ceil(chains.steps * np.clip(1.5 * shortfall, 1.25, 16) / unit)) * unit
