"""From data and a prior to the robust model. `robust_design.py` states it.

In this file, arrays have a row for each trait or column, and are in units of the outcome's standard errors.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mrbma.data.summary import SummaryData, check_data
from mrbma.model.bias import bias_directions, expected_multiples, misfit, ties
from mrbma.model.classic import check_scales
from mrbma.model.column_prior import ColumnPrior, KindPrior
from mrbma.model.direct_effects import CLASSES, LINKED_PRIOR, class_variances
from mrbma.model.linkage import Linkage, exposure_linkage
from mrbma.model.padding import NONE
from mrbma.model.pilot import Pilot, pilot_fit
from mrbma.model.prior import Prior, check_prior, exposure_prior, per_exposure
from mrbma.model.rivals import offer_rivals
from mrbma.model.robust_design import SCALE_PRIOR, SCALES, RobustDesign
from mrbma.model.sources.reading import Reading
from mrbma.model.true_associations import TrueAssociations, relative_errors, true_associations


class _Residuals(NamedTuple):
    """What the errors in the associations do to the outcome's residuals, with any LD undone."""

    shift: np.ndarray | float  # the mean of the outcome's own error
    valid_sd: np.ndarray
    bias: np.ndarray  # already over `valid_sd`


class _OutcomeError(NamedTuple):
    """It is a regression on the exposures' errors, plus a part of its own."""

    slopes: np.ndarray  # by modelled exposure
    shift: np.ndarray  # by variant, its mean
    own_sd: float
    overlap_is_given: bool


def robust_design(data: SummaryData, prior: Prior) -> RobustDesign:
    """Its columns are the exposures, the rival explanations, and the direct effects of variants in LD."""
    return robust_designs([data], prior)[0]


def robust_designs(datasets: Sequence[SummaryData], prior: Prior) -> list[RobustDesign]:
    """Outcomes that have the same associations with the exposures share one fit of the sources."""
    check_prior(prior)
    designs, previous = [], None
    for data in datasets:
        check_data(data)
        sets_prior = exposure_prior(prior, data.exposures)
        linkage = exposure_linkage(data, with_outcome=True)
        true = true_associations(data, linkage, previous)
        designs.append(_design(data, prior, sets_prior, true, linkage))
        previous = data
    return designs


def _design(
    data: SummaryData, prior: Prior, sets_prior: KindPrior, true: TrueAssociations, linkage: Linkage
) -> RobustDesign:
    exposures, count = data.exposures, len(data.exposures)
    offer, linked = offer_rivals(data, true, linkage), linkage.linked_variants()
    columns = np.vstack([*map(linkage.whiten, (true.columns, offer.columns)), linkage.spread_of(linked)])
    outcome = linkage.whiten((data.beta_outcome / data.se_outcome).to_numpy())
    residuals = _residuals(data, true, columns[:count], outcome)
    columns /= residuals.valid_sd
    outcome = (outcome - residuals.shift) / residuals.valid_sd

    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    sigma, scaled = 1 / np.where(lengths > 0, lengths, 1), np.ones(len(lengths), bool)
    if prior.sigma is not None:
        sigma[:count], scaled[:count] = per_exposure(prior.sigma, exposures, "sigma"), False
    mean = np.append(per_exposure(prior.mean, exposures, "mean"), np.zeros(len(columns) - count))
    outcome_length = np.sqrt(outcome @ outcome + prior.lam)
    check_scales((sigma * lengths)[:count], (mean / sigma)[:count] / outcome_length, exposures)
    further_priors = KindPrior(len(offer.columns), offer.probability), KindPrior(len(linked), LINKED_PRIOR)
    return RobustDesign(
        columns=columns,
        outcome=outcome,
        bias=residuals.bias,
        sigma=sigma,
        scaled=scaled,
        scales=SCALES,
        scale_prior=SCALE_PRIOR / SCALE_PRIOR.sum(),
        mean=mean,
        variances=class_variances(columns[:count]),
        concentration=np.array([each.concentration for each in CLASSES], float),
        kappa=prior.kappa,
        lam=prior.lam,
        prior=ColumnPrior(sets_prior, *(kind for kind in further_priors if kind.count)),
        valid_sd=residuals.valid_sd,
        relative_error=relative_errors(true),
        variant_of=np.append(np.full(len(columns) - len(linked), NONE), linked),
        rivals=offer.rivals,
        assumptions=true.assumptions,
    )


