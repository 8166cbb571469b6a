"""How common and how large each kind of effect is: the unknowns that all loci share, and their own prior.

They are held as one vector, on scales where a normal distribution suits them: the log odds that a source of
each kind acts, three sets of shares as logs up to a constant, and the logs of the polygenic background and of
the crowding of direct effects. All but those two are in the order of `Records.counts`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from mrbma.loci.kernels.records import BY_EXPOSURE_SIZE, BY_FATE, BY_KIND, BY_OTHER_SIZE, COUNTS
from mrbma.loci.sources import Sources
from mrbma.loci.terms import DIRECT, EXPOSURE, KINDS

ODDS = slice(BY_KIND, BY_EXPOSURE_SIZE)
EXPOSURE_SIZES = slice(BY_EXPOSURE_SIZE, BY_OTHER_SIZE)
OTHER_SIZES = slice(BY_OTHER_SIZE, BY_FATE)
FATE_SHARES = slice(BY_FATE, COUNTS)
SHARES = (EXPOSURE_SIZES, OTHER_SIZES, FATE_SHARES)
BACKGROUND, CROWDING = COUNTS, COUNTS + 1
UNKNOWNS = COUNTS + 2

# What is expected before any locus is seen, and so all that a study of one locus has. One gene in twenty
# acts, and one signal in fifty has a side effect: a gene whose only signal the outcome shares is then more
# likely a cause than not, but short of a call. Direct effects are counted by locus, and spread over its
# variants.
_USUAL_ODDS = (0.05, 0.02, 0.7)
_USUAL_SIZES = (0.35, 0.35, 0.2, 0.08, 0.02)
_USUAL_FATES = (0.7, 0.2, 0.1)
_USUAL_BACKGROUND, _USUAL_CROWDING = 0.1, 0.3
# A rate may well be ten times more or less, and so may a share.
PRIOR_SD = np.full(UNKNOWNS, 1.2)
PRIOR_SD[[BACKGROUND, CROWDING]] = 1.5

# The background's log likelihood is recorded at these values, and interpolated by a polynomial in its log.
LOG_BACKGROUND_RANGE = (np.log(0.003), np.log(30.0))
_NODES = np.polynomial.chebyshev.chebpts2(10)
BACKGROUND_GRID = np.exp(np.interp(_NODES, (-1, 1), LOG_BACKGROUND_RANGE))
_DEGREES, _STRETCH = np.arange(len(_NODES)), 2 / np.ptp(LOG_BACKGROUND_RANGE)
_BASIS = np.linalg.inv(np.vander(_NODES, increasing=True))

# Gauss-Hermite points, for averaging over the doubt about a kind's log odds.
_POINTS, _POINT_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_POINT_WEIGHTS /= _POINT_WEIGHTS.sum()


class Belief(NamedTuple):
    """The shared unknowns as one locus is told them."""

    centre: np.ndarray
    odds_sd: np.ndarray = np.zeros(len(KINDS))  # the doubt about each kind's log odds

    @property
    def background(self) -> float:
        return float(np.exp(self.centre[BACKGROUND]))

    def shares(self, which: slice) -> np.ndarray:
        weights = np.exp(self.centre[which])
        return weights / weights.sum()

    def inclusion(self, weights: np.ndarray) -> np.ndarray:
        """The prior probabilities of exposures with these weights."""
        odds = weights[:, None] * np.exp(self.centre[EXPOSURE] + self.odds_sd[EXPOSURE] * _POINTS)
        return odds / (1 + odds) @ _POINT_WEIGHTS

    def log_size_prior(self, sources: Sources, variants: int, largest: int) -> np.ndarray:
        """By kind and number of members, with the doubt about the kind's odds integrated out."""
        log_odds = self.centre[ODDS, None] + self.odds_sd[:, None] * _POINTS
        odds = np.exp(log_odds)
        is_kind = sources.kind == np.arange(len(KINDS))[:, None]
        log_none = -(is_kind @ np.log1p(sources.weight[:, None] * odds[sources.kind]))
        sizes = np.arange(largest + 1)[:, None]
        terms = log_none[:, None] + sizes * log_odds[:, None]
        terms[DIRECT] = log_direct_prior(log_odds[DIRECT], self.centre[CROWDING], variants, sizes)
        terms += np.log(_POINT_WEIGHTS)
        most = terms.max(axis=2)
        return most + np.log(np.exp(terms - most[..., None]).sum(axis=2))

    def log_density(self, features: np.ndarray, log_size_prior: np.ndarray) -> np.ndarray:
        """Of draws with these features, as far as it depends on the belief."""
        values, sizes = coefficients(self.centre), features[..., ODDS].astype(int)
        values[ODDS] = 0
        return features @ values + log_size_prior[np.arange(len(KINDS)), sizes].sum(axis=-1)


def log_direct_prior(log_odds: Any, log_crowding: float, variants: Any, size: np.ndarray) -> np.ndarray:
    """Of one set of `size` direct effects.

    Real loci differ in how many they have. So each has a rate of its own, from a beta distribution whose
    squared coefficient of variation is about the crowding.
    """
    a, b = np.exp(-log_crowding), np.exp(-log_crowding - log_odds)
    return betaln(a + size, b + np.maximum(variants - size, 0)) - betaln(a, b)


def prior_mean(variants: float) -> np.ndarray:
    """For loci with this many variants on average."""
    mean = np.log(
        [*_USUAL_ODDS, *_USUAL_SIZES, *_USUAL_SIZES, *_USUAL_FATES, _USUAL_BACKGROUND, _USUAL_CROWDING]
    )
    mean[DIRECT] -= np.log(variants)
    return mean


def coefficients(unknowns: np.ndarray) -> np.ndarray:
    """What a draw's features are multiplied by, to give its log density up to a constant.

    A draw's features are its counts, and then its log likelihood at each background of the grid.
    """
    values = np.concatenate([unknowns[:COUNTS], _background_powers(unknowns) @ _BASIS])
    for which in SHARES:
        values[which] -= np.logaddexp.reduce(unknowns[which])
    return values


def coefficient_slopes(unknowns: np.ndarray) -> np.ndarray:
    """By feature and unknown."""
    values = coefficients(unknowns)
    slopes = np.zeros((len(values), UNKNOWNS))
    slopes[:COUNTS, :COUNTS] = np.eye(COUNTS)
    for which in SHARES:
        slopes[which, which] -= np.exp(values[which])
    slopes[COUNTS:, BACKGROUND] = _STRETCH * (_DEGREES[1:] * _background_powers(unknowns)[:-1]) @ _BASIS[1:]
    return slopes


def _background_powers(unknowns: np.ndarray) -> np.ndarray:
    return (_STRETCH * (unknowns[BACKGROUND] - LOG_BACKGROUND_RANGE[0]) - 1) ** _DEGREES
