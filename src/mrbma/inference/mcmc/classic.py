"""The classic model, as the sampler sees it."""

from __future__ import annotations

import numpy as np

from mrbma.inference.costs import RoundCost
from mrbma.inference.kernels.describe import Descriptions
from mrbma.inference.kernels.stars import Focus
from mrbma.inference.marginals import MODELS_KEPT, as_draws, new_posterior
from mrbma.inference.mcmc.chains import Chain, Chains, Plan, Position
from mrbma.inference.mcmc.evidence import log_evidence
from mrbma.inference.mcmc.settings import CLASSIC_ECONOMY, MOST_CLASSIC_GAIN
from mrbma.inference.mcmc.target import Target
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.modes import Modes
from mrbma.model.padding import NONE, fingerprints, padded, widened
from mrbma.model.posterior import Marginals, Posterior, Sampling, TopModels


class ClassicTarget(Target):
    economy = CLASSIC_ECONOMY
    most_gain_by_retuning = MOST_CLASSIC_GAIN
    scores_exactly = True

    def __init__(self, scorer: Scorer, chains: int) -> None:
        super().__init__(scorer, [Position([])] * chains)

    def start(
        self, plan: Plan, positions: list[Position], rngs: list[np.random.Generator], batches: int
    ) -> Chains[Chain]:
        self.scorer.gram.fetch(np.append(plan.tallied, self.prior.forced))
        each = [
            Chain(self.scorer.moments, plan, position.members, rng, batches)
            for position, rng in zip(positions, rngs, strict=True)
        ]
        return Chains(each, plan, self.scorer.map)

    def round_cost(self, size: float, focus: Focus) -> RoundCost:
        return RoundCost()

    def tally_draws(self, chains: Chains[Chain], groups: np.ndarray) -> np.ndarray:
        members = chains.drawn("members")
        return self.scorer.tally(members.reshape(-1, members.shape[-1])[groups])

    def learn(self, chains: Chains[Chain]) -> None:
        return None

    def further_traces(self, chains: Chains[Chain]) -> dict[str, np.ndarray]:
        return {}

    def posterior(
        self, chains: Chains[Chain], marginals: Marginals, modes: Modes, sampling: Sampling
    ) -> Posterior:
        """Models' probabilities are their scores over the normalising constant."""
        draws = chains.draws()
        keys = fingerprints(draws.members)
        known = _distinct(draws, keys, self.scorer.describe(padded(modes.models)))
        # Whatever the noise, the models that are known cannot hold more than the whole posterior.
        empty_score = self.prior.log_size[:, 0].sum()
        scores = np.append(known.log_posterior[known.members[:, 0] != NONE], empty_score)
        log_whole = np.maximum(
            log_evidence(self.scorer, chains, keys, modes.models[0]), np.logaddexp.reduce(scores)
        )
        best = np.argsort(-known.log_posterior, kind="stable")[:MODELS_KEPT]
        probability = np.exp(known.log_posterior[best] - log_whole)
        top_models = TopModels(
            known.members[best].astype(np.int32), probability, known.log_bf[best], known.centre[best]
        )

        sizes = chains.counts().sizes.astype(float)
        if len(self.prior.kinds) == 1 and not np.isnan(log_whole):
            # The empty model is known by its score, which also serves where it was never visited.
            sizes[0] = np.exp(empty_score - log_whole)
            sizes[1:] *= (1 - sizes[0]) / max(sizes[1:].sum(), 1)
        return new_posterior(self.prior.first, marginals, as_draws(draws), top_models, sizes, sampling)


def _distinct(draws: Descriptions, keys: np.ndarray, modes: Descriptions) -> Descriptions:
    """Each model once. The modes go in, so that the best model is listed even if it was never drawn."""
    width = max(draws.members.shape[-1], modes.members.shape[-1])
    first = np.unique(keys, return_index=True)[1]
    first = first[~np.isin(keys.ravel()[first], fingerprints(modes.members), kind="sort")]

    def joined(drawn: np.ndarray, found: np.ndarray) -> np.ndarray:
        parts = found, drawn[np.unravel_index(first, keys.shape)]
        return np.concatenate([widened(part, width) if part.ndim > 1 else part for part in parts])

    return Descriptions(*map(joined, draws, modes))
