"""The bias that the exposures' errors may leave in the regression, however well the mixture is fitted.

If the residual has the covariances c with the exposures' scatter, its mean is `Reading.surprise @ c`. We take
c to be normal, as a sum of independent parts. Each part is a few rows, whose products are its covariance.

Some parts come from *misfit*, which no study escapes. The others come from *ties* between the outcome and the
exposures, which many studies lack. The outcome itself says how large those are.
"""

from __future__ import annotations

import itertools

import numpy as np

from mrbma.model.robust_design import LIKELIEST_SCALE
from mrbma.model.sources.reading import Reading

# The relative error in the share of a cause's scatter that is taken for error, and not for background.
SCATTER_SD = 0.2
# An unknown R lies evenly between its limits, and so has this SD in units of its reach.
REACH_SD = 3**-0.5
# Unless it is given, the correlation of the outcome's error with an exposure's has this SD. It is the traits'
# correlation times the share of people in both studies. All exposures together are expected to explain at
# most the given share of that error.
OVERLAP_SD, MOST_SHARED_ERROR = 0.125, 0.3
# Each tie's covariance may be any of these multiples of the usual one, with this prior.
MULTIPLES, MULTIPLE_PRIOR = np.array([0.05, 0.5, 1.5]), np.array([0.3, 0.4, 0.3])
# In judging the multiple, a cause has about the default prior: the likeliest scale, and these odds over the
# number of exposures.
CANDIDATE_ODDS = 0.5
# Directions are kept if they add this much to the residual variance along them, and at most so many.
LEAST_VARIANCE, MOST_DIRECTIONS = 0.1, 32


def misfit(reading: Reading, effects: np.ndarray) -> np.ndarray:
    """Parts of c. `effects` are rough ones, from z-score to z-score."""
    errors, reach = reading.error_correlation
    return np.vstack([SCATTER_SD * (effects[:, None] * errors)[effects != 0], REACH_SD * reach @ effects])


def ties(reading: Reading, residual_sd: float, *, overlap_is_given: bool) -> list[np.ndarray]:
    """Parts of c for each kind of tie: a trait that the exposures share, and any unknown overlap."""
    errors = reading.error_correlation.middle
    kinds = [residual_sd * _as_another_exposure(reading, overlap_is_given)]
    if not overlap_is_given:
        kinds.append(min(OVERLAP_SD, np.sqrt(MOST_SHARED_ERROR / len(errors))) * np.linalg.cholesky(errors).T)
    return kinds


def _as_another_exposure(reading: Reading, overlap_is_given: bool) -> np.ndarray:
    """The residual may covary with the scatter as an exposure does with the others.

    That concerns a background that is lost among the errors. One that stands clear of them is a signal like
    any other, and tells near-twins apart.
    """
    errors = reading.error_correlation.middle
    in_doubt = 1 / np.sqrt(reading.scatter.diagonal())
    covariances = (reading.scatter - errors) * np.outer(in_doubt, in_doubt) + (
        0 if overlap_is_given else errors
    )
    covariances /= np.sqrt(reading.scatter.diagonal())[:, None]
    np.fill_diagonal(covariances, 0)
    return covariances / np.sqrt(len(errors))


def bias_directions(covariances: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """The leading orthogonal rows, by variant, of the bias that these parts of c would cause."""
    root = np.linalg.qr(covariances).R
    variances, combinations = np.linalg.eigh(root @ (surprise.T @ surprise) @ root.T)
    kept = np.flatnonzero(variances > LEAST_VARIANCE)[-MOST_DIRECTIONS:]
    return combinations[:, kept].T @ root @ surprise.T


def expected_multiples(
    biases: list[np.ndarray], candidates: np.ndarray, outcome: np.ndarray, exposures: int
) -> np.ndarray:
    """The posterior mean of the multiple for each of `biases`. All arrays are in units of the residuals' SD.

    `candidates` are the exposures that seem to act, the likeliest first. Any may only be mimicking a bias,
    so the likelihood is summed over how many of them do act.
    """
    candidates = LIKELIEST_SCALE * candidates / np.linalg.norm(candidates, axis=1, keepdims=True)
    rows, counts = np.vstack([*biases, candidates]), [len(each) for each in (*biases, candidates)]
    products, with_outcome, log_odds = rows @ rows.T, rows @ outcome, np.log(CANDIDATE_ODDS / exposures)

    def log_likelihood(multiples: np.ndarray) -> float:
        sd = np.repeat(np.sqrt([*multiples, 1]), counts)
        root = np.linalg.cholesky(products * np.outer(sd, sd) + np.eye(len(rows)))
        # The log Bayes factor of each row, given those before it.
        gains = np.linalg.solve(root, sd * with_outcome) ** 2 / 2 - np.log(root.diagonal())
        of_biases, of_candidates = np.split(gains, [len(rows) - len(candidates)])
        return of_biases.sum() + np.logaddexp.reduce(np.cumsum(of_candidates + log_odds), initial=0)

    choices = np.array(list(itertools.product(range(len(MULTIPLES)), repeat=len(biases))))
    log_weights = np.array([log_likelihood(multiples) for multiples in MULTIPLES[choices]])
    log_weights += np.log(MULTIPLE_PRIOR)[choices].sum(axis=1)
    return np.average(MULTIPLES[choices], axis=0, weights=np.exp(log_weights - log_weights.max()))
