"""The last steps towards a `Posterior`, which sampling and enumeration share."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.describe import Descriptions
from mrbma.kernels.neighbours import EFFECT, EFFECT_SQUARED, STAR
from mrbma.kernels.padding import NONE
from mrbma.model.neighbourhood import Neighbourhood
from mrbma.model.posterior import Draws, Marginals, Posterior, Sampling, TopModels
from mrbma.model.target import Target, padded

MODELS_KEPT = 5000
_MODELS_FOR_EXTREMES = 8


def as_draws(members: np.ndarray, log_posterior: np.ndarray, described: Descriptions) -> Draws:
    """From `members` by chain and draw, and the descriptions of the same models in one list."""
    effects = (
        values.reshape(members.shape) for values in (described.noise, described.centre, described.scale)
    )
    return Draws(members.astype(np.int32), log_posterior.reshape(members.shape[:2]), *effects)


def effect_moments(target: Target, tally: np.ndarray, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The mean and scale of each effect given inclusion. NaN where the tally gave it no weight."""
    with np.errstate(invalid="ignore"):
        mean, square = tally[[EFFECT, EFFECT_SQUARED]] / tally[STAR]
    effect = mean * target.effect_units
    scale = np.sqrt(np.maximum(square - mean**2, 0)) * target.effect_units
    for slot, exposure in enumerate(target.model_prior.forced):
        centres = draws.centre[..., slot]
        effect[exposure] = centres.mean()
        scale[exposure] = np.sqrt(centres.var() + np.mean(draws.scale[..., slot] ** 2))
    return effect, scale


def assemble(
    target: Target,
    marginals: Marginals,
    draws: Draws,
    top_models: TopModels,
    sizes: np.ndarray,
    sampling: Sampling | None,
) -> Posterior:
    prior = target.model_prior
    prior_sizes = np.trim_zeros(prior.size_distribution, "b")
    sizes = np.trim_zeros(sizes / sizes.sum(), "b")
    return Posterior(marginals, draws, top_models, sizes, prior.inclusion_log_odds, prior_sizes, sampling)


def resolve_extremes(target: Target, marginals: Marginals, draws: Draws) -> Marginals:
    """Fill in what is too extreme for sums of weights, from the neighbours of a few draws."""
    undecided = np.isfinite(target.model_prior.inclusion_log_odds)
    certain = np.flatnonzero(undecided & (marginals.log_odds == np.inf))
    hopeless = np.flatnonzero(undecided & (marginals.log_odds == -np.inf))
    unseen = np.flatnonzero(undecided & np.isnan(marginals.effect + marginals.effect_scale))
    if not len(certain) + len(hopeless) + len(unseen):
        return marginals

    around, forced = Neighbourhood(target), len(target.model_prior.forced)
    models = draws.members.reshape(-1, draws.members.shape[-1])
    models = models[:: -(-len(models) // _MODELS_FOR_EXTREMES)]
    against, towards = np.full((2, len(undecided)), -np.inf)
    for row in models:
        members = row[row != NONE].tolist()
        scores = around.scores(members)
        own_star = _log_sum(scores[-1])
        for star, member in enumerate(members[forced:]):
            if member in certain:
                # What the star of the rest holds without the member, against what it holds with it.
                rivals = _log_sum(np.delete(scores[star], member))
                against[member] = np.logaddexp(against[member], rivals - own_star)
        if len(hopeless):
            for star in scores[np.isfinite(scores).any(axis=1)]:
                towards[hopeless] = np.logaddexp(towards[hopeless], star[hopeless] - _log_sum(star))

    log_odds, effect, scale = (
        marginals.log_odds.copy(),
        marginals.effect.copy(),
        marginals.effect_scale.copy(),
    )
    log_odds[certain] = np.log(len(models)) - against[certain]
    log_odds[hopeless] = towards[hopeless] - np.log(len(models))
    if len(unseen):
        leavers = forced + scores[:, unseen].argmax(axis=0)
        nearest = padded(
            [j, *members[:slot], *members[slot + 1 :]]
            for j, slot in zip(unseen.tolist(), leavers, strict=True)
        )
        described = target.describe(nearest)
        scale[unseen] = described.scale[:, 0]
        effect[unseen] = np.where(np.isnan(effect[unseen]), described.centre[:, 0], effect[unseen])
    return Marginals(marginals.pip, marginals.mcse, log_odds, effect, scale)


def _log_sum(scores: np.ndarray) -> float:
    highest = scores.max()
    return highest + np.log(np.exp(scores - highest).sum()) if highest > -np.inf else highest
