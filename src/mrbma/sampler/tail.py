"""Estimates for the many improbable exposures outside the chains' focus."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mrbma.kernels.neighbours import TALLY_ROWS
from mrbma.model.neighbourhood import tally_everything
from mrbma.model.target import Target
from mrbma.sampler.chains import Chains
from mrbma.sampler.estimates import Estimate, blend, mean_and_error


def extend_to_all(target: Target, chains: Chains, focused: Estimate, tolerance: float) -> Estimate:
    """Add the exposures outside the focus, tallied on as few of the stored draws as they need."""
    prior, focus, count = target.model_prior, chains.plan.focus, len(target.columns)
    estimate = Estimate(np.ones(count), np.zeros(count), np.ones((TALLY_ROWS, count)))
    rest = np.setdiff1d(prior.free, focus, assume_unique=True)
    if len(rest):
        for tallies in _tallies_of_more_and_more(target, chains.draws()[0]):
            pip, error = mean_and_error(blend(tallies[None][..., rest]))
            if (
                error.max() <= tolerance / 2
                and error @ error <= max(focused.error @ focused.error, tolerance**2) / 2
            ):
                break
        estimate.pip[rest], estimate.error[rest] = np.clip(pip, 0, 1), error
        estimate.tally[:] = tallies.mean(axis=0)
    for whole, part in zip(estimate, focused, strict=True):
        whole[..., focus] = part
    return estimate


def _tallies_of_more_and_more(target: Target, members: np.ndarray) -> Iterator[np.ndarray]:
    """Mean tallies for 16 stretches of the draws, from evenly spread subsets that double in size."""
    models = members.reshape(-1, members.shape[-1])
    groups = min(16, len(models))
    stretches = models[len(models) % groups :].reshape(groups, -1, models.shape[1])
    stride = 2 ** max(0, int(np.log2(stretches.shape[1] / 16)))
    tallies = tally_everything(target, stretches[:, ::stride])
    yield tallies
    while stride > 1:
        tallies = (tallies + tally_everything(target, stretches[:, stride // 2 :: stride])) / 2
        stride //= 2
        yield tallies