def _residuals(
    data: SummaryData, true: TrueAssociations, columns: np.ndarray, outcome: np.ndarray
) -> _Residuals:
    """These depend a little on the effects, for which a pilot fit stands in."""
    if data.se_exposure is None:
        return _Residuals(0.0, np.ones(len(outcome)), np.zeros((0, len(outcome))))
    error = _outcome_error(data, true)
    outcome = outcome - error.shift
    pilot = pilot_fit(columns, outcome / error.own_sd, partial(_doubt, true, error))
    valid_sd = error.own_sd * np.sqrt(1 + pilot.doubt / pilot.variance)
    effects = error.own_sd * pilot.effects[true.modelled]
    effects[effects != 0] *= np.median(true.error_sizes[:, effects != 0], axis=0)
    parts = [misfit(true.reading, effects), *_likely_ties(true.reading, error, pilot, columns, outcome)]
    bias = bias_directions(
        np.vstack(parts) / np.sqrt(pilot.variance), true.reading.surprise / valid_sd[:, None]
    )
    return _Residuals(error.shift, valid_sd, bias)


def _outcome_error(data: SummaryData, true: TrueAssociations) -> _OutcomeError:
    overlap, is_given = np.zeros(len(true.modelled)), False
    if (given := data.error_correlation) is not None and len(given) > len(data.exposures):
        overlap, is_given = given.to_numpy()[true.modelled, -1], True
    slopes = np.linalg.solve(true.reading.error_correlation.middle, overlap)
    own_sd = float(np.sqrt(1 - slopes @ overlap))
    return _OutcomeError(slopes, true.reading.surprise @ overlap, own_sd, is_given)


def _doubt(true: TrueAssociations, error: _OutcomeError, effects: np.ndarray) -> np.ndarray:
    """By variant, the variance that the doubt about its true associations adds to its residual."""
    involved = np.flatnonzero((effects[true.modelled] != 0) | (error.slopes != 0))
    per_error = effects[true.modelled[involved]] * true.error_sizes[:, involved]
    per_error -= error.slopes[involved] / error.own_sd
    if_independent = np.einsum("ij,ij,ij->i", true.reading.doubt[:, involved], per_error, per_error)
    covariance = true.reading.joint_doubt[np.ix_(involved, involved)]
    return if_independent * _allowing_for_correlation(covariance, per_error)


def _likely_ties(
    reading: Reading, error: _OutcomeError, pilot: Pilot, columns: np.ndarray, outcome: np.ndarray
) -> list[np.ndarray]:
    """Each kind of tie, at the size that the `outcome` suggests once its shift is taken off."""
    possible = ties(reading, error.own_sd * np.sqrt(pilot.variance), overlap_is_given=error.overlap_is_given)
    residual_sd = error.own_sd / np.sqrt(pilot.weights)
    surprise = reading.surprise / residual_sd[:, None]
    biases = [bias_directions(tie, surprise) for tie in possible]
    candidates = columns[pilot.members] / residual_sd
    multiples = expected_multiples(biases, candidates, outcome / residual_sd, len(columns))
    return [tie * np.sqrt(multiple) for tie, multiple in zip(possible, multiples, strict=True)]


def _allowing_for_correlation(covariance: np.ndarray, weights: np.ndarray) -> float:
    """The variance of a weighted sum of errors, over what it would be if they were independent.

    `weights` has a row for each variant. Among near-twins they can be large and all but cancel.
    """
    terms = covariance * (weights.T @ weights)
    return max(terms.sum(), 0) / terms.trace() if terms.trace() > 0 else 1.0
