"""The work on a few loci that one task does, here or on another machine."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from mrbma.errors import DataError
from mrbma.loci.contradictions import ContradictionError
from mrbma.loci.findings import (
    CONTRADICTS_LD,
    FAILED,
    LEAST_PLOTTED,
    TRACKS,
    LocusReport,
    findings_of,
    outcome_lead,
    region_of,
    variant_table,
)
from mrbma.loci.locus import Locus
from mrbma.loci.mapping import map_locus, roster_of
from mrbma.loci.priors import Belief, prior_mean
from mrbma.loci.sampling import Sampler
from mrbma.loci.stopping import Settings, sample_to_target
from mrbma.runtime import serial_blas


class Job(NamedTuple):
    number: int  # of the locus, in the study
    key: object  # in the user's mapping
    belief: Belief | None  # None before any locus has been seen
    visit: int  # how often it was sampled before
    target: float  # for the chains' Monte Carlo error. Infinity asks for a brief look.


class Batch(NamedTuple):
    loci: Mapping[object, Locus]
    jobs: list[Job]
    settings: Settings
    keep: int  # draws a chain
    usual_strength: float | None  # of the study's exposures. None asks only for a look at their strengths.
    stop: threading.Event | None  # for local threads

    def check_stop(self) -> None:
        if self.stop is not None and self.stop.is_set():
            raise CancelledError


def analyse(batch: Batch) -> list[LocusReport]:
    with serial_blas:
        return [_analyse(batch, job) for job in batch.jobs]


def _analyse(batch: Batch, job: Job) -> LocusReport:
    batch.check_stop()
    report, settings = LocusReport(), batch.settings
    try:
        locus = _read(batch, job)
        if batch.usual_strength is None:
            return LocusReport(largest_z=np.fmax.reduce(np.abs(locus.beta_exposure / locus.se_exposure)))
        variants = variant_table(locus)
        roster = roster_of(locus, str(job.key), settings.prior_weights)
        report = LocusReport(
            roster, locus.gene_positions, len(locus.variants), locus.panel_size, outcome_lead(locus, variants)
        )
        mapped, belief = map_locus(locus, roster, batch.usual_strength), _belief(locus, job)
        sampler = Sampler(locus, mapped, belief, 2 * batch.keep, _generator(batch, job))
        estimates = sample_to_target(sampler, batch.keep, job.target, settings, batch.check_stop)
        report = report._replace(
            findings=findings_of(locus, variants, mapped, sampler, belief, estimates, batch.keep)
        )
        if estimates.pip.max() >= LEAST_PLOTTED:
            tracks = np.argsort(-estimates.pip[: len(roster.exposures)], kind="stable")[:TRACKS]
            report = report._replace(
                region=region_of(locus, variants, mapped.signals, sampler.carried, tracks), tracks=tracks
            )
        return report
    except ContradictionError as error:
        return report._replace(status=CONTRADICTS_LD, problem=str(error))
    except Exception as error:  # One locus must not cost the others their results.
        return failed(report, error)


def failed(report: LocusReport, error: Exception) -> LocusReport:
    problem = str(error) if isinstance(error, DataError) else f"{type(error).__name__}: {error}"
    return report._replace(findings=None, status=FAILED, problem=problem)


def check_locus(locus: object, key: object) -> Locus:
    if not isinstance(locus, Locus):
        raise DataError(f"Locus {str(key)!r} must be a mrbma.Locus, not a {type(locus).__name__}.")
    return locus


def _read(batch: Batch, job: Job) -> Locus:
    return check_locus(batch.loci[job.key], job.key)


def _belief(locus: Locus, job: Job) -> Belief:
    return job.belief or Belief(prior_mean(len(locus.variants)))


def _generator(batch: Batch, job: Job) -> np.random.Generator:
    seed = np.random.SeedSequence(batch.settings.seed, spawn_key=(job.visit, job.number))
    return np.random.Generator(np.random.SFC64(seed))
