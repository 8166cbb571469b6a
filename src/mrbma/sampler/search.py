"""Looking for the modes that a chain would miss.

Single moves cannot cross between two sets of exposures that each explain the outcome, nor reach a group
that acts only jointly. Both kinds are sought by hill climbing from chosen starts.
"""

from __future__ import annotations

import numpy as np

from mrbma.kernels.dependence import explain_exposures
from mrbma.kernels.padding import NONE
from mrbma.model.target import Target, padded
from mrbma.sampler.modes import Modes

_LARGEST_GROUP = 12
_GROUPS_TRIED = 6
_ANCHORS = 128
_LARGEST_FULL_MODEL = 512


def find_modes(target: Target, rng: np.random.Generator) -> Modes:
    modes = Modes(target)
    _start_from_the_full_model(modes)
    for _ in range(3):
        before = modes.heights[modes.best]
        _add_joint_groups(modes)
        _bar_known_explanations(modes, rng)
        _split_differences(modes)
        # A much better mode has another residual, in which more may show.
        if modes.heights[modes.best] < before + 3:
            break
    return modes


def _start_from_the_full_model(modes: Modes) -> None:
    """With every exposure in, no suppressor is missing. Climb from those that stand out there.

    Where there are too many for that, the largest in scale go in, since only those can hide a signal.
    """
    target, prior = modes.target, modes.target.model_prior
    (count, variants), problem = target.columns.shape, target.problem
    pool = np.arange(count)
    if count > min(variants, _LARGEST_FULL_MODEL):
        largest = np.argsort(-problem.diagonal, kind="stable")[: min(variants // 2, _ANCHORS)]
        pool = np.union1d(largest, modes.listed(modes.best)).astype(np.int64)
    if target.gram.complete:
        precision = problem.gram_rows[np.ix_(pool, pool)]
    else:
        precision = (columns := target.columns[pool]) @ columns.T
    np.fill_diagonal(precision, problem.diagonal[pool] * (1 + 1e-10))
    covariance = np.linalg.inv(precision)
    strength = (covariance @ problem.cross[pool]) ** 2 / covariance.diagonal()
    ranked = pool[np.argsort(-strength, kind="stable")]
    size = min(len(modes.best) + _LARGEST_GROUP, prior.max_size - len(prior.forced))
    modes.climb_from(ranked[~np.isin(ranked, prior.forced)][:size].tolist())


def _add_joint_groups(modes: Modes) -> None:
    """Add whole groups of exposures whose near-cancelling combination explains the residual."""
    target, best = modes.target, modes.best
    members = modes.listed(best)
    count, variants = target.columns.shape
    if not target.gram.complete:
        # A group hides its signal by being large in scale, so the largest exposures come first.
        largest = np.argpartition(-target.problem.diagonal, _ANCHORS)[:_ANCHORS]
        target.gram.fetch(np.append(largest, members).astype(np.int64))
    problem = target.problem
    effects = target.describe(padded([members])).centre[0, : len(members)] / target.effect_units[members]
    residual_cross = problem.cross - effects @ problem.gram_rows[problem.row_of[members]]
    residual_variance = max(1 - effects @ problem.cross[members], 1e-12) / variants

    anchors = np.setdiff1d(np.flatnonzero(problem.row_of >= 0), members)
    groups, gains = np.full((len(anchors), _LARGEST_GROUP), NONE), np.zeros(len(anchors))
    scratch = np.zeros((_LARGEST_GROUP + 2, max(count, _LARGEST_GROUP)))
    by_chance = min(1.5 * np.log(count + 1) / variants, 0.1)
    explain_exposures(problem, anchors, residual_cross, by_chance, scratch, groups, gains)
    promising = groups[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 9 * residual_variance)]]
    distinct = dict.fromkeys(frozenset(group[group != NONE].tolist()) for group in promising)
    for group in list(distinct)[:_GROUPS_TRIED]:
        fits = len(group.union(members)) <= target.model_prior.max_size
        modes.climb_from(best | group if fits else group)


def _bar_known_explanations(modes: Modes, rng: np.random.Generator) -> None:
    """Climb again without the weaker members of the best mode, and then without any mode's members."""
    prior, best = modes.target.model_prior, np.array(sorted(modes.best))

    def climb_without(barred: list[int], kept: list[int]) -> None:
        if (lacking := prior.min_size - len(prior.forced) - len(kept)) > 0:
            kept = kept + rng.permutation(np.setdiff1d(prior.free, barred + kept))[:lacking].tolist()
        modes.climb_from(kept, barred)

    if len(best) > 1:
        stars = modes.around.scores(modes.listed(modes.best))[:-1]
        stars[np.arange(len(best)), best] = -np.inf
        weakest_first = best[np.argsort(-stars.max(axis=1), kind="stable")].tolist()
        for cut in sorted({len(best) // 2, 2 * len(best) // 3, len(best) - 1}):
            climb_without(weakest_first[:cut], weakest_first[cut:])
    barred: set[int] = set()
    while len(barred) < 4 * len(best) and (more := set().union(*modes.ranked()) - barred):
        barred |= more
        climb_without(sorted(barred), [])


def _split_differences(modes: Modes) -> None:
    """Two modes may differ in several unrelated choices, each of which can be made alone.

    In the model that joins both modes, the effects within one choice are strongly correlated.
    """
    best, *others = modes.ranked(depth=np.inf)[:4]
    for other in others:
        union = np.array(modes.listed(best | other))
        stacked = np.hstack([modes.target.columns[union], np.eye(len(union))]).T
        differing = np.isin(union, list(best ^ other))
        root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))[differing]
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        linked = np.abs(root @ root.T) > 0.5
        while ((wider := linked @ linked) != linked).any():
            linked = wider
        for part in np.unique(linked, axis=0):
            if part.sum() > 2:
                modes.climb_from(best ^ frozenset(union[differing][part].tolist()))
