"""The passes over the loci, between which the shared unknowns are learned.

A look at a few loci sets the exposures' usual strength. The first pass then goes in growing waves, each
under what the earlier ones showed. Each locus's PIPs are then moved to what all the other loci say. A locus
is sampled again if that leaves its errors above the tolerance. All are sampled again, with more draws, if
what was learned from them is itself too imprecise.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np
from tqdm import tqdm

from mrbma.errors import DataError
from mrbma.inference.agreement import rhat_limit
from mrbma.loci.findings import FAILED, LocusReport
from mrbma.loci.learning import learn
from mrbma.loci.locus import Locus
from mrbma.loci.mapping import Homes
from mrbma.loci.priors import coefficient_slopes
from mrbma.loci.sources import usual_strength_of
from mrbma.loci.stopping import Settings, draws_to_keep, most_draws
from mrbma.loci.updating import Updated, typical_inherited_error, update
from mrbma.loci.work import Batch, Job, analyse, failed
from mrbma.tasks import submit_all

_FIRST_WAVE, _WAVE_GROWTH, _DRAWS_GROWTH, _MOST_RETURNS, _LOCI_A_TASK = 10, 3, 3, 3, 8
# Until this many loci have been seen, the belief may be far off, and a locus gets only a brief look.
_ENOUGH_SEEN = 90
# A locus aims this far below the tolerance, so that the next belief seldom sends it back.
_MARGIN = 0.92
# A locus is also sampled again if its belief was so far off that reweighting moves a PIP by more than this,
# or leaves less than this share of its draws' worth: its effects and its draws for ArviZ are not reweighted.
_LARGEST_SHIFT, _LEAST_EFFICIENCY = 0.15, 0.25
# So it is if the background has changed its noise by this share, which moves a chi-square of 10 by 1.
_LARGEST_NOISE_CHANGE = 0.1
# So many loci keep their z-scores for a regional plot.
PLOTTED_LOCI = 100


class Passes:
    """After `run`, `reports` has every locus in the order given, and `updates` those that were fitted."""

    def __init__(
        self,
        loci: Mapping[Any, Locus],
        keys: list[Any],
        settings: Settings,
        executor: Executor | None,
        cores: int | None,
        bar: tqdm,
    ) -> None:
        self._loci, self._keys, self._settings = loci, keys, settings
        self._executor, self._cores, self._bar = executor, cores, bar
        self._homes = Homes()
        self._place_of: dict[str, int] = {}  # among the loci that were learned from
        self._number_of = {str(key): number for number, key in enumerate(keys)}
        self._visits: Counter[str] = Counter()
        self._draws = draws_to_keep(settings.tolerance, len(keys))  # in each chain
        self._usual_strength: float | None = None
        self._plotted: dict[str, float] = {}
        self.reports: dict[str, LocusReport] = {}
        self.updates: dict[str, Updated] = {}
        self.learned = learn([], 1)

    def run(self) -> None:
        early = self._first_pass()
        self._update(early)
        self._revisit(self._unsettled(early))
        self._learn_and_update()
        while self._needs_more_draws():
            self._draws *= _DRAWS_GROWTH
            self._revisit(list(self.updates))
            self._learn_and_update()
        # The few loci that come back now could change little of what is learned.
        for _ in range(_MOST_RETURNS):
            names = self._unsettled(self.updates)
            self._revisit(names)
            self._update(names)

    def _first_pass(self) -> list[str]:
        """Returns the loci that had only a brief look."""
        # Shuffled, so that each wave is like the whole study.
        order = np.random.default_rng(0).permutation(len(self._keys)).tolist()
        self._usual_strength = self._strength_at(order[:_FIRST_WAVE])
        first, end = 0, _FIRST_WAVE
        while first < len(order):
            belief = self.learned.for_new_locus() if len(self.learned.scores) else None
            target = _MARGIN * self._settings.tolerance if first >= _ENOUGH_SEEN else np.inf
            self._sample([Job(number, self._keys[number], belief, 0, target) for number in order[first:end]])
            self._learn()
            first, end = end, end * _WAVE_GROWTH
        self.reports = {str(key): self.reports[str(key)] for key in self._keys}
        if all(report.status == FAILED for report in self.reports.values()):
            name = str(self._keys[0])
            raise DataError(f"No locus could be fitted. At {name!r}: {self.reports[name].problem}")
        return [str(self._keys[number]) for number in order[:_ENOUGH_SEEN]]

    def _strength_at(self, numbers: list[int]) -> float:
        """A rough value will do, since the sizes that it scales are learned."""
        self._bar.total = len(numbers) + len(self._keys)
        self._sample([Job(number, self._keys[number], None, 0, np.inf) for number in numbers])
        return usual_strength_of(np.concatenate([report.largest_z for report in self.reports.values()]))

    def _revisit(self, names: list[str]) -> None:
        jobs = []
        for name in names:
            self._visits[name] += 1
            number, visit = self._number_of[name], self._visits[name]
            target = _MARGIN**visit * self._settings.tolerance
            jobs.append(Job(number, self._keys[number], self.updates.pop(name).belief, visit, target))
        self._bar.total = self._bar.n + len(jobs)
        self._sample(jobs)

    def _sample(self, jobs: list[Job], together: int = _LOCI_A_TASK) -> None:
        """If a whole task is lost, as when its worker dies, its loci are tried again one by one."""
        stop, lost = threading.Event(), []
        groups = [jobs[first : first + together] for first in range(0, len(jobs), together)]
        batches = (self._batch(group, stop) for group in groups)
        try:
            with closing(submit_all(analyse, batches, self._executor, self._cores)) as futures:
                for group, future in zip(groups, futures, strict=True):
                    try:
                        reports = future.result()
                    except Exception as error:
                        if len(group) > 1:
                            lost += group
                            continue
                        reports = [failed(LocusReport(), error)]
                    for job, report in zip(group, reports, strict=True):
                        self._keep(str(job.key), report)
                    self._bar.update(len(group))
        finally:
            stop.set()
        if lost:
            self._sample(lost, 1)

    def _learn(self) -> None:
        surveys = {name: report.findings.survey for name, report in self.reports.items() if report.findings}
        variants = [report.variants for report in self.reports.values() if report.variants]
        start = self.learned.mode if len(self.learned.scores) else None
        self.learned = learn(list(surveys.values()), float(np.mean(variants or 1)), start)
        self._place_of = {name: place for place, name in enumerate(surveys)}

    def _learn_and_update(self) -> None:
        self._learn()
        self._update(self.reports)

    def _batch(self, jobs: list[Job], stop: threading.Event) -> Batch:
        # A dict holds all its loci, and must not travel whole with each task.
        loci = {job.key: self._loci[job.key] for job in jobs} if isinstance(self._loci, dict) else self._loci
        local_stop = stop if self._executor is None else None
        return Batch(loci, jobs, self._settings, self._draws, self._usual_strength, local_stop)

    def _keep(self, name: str, report: LocusReport) -> None:
        """Only the leading loci keep their regions."""
        self.reports[name] = report
        if report.roster is not None:
            self._homes.add(name, report.roster.exposures, report.roster.genes)
        self._plotted.pop(name, None)
        if report.findings is not None and report.region is not None:
            self._plotted[name] = report.findings.estimates.pip.max()
        if len(self._plotted) > PLOTTED_LOCI:
            last = min(self._plotted, key=self._plotted.__getitem__)
            self.reports[last] = self.reports[last]._replace(region=None, tracks=np.zeros(0, int))
            del self._plotted[last]

    def _update(self, names: Iterable[str]) -> None:
        slopes = coefficient_slopes(self.learned.mode)
        for name in names:
            findings, roster = self.reports[name].findings, self.reports[name].roster
            if findings is not None and roster is not None:
                self.updates[name] = update(
                    findings, roster, *self.learned.without(self._place_of[name]), slopes
                )

    def _unsettled(self, names: Iterable[str]) -> list[str]:
        tolerance = self._settings.tolerance
        return [
            name
            for name in names
            if (findings := self.reports[name].findings) is not None
            and findings.sweeps < self._settings.max_sweeps
            and (
                self.updates[name].chain_mcse.max() > tolerance
                or findings.estimates.r_hat.max() > rhat_limit(tolerance)
                or np.abs(self.updates[name].pip - findings.estimates.pip).max() > _LARGEST_SHIFT
                or self.updates[name].efficiency < _LEAST_EFFICIENCY
                or self.updates[name].noise_change > _LARGEST_NOISE_CHANGE
            )
        ]

    def _needs_more_draws(self) -> bool:
        """As where a few crowded loci are all that there is to learn from."""
        error = typical_inherited_error(self.updates.values())
        limit = min(most_draws(len(self._keys)), self._settings.max_sweeps)
        return error > self._settings.tolerance and _DRAWS_GROWTH * self._draws <= limit
