"""The normalising constant, which turns a model's score into its probability in the whole posterior."""

from __future__ import annotations

import numpy as np

from mrbma.model.posterior import NONE
from mrbma.model.target import Target
from mrbma.sampler.chains import Chains, Plan

_LEAST_RECAPTURES = 100


def fingerprints(members: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each padded model that ignores the order of its members."""
    mixed = (members + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    return (mixed ^ (mixed >> np.uint64(32))).sum(axis=-1)


def log_evidence_by_recapture(members: np.ndarray, log_posterior: np.ndarray) -> float | None:
    """The known weight of the models in one half of the draws, over their share of the other half.

    None if the halves have too few models in common.
    """
    keys, scores = fingerprints(members).reshape(2, -1), log_posterior.reshape(2, -1)
    highest, weight, recaptures = scores.max(), 0.0, 0
    for half in range(2):
        marked, first = np.unique(keys[half], return_index=True)
        weight += np.exp(scores[half, first] - highest).sum()
        recaptures += np.isin(keys[1 - half], marked).sum()
    return highest + np.log(weight * keys.shape[1] / recaptures) if recaptures >= _LEAST_RECAPTURES else None


def log_evidence_by_stepping_stones(
    target: Target, plan: Plan, members: np.ndarray, anchor: list[int], rngs: list[np.random.Generator]
) -> float:
    """For a posterior so diffuse that no model recurs.

    The prior is tilted towards `anchor` in stages until models do recur. Each stage's draws give the
    ratio of the next stage's constant to its own.
    """
    direction = np.full(len(target.columns) + 1, -1.0)
    direction[anchor], direction[NONE] = 1, 0
    starts = [row[row != NONE].tolist() for row in members[:, -1]]
    tilt = log_ratio = 0.0
    while True:
        closeness = direction[members].sum(axis=-1)
        rise = min(0.7 / (closeness.std() + 1e-9), 1.0)
        log_ratio += np.logaddexp.reduce(rise * closeness, axis=None) - np.log(closeness.size)
        tilt += rise
        chains = Chains(target, plan, starts, rngs, 40, tilt=tilt * direction[:-1])
        chains.run_to(40 * chains.steps_per_batch)
        starts = chains.positions
        members, log_posterior = (values[:, 16:] for values in chains.draws())
        if (log_evidence := log_evidence_by_recapture(members, log_posterior)) is not None:
            return log_evidence - log_ratio
