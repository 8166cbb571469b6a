"""From the exposures' profiles to loci on disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mrbma.data.reasons import Code
from mrbma.harmonisation.cis.alignment import Tell
from mrbma.harmonisation.cis.boundaries import Plan, SetAside, Span, divide
from mrbma.harmonisation.cis.references import MatrixReference
from mrbma.harmonisation.cis.samples import of_one_sample
from mrbma.harmonisation.cis.store import ANNOTATION, Contents
from mrbma.harmonisation.cis.survey import Profile, Surveyor
from mrbma.runtime import Mapper
from mrbma.variants.identity import POSITION_BITS

# A signal outside its exposure's locus is logged if it has this share of the lead's z-score.
_NOTABLE = 0.5
# So many loci's variants are looked up in the reference at once. It affects only speed and memory.
_LOCI_A_TASK = 50


class Written(NamedTuple):
    name: str
    file: str
    exposures: list[str]
    variants: int


@dataclass(frozen=True)
class Assembler:
    surveyor: Surveyor
    folder: Path
    excluded: dict[Span, str]  # with their names
    tell: Tell  # of the outcome's losses

    def assemble(self, profiles: list[Profile], mapper: Mapper) -> list[Written]:
        plans = list(enumerate(self._plans(profiles)))
        tasks = (plans[first : first + _LOCI_A_TASK] for first in range(0, len(plans), _LOCI_A_TASK))
        return [locus for written in mapper(self._write, tasks) for locus in written]

    def _plans(self, profiles: list[Profile]) -> Iterator[Plan]:
        """A gene goes, with all its exposures, where the strongest of them has its lead."""
        by_gene: dict[str, list[Profile]] = defaultdict(list)
        for profile in sorted(profiles, key=lambda each: -abs(each.signal.z)):
            by_gene[profile.exposure.gene].append(profile)
        by_stretch: dict[int, list[list[Profile]]] = defaultdict(list)
        for gene in by_gene.values():
            by_stretch[gene[0].lead >> POSITION_BITS].append(gene)
        for key, genes in sorted(by_stretch.items()):
            stretch = self.surveyor.outcome.stretches[key]
            if isinstance(self.surveyor.reference, MatrixReference):
                yield Plan((stretch.coordinates[0], stretch.coordinates[-1]), genes)
                continue
            plans, aside = divide(stretch.coordinates, genes, stretch.signals, list(self.excluded))
            for region in aside:
                self._log_set_aside(region)
            yield from plans

    def _log_set_aside(self, region: SetAside) -> None:
        if region.excluded:
            reason = Code.IN_EXCLUDED_REGION(region=self.excluded[region.excluded])
        else:
            ends = self.surveyor.reference.variants(self._sites(region)[[0, -1]])
            reason = Code.IN_LONG_LD(region=_name(ends))
        for profile in chain.from_iterable(region.genes):
            self.surveyor.log.add(profile.exposure.name, "dropped", reason)

    def _sites(self, region: Plan | SetAside) -> np.ndarray:
        return self.surveyor.outcome.stretch_of(region.genes[0][0].lead).between(*region.span)

    def _of_one_sample(self, sites: np.ndarray) -> np.ndarray:
        """The outcome's sample sizes are compared by locus, since a chip may cover only some regions."""
        outcome, reference = self.surveyor.outcome, self.surveyor.reference
        alike = of_one_sample(
            outcome.n[sites], outcome.se[sites], reference.deviation[sites], reference.people
        )
        unlike = sites[~alike]
        self.tell(Code.UNLIKE_SAMPLE, unlike, outcome.beta[unlike] / outcome.se[unlike])
        return sites[alike]

    def _write(self, plans: Sequence[tuple[int, Plan]]) -> list[Written]:
        reference = self.surveyor.reference
        site_lists = [self._of_one_sample(self._sites(plan)) for _, plan in plans]
        table = reference.variants(np.concatenate(site_lists))
        labels = pa.Table.from_pandas(_named_once(table)[["variant", *ANNOTATION]], preserve_index=False)
        labels = labels.replace_schema_metadata()
        written, end = [], 0
        for (number, plan), sites in zip(plans, site_lists, strict=True):
            start, end = end, end + len(sites)
            if isinstance(reference, MatrixReference):
                name = reference.names[plan.span[0] >> POSITION_BITS]
            else:
                name = _name(table.iloc[start:end])
            contents = self._contents(name, plan, sites, labels[start:end])
            contents.write(self.folder / f"locus{number}")
            written.append(Written(name, f"locus{number}", list(contents.genes), len(sites)))
        return written

    def _contents(self, name: str, plan: Plan, sites: np.ndarray, variants: pa.Table) -> Contents:
        columns, genes = [], {}
        positions: dict[str, int] = {}
        for profile in chain.from_iterable(plan.genes):
            if (column := self._column(profile, sites, name)) is not None:
                exposure = profile.exposure
                columns.append(column)
                genes[exposure.name] = exposure.gene
                if exposure.position is not None:
                    positions.setdefault(exposure.gene, exposure.position)
        outcome = self.surveyor.outcome
        beta, se = np.stack([*columns, np.array([outcome.beta[sites], outcome.se[sites]])], axis=1)
        return Contents(sites, variants, beta, se, genes, positions)

    def _column(self, profile: Profile, sites: np.ndarray, locus: str) -> np.ndarray | None:
        """An exposure's betas and SEs at these sites, if it has a signal among them."""
        surveyor, name = self.surveyor, profile.exposure.name
        found = surveyor.associations(profile.exposure)
        if len(profile.opposed):
            found = found.take(~np.isin(found.site, profile.opposed))
        rows = np.searchsorted(found.site, sites).clip(max=len(found.site) - 1)
        tested, size = found.site[rows] == sites, np.abs(found.z)
        if size[rows[tested]].max(initial=0) < np.float32(surveyor.significant):
            surveyor.log.add(name, "dropped", Code.NO_SIGNAL_AT_LOCUS(locus=locus))
            return None
        first, last = surveyor.reference.coordinates[sites[[0, -1]]]
        coordinates = surveyor.reference.coordinates[found.site]
        size[(coordinates >= first) & (coordinates <= last)] = 0
        if size.max() >= max(surveyor.significant, _NOTABLE * abs(profile.signal.z)):
            surveyor.log.add(name, "noted", Code.SIGNAL_OUTSIDE(z=float(size.max())))
        return np.where(tested, [found.beta[rows], found.se[rows]], np.nan)


def _name(variants: pd.DataFrame) -> str:
    positions = variants["position"].array
    return f"chr{variants['chromosome'].iloc[0]}:{positions[0]}-{positions[-1]}"


def _named_once(variants: pd.DataFrame) -> pd.DataFrame:
    """The alleles of one site often share a name, and are then told apart by adding them."""
    names = variants["variant"]
    for parts in (["other_allele", "effect_allele"], ["position"]):
        if (shared := names.duplicated(keep=False)).any():
            names = names.mask(
                shared, names[shared].str.cat(variants.loc[shared, parts].astype(str), sep=":", na_rep="")
            )
    return variants.assign(variant=names)
