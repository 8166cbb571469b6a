"""What a cis study found."""

from __future__ import annotations

import pandas as pd

from mrbma.display import series
from mrbma.loci.findings import FITTED
from mrbma.loci.results import LociFit
from mrbma.plot.loci import with_genes
from mrbma.plot.quantities import as_odds_ratios
from mrbma.reporting.tables.table import Column, Table, intervals, numbers, probabilities, words

# A signal counts as one if it is more likely real than not, and as shared likewise.
_LIKELY = 0.5
_PIP = "the posterior inclusion probability, which is the probability that it is a cause"
_FDR = "the expected share of false findings down to this row"
_RATES = {
    "causal": ("Share of genes that act", ".1%"),
    "side_effect": ("Share of signals that act by another route", ".1%"),
    "direct": ("Other variants that act, at a locus", ".2f"),
    "crowding": ("How unevenly those variants fall among the loci (0 is by chance)", ".2f"),
    "artefact": ("Share of a cause's signals that change only its assay", ".1%"),
    "loose": ("Share of a cause's signals that act out of proportion", ".1%"),
    "background": ("Mean chi-square from countless tiny effects", ".2f"),
    "causal_size": ("Outcome's z-score from a cause whose signals are of the usual strength", ".1f"),
    "direct_size": ("Outcome's z-score from a variant that acts", ".1f"),
}


def ranking(fit: LociFit, summary: pd.DataFrame, top: int, odds_ratios: bool) -> Table:
    table = summary.head(top)
    columns = [
        words("Exposure", table.index),
        *([words("Gene", table["gene"])] if (summary["gene"] != summary.index).any() else []),
        probabilities("PIP", table["pip"], _PIP),
        _effects(table, odds_ratios),
        _shared_signals(fit.signals(), table.index),
        probabilities("FDR", table["fdr"], _FDR),
        Column("Locus", table["locus"].tolist()),
    ]
    return Table(columns, len(summary))


def genes(fit: LociFit, top: int) -> Table:
    everything = fit.genes()
    table = everything.head(top)
    columns = [
        words("Gene", table.index),
        probabilities("PIP", table["pip"], "the probability that it acts in any tissue or assay"),
        words("Likeliest exposure", table["exposure"]),
        probabilities("FDR", table["fdr"], _FDR),
        Column("Locus", table["locus"].tolist()),
    ]
    return Table(columns, len(everything))


def credible_sets(fit: LociFit, sets: pd.DataFrame, top: int) -> Table:
    """Those of several exposures. A set of one is in the ranking."""
    several = sets[sets["exposures"].map(len) > 1]
    table = several.head(top)
    columns = [
        words("Exposures", (series(with_genes(fit, members), 12) for members in table["exposures"])),
        probabilities("Probability", table["probability"], "that at least one of them is a cause"),
        Column("Locus", table["locus"].tolist()),
    ]
    return Table(columns, len(several))


def signals(fit: LociFit, name: str) -> Table:
    """Of the exposures that a locus's plot has, in their order."""
    locus = fit[name]
    exposures = locus.region().exposures.columns
    table = locus.signals().query(f"probability > {_LIKELY}")
    table = table.assign(rank=exposures.get_indexer(table["exposure"])).query("rank >= 0")
    table = table.sort_values("rank", kind="stable")
    return Table(
        [
            words("Exposure", with_genes(fit, table["exposure"])),
            words("Lead variant", table["variant"]),
            numbers("z", table["z"], ".1f", "the exposure's, given its other signals"),
            numbers("Outcome z", table["outcome_z"], "z.1f", "the outcome's, for the same allele"),
            probabilities("Shared", table["shared"], "that the outcome has an effect here, by any route"),
            probabilities("Through it", table["through_exposure"], "that the signal acts by this exposure"),
        ]
    )


def direct_effects(fit: LociFit, top: int) -> Table:
    likely = fit.direct_effects().query(f"probability > {_LIKELY}")
    table = likely.sort_values("z", key=abs, ascending=False, kind="stable").head(top)
    columns = [
        words("Variant", table["variant"]),
        probabilities("Probability", table["probability"], "that it acts by no measured exposure"),
        numbers("Outcome z", table["z"], ".1f", ""),
        Column("Locus", table["locus"].tolist()),
    ]
    return Table(columns, len(likely))


def rates(fit: LociFit) -> Table:
    names, cells = [], []
    for rate, (estimate, lower, upper) in fit.rates().iterrows():
        name, spec = _RATES.get(str(rate), (str(rate), ".3g"))
        names.append(name)
        cells.append(f"{estimate:{spec}} ({lower:{spec}} to {upper:{spec}})")
    return Table([words("Learned across loci", names), Column("Estimate (95% CI)", cells)])


def set_aside(fit: LociFit, top: int) -> Table:
    loci = fit.loci()
    table = loci[loci["status"] != FITTED]
    columns = [
        Column("Locus", table.index[:top].tolist(), prose=True),
        numbers("Exposures", table["exposures"][:top], ",", ""),
        words("Problem", table["problem"][:top]),
    ]
    return Table(columns, len(table))


def _effects(summary: pd.DataFrame, odds_ratios: bool) -> Column:
    limits = summary[["effect", "effect_lower", "effect_upper"]]
    return intervals(
        f"{'OR' if odds_ratios else 'Effect'} if it acts (95% CI)",
        as_odds_ratios(limits) if odds_ratios else limits,
        f"the {'odds ratio' if odds_ratios else 'effect'} for a unit of the exposure, and its credible "
        "interval, which mean little where the PIP is low",
    )


def _shared_signals(signals: pd.DataFrame, exposures: pd.Index) -> Column:
    real = signals[signals["probability"] > _LIKELY]
    counts = (real["shared"] > _LIKELY).groupby(real["exposure"]).agg(["sum", "size"])
    cells = [f"{shared} of {total}" for shared, total in counts.reindex(exposures, fill_value=0).to_numpy()]
    return Column("Shared", cells, "how many of its signals the outcome more likely than not shares")
