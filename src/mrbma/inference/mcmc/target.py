"""What the sampler needs to know of a model. This is the classic one, and `robust_target.py` builds on it."""

from __future__ import annotations

import numpy as np

from mrbma.inference.agreement import RHAT_LIMIT, model_traces
from mrbma.inference.costs import tally_cost
from mrbma.inference.kernels.describe import Descriptions
from mrbma.inference.kernels.stars import Focus
from mrbma.inference.marginals import MODELS_KEPT, as_draws, new_posterior
from mrbma.inference.mcmc.chains import Chain, Chains, Plan
from mrbma.inference.mcmc.evidence import log_evidence
from mrbma.inference.mcmc.settings import CLASSIC_ECONOMY
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.modes import Modes
from mrbma.model.padding import NONE, fingerprints, padded, widened
from mrbma.model.posterior import Marginals, Posterior, Sampling, TopModels


class Target:
    """`scorer` has the design on which modes are sought and proposals are planned."""

    economy = CLASSIC_ECONOMY
    least_rhat_limit = RHAT_LIMIT
    least_rounds = 0

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.prior = scorer, scorer.prior

    def start(
        self, plan: Plan, models: list[list[int]], rngs: list[np.random.Generator], batches: int
    ) -> Chains:
        """A chain from each of `models`, with room for `batches`."""
        self.scorer.gram.fetch(np.append(plan.tallied, self.prior.forced))
        each = [Chain(self.scorer.moments, plan, *own, batches) for own in zip(models, rngs, strict=True)]
        return Chains(each, plan, self.scorer.map)

    def cost_beside_steps(self, size: float, focus: Focus) -> float:
        """Of one round."""
        return tally_cost(size, focus)

    def tally_draws(self, chains: Chains, groups: np.ndarray) -> np.ndarray:
        """`Scorer.tally` for groups of stored draws, which are numbered through all chains."""
        members = chains.drawn("members")
        return self.scorer.tally(members.reshape(-1, members.shape[-1])[groups])

    def watched(self, chains: Chains) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The drawn exposures, and the other numbers by chain and draw, on which the chains must agree."""
        members = chains.drawn("members")
        members = np.where(members < self.prior.first.count, members, NONE)
        return members, model_traces(members, chains.drawn("log_posterior"))

    def posterior(self, chains: Chains, marginals: Marginals, modes: Modes, sampling: Sampling) -> Posterior:
        """Models' probabilities are their scores over the normalising constant."""
        draws = chains.draws()
        known = _distinct(draws, self.scorer.describe(padded(modes.models)))
        # Whatever the noise, the models that are known cannot hold more than the whole posterior.
        empty_score = self.prior.log_size[:, 0].sum()
        scores = np.append(known.log_posterior[known.members[:, 0] != NONE], empty_score)
        log_whole = np.maximum(
            log_evidence(self.scorer, chains, draws, modes.models[0]), np.logaddexp.reduce(scores)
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


def _distinct(draws: Descriptions, modes: Descriptions) -> Descriptions:
    """Each model once. The modes go in, so that the best model is listed even if it was never drawn."""
    width = max(draws.members.shape[-1], modes.members.shape[-1])

    def joined(drawn: np.ndarray, found: np.ndarray) -> np.ndarray:
        parts = found, np.concatenate(drawn)
        return np.concatenate([widened(part, width) if part.ndim > 1 else part for part in parts])

    models = Descriptions(*map(joined, draws, modes))
    first = np.unique(fingerprints(models.members), return_index=True)[1]
    return Descriptions(*(field[first] for field in models))
