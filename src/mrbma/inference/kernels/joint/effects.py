"""The prior that ties the outcomes' effects together. `model/joint.py` states it.

Each exposure's common effect is integrated out. What the effects that are counted say of it is kept as two
totals, from which the prior of one more effect follows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import inlined, log, record_type, routine
from mrbma.model.padding import NONE

COMMON = record_type([("level", np.int64), ("spread", float)])


class Likeness(NamedTuple):
    """How alike the outcomes' effects are. Rows by column have room for any outcome's rivals."""

    common: Any  # a `COMMON` record: the place of the common scale among `scales`, and the spread
    offsets: np.ndarray  # by outcome: the place of its scale, less that of the common one
    signs: np.ndarray  # by outcome: 1, -1 or 0
    weights: np.ndarray  # by column: the precision that the effects add to its common effect's
    pulls: np.ndarray  # by column: the common effect's mean, times its precision
    precision: np.ndarray  # the same array as `Errors.precision`
    # The prior.
    exposures: int
    scales: np.ndarray
    log_scale_prior: np.ndarray
    log_offset_ratio: float
    log_sign_prior: np.ndarray  # by the sign's size
    least_spread: float


class Effects(NamedTuple):
    """One outcome's latest effects, and by column their prior in a fit of its own."""

    outcome: int
    members: np.ndarray
    values: np.ndarray
    mean: np.ndarray
    sigma: np.ndarray
    scaled: np.ndarray


@inlined
def scale_level(likeness: Likeness, outcome: int) -> int:
    """The place of an outcome's scale."""
    return min(max(likeness.common.level + likeness.offsets[outcome], 0), len(likeness.scales) - 1)


@inlined
def own_sigma(likeness: Likeness, own: Effects, column: int) -> float:
    """The prior standard deviation of an effect taken alone, where τ is 1."""
    scale = likeness.scales[scale_level(likeness, own.outcome)]
    return own.sigma[column] * (scale if own.scaled[column] else 1.0)


@inlined
def own_sd(likeness: Likeness, own: Effects, column: int) -> float:
    """The unit of a standardised effect."""
    return own_sigma(likeness, own, column) / np.sqrt(likeness.precision[own.outcome, own.outcome])


@inlined
def loading_of(likeness: Likeness, outcome: int) -> tuple[float, float]:
    """A standardised effect is this loading times the common effect, plus noise of this variance."""
    variance = min(likeness.common.spread, 1.0) ** 2 if likeness.signs[outcome] else 1.0
    return likeness.signs[outcome] * np.sqrt(1 - variance), variance


@inlined
def expected(likeness: Likeness, column: int, loading: float, variance: float) -> tuple[float, float]:
    """The mean and variance of one more standardised effect, from those of `loading_of`."""
    share = loading / (1 + likeness.weights[column])
    return share * likeness.pulls[column], variance + share * loading


@routine
def count_effect(likeness: Likeness, own: Effects, column: int, effect: float, direction: float) -> float:
    """Add an effect to the totals, or with a `direction` of -1 take it out.

    Returns the change in the log prior density of the effects that are counted.
    """
    sd, (loading, variance) = own_sd(likeness, own, column), loading_of(likeness, own.outcome)
    standard = (effect - own.mean[column]) / sd
    if direction < 0:
        _add_to_totals(likeness, column, standard, -loading / variance, loading)
    centre, doubt = expected(likeness, column, loading, variance)
    if direction > 0:
        _add_to_totals(likeness, column, standard, loading / variance, loading)
    return -0.5 * direction * ((standard - centre) ** 2 / doubt + log(doubt) + 2 * log(sd))


@inlined
def _add_to_totals(likeness: Likeness, column: int, standard: float, weight: float, loading: float) -> None:
    """Each outcome has its own rivals, so their effects say nothing of another outcome's."""
    if column < likeness.exposures:
        likeness.weights[column] += weight * loading
        likeness.pulls[column] += weight * standard


@routine
def count_effects(likeness: Likeness, own: Effects, direction: float) -> float:
    """`count_effect`, for all of an outcome's."""
    change, slot = 0.0, 0
    while own.members[slot] != NONE:
        change += count_effect(likeness, own, own.members[slot], own.values[slot], direction)
        slot += 1
    return change


@routine
def effect_of(own: Effects, column: int) -> float:
    """0 for a column that is not in the model."""
    effect = 0.0
    for slot, member in enumerate(own.members):
        effect += own.values[slot] if member == column else 0.0
    return effect
