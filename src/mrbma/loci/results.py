"""The result of a cis study."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mrbma.data.labels import locate
from mrbma.display import Displayed, counted, remainder
from mrbma.loci.convergence import convergence_report, judge
from mrbma.loci.locus_fit import LocusFit
from mrbma.loci.stopping import Settings
from mrbma.loci.tables import (
    SHOWN,
    Draws,
    Tables,
    credible_set_table,
    gene_table,
    locus_table,
    posterior_draws,
    ranking,
    summary_table,
    with_whole_numbers,
)
from mrbma.results.convergence import ConvergenceReport, Judgement
from mrbma.results.fit import POSTERIOR_EXPOSURES
from mrbma.version import __version__

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["CALLED", "LociFit", "LocusFit"]

# A PIP above this is a call, as is usual in cis studies.
CALLED = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class LociFit(Displayed):
    """Which exposures act, as `fit_loci` and `load` return it. ``fit[name]`` gives one locus's results.

    Attributes
    ----------
    tables, draws
        What the methods' tables are made from.
    settings, outcome
        How it was fitted, and the outcome's name.
    cautions
        The text of every `DataWarning` that bears on this fit.
    preparation
        In sentences, how the loci were made from files.
    version
        The version of mrbma that made it.
    """

    tables: Tables
    draws: Draws
    settings: Settings
    outcome: str = "outcome"
    cautions: tuple[str, ...] = ()
    preparation: tuple[str, ...] = ()
    version: str = field(default=__version__)

    @property
    def seed(self) -> int:
        """Repeats the run, even where none was given."""
        return self.settings.seed

    @property
    def pip(self) -> pd.Series:
        """Posterior inclusion probabilities by exposure, in the order of the loci."""
        return self.tables.exposures["pip"].copy()

    @property
    def converged(self) -> bool:
        """Whether at every locus the chains agree, and their errors are within the tolerance."""
        return self._judgement.converged

    @property
    def convergence_verdict(self) -> str:
        """`converged` in words, with what to do next."""
        return self._judgement.text

    @cached_property
    def verdict(self) -> str:
        """Whether to trust the result, as the command line and the report say it. See `mrbma.verdict`."""
        # The verdict is built on the results, so it is looked up by its public name.
        import mrbma

        return mrbma.verdict(self)

    def convergence(self) -> ConvergenceReport:
        """ArviZ's R-hat, ESS and MCSE, acceptance by move, and the verdict."""
        return convergence_report(
            self.tables.exposures, self.draws.effect, self.tables.moves, self._judgement
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each exposure, by falling PIP, with the columns of `Fit.summary`, ``locus`` and ``gene``.

        Effects are per unit of the exposure. They are missing for one that has no signal, or whose locus was
        set aside: its PIP is then the prior's. ``pip_mcse`` adds the Monte Carlo error of the learned rates
        to that of the locus's chains, and so can be above the tolerance.
        """
        return summary_table(self.tables, self.draws, np.arange(len(self.tables.exposures)), level)

    def genes(self) -> pd.DataFrame:
        """A row for each gene, by falling ``pip``: the probability that any of its exposures acts.

        ``exposure`` is the likeliest of those. ``chromosome`` and ``position`` are there if the loci had
        them; a gene with no position of its own has that of its strongest signal.
        """
        return gene_table(self.tables)

    def loci(self) -> pd.DataFrame:
        """A row for each locus, in the order given.

        ``status``, ``problem``
            ``"fitted"``, or why it was set aside: ``"contradicts LD"`` or ``"failed"``, with the details.
        ``gene``, ``pip``
            Its likeliest gene.
        ``variant``, ``z``
            The outcome's strongest variant, with its annotation.
        ``variants``, ``exposures``, ``panel_size``, ``sweeps``
            Its size, and the length of each of its chains.
        """
        return locus_table(self.tables)

    def signals(self) -> pd.DataFrame:
        """A row for each signal of each exposure.

        ``variant``, ``z``, ``outcome_z``
            Its lead, with the exposure's z-score given its other signals, and the outcome's as it stands.
        ``probability``, ``candidates``
            That it is no chance association, and the size of its 95% credible set of variants.
        ``shared``
            The probability that the outcome has an effect there, by any route: colocalisation.
        ``through_exposure``, ``side_effect``
            That it moves the outcome through this exposure, and through something unmeasured.
        """
        return with_whole_numbers(self.tables.signals)

    def direct_effects(self) -> pd.DataFrame:
        """The variants that act by no measured exposure with a ``probability`` of 0.02 or more.

        ``effect`` is in the outcome's units, given that the variant acts. Variants in LD share the
        probability.
        """
        return with_whole_numbers(self.tables.direct)

    def rates(self) -> pd.DataFrame:
        """What was learned across loci, with 95% intervals.

        ``causal``
            The share of genes that act, for a prior weight of 1.
        ``side_effect``
            The share of signals that act by another route.
        ``direct``
            The number of other variants that act, at a locus of average size.
        ``crowding``
            How much loci differ in that: the variance of their rates over the squared mean.
        ``artefact``, ``loose``
            The shares of a causal exposure's signals that do not move the outcome, and do so out of
            proportion.
        ``background``
            The mean chi-square that countless tiny effects add.
        ``causal_size``, ``direct_size``
            The mean z-score that a cause of the usual strength gives the outcome, and that a variant does.
        """
        return self.tables.rates.copy()

    def credible_sets(self, coverage: float = 0.95) -> pd.DataFrame:
        """Small sets of exposures at one locus, each holding a cause with at least this probability."""
        pips = self.tables.exposures.groupby("locus", sort=False)["pip"].transform("sum")
        # The stored draws may put a set a little above the sum of its PIPs.
        return credible_set_table(self.tables, self.draws, np.flatnonzero(pips >= 0.5 * coverage), coverage)

    @property
    def posterior(self) -> xr.Dataset:
        """Draws for ArviZ: ``included`` and ``effect`` for up to 500 exposures, and the ``size`` by kind."""
        held = np.sort(ranking(self.tables.exposures)[:POSTERIOR_EXPOSURES])
        return posterior_draws(self.tables, self.draws, held, self.draws.sizes.sum(axis=2))

    def __getitem__(self, locus: object) -> LocusFit:
        names = self.tables.loci.index
        return LocusFit(self.tables, self.draws, names[locate([locus], names, "This")[0]])

    def __contains__(self, locus: object) -> bool:
        return str(locus) in self.tables.loci.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables.loci.index)

    def __len__(self) -> int:
        return len(self.tables.loci)

    @cached_property
    def _judgement(self) -> Judgement:
        return judge(self.tables.exposures, self.tables.loci, self.settings.tolerance)

    def _parts(self) -> list[str | pd.DataFrame]:
        count = len(self.tables.exposures)
        return [
            f"Cis study of {self.outcome!r}: {counted(count, 'exposure')} at {len(self):,} "
            f"{'locus' if len(self) == 1 else 'loci'}, seed {self.seed}",
            summary_table(self.tables, self.draws, ranking(self.tables.exposures)[:10], 0.95)[
                ["locus", *SHOWN]
            ],
            *remainder(count, 10, "exposures", ".summary()"),
            self.verdict,
        ]
