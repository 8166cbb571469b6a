"""Align GWAS files to one allele, and write a table that ``mrbma fit`` reads."""

from __future__ import annotations

import argparse
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrbma.cli.options import given
from mrbma.errors import DataError, listing

if TYPE_CHECKING:
    from mrbma.data.summary import SummaryData


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "exposures",
        nargs="+",
        metavar="EXPOSURE",
        help="a GWAS file for each exposure, as FILE or NAME=FILE, where FILE may be an archive, a "
        "folder or a quoted pattern with a file for each chromosome; or one long table of instruments",
    )
    parser.add_argument(
        "--outcome",
        required=True,
        action="append",
        metavar="[NAME=]FILE",
        help="the outcome's GWAS file; repeat it for a table for each outcome, to fit jointly",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("harmonised.csv"),
        metavar="FILE",
        help="the table to write, with the log, LD and error correlation beside it (default: %(default)s)",
    )
    _add_choice_arguments(parser.add_argument_group("choosing instruments"))
    parser.add_argument(
        "--palindromes",
        choices=["infer", "keep", "drop"],
        default="infer",
        help="infer the strand of A/T and C/G variants from frequencies (default), keep it, or drop them",
    )
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="[NAME:]ROLE=HEADER",
        help="a header in every exposure's file, or in one, such as effect_allele=A1; may be repeated",
    )
    parser.add_argument(
        "--outcome-column",
        action="append",
        default=[],
        metavar="[NAME:]ROLE=HEADER",
        help="the same for the outcomes",
    )
    parser.add_argument("--cores", type=int, metavar="N", help="files to read at once (default: every core)")


def _add_choice_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--panel",
        nargs="+",
        action="extend",
        metavar="PREFIX",
        help="reference genotypes for clumping, proxies and LD: a PLINK file set, or one for each chromosome",
    )
    group.add_argument("--variants", metavar="FILE", help="instruments, one a line or as a PLINK clump file")
    group.add_argument(
        "--p-threshold",
        type=float,
        metavar="P",
        help="choose variants below P in any exposure (default: 5e-8)",
    )
    group.add_argument("--region", metavar="CHR:START-END", help="choose variants only here")
    group.add_argument("--r2", type=float, help="clump until no two variants have this r² (default: 0.001)")
    group.add_argument(
        "--distance",
        type=int,
        metavar="BASES",
        help="the window to clump in (default: 10000000) or, with no panel, the least gap (1000000)",
    )
    proxies = group.add_mutually_exclusive_group()
    proxies.add_argument("--proxies", type=float, metavar="R2", help="the least r² of a proxy (default: 0.8)")
    proxies.add_argument("--no-proxies", action="store_true", help="drop variants that a trait lacks")
    group.add_argument(
        "--ld", metavar="FILE", help="in place of a panel: correlations labelled like rs123_A_G"
    )
    group.add_argument(
        "--no-steiger",
        action="store_true",
        help="keep variants that explain more of the outcome than of any exposure",
    )
    group.add_argument(
        "--sample-size",
        type=_sample_size,
        action="append",
        default=[],
        metavar="NAME=N|NAME=CASES+CONTROLS",
        help="for that test, where a trait's file lacks it; may be repeated",
    )


def run(arguments: argparse.Namespace) -> None:
    from mrbma.harmonisation.pipeline import harmonise
    from mrbma.io.companions import companion_paths, log_path
    from mrbma.io.gwas.parts import listed_files

    exposures, outcomes = _by_name(arguments.exposures, "exposures"), _by_name(arguments.outcome, "outcomes")
    tables = _tables(arguments.out, list(outcomes))
    paths = [path for _, path in (*exposures.values(), *outcomes.values())]
    inputs = [Path(path) for path in (*listed_files(paths), arguments.variants, arguments.ld) if path]
    for table in tables:
        _check_outputs([table, log_path(table), *companion_paths(table)], inputs)

    (first_name, first_path), *others = exposures.values()
    sources = {name: path for name, (_, path) in exposures.items()} if others or first_name else first_path
    columns = column_roles(arguments.outcome_column)
    for table, (name, (given_name, path)) in zip(tables, outcomes.items(), strict=True):
        other_outcomes = outcomes.keys() - {name}
        shared_columns = {role: header for role, header in columns.items() if role not in outcomes}
        data = harmonise(
            sources,
            path,
            variants=arguments.variants and Path(arguments.variants),
            steiger=not arguments.no_steiger,
            sample_sizes={trait: n for trait, n in arguments.sample_size if trait not in other_outcomes},
            columns=column_roles(arguments.column),
            outcome_columns=shared_columns | columns.get(name, {}),
            outcome_name=given_name,
            **given(
                arguments, "palindromes", "p_threshold", "region", "panel", "r2", "distance", "ld", "cores"
            ),
            **({"proxies": None} if arguments.no_proxies else given(arguments, "proxies")),
        )
        written = _write(data, table, log_path(table))
        print(
            *_summary(data, not arguments.no_steiger),
            f"The reasons for every drop and change are in {log_path(table)}",
            *written,
            sep="\n",
            end="\n\n" if other_outcomes else "\n",
        )
    print(f"Next: mrbma fit {shlex.join(map(str, tables))}")


