"""Bringing an LD matrix to the variants and effect alleles of the associations."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mrbma.data.ld import looks_squared
from mrbma.data.log import LogEntry
from mrbma.data.reasons import Code
from mrbma.data.spelling import respelled
from mrbma.errors import DataError, listing, warn
from mrbma.io.headers import VOCABULARY, plain
from mrbma.io.plink_ld import WINDOW_BASES, ListedPairs
from mrbma.io.plink_signs import LABEL_ADVICE, SignedByFrequency
from mrbma.variants.alleles import Pair, Relation, is_palindromic, relate, standard_alleles
from mrbma.variants.identity import locus_keys, named_variants, standard_names

# As TwoSampleMR and ieugwasr label LD: the signs are for the first allele. R may write T as TRUE.
# PLINK lists the rarer alleles of a multiallelic site together, and these then match no variant's.
_ALLELE = r"TRUE|(?:[ACGTNIDacgt,*-]|<[\w:]+>)+"
_LABEL = rf"^(?P<variant>.+)_(?P<effect>{_ALLELE})_(?P<other>{_ALLELE}|)$"
_FREQUENCY_HEADERS = {*VOCABULARY["frequency"], "eaf_exposure", "eaf_outcome", "a1freq", "a1_freq", "freq1"}


def panel_alleles(ld: pd.DataFrame, variants: pd.Index) -> pd.DataFrame:
    """The alleles in the labels of `ld`, empty where there are none, indexed by variant. One may repeat."""
    labels = pd.Series(ld.index, dtype=str)
    labels = pd.Series(respelled(pd.Index(labels), variants))
    parts = labels.str.extract(_LABEL).mask(labels.isin(variants), axis=0)
    names = respelled(pd.Index(standard_names(parts["variant"].fillna(labels))), variants)
    if not names.isin(variants).any():
        raise DataError(
            f"ld is labelled {listing(labels, 3)}, and none of those is among the variants. It must hold "
            "correlations between variants, not between exposures."
        )
    return parts[["effect", "other"]].fillna("").apply(standard_alleles).set_axis(names)


def labelled_variants(labels: pd.Index) -> pd.DataFrame:
    """The variants of a matrix, from labels with alleles, such as ``rs123_A_G`` or ``1:12345:G:A``.

    Signs are for the first allele after an rsID. Where the labels spell places, it makes no difference
    whether they are for the first allele of each or for the second.
    """
    whole = standard_names(pd.Series(labels, dtype=str))
    parts = whole.str.extract(_LABEL)
    spelled = named_variants(whole)
    own = named_variants(standard_names(parts["variant"].fillna(whole)))
    own["effect_allele"], own["other_allele"] = (
        standard_alleles(parts[part]) for part in ("effect", "other")
    )
    variants = own if parts["variant"].notna().all() else spelled
    if (unknown := variants["other_allele"].fillna("") == "").any():
        raise DataError(
            f"The labels {listing(whole[unknown], 3)} do not say which alleles the signs are for. "
            f"{LABEL_ADVICE}"
        )
    return variants


def signed_ld(
    ld: pd.DataFrame, annotation: pd.DataFrame, strands_differ: np.ndarray | bool = False
) -> tuple[pd.DataFrame, list[LogEntry]]:
    """`ld` for the variants and alleles of `annotation`, and log rows for those re-signed or left out.

    `strands_differ` marks the variants at which the traits were not all on one strand.
    """
    variants = annotation.index
    panel = panel_alleles(ld, variants)
    has_alleles = (panel["effect"] != "").any()
    if has_alleles and "effect_allele" not in annotation:
        raise DataError("ld is signed for the alleles in its labels, but the table has no effect_allele.")
    if not has_alleles and isinstance(ld, SignedByFrequency):
        _check_minor_signs(ld, annotation)
    ours = annotation.reindex(columns=["effect_allele", "other_allele"]).astype(str).fillna("").to_numpy()
    places, ambiguous = _places(panel, variants, ours)
    signs = np.ones(len(variants))
    # A list of pairs leaves out the variants that correlate with no other.
    alone = (places < 0) & isinstance(ld, ListedPairs)
    if alone.any() and isinstance(ld, ListedPairs) and ld.lists_weak_pairs:
        alone &= ~_has_neighbour(annotation)
    faults = np.full(len(variants), None)
    faults[(places < 0) & ~alone] = Code.NOT_IN_LD
    if has_alleles:
        theirs = np.where((places >= 0)[:, None], panel.to_numpy()[places], "")
        pairs = [((a, b), (c, d)) for (a, b), (c, d) in zip(theirs, ours, strict=True)]
        relations = [_relation(*pair) for pair in pairs]
        signs = np.array([relation.sign for relation in relations], dtype=float)
        # The labels carry no frequency, so a palindrome is safe only where nothing hints at a second strand.
        doubtful = strands_differ | np.array(any(relation.other_strand for relation in relations))
        palindromic = np.array([any(map(is_palindromic, pair)) for pair in pairs], dtype=bool)
        faults[palindromic & doubtful & (places >= 0)] = Code.PALINDROME_IN_LD
        faults[(signs == 0) & (places >= 0)] = Code.OTHER_ALLELES_IN_LD
    faults[ambiguous] = Code.SEVERAL_IN_LD

    kept = pd.isna(faults)
    if not kept.all():
        warn(f"ld lacks {listing(variants[~kept])} or has other alleles, so they are dropped. See the log.")
    matrix, signs = ld.to_numpy()[np.ix_(places[kept], places[kept])], signs[kept]
    if alone.any():
        warn(f"ld lists no partner for {listing(variants[alone])}, so they are taken as independent.")
        lone = np.flatnonzero(alone[kept])
        matrix[lone], matrix[:, lone], signs[lone] = 0, 0, 1
        matrix[lone, lone] = 1
    # Re-signing would hide this from the check that SummaryData makes.
    if (signs < 0).any() and not isinstance(ld, ListedPairs) and looks_squared(matrix):
        warn("ld has no negative entry, so it may hold r² where signed r is needed.")
    log = [
        LogEntry(name, "", "dropped", code())
        for name, code in zip(variants[~kept], faults[~kept], strict=True)
    ]
    log += [LogEntry(name, "ld", "flipped", Code.SWAPPED_IN_LD()) for name in variants[kept][signs < 0]]
    return pd.DataFrame(matrix * signs * signs[:, None], variants[kept], variants[kept]), log


def _places(panel: pd.DataFrame, variants: pd.Index, ours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's row in the matrix or -1, and whether several rows could be it."""
    rows = pd.Series(np.arange(len(panel)), panel.index)
    repeated = rows.index.duplicated(keep=False)
    places = rows[~repeated].reindex(variants, fill_value=-1).to_numpy().copy()
    ambiguous, theirs = np.zeros(len(variants), dtype=bool), panel.to_numpy()
    for j in np.flatnonzero(variants.isin(rows.index[repeated])).tolist():
        rivals = rows[variants[j]].tolist()
        relations = {row: _relation(tuple(theirs[row]), tuple(ours[j])) for row in rivals}
        fitting = [row for row in rivals if relations[row].sign]
        # A row that names one allele may be the variant of any other.
        fitting = [row for row in fitting if not relations[row].other_strand] or fitting
        places[j] = (fitting or rivals)[0]
        ambiguous[j] = len(fitting) > 1 or any(not theirs[row][1] for row in rivals)
    return places, ambiguous


