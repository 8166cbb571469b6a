"""PLINK's tables of LD, which have a row for each pair of variants: ``.ld`` from 1.9 and ``.vcor`` from 2."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrbma.data.ld import MAX_LD_VARIANTS
from mrbma.errors import DataError, listing, warn
from mrbma.io.headers import plain
from mrbma.io.plink_signs import SignedByFrequency, signed_columns
from mrbma.io.tables import cells
from mrbma.io.tables.sources import blocks, describe
from mrbma.variants.alleles import standard_alleles
from mrbma.variants.identity import standard_names

_NAME_COLUMNS = ("snp", "id")
_SIGNED = ("r", "unphased_r", "phased_r")
# PLINK's own window: pairs that are further apart are not expected to be listed.
WINDOW_BASES = 1_000_000
# By default, PLINK leaves out the pairs whose r² is below this.
_LEAST_LISTED_R2 = 0.2


class ListedPairs(pd.DataFrame):
    """A matrix made from a list of pairs. A variant that it lacks had no partner worth listing."""

    @property
    def lists_weak_pairs(self) -> bool:
        """Whether it was made to list every pair, so that a variant which it lacks was not in the panel."""
        squares = self.to_numpy() ** 2
        return bool(((squares > 0) & (squares < _LEAST_LISTED_R2)).any())


class PairsWithoutAlleles(ListedPairs, SignedByFrequency):
    """From PLINK 1.9's ``--r`` alone."""


def lists_pairs(headers: list[str]) -> bool:
    words = {plain(header) for header in headers[:50]}
    return any({f"{name}_a", f"{name}_b"} <= words for name in _NAME_COLUMNS)


def read_pairs(source: Any, wanted: list[str] | None = None) -> ListedPairs:
    """The matrix of the `wanted` variants, or of all. Labels have the alleles, where the table gives them."""
    name = describe(source, "ld")
    pairs = _rows(source, wanted, name)
    r = _correlations(pairs, name)
    from_plink_2 = "id_a" in pairs and "phase" not in pairs
    alleles = signed_columns(pairs.columns, source, name) if from_plink_2 else []
    ends = pd.concat([_end(pairs, side, alleles) for side in "ab"], ignore_index=True)
    if "phase" in pairs:
        r = np.abs(r)  # The column says which alleles go together, and so stands in for the sign.
    elif "allele" not in ends:
        warn(
            f"{name} does not say which alleles its signs are for, so they are taken to be the effect "
            "alleles. PLINK uses its minor alleles unless told otherwise: run it with --r in-phase."
        )
    ends["number"] = _numbers(ends)
    # A variant's first row that gives its alleles decides which of them the matrix is signed for.
    variants = ends.groupby("number").first()
    if len(variants) > MAX_LD_VARIANTS:
        raise DataError(f"{name} has {len(variants):,} variants, past the limit of {MAX_LD_VARIANTS:,}.")
    labels = variants["variant"]
    if "allele" in ends:
        same = ends["allele"].to_numpy() == variants["allele"].to_numpy()[ends["number"]]
        r = r * np.where(same, 1, -1).reshape(2, -1).prod(axis=0)
        labels = labels + "_" + variants["allele"] + "_" + variants["other"].fillna("")

    first, second = ends["number"].to_numpy().reshape(2, -1)
    _refuse_shared_names(first, second, r, variants["variant"], name)
    matrix = np.full((len(variants),) * 2, np.nan)
    matrix[first, second] = matrix[second, first] = r
    np.fill_diagonal(matrix, 1)
    _warn_of_gaps(np.isnan(matrix), variants, name)
    labelled = np.nan_to_num(matrix, copy=False), labels.tolist(), labels.tolist()
    return ListedPairs(*labelled) if "allele" in ends else PairsWithoutAlleles(*labelled).as_logged(source)


def _numbers(ends: pd.DataFrame) -> np.ndarray:
    """A number for each variant. A panel may give one name to several, which differ in place or alleles."""
    keys = ends[["variant", "position"]]
    if "allele" in ends:
        first, second = ends["allele"].fillna(""), ends["other"].fillna("")
        keys = keys.assign(low=first.where(first < second, second), high=first.where(first > second, second))
    return keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()


