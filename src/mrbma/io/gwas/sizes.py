"""The numbers of people behind each row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from mrbma.io.gwas.columns import Roles
from mrbma.io.headers import plain
from mrbma.io.tables import cells

_SIZES = ("n", "n_cases", "n_controls")
# These headers do not say what they count.
_BARE_COUNTS = ("n", "ns")
# No GWAS has fewer people than this, and no meta-analysis more studies than that.
_FEWEST_PEOPLE, _MOST_STUDIES = 20, 300
# SEs imply this many times the true sample only for a trait whose standard deviation is under 0.1.
_TOO_PRECISE = 100


def sample_sizes(
    rows: pa.Table, roles: Roles, se: np.ndarray, source: str, tell: Callable[[str], None]
) -> dict[str, np.ndarray]:
    """``n``, and for a binary trait ``n_cases`` and ``n_controls``, as far as they follow from the file."""
    if not any(role in roles for role in (*_SIZES, "n_alleles")):
        return {}
    sizes = np.full((3, len(rows)), np.nan)
    for values, role in zip(sizes, _SIZES, strict=True):
        for place in roles.get(role, []):
            found, header = counts_in(rows.column(place)), rows.column_names[place]
            if role == "n" and _counts_studies(found, se, is_bare=plain(header) in _BARE_COUNTS):
                tell(f"Column {header!r} of {source} is too small to count people, and is not used as n.")
            else:
                np.copyto(values, found, where=np.isnan(values) & (found > 0))
    n, cases, controls = sizes
    if "n_alleles" in roles:
        n = np.where(np.isnan(n), counts_in(rows.column(roles["n_alleles"][0])) / 2, n)
    controls = np.where(np.isnan(controls), n - cases, controls)
    # For a quantitative trait, some programs count everyone as a case, and leave the controls empty.
    everyone = cases + (np.nan_to_num(controls) if "n_controls" in roles else controls)
    binary = (cases > 0) & (controls > 0)
    columns = {"n": np.where(np.isnan(n), everyone, n)}
    if binary.any():
        columns |= {
            "n_cases": np.where(binary, cases, np.nan),
            "n_controls": np.where(binary, controls, np.nan),
        }
    return columns


def relative_sizes(rows: pa.Table, roles: Roles) -> np.ndarray:
    """Any one count that shows how the rows' samples differ in size, or NaN."""
    places = [place for role in ("n", "n_alleles", "n_cases") for place in roles.get(role, [])]
    return counts_in(rows.column(places[0])) if places else np.full(len(rows), np.nan)


def counts_in(column: cells.Cells) -> np.ndarray:
    """Counts, which may have marks between thousands, or be fractions after a meta-analysis."""
    whole = cells.positions(column)[0]
    return np.where(np.isnan(whole), cells.numbers(column)[0], whole) if np.isnan(whole).any() else whole


def _counts_studies(counts: np.ndarray, se: np.ndarray, *, is_bare: bool) -> bool:
    known = (counts > 0) & (se > 0)
    if not known.any() or counts[known].max() > _MOST_STUDIES:
        return False
    # For a trait of unit variance, no frequency gives this SE with fewer people.
    fewest = 2 / se[known] ** 2
    too_precise = is_bare and np.median(fewest / counts[known]) > _TOO_PRECISE
    return bool(counts[known].max() < _FEWEST_PEOPLE or too_precise)