def _has_neighbour(annotation: pd.DataFrame) -> np.ndarray:
    """Which variants are known to lie within PLINK's window of another."""
    places = annotation.reindex(columns=["chromosome", "position"])
    positions = pd.to_numeric(places["position"], errors="coerce").fillna(0).to_numpy(np.int64)
    loci = locus_keys(places["chromosome"], positions)
    ordered = np.sort(loci)
    near = np.searchsorted(ordered, loci + WINDOW_BASES, "right") - np.searchsorted(
        ordered, loci - WINDOW_BASES
    )
    return (loci != 0) & (near > 1)


def _check_minor_signs(ld: SignedByFrequency, annotation: pd.DataFrame) -> None:
    """Signs for the minor alleles are the effect alleles' only if those are all minor, or all major."""
    headers = [name for name in annotation if plain(str(name)) in _FREQUENCY_HEADERS]
    if ld.is_for_minor_alleles and not headers:
        raise DataError(
            "ld is signed for the panel's minor alleles, as PLINK's log beside it shows, and the table has "
            "no frequencies to say which those are. Run PLINK 1.9 with --r in-phase, which names the alleles."
        )
    for header in headers[:1]:
        frequency = pd.to_numeric(annotation[header], errors="coerce")
        if (frequency > 0.5).any() and (frequency < 0.5).any():
            raise DataError(
                "ld does not name the alleles that its signs are for. PLINK takes the minor alleles, but the "
                f"effect allele of {listing(annotation.index[frequency > 0.5], 3)} is the major one. Run "
                f"PLINK 1.9 with --r in-phase. Or, if you chose the alleles yourself: {LABEL_ADVICE}"
            )


def _relation(theirs: Pair, ours: Pair) -> Relation:
    """Either side may lack its other allele. The one that has both is the reference."""
    return relate(theirs, ours) if theirs[1] else relate(ours, theirs)
