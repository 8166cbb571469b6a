"""Whether draws can be trusted. The sampler stops by this rule, and the convergence report explains it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.padding import NONE

RHAT_LIMIT = 1.01
LEAST_DRAWS = 100


class Agreement(NamedTuple):
    """Split R-hat: NaN for what never varied, and infinite where chains are stuck at different values."""

    inclusion: np.ndarray
    size: float
    log_posterior: float
    draws: int

    @property
    def worst(self) -> float:
        return np.fmax.reduce(np.append(self.inclusion, [self.size, self.log_posterior, 1.0]))

    @property
    def holds(self) -> bool:
        return bool(self.draws >= LEAST_DRAWS and self.worst <= RHAT_LIMIT)


def halves(values: np.ndarray) -> np.ndarray:
    """Each chain's first and second half as chains of their own."""
    return values.reshape(2 * len(values), -1, *values.shape[2:])


def without_rounding_noise(log_posterior: np.ndarray) -> np.ndarray:
    """So that chains resting in one model do not seem to differ."""
    return np.round(log_posterior - log_posterior.max(), 4)


def assess(members: np.ndarray, log_posterior: np.ndarray, exposures: int) -> Agreement:
    """Works on the sparse draws, so it costs next to nothing for an exposure that was never drawn."""
    members = halves(members)
    length = members.shape[1]
    shares = np.array([np.bincount(half[half != NONE], minlength=exposures) for half in members]) / length
    series = np.stack([(members != NONE).sum(axis=2), halves(without_rounding_noise(log_posterior))], axis=-1)
    means = np.hstack([shares, series.mean(axis=1)])
    variances = np.hstack([shares * (1 - shares), series.var(axis=1)])
    within = variances.mean(axis=0) * length / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.sqrt(means.var(axis=0, ddof=1) / within + (length - 1) / length)
    return Agreement(rhat[:-2], rhat[-2], rhat[-1], 2 * length)
