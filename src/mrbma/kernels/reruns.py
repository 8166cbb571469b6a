"""One short chain, run again for outcome after outcome.

A run takes about as long as a call from Python, so a loop there would keep threads waiting for the GIL.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.chain import State, advance
from mrbma.kernels.jit import inlined, kernel, section
from mrbma.kernels.neighbours import STAR


class Length(NamedTuple):
    """A run takes `batches[0]`, and goes on to `batches[k]` if its best model has passed k of the `marks`."""

    marks: np.ndarray
    batches: np.ndarray


class Runs(NamedTuple):
    """A row for each run. The last two are results."""

    outcome: np.ndarray
    cross: np.ndarray
    joining: np.ndarray
    first_model: np.ndarray
    best: np.ndarray  # the highest log posterior drawn, before any extension
    pips: np.ndarray


@kernel
def rerun(
    state: State,
    rng: np.random.Generator,
    rng_words: np.ndarray,
    first_words: np.ndarray,
    length: Length,
    runs: Runs,
    start: int,
) -> int:
    """Make the runs from `start` on, and return the number reached: short of all if one needs more room.

    `rng_words` is the memory of `rng`, which is set to `first_words` before each run.
    """
    problem, model, _, proposals, _, record = state
    steps, draws = record.steps_per_batch, record.steps_per_batch // record.steps_per_draw
    for run in range(start, len(runs.pips)):
        _copy(runs.outcome[run], problem.outcome)
        _copy(runs.cross[run], problem.cross)
        _copy(runs.joining[run], proposals.joining)
        _copy(runs.first_model[run], model.members)
        _copy(first_words, rng_words)
        model.totals.count = runs.first_model.shape[1]
        done, goal = 0, length.batches[0]
        while done < goal:
            record.tallies[done:goal] = 0
            if advance(state, rng, done * steps, goal * steps) < goal * steps:
                return run
            runs.best[run] = max(record.log_posteriors[: length.batches[0] * draws])
            passed = 0
            for mark in length.marks:
                passed += runs.best[run] > mark
            done, goal = goal, length.batches[passed]
        _average(record.tallies[1 + done // 16 : done], draws, runs.pips[run])
    return len(runs.pips)


@section
def _average(tallies: np.ndarray, per_batch: int, pips: np.ndarray) -> None:
    for exposure in range(len(pips)):
        total = 0.0
        for batch in range(len(tallies)):
            total += tallies[batch, STAR, exposure]
        pips[exposure] = min(total / (len(tallies) * per_batch), 1)


@inlined
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Assigning one array to a slice of another may allocate, which kernels cannot."""
    for place in range(len(source)):
        destination[place] = source[place]
