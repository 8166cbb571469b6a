"""The joint posterior of a tiny problem, by enumeration, with none of the sampler's algebra.

Every set of exposures, and every value of the robust model's further unknowns, is visited for every outcome.
Given those and the residuals' precision, all the outcomes' associations together are one multivariate normal.
The precision, and how alike the effects are, are integrated by importance sampling from their priors. So
kappa and lam must be above 0.
"""

from itertools import product
from math import factorial, prod

import numpy as np
from scipy import linalg, special, stats

from mrbma.model import joint
from mrbma.model.robust_design import OVERSTATEMENT_PENALTY


def enumerate_jointly(design, samples=1000, seed=0):
    """PIPs (exposure, outcome), the chance of acting on all, and the first two outcomes' mean correlation."""
    states = list(product(*map(_states, design.designs)))
    # Draws from the prior are thinned out where none of a few states could give the data.
    rng = np.random.default_rng(seed)
    precision, likeness = (
        _prior_precisions(design, 6 * samples, rng),
        _prior_likeness(design, 6 * samples, rng),
    )
    covariance = np.linalg.inv(precision)
    few = [states[place] for place in np.linspace(0, len(states) - 1, 10).astype(int)]
    guide = sum(
        (own := _density(design, state, precision, covariance, *likeness)) / own.sum() for state in few
    )
    # The root keeps enough of the draws that suit only other states.
    guide = np.sqrt(guide) / np.sqrt(guide).sum()
    order = np.lexsort([precision[:, 0, 1], np.round(likeness[1][:, 0, 1]), *likeness[0].T])
    kept = order[np.cumsum(guide[order]).searchsorted((np.arange(samples) + 0.5) / samples)]
    drawn = [values[kept] for values in (precision, covariance, *likeness)]
    densities = np.array([_density(design, state, *drawn) for state in states]) / guide[kept]

    patterns = np.array([[acts for acts, *_ in state] for state in states]).transpose(0, 2, 1)
    distinct, which = np.unique(patterns, axis=0, return_inverse=True)
    weights = densities * np.array([prior_of(acts, design) for acts in distinct])[which, None]
    correlation = covariance[kept, 0, 1] / np.sqrt(covariance[kept, 0, 0] * covariance[kept, 1, 1])
    pip = np.average(patterns, axis=0, weights=weights.sum(axis=1))
    on_all = np.average(patterns.all(axis=2), axis=0, weights=weights.sum(axis=1))
    return pip, on_all, np.average(correlation, weights=weights.sum(axis=0))


def _prior_precisions(design, samples, rng):
    """The penalty for overstated errors is applied by rejection."""
    count, first, kept = len(design.designs), design.designs[0], []
    while sum(map(len, kept)) < samples:
        wishart = stats.wishart(design.wishart_degrees, np.eye(count)).rvs(samples, rng)
        tau = rng.gamma(first.kappa / 2, 2 / first.lam, (samples, count))
        scale = np.sqrt(tau / wishart.diagonal(axis1=1, axis2=2))
        precision = wishart * scale[:, :, None] * scale[:, None, :]
        variances = np.linalg.inv(precision).diagonal(axis1=1, axis2=2)
        kept.append(
            precision[rng.random(samples) < np.minimum(variances, 1).prod(axis=1) ** OVERSTATEMENT_PENALTY]
        )
    return np.concatenate(kept)[:samples]


def _prior_likeness(design, samples, rng):
    """Each outcome's scale, and the correlation of two outcomes' effects."""
    count, first = len(design.designs), design.designs[0]
    common = rng.choice(len(first.scales), (samples, 1), p=first.scale_prior)
    offsets = stats.dlaplace(-np.log(joint.OFFSET_RATIO)).rvs((samples, count), rng)
    spread = stats.loguniform(joint.LEAST_SPREAD, 1).rvs((samples, 1), rng)
    signs = rng.choice([-1, 1], (samples, count)) * (rng.random((samples, count)) > joint.UNLIKE)
    loadings = signs * np.sqrt(1 - spread**2)
    correlation = np.where(np.eye(count, dtype=bool), 1, loadings[:, :, None] * loadings[:, None, :])
    return first.scales[np.clip(common + offsets, 0, len(first.scales) - 1)], correlation