def _by_name(arguments: list[str], traits: str) -> dict[str, tuple[str | None, str]]:
    """Each `named_file`, under the name that it was given or else its file's."""
    from mrbma.io.gwas.parts import stem

    files = {str(name or stem(path)): (name, path) for name, path in map(named_file, arguments)}
    if len(files) < len(arguments):
        raise DataError(f"Some {traits}' files have the same name. Give each its own, as NAME=FILE.")
    return files


def _tables(out: Path, outcomes: list[str]) -> list[Path]:
    """Several outcomes get one each, such as lipids.CAD.csv, since each has its own log and matrices."""
    from mrbma.io.tables.sources import file_stem

    if len(outcomes) == 1:
        return [out]
    stem, words = file_stem(out), [re.sub(r"[^\w-]+", "_", name) for name in outcomes]
    if len({word.casefold() for word in words}) < len(words):
        raise DataError(f"The outcomes {listing(outcomes)} need names that differ in a letter or digit.")
    return [out.with_name(f"{stem}.{word}{out.name.removeprefix(stem)}") for word in words]


def _write(data: SummaryData, table: Path, log: Path) -> list[str]:
    """Write the files, and say what became of the matrices beside the table."""
    from mrbma.data.log import stored_table
    from mrbma.io.companions import companion_paths
    from mrbma.io.tables.csv_output import write_csv
    from mrbma.io.wide.output import wide_table

    rows, lines = wide_table(data), []
    table.parent.mkdir(parents=True, exist_ok=True)
    matrices = {"LD": data.ld, "error correlation": data.error_correlation}
    for (name, matrix), path in zip(matrices.items(), companion_paths(table), strict=True):
        if matrix is not None:
            write_csv(matrix, path)
            lines.append(f"The {name} is in {path}, and mrbma fit will use it")
        elif path.exists():  # mrbma fit would take it for this table's.
            path.unlink()
            lines.append(f"Removed {path}, which was for an earlier table")
    write_csv(rows, table)
    write_csv(stored_table(data.log_entries), log, index=False)
    return lines


def _summary(data: SummaryData, steiger: bool) -> list[str]:
    from mrbma.data.log import with_code
    from mrbma.data.reasons import Code

    log = data.log
    counts = log[log["variant"] != ""].groupby("action")["variant"].nunique()
    notes = log["reason"][(log["variant"] == "") & (log["trait"] == "") & (log["action"] == "noted")].tolist()
    variants = f"Variants: {len(data.variants):,} kept ({counts.get('flipped', 0):,} flipped in some trait)"
    # After clumping, most of those dropped are the instruments' own neighbours, and are no loss.
    if not with_code(data.log_entries, Code.LOCI_COUNTED):
        variants += f", {counts.get('dropped', 0):,} dropped"
    if steiger and not data.annotation.columns.str.startswith("n_").any():
        notes.append(
            "The files give no sample sizes, which Steiger's test of direction needs: see --sample-size."
        )
    elif any(
        with_code(data.log_entries, code)
        for code in (Code.DIRECTION_NOT_TESTED, Code.DIRECTION_TESTED_IN_PART)
    ):
        notes.append("--sample-size supplies the sizes that the files lack.")
    exposures = f"Exposures ({len(data.exposures):,}): {listing(data.exposures)}"
    return [f"Outcome: {data.outcome}", exposures, variants, *notes]


def _sample_size(text: str) -> tuple[str, float | tuple[float, ...]]:
    name, _, sizes = text.rpartition("=")
    count = r"\d+(?:\.\d+)?(?:[eE]\+?\d+)?"
    if not name or not (found := re.fullmatch(rf"({count})(?:\+({count}))?", sizes)):
        raise argparse.ArgumentTypeError(f"must be NAME=N or NAME=CASES+CONTROLS, not {text!r}")
    counts = tuple(map(float, filter(None, found.groups())))
    return name, counts if len(counts) == 2 else counts[0]


def named_file(argument: str) -> tuple[str | None, str]:
    name, equals, path = argument.rpartition("=")
    return (name, path) if name and equals and not Path(argument).exists() else (None, argument)


def column_roles(arguments: list[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for argument in arguments:
        target, equals, header = argument.partition("=")
        if not equals:
            raise DataError(f"A column is given as ROLE=HEADER, such as effect_allele=A1, not {argument!r}.")
        name, _, role = target.rpartition(":")
        (columns.setdefault(name, {}) if name else columns)[role] = header or None
    return columns


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Fail before the slow part, and never write over an input."""
    if outputs[0].is_dir():
        raise DataError(f"--out must name a file, but {outputs[0]} is a folder.")
    if clashes := {path.resolve() for path in outputs} & {path.resolve() for path in inputs}:
        raise DataError(f"--out would overwrite the input {listing(clashes)}. Choose another name.")
