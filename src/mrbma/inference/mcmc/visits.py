"""Holding the chains' visits to the modes against what the modes are known to weigh.

A minor mode can be entered so seldom, and then held so long, that a short run never meets it. The chains then
agree and their errors look small. But the search knows the mode and its score, so its absence can be seen.
"""

from __future__ import annotations

import numpy as np

from mrbma.inference.mcmc.settings import AMPLE_STAY, LEAST_ENTRIES, LEAST_SHARE_OF_DUE
from mrbma.inference.search.modes import Mode, Modes


def unshown_probability(modes: Modes, members: np.ndarray, steps: int) -> np.ndarray:
    """By column, about what its PIP may owe to modes that the chains have entered too seldom.

    `members` has the stored draws, by chain, of a run of so many `steps`.
    """
    ranked, unshown = modes.ranked(), np.zeros(modes.scorer.count)
    ample = min(LEAST_ENTRIES, AMPLE_STAY * members.shape[1] / steps)
    if len(ranked) == 1 or (entries := _entries(ranked, members, len(unshown))).min() >= ample:
        return unshown
    log_weights = np.array([modes.log_weight(mode) for mode in ranked])
    shares = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    # The stored draws are too few to show many entries to a slight mode, however long the run.
    due = np.minimum(ample, LEAST_SHARE_OF_DUE * shares * members[..., 0].size)
    for place in np.flatnonzero(entries < due):
        unshown[list(ranked[place] ^ ranked[shares.argmax()])] += shares[place]
    return unshown


def _entries(modes: list[Mode], members: np.ndarray, count: int) -> np.ndarray:
    """How often a chain came to each mode. A draw belongs to the one from which it differs least."""
    held = np.zeros((count + 1, len(modes)), np.int32)  # The last row is for padding.
    for place, mode in enumerate(modes):
        held[list(mode), place] = 1
    shared = sum(held.take(members[..., slot], axis=0) for slot in range(members.shape[-1]))
    nearest = np.argmin(held.sum(axis=0) - 2 * shared, axis=-1)
    return np.bincount(nearest[:, 1:][np.diff(nearest) != 0], minlength=len(modes))
