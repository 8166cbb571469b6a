"""The exposures that the chains tally as they run. The rest are tallied afterwards, on the stored draws."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.lanes import LANES, whole_lanes
from mrbma.kernels.neighbours import Layout, new_layout
from mrbma.model.target import Target

_SMALLEST, _LARGEST = 64, 1024
# In models this large, a star over all exposures costs more and is noisier than one for each cluster.
_SIZE_FOR_GROUPS = 12
_CORRELATED = 0.4


def choose_layout(target: Target, pip: np.ndarray, least_pip: float) -> Layout:
    free = target.model_prior.free
    count = int(np.clip(np.count_nonzero(pip[free] > least_pip), _SMALLEST, _LARGEST))
    if 2 * count >= len(free) and len(free) <= _LARGEST:
        count = len(free)
    focus = np.sort(free[np.argsort(-pip[free], kind="stable")[: whole_lanes(count)]])
    return new_layout(
        len(pip), [focus] if pip[free].sum() < _SIZE_FOR_GROUPS else _clusters(target, focus, pip)
    )


def _clusters(target: Target, focus: np.ndarray, pip: np.ndarray) -> list[np.ndarray]:
    """Each exposure goes with the leader that it resembles most. Small clusters share a group."""
    target.gram.fetch(focus)
    problem = target.problem
    scale = np.sqrt(problem.diagonal[focus])
    similarity = np.abs(problem.gram_rows[np.ix_(problem.row_of[focus], focus)]) / np.outer(scale, scale)
    leaders, claimed = [], np.zeros(len(focus), bool)
    for candidate in np.argsort(-pip[focus], kind="stable"):
        if not claimed[candidate]:
            leaders.append(candidate)
            claimed |= similarity[candidate] > _CORRELATED
    leader_of = similarity[leaders].argmax(axis=0)
    groups = [focus[:0]]
    for cluster in sorted((focus[leader_of == leader] for leader in np.unique(leader_of)), key=len):
        if len(groups[-1]) + len(cluster) <= LANES or not len(groups[-1]):
            groups[-1] = np.append(groups[-1], cluster)
        else:
            groups.append(cluster)
    return groups
