"""The posterior's local maxima, as far as they have been found."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import combinations

import numpy as np

from mrbma.kernels.neighbours import STAR
from mrbma.model.neighbourhood import Neighbourhood, tally_everything
from mrbma.model.target import Target, padded
from mrbma.sampler.jumps import Jump, jump

Mode = frozenset[int]  # the members that are not forced

# A mode this far below the best, in log posterior, holds no mass that matters.
_DEPTH = 14.0
_MOST_MODES = 12


class Modes:
    def __init__(self, target: Target) -> None:
        self.target, self.around = target, Neighbourhood(target)
        self.heights: dict[Mode, float] = {}
        self._forced = target.model_prior.forced.tolist()
        self._tried: set[Mode] = set()
        self.climb_from(self.around.first_model())

    def climb_from(self, members: Iterable[int], barred: Collection[int] = ()) -> None:
        """Climb without the `barred` exposures first, and then with all."""
        prior = self.target.model_prior
        start = frozenset(members).difference(self._forced)
        if not prior.min_size <= len(start) + len(self._forced) <= prior.max_size:
            return
        if barred:
            start = frozenset(self.around.climb(self.listed(start), list(barred))[0]).difference(self._forced)
        if start not in self._tried:
            summit, height = self.around.climb(self.listed(start))
            mode = frozenset(summit).difference(self._forced)
            self.heights[mode] = height
            self._tried |= {start, mode}

    def extend(self, models: list[list[int]]) -> bool:
        """Climb from `models`, and say whether that found a new mode that matters."""
        before = self.ranked()
        for members in models:
            self.climb_from(members)
        return self.ranked() != before

    def ranked(self, depth: float = _DEPTH) -> list[Mode]:
        """The modes that matter, best first."""
        ranked = sorted(self.heights, key=self.heights.__getitem__, reverse=True)[:_MOST_MODES]
        return [mode for mode in ranked if self.heights[mode] >= self.heights[ranked[0]] - depth]

    @property
    def best(self) -> Mode:
        return self.ranked()[0]

    @property
    def models(self) -> list[list[int]]:
        return [self.listed(mode) for mode in self.ranked()]

    def listed(self, mode: Mode) -> list[int]:
        """All members, with the forced ones first."""
        return self._forced + sorted(mode)

    def jumps(self) -> set[Jump]:
        """Between any two modes that a single move does not join."""
        return {jump(a - b, b - a) for a, b in combinations(self.ranked(), 2) if len(a ^ b) > 1}

    def rough_pips(self) -> np.ndarray:
        heights = np.array([self.heights[mode] for mode in self.ranked()])
        weights = np.exp(heights - heights[0]) + 0.01
        pip = weights @ tally_everything(self.target, padded(self.models)[:, None])[:, STAR] / weights.sum()
        pip[self._forced] = 1
        return np.minimum(pip, 1)

    def most_log_odds(self) -> np.ndarray:
        """By exposure, how far the best mode stands above the best one without it."""
        best, bounds = self.best, np.full(len(self.target.columns), np.inf)
        for mode, height in self.heights.items():
            lacking = list(best - mode)
            bounds[lacking] = np.minimum(bounds[lacking], self.heights[best] - height)
        return bounds
