"""Rank genes or proteins as causes of an outcome, from files of their cis QTLs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrbma
from mrbma.cli import analyses, output
from mrbma.cli.harmonise import column_roles, named_file
from mrbma.cli.options import add_top, given, positive
from mrbma.errors import DataError, listing

if TYPE_CHECKING:
    import pandas as pd

    from mrbma.harmonisation.cis.store import HarmonisedLoci
    from mrbma.reporting.cis import CisStudy

_ROWS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s QTL... --outcome FILE --panel PREFIX [--genes FILE] [--out DIR] [options]"
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument(
        "qtls",
        nargs="+",
        metavar="QTL",
        help="a file of many genes, or one for each chromosome, tissue or protein, or a folder or archive of "
        "them; NAME=FILE names a tissue or protein",
    )
    parser.add_argument(
        "--outcome", required=True, action="append", metavar="[NAME=]FILE", help="the outcome's GWAS file"
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--panel", **several, metavar="PREFIX", help="a PLINK file set, or one for each chromosome"
    )
    source.add_argument(
        "--ld", **several, metavar="[NAME=]FILE", help="or a matrix for each locus, labelled like rs123_A_G"
    )
    parser.add_argument("--panel-size", type=positive, metavar="N", help="the people behind --ld")
    parser.add_argument(
        "--genes", metavar="FILE", help="BED, GTF or a table: needed for files that cover the genome"
    )
    parser.add_argument(
        "--alleles", metavar="FILE", help="the VCF, .pvar or .bim that QTLtools or tensorQTL analysed"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write summary.csv, fit.nc, report.html, log.csv and more"
    )

    group = parser.add_argument_group("loci")
    group.add_argument("--window", type=positive, metavar="BASES", help="around each gene (default: 1000000)")
    group.add_argument(
        "--p-threshold", type=float, metavar="P", help="an exposure needs a variant below P (default: 1e-5)"
    )
    group.add_argument(
        "--exclude",
        nargs="*",
        action="extend",
        metavar="REGION",
        help="set aside MHC or CHR:START-END (default: MHC); with nothing after it, set nothing aside",
    )
    group.add_argument(
        "--palindromes",
        choices=["infer", "keep", "drop"],
        help="infer the strand of A/T and C/G variants (default), keep it, or drop them",
    )
    roles: dict[str, Any] = {"action": "append", "default": [], "metavar": "ROLE=HEADER"}
    group.add_argument("--column", **roles, help="a header in the QTL files, such as effect_allele=A1")
    group.add_argument("--outcome-column", **roles, help="the same for the outcome")
    group.add_argument("--scratch", metavar="DIR", help="for scratch files (default: the temporary folder)")

    group = parser.add_argument_group("fitting and reporting")
    group.add_argument(
        "--prior-weights", metavar="FILE", help="a table of genes, and of what multiplies their prior odds"
    )
    group.add_argument("--tolerance", type=float, metavar="E", help="Monte Carlo error of a PIP")
    group.add_argument("--max-sweeps", type=positive, metavar="N", help="of a chain, at one locus")
    group.add_argument("--seed", type=int, metavar="N", help="fixes every result (default: a new one, shown)")
    group.add_argument("--cores", type=positive, metavar="N", help="default: every core")
    group.add_argument("--odds-ratios", action="store_true", help="for an outcome in log odds ratios")
    group.add_argument("--title", help="the report's heading")
    add_top(group)


def run(arguments: argparse.Namespace) -> None:
    from mrbma.io.gwas.parts import listed_files
    from mrbma.loci.fitting import checked_settings

    if arguments.title and not arguments.out:
        raise DataError("--title is for the report, which needs --out.")
    if len(arguments.outcome) > 1:
        raise DataError("A cis study has one outcome. Run the command once for each.")
    outcome_name, outcome = named_file(arguments.outcome[0])
    qtls, matrices = _qtls(arguments.qtls), arguments.ld and _by_name(arguments.ld, "--ld")
    fitting = given(arguments, "tolerance", "max_sweeps", "seed")
    if arguments.prior_weights:
        fitting["prior_weights"] = _weights(arguments.prior_weights)
    checked_settings(**fitting)
    fitting |= given(arguments, "cores")
    if arguments.out:
        files = [named_file(each)[1] for each in [*arguments.qtls, *(arguments.ld or [])]]
        inputs = [
            *listed_files([*files, outcome]),
            arguments.genes,
            arguments.alleles,
            arguments.prior_weights,
        ]
        output.check_folder(arguments.out, [Path(path) for path in inputs if path])

    loci = mrbma.harmonise_loci(
        qtls,
        outcome,
        ld=matrices,
        outcome_name=outcome_name,
        columns=column_roles(arguments.column),
        outcome_columns=column_roles(arguments.outcome_column),
        **given(arguments, "panel", "panel_size", "genes", "alleles", "window", "p_threshold", "exclude"),
        **given(arguments, "palindromes", "scratch", "cores"),
    )
    analyse(loci, fitting, arguments.out, arguments.top, arguments.title, arguments.odds_ratios)


def analyse(
    loci: HarmonisedLoci,
    fitting: dict[str, Any],
    folder: Path | None,
    top: int | None,
    title: str | None = None,
    odds_ratios: bool = False,
) -> None:
    """Fit the loci and close them, print the results and, given a folder, write them."""
    from mrbma.cli import screen
    from mrbma.reporting.cis import CisStudy

    with loci:
        screen.say(f"Outcome: {loci.outcome}")
        screen.say(" ".join(loci.preparation))
        print(flush=True)
        study = CisStudy(mrbma.fit_loci(loci, **fitting), odds_ratios)
    try:
        _show(study, top or _ROWS)
    finally:  # A closed pipe must not cost the files.
        messages = output.write_folder(folder, _tables(study, loci), study, title, top) if folder else []
    for message in messages:
        screen.say(message, "  ")


def study_of(fit: mrbma.LociFit, arguments: argparse.Namespace) -> CisStudy:
    """For ``mrbma report``, whose further analyses are all for a table of instruments."""
    from mrbma.reporting.cis import CisStudy

    parser = argparse.ArgumentParser()
    analyses.add_arguments(parser)
    for name, default in vars(parser.parse_args([])).items():
        if name not in ("odds_ratios", "top", "title", "cores") and getattr(arguments, name) != default:
            raise DataError(
                f"--{name.replace('_', '-')} is not for a cis study, which {arguments.fit} holds."
            )
    return CisStudy(fit, arguments.odds_ratios)


def _show(study: CisStudy, top: int) -> None:
    from dataclasses import replace

    from mrbma.cli import screen

    rankings = {"genes": study.genes(top)} if study.has_shared_genes else {}
    for kind, table in (rankings | {"exposures": study.ranking(top)}).items():
        # Without the loci, a table fits 100 columns.
        screen.show_table(replace(table, columns=[each for each in table.columns if each.heading != "Locus"]))
        if table.total > top:
            print(f"Showing {top:,} of {table.total:,} {kind}; --top N shows more.\n")
    screen.conclude(study.finding(), study.verdict, study.fit.seed)


def _tables(study: CisStudy, loci: HarmonisedLoci) -> dict[str, pd.DataFrame]:
    fit = study.fit
    return {
        "summary": study.summary,
        "by_gene": fit.genes(),
        "loci": fit.loci(),
        "signals": fit.signals(),
        "credible_sets": study.sets,
        "direct_effects": fit.direct_effects(),
        "rates": fit.rates(),
        "log": loci.log,
    }


def _qtls(arguments: list[str]) -> Any:
    """Files that are given one name are the parts of one tissue or protein."""
    files = [named_file(argument) for argument in arguments]
    if not any(name for name, _ in files):
        return [path for _, path in files]
    if unnamed := [path for name, path in files if not name]:
        raise DataError(f"Give every QTL file a name, as NAME=FILE, or none. {listing(unnamed)} has none.")
    return {name: [path for other, path in files if other == name] for name, _ in files}


def _by_name(arguments: list[str], option: str) -> dict[str, str]:
    from mrbma.io.tables.sources import file_stem

    files = {name or file_stem(path): path for name, path in map(named_file, arguments)}
    if len(files) < len(arguments):
        raise DataError(f"Some files of {option} have the same name. Give each its own, as NAME=FILE.")
    return files


def _weights(path: str) -> pd.Series:
    import pandas as pd
    import pyarrow as pa

    from mrbma.io.tables import cells
    from mrbma.io.tables.sources import blocks

    table = pa.concat_tables(blocks(path))
    if table.num_columns != 2 or not cells.numbers(pa.array(table.column_names[1:]))[1].all():
        raise DataError(f"{path} must have a header and two columns: a gene or exposure, and its weight.")
    return pd.Series(cells.numbers(table.column(1))[0], cells.text(table.column(0)))
