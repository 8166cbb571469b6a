"""The part of a locus's analysis that does not depend on what is learned across loci."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mrbma.errors import DataError
from mrbma.loci.explanations import Trade, find_trades
from mrbma.loci.finemapping import Peaks, Signals, map_exposures, map_outcome
from mrbma.loci.locus import Locus
from mrbma.loci.sources import Sources, list_sources


class Roster(NamedTuple):
    """A locus's exposures."""

    exposures: list[str]
    genes: list[str]  # each once
    gene_of: np.ndarray  # by exposure, its place among those
    weights: np.ndarray  # by exposure, the user's


class LocusMap(NamedTuple):
    roster: Roster
    signals: Signals
    peaks: Peaks
    sources: Sources
    trades: list[Trade]


class Homes:
    """Refuses an exposure or a gene that is at two loci."""

    def __init__(self) -> None:
        self._locus_of: dict[tuple[str, str], str] = {}

    def add(self, locus: str, exposures: list[str], genes: list[str]) -> None:
        for kind, names in {"exposure": exposures, "gene": genes}.items():
            for name in names:
                if (home := self._locus_of.setdefault((kind, name), locus)) != locus:
                    raise DataError(
                        f"The {kind} {name!r} is at two loci, {home!r} and {locus!r}. Names must be unique "
                        f"across loci."
                    )


def roster_of(locus: Locus, name: str, prior_weights: Mapping[str, float]) -> Roster:
    exposures, genes = locus.names(name)
    places = {gene: place for place, gene in enumerate(dict.fromkeys(genes))}
    weights = [
        prior_weights.get(exposure, prior_weights.get(gene, 1.0))
        for exposure, gene in zip(exposures, genes, strict=True)
    ]
    return Roster(exposures, list(places), np.array([places[gene] for gene in genes]), np.array(weights))


def map_locus(locus: Locus, roster: Roster, usual_strength: float) -> LocusMap:
    signals, peaks = map_exposures(locus, roster.exposures), map_outcome(locus)
    sources = list_sources(locus, signals, roster.gene_of, roster.weights, usual_strength)
    return LocusMap(roster, signals, peaks, sources, find_trades(locus, signals, peaks))
