"""A first look at the outcome and at each exposure: which variants can be used, and where the signals are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mrbma.data.reasons import Code, Reason
from mrbma.harmonisation.cis.alignment import Aligner, Associations, Tell
from mrbma.harmonisation.cis.codings import LEAST_MATCHED
from mrbma.harmonisation.cis.exposures import Exposure
from mrbma.harmonisation.cis.log import Log
from mrbma.harmonisation.cis.references import Reference
from mrbma.harmonisation.cis.samples import of_one_sample
from mrbma.harmonisation.cis.signals import Signal, span, trace
from mrbma.harmonisation.cis.sources import Study
from mrbma.runtime import Mapper
from mrbma.variants.identity import POSITION_BITS, chromosome_keys

# The outcome's signals are traced down to p = 1e-5. Weaker ones give no call, however often they are counted.
OUTCOME_Z = 4.42
# A study with no z-score below this lists only rows with p < 0.05 or less.
SIGNIFICANT_ONLY_Z = 1.9
# Such a study's window is taken to reach this far past its rows, so that the outcome's own peak is in it.
_MARGIN = 250_000
# A variant with this r² to a lead would be listed too, if the lead's z-score is this far past the least.
_PARTNER_R2, _PARTNER_SURPLUS = 0.8, 0.5
# A file has only leads if it lists no more than this share of two or more such variants.
_FEW_PARTNERS = 0.1
# As many of an exposure's signals are checked as the fit can use.
_MOST_SIGNALS = 10
# A signal is much weakened by the loss of its lead if it keeps less than this share of its z-score.
_WEAKENED = 0.7


class Stretch(NamedTuple):
    """The sites of one chromosome or matrix that the outcome has, in order, with the outcome's signals."""

    sites: np.ndarray
    coordinates: np.ndarray
    signals: list[Signal]

    def between(self, first: int, last: int) -> np.ndarray:
        """The sites from one coordinate to another, both included."""
        return self.sites[slice(*np.searchsorted(self.coordinates, [first, last + 1]))]


class Outcome(NamedTuple):
    """By site, with NaN where it has no association that can be used."""

    beta: np.ndarray
    se: np.ndarray
    n: np.ndarray
    stretches: dict[int, Stretch]

    def stretch_of(self, coordinate: int) -> Stretch:
        return self.stretches[coordinate >> POSITION_BITS]


class Profile(NamedTuple):
    """An exposure that has a signal. Spans are pairs of coordinates."""

    exposure: Exposure
    signal: Signal  # its strongest
    lead: int  # that signal's coordinate
    window: tuple[int, int]
    # Nested spans: of its variants past the threshold, and of those with an eighth, a quarter and half the
    # lead's chi-square. The more of them a locus's end crosses, the more of the exposure it loses.
    reaches: list[tuple[int, int]]
    opposed: np.ndarray


def survey_outcome(found: Associations, reference: Reference, tell: Tell, mapper: Mapper) -> Outcome:
    beta, se, n = np.full((3, len(reference.usable)), np.nan, np.float32)
    beta[found.site], se[found.site], n[found.site] = found.beta, found.se, found.n
    sites = found.site[np.argsort(reference.coordinates[found.site], kind="stable")]
    keys = chromosome_keys(reference.coordinates[sites])

    def stretch(own: np.ndarray) -> Stretch:
        signals, opposed = trace(reference, own, beta[own] / se[own], OUTCOME_Z)
        tell(Code.SIGN_AGAINST_LD, opposed, beta[opposed] / se[opposed])
        beta[opposed] = np.nan
        own = own[~np.isnan(beta[own])]
        return Stretch(own, reference.coordinates[own], signals)

    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    stretches = mapper(stretch, np.split(sites, starts[1:]) if len(sites) else [])
    return Outcome(beta, se, n, dict(zip(keys[starts].tolist(), stretches, strict=True)))


