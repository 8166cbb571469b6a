"""The normalising constant, which turns a model's score into its probability in the whole posterior."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.padding import NONE
from mrbma.model.target import Target
from mrbma.sampler.chains import Chains, Plan

_LEAST_RECAPTURES = 100
_BATCHES, _SETTLING_DRAWS = 24, 32


def fingerprints(members: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each padded model that ignores the order of its members."""
    mixed = (members + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    return (mixed ^ (mixed >> np.uint64(32))).sum(axis=-1)


def log_evidence_by_recapture(keys: np.ndarray, log_posterior: np.ndarray) -> float | None:
    """The known weight of the models in one half of the draws, over their share of the other half.

    `keys` are the draws' fingerprints. None if the halves have too few models in common.
    """
    keys, scores = (np.reshape(np.split(values, 2, axis=1), (2, -1)) for values in (keys, log_posterior))
    highest, weight, recaptures = scores.max(), 0.0, 0
    for half in range(2):
        marked, first = np.unique(keys[half], return_index=True)
        weight += np.exp(scores[half, first] - highest).sum()
        others = np.sort(keys[1 - half])
        recaptures += (others.searchsorted(marked, "right") - others.searchsorted(marked)).sum()
    return highest + np.log(weight * keys.shape[1] / recaptures) if recaptures >= _LEAST_RECAPTURES else None


def log_evidence_by_tilting(
    target: Target, plan: Plan, members: np.ndarray, anchor: list[int], rngs: list[np.random.Generator]
) -> float:
    """For a posterior so diffuse that no model recurs.

    The prior is tilted towards `anchor` in stages until models do recur. The log constant's slope along
    the way is the draws' mean closeness to `anchor`, and its curvature is their variance.
    """
    direction = np.full(len(target.columns) + 1, -1.0)
    direction[anchor], direction[NONE] = 1, 0
    starts = [row[row != NONE].tolist() for row in members[:, -1]]
    closeness, tilt, climbed = direction[members].sum(axis=-1), 0.0, 0.0
    while True:
        rise = 1 / max(closeness.std() / 2, 1)
        tilt += rise
        chains = Chains(target, plan, starts, rngs, _BATCHES, tilt=tilt * direction[:-1])
        chains.run_to(_BATCHES * chains.steps_per_batch)
        starts = chains.positions
        members, log_posterior = (values[:, _SETTLING_DRAWS:] for values in chains.draws())
        before, closeness = closeness, direction[members].sum(axis=-1)
        climbed += (
            rise * (before.mean() + closeness.mean()) / 2 + rise**2 * (before.var() - closeness.var()) / 12
        )
        if (log_evidence := log_evidence_by_recapture(fingerprints(members), log_posterior)) is not None:
            return log_evidence - climbed