def _refuse_shared_names(
    first: np.ndarray, second: np.ndarray, r: np.ndarray, names: pd.Series, source: str
) -> None:
    """Two variants that the table does not tell apart show as one pair with two correlations."""
    keys = np.minimum(first, second) * len(names) + np.maximum(first, second)
    order = np.argsort(keys, kind="stable")
    # PLINK writes six digits.
    twice = order[1:][(np.diff(keys[order]) == 0) & (np.abs(np.diff(r[order])) > 1e-4)]
    with_itself = np.flatnonzero((first == second) & (r < 1 - 1e-4))
    if len(faulty := with_itself if len(with_itself) else twice[:1]):
        suspects = names.iloc[np.union1d(first[faulty], second[faulty])]
        raise DataError(
            f"{source} gives several correlations for one pair, so the panel repeats a name among "
            f"{listing(suspects)}, as at a multiallelic site. Run PLINK 2 with --r-unphased "
            "cols=+maj,+nonmaj, which tells such variants apart."
        )


def _rows(source: Any, wanted: list[str] | None, name: str) -> pd.DataFrame:
    """The pairs among the `wanted` variants, as text under plain headers. The file may be very long."""
    known = None if wanted is None else pa.array([variant.lower() for variant in wanted], pa.string())
    kept, count = [], 0
    for block in blocks(source):
        block = block.rename_columns([plain(header) for header in block.column_names])
        for side in "ab":
            names = pc.utf8_lower(cells.clean_text(block[_name_column(block.column_names, side)]))
            # PLINK calls every variant without a name '.', so those rows could be about any of them.
            block = block.filter(pc.is_valid(names) if known is None else pc.is_in(names, known))
        kept.append(block)
        if (count := count + len(block)) > MAX_LD_VARIANTS**2 // 2:
            raise DataError(f"{name} has more pairs than the limit of {MAX_LD_VARIANTS:,} variants allows.")
    table = pa.concat_tables(kept)
    if not len(table):
        raise DataError(
            f"{name} lists no pair of these variants. Check that it names them in the same way. If they are "
            "independent, leave out ld."
        )
    return pd.DataFrame(
        {header: cells.text(column) for header, column in zip(table.column_names, table.columns, strict=True)}
    )


def _name_column(headers: Any, side: str) -> str:
    return next(f"{word}_{side}" for word in _NAME_COLUMNS if f"{word}_{side}" in headers)


def _correlations(pairs: pd.DataFrame, name: str) -> np.ndarray:
    if not (signed := [header for header in _SIGNED if header in pairs]):
        raise DataError(
            f"{name} has no column of signed correlations, and r² will not do for LD. Run PLINK 1.9 with "
            "--r in-phase, or PLINK 2 with --r-unphased."
        )
    r, _ = cells.numbers(cells.from_pandas(pairs[signed[0]]))
    if np.isnan(r).any():
        ends = pairs.iloc[np.isnan(r).argmax()][[_name_column(pairs, side) for side in "ab"]]
        raise DataError(f"{name} has no number for the pair {listing(ends)}. One may not vary in the panel.")
    return r


def _end(pairs: pd.DataFrame, side: str, alleles: list[str]) -> pd.DataFrame:
    """One variant of each pair, with its place and the allele that r is for, where the table gives them."""
    end = pd.DataFrame({"variant": standard_names(pairs[_name_column(pairs, side)])})
    for role, words in {"chromosome": ("chr", "chrom"), "position": ("bp", "pos")}.items():
        end[role] = next((pairs[f"{word}_{side}"] for word in words if f"{word}_{side}" in pairs), None)
    if "phase" in pairs:
        # In AG/GT, A at the first variant goes with G at the second. Longer alleles run together.
        if (unclear := ~pairs["phase"].str.fullmatch(r"\w\w/\w\w")).any():
            raise DataError(
                f"The alleles in PLINK's phase {pairs['phase'][unclear].iloc[0]!r} cannot be told apart. For "
                "insertions and deletions, run PLINK 2 with --r-unphased."
            )
        place = "ab".index(side)
        return end.assign(allele=pairs["phase"].str[place], other=pairs["phase"].str[place + 3])
    if alleles:
        first, *others = (standard_alleles(pairs[f"{word}_{side}"]) for word in alleles)
        return end.assign(allele=first, other=others[0] if others else "")
    return end


def _warn_of_gaps(unlisted: np.ndarray, variants: pd.DataFrame, name: str) -> None:
    chromosomes = pd.factorize(variants["chromosome"])[0]
    positions = pd.to_numeric(variants["position"], errors="coerce").to_numpy(float)
    near = (chromosomes == chromosomes[:, None]) & ~(np.abs(positions - positions[:, None]) > WINDOW_BASES)
    if count := np.count_nonzero(unlisted & near) // 2:
        warn(
            f"{name} leaves out {count:,} pairs of nearby variants, which are taken as uncorrelated. "
            "Run PLINK with --ld-window-r2 0 --ld-window 99999 to list every pair."
        )
