"""Where each trait's signals lie, and how large they are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.loci.contradictions import check_agreement
from mrbma.loci.kernels.restarts import select_signals
from mrbma.loci.kernels.stepwise import Regression, new_regression
from mrbma.loci.locus import Locus

MOST_SIGNALS, MOST_PEAKS = 10, 24
# A signal is weighed if its chi-square is this far above the largest that chance gives, which is about
# 2 log(variants). Near that limit it may well be absent, and the sampler allows for that.
_SIGNAL_MARGIN = 3.0
# An outcome that is as well powered as the exposure can show a signal too faint to be found in the exposure
# alone, and a neighbour would get the credit. So an exposure has one more signal, probably absent, unless its
# largest z-score is this many times the outcome's or no variant is left with this chi-square.
_FAINT_MATTERS, _LEAST_FAINT = 2.0, 5.0
# The prior odds that an exposure has one more signal, and the least prior variance of its z-score.
_FURTHER_SIGNAL_ODDS, _LEAST_VARIANCE = 0.5, 25.0
# A variant is no candidate for a signal if its Bayes factor is below 1, or this many logs below the best.
# An outcome signal there is better explained by a direct effect in any case.
_CANDIDATE_RANGE = 11.5
# Genotypes are not normal. Between variants with correlations of 0.3 to 0.9, a panel's worst errors are as if
# their variance were 1.4 to 2.5 times the normal theory's, and those make false calls.
_PANEL_TAILS = 1.6
# The outcome's peaks guide the proposals, so faint ones are worth having.
_LEAST_PEAK = 9.0
# About this chi-square makes up for the prior odds against one more direct effect.
VARIANT_COST = 16.0
# Effects up to this z-score are plausible, however small the z-scores at hand.
_LEAST_LARGEST = 10.0


class Signals(NamedTuple):
    """The exposures' signals. The candidates of signal `k` are at `starts[k]:starts[k + 1]`."""

    # By signal.
    exposure: np.ndarray
    lead: np.ndarray
    z: np.ndarray  # of the lead, given the exposure's other signals
    lead_effect: np.ndarray  # its `effect`, below
    lead_strength: np.ndarray  # the same, over the standard error of the exposure
    presence: np.ndarray  # the probability that the signal is real
    starts: np.ndarray
    # By candidate.
    variant: np.ndarray
    probability: np.ndarray  # that the signal lies here, if it is real
    effect: np.ndarray  # on the exposure if so, over the standard error of the outcome
    error: np.ndarray  # the standard deviation of that

    @property
    def of_candidates(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.lead)), self.starts[1:] - self.starts[:-1])

    def credible(self, coverage: float) -> np.ndarray:
        """By candidate, whether it is in its signal's credible set."""
        signal = self.of_candidates
        order = np.lexsort((-self.probability, signal))
        before = np.empty(len(order))
        before[order] = np.cumsum(self.probability[order]) - self.probability[order] - signal
        return before < coverage


class Peaks(NamedTuple):
    """The outcome's signals."""

    lead: np.ndarray
    z: np.ndarray  # of the lead, given the other peaks
    noise: float  # the variance of a z-score's error
    cross: np.ndarray  # peak, variant: given the other peaks. A last row is given them all.
    pivot: np.ndarray
    lead_ld: np.ndarray  # peak, variant


def map_outcome(locus: Locus) -> Peaks:
    z = locus.beta_outcome / locus.se_outcome
    found = new_regression(MOST_PEAKS, len(z))
    count = _select(locus, z, VARIANT_COST, found, "the outcome")
    count = select_signals(locus.linkage, z, largest_effect(z), _LEAST_PEAK, found, count, False)
    rows, leads = np.arange(count), found.leads[:count]
    lead_z = found.cross[rows, leads] / np.sqrt(found.pivot[rows, leads] * found.noise[rows, leads])
    # What faint peaks explain is mostly noise, which no panel multiplies.
    faint = np.sum(lead_z**2, where=lead_z**2 < VARIANT_COST) / locus.linkage.people
    panel_noise = max(found.panel_noise[count] * (1 - faint) - faint, 0.0)
    return Peaks(
        leads,
        lead_z,
        1 + _PANEL_TAILS * panel_noise,
        found.cross[: count + 1],
        found.pivot[: count + 1],
        found.lead_ld[:count],
    )


