"""Very short chains for many outcomes on the same exposures, as a permutation test needs."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.moves import Proposals, running_totals
from mrbma.kernels.neighbours import CONDITIONAL, STAR
from mrbma.model.model_prior import expit
from mrbma.model.target import Target
from mrbma.sampler.chains import DRAWS_PER_BATCH, Chain, Plan
from mrbma.sampler.costs import step_cost, tally_cost

_BATCHES = 8
# A run is made longer by the root of the odds of the best model it meets against its first, up to this
# factor. High odds are rare without a signal, so the observed statistic gets precise cheaply.
_MOST_EXTENSION = 64
_ODDS_BY_CHANCE = 3.0
_LARGEST_GUIDED = 1024


class BriefSampler:
    """Rough PIPs as one fixed function of the outcome: every run uses the same random numbers."""

    def __init__(self, target: Target) -> None:
        target.gram.fill()
        prior, problem = target.model_prior, target.problem
        self._problem, self._prior = problem, prior
        # The odds of an exposure that explains nothing, and from them the size of a null model.
        self._null_log_odds = np.clip(prior.inclusion_log_odds, -50, 50) - 0.5 * np.log(problem.diagonal)
        size = max(prior.min_size, len(prior.forced) + 2 * expit(self._null_log_odds[prior.free]).sum()) + 1
        width = len(target.layout.exposures)

        replacing = np.zeros((0, 1))
        if width <= _LARGEST_GUIDED:
            similarity = np.full((width, width), 1e-300)
            squared = problem.gram_rows**2 / np.outer(problem.diagonal, problem.diagonal)
            similarity[: len(squared), : len(squared)] = 0.003 + squared / (1.05 - squared)
            np.fill_diagonal(similarity, 1e-300)
            similarity[:, len(squared) :] = 0
            replacing = running_totals(similarity)
        resizes = prior.min_size < prior.max_size
        moves = running_totals(np.array([resizes, resizes, 0.3, 1.2 * bool(len(replacing)), 0]))
        jumps = np.zeros((0, 2, 1), np.int64)
        proposals = Proposals(
            moves,
            np.zeros(len(problem.cross) + 1),
            np.ones(len(problem.cross)),
            replacing,
            np.zeros(1),
            jumps,
        )
        tally = tally_cost(size, target.layout)
        self._plan = Plan(proposals, target.layout, int(max(0.8 * tally / step_cost(size), 3 * size)))
        self._batches = int(np.clip(_BATCHES * 3000 / tally, 3, _BATCHES))
        self.cost = self._batches * DRAWS_PER_BATCH * (tally + self._plan.steps_per_tally * step_cost(size))

    def pips(self, outcomes: np.ndarray) -> np.ndarray:
        """A row of PIPs for each row of `outcomes`, which must be as long as the target's own."""
        prior, shared = self._prior, self._problem
        crosses = outcomes @ shared.columns.T + shared.mean
        promise = self._null_log_odds + np.minimum(shared.exponent * crosses**2 / shared.diagonal, 12)
        weights = np.sqrt(expit(promise))
        weights[:, prior.forced] = 0
        tables = running_totals(weights)
        needed = prior.min_size - len(prior.forced)
        firsts = (
            prior.free[np.argsort(-weights[:, prior.free], kind="stable")[:, :needed]] if needed else None
        )

        problem = shared._replace(outcome=outcomes[0].copy(), cross=crosses[0].copy())
        proposals = self._plan.proposals._replace(joining=tables[0].copy())
        rng = np.random.default_rng(0)
        beginning = rng.bit_generator.state
        chain = Chain(
            problem, self._plan._replace(proposals=proposals), [], rng, self._batches * _MOST_EXTENSION
        )
        result = np.empty_like(crosses)
        for row in range(len(outcomes)):
            problem.outcome[:], problem.cross[:], proposals.joining[:] = (
                outcomes[row],
                crosses[row],
                tables[row],
            )
            rng.bit_generator.state = beginning
            chain.restart([*prior.forced, *(() if firsts is None else firsts[row])])
            result[row] = self._run(chain)[: len(problem.cross)]
        result[:, prior.forced] = 1
        return result

    def _run(self, chain: Chain) -> np.ndarray:
        batches, baseline = self._batches, 0.0
        if self._prior.min_size:
            chain.run_to(1)
            baseline = chain.log_posterior
        chain.run_to(batches * chain.record.steps_per_batch)
        best = chain.record.log_posteriors[: batches * DRAWS_PER_BATCH].max()
        extension = min(np.exp(min(best - baseline, 20) / 2) / _ODDS_BY_CHANCE**0.5, _MOST_EXTENSION)
        if extension > 1.5:
            batches = int(batches * extension)
            chain.run_to(batches * chain.record.steps_per_batch)
        kept = chain.record.tallies[1 + batches // 16 : batches]
        sums = kept[:, CONDITIONAL : STAR + 1].sum(axis=(0, 1))
        return np.minimum(sums / (2 * len(kept) * DRAWS_PER_BATCH), 1)
