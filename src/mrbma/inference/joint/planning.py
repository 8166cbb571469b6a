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
# An exposure is redrawn in every pass if its outcomes come and go together: if their number has this much
# more variance than it would with each on its own. With such an exposure, a round has up to this many passes.
_UNSTEADY, _MOST_PASSES = 1.0, 3
# Further redraws in a pass: for the likely causes together, and for all exposures together.
_REDRAWS_OF_CAUSES, _BLIND_REDRAWS, _MOST_REDRAWS = 0.3, 0.1, 12
# The least chance of a redraw in a pass, while an exposure acts on several outcomes.
REDRAW_WHILE_SHARED = 0.3


class JointPlan(NamedTuple):
    pairs: np.ndarray
    exchanges: np.ndarray  # by pair, the expected number of proposals in a round
    redraws: np.ndarray  # by exposure, the chance of a proposal in a pass
    passes: int  # in a round, over all that ties the outcomes together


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
    unsteadiness, likeliest = np.clip(excess / _UNSTEADY, 0, 1) * is_free, pips.max(axis=0)
    further = _REDRAWS_OF_CAUSES * likeliest / max(likeliest.sum(), 1) + _BLIND_REDRAWS / max(len(free), 1)
    redraws = np.minimum(unsteadiness + further, 1) * is_free
    return JointPlan(
        pairs=np.column_stack([leaders[rows], free[columns]]),
        exchanges=exchanges[rows, columns],
        redraws=redraws * _MOST_REDRAWS / max(redraws.sum(), _MOST_REDRAWS),
        passes=max(int(_MOST_PASSES * unsteadiness.max()), 1),
    )
