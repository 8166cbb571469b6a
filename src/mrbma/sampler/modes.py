"""Finding the posterior's separate modes, and the jumps that connect them.

Single moves cannot cross between two sets of exposures that each explain the outcome, nor reach a group
that acts only jointly. Both kinds are sought by hill climbing before the chains start.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np

from mrbma.kernels.cholesky import NONE
from mrbma.kernels.dependence import explain_exposures
from mrbma.kernels.neighbours import STAR
from mrbma.model.neighbourhood import Neighbourhood, tally_everything
from mrbma.model.target import Target, padded
from mrbma.sampler.jumps import Jump, jump

# A mode this far below the best, in log posterior, holds no mass that matters.
_DEPTH = 14.0
_MOST_MODES = 12
_LARGEST_GROUP = 10
_GROUPS_TRIED = 6
_ANCHORS = 128


class Modes:
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self._around = Neighbourhood(target)
        self._forced = target.model_prior.forced.tolist()
        self._heights: dict[frozenset[int], float] = {}
        self._tried: set[frozenset[int]] = set()

    def search(self) -> None:
        self.climb_from(self._around.first_model())
        for _ in range(3):
            before = self._ranked()[0]
            self._try_joint_groups()
            self._try_other_explanations()
            self._try_parts_of_differences()
            if self._heights[self._ranked()[0]] < self._heights[before] + 3:
                break

    def climb_from(self, members: list[int] | frozenset[int], barred: list[int] | None = None) -> None:
        prior = self._target.model_prior
        start = frozenset(members).difference(self._forced)
        if not prior.min_size <= len(start) + len(self._forced) <= prior.max_size:
            return
        if barred:
            start = frozenset(self._around.climb(self._listed(start), barred)[0]).difference(self._forced)
        if start not in self._tried:
            summit, height = self._around.climb(self._listed(start))
            mode = frozenset(summit).difference(self._forced)
            self._heights[mode] = height
            self._tried |= {start, mode}

    @property
    def models(self) -> list[list[int]]:
        """The modes that matter, best first."""
        return [self._listed(mode) for mode in self._ranked()]

    def extend(self, models: list[list[int]]) -> bool:
        """Climb from `models`, and say whether that found a new mode that matters."""
        before = self._ranked()
        for members in models:
            self.climb_from(members)
        return self._ranked() != before

    def rough_pips(self) -> np.ndarray:
        heights = np.array([self._heights[mode] for mode in self._ranked()])
        weights = np.exp(heights - heights[0]) + 0.01
        pip = weights @ tally_everything(self._target, padded(self.models)[:, None])[:, STAR] / weights.sum()
        pip[self._forced] = 1
        return pip

    def most_log_odds(self) -> np.ndarray:
        """By exposure, how far the best mode stands above the best one without it."""
        best = self._ranked()[0]
        bounds = np.full(len(self._target.columns), np.inf)
        for mode, height in self._heights.items():
            lacking = list(best - mode)
            bounds[lacking] = np.minimum(bounds[lacking], self._heights[best] - height)
        return bounds

    def jumps(self) -> set[Jump]:
        """Between any two modes that a single move does not join."""
        return {jump(a - b, b - a) for a, b in combinations(self._ranked(), 2) if len(a ^ b) > 1}

    def _listed(self, mode: frozenset[int]) -> list[int]:
        return self._forced + sorted(mode)

    def _ranked(self) -> list[frozenset[int]]:
        ranked = sorted(self._heights, key=self._heights.__getitem__, reverse=True)[:_MOST_MODES]
        return [mode for mode in ranked if self._heights[mode] >= self._heights[ranked[0]] - _DEPTH]

    def _try_other_explanations(self) -> None:
        """Climb again without some members of the best mode, and then without any mode's."""
        best = sorted(self._ranked()[0])
        if len(best) > 1:
            scores = self._around.scores(self._forced + best)
            weakest_first = [
                best[i]
                for i in np.argsort(
                    -scores[:-1].max(axis=1, where=scores[:-1] != scores[-1, -1], initial=-np.inf)
                )
            ]
            for cut in sorted({len(best) // 2, 2 * len(best) // 3, len(best) - 1} - {0}):
                self._climb_without(weakest_first[:cut], weakest_first[cut:])
        barred: set[int] = set()
        while len(barred) < 4 * len(best) and (more := set().union(*self._ranked()) - barred):
            barred |= more
            self._climb_without(sorted(barred), [])

    def _climb_without(self, barred: list[int], kept: list[int]) -> None:
        prior = self._target.model_prior
        others = np.setdiff1d(prior.free, barred + kept)
        lacking = max(prior.min_size - len(self._forced) - len(kept), 0)
        self.climb_from(kept + self._rng.permutation(others)[:lacking].tolist(), barred)

    def _try_joint_groups(self) -> None:
        """Add whole groups of exposures whose near-cancelling combination explains the residual."""
        target, best = self._target, self._ranked()[0]
        members = self._listed(best)
        count, variants = target.columns.shape
        if not target.gram.complete:
            # A group hides its signal by being large in scale, so the largest exposures come first.
            largest = np.argpartition(-target.problem.diagonal, _ANCHORS)[:_ANCHORS]
            target.gram.fetch(np.append(largest, members).astype(np.int64))
        problem = target.problem
        effects = target.describe(padded([members])).centre[0, : len(members)] / target.effect_units[members]
        residual_cross = problem.cross - effects @ problem.gram_rows[problem.row_of[members]]
        rss = max(1 - effects @ problem.cross[members], 1e-12)

        anchors = np.setdiff1d(np.flatnonzero(problem.row_of >= 0), members)
        groups, gains = np.full((len(anchors), _LARGEST_GROUP), NONE), np.zeros(len(anchors))
        scratch = np.zeros((_LARGEST_GROUP + 2, max(count, _LARGEST_GROUP)))
        by_chance = min(1.5 * np.log(count + 1) / variants, 0.1)
        explain_exposures(problem, anchors, residual_cross, by_chance, scratch, groups, gains)
        squared_z = gains / rss * variants
        promising = groups[np.argsort(-gains)[: np.count_nonzero(squared_z > 9)]]
        distinct = dict.fromkeys(frozenset(group[group != NONE].tolist()) for group in promising)
        for group in list(distinct)[:_GROUPS_TRIED]:
            room = target.model_prior.max_size - len(self._forced)
            self.climb_from(best | group if len(best | group) <= room else group)

    def _try_parts_of_differences(self) -> None:
        """Two modes may differ in several unrelated choices, each of which can be made alone."""
        best, *others = sorted(self._heights, key=self._heights.__getitem__, reverse=True)[:4]
        for other in others:
            union = np.array(self._listed(best | other))
            columns = self._target.columns[union]
            stacked = np.hstack([columns, np.eye(len(union))]).T
            root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))
            root /= np.linalg.norm(root, axis=1, keepdims=True)
            differing = np.isin(union, list(best ^ other))
            linked = np.abs(root[differing] @ root[differing].T) > 0.5
            while ((wider := linked @ linked) != linked).any():
                linked = wider
            for part in np.unique(linked, axis=0):
                if part.sum() > 2:
                    self.climb_from(best ^ frozenset(union[differing][part].tolist()))
