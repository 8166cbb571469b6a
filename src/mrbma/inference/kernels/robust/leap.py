"""A move that proposes the members, θ, b, τ and the shares all at once, with the classes summed out.

The classes hold the other unknowns to what they were drawn under. So a chain can creep between few direct
effects with a wide scatter and many with a narrow one, or never leave a model that has outliers of its own.
A *leap* goes to the neighbourhood of any draw from an earlier run. It is an independence Metropolis step,
whose proposal is an even mixture with one part for each such draw. `robust/leaps.py` makes those.
"""

from __future__ import annotations

from typing import cast

import numpy as np

from mrbma.inference.kernels.compiler import LANES, exp, inlined, load, log, repeat, routine, store, total
from mrbma.inference.kernels.factor import Model, holds
from mrbma.inference.kernels.moments import Moments
from mrbma.inference.kernels.robust.state import Leaps, Robust
from mrbma.inference.kernels.robust.unknowns import class_densities, log_density_of_tau, subtract_fit
from mrbma.inference.kernels.steps import ACCEPTED, PROPOSED
from mrbma.inference.kernels.variates import gamma, log_sum, normal

# Rows of `Leaps.points` and `Leaps.shares`. Not plain ints, for the same reason as NONE.
_PRESENT, _PROPOSED = cast("list[int]", np.arange(2))


@inlined
def leap(robust: Robust, moments: Moments, model: Model, rng: np.random.Generator) -> None:
    """Make one proposal. θ and b must have been drawn, and the classes must be drawn next."""
    leaps, residuals = robust.leaps, robust.residuals
    present = _note_present(robust, model)
    if present == len(leaps.sizes):
        return  # No leap could lead back here.
    part = int(rng.random() * len(leaps.sizes))
    log_tau = _propose(leaps, part, len(residuals.bias), rng)
    size, point = leaps.sizes[part], leaps.points[_PROPOSED]
    bias = point[size : size + len(residuals.bias)]
    subtract_fit(robust.fixed, leaps.members[part, :size], point, bias, leaps.residuals)
    gain = _log_weight(robust, part, _PROPOSED, log_tau, leaps.residuals)
    gain -= _log_weight(robust, present, _PRESENT, -log(moments.noise.variance), residuals.values)
    leaps.counts[PROPOSED] += 1
    if not log(1 - rng.random()) < gain:
        return

    leaps.counts[ACCEPTED] += 1
    model.totals.count, moments.noise.variance = size, exp(-log_tau)
    for slot in range(size):
        model.members[slot], residuals.effects[slot] = leaps.members[part, slot], point[slot]
    for direction, value in enumerate(bias):
        residuals.bias[direction] = value
    for kind, share in enumerate(leaps.shares[_PROPOSED]):
        robust.unknowns.shares[kind] = share
    for i in range(0, len(residuals.values), LANES):
        store(residuals.values, i, load(leaps.residuals, i))


@inlined
def _note_present(robust: Robust, model: Model) -> int:
    """Lay the present state out as the first part with its members does, and return that part."""
    leaps, size = robust.leaps, model.totals.count
    for part in range(len(leaps.sizes)):
        is_same = leaps.sizes[part] == size
        for place in range(leaps.sizes[part]):
            is_same = is_same and holds(model, leaps.members[part, place])
        if is_same:
            for place in range(size):
                for slot in range(size):
                    if model.members[slot] == leaps.members[part, place]:
                        leaps.points[_PRESENT, place] = robust.residuals.effects[slot]
            for direction, value in enumerate(robust.residuals.bias):
                leaps.points[_PRESENT, size + direction] = value
            for kind, share in enumerate(robust.unknowns.shares):
                leaps.shares[_PRESENT, kind] = share
            return part
    return len(leaps.sizes)


@inlined
def _propose(leaps: Leaps, part: int, directions: int, rng: np.random.Generator) -> float:
    """Draw from one part of the mixture. Returns log τ."""
    for kind, concentration in enumerate(leaps.concentration[part]):
        leaps.shares[_PROPOSED, kind] = gamma(rng, concentration) + 1e-300
    log_tau = leaps.log_tau[part] + leaps.log_tau_sd * normal(rng)
    point, root, count = leaps.points[_PROPOSED], leaps.root[part], leaps.sizes[part] + directions
    for a in range(count - 1, -1, -1):
        value = exp(-0.5 * log_tau) * normal(rng)
        for b in range(a + 1, count):
            value -= root[a, b] * (point[b] - leaps.centre[part, b])
        point[a] = leaps.centre[part, a] + value / root[a, a]
    return log_tau


@routine
def _log_weight(robust: Robust, part: int, which: int, log_tau: float, residuals: np.ndarray) -> float:
    """The log posterior over the log proposal, for a point with the members of `part`.

    Both leave out the normal densities' factors of τ / 2π, and both are densities of log τ and log shares.
    """
    fixed, leaps, tau = robust.fixed, robust.leaps, exp(log_tau)
    point, shares, size = leaps.points[which], leaps.shares[which], leaps.sizes[part]
    whole = 0.0
    for share in shares:
        whole += share
    log_posterior, squares = leaps.log_prior[part], fixed.lam
    for kind in range(len(shares)):
        shares[kind] /= whole
        leaps.log_shares[kind] = log(shares[kind])
        log_posterior += fixed.concentration[kind] * leaps.log_shares[kind]
    for slot, column in enumerate(leaps.members[part, :size]):
        sigma = fixed.sigma[column] * (
            fixed.scales[robust.unknowns.scale[0]] if fixed.scaled[column] else 1.0
        )
        squares += ((point[slot] - fixed.mean[column]) / sigma) ** 2
        log_posterior -= log(sigma)
    for direction in range(len(fixed.bias)):
        squares += point[size + direction] ** 2
    log_posterior += log_density_of_tau(log_tau, len(robust.unknowns.classes) + fixed.kappa, squares)

    log_likelihood = repeat(0.0)
    for start in range(0, len(residuals), LANES):
        density, _, log_factor = class_densities(robust, shares, load(residuals, start), start, np.sqrt(tau))
        log_likelihood += log(density) + log_factor
    return log_posterior + total(log_likelihood) - _log_proposal(leaps, part, point, log_tau, len(fixed.bias))


@inlined
def _log_proposal(leaps: Leaps, like: int, point: np.ndarray, log_tau: float, directions: int) -> float:
    """Summed over the parts that have the same members as `like`."""
    result, count, tau = -np.inf, leaps.sizes[like] + directions, exp(log_tau)
    for part in range(len(leaps.sizes)):
        if leaps.model_of[part] != leaps.model_of[like]:
            continue
        own = leaps.log_constant[part] - 0.5 * ((log_tau - leaps.log_tau[part]) / leaps.log_tau_sd) ** 2
        for kind, log_share in enumerate(leaps.log_shares):
            own += leaps.concentration[part, kind] * log_share
        for a in range(count):
            standard = 0.0
            for b in range(a, count):
                standard += leaps.root[part, a, b] * (point[b] - leaps.centre[part, b])
            own -= 0.5 * tau * standard * standard
        result = log_sum(result, own)
    return result