def map_exposures(locus: Locus, names: list[str]) -> Signals:
    """Each signal is placed with the exposure's other signals held at their leads."""
    z_scores = np.ascontiguousarray((locus.beta_exposure / locus.se_exposure).T)
    tested = np.maximum(np.count_nonzero(~np.isnan(z_scores), axis=1), 1)
    found = new_regression(MOST_SIGNALS, len(locus.variants))
    outcome_largest = np.abs(locus.beta_outcome / locus.se_outcome).max()
    counts, parts = [], []
    for z, least, name in zip(z_scores, 2 * np.log(tested) + _SIGNAL_MARGIN, names, strict=True):
        count = _select(locus, z, least, found, repr(name))
        if 0 < count < MOST_SIGNALS and np.fmax.reduce(np.abs(z)) < _FAINT_MATTERS * outcome_largest:
            count += _add_faint_signal(found, count)
        counts.append(count)
        parts.append([part[:count].copy() for part in (found.leads, found.cross, found.pivot, found.noise)])
    lead, cross, pivot, noise = map(np.concatenate, zip(*parts, strict=True))
    exposure, rows = np.repeat(np.arange(len(names)), counts), np.arange(len(lead))

    lead_effect = cross[rows, lead] / pivot[rows, lead]
    prior_variance = np.maximum(lead_effect**2, _LEAST_VARIANCE * noise[rows, lead])[:, None]
    precision = pivot / noise + 1 / prior_variance
    log_bf = 0.5 * ((cross / noise) ** 2 / precision - np.log(precision * prior_variance))
    best = np.fmax.reduce(log_bf, axis=1)
    signal, variant = np.nonzero(
        log_bf >= np.clip(best - _CANDIDATE_RANGE, np.minimum(best, 0), None)[:, None]
    )

    relative = np.exp(log_bf[signal, variant] - best[signal])
    totals = np.bincount(signal, relative, len(lead))
    absent_odds = np.exp(-best) * tested[exposure] / (totals * _FURTHER_SIGNAL_ODDS)
    units = locus.se_exposure[variant, exposure[signal]] / locus.se_outcome[variant]
    precision = precision[signal, variant]
    return Signals(
        exposure=exposure,
        lead=lead,
        z=lead_effect * np.sqrt(pivot[rows, lead] / noise[rows, lead]),
        lead_effect=lead_effect * locus.se_exposure[lead, exposure] / locus.se_outcome[lead],
        lead_strength=lead_effect,
        presence=1 / (1 + absent_odds),
        starts=np.searchsorted(signal, np.arange(len(lead) + 1)),
        variant=np.ascontiguousarray(variant),
        probability=relative / totals[signal],
        effect=units * cross[signal, variant] / (noise[signal, variant] * precision),
        error=units / np.sqrt(precision),
    )


def largest_effect(z: np.ndarray) -> float:
    """The largest that is plausible for a trait with these z-scores."""
    return np.fmax.reduce(np.abs(z), initial=_LEAST_LARGEST)


def _add_faint_signal(found: Regression, count: int) -> bool:
    chi_square = np.nan_to_num(found.cross[count] ** 2 / (found.pivot[count] * found.noise[count]))
    found.leads[count] = chi_square.argmax()
    return bool(chi_square.max() > _LEAST_FAINT)


def _select(locus: Locus, z: np.ndarray, least_chi_square: float, found: Regression, trait: str) -> int:
    count = select_signals(locus.linkage, z, largest_effect(z), least_chi_square, found, 0, True)
    if count > 1:
        check_agreement(locus, z, found, count, trait)
    return count
