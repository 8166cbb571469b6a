"""The options of ``mrbma fit`` that say which data to read, and what is known about them."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mrbma
from mrbma.cli.options import given
from mrbma.errors import DataError, listing

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(group: argparse._ActionsContainer) -> None:
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    group.add_argument(
        "--outcome",
        action="append",
        metavar="NAME",
        help="the outcome, where the header does not say; repeat it to fit several jointly",
    )
    group.add_argument("--exposures", **names, help="use only these (default: all other traits)")
    group.add_argument("--exclude", **names, help="traits to leave out, such as other outcomes")
    group.add_argument("--part", **names, help="what to read of an R list, or a workbook's sheet")
    group.add_argument(
        "--rename",
        type=_renaming,
        nargs="+",
        action="extend",
        default=[],
        metavar="OLD=NEW",
        help="new names for exposures or the outcome",
    )
    group.add_argument("--drop-variants", **names, help="leave these out")
    correlated = group.add_mutually_exclusive_group()
    correlated.add_argument(
        "--ld", metavar="FILE", help="signed correlations between the variants (default: TABLE's .ld.csv)"
    )
    correlated.add_argument(
        "--independent", action="store_true", help="the variants are not in LD, though they lie close"
    )
    group.add_argument(
        "--table-only",
        action="store_true",
        help="ignore TABLE's .ld.csv, .error-correlation.csv and _log.csv",
    )


def add_error_correlation(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--error-correlation",
        type=_number_or_file,
        metavar="FILE|R",
        help="between the traits' estimation errors: a matrix, or one number for every pair of exposures",
    )
    group.add_argument(
        "--by-position",
        action="store_true",
        help="ignore that matrix's names: it lists the exposures in order, and perhaps then the outcome",
    )


def files(arguments: argparse.Namespace) -> list[Path]:
    """Every file that `load` will read."""
    sources = [
        source for own in _by_table(arguments) for source in (own.table, own.ld, own.error_correlation)
    ]
    return [Path(source) for source in sources if isinstance(source, str)]


def load(arguments: argparse.Namespace) -> list[mrbma.SummaryData]:
    """Each outcome's data as the options describe them, with the matrices and log beside its table.

    The first error correlation takes the place of its file's name in `arguments`, for later analyses.
    """
    if arguments.by_position and (arguments.exposures or arguments.exclude):
        raise DataError(
            "--by-position follows the table's own order, so it cannot go with --exposures or --exclude."
        )
    found = [(data, own) for own in _by_table(arguments) for data in _read(own)]
    datasets = _renamed([data for data, _ in found], arguments.rename)
    matrices = [error_correlation(data, own) for data, (_, own) in zip(datasets, found, strict=True)]
    arguments.error_correlation = matrices[0]
    datasets = [data.assuming(error_correlation=each) for data, each in zip(datasets, matrices, strict=True)]
    return _without_variants(datasets, arguments.drop_variants) if arguments.drop_variants else datasets


def _by_table(arguments: argparse.Namespace) -> Iterator[argparse.Namespace]:
    """The options for each `table`, with its `outcomes`. Its `companions` stand in for options not given."""
    tables, outcomes = arguments.tables, arguments.outcome or [None] * len(arguments.tables)
    if len(tables) > 1 and len(outcomes) != len(tables):
        raise DataError("With several tables, give --outcome once for each, in their order, or not at all.")
    for number, table in enumerate(tables):
        companions = _companions(arguments, table)
        own = {"table": table, "outcomes": outcomes[number :: len(tables)], "companions": companions}
        yield argparse.Namespace(**vars(arguments) | companions | own)


def _read(own: argparse.Namespace) -> list[mrbma.SummaryData]:
    for path in own.companions.values():
        _announce(path)
    options = given(own, "exposures", "exclude", "part", "ld", "independent")
    if len(own.outcomes) > 1:
        datasets = list(mrbma.read_outcomes(own.table, own.outcomes, **options).values())
    else:
        datasets = [mrbma.read(own.table, outcome=own.outcomes[0], **options)]
    return datasets if own.table_only else _with_earlier_log(datasets, own.table)


def error_correlation(data: mrbma.SummaryData, arguments: argparse.Namespace) -> pd.DataFrame | float | None:
    """What ``--error-correlation`` gives. Positions are those in `data`, before any screening."""
    from mrbma.data.spelling import with_spelling

    if not isinstance(path := arguments.error_correlation, str):
        return path
    matrix, count = mrbma.read_correlation(path), len(data.exposures)
    if arguments.by_position:
        if len(matrix) not in (count, count + 1):
            raise DataError(f"{path} has {len(matrix):,} traits, but there are {count:,} exposures.")
        traits = [*data.exposures, data.outcome][: len(matrix)]
        return matrix.set_axis(traits).set_axis(traits, axis=1)
    # The matrix may use the table's names or the new ones.
    new_names = dict(getattr(arguments, "rename", []))
    matrix = with_spelling(matrix, new_names).rename(index=new_names, columns=new_names)
    matrix = with_spelling(matrix, [*data.exposures, data.outcome])
    if not matrix.columns.isin(data.exposures).any():
        raise DataError(
            f"{path} names none of the exposures ({listing(data.exposures, 3)}). If it lists them in that "
            "order, and perhaps then the outcome, add --by-position."
        )
    return matrix


def _companions(arguments: argparse.Namespace, table: str) -> dict[str, str]:
    """The files beside the table, by the option that each stands in for."""
    from mrbma.io.companions import companion_paths

    if arguments.table_only:
        return {}
    paths = companion_paths(table)._asdict()
    return {
        name: str(path) for name, path in paths.items() if getattr(arguments, name) is None and path.is_file()
    }


def _with_earlier_log(datasets: list[mrbma.SummaryData], table: str) -> list[mrbma.SummaryData]:
    """Without it, the report would say that nothing was dropped or flipped on the way to the table."""
    from mrbma.io.companions import log_path, read_log

    if (log := read_log(path := log_path(table))) is None:
        return datasets
    _announce(path)
    return [data.logging(log) for data in datasets]


def _announce(companion: str | Path) -> None:
    print(f"Using {companion}, which lies beside the table; --table-only ignores it.")


def _renamed(datasets: list[mrbma.SummaryData], pairs: list[tuple[str, str]]) -> list[mrbma.SummaryData]:
    new_names = dict(pairs)
    if len(new_names) < len(pairs):
        raise DataError("--rename gives one trait two new names.")
    outcomes = [new_names.pop(data.outcome, data.outcome) for data in datasets]
    if len(set(outcomes)) < len(outcomes):
        raise DataError(
            "--rename gives two outcomes one name."
            if pairs
            else f"The outcomes are {listing(outcomes)}, but each table must name another. Head its columns "
            "as in beta_CAD and se_CAD."
        )
    return [
        data.rename(new_names, name) if pairs else data for data, name in zip(datasets, outcomes, strict=True)
    ]


def _without_variants(datasets: list[mrbma.SummaryData], names: list[str]) -> list[mrbma.SummaryData]:
    """An outcome may lack a variant that another has. A name that none has is left for `drop` to refuse."""
    known = {name for name in names if any(name in data.variants for data in datasets)}
    return [
        data.drop([name for name in names if name in data.variants or name not in known]) for data in datasets
    ]


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not old or not new:
        raise argparse.ArgumentTypeError(f"must be OLD=NEW, not {text!r}")
    return old, new


def _number_or_file(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