@dataclass(frozen=True)
class Surveyor:
    reference: Reference
    aligner: Aligner
    outcome: Outcome
    log: Log
    significant: float
    # For each study that lists only significant rows, its least z-score.
    thresholds: dict[Study, float]
    genes: str  # what messages call the list of genes

    def profile(self, exposure: Exposure, tell: Tell) -> Profile | None:
        """None, and an entry in the log, if it cannot be analysed."""
        found = self._usable(exposure, tell)
        profile = found if isinstance(found, Reason) else self._traced(exposure, found, tell)
        if isinstance(profile, Reason):
            self.log.add(exposure.name, "dropped", profile)
            return None
        return profile

    def associations(self, exposure: Exposure, tell: Tell = lambda *loss: None) -> Associations:
        """Those that the outcome also has, from samples of about one size."""
        listed = self.aligner.associations(exposure.parts, tell)
        lacking = np.isnan(self.outcome.beta[listed.site])
        tell(Code.NOT_IN_OUTCOME, listed.site[lacking], listed.z[lacking])
        found = listed.take(~lacking)
        alike = of_one_sample(found.n, found.se, self.reference.deviation[found.site], self.reference.people)
        tell(Code.UNLIKE_SAMPLE, found.site[~alike], found.z[~alike])
        return found.take(alike)

    def _usable(self, exposure: Exposure, tell: Tell) -> Associations | Reason:
        """Its associations in the stretch that holds the strongest."""
        if any(part.sprawls for part in exposure.parts):
            return Code.NO_GENE_POSITION(genes=self.genes)
        if not exposure.rows:
            return Code.EMPTY_WINDOW()
        found = self.associations(exposure, tell)
        if len(found.site) < max(1, LEAST_MATCHED * exposure.rows):
            return Code.FEW_ROWS(usable=len(found.site), rows=exposure.rows)
        if exposure.strongest < self.significant:
            return Code.NO_SIGNAL(least_p=2 * ndtr(-exposure.strongest))
        stretch = chromosome_keys(self.reference.coordinates[found.site])
        return found.take(stretch == stretch[np.abs(found.z).argmax()])

    def _traced(self, exposure: Exposure, found: Associations, tell: Tell) -> Profile | Reason:
        signals, opposed = trace(self.reference, found.site, found.z, self.significant, _MOST_SIGNALS)
        if len(opposed):
            is_opposed = np.isin(found.site, opposed)
            tell(Code.SIGN_AGAINST_LD, found.site[is_opposed], found.z[is_opposed])
            found = found.take(~is_opposed)
        if not signals:
            return Code.SIGNAL_LOST(z=exposure.strongest)
        signal, threshold = signals[0], self.thresholds.get(exposure.parts[0].naming.study)
        if threshold is not None and self._lacks_partners(signal, found.site, threshold):
            return Code.ONLY_LEADS()
        if abs(signal.z) < _WEAKENED * exposure.strongest:
            self.log.add(exposure.name, "noted", Code.LEAD_LOST(z=exposure.strongest, left=abs(signal.z)))

        coordinates, size = self.reference.coordinates[found.site], np.abs(found.z)
        levels = np.maximum(abs(signal.z) * np.sqrt([0, 1 / 8, 1 / 4, 1 / 2]), self.significant)
        return Profile(
            exposure=exposure,
            signal=signal,
            lead=int(self.reference.coordinates[signal.lead]),
            window=span(coordinates, 0 if threshold is None else _MARGIN),
            reaches=[span(coordinates[size >= level]) for level in levels.astype(size.dtype)],
            opposed=opposed,
        )

    def _lacks_partners(self, signal: Signal, listed: np.ndarray, threshold: float) -> bool:
        """Whether the variants in LD with the lead are missing, though they would have been significant."""
        centre = int(self.reference.coordinates[signal.lead])
        sites = self.outcome.stretch_of(centre).between(centre - _MARGIN, centre + _MARGIN)
        is_lead = sites == signal.lead
        r = self.reference.correlator(sites)(int(is_lead.argmax()), slice(None))
        due = (r**2 >= _PARTNER_R2) & (np.abs(r * signal.z) >= threshold + _PARTNER_SURPLUS) & ~is_lead
        return due.sum() >= 2 and np.isin(sites[due], listed).mean() <= _FEW_PARTNERS
