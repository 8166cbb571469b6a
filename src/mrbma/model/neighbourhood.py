"""Looking around given models: their neighbours' scores, and the estimates that those give."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.cholesky import new_model
from mrbma.kernels.neighbours import TALLY_ROWS, new_panel, survey_models
from mrbma.kernels.padding import NONE
from mrbma.model.target import Target

# The rows of X'X that are worth computing in the same pass over X as one that is needed.
_ROWS_AHEAD = 32


class Neighbourhood:
    """Scores all exposures against one model at a time."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._make_room(16)

    def _make_room(self, capacity: int) -> None:
        problem = self.target.problem
        self._capacity = capacity
        self._scratch = (
            new_model(problem, capacity),
            new_model(problem, capacity),
            new_panel(self.target.layout, capacity),
        )

    def scores(self, members: list[int]) -> np.ndarray:
        """Log posteriors. Row i lacks the i-th free member and the last row none; column j adds
        exposure j and the last column none. The forced exposures must lead `members`."""
        if len(members) >= self._capacity:
            self._make_room(2 * len(members))
        listed = np.array(members, np.int64)
        self.target.gram.fetch(listed)
        problem = self.target.problem
        scores = np.empty((len(members) - problem.forced + 1, len(self.target.layout.exposures) + 1))
        survey_models((problem, *self._scratch), listed[None], scores[:0], scores)
        scores[:, len(problem.cross)] = scores[:, -1]
        return scores[:, : len(problem.cross) + 1]

    def climb(self, members: list[int], barred: list[int] | None = None) -> tuple[list[int], float]:
        """Take the best add, remove or swap until none helps. Returns the summit and its log posterior."""
        prior, gram = self.target.model_prior, self.target.gram
        forced, count = len(prior.forced), len(prior.log_odds)
        members = list(members)
        while True:
            scores = self.scores(members)
            height = scores[-1, -1]
            if barred:
                scores[:, barred] = -np.inf
            row, newcomer = divmod(int(scores.argmax()), count + 1)
            if not scores[row, newcomer] > height + 1e-4:
                return members, height
            if forced + row < len(members):
                del members[forced + row]
            if newcomer < count:
                members.append(newcomer)
                if gram.row_of[newcomer] < 0:
                    runners_up = np.argpartition(-scores[row, :-1], _ROWS_AHEAD)[:_ROWS_AHEAD]
                    gram.fetch(np.append(runners_up, members))

    def first_model(self) -> list[int]:
        """A smallest model that the prior allows."""
        prior, problem = self.target.model_prior, self.target.problem
        promise = (problem.cross**2 / problem.diagonal)[prior.free]
        chosen = prior.free[np.argsort(-promise, kind="stable")[: prior.min_size - len(prior.forced)]]
        return [*prior.forced.tolist(), *chosen.tolist()]


def tally_everything(target: Target, groups: np.ndarray) -> np.ndarray:
    """The mean tally over all exposures for each group of padded models: group, row, exposure."""
    count = len(target.columns)
    _, per_group, width = groups.shape
    tallies = np.zeros((len(groups), TALLY_ROWS, len(target.layout.exposures)))

    def tally_group(task: tuple[int, np.ndarray]) -> None:
        group, models = task
        problem = target.problem
        panel = new_panel(target.layout, width)
        scratch = new_model(problem, width + 1), new_model(problem, width + 1)
        survey_models((problem, *scratch, panel), models, tallies[group], tallies[group, :0])

    # In turns that fit the cache of rows, and that are short enough for Ctrl-C to be heard.
    per_turn = int(np.clip(2e8 // (count * (width + 1) * (width + 20)), 1, per_group))
    for start in range(0, per_group, per_turn):
        for places in _within_cache(target, groups[:, start : start + per_turn]):
            models = np.ascontiguousarray(groups[places, start : start + per_turn])
            target.gram.fetch(models[models != NONE])
            list(target.map(tally_group, zip(places.tolist(), models, strict=True)))
    return tallies[..., :count] / per_group


def _within_cache(target: Target, groups: np.ndarray) -> list[np.ndarray]:
    places = np.arange(len(groups))
    if target.gram.complete:
        return [places]
    needed = len(np.unique(groups))
    return np.array_split(places, min(len(groups), -(-2 * needed // target.gram.capacity)))
