"""How often to make each of the moves that concern several outcomes. Everything here affects only speed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.scorer import Scorer
from mrbma.model.joint import reach_shares

# In a round, a shared cause has this chance of an exchange with each of so many exposures that resemble it
# most. Two that are seen to come and go have up to one more.
_BLIND_EXCHANGES, _NEIGHBOURS = 0.05, 6
_LEAST_SIMILARITY, _MOST_SHARED = 0.4, 64
# A round makes this many passes over what ties the outcomes together. Three cost about as much as the turns.
PASSES = 3
# An exposure is redrawn in every pass if its outcomes come and go together: if their number has this much
# more variance than it would with each on its own.
_UNSTEADY = 1.0
# Further redraws in a pass: for each certain cause of any outcome, and for all exposures together.
_REDRAWS_OF_CAUSE, _BLIND_REDRAWS, _MOST_REDRAWS = 0.03, 0.3, 12
# The least chance of a redraw in a pass, while an exposure acts on several outcomes.
REDRAW_WHILE_SHARED = 0.5


class JointPlan(NamedTuple):
    pairs: np.ndarray
    exchanges: np.ndarray  # by pair, the expected number of proposals in a round
    redraws: np.ndarray  # by exposure, the chance of a proposal in a pass


def plan_joint_moves(members: list[np.ndarray], is_free: np.ndarray, scorer: Scorer) -> JointPlan:
    """From each outcome's models in the last run. `scorer` tells which exposures resemble each other."""
    shares, free = reach_shares(members, len(is_free)) * is_free[:, None], np.flatnonzero(is_free)
    shared = np.minimum(shares[:, 2:].sum(axis=1), 1)
    leaders = np.argsort(-shared, kind="stable")[: min(np.count_nonzero(shared), _MOST_SHARED)]
    similarity = scorer.similarity(leaders, free) * (leaders[:, None] != free)
    is_near = np.argsort(np.argsort(-similarity, axis=1, kind="stable"), axis=1) < _NEIGHBOURS
    doubt = np.sqrt(shared * (1 - shared))
    exchanges = _BLIND_EXCHANGES * shared[leaders, None] ** 2 * is_near + 2 * np.outer(
        doubt[leaders], doubt[free]
    )
    rows, columns = np.nonzero(exchanges * (similarity > _LEAST_SIMILARITY))

    reach = np.arange(shares.shape[1])
    pips = np.array([reach_shares([own], len(is_free))[:, 1] for own in members])
    excess = shares @ reach**2 - (shares @ reach) ** 2 - (pips * (1 - pips)).sum(axis=0)
    redraws = np.maximum(excess, 0) / _UNSTEADY + _REDRAWS_OF_CAUSE * np.sqrt(pips.max(axis=0))
    redraws = np.minimum(redraws + _BLIND_REDRAWS / max(len(free), 1), 1) * is_free
    redraws *= _MOST_REDRAWS / max(redraws.sum(), _MOST_REDRAWS)
    return JointPlan(np.column_stack([leaders[rows], free[columns]]), exchanges[rows, columns], redraws)
