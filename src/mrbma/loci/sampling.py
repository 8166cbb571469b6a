"""Running one locus's chains."""

from __future__ import annotations

import numpy as np

from mrbma.inference.step import known_noise, new_model, new_moments
from mrbma.loci.background import leading_axes
from mrbma.loci.design import adapted, new_design
from mrbma.loci.kernels.chain import MOVES, Chains, random_numbers_a_sweep, run_chains
from mrbma.loci.kernels.columns import new_columns
from mrbma.loci.kernels.dice import new_dice
from mrbma.loci.kernels.records import COUNTS, Records
from mrbma.loci.learning import Survey
from mrbma.loci.locus import Locus
from mrbma.loci.mapping import LocusMap
from mrbma.loci.priors import BACKGROUND_GRID, Belief
from mrbma.loci.rivals import new_jumps
from mrbma.loci.terms import ARTEFACT, EXPOSURE, FATES

CHAINS = 4
# A signal is shared if the outcome has an effect at a variant of its credible set, which has this coverage.
SIGNAL_COVERAGE = 0.95
# A model has room for two members a peak, and for this many that the outcome shows no sign of.
_SPARE_MEMBERS = 12
# A chain warms up for this many sweeps for each offer that a sweep makes to a peak.
_WARM_UP = 5
# These are enough for each peak to get an effect of its own.
_SWEEPS_WITHOUT_EXPOSURES = 10


class Sampler:
    """The chains of one locus under one belief, with room for `capacity` draws each."""

    def __init__(
        self, locus: Locus, mapped: LocusMap, belief: Belief, capacity: int, rng: np.random.Generator
    ) -> None:
        self.peaks, self.axes = peaks, axes = mapped.peaks, leading_axes(locus)
        self.draws = self.recorded = self.sweeps = 0
        self._belief, self._sources, self._rng = belief, mapped.sources, rng
        self._first_proposals = design, rivals = new_design(locus, mapped, axes, belief)
        jumps = new_jumps(mapped, belief)

        roster, signals, variants = mapped.roster, mapped.signals, len(locus.variants)
        exposures, by_draw = len(roster.exposures), (CHAINS, capacity)
        slots = 2 * len(peaks.lead) + _SPARE_MEMBERS + len(roster.genes) // 2
        credible = np.zeros((variants, len(signals.lead)), bool)
        credible[signals.variant, signals.of_candidates] = signals.credible(SIGNAL_COVERAGE)
        self.records = Records(
            chance=np.zeros((*by_draw, exposures + len(roster.genes))),
            effect=np.zeros((*by_draw, exposures)),
            given=np.zeros((*by_draw, exposures, 3)),
            counts=np.zeros((*by_draw, COUNTS)),
            background=np.zeros((*by_draw, len(axes.scores)), np.float32),
            sources=np.zeros(len(design.kind)),
            fates=np.zeros(len(design.fates.running)),
            places=np.zeros(len(signals.variant)),
            shared=np.zeros(len(signals.lead)),
            direct=np.zeros((2, variants)),
            credible=credible,
            member_effects=np.zeros(slots),
            is_shared=np.zeros(len(signals.lead), bool),
        )
        columns, parts = CHAINS * slots, np.bincount(signals.exposure).max(initial=1)
        moments = new_moments(
            np.zeros((columns, columns)),
            cross=np.zeros(columns),
            sigma=np.zeros(columns),
            log_odds=np.zeros(columns),
            noise=known_noise(),
            log_size=belief.log_size_prior(mapped.sources, variants, slots + 1),
        )
        self._chains = Chains(
            design,
            rivals,
            jumps,
            roster.gene_of,
            new_columns(columns, parts, len(axes.scores)),
            moments,
            new_model(moments, slots),
            new_model(moments, slots),
            new_dice(random_numbers_a_sweep(exposures, rivals, jumps, parts), rng),
            self.records,
            np.zeros((2, len(MOVES)), np.int64),
        )

    @property
    def moves(self) -> np.ndarray:
        return self._chains.moves

    @property
    def carried(self) -> np.ndarray:
        """By signal, the probability that it moves the outcome through its exposure."""
        return self.records.fates.reshape(-1, len(FATES))[:, :ARTEFACT].sum(axis=1) / self.recorded

    def extend(self, draws: int, sweeps: int) -> None:
        """Add `draws` to each chain, `sweeps` apart."""
        warm_up = 0
        if not self.sweeps:
            warm_up = _WARM_UP * len(self._chains.rivals.turns)
            if len(self.peaks.lead) > 1:
                self._start_half_without_exposures()
        run_chains(self._chains, self._rng, warm_up, self.draws, self.draws + draws, sweeps)
        self.draws += draws
        self.recorded += CHAINS * draws
        self.sweeps += draws * sweeps

    def _start_half_without_exposures(self) -> None:
        """An empty chain seizes on an exposure that fits several peaks at once, and is slow to let it go.

        If all chains did so they would agree, though separate effects might fit better.
        """
        chains, design = self._chains, self._chains.design
        barred = chains._replace(
            design=design._replace(log_odds=np.where(design.kind == EXPOSURE, -np.inf, design.log_odds)),
            gene_of=chains.gene_of[:0],
            records=self.records._replace(chance=self.records.chance[: CHAINS // 2]),
        )
        run_chains(barred, self._rng, _SWEEPS_WITHOUT_EXPOSURES, 0, 0, 1)

    def adapt(self) -> None:
        """Turn the proposals towards what the draws have shown."""
        design, rivals = adapted(*self._first_proposals, self.records)
        self._chains = self._chains._replace(design=design, rivals=rivals)

    def halve(self) -> None:
        """Keep every other draw, with the mean chance of the pair."""
        records, self.draws = self.records, self.draws // 2
        records.chance[:, 1::2] = (records.chance[:, ::2] + records.chance[:, 1::2]) / 2
        for table in (records.chance, records.effect, records.given, records.counts, records.background):
            table[:, : self.draws] = table[:, 1 : 2 * self.draws : 2]
            table[:, self.draws :] = 0

    def survey(self, draws: np.ndarray | slice) -> Survey:
        """What these draws say of the shared unknowns."""
        axes, noise, variants = self.axes, self.peaks.noise, len(self.axes.loadings)
        all_noise, share = axes.split(noise, self._belief.background)
        fitted = self.records.background[:, draws] / np.sqrt(share, dtype=np.float32)
        squares = (axes.scores.astype(np.float32) - fitted) ** 2
        added = axes.reach[:, None] * BACKGROUND_GRID / noise
        log_likelihood = squares @ (0.5 / noise * added / (1 + added)).astype(np.float32)
        log_likelihood -= 0.5 * np.log1p(added).sum(axis=0)
        features = np.concatenate([self.records.counts[:, draws], log_likelihood], axis=2, dtype=np.float32)
        log_density = self._belief.log_density(features, self._chains.moments.log_size)
        return Survey(features, log_density, self._sources, variants, axes.rest_reach / all_noise)
