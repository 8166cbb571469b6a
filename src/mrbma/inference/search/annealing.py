"""Many similar causes: none is worth adding to a small model, but each earns its place in a large one.

So this starts from a model that is too full, and that leaves almost no residual. Each effect has a prior
variance of its own, which is re-estimated from the fit (Tipping, Journal of Machine Learning Research 1:211,
2001). The weakest columns leave in stages, and the residual precision falls as they do.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from mrbma.inference.costs import product_cost, tally_cost
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.modes import Modes
from mrbma.inference.search.settings import DEPTH, REACH_PER_MEMBER

# The share of the outcome's sum of squares that a model with more columns than variants is taken to leave.
_LEFT_BY_FULL_MODEL = 0.01
# Annealing stops at this many columns for each variant, or for each column that it began with.
_LAST_SHARE = 0.5
_FEW_PER_VARIANT = 2
# A slow try also swaps in a model with about this many columns for each variant: above the most that can
# be found among many, and below the number that would fit by chance.
_OVER_FULL = (0.2, 0.35)
# A later try draws the first variances with this spread in their logarithms.
_JITTER = 1.0
# Relative to a column of unit length. It keeps duplicates from making a matrix singular.
_RIDGE = 1e-10
# The first stage may take this many multiplications, or the slow one this many times more.
_MOST_PRODUCTS, _MORE_WHEN_SLOW = 2e8, 10
# A climb that costs less than this is made however hopeless it looks.
_CHEAP_CLIMB, _CHEAP_WHEN_SLOW = 3e5, 1e8


def anneal(modes: Modes, residual: np.ndarray, pace: float, rng: np.random.Generator | None = None) -> None:
    """Climb from the best model on the way down. `residual` is the best mode's. A slow try has `rng`."""
    scorer, variants = modes.scorer, len(residual)
    moments = scorer.moments
    lengths = np.sqrt(moments.diagonal)
    promise = np.abs(scorer.design.columns @ residual) / lengths
    promise[modes.listed(modes.best)] = np.inf
    pool = np.argsort(-promise, kind="stable")[: _pool_size(variants, slow=rng is not None)]
    if not modes.afford(product_cost(_products(variants, len(pool))) / (1 - pace)):
        return
    variances = np.exp(_JITTER * rng.standard_normal(len(pool))) if rng else np.ones(len(pool))
    kept = _thin_out(scorer, pool, variances / variances.sum(), pace)
    members, score = _best_leading(modes, pool[kept])
    # Chance alone gives a peak among many columns, far below the best mode and slow to climb down from.
    within_reach = score > modes.heights[modes.best] - DEPTH - REACH_PER_MEMBER * len(members)
    climbing = len(members) * tally_cost(len(members), scorer.everything)
    if within_reach or climbing < (_CHEAP_WHEN_SLOW if rng else _CHEAP_CLIMB):
        modes.climb_from(members)
    if rng and climbing < _CHEAP_WHEN_SLOW:
        modes.swap_from(pool[kept][: int(variants * rng.uniform(*_OVER_FULL))].tolist())


def _products(variants: int, columns: int) -> float:
    return float(min(variants, columns) ** 2 * max(variants, columns))


def _pool_size(variants: int, slow: bool) -> int:
    most = _MOST_PRODUCTS * (_MORE_WHEN_SLOW if slow else 1)
    return int(max(most / variants**2, np.sqrt(most / variants)))


def _thin_out(scorer: Scorer, pool: np.ndarray, variances: np.ndarray, pace: float) -> np.ndarray:
    """Places in `pool`, with the columns that stayed longest first, and among those the strongest."""
    moments, gram = scorer.moments, None
    outcome, lengths = moments.outcome, np.sqrt(moments.diagonal)
    count, variants = len(pool), len(outcome)
    order, noise = np.arange(count), _LEFT_BY_FULL_MODEL / variants
    last = int(np.ceil(_LAST_SHARE * min(count, variants)))
    while True:
        present = pool[order[:count]]
        # With V the covariance of the outcome, `fit` is x′V⁻¹y and `information` is x′V⁻¹x for each column.
        if count > variants:
            units = scorer.design.columns[present] / lengths[present, None]
            root = _inverse_root((units.T * variances) @ units + noise * np.eye(variants))
            whitened = units @ root
            fit, information = whitened @ (outcome @ root), np.einsum("ij,ij->i", whitened, whitened)
            effects, shrunk = variances * fit, 1 - variances * information
        else:
            if gram is None:
                gram = scorer.gram.among(present) / np.outer(lengths[present], lengths[present])
            ridge, cross = noise / variances + _RIDGE, moments.cross[present] / lengths[present]
            root = _inverse_root(gram + np.diag(ridge))
            effects, shrunk = root @ (cross @ root), np.einsum("ij,ij->i", root, root) * ridge
            noise = max(outcome @ outcome - effects @ cross, _RIDGE) / variants
        shrunk = np.clip(shrunk, _RIDGE, 1 - _RIDGE)
        ranked = np.argsort(-(effects**2) / (variances * shrunk), kind="stable")
        order[:count] = order[ranked]
        if count <= last:
            return order
        count = max(int(count * pace), last)
        kept = ranked[:count]
        variances = np.maximum(effects**2 / (1 - shrunk), _RIDGE**2)[kept]
        gram = None if gram is None else gram[np.ix_(kept, kept)]


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The R for which RR′ is the inverse. It takes less than half as long as the inverse itself."""
    return lapack.dtrtri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0]


def _best_leading(modes: Modes, ranked: np.ndarray) -> tuple[list[int], float]:
    """The best model made of the first so many `ranked` columns. One Cholesky factor scores them all."""
    scorer, prior, moments = modes.scorer, modes.scorer.prior, modes.scorer.moments
    ranked = np.append(prior.forced, ranked[~np.isin(ranked, prior.forced)])
    # Among many more columns than variants, any large set fits by chance.
    variants = len(moments.outcome)
    ranked = ranked[
        : max(
            variants + 1 if len(ranked) <= _FEW_PER_VARIANT * variants else int(_LAST_SHARE * variants),
            prior.min_size,
        )
    ]
    precision = scorer.gram.among(ranked)
    np.fill_diagonal(precision, moments.diagonal[ranked] * (1 + _RIDGE))
    bordered = np.block(
        [[precision, moments.b[ranked, None]], [moments.b[ranked], 2 + moments.mean @ moments.mean]]
    )
    factor = np.linalg.cholesky(bordered)
    rss = 1 + np.cumsum(moments.mean[ranked] ** 2 - factor[-1, :-1] ** 2)
    log_det = 2 * np.cumsum(np.log(factor.diagonal()[:-1]))
    log_bf = -log_det / 2 - moments.noise.degrees / 2 * np.log(np.maximum(rss, _RIDGE))
    sizes = np.cumsum(prior.kind[ranked] == np.arange(len(prior.kinds))[:, None], axis=1)
    scores = (
        log_bf
        + np.cumsum(prior.log_odds[ranked])
        + np.take_along_axis(prior.log_size, sizes, axis=1).sum(axis=0)
    )
    # Small models are the plain climb's concern. The peak that matters here lies past the deepest valley.
    rise = np.nan_to_num(
        scores - np.minimum.accumulate(np.where(np.isfinite(scores), scores, np.inf)), nan=-np.inf
    )
    last = rise.argmax() if rise.max() > 0 else scores.argmax()
    return ranked[: last + 1].tolist(), scores[last]
