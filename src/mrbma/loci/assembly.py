"""From the loci's reports to the tables of a `LociFit`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from mrbma.errors import listing
from mrbma.inference.agreement import LEAST_DRAWS
from mrbma.loci.findings import CONTRADICTS_LD, EFFECT_PARTS, FAILED, LocusReport, Table
from mrbma.loci.kernels.chain import MOVES
from mrbma.loci.learning import Learned
from mrbma.loci.mapping import Roster
from mrbma.loci.priors import BACKGROUND, CROWDING, EXPOSURE_SIZES, FATE_SHARES, ODDS, OTHER_SIZES
from mrbma.loci.results import LociFit
from mrbma.loci.sampling import CHAINS
from mrbma.loci.stopping import Settings
from mrbma.loci.tables import Draws, Tables
from mrbma.loci.terms import ARTEFACT, DIRECT, EXPOSURE, KINDS, LOOSE, SIDE, SIZES
from mrbma.loci.updating import Updated

_RATE_DRAWS = 2000
# The columns that the tables have even if no locus was fitted.
_NO_TEXT, _NO_NUMBERS = np.zeros(0, object), np.zeros(0)
_NO_DIRECT = {"variant": _NO_TEXT} | dict.fromkeys(("z", "probability", "effect"), _NO_NUMBERS)
_NO_SIGNALS = dict.fromkeys(("exposure", "variant"), _NO_TEXT) | dict.fromkeys(
    ("z", "outcome_z", "probability", "candidates", "shared", "through_exposure", "side_effect"), _NO_NUMBERS
)


def assemble(
    reports: Mapping[str, LocusReport], updates: Mapping[str, Updated], learned: Learned, settings: Settings
) -> LociFit:
    findings = {name: report.findings for name, report in reports.items() if report.findings}
    exposures, genes = {}, {}
    for name, report in reports.items():
        if report.roster is not None:
            exposures[name], genes[name] = _exposures_and_genes(
                report, report.roster, updates.get(name), learned
            )
    by_exposure = _stacked(exposures).set_index("exposure")
    signals = _stacked({name: each.signals for name, each in findings.items()} or {"": _NO_SIGNALS})
    signals["through_exposure"] *= by_exposure["pip"].reindex(signals["exposure"]).to_numpy()
    tables = Tables(
        exposures=by_exposure,
        genes=_stacked(genes).set_index("gene"),
        loci=_loci_table(reports),
        signals=signals,
        direct=_stacked({name: each.direct for name, each in findings.items()} or {"": _NO_DIRECT}),
        regions=_stacked({name: report.region for name, report in reports.items() if report.region}),
        rates=_rates_table(learned),
        moves=pd.DataFrame(
            sum((each.moves for each in findings.values()), np.zeros((2, len(MOVES)), int)).T,
            pd.Index(MOVES, name="move"),
            ["proposed", "accepted"],
        ),
    )
    return LociFit(tables, _draws(reports), settings, cautions=_cautions(tables, settings))


def _exposures_and_genes(
    report: LocusReport, roster: Roster, updated: Updated | None, learned: Learned
) -> tuple[Table, Table]:
    """At a locus that was set aside, the PIPs are the prior's."""
    count, findings = len(roster.exposures), report.findings
    belief = updated.belief if updated else learned.for_new_locus()
    prior = belief.inclusion(roster.weights / np.bincount(roster.gene_of)[roster.gene_of])
    if findings and updated:
        pip, r_hat, chain_mcse = updated.pip, findings.estimates.r_hat, updated.chain_mcse[:count]
        mcse = np.hypot(updated.chain_mcse, updated.inherited_mcse)
    else:
        pip = np.concatenate([prior, -np.expm1(np.bincount(roster.gene_of, np.log1p(-prior)))])
        mcse, r_hat = np.zeros(len(pip)), np.full(count, np.nan)
        chain_mcse = np.zeros(count)
    track = np.full(count, -1)
    track[report.tracks] = np.arange(len(report.tracks))
    positions = np.empty(len(roster.genes))
    positions[roster.gene_of] = report.gene_positions
    exposures = {
        "exposure": np.array(roster.exposures, object),
        "gene": np.array(roster.genes, object)[roster.gene_of],
        "pip": pip[:count],
        "pip_mcse": mcse[:count],
        "chain_mcse": chain_mcse,
        "log10_bf": (logit(pip[:count]) - logit(prior)) / np.log(10),
        "r_hat": r_hat,
        "track": track,
    }
    return exposures, {
        "gene": np.array(roster.genes, object),
        "position": positions,
        "pip": pip[count:],
        "pip_mcse": mcse[count:],
    }


