"""Learning the shared unknowns from all loci.

A locus's draws under one belief, reweighted, give its likelihood under any other. The product of those with
the prior is maximised, and taken to be normal about its mode. Each locus is then told what the *other* loci
say, so that its own data count once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrbma.loci.priors import (
    BACKGROUND,
    CROWDING,
    LOG_BACKGROUND_RANGE,
    ODDS,
    PRIOR_SD,
    UNKNOWNS,
    Belief,
    coefficient_slopes,
    coefficients,
    log_direct_prior,
    prior_mean,
)
from mrbma.loci.sources import Sources
from mrbma.loci.terms import DIRECT, KINDS

# Newton's method stops at a step of this many standard deviations, and moves no unknown further than this.
_SETTLED, _LONGEST_STEP, _MOST_STEPS = 0.05, 1.0, 100
_NUDGE = 1e-3


class Survey(NamedTuple):
    """What one locus has to say about the shared unknowns."""

    features: np.ndarray  # chain, draw, feature
    log_density: np.ndarray  # chain, draw: under the belief that they were drawn with
    sources: Sources
    variants: int
    noise_slope: float  # the share by which the noise rises for each unit of background

    def weights(self, belief: Belief) -> np.ndarray:
        """What turns the draws into draws under another belief. Their mean is 1."""
        by_size = belief.log_size_prior(self.sources, self.variants, int(self.features[..., ODDS].max()))
        log_weights = belief.log_density(self.features, by_size) - self.log_density
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.mean()


class Learned(NamedTuple):
    mode: np.ndarray
    covariance: np.ndarray
    scores: np.ndarray  # locus, unknown: the slope of its log likelihood at the mode
    score_errors: np.ndarray  # locus, unknown, unknown: the covariance of its score's Monte Carlo error
    all_errors: np.ndarray  # the sum of those
    variants: float  # their mean number at a locus

    def for_new_locus(self) -> Belief:
        return _belief(self.mode, self.covariance)

    def without(self, locus: int) -> tuple[Belief, np.ndarray]:
        """The other loci's belief, and the covariance of the Monte Carlo error in its centre.

        It is one Newton step back from the mode, which is exact for a study of one locus.
        """
        score = self.scores[locus]
        pull = self.covariance @ score
        rest = 1 - score @ pull
        centre, covariance = self.mode - pull / rest, self.covariance + np.outer(pull, pull / rest)
        # The background is not integrated out within a locus, so that must hear its own say on it.
        centre[BACKGROUND] = self.mode[BACKGROUND]
        error = covariance @ (self.all_errors - self.score_errors[locus]) @ covariance
        return _belief(centre, covariance), error


def _belief(mode: np.ndarray, covariance: np.ndarray) -> Belief:
    """Each log odds is centred on its mean, which is below its mode.

    A few events rule out a high rate far more sharply than a low one. As for a Poisson count, the third
    derivative of the log likelihood is then about its second, which gives the shift.
    """
    variance, centre = covariance.diagonal()[ODDS], mode.copy()
    centre[ODDS] -= variance**2 / 2 * (1 / variance - PRIOR_SD[ODDS] ** -2)
    return Belief(centre, np.sqrt(variance))


def learn(surveys: Sequence[Survey], variants: float, start: np.ndarray | None = None) -> Learned:
    mean, precision = prior_mean(variants), PRIOR_SD**-2
    if not surveys:
        errors = np.zeros((0, UNKNOWNS, UNKNOWNS))
        return Learned(mean, np.diag(1 / precision), errors[:, 0], errors, errors.sum(axis=0), variants)
    likelihood = _Likelihood(surveys)

    def evaluate(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        value, weights = likelihood.value(unknowns)
        return value - 0.5 * precision @ (unknowns - mean) ** 2, weights

    mode = mean if start is None else start
    value, weights = evaluate(mode)
    for _ in range(_MOST_STEPS):
        scores = likelihood.scores(mode, weights).sum(axis=1)
        gradient = scores.sum(axis=0) - precision * (mode - mean)
        step = np.linalg.solve(scores.T @ scores + np.diag(precision), gradient)
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        while step @ gradient > _SETTLED**2:
            trial = mode + step
            trial[BACKGROUND] = np.clip(trial[BACKGROUND], *LOG_BACKGROUND_RANGE)
            trial_value, trial_weights = evaluate(trial)
            if trial_value > value:
                break
            step /= 2
        else:
            break
        mode, value, weights = trial, trial_value, trial_weights

    by_chain = likelihood.scores(mode, weights)
    scores = by_chain.sum(axis=1)
    covariance = np.linalg.inv(scores.T @ scores + np.diag(precision))
    # The Monte Carlo error of a locus's score shows in how its chains differ.
    deviations = by_chain - weights.sum(axis=2, keepdims=True) * scores[:, None]
    errors = deviations.mT @ deviations / (1 - 1 / by_chain.shape[1])
    return Learned(mode, covariance, scores, errors, errors.sum(axis=0), variants)


class _Likelihood:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self._features = np.array([survey.features for survey in surveys])
        self._log_proposal = np.array([survey.log_density for survey in surveys])
        self._kind = np.concatenate([survey.sources.kind for survey in surveys])
        self._weight = np.concatenate([survey.sources.weight for survey in surveys])
        self._locus = np.repeat(np.arange(len(surveys)), [len(survey.sources.kind) for survey in surveys])
        # The prior of the direct effects is not linear in their number, so it is looked up in a table.
        direct = self._features[..., DIRECT].astype(np.intp)
        self._features[..., DIRECT] = 0
        self._variants, row = np.unique([survey.variants for survey in surveys], return_inverse=True)
        self._sizes = np.arange(direct.max() + 1)
        self._cell = row[:, None, None] * len(self._sizes) + direct

    def value(self, unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood up to a constant, and the draws' weights, which add up to 1 at each locus."""
        linear = self._features.reshape(-1, self._features.shape[-1]) @ coefficients(unknowns).astype(
            np.float32
        )
        log_weights = (
            self._direct_table(unknowns)[self._cell] + linear.reshape(self._cell.shape) - self._log_proposal
        )
        most = log_weights.max(axis=(1, 2), keepdims=True)
        weights = np.exp(log_weights - most, dtype=np.float32)
        totals = weights.sum(axis=(1, 2), keepdims=True, dtype=float)
        log_none = -np.log1p(np.exp(unknowns[self._kind]) * self._weight).sum()
        return np.sum(most + np.log(totals)) + log_none, weights / totals.astype(np.float32)

    def scores(self, unknowns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By locus, chain and unknown: its part of the slope of the locus's log likelihood."""
        scores = (weights[:, :, None] @ self._features)[:, :, 0] @ coefficient_slopes(unknowns)
        for unknown in (DIRECT, CROWDING):
            nudge = _NUDGE * np.eye(UNKNOWNS)[unknown]
            slope = (self._direct_table(unknowns + nudge) - self._direct_table(unknowns - nudge)) / (
                2 * _NUDGE
            )
            scores[..., unknown] = np.einsum("lcd,lcd->lc", weights, slope.astype(np.float32)[self._cell])
        odds = np.exp(unknowns[self._kind]) * self._weight
        expected = np.bincount(
            self._locus * len(KINDS) + self._kind, odds / (1 + odds), len(scores) * len(KINDS)
        )
        scores[..., ODDS] -= weights.sum(axis=2, keepdims=True) * expected.reshape(len(scores), 1, -1)
        return scores

    def _direct_table(self, unknowns: np.ndarray) -> np.ndarray:
        return log_direct_prior(
            unknowns[DIRECT], unknowns[CROWDING], self._variants[:, None], self._sizes
        ).ravel()
