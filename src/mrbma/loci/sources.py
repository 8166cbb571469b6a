"""All that can act on the outcome at a locus, but for single variants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.loci.finemapping import Signals
from mrbma.loci.locus import Locus
from mrbma.loci.terms import EXPOSURE, LEAST_FACTOR, SIDE

# Signals of one exposure may stand in for one missing variant if their leads are this well correlated.
# In simulations the chance of that grows about as the correlation does, so it is the group's weight. The
# missing variant then has a side effect as often as any other QTL.
_LINKED = 0.15
# An exposure whose largest z-score is below this has no signal to speak of.
_LEAST_STRENGTH = 4.5


class Sources(NamedTuple):
    """By source, in the order of the kinds."""

    kind: np.ndarray
    weight: np.ndarray  # what its kind's prior odds are multiplied by
    unit: np.ndarray  # what `SIZES` are multiplied by, to give its effect
    holds: np.ndarray  # source, signal


def list_sources(
    locus: Locus, signals: Signals, gene_of: np.ndarray, weights: np.ndarray, usual_strength: float
) -> Sources:
    """A gene's prior odds, and those of side effects at its signals, are shared out among its exposures."""
    exposures, count = len(gene_of), len(signals.lead)
    own = signals.exposure == np.arange(exposures)[:, None]
    ld = locus.ld(signals.lead, signals.lead)
    is_likely = signals.presence > 0.5
    links = np.abs(ld) * (own[signals.exposure] & is_likely & is_likely[:, None])
    linked = _linked_groups(links > _LINKED)
    np.fill_diagonal(links, 0)
    holds = np.concatenate([own, np.eye(count, dtype=bool), linked])
    kind = np.repeat([EXPOSURE, SIDE], [exposures, count + len(linked)])

    share = 1 / np.bincount(gene_of)[gene_of]
    signal_weight = share[signals.exposure] * signals.presence
    group_weight = np.max(linked * signal_weight * links.max(axis=1, initial=0), axis=1, initial=0)
    weight = np.concatenate([share * weights, signal_weight, group_weight])

    # A side effect is weighed as if its signals were real, since its weight has the doubt about that.
    presence = np.where(kind[:, None] == SIDE, 1, signals.presence)
    length = combined_z(holds * presence * signals.lead_effect, ld)
    unit = 1 / np.where(length == 0, 1, length)
    strength = combined_z(own * (signals.presence * signals.lead_strength), ld)
    unit[:exposures] *= np.maximum(strength / usual_strength, LEAST_FACTOR)
    return Sources(kind, weight, unit, holds)


def usual_strength_of(largest_z: np.ndarray) -> float:
    """The median of the exposures' largest z-scores, among those that have a signal.

    It grows with the size of the QTL study, which has no bearing on what a cause does to the outcome.
    """
    strengths = largest_z[largest_z > _LEAST_STRENGTH]
    return float(np.median(strengths)) if len(strengths) else _LEAST_STRENGTH


def combined_z(effects: np.ndarray, ld: np.ndarray) -> np.ndarray:
    """The z-score that each row of effects makes up together."""
    return np.sqrt(np.abs(np.sum(effects @ ld * effects, axis=1)))


def _linked_groups(links: np.ndarray) -> np.ndarray:
    """A row for each group of two or more signals that links join, directly or through others."""
    while ((wider := links @ links) != links).any():
        links = wider
    is_first = ~np.tril(links, -1).any(axis=1)
    return links[is_first & (links.sum(axis=1) > 1)]