def _stacked(tables: Mapping[str, Table]) -> pd.DataFrame:
    """One under another, with a column for the locus. A column that a locus lacks is missing there."""
    lengths = [len(next(iter(table.values()))) for table in tables.values()]
    columns = {"locus": pd.array(np.repeat(np.array(list(tables), object), lengths), "str")}
    for name in dict.fromkeys(name for table in tables.values() for name in table):
        parts = zip(tables.values(), lengths, strict=True)
        values = np.concatenate(
            [table[name] if name in table else np.full(length, np.nan, np.float32) for table, length in parts]
        )
        columns[name] = pd.array(values, "str") if values.dtype == object else values
    return pd.DataFrame(columns)


def _loci_table(reports: Mapping[str, LocusReport]) -> pd.DataFrame:
    rows = {
        name: {
            "status": np.array([report.status], object),
            "variants": [report.variants],
            "panel_size": [float(report.panel_size or np.nan)],
            **(report.lead or {}),
            "sweeps": [report.findings.sweeps if report.findings else 0],
            "problem": np.array([report.problem], object),
        }
        for name, report in reports.items()
    }
    return _stacked(rows).set_index("locus")


def _draws(reports: Mapping[str, LocusReport]) -> Draws:
    """A locus that was set aside has no members in any draw."""
    keep = max(
        (report.findings.effect_draws.shape[1] for report in reports.values() if report.findings),
        default=LEAST_DRAWS,
    )
    exposures = sum(len(report.roster.exposures) for report in reports.values() if report.roster)
    draws = Draws(
        effect=np.zeros((CHAINS, keep, exposures), np.float32),
        sizes=np.zeros((CHAINS, keep, len(reports), len(KINDS)), np.int16),
        effect_parts=np.full((exposures, 2, EFFECT_PARTS), np.nan),
    )
    end = 0
    for number, report in enumerate(reports.values()):
        first, end = end, end + (len(report.roster.exposures) if report.roster else 0)
        if report.findings:
            draws.effect[..., first:end] = report.findings.effect_draws
            draws.sizes[:, :, number] = report.findings.survey.features[..., ODDS]
            draws.effect_parts[first:end] = report.findings.effect_parts
    return draws


def _rates_table(learned: Learned) -> pd.DataFrame:
    noise = np.random.default_rng(0).standard_normal((_RATE_DRAWS, len(learned.mode)))
    unknowns = np.vstack([learned.mode, learned.mode + noise @ np.linalg.cholesky(learned.covariance).T])
    rates, fates = expit(unknowns[:, ODDS]), softmax(unknowns[:, FATE_SHARES], axis=1)
    values = {
        "causal": rates[:, EXPOSURE],
        "side_effect": rates[:, SIDE],
        "direct": rates[:, DIRECT] * learned.variants,
        "crowding": np.exp(unknowns[:, CROWDING]),
        "artefact": fates[:, ARTEFACT],
        "loose": fates[:, LOOSE],
        "background": np.exp(unknowns[:, BACKGROUND]),
        "causal_size": softmax(unknowns[:, EXPOSURE_SIZES], axis=1) @ SIZES,
        "direct_size": softmax(unknowns[:, OTHER_SIZES], axis=1) @ SIZES,
    }
    rows = [(draws[0], *np.quantile(draws[1:], [0.025, 0.975])) for draws in values.values()]
    return pd.DataFrame(rows, pd.Index(values, name="rate"), ["estimate", "lower", "upper"])


def _cautions(tables: Tables, settings: Settings) -> tuple[str, ...]:
    cautions, loci = [], tables.loci
    advice = {
        CONTRADICTS_LD: "Check the alleles, and that the panel has the studies' ancestry.",
        FAILED: "",
    }
    for status, text in {CONTRADICTS_LD: "z-scores contradict the LD", FAILED: "the fit failed"}.items():
        if len(aside := loci[loci.status == status]):
            cautions.append(
                f"{'One locus was' if len(aside) == 1 else f'{len(aside):,} loci were'} set aside because "
                f"{text}, so nothing is known of the genes there: {listing(aside.index)}. "
                f"At {aside.index[0]!r}, {aside.problem.iloc[0].rstrip('.')}. {advice[status]}".strip()
            )
    known = {*tables.exposures.index, *tables.genes.index} if settings.prior_weights else set()
    if unknown := [name for name in settings.prior_weights if name not in known]:
        cautions.append(f"The prior weights of {listing(unknown)} had no effect, since no locus has them.")
    return tuple(cautions)
