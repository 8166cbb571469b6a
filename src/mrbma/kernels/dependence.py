"""Groups of exposures that nearly cancel, and so can act jointly while no part of the group does."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.jit import kernel
from mrbma.kernels.score import Problem


@kernel
def explain_exposures(
    problem: Problem,
    anchors: np.ndarray,
    residual_cross: np.ndarray,
    threshold: float,
    scratch: np.ndarray,
    groups: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Regress each anchor on other exposures, choosing them one at a time while any explains enough.

    `groups` receives the anchor and its partners, and `gains` the fall in the residual sum of squares
    from the part of the anchor that they leave over. Only exposures with a cached row can be partners.
    """
    count, most = len(problem.cross), groups.shape[1] - 1
    pivots, crosses = scratch[most], scratch[most + 1]
    for place in range(len(anchors)):
        anchor, group = anchors[place], groups[place]
        group[0] = anchor
        own = problem.gram_rows[problem.row_of[anchor]]
        for j in range(count):
            pivots[j], crosses[j] = problem.diagonal[j] if problem.row_of[j] >= 0 else np.inf, own[j]
        pivots[anchor] = np.inf
        left, left_cross = problem.diagonal[anchor], residual_cross[anchor]
        for step in range(most):
            partner, explained = -1, threshold * left
            for j in range(count):
                if crosses[j] * crosses[j] > explained * pivots[j]:
                    partner, explained = j, crosses[j] * crosses[j] / pivots[j]
            if partner < 0:
                break
            group[step + 1] = partner
            row, cached = scratch[step], problem.gram_rows[problem.row_of[partner]]
            scale, rotated = 1 / np.sqrt(pivots[partner]), residual_cross[partner]
            for j in range(count):
                row[j] = cached[j] * scale
            for earlier in range(step):
                weight = scratch[earlier, partner]
                rotated -= weight * scratch[most + 2, earlier]
                for j in range(count):
                    row[j] -= weight * scale * scratch[earlier, j]
            scratch[most + 2, step] = rotated * scale
            weight = crosses[partner] * scale
            for j in range(count):
                pivots[j] = max(pivots[j] - row[j] * row[j], 1.0)
                crosses[j] -= weight * row[j]
            pivots[partner] = np.inf
            left, left_cross = max(left - weight * weight, 1.0), left_cross - weight * rotated * scale
            gains[place] = max(gains[place], left_cross * left_cross / left)
