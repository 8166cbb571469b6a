"""What is known of one target while it is sampled. `run.py` decides what happens next."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mrbma.inference.agreement import LEAST_DRAWS, assess, model_traces, rhat_limit
from mrbma.inference.kernels.moves import MOVES
from mrbma.inference.kernels.steps import ACCEPTED, PROPOSED
from mrbma.inference.marginals import as_draws, effect_moments, log_odds_of, resolve_extremes
from mrbma.inference.mcmc import settings
from mrbma.inference.mcmc.budget import Budget
from mrbma.inference.mcmc.chains import Chains, Plan, Position
from mrbma.inference.mcmc.estimators import Estimate, estimate_pips
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, Request
from mrbma.inference.mcmc.tail import extend_to_all
from mrbma.inference.mcmc.target import Target
from mrbma.inference.mcmc.visits import unshown_probability
from mrbma.inference.mcmc.warm_up import Tuner
from mrbma.inference.search.modes import Modes
from mrbma.inference.search.strategy import climb_at_random, leaves_too_much, search
from mrbma.model.padding import NONE
from mrbma.model.posterior import Doubt, Marginals, Posterior, Sampling

# A PIP this close to 1 cannot give its own odds.
_CERTAIN = 1e-10


class Ending(Enum):
    """Why a run stopped."""

    DONE = auto()  # It converged, or ran out of steps.
    NEW_MODE = auto()
    BADLY_TUNED = auto()


class Review(NamedTuple):
    """Of a run so far."""

    focused: Estimate  # for the columns in focus
    is_settled: bool
    shortfall: float  # about how many times longer it must be
    least_rounds: float
    has_new_mode: bool
    needs_retuning: bool


class Sampler:
    """Finds the target's modes at once. `rngs` are the chains' own."""

    plan: Plan
    chains: Chains
    _error_shown: float  # the largest, by the tallies alone, at the last review
    # These two are set when a run ends.
    ending: Ending
    _estimate: Estimate

    def __init__(
        self, target: Target, request: Request, rng: np.random.Generator, rngs: list[np.random.Generator]
    ) -> None:
        self._target, self._tolerance, self._rng, self._rngs = target, request.tolerance, rng, rngs
        self.budget, self._limit = Budget(request, target), rhat_limit(request.tolerance)
        self._missed_mode = False  # Whether the present run began without a far better mode than it knew.
        self._neglects_mode = False  # Whether it has entered a known mode too seldom.
        self._least_steps = 0.0  # by what the runs before it showed
        self._modes = Modes(target.scorer, self.budget.search_allowance)
        self._modes.extend(start.members for start in target.starts)
        self._search()
        self._tuner = Tuner(target, self._modes, self._tolerance)
        self._starts = self._spread_over_modes(target.starts)

    def _search(self) -> None:
        search(self._modes, self._rng, self._target.find_contrasts)
        if self._target.scores_exactly:  # Otherwise a minor mode's weight is not known.
            climb_at_random(self._modes, self._rng)

    def replan(self) -> None:
        self.plan = self._tuner.plan(self.budget.most_steps_per_round)

    def start(self, batches: int) -> Chains:
        self.chains = self._target.start(self.plan, self._starts, self._rngs, batches)
        return self.chains

    def learn_from_warm_up(self) -> None:
        self._tuner.learn_from_warm_up(self.chains)
        self._starts = self.chains.positions

    def review(self, shared_traces: dict[str, np.ndarray]) -> Review:
        """`shared_traces` are the unknowns that tie this target to others."""
        chains, tolerance, exposures = self.chains, self._tolerance, self._target.prior.first.count
        focused = estimate_pips(chains.batch_means(), chains.rounds_per_batch)
        self._error_shown = focused.error.max(initial=0)
        if self._target.scores_exactly:
            unshown = unshown_probability(self._modes, chains.drawn("members"), chains.steps)
            np.maximum(focused.error, unshown[self.plan.tallied], out=focused.error)
            self._neglects_mode = bool(unshown.max() > tolerance)
        error = focused.error[self.plan.tallied < exposures].max(initial=0)
        dispute = self._dispute(self._target.further_traces(chains) | shared_traces)
        shortfall = max((error / tolerance) ** 2, dispute)
        worthwhile = self.budget.worthwhile_rounds(self.plan, self._modes.spent)
        least = 0 if error <= settings.AMPLE * tolerance else max(worthwhile, self._target.least_rounds)
        least = max(least, self._least_steps / chains.steps_per_round)
        has_draws = chains.batches * DRAWS_PER_BATCH >= LEAST_DRAWS
        is_settled = shortfall <= 1 and has_draws and chains.rounds >= least
        needs_retuning = self._neglects_mode or shortfall > self._target.economy.worth_retuning
        return Review(focused, is_settled, shortfall, least, self._finds_new_mode(), needs_retuning)

    def _dispute(self, further: dict[str, np.ndarray]) -> float:
        """R-hat's excess over 1, as a share of what is allowed. It also sets the limit that is reported.

        In a long run the `further` unknowns have a wider limit, and so has the score, which follows them.
        """
        chains, exposures, usual = self.chains, self._target.prior.first.count, rhat_limit(self._tolerance)
        members = chains.drawn("members")
        members = np.where(members < exposures, members, NONE)
        everything = assess(
            members, model_traces(members, chains.drawn("log_posterior")) | further, exposures
        )
        of_exposures = everything._replace(traces={"size": everything.traces["size"]})
        until_long = settings.EFFORT_FOR_NUISANCE / (chains.rounds * chains.round_cost)
        wider = settings.NUISANCE_RHAT_LIMIT if further else usual
        self._limit = wider if until_long <= 1 and of_exposures.worst <= usual < everything.worst else usual
        excess = everything.worst - 1
        # Whichever comes sooner: the usual limit, or a long run and the wider one.
        of_everything = min(excess / (usual - 1), max(excess / (wider - 1), until_long))
        return max((of_exposures.worst - 1) / (usual - 1), of_everything)

    def end_run(self, review: Review, is_over: bool) -> None:
        """A run that is not over will be discarded, so a rough estimate of the tail serves it."""
        tolerance, exposures = self._tolerance, self._target.prior.first.count
        self._estimate = extend_to_all(
            self._target, self.chains, review.focused, tolerance if is_over else np.inf
        )
        if review.has_new_mode:
            self.ending = Ending.NEW_MODE
        elif is_over and self._estimate.error[:exposures].max() <= tolerance:
            self.ending = Ending.DONE
        else:
            # As when a column in the tail is imprecise, and belongs in focus.
            self.ending = Ending.BADLY_TUNED

    def discard_run(self) -> None:
        """The run so far counts as more warm-up."""
        self._tuner.learn_from_run(self.chains, self._estimate.pip, self._estimate.error)
        self.budget.discard(self.chains)
        forecast = min((self._error_shown / self._tolerance) ** 2, settings.FARTHEST_FORECAST)
        self._least_steps = self.chains.steps * forecast / self._target.most_gain_by_retuning
        if self._neglects_mode:
            # Where a known mode is so hard to reach, there are often others.
            self._search()
            self._tuner.widen()
        self._missed_mode = False
        self._starts = self.chains.positions
        if self.ending is Ending.NEW_MODE:
            self._starts = self._spread_over_modes(self._starts)

    def conclude(self) -> Posterior:
        moves = np.add.reduceat(self.chains.counts().moves, np.arange(len(MOVES)), axis=1)
        sampling = Sampling(
            self.chains.steps, MOVES, moves[PROPOSED], moves[ACCEPTED], self._limit, self._doubt()
        )
        return self._target.posterior(self.chains, self._marginals(), self._modes, sampling)

    def _spread_over_modes(self, positions: list[Position]) -> list[Position]:
        models = self._modes.models
        return [
            self._target.moved_to(each, models[chain % len(models)]) for chain, each in enumerate(positions)
        ]

    def _finds_new_mode(self) -> bool:
        """Climb from each chain's best draw. A new mode matters if it is far better, or chains differ."""
        members, scores = self.chains.drawn("members"), self.chains.drawn("log_posterior")
        best_draws = members[np.arange(len(members)), scores.argmax(axis=1)]
        height = self._modes.heights[self._modes.best]
        if not self._modes.extend(row[row != NONE].tolist() for row in best_draws):
            return False
        self._missed_mode |= self._modes.heights[self._modes.best] > height + settings.BETTER_MODE
        agreement = assess(members, {"score": scores}, self._target.scorer.count)
        return self._missed_mode or agreement.worst > settings.STRAYED_RHAT

    def _doubt(self) -> Doubt | None:
        if self._modes.cut_short:
            return "search cut short"
        if self._missed_mode:
            return "late mode"
        return "unexplained" if leaves_too_much(self._modes) else None

    def _marginals(self) -> Marginals:
        (pip, error, tally), draws, scorer = (
            self._estimate,
            as_draws(self.chains.draws()),
            self._target.scorer,
        )
        certain = pip > 1 - _CERTAIN
        effects = effect_moments(tally, draws, scorer.prior.forced)
        marginals = Marginals(pip, error, log_odds_of(pip, np.where(certain, 0, 1 - pip)), *effects)
        marginals = resolve_extremes(scorer, marginals, draws)
        # Columns that act only jointly also leave jointly, which no neighbour of a draw shows.
        ceiling = np.where(certain, self._modes.most_log_odds(), np.inf)
        return replace(marginals, log_odds=np.minimum(marginals.log_odds, ceiling))
