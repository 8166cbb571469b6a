"""One GWAS, streamed so that only the rows wanted are ever held."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mrbma.errors import DataError, listing, warn
from mrbma.io.gwas import headerless, parts, vcf
from mrbma.io.gwas.columns import Columns, Layout, find_layout
from mrbma.io.gwas.gathering import Gathering, Portion, Rows
from mrbma.io.gwas.parts import GwasSource
from mrbma.io.gwas.sieves import Block, Keys, Sieve
from mrbma.io.gwas.traits import refuse_hidden_models, rows_of_trait
from mrbma.io.gwas.variant_lists import variant_names
from mrbma.variants.identity import named_variants
from mrbma.variants.matching import matches

_RETURNED = (
    "trait variant effect_allele other_allele beta se frequency chromosome position p neg_log10_p gene "
    "n n_cases n_controls z tissue trait_chromosome trait_position"
)


def read_gwas(
    path: GwasSource, *, variants: Any = None, columns: Columns | None = None, trait: str | None = None
) -> pd.DataFrame:
    """Read the summary statistics of one GWAS.

    The format is recognised from the header: GWAS-SSF, GWAS Catalog harmonised, GWAS-VCF, PLINK 1.9 and 2,
    REGENIE (also ``--htp`` and UKB-PPP), BOLT-LMM, SAIGE, fastGWA, GEMMA, METAL, FinnGen, PheWeb, Neale
    lab, GTEx, tensorQTL, QTLtools, eQTL Catalogue, eQTLGen, deCODE, TwoSampleMR, or any header that names
    the effect allele.

    Parameters
    ----------
    path
        Delimited text (compressed or not), Parquet, Excel, an R data frame, or a DataFrame. A trait with a
        file for each chromosome may be a list, a folder, a pattern such as ``"chr*.gz"``, or a tar or zip
        archive.
    variants
        rsIDs, positions such as ``"1:12345"`` or variants such as ``"1:12345:G:A"``, or a file that lists
        them. Only their rows are kept, so the GWAS may be of any size.
    columns
        The header for a role, such as ``{"effect_allele": "A1"}``, or None to leave the role out. The
        roles are the columns returned, and ``odds_ratio``.
    trait
        The name, id or gene of the trait to keep, where the file holds several. Otherwise the column
        ``trait`` tells them apart.

    Returns
    -------
    pandas.DataFrame
        ``variant``, ``effect_allele``, ``other_allele``, ``beta``, ``se`` and ``neg_log10_p``; and, where
        the file has them, ``trait``, ``frequency`` (of the effect allele), ``chromosome``, ``position``,
        ``p``, ``gene``, and the sample sizes ``n``, ``n_cases`` and ``n_controls``. Odds ratios become log
        odds ratios, and a missing ``se`` is derived from a z-score, confidence limits or p. Files of QTLs
        may add ``tissue``, ``trait_chromosome`` and ``trait_position``. eQTLGen has ``z`` and no effects.

    Examples
    --------
    >>> metal = pd.DataFrame(
    ...     {"MarkerName": ["rs1"], "Allele1": "a", "Allele2": "g", "Effect": 0.1, "StdErr": 0.02}
    ... )
    >>> read_gwas(metal).iloc[0, :3].tolist()
    ['rs1', 'A', 'G']
    """
    gwas = Gwas(path, columns)
    sought = None if variants is None else named_variants(variant_names(variants))
    rows = gwas.everything() if sought is None else gwas.read(Keys(sought))[0].rows()
    for caution in rows.cautions:
        warn(caution)
    table = rows.table
    unknown = [name for name in ("chromosome", "position", "n") if name in table and table[name].isna().all()]
    if trait is not None:
        table = rows_of_trait(table, trait, gwas.name)
    if sought is not None:
        table = _rows_of(sought, table, gwas.name)
    if (unscaled := table["per_deviation"]).any():
        warn(f"{gwas.name} has z-scores, which give effects only with a frequency. harmonise supplies one.")
        beta, se = table["beta"], table["se"]
        table = table.assign(z=beta / se, beta=beta.mask(unscaled), se=se.mask(unscaled))
    if not table["keep"].all():
        warn(f"Rows with mr_keep false are left out: {listing(table['variant'][~table['keep']].unique())}.")
    if table["p_derived"].any() and not rows.cautions:
        warn(
            f"In {gwas.name}, the p-values of {listing(table['variant'][table['p_derived']])} cannot be "
            "right for their beta and SE, and are derived from those."
        )
    return table[table["keep"]].drop(columns=unknown).filter(_RETURNED.split()).reset_index(drop=True)


def _rows_of(sought: pd.DataFrame, table: pd.DataFrame, source: str) -> pd.DataFrame:
    pairs = matches(sought, table).query("fit")
    if len(absent := sought["variant"].drop(pairs["variant"].unique())):
        warn(f"{source} lacks {len(absent):,} of the {len(sought):,} variants: {listing(absent)}.")
    return table.iloc[np.unique(pairs["row"])]


class Gwas:
    """A file or table of associations, which each method reads once from start to end."""

    def __init__(
        self, source: GwasSource, columns: Columns | None, *, name: str = "the table", side: str | None = None
    ) -> None:
        self.columns, self.side, self.stem = columns, side, parts.stem(source)
        self.name = name if self.stem is None else str(source)
        self._files = parts.files_of(source, name)
        self.size = sum(file.size for file in self._files)

    def layout(self) -> Layout:
        """What the header says, without reading the rows."""
        with closing(self.blocks()) as blocks:
            return next(blocks).layout

    def blocks(self) -> Generator[Block]:
        """Every row of every trait, as cells with their layout. `rows.tidy` makes a table of any of them."""
        with closing(self._portions()) as stream:
            for portion in stream:
                yield portion.whole

    def everything(self) -> Rows:
        return self.read(lambda block: np.ones(len(block.cells), dtype=bool))[0].rows()

    def read(self, *sieves: Sieve) -> list[Gathering]:
        """For each sieve, the rows that it marks."""
        gatherings = [Gathering(sieve, self.name) for sieve in sieves]
        seen: set[tuple[Any, ...]] = set()
        for portion in self._portions():
            if portion.is_first:
                labels = portion.top_labels()
                if 2 * len(labels & seen) > len(labels):
                    raise DataError(
                        f"Several files of {self.name} have the same variants, so they are not parts of "
                        "one study. Give each study as a trait of its own."
                    )
                seen |= labels
            for gathering in gatherings:
                gathering.add(portion)
        return gatherings

    def _portions(self) -> Generator[Portion]:
        layouts: dict[tuple[str, ...], Layout] = {}
        for file in chain.from_iterable(map(parts.tables_in, self._files)):
            yield from portions(file, self.columns, self.side, layouts)


def portions(
    file: parts.File, columns: Columns | None, side: str | None, layouts: dict[tuple[str, ...], Layout]
) -> Generator[Portion]:
    """The blocks of one table. `layouts` keeps those of the headers seen, which many files may share."""
    refuse_hidden_models(file.source, file.name)
    for number, block in enumerate(parts.named_blocks(file)):
        cells = headerless.with_header(block, number == 0)
        if number == 0:
            names, totals = cells.column_names, None
            if vcf.is_vcf(names):
                totals = vcf.totals(file.source)
                names = vcf.unpacked(cells[:0], totals).column_names
            header = tuple(names)
            if header not in layouts:
                layouts[header] = find_layout(names, columns, file.name, side)
        yield Portion(cells, layouts[header], number == 0, totals)
