"""Sampling: search for the modes, warm up, and then run until the PIPs are precise and the chains agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from tqdm import tqdm

from mrbma.inference.mcmc import settings
from mrbma.inference.mcmc.budget import Budget
from mrbma.inference.mcmc.chains import Chains, Lockstep
from mrbma.inference.mcmc.sampler import Ending, Sampler
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, Request
from mrbma.inference.mcmc.target import Target
from mrbma.model.posterior import Posterior
from mrbma.runtime import progress_bar


class Coupling(Protocol):
    """What ties several targets together."""

    def join(self, by_target: list[Chains]) -> Lockstep:
        """Of each target's new chains, make the chains that advance them all."""

    def traces(self) -> dict[str, np.ndarray]:
        """By chain and draw, its own unknowns in the latest run, on which the chains must agree too."""


class _Alone:
    def join(self, by_target: list[Chains]) -> Lockstep:
        return by_target[0]

    def traces(self) -> dict[str, np.ndarray]:
        return {}


def sample_posterior(
    target: Target, request: Request, rng: np.random.Generator, progress: bool | None
) -> Posterior:
    return sample_together([target], _Alone(), request, rng, progress)[0]


def sample_together(
    targets: Sequence[Target],
    coupling: Coupling,
    request: Request,
    rng: np.random.Generator,
    progress: bool | None,
) -> list[Posterior]:
    """For targets that depend on each other, so that their chains start, run and stop as one."""
    with progress_bar(1e6, "Sampling", progress, " steps") as bar:
        rngs = rng.spawn(request.chains)
        samplers = [Sampler(target, request, rng, rngs) for target in targets]
        while True:
            _warm_up(samplers, coupling)
            _run(samplers, coupling, bar)
            if all(each.ending is Ending.DONE for each in samplers) or not _may_restart(samplers):
                return [each.conclude() for each in samplers]
            for each in samplers:
                each.discard_run()


def _warm_up(samplers: list[Sampler], coupling: Coupling) -> None:
    """Run short chains, from which the proposals are learnt."""
    for batches in Budget.warm_up_batches(_replan(samplers)):
        coupling.join([each.start(batches) for each in samplers]).run_to(batches * DRAWS_PER_BATCH)
        for each in samplers:
            each.learn_from_warm_up()
        _replan(samplers)


def _run(samplers: list[Sampler], coupling: Coupling, bar: tqdm) -> None:
    """Lengthen the chains until they settle, or until there is cause to start again."""
    goal = min(each.budget.first_rounds(each.plan) for each in samplers)
    chains = coupling.join([each.start(settings.MOST_BATCHES) for each in samplers])
    # The targets share the cost of a round, and so of the moves that tie them.
    share = chains.round_cost / len(samplers)
    most = min(each.budget.most_rounds(each.plan._replace(round_cost=share)) for each in samplers)
    # The bar ends where the steps run out. Most runs stop long before.
    earlier_steps = sum(each.budget.steps_spent for each in samplers)
    bar.total = earlier_steps + most * chains.steps_per_round
    while True:
        chains.run_to(min(goal, most), lambda: bar.update(earlier_steps + chains.steps - bar.n))
        shared_traces = coupling.traces()
        reviews = [each.review(shared_traces) for each in samplers]
        shortfall = max(review.shortfall for review in reviews)
        is_over = all(review.is_settled for review in reviews) or chains.rounds >= most
        may_retune = all(each.budget.allows_retuning(each.chains) for each in samplers)
        has_far_to_go = may_retune and any(review.needs_retuning for review in reviews)
        has_new_mode = any(review.has_new_mode for review in reviews)
        if is_over or ((has_far_to_go or has_new_mode) and _may_restart(samplers)):
            for each, review in zip(samplers, reviews, strict=True):
                each.end_run(review, is_over)
            return
        least = max(review.least_rounds for review in reviews)
        goal = min(each.budget.next_check(chains, shortfall, least) for each in samplers)
        likely = earlier_steps + min(shortfall * chains.rounds, most) * chains.steps_per_round
        bar.set_postfix_str(f"may stop at {max(likely, bar.n) / bar.total:.0%}", refresh=False)


def _replan(samplers: list[Sampler]) -> int:
    """Returns the number of rounds before a first check."""
    for each in samplers:
        each.replan()
    return min(each.budget.first_rounds(each.plan) for each in samplers)


def _may_restart(samplers: list[Sampler]) -> bool:
    return all(each.budget.allows_restart(each.chains) for each in samplers)
