"""What is kept of one locus once its chains have run: little enough to hold for every locus."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mrbma.loci.finemapping import Signals
from mrbma.loci.kernels.records import CENTRE, EFFECT, SPREAD, TIMES, WEIGHT
from mrbma.loci.learning import Survey
from mrbma.loci.locus import Locus
from mrbma.loci.mapping import LocusMap, Roster
from mrbma.loci.priors import Belief
from mrbma.loci.sampling import Sampler
from mrbma.loci.stopping import Estimates, spread_evenly

# An effect's distribution is kept as this many normal parts of equal weight.
EFFECT_PARTS = 32
# A variant is listed if it acts directly with at least this probability.
LEAST_DIRECT = 0.02
# A signal is listed if the exposure's own data, or both traits', make it this probable.
_LEAST_LISTED = 0.3
# A locus keeps its z-scores for a plot if a gene reaches this PIP, with those of this many exposures.
LEAST_PLOTTED, TRACKS = 0.1, 4

FITTED, CONTRADICTS_LD, FAILED = "fitted", "contradicts LD", "failed"

Table = dict[str, Any]  # columns of equal length


class Findings(NamedTuple):
    belief: Belief  # what the locus was sampled under
    survey: Survey
    estimates: Estimates
    effect_draws: np.ndarray  # chain, draw, exposure
    effect_parts: np.ndarray  # exposure, centre or spread, part
    sweeps: int
    moves: np.ndarray
    signals: Table
    direct: Table


class LocusReport(NamedTuple):
    """`findings` are missing where there is a `problem`, and `roster` too if the locus could not be read."""

    roster: Roster | None = None
    gene_positions: np.ndarray = np.zeros(0)
    variants: int = 0
    panel_size: int | None = None
    lead: Table | None = None  # the outcome's strongest variant
    largest_z: np.ndarray = np.zeros(0)  # by exposure, from a look at its strength
    findings: Findings | None = None
    region: Table | None = None
    tracks: np.ndarray = np.zeros(0, int)  # the exposures in `region`
    status: str = FITTED
    problem: str = ""


def variant_table(locus: Locus) -> Table:
    table: Table = {"variant": locus.variants.to_numpy(object)}
    for name in ("chromosome", "position", "effect_allele", "other_allele"):
        if locus.annotation is not None and name in locus.annotation:
            table[name] = locus.annotation[name].to_numpy(
                float if name == "position" else object, na_value=np.nan
            )
    return table


def _take(table: Table, rows: np.ndarray) -> Table:
    return {name: column[rows] for name, column in table.items()}


def outcome_lead(locus: Locus, variants: Table) -> Table:
    z = locus.beta_outcome / locus.se_outcome
    rows = np.abs(z).argmax(keepdims=True)
    return _take(variants, rows) | {"z": z[rows]}


def region_of(
    locus: Locus, variants: Table, signals: Signals, carried: np.ndarray, tracks: np.ndarray
) -> Table:
    """LD is given with the signal through which the first track moves the outcome most."""
    z = locus.beta_outcome / locus.se_outcome
    table = {name: variants[name] for name in ("variant", "position") if name in variants}
    pull = carried * np.abs(signals.lead_effect) * (signals.exposure == tracks[0])
    lead = signals.lead[pull.argmax()] if pull.any() else np.abs(z).argmax()
    columns = {"r": locus.ld(lead)[0], "outcome": z}
    for track, exposure in enumerate(tracks):
        columns[f"track_{track}"] = locus.beta_exposure[:, exposure] / locus.se_exposure[:, exposure]
    return table | {name: values.astype(np.float32) for name, values in columns.items()}


def findings_of(
    locus: Locus,
    variants: Table,
    mapped: LocusMap,
    sampler: Sampler,
    belief: Belief,
    estimates: Estimates,
    keep: int,
) -> Findings:
    records, kept = sampler.records, spread_evenly(keep, sampler.draws)
    parts = _effect_parts(records.given[:, : sampler.draws])
    parts[np.bincount(mapped.signals.exposure, minlength=len(parts)) == 0] = np.nan
    rows = np.flatnonzero(records.direct[TIMES] >= LEAST_DIRECT * sampler.recorded)
    direct = _take(variants, rows) | {
        "z": locus.beta_outcome[rows] / locus.se_outcome[rows],
        "probability": np.minimum(records.direct[TIMES, rows] / sampler.recorded, 1),
        "effect": records.direct[EFFECT, rows] / records.direct[TIMES, rows] * locus.se_outcome[rows],
    }
    return Findings(
        belief=belief,
        survey=sampler.survey(kept),
        estimates=estimates,
        effect_draws=records.effect[:, kept].astype(np.float32),
        effect_parts=parts,
        sweeps=sampler.sweeps,
        moves=sampler.moves,
        signals=_signal_table(locus, variants, mapped, sampler),
        direct=direct,
    )


def _effect_parts(given: np.ndarray) -> np.ndarray:
    """Those at evenly spaced quantiles of the weighted centres, widened for the Monte Carlo error.

    The draws' mean is off by that error, and they scatter about it by as much too little, so it counts twice.
    """
    weights, centres = given[..., WEIGHT], given[..., CENTRE]
    total = weights.sum(axis=(0, 1)) + np.finfo(float).tiny
    mean = np.sum(weights * centres, axis=(0, 1)) / total
    by_chain = np.sum(weights * (centres - mean), axis=1) / total
    error_variance = np.sum(by_chain**2, axis=0) / (1 - 1 / len(given))
    given = given.reshape(-1, *given.shape[2:])
    parts = np.empty((given.shape[1], 2, EFFECT_PARTS))
    quantiles = (np.arange(EFFECT_PARTS) + 0.5) / EFFECT_PARTS
    for exposure, (weight, centre, spread) in enumerate(
        given.transpose(1, 2, 0)[:, [WEIGHT, CENTRE, SPREAD]]
    ):
        order = centre.argsort()
        running = weight[order].cumsum()
        chosen = order[running.searchsorted(quantiles * running[-1])]
        parts[exposure] = centre[chosen], np.sqrt(spread[chosen] ** 2 + 2 * error_variance[exposure])
    return parts


def _signal_table(locus: Locus, variants: Table, mapped: LocusMap, sampler: Sampler) -> Table:
    signals, sources, records = mapped.signals, mapped.sources, sampler.records
    exposures = len(mapped.roster.exposures)
    side_effects = records.sources[exposures : len(sources.holds)] @ sources.holds[exposures:]
    carried, acts = sampler.carried, records.sources[signals.exposure] / sampler.recorded
    table = {
        "exposure": np.array(mapped.roster.exposures, object)[signals.exposure],
        **_take(variants, signals.lead),
        "z": signals.z,
        "outcome_z": locus.beta_outcome[signals.lead] / locus.se_outcome[signals.lead],
        "probability": signals.presence,
        "candidates": records.credible.sum(axis=0),
        "shared": records.shared / sampler.recorded,
        # Given that the exposure acts. It is multiplied by the PIP once that is final.
        "through_exposure": np.divide(carried, acts, out=signals.presence.copy(), where=acts > 0),
        "side_effect": np.minimum(side_effects / sampler.recorded, 1),
    }
    is_listed = np.maximum(signals.presence, carried) > _LEAST_LISTED
    return _take(table, is_listed)
