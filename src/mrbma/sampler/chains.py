"""A set of chains, with the arrays that they write to."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mrbma.kernels.chain import Record, State, advance
from mrbma.kernels.cholesky import new_model
from mrbma.kernels.moves import JUMP, Proposals
from mrbma.kernels.neighbours import TALLY_ROWS, Layout, new_panel
from mrbma.kernels.padding import NONE
from mrbma.kernels.score import Problem
from mrbma.model.target import Target

DRAWS_PER_BATCH = 8
# The kernel cannot be interrupted, so it is asked for about this many seconds of work at a time.
_SECONDS_PER_CALL = 0.1


class Plan(NamedTuple):
    """How the chains move, and which exposures they tally."""

    proposals: Proposals
    layout: Layout
    steps_per_tally: int

    @property
    def focus(self) -> np.ndarray:
        return np.flatnonzero(self.layout.position != NONE)


class Chain:
    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        start: list[int],
        rng: np.random.Generator,
        batches: int,
        learn: bool = False,
    ) -> None:
        self._problem, self._plan, self._rng = problem, plan, rng
        self.step, width = 0, len(plan.layout.exposures)
        self.record = Record(
            steps_per_tally=plan.steps_per_tally,
            steps_per_draw=plan.steps_per_tally,
            steps_per_batch=plan.steps_per_tally * DRAWS_PER_BATCH,
            tallies=np.zeros((batches, TALLY_ROWS, width)),
            flows=np.zeros((width * learn, width)),
            draws=np.zeros((batches * DRAWS_PER_BATCH, 0), np.int32),
            log_posteriors=np.zeros(batches * DRAWS_PER_BATCH),
            sizes=np.zeros(len(problem.cross) + 1, np.int64),
            moves=np.zeros((2, JUMP + max(len(plan.proposals.jumps), 1)), np.int64),
        )
        self._make_room(len(start))
        # The kernel factorises the model before its first step.
        self._model.members[: len(start)], self._model.totals["count"] = start, len(start)

    @property
    def members(self) -> list[int]:
        return self._model.members[: self._model.totals["count"]].tolist()

    @property
    def state(self) -> State:
        return self._problem, self._model, self._spare, self._plan.proposals, self._panel, self.record

    def _make_room(self, size: int) -> None:
        capacity = size + size // 2 + self._plan.proposals.jumps.shape[2] + 8
        self._model, self._spare = new_model(self._problem, capacity), new_model(self._problem, capacity)
        self._panel = new_panel(self._plan.layout, capacity)
        draws = np.full((len(self.record.draws), capacity), NONE, np.int32)
        draws[:, : self.record.draws.shape[1]] = self.record.draws
        self.record = self.record._replace(draws=draws)

    def run_to(self, stop: int) -> None:
        while True:
            self.step = advance(self.state, self._rng, self.step, stop)
            if self.step == stop:
                return
            self.grow()

    def grow(self) -> None:
        """Make room for a larger model, and keep the present one."""
        old, size = self._model, len(self.members)
        self._make_room(size)
        self._model.members[:size], self._model.rotated[:size] = old.members[:size], old.rotated[:size]
        self._model.inverse[:size, :size] = old.inverse[:size, :size]
        self._model = self._model._replace(totals=old.totals)

    def thin(self) -> None:
        """Merge the batches in pairs and drop every other draw, which frees half of the record."""
        record, half = self.record, len(self.record.tallies) // 2
        record.tallies[:half] = record.tallies[::2] + record.tallies[1::2]
        record.tallies[half:] = 0
        for values in (record.draws, record.log_posteriors):
            values[: len(values) // 2] = values[1::2]
        self.record = record._replace(
            steps_per_draw=2 * record.steps_per_draw, steps_per_batch=2 * record.steps_per_batch
        )


class Chains:
    """Chains that advance side by side, in memory that does not grow with their length.

    `tilt` adds to the prior log odds.
    """

    def __init__(
        self,
        target: Target,
        plan: Plan,
        starts: list[list[int]],
        rngs: list[np.random.Generator],
        batches: int,
        tilt: np.ndarray | float = 0.0,
    ) -> None:
        target.gram.fetch(np.append(plan.focus, target.model_prior.forced))
        problem = target.problem._replace(log_odds=target.model_prior.log_odds + tilt)
        self.plan, self._map = plan, target.map
        self._each = [
            Chain(problem, plan, start, rng, batches, learn=True)
            for start, rng in zip(starts, rngs, strict=True)
        ]
        self._steps_per_call = 4 * plan.steps_per_tally

    @property
    def steps(self) -> int:
        """Taken by each chain."""
        return self._each[0].step

    @property
    def steps_per_batch(self) -> int:
        return self._each[0].record.steps_per_batch

    @property
    def positions(self) -> list[list[int]]:
        return [chain.members for chain in self._each]

    def run_to(self, steps: int, on_progress: Callable[[int], object] = lambda steps: None) -> None:
        while self.steps < steps:
            room = self.steps_per_batch * len(self._each[0].record.tallies)
            if self.steps == room:
                for chain in self._each:
                    chain.thin()
                continue
            stop = min(steps, room, self.steps + self._steps_per_call)
            taken, began = stop - self.steps, time.perf_counter()
            list(self._map(partial(Chain.run_to, stop=stop), self._each))
            affordable = taken * _SECONDS_PER_CALL / (time.perf_counter() - began)
            self._steps_per_call = int(np.clip(affordable, 1, 64 * self._steps_per_call))
            on_progress(self.steps)

    @property
    def tallies_per_batch(self) -> int:
        return self.steps_per_batch // self.plan.steps_per_tally

    def batch_means(self) -> np.ndarray:
        """Chain, batch, row of the tally, exposure of the focus."""
        batches = self.steps // self.steps_per_batch
        places = self.plan.layout.position[self.plan.focus]
        means = np.stack([chain.record.tallies[:batches].take(places, axis=-1) for chain in self._each])
        means /= self.tallies_per_batch
        return means

    def draws(self) -> tuple[np.ndarray, np.ndarray]:
        """The members (chain, draw, slot) and the log posterior (chain, draw) of the stored draws."""
        count = self.steps // self.steps_per_batch * DRAWS_PER_BATCH
        width = max(1, np.flatnonzero(self.total("sizes"))[-1])
        members = np.full((len(self._each), count, width), NONE)
        for own, chain in zip(members, self._each, strict=True):
            own[:, : chain.record.draws.shape[1]] = chain.record.draws[:count, :width]
        return members, np.stack([chain.record.log_posteriors[:count] for chain in self._each])

    def total(self, field: str) -> np.ndarray:
        """One of the record's counts, summed over the chains."""
        return np.sum([getattr(chain.record, field) for chain in self._each], axis=0)
