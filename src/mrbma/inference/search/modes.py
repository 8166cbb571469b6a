"""The posterior's modes: models that no single move improves."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from mrbma.inference.costs import product_cost, tally_cost
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.settings import DEPTH, LEAST_GAIN, MOST_MODES

Mode = frozenset[int]  # the members that are not forced

# This affects only speed: the rows of X′X that are worth computing in the same pass as one that is needed.
_ROWS_AHEAD = 32


class Modes:
    """Those found so far, with their log posteriors as `heights`.

    All the work of finding them is charged to `allowance`, in the units of `costs.py`. Once that is spent,
    climbs stop where they are.
    """

    def __init__(self, scorer: Scorer, allowance: float = np.inf) -> None:
        self.scorer, self.allowance = scorer, allowance
        self.spent = 0.0
        self.heights: dict[Mode, float] = {}
        self._forced = scorer.prior.forced.tolist()
        self._tried: set[Mode] = set()
        self.climb_from(self.filled_up([]))

    @property
    def cut_short(self) -> bool:
        return self.spent > self.allowance

    def afford(self, cost: float) -> bool:
        """Charge for some work, and say whether it may be done."""
        self.spent += cost
        return not self.cut_short

    def climb_from(self, members: Iterable[int], barred: Collection[int] = ()) -> None:
        """Climb without the `barred` columns first, and then with all, unless the prior rules it out."""
        start = frozenset(members).difference(self._forced)
        if not self._may_start(start):
            return
        if barred:
            start, _ = self._climb(start, list(barred))
        if start not in self._tried:
            mode, height = self._climb(start, [])
            self.heights[mode] = height
            self._tried |= {start, mode}

    def swap_from(self, members: Iterable[int]) -> None:
        """Climb by swaps alone, which keeps a model too full from emptying, and then by all moves."""
        start = frozenset(members).difference(self._forced)
        if self._may_start(start):
            self.climb_from(self._climb(start, [], resizes=False)[0])

    def extend(self, models: Iterable[Iterable[int]]) -> bool:
        """Climb from `models`, and say whether that found a new mode that matters."""
        before = self.ranked()
        for members in models:
            self.climb_from(members)
        return self.ranked() != before

    def filled_up(self, members: list[int], barred: Collection[int] = ()) -> list[int]:
        """Free `members`, and as many of the most promising others as the prior's smallest size asks for."""
        prior, moments = self.scorer.prior.first, self.scorer.moments
        if (lacking := prior.min_size - len(prior.forced) - len(members)) <= 0:
            return members
        others = np.setdiff1d(prior.free, [*members, *barred])
        promise = (moments.b**2 / moments.diagonal)[others]
        return members + others[np.argsort(-promise, kind="stable")[:lacking]].tolist()

    def ranked(self) -> list[Mode]:
        """The modes that matter, best first."""
        ranked = sorted(self.heights, key=self.heights.__getitem__, reverse=True)[:MOST_MODES]
        return [mode for mode in ranked if self.heights[mode] >= self.heights[ranked[0]] - DEPTH]

    @property
    def best(self) -> Mode:
        return self.ranked()[0]

    @property
    def models(self) -> list[list[int]]:
        return [self.listed(mode) for mode in self.ranked()]

    def listed(self, mode: Mode) -> list[int]:
        """All members, with the forced ones first."""
        return self._forced + sorted(mode)

    def log_weight(self, mode: Mode) -> float:
        """Of a mode together with its neighbours, since a low mode may be broad."""
        scores = self.scorer.neighbours(self.listed(mode)) - self.heights[mode]
        # The star without each member holds the mode again.
        return self.heights[mode] + np.log(np.exp(scores).sum() - len(mode))

    def most_log_odds(self) -> np.ndarray:
        """By column, how far the best mode stands above the best one without it."""
        best, bounds = self.best, np.full(self.scorer.count, np.inf)
        for mode, height in self.heights.items():
            lacking = list(best - mode)
            bounds[lacking] = np.minimum(bounds[lacking], self.heights[best] - height)
        return bounds

    def _may_start(self, start: Mode) -> bool:
        is_allowed = self.scorer.prior.log_prior(self.listed(start)) > -np.inf
        return is_allowed and not (self.cut_short and self.heights)

    def _climb(self, start: Mode, barred: list[int], *, resizes: bool = True) -> tuple[Mode, float]:
        """Take the best add, remove or swap until none helps."""
        scorer, free = self.scorer, sorted(start)
        while True:
            scores = scorer.neighbours(self._forced + free)
            height = scores[-1, -1]
            scores[:, barred] = -np.inf
            if not resizes:
                scores[-1] = scores[:, -1] = -np.inf
            row, newcomer = divmod(int(scores.argmax()), scorer.count + 1)
            if not (
                self.afford(tally_cost(len(free), scorer.everything))
                and scores[row, newcomer] > height + LEAST_GAIN
            ):
                return frozenset(free), height
            if row < len(free):
                del free[row]
            if newcomer < scorer.count:
                free.append(newcomer)
                if scorer.gram.row_of[newcomer] < 0:
                    runners_up = np.argpartition(-scores[row, :-1], _ROWS_AHEAD)[:_ROWS_AHEAD]
                    scorer.gram.fetch(np.append(runners_up, self._forced + free))
                    self.afford(product_cost(_ROWS_AHEAD * scorer.design.columns.size))
            if resizes and not barred and (known := frozenset(free)) in self.heights:
                return known, self.heights[known]