def _density(design, state, precision, covariance, scales, correlation):
    """Of the data and the further unknowns, for each precision matrix. `state` is by outcome."""
    _, log_weights, deviations, exposures, others, biases = zip(*state, strict=True)
    outcome = np.repeat(np.arange(len(state)), [len(places) for places in design.places])
    variant, deviation = np.concatenate(design.places), np.concatenate(deviations)
    exposures, tau = np.hstack(exposures), precision.diagonal(axis1=1, axis2=2)
    sd = (scales if design.designs[0].scaled.all() else 1) / np.sqrt(tau)
    # Each part of the covariance is a number for two outcomes, times a matrix by variants.
    parts = [
        (covariance, variant[:, None] == variant),
        (correlation * sd[:, :, None] * sd[:, None, :], exposures.T @ exposures),
        (
            (scales**2 / tau)[:, :, None] * np.eye(len(state)),
            linalg.block_diag(*(each.T @ each for each in others)),
        ),
        (np.eye(len(state)) / tau[:, :, None], linalg.block_diag(*(each.T @ each for each in biases))),
    ]
    blocks = [np.outer(outcome == a, outcome == b) for a, b in product(range(len(state)), repeat=2)]
    factors = np.hstack([by_outcomes.reshape(len(tau), -1) for by_outcomes, _ in parts])
    # With the deviation as a border, the Cholesky factor's last row holds it whitened.
    matrices = np.array([np.pad(block * by_variants, (0, 1)) for _, by_variants in parts for block in blocks])
    matters = matrices.any(axis=(1, 2))
    bordered = np.tensordot(factors[:, matters], matrices[matters], 1)
    bordered[:, -1] = np.append(deviation, 1e9)
    root = np.linalg.cholesky(bordered)
    log_det = 2 * np.log(root.diagonal(axis1=1, axis2=2)[:, :-1]).sum(axis=1)
    return np.exp(sum(log_weights) - (log_det + np.sum(root[:, -1, :-1] ** 2, axis=1)) / 2)


def _states(design):
    """The exposures that act, a log weight, and over √v the deviation, exposures, other columns and bias."""
    kind, further_kinds = design.prior.first, design.prior.kinds[1:]
    # Only one variant may have classes that differ, so that their shares need no integral.
    assert np.count_nonzero(np.ptp(design.variances, axis=0)) <= 1
    classes = range(len(design.variances) if np.ptp(design.variances) else 1)
    further_odds = np.concatenate([[], *(each.inclusion_log_odds for each in further_kinds)])
    assert all(each.count <= 1 for each in further_kinds)
    for held, each in product(product((False, True), repeat=len(design.columns)), classes):
        acts, further = np.split(np.array(held), [kind.count])
        if kind.min_size <= acts.sum() <= kind.max_size and acts[kind.forced].all():
            roots = np.sqrt(design.variances[each])
            columns = design.columns / roots * np.array(held)[:, None]
            yield (
                acts,
                np.log(design.concentration[each] / roots.prod()) + further_odds @ further,
                design.outcome / roots - design.mean @ columns,
                *np.split(columns * design.sigma[:, None], [kind.count]),
                design.bias / roots,
            )


def prior_of(acts, design):
    """The chance of these causes (exposure, outcome), summed over the ways to group the outcomes."""
    free = design.inclusion > 0
    return sum(
        prod(
            joint.NEW_GROUP_WEIGHT * factorial(len(group) - 1) * _in_one_group(acts[free][:, group], design)
            for group in groups
        )
        for groups in _partitions(list(range(acts.shape[1])))
    )


def _partitions(items):
    if not items:
        yield []
        return
    for rest in _partitions(items[1:]):
        yield [items[:1], *rest]
        for place in range(len(rest)):
            yield [*rest[:place], items[:1] + rest[place], *rest[place + 1 :]]


def _in_one_group(acts, design, points=60):
    """By the midpoint rule over the quantiles of the group's rate and sharing."""
    middles, (a, b) = (np.arange(points) + 0.5) / points, joint.REACH
    rate = stats.beta(*design.rate_prior).ppf(middles) if design.rate_prior else np.ones(1)
    chance, reach = rate[:, None, None] * design.inclusion[design.inclusion > 0], a / (a + b)
    shared = middles[:, None] * np.minimum(chance / reach, (1 - chance) / (1 - reach))
    alone, acted_on, spared = (chance - shared * reach) / (1 - shared), acts.sum(axis=1), (~acts).sum(axis=1)
    if_shared = special.beta(a + acted_on, b + spared) / special.beta(a, b)
    return (shared * if_shared + (1 - shared) * alone**acted_on * (1 - alone) ** spared).prod(axis=-1).mean()
