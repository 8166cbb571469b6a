"""Which alleles PLINK's correlations are for. Unless told otherwise, it takes the panel's major ones."""

from __future__ import annotations

import re
from collections.abc import Container
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from mrbma.errors import DataError
from mrbma.io.plink_log import logged_modifiers
from mrbma.io.tables.sources import is_path

LABEL_ADVICE = "Label it as rs123_A_G, where the signs are for allele A."
# The columns of PLINK 2 that name a variant's two alleles. A correlation is the same for both first
# alleles as for both second ones, so either column will do.
_BY_FREQUENCY, _BY_REFERENCE = ("maj", "nonmaj"), ("ref", "alt", "alt1")
_CHOOSING_ALLELES = (
    "--keep-allele-order",
    "--real-ref-alleles",
    "--a1-allele",
    "--a2-allele",
    "--reference-allele",
)


class SignedByFrequency(pd.DataFrame):
    """A matrix from PLINK 1.9 that names no alleles. Its signs are for the minor ones, by default."""

    _metadata: ClassVar = ["is_for_minor_alleles"]
    is_for_minor_alleles = False  # Whether that is certain.

    def as_logged(self, source: Any) -> Self:
        """With what the log beside `source` shows."""
        is_logged = logged_modifiers(source, "--r") is not None
        self.is_for_minor_alleles = is_logged and logged_modifiers(source, *_CHOOSING_ALLELES) is None
        return self


def signed_columns(headers: Container[str], source: Any, name: str) -> list[str]:
    """Of PLINK 2's columns of alleles, without ``_a`` and ``_b``, those that go with the signs."""
    major, reference = (
        [word for word in words if f"{word}_a" in headers] for words in (_BY_FREQUENCY, _BY_REFERENCE)
    )
    modifiers = logged_modifiers(source, "--r-unphased", "--r-phased")
    ref_based = None if modifiers is None else "ref-based" in modifiers
    if ref_based is None and major and reference:
        raise DataError(
            f"{name} has both major and reference alleles, and its signs could be for either. Put PLINK's "
            "log beside it. Or remove the REF and ALT columns or, if PLINK ran with ref-based, MAJ and "
            "NONMAJ."
        )
    if found := (major or reference) if ref_based is None else (reference if ref_based else major):
        return found
    raise DataError(
        f"{name} does not name the alleles that its signs are for, which are the "
        f"{'reference' if ref_based else 'major'} ones. Run PLINK 2 with --r-unphased cols=+maj,+nonmaj, and "
        "without ref-based."
    )


def refuse_plink_2_matrix(source: Any) -> None:
    if is_path(source) and re.search(r"\.vcor[12]\b", Path(source).name):
        raise DataError(
            f"{source} is a matrix from PLINK 2, whose signs are for the major alleles (or with ref-based, "
            "the reference ones), which it does not name. Run --r-unphased --ld-window-r2 0 without square "
            "or triangle, for a table that names them. Or give harmonise the genotypes, as its panel."
        )
