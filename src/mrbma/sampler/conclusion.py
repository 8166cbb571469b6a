"""From finished chains to a `Posterior`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mrbma.kernels.chain import ACCEPTED, PROPOSED
from mrbma.kernels.describe import Descriptions
from mrbma.kernels.moves import MOVES
from mrbma.kernels.padding import NONE
from mrbma.model.assembly import MODELS_KEPT, as_draws, assemble, effect_moments, resolve_extremes
from mrbma.model.posterior import Draws, Marginals, Posterior, Sampling, TopModels
from mrbma.model.target import Target, padded
from mrbma.sampler.chains import Chains
from mrbma.sampler.estimates import Estimate
from mrbma.sampler.evidence import fingerprints, log_evidence_by_recapture, log_evidence_by_tilting
from mrbma.sampler.modes import Modes


def conclude(
    target: Target, chains: Chains, modes: Modes, estimate: Estimate, rngs: list[np.random.Generator]
) -> Posterior:
    members, log_posterior = chains.draws()
    # The modes go in with the draws, so that the best model is listed even if it was never drawn.
    summits, count = padded(modes.models), log_posterior.size
    models = np.full((count + len(summits), max(members.shape[-1], summits.shape[-1])), NONE)
    models[:count, : members.shape[-1]] = members.reshape(count, -1)
    models[count:, : summits.shape[-1]] = summits
    described, keys = target.describe(models, rngs[0]), fingerprints(models)
    drawn = Descriptions(*(field[:count] for field in described))
    draws = as_draws(models[:count].reshape(*log_posterior.shape, -1), log_posterior, drawn)

    log_evidence = log_evidence_by_recapture(keys[:count].reshape(log_posterior.shape), log_posterior)
    if log_evidence is None:
        log_evidence = log_evidence_by_tilting(target, chains.plan, members, modes.models[0], rngs)
    distinct = np.unique(keys, return_index=True)[1]
    # Whatever the noise, the models that are known cannot hold more than the whole posterior.
    empty_score = target.model_prior.log_size[0]
    known = np.append(described.log_posterior[distinct[models[distinct, 0] != NONE]], empty_score)
    log_evidence = max(log_evidence, np.logaddexp.reduce(known))
    best = distinct[np.argsort(-described.log_posterior[distinct], kind="stable")[:MODELS_KEPT]]
    probability = np.exp(described.log_posterior[best] - log_evidence)
    top_models = TopModels(
        models[best].astype(np.int32), probability, described.log_bf[best], described.centre[best]
    )

    # The empty model is known by its score, which also serves where it was never visited.
    sizes = chains.total("sizes").astype(float)
    sizes[0] = np.exp(empty_score - log_evidence)
    sizes[1:] *= (1 - sizes[0]) / max(sizes[1:].sum(), 1)
    moves = np.add.reduceat(chains.total("moves"), np.arange(len(MOVES)), axis=1)
    sampling = Sampling(chains.steps, MOVES, moves[PROPOSED], moves[ACCEPTED])
    return assemble(target, _marginals(target, estimate, draws, modes), draws, top_models, sizes, sampling)


def _marginals(target: Target, estimate: Estimate, draws: Draws, modes: Modes) -> Marginals:
    pip = estimate.pip
    certain = pip > 1 - 1e-10
    with np.errstate(divide="ignore"):
        log_odds = np.log(np.where(pip > 1e-200, pip, 0)) - np.log(np.where(certain, 0, 1 - pip))
    marginals = Marginals(pip, estimate.error, log_odds, *effect_moments(target, estimate.tally, draws))
    marginals = resolve_extremes(target, marginals, draws)
    # Exposures that act only jointly also leave jointly, which no neighbour of a draw shows.
    ceiling = np.where(certain, modes.most_log_odds(), np.inf)
    return replace(marginals, log_odds=np.minimum(marginals.log_odds, ceiling))
