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
    focus = free = target.model_prior.free
    if len(free) > 2 * _SMALLEST:
        # Only in focus can a stand-in for a leading exposure be swapped back promptly, so even a rare
        # one would hold the chains up.
        leading = np.argsort(-pip, kind="stable")[: min(np.count_nonzero(pip > 0.3), _SMALLEST)]
        stands_in = _similarity(target, leading, free).max(axis=0, initial=0) > _CORRELATED
        claim = pip[free] * np.where(stands_in, 200, 1)
        count = int(np.clip(np.count_nonzero(claim > least_pip), _SMALLEST, _LARGEST))
        if 1.25 * count < len(free) or len(free) > _LARGEST:
            focus = np.sort(free[np.argsort(-claim, kind="stable")[: whole_lanes(count)]])
    groups = [focus] if pip[free].sum() < _SIZE_FOR_GROUPS else _clusters(target, focus, pip)
    return new_layout(len(pip), groups)


def _similarity(target: Target, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    target.gram.fetch(rows)
    problem = target.problem
    products = problem.gram_rows[np.ix_(problem.row_of[rows], columns)]
    return np.abs(products) / np.sqrt(np.outer(problem.diagonal[rows], problem.diagonal[columns]))


def _clusters(target: Target, focus: np.ndarray, pip: np.ndarray) -> list[np.ndarray]:
    """Each exposure goes with the leader that it resembles most. Small clusters share a group."""
    similarity = _similarity(target, focus, focus)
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
