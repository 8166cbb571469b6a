"""Leave-one-variant-out PIPs by importance sampling, and the variants for which that cannot be trusted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mrbma.analyses.deletion import Deletion, unit_columns
from mrbma.analyses.leave_one_out.overlooked import overlooked_odds, unusual_variants
from mrbma.analyses.leave_one_out.robust_weights import RobustWeigher
from mrbma.analyses.leave_one_out.weights import Weigher
from mrbma.analyses.robust_draws import RobustDraws
from mrbma.model.linkage import exposure_linkage
from mrbma.model.padding import NONE
from mrbma.model.posterior import Robustness
from mrbma.results.fit import Fit
from mrbma.results.membership import membership, not_among
from mrbma.runtime import Mapper, progress_bar, thread_map

_MOST_DRAWS = 4096
_MOST_WEIGHTS = 20_000_000
_BATCHES = 16
# With weights more uneven than this, their estimated error is itself unreliable.
_LEAST_EFFECTIVE_SHARE = 0.5


class _Reweighting(NamedTuple):
    """The last two are by variant."""

    log_weights: np.ndarray  # by draw and variant
    overlooked: np.ndarray  # the odds of models that the draws may have missed
    unusual: np.ndarray


def reweighted_pips(
    fit: Fit, tolerance: float, cores: int, progress: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    """PIPs by variant and exposure, and by variant whether they are in doubt."""
    count, width = fit.data.beta_exposure.shape
    draws = fit.arrays.draws.members.reshape(-1, fit.arrays.draws.members.shape[-1])
    used = np.arange(0, len(draws), -(-len(draws) // min(_MOST_DRAWS, _MOST_WEIGHTS // count)))
    with thread_map(cores) as mapper:
        if robustness := fit.arrays.robustness:
            log_weights, overlooked, unusual = _robust(fit, robustness, used, mapper, progress)
        else:
            log_weights, overlooked, unusual = _classic(fit, draws, used, mapper, progress)
    log_weights -= log_weights.max(axis=0)
    weights = np.exp(log_weights, out=log_weights)
    weights /= weights.mean(axis=0)

    draws = draws[used]
    seen = np.unique(draws[draws != NONE])
    change, error = _change_and_error(membership(draws, width)[:, seen].tocsr(), weights)
    pips = np.tile(fit.arrays.marginals.pip, (count, 1))
    pips[:, seen] = np.clip(pips[:, seen] + change.T, 0, 1)
    even = 1 / np.mean(weights**2, axis=0) >= _LEAST_EFFECTIVE_SHARE
    # The change may take up what the fit's own error leaves of the tolerance, and at least half of it.
    allowed = np.maximum(tolerance - fit.arrays.marginals.mcse[seen, None], tolerance / 2)
    # NaN, which stands for lost precision, fails these tests too.
    return pips, unusual | ~(even & (error <= allowed).all(axis=0) & (overlooked <= tolerance))


def _classic(
    fit: Fit, draws: np.ndarray, used: np.ndarray, mapper: Mapper, progress: bool | None
) -> _Reweighting:
    weigher, top = Weigher(Deletion.classic(fit)), fit.arrays.top_models.members.astype(np.int64)
    overlooked = overlooked_odds(weigher, top[0], top[not_among(top, draws)], mapper, progress)
    models, model_of_draw = np.unique(np.sort(draws[used]), axis=0, return_inverse=True)
    log_weights = _weigh_each(weigher.of_model, models, mapper, progress)[model_of_draw.ravel()]
    return _Reweighting(log_weights, overlooked, unusual_variants(weigher))


def _robust(
    fit: Fit, robustness: Robustness, used: np.ndarray, mapper: Mapper, progress: bool | None
) -> _Reweighting:
    data, draws, directions = fit.data, RobustDraws(fit, robustness), None
    if data.ld is not None:
        directions = unit_columns(
            exposure_linkage(data, with_outcome=True).whiten(np.eye(len(data.variants)))
            / draws.design.valid_sd[:, None]
        )
    log_weights = _weigh_each(RobustWeigher(draws, directions).of_draw, used, mapper, progress)

    # Models that were never drawn are judged with the further unknowns that go with the best one.
    of_best = draws.with_exposures(fit.arrays.top_models.members[0])
    typical = draws.typical_nuisance(of_best)
    weighted = None if directions is None else unit_columns(directions * np.sqrt(typical.weights)[:, None])
    weigher = Weigher(Deletion(draws.design.given(typical), weighted))
    overlooked = overlooked_odds(weigher, draws.usual_members(of_best), draws.members[:0], mapper, progress)

    # A variant of high leverage shapes the columns and their priors, however little weight it has.
    del weigher  # Each is as large as the data.
    unweighted = typical._replace(weights=np.ones(len(data.variants)))
    unusual = unusual_variants(Weigher(Deletion(draws.design.given(unweighted), directions)))
    # A direct effect that spreads by LD is a column, which goes when its variant does.
    spreading = draws.design.variant_of[draws.usual_members(np.arange(len(draws)))]
    unusual[spreading[spreading != NONE]] = True
    return _Reweighting(log_weights, overlooked, unusual)


def _weigh_each(
    weigh: Callable[[Any], np.ndarray],
    models: Sequence[Any] | np.ndarray,
    mapper: Mapper,
    progress: bool | None,
) -> np.ndarray:
    rows = []
    with progress_bar(len(models), "Reweighting", progress, " models") as bar:
        for row in mapper(weigh, models):
            rows.append(row)
            bar.update()
    return np.array(rows)


def _change_and_error(included: csr_array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change in PIP by exposure and variant, and its error by batch means.

    Only the change comes from the draws. Most of their noise cancels in it.
    """
    before, after = included.sum(axis=0)[:, None] / len(weights), included.T @ weights / len(weights)
    squares, batches = np.zeros(after.shape), min(_BATCHES, len(weights))
    for rows in np.array_split(np.arange(len(weights)), batches):
        batch = weights[rows]
        squares += (included[rows].T @ (batch - 1) / len(rows) - after * batch.mean(axis=0) + before) ** 2
    return after - before, np.sqrt(squares / (batches * (batches - 1)))
