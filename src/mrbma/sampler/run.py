"""Sampling until the PIPs are precise enough and the chains agree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mrbma.kernels.chain import ACCEPTED, PROPOSED
from mrbma.kernels.moves import MOVES
from mrbma.kernels.neighbours import TALLY_ROWS
from mrbma.model.agreement import RHAT_LIMIT, assess
from mrbma.model.assembly import MODELS_KEPT, assemble, describe_draws, effect_moments
from mrbma.model.neighbourhood import tally_everything
from mrbma.model.posterior import NONE, Draws, Marginals, Posterior, Sampling, TopModels
from mrbma.model.target import Target, padded
from mrbma.runtime import progress_bar
from mrbma.sampler.chains import DRAWS_PER_BATCH, Chains
from mrbma.sampler.estimates import blend, estimate_pips, mean_and_error
from mrbma.sampler.evidence import fingerprints, log_evidence_by_recapture, log_evidence_by_stepping_stones
from mrbma.sampler.modes import Modes
from mrbma.sampler.tuning import step_cost, warm_up

LEAST_STEPS = 2 * DRAWS_PER_BATCH
_FIRST_BATCHES = 256
_MOST_RESTARTS = 3
# In the units of `step_cost`: about a minute for each chain.
_DEFAULT_EFFORT = 3e10


class Estimate(NamedTuple):
    """By exposure."""

    pip: np.ndarray
    error: np.ndarray
    tally: np.ndarray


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
        modes = Modes(target, rng)
        modes.search()
        pip = modes.rough_pips()
        budget = max_steps or int(_DEFAULT_EFFORT / step_cost(pip.sum()) * max(1, 0.002 / tolerance) ** 2)
        for restarts_left in reversed(range(_MOST_RESTARTS + 1)):
            plan, starts = warm_up(target, modes, pip, tolerance, rngs)
            longest = max(1, budget // (_FIRST_BATCHES * DRAWS_PER_BATCH))
            plan = plan._replace(steps_per_tally=min(plan.steps_per_tally, longest))
            chains = Chains(target, plan, starts, rngs, 2 * _FIRST_BATCHES)
            estimate, restart = _run(target, chains, modes if restarts_left else None, tolerance, budget, bar)
            if not restart:
                break
            pip, budget = estimate.pip, budget - chains.steps
    return _posterior(target, chains, modes, estimate, rngs)


def _run(
    target: Target, chains: Chains, modes: Modes | None, tolerance: float, budget: int, bar: tqdm
) -> tuple[Estimate, bool]:
    """Sample with frozen proposals. Given `modes`, it may end early to ask for a new warm-up."""
    bar.reset()
    goal = _FIRST_BATCHES * chains.steps_per_batch
    while True:
        bar.total = goal = min(goal, budget)
        chains.run_to(goal, lambda steps: bar.update(steps - bar.n))
        tallies = chains.batch_means()
        pip, error = estimate_pips(tallies, chains.tallies_per_batch)
        members, log_posterior = chains.draws()
        agreement = assess(members, log_posterior, len(target.columns))
        settled = agreement.holds and error.max() <= tolerance
        may_restart = modes is not None and 2 * chains.steps < budget
        new_mode = may_restart and agreement.worst > 1.05 and modes.extend(chains.positions)
        if settled or new_mode or chains.steps >= budget:
            estimate = _extend_to_all(
                target, chains, members, Estimate(pip, error, tallies.mean(axis=(0, 1))), tolerance
            )
            return estimate, new_mode or (may_restart and estimate.error.max() > tolerance)
        shortfall = max((error.max() / tolerance) ** 2, (agreement.worst - 1) / (RHAT_LIMIT - 1))
        unit = 32 * chains.steps_per_batch
        goal = int(np.ceil(chains.steps * np.clip(1.15 * shortfall, 1.25, 8) / unit)) * unit


def _extend_to_all(
    target: Target, chains: Chains, members: np.ndarray, focused: Estimate, tolerance: float
) -> Estimate:
    """Add the exposures outside the focus, tallied on as few of the stored draws as they need."""
    prior, focus, count = target.model_prior, chains.plan.focus, len(target.columns)
    estimate = Estimate(np.ones(count), np.zeros(count), np.ones((TALLY_ROWS, count)))
    rest = np.setdiff1d(prior.free, focus, assume_unique=True)
    if len(rest):
        for tallies in _tallies_of_more_and_more(target, members):
            pip, error = mean_and_error(blend(tallies[None][..., rest]))
            if (
                error.max() <= tolerance / 2
                and error @ error <= max(focused.error @ focused.error, tolerance**2) / 2
            ):
                break
        estimate.pip[rest], estimate.error[rest] = np.clip(pip, 0, 1), error
        estimate.tally[:] = tallies.mean(axis=0)
    for whole, part in zip(estimate, focused, strict=True):
        whole[..., focus] = part
    return estimate


def _tallies_of_more_and_more(target: Target, members: np.ndarray) -> Iterator[np.ndarray]:
    """Mean tallies for 16 stretches of the draws, from evenly spread subsets that double in size."""
    models = members.reshape(-1, members.shape[-1])
    groups = min(16, len(models))
    stretches = models[len(models) % groups :].reshape(groups, -1, models.shape[1])
    stride = 2 ** max(0, int(np.log2(stretches.shape[1] / 16)))
    tallies = tally_everything(target, stretches[:, ::stride])
    yield tallies
    while stride > 1:
        tallies = (tallies + tally_everything(target, stretches[:, stride // 2 :: stride])) / 2
        stride //= 2
        yield tallies


def _posterior(
    target: Target, chains: Chains, modes: Modes, estimate: Estimate, rngs: list[np.random.Generator]
) -> Posterior:
    members, log_posterior = chains.draws()
    draws = describe_draws(target, members, rngs[0], log_posterior)
    pip = estimate.pip
    with np.errstate(divide="ignore"):
        log_odds = np.log(np.where(pip > 1e-200, pip, 0)) - np.log(np.where(pip < 1 - 1e-10, 1 - pip, 0))
    marginals = Marginals(pip, estimate.error, log_odds, *effect_moments(target, estimate.tally, draws))

    log_evidence = log_evidence_by_recapture(members, log_posterior)
    if log_evidence is None:
        log_evidence = log_evidence_by_stepping_stones(target, chains.plan, members, modes.models[0], rngs)
    top_models, log_evidence = _top_models(target, draws, modes, log_evidence)

    # The empty model is known by its score, which is better than by its visits when those are few.
    sizes = chains.total("sizes").astype(float)
    empty = np.exp(target.model_prior.log_size[0] - log_evidence)
    sizes[1:] *= (1 - empty) / max(sizes[1:].sum(), 1)
    sizes[0] = empty
    moves = chains.total("moves")
    sampling = Sampling(chains.steps, MOVES, moves[PROPOSED], moves[ACCEPTED])
    return assemble(target, marginals, draws, top_models, sizes, sampling)


def _top_models(target: Target, draws: Draws, modes: Modes, log_evidence: float) -> tuple[TopModels, float]:
    """The best of the distinct models that were drawn or climbed to, and the evidence that bounds them."""
    width = draws.members.shape[-1]
    summits = padded([*modes.models, [NONE] * width])[:-1]
    drawn = np.full((draws.log_posterior.size, summits.shape[1]), NONE)
    drawn[:, :width] = draws.members.reshape(-1, width)
    models = np.vstack([summits, drawn[np.argsort(-draws.log_posterior.ravel(), kind="stable")]])
    models = models[np.sort(np.unique(fingerprints(models), return_index=True)[1])[:MODELS_KEPT]]
    described = target.describe(models)
    order = np.argsort(-described.log_posterior, kind="stable")
    known = np.append(
        described.log_posterior, [target.model_prior.log_size[0]] * bool((models[:, 0] != NONE).all())
    )
    log_evidence = max(log_evidence, np.logaddexp.reduce(known))
    probability = np.exp(described.log_posterior[order] - log_evidence)
    top = TopModels(
        models[order].astype(np.int32), probability, described.log_bf[order], described.centre[order]
    )
    return top, log_evidence
