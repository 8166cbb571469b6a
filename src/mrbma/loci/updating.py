"""Moving a locus's PIPs from the belief that it was sampled under to what all the other loci say."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mrbma.loci.findings import Findings
from mrbma.loci.mapping import Roster
from mrbma.loci.priors import Belief
from mrbma.loci.terms import EXPOSURE

# Chains cannot show that a PIP is any nearer to 0 or 1 than this.
_NEAREST = 1e-9


class Updated(NamedTuple):
    belief: Belief
    # For each exposure, and then each gene.
    pip: np.ndarray
    chain_mcse: np.ndarray
    inherited_mcse: np.ndarray  # from the Monte Carlo error of the belief
    efficiency: float  # the share of the draws' worth that their weights leave
    noise_change: float  # the share by which the belief changes the noise, which no weights allow for


def typical_inherited_error(updates: Collection[Updated]) -> float:
    """Its root mean square, in which a PIP counts as far as it is undecided."""
    doubts = [each.pip * (1 - each.pip) for each in updates]
    squares = sum(doubt @ each.inherited_mcse**2 for doubt, each in zip(doubts, updates, strict=True))
    return float(np.sqrt(squares / max(sum(map(np.sum, doubts)), _NEAREST)))


def update(
    findings: Findings,
    roster: Roster,
    belief: Belief,
    error_covariance: np.ndarray,
    feature_slopes: np.ndarray,
) -> Updated:
    """The odds are multiplied by the mean weight of the draws that hold an exposure, over that of the others.

    The chains' error gains that of this ratio. `feature_slopes` are the `coefficient_slopes` near the belief.
    """
    survey, estimates, exposures = findings.survey, findings.estimates, len(roster.exposures)
    weights = survey.weights(belief).ravel()
    included = (findings.effect_draws != 0).reshape(len(weights), exposures)
    is_of_gene = roster.gene_of[:, None] == np.arange(len(roster.genes))
    inside = np.hstack([included, included @ is_of_gene]).astype(float)

    # One more draw on each side, weighted by the change in the prior odds, serves where a side has none.
    prior_ratio = np.exp(belief.centre[EXPOSURE] - findings.belief.centre[EXPOSURE])
    count_in, weight_in = inside.sum(axis=0), weights @ inside
    count_out, weight_out = len(weights) - count_in, len(weights) - weight_in
    ratio = (weight_in + prior_ratio) / (count_in + 1) * (count_out + 1) / (weight_out + 1 / prior_ratio)
    before = np.clip(estimates.pip, _NEAREST, 1 - _NEAREST)
    pip = before * ratio / (before * ratio + 1 - before)

    deviations = (inside - count_in / len(weights)) / len(weights)
    slopes = deviations.T @ survey.features.reshape(len(weights), -1) @ feature_slopes
    inherited = np.abs(np.sum(slopes @ error_covariance * slopes, axis=1))
    own = estimates.mcse**2 + (weights - 1) ** 2 @ deviations**2

    # A gene acts at least as often as any of its exposures, and at most as often as all together.
    by_gene = pip[:exposures, None] * is_of_gene
    pip[exposures:] = np.clip(pip[exposures:], by_gene.max(axis=0), by_gene.sum(axis=0))
    noise_change = survey.noise_slope * abs(belief.background - findings.belief.background)
    return Updated(belief, pip, np.sqrt(own), np.sqrt(inherited), 1 / np.mean(weights**2), noise_change)
