"""Square matrices: LD between variants, and correlations between traits."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mrbma.data.arrays import shape_of
from mrbma.data.foreign import as_dense, as_pandas
from mrbma.data.labels import match, unique_labels
from mrbma.data.spelling import respelled
from mrbma.errors import DataError
from mrbma.io.headers import UNNAMED
from mrbma.io.plink_ld import ListedPairs, lists_pairs, read_pairs
from mrbma.io.plink_log import has_plinks_ending
from mrbma.io.plink_signs import SignedByFrequency, refuse_plink_2_matrix
from mrbma.io.tables.cells import numbers, text
from mrbma.io.tables.sources import Source, describe, is_path, lines, r_object, table_file
from mrbma.io.tables.table import read_table

# A matrix may hold more variants or traits than are used. This one takes 7 GB.
MAX_MATRIX_SIZE = 30_000


def read_correlation(source: Source) -> pd.DataFrame:
    """Read a square matrix, such as LD or the correlation of the traits' estimation errors.

    Parameters
    ----------
    source
        A file or table with names in its header, in its header and first column, or nowhere. Or PLINK's
        table of pairs.

    Returns
    -------
    pandas.DataFrame
        With the same labels, in the same order, on both axes. Where the source has no names, or only
        placeholders such as ``V1``, they are the numbers from 0.

    Examples
    --------
    >>> float(read_correlation(pd.DataFrame({"LDL": [1, 0.3], "HDL": [0.3, 1]})).loc["LDL", "HDL"])
    0.3
    """
    name = describe(source, "the matrix")
    if (held := r_object(source)) is not None:
        source = _as_frame(held, name)
    elif lists_pairs(_headers(source)):
        return read_pairs(source)
    table = read_table(source, name, lambda headers: _check_width(len(headers), name))
    columns = [j for j, header in enumerate(table.names) if header or not table.empty[j]]
    first = columns[0]
    named_rows = table.unreadable[:, first].all() or UNNAMED.fullmatch(table.names[first])
    columns = columns[1:] if named_rows else columns
    values, labels = table.numbers[:, columns], [table.names[j] for j in columns]
    first_row, not_numbers = numbers(pa.array(labels, pa.string()))
    if headless := len(columns) == len(values) + 1 and not named_rows and not not_numbers.any():
        values = np.vstack([first_row, values])
    if len(values) != len(columns):
        raise DataError(f"{name} must be square, but has {len(values):,} rows and {len(columns):,} columns.")
    if len(gaps := np.argwhere(np.isnan(values))):
        row, column = gaps[0] + 1
        raise DataError(f"{name} has a missing or non-numeric value in row {row}, column {column}.")
    rows = text(table.cells(first)).tolist() if named_rows else labels
    if headless or (_are_placeholders(labels) and _are_placeholders(rows)):
        return pd.DataFrame(values)
    index = unique_labels(pd.Index(rows if _are_placeholders(labels) else labels), "name", name)
    if not _are_placeholders(labels) and not _are_placeholders(rows):
        values = values[match(respelled(pd.Index(rows), index), index, f"the rows of {name}")]
    return pd.DataFrame(values, index.rename(None), index.rename(None))


def labelled_ld(ld: Any, variants: list[str] | None, *, order_is_known: bool = False) -> pd.DataFrame:
    """`ld` with labels: its own or, where it has none, `variants` in order.

    An array is in the order that its caller gives it. A file is in the order that some program chose,
    so one without labels is refused unless `order_is_known`.
    """
    if isinstance(ld, ListedPairs):
        return ld
    source = ld if is_path(ld) else _as_frame(ld, "ld")
    if lists_pairs(_headers(source)):
        return read_pairs(source, variants)
    refuse_plink_2_matrix(source)
    matrix = read_correlation(source)
    if not isinstance(matrix.index, pd.RangeIndex):
        return matrix
    # PLINK 2 names a matrix's variants in a file beside it.
    if is_path(ld) and (beside := Path(f"{str(ld).removesuffix('.zst')}.vars").expanduser()).is_file():
        variants, order_is_known = [name for name in lines(beside) if name], True
    if variants is None:
        raise DataError("ld has no labels, so nothing says which variants it has, or in which order.")
    if len(matrix) != len(variants):
        raise DataError(
            f"ld has {len(matrix):,} unlabelled rows, but there are {len(variants):,} variants. It must hold "
            "correlations between variants, not between exposures."
        )
    if is_path(ld) and not order_is_known:
        raise DataError(
            f"{ld} has no labels, and nothing confirms that it is in the order of the variants. PLINK "
            "writes LD in order of position, whatever order it was asked in. Put the variants' names in "
            "a header line, as rs123_A_G where the signs are for allele A. If you know that the order is "
            "right and that the signs are for the effect alleles, ld=mrbma.read_correlation(path) says so."
        )
    labelled = matrix.to_numpy(), variants, variants
    return SignedByFrequency(*labelled).as_logged(ld) if has_plinks_ending(ld) else pd.DataFrame(*labelled)


def _headers(source: Source) -> list[str]:
    """The headers of text or of a DataFrame, which is how PLINK's tables come."""
    if isinstance(source, pd.DataFrame):
        return [str(name) for name in source.columns]
    with table_file(source) as file:
        return [] if file is None else file.names


def _check_width(columns: int, name: str) -> None:
    if columns > MAX_MATRIX_SIZE + 1:  # One may hold the names.
        raise DataError(f"{name} has {columns:,} columns, past the limit of {MAX_MATRIX_SIZE:,}.")


def _as_frame(matrix: Any, name: str) -> pd.DataFrame:
    if len(shape := shape_of(matrix, name)) != 2:
        raise DataError(f"{name} must be a square matrix, not {type(matrix).__name__}.")
    _check_width(shape[1], name)
    if isinstance(matrix, pd.DataFrame):
        return matrix
    return pd.DataFrame(as_dense(as_pandas(matrix))).rename_axis(index=None, columns=None)


def _are_placeholders(labels: list[Any]) -> bool:
    """Whether the labels only count, as pandas' 0, 1, 2 and R's V1, V2, V3 do."""
    counts = [re.sub(r"^[VX]", "", str(label)) for label in labels]
    return any(counts == [str(start + place) for place in range(len(labels))] for start in (0, 1))
