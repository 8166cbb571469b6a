"""Very short chains for many outcomes on the same exposures, as a permutation test needs."""

from __future__ import annotations

import ctypes

import numpy as np

from mrbma.kernels.moves import Proposals, running_totals
from mrbma.kernels.reruns import Length, Runs, rerun
from mrbma.model.model_prior import expit
from mrbma.model.target import Target
from mrbma.sampler.chains import DRAWS_PER_BATCH, Chain, Plan
from mrbma.sampler.costs import step_cost, tally_cost

_LARGEST_GUIDED = 1024
# In the units of `step_cost`. The trial runs together must not hold up Ctrl-C.
_EFFORT_PER_RUN, _EFFORT_FOR_TRIALS = 2.5e5, 5e8
_LEAST_BATCHES = 3
_SHARE_EXTENDED = 0.15


class BriefSampler:
    """Rough PIPs as one fixed function of the outcome: every run uses the same random numbers.

    A run is longer in inverse proportion to how rare its best model would be among the `typical` outcomes.
    So an outcome with a real signal gets precise PIPs, while the average run stays short.
    """

    def __init__(self, target: Target, typical: np.ndarray) -> None:
        target.gram.fill()
        prior, problem = target.model_prior, target.problem
        self._problem, self._prior = problem, prior
        # The odds of an exposure that explains nothing, and from them the size of a null model.
        self._null_log_odds = np.clip(prior.inclusion_log_odds, -50, 50) - 0.5 * np.log(problem.diagonal)
        size = max(prior.min_size, len(prior.forced) + 2 * expit(self._null_log_odds[prior.free]).sum()) + 1

        tally = tally_cost(size, target.layout)
        steps = int(max(2.5 * tally / step_cost(size), 6 * size))
        self._plan = Plan(_shared_proposals(target), target.layout, steps)
        batch_cost = DRAWS_PER_BATCH * (tally + steps * step_cost(size))
        least = max(round(_EFFORT_PER_RUN / batch_cost), _LEAST_BATCHES)
        self.cost = 1.5 * least * batch_cost  # of an average run

        trials = typical[: max(1, int(_EFFORT_FOR_TRIALS / (least * batch_cost)))]
        best = self._runs(trials, Length(np.zeros(0), np.array([least]))).best
        rarity = np.arange(len(trials) + 1, 0, -1) / (len(trials) + 1)
        batches = (least * np.maximum(_SHARE_EXTENDED / rarity, 1)).astype(np.int64)
        self._length = Length(best + 1e-6, batches)  # A tie passes no mark, whatever the rounding.

    def pips(self, outcomes: np.ndarray) -> np.ndarray:
        """A row of PIPs for each row of `outcomes`, which must be as long as the target's own."""
        pips = self._runs(outcomes, self._length).pips
        pips[:, self._prior.forced] = 1
        return pips

    def _runs(self, outcomes: np.ndarray, length: Length) -> Runs:
        prior, shared, count = self._prior, self._problem, len(outcomes)
        crosses = outcomes @ shared.columns.T + shared.mean
        promise = self._null_log_odds + np.minimum(shared.exponent * crosses**2 / shared.diagonal, 12)
        weights = np.sqrt(expit(promise))
        weights[:, prior.forced] = 0
        first_models = np.tile(prior.forced, (count, 1))
        if needed := prior.min_size - len(prior.forced):
            most_promising = np.argsort(-weights[:, prior.free], kind="stable")[:, :needed]
            first_models = np.hstack([first_models, prior.free[most_promising]])
        tables = running_totals(weights)
        runs = Runs(outcomes.copy(), crosses, tables, first_models, np.empty(count), np.empty_like(crosses))

        problem = shared._replace(outcome=outcomes[0].copy(), cross=crosses[0].copy())
        plan = self._plan._replace(proposals=self._plan.proposals._replace(joining=tables[0].copy()))
        rng = np.random.Generator(np.random.SFC64(0))
        chain = Chain(problem, plan, first_models[0].tolist(), rng, length.batches[-1])
        words = _state_memory(rng)
        first_words, done = words.copy(), 0
        while (done := rerun(chain.state, rng, words, first_words, length, runs, done)) < count:
            chain.grow()
        return runs


def _shared_proposals(target: Target) -> Proposals:
    """All but `joining`, which depends on the outcome. Swaps are guided by correlation."""
    prior, problem, width = target.model_prior, target.problem, len(target.layout.exposures)
    count, replacing = len(problem.cross), np.zeros((0, 1))
    if guided := width <= _LARGEST_GUIDED:
        similarity = np.full((width, width), 1e-300)
        squared = problem.gram_rows**2 / np.outer(problem.diagonal, problem.diagonal)
        similarity[:count, :count] = 0.003 + squared / (1.05 - squared)
        np.fill_diagonal(similarity, 1e-300)
        similarity[:, count:] = 0
        replacing = running_totals(similarity)
    resizes = prior.min_size < prior.max_size
    return Proposals(
        moves=running_totals(np.array([resizes, resizes, 0.5, 0.7 * guided, 0])),
        joining=np.zeros(0),
        leaving=np.ones(count),
        replacing=replacing,
        jumping=np.zeros(1),
        jumps=np.zeros((0, 2, 1), np.int64),
    )


def _state_memory(rng: np.random.Generator) -> np.ndarray:
    """A view of an SFC64's four words, by which compiled code can rewind it."""
    words = (ctypes.c_uint64 * 4).from_address(rng.bit_generator.ctypes.state_address)
    return np.ctypeslib.as_array(words)
