"""Rows of a one-GWAS file, from cells to the package's own columns."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrbma.errors import DataError
from mrbma.io.gwas import labels, limits, traits
from mrbma.io.gwas.columns import Layout
from mrbma.io.gwas.scales import is_plain_p, refuse_lost_signs, se_is_the_ratios, z_of
from mrbma.io.gwas.sizes import counts_in, relative_sizes, sample_sizes
from mrbma.io.gwas.statistics import reconciled, significance
from mrbma.io.tables import cells
from mrbma.io.zeros import filled_zeros, zeros_message
from mrbma.variants.identity import strings

# Reads the column at a place as numbers, for a role.
NumberReader = Callable[[int, str], np.ndarray]

_RANGES = {"odds_ratio": (0, np.inf), "frequency": (0, 1)}
_IDENTIFYING = (
    *("variant", "chromosome", "position"),
    *("effect_allele", "other_allele", "reference_allele", "provisional_reference"),
)


class Estimates(NamedTuple):
    """Each row's beta, on the logarithmic scale, and the SE that the file gives, apart from any from p."""

    beta: np.ndarray
    se: np.ndarray
    from_ratio: np.ndarray
    from_limits: np.ndarray


class DenseRows(NamedTuple):
    """The distinct variants of some rows, with the columns of `identity`, and then arrays by row.

    Where the format has only z-scores, beta and SE are for a standard deviation of the genotype.
    """

    variants: pd.DataFrame
    variant: np.ndarray
    beta: np.ndarray
    se: np.ndarray
    n: np.ndarray  # as `relative_sizes` gives it
    frequency: np.ndarray | None

    def take(self, rows: np.ndarray) -> DenseRows:
        frequency = None if self.frequency is None else self.frequency[rows]
        return DenseRows(
            self.variants, self.variant[rows], self.beta[rows], self.se[rows], self.n[rows], frequency
        )


@dataclass(frozen=True)
class _Taken:
    """Each row's variant, looked up only when a message needs it."""

    names: cells.Cells
    which: np.ndarray

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.which[row])].as_py()


def tidy(
    rows: pa.Table, layout: Layout, source: str, tell: Callable[[str], None], sought: Container[str] = ()
) -> pd.DataFrame:
    """The table that `read_gwas` describes, with the columns of `identity`. Warnings go to `tell`.

    It also has these flags:

    - ``keep``, ``se_derived``, and ``p_derived`` where the stored p could not be right;
    - ``from_ratio``, where beta is the logarithm of an odds or hazard ratio;
    - ``per_deviation``, where beta and SE are from a z-score, and for want of a frequency are for a standard
      deviation of the genotype and not for an allele; and
    - ``allele_assumed``, where only custom says that the effect is for the last allele in the name.
    """
    roles, rows = layout.roles, traits.additive(rows, layout.roles, source)
    which = _which_effects(rows, layout)
    table = labels.identities(rows, layout, which, source, sought)
    read = _strict_reader(rows, table["variant"], source)
    columns: dict[str, Any] = traits.trait_columns(rows, roles) | traits.trait_places(rows, roles, table)
    columns |= _frequencies(rows, layout, which, read, table["effect_allele"])
    # A table that someone put together may have each trait from another program.
    own_traits = columns.get("trait") if layout.lists_instruments else None
    columns |= _associations(rows, layout, read, table["variant"], own_traits, source, tell)
    columns |= sample_sizes(rows, roles, columns["se"], source, tell)
    columns["per_deviation"] = layout.format.z_only
    if layout.format.z_only:
        columns |= _per_allele(columns)
    columns["allele_assumed"] = allele_is_assumed(layout)
    columns["keep"] = _kept(rows, layout)
    table = pd.concat([table, pd.DataFrame(columns)], axis=1)
    traits.refuse_pooled_traits(table, rows, roles, source)
    filled = table["variant"].notna() | table["beta"].notna()
    return table if filled.all() else table[filled]


def dense(rows: pa.Table, layout: Layout, source: str, tell: Callable[[str], None]) -> DenseRows:
    """What an analysis of every variant needs, in a fraction of `tidy`'s time where variants repeat.

    p-values are read only if they may be needed, so `check_scales` should see the top of each file.
    """
    which = _which_effects(rows, layout)
    places = {place for roles in layout.effects for role in _IDENTIFYING for place in roles.get(role, [])}
    columns = [rows.column(place) for place in sorted(places)]
    variant, first = distinct_rows([*columns, pa.array(which)] if len(layout.effects) > 1 else columns)
    distinct = pa.table(
        [
            column.take(first) if place in places else pa.nulls(len(first))
            for place, column in enumerate(rows.columns)
        ],
        rows.column_names,
    )
    variants = labels.identities(distinct, layout, which[first], source)
    names = _Taken(strings(variants["variant"]), variant)
    read = _strict_reader(rows, names, source)
    beta, se, from_ratio, _ = estimates(rows, layout, read)
    lacks_se = np.isnan(se) & ~np.isnan(beta)
    if from_ratio.any() or lacks_se.any() or filled_zeros(beta[:, None], se[:, None], [source]).any():
        repaired = _associations(rows, layout, read, names, None, source, tell)
        beta, se = repaired["beta"], repaired["se"]
    effect_alleles = None
    if any("frequency_allele" in roles for roles in layout.effects):
        effect_alleles = variants["effect_allele"].take(variant).reset_index(drop=True)
    frequency = _frequencies(rows, layout, which, read, effect_alleles).get("frequency")
    if "keep" in layout.roles:
        beta = np.where(_kept(rows, layout), beta, np.nan)
    return DenseRows(variants, variant, beta, se, relative_sizes(rows, layout.roles), frequency)


def check_scales(top: pa.Table, layout: Layout, source: str, tell: Callable[[str], None]) -> None:
    """Refuse a file whose first rows show that beta, SE or p is not what its header says."""
    names = _Taken(
        top.column((layout.roles.get("variant") or layout.roles["position"])[0]), np.arange(len(top))
    )
    _associations(top, layout, _strict_reader(top, names, source), names, None, source, tell)


def distinct_rows(columns: list[cells.Cells]) -> tuple[np.ndarray, np.ndarray]:
    """Which of the distinct rows of these columns each row is, and a row that has each."""
    keys = strings(columns[0])
    if len(columns) > 1:
        keys = pc.binary_join_element_wise(*map(strings, columns), "\t", null_handling="replace")
    coded = pc.dictionary_encode(keys, null_encoding="encode")
    which, examples = np.asarray(coded.indices), np.empty(len(coded.dictionary), dtype=np.intp)
    examples[which] = np.arange(len(which))
    return which, examples


def allele_is_assumed(layout: Layout) -> bool:
    return "effect_allele" not in layout.roles and "frequency_allele" not in layout.roles


def _kept(rows: pa.Table, layout: Layout) -> np.ndarray:
    flags = [cells.text(rows.column(j)).str.lower() for j in layout.roles.get("keep", [])]
    return ~np.any([flag.isin(["false", "f", "0"]) for flag in flags], axis=0)


def scores(rows: pa.Table, layout: Layout, source: str) -> pd.DataFrame:
    """Only each row's variant, trait and ``z``. These rows are no instruments, so a bad cell is missing."""
    roles, rows = layout.roles, traits.additive(rows, layout.roles, source)
    read = lenient_reader(rows)
    beta, se, *_ = estimates(rows, layout, read)
    with np.errstate(all="ignore"):
        z = np.where(se > 0, beta / se, np.nan)
        if np.isnan(se).all() and "p" in roles:
            z = np.sign(beta) * z_of(cells.neg_log10(read(roles["p"][0], "p")))
        elif np.isnan(se).all() and "neg_log10_p" in roles:
            stored = read(roles["neg_log10_p"][0], "neg_log10_p")
            z = np.sign(beta) * z_of(cells.neg_log10(stored) if is_plain_p(beta, stored) else np.abs(stored))
    variants = labels.identities(rows, layout, _which_effects(rows, layout), source)
    return variants.assign(z=z, **traits.trait_columns(rows, roles))


def estimates(rows: pa.Table, layout: Layout, read: NumberReader) -> Estimates:
    roles, nowhere = layout.roles, np.zeros(len(rows), dtype=bool)
    if layout.format.z_only:
        z = read(roles["statistic"][0], "statistic")
        se = 1 / np.sqrt(counts_in(rows.column(roles["n"][0])) + z**2)
        return Estimates(z * se, se, nowhere, nowhere)
    beta, from_ratio = _effect_sizes(rows, layout, read)
    se = read(roles["se"][0], "se") if "se" in roles else _packed(rows, layout, "se")
    gaps = np.isnan(se) & ~np.isnan(beta)
    if "statistic" in roles and gaps.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            implied = np.abs(beta / read(roles["statistic"][0], "statistic"))
        se = np.where(gaps & (implied > 0) & np.isfinite(implied), implied, se)
        gaps &= np.isnan(se)
    if gaps.any() and (bounds := _limits(rows, layout, read)) is not None:
        se = np.where(gaps, limits.se_from_limits(beta, *bounds), se)
    return Estimates(beta, se, from_ratio, gaps & ~np.isnan(se))


def _limits(rows: pa.Table, layout: Layout, read: NumberReader) -> tuple[np.ndarray, np.ndarray] | None:
    roles = layout.roles
    if "lower" in roles and "upper" in roles:
        return read(roles["lower"][0], "lower"), read(roles["upper"][0], "upper")
    return limits.split_intervals(rows.column(roles["interval"][0])) if "interval" in roles else None


def _per_allele(columns: dict[str, Any]) -> dict[str, np.ndarray]:
    """Effects of a standard deviation of the genotype, as those of an allele whose frequency is known."""
    frequency = columns.get("frequency", np.full(len(columns["beta"]), np.nan))
    known = (frequency > 0) & (frequency < 1)
    deviation = np.sqrt(np.where(known, 2 * frequency * (1 - frequency), 1))
    return {"beta": columns["beta"] / deviation, "se": columns["se"] / deviation, "per_deviation": ~known}


def _effect_sizes(rows: pa.Table, layout: Layout, read: NumberReader) -> tuple[np.ndarray, np.ndarray]:
    """Beta on the logarithmic scale, and whether it is from a ratio."""
    beta, from_ratio = _packed(rows, layout, "beta"), np.zeros(len(rows), dtype=bool)
    if layout.format.ratio_tests and "test" in layout.roles:
        from_ratio = cells.matching(strings(rows.column(layout.roles["test"][0])), layout.format.ratio_tests)
    for roles in layout.effects:
        for role in ("beta", "odds_ratio"):
            if role in roles and (gaps := np.isnan(beta)).any():
                values = read(roles[role][0], role)
                if role == "odds_ratio":
                    from_ratio = from_ratio | (gaps & ~np.isnan(values))
                if from_ratio.any():
                    with np.errstate(divide="ignore", invalid="ignore"):
                        values = np.where(from_ratio, np.log(values), values)
                beta = values if gaps.all() else np.where(gaps, values, beta)
    return beta, from_ratio


def _packed(rows: pa.Table, layout: Layout, role: str) -> np.ndarray:
    if role not in layout.packed:
        return np.full(len(rows), np.nan)
    place, key = layout.packed[role]
    found = pc.extract_regex(strings(rows.column(place)), rf"\b{key}=(?P<value>[^;]*)")
    return cells.numbers(cells.clean_text(pc.struct_field(found, "value")))[0]


def _which_effects(rows: pa.Table, layout: Layout) -> np.ndarray:
    """For each row, the first of `layout.effects` in which it has an effect size."""
    if len(layout.effects) == 1:
        return np.zeros(len(rows), dtype=int)
    places = [[*roles.get("beta", []), *roles.get("odds_ratio", [])] for roles in layout.effects]
    given = [[~np.isnan(cells.numbers(rows.column(j))[0]) for j in each] for each in places]
    return np.argmax([np.any(each, axis=0) for each in given], axis=0)


def lenient_reader(rows: pa.Table) -> NumberReader:
    return lambda place, role: cells.numbers(rows.column(place))[0]


def _strict_reader(rows: pa.Table, names: pd.Series | _Taken, source: str) -> NumberReader:
    def read(place: int, role: str) -> np.ndarray:
        found, where = rows.column(place), labels.where(rows, place, source)
        values, unreadable = cells.numbers(found)
        cells.refuse_unreadable(unreadable, found, names, where)
        low, high = _RANGES.get(role, (-np.inf, np.inf))
        if len(outside := np.flatnonzero((values < low) | (values > high))):
            raise DataError(
                f"{where} has {values[outside[0]]:g} at variant {names[outside[0]]!r}, which is "
                f"impossible for {role}. Correct it or its header. Or pass columns={{{role!r}: None}} to "
                "leave it out."
            )
        return values

    return read


def _associations(
    rows: pa.Table,
    layout: Layout,
    read: NumberReader,
    names: pd.Series | _Taken,
    own_traits: pd.Series | None,
    source: str,
    tell: Callable[[str], None],
) -> dict[str, np.ndarray]:
    """Beta, SE and p, checked against each other: for each of `own_traits`, or else for the whole file."""
    roles = layout.roles
    beta, se, from_ratio, from_limits = estimates(rows, layout, read)
    p, log_p, stated = np.full((3, len(rows)), np.nan)
    if "p" in roles:
        found = rows.column(roles["p"][0])
        p, log_p, unreadable = cells.p_values(found)
        cells.refuse_unreadable(unreadable, found, names, labels.where(rows, roles["p"][0], source))
    if "neg_log10_p" in roles:
        stated = read(roles["neg_log10_p"][0], "neg_log10_p")
    lacked_se = np.isnan(se)
    groups: Any = {source: slice(None)}
    if own_traits is not None:
        groups = own_traits.groupby(own_traits.fillna(source)).indices
    for trait, own in groups.items():
        one = (own, None)
        if (zeros := filled_zeros(beta[one], se[one], [trait])[:, 0]).any():
            tell(zeros_message(repr(trait)))
            beta[own], se[own] = np.where(zeros, np.nan, [beta[own], se[own]])
        if from_ratio[own].any() and not from_limits[own].any():
            as_headed = np.where(np.isnan(log_p[own]), np.abs(stated[own]), log_p[own])
            if se_is_the_ratios(np.where(from_ratio[own], beta[own], 0), se[own], as_headed):
                tell(f"The SEs of {trait!r} are those of the ratios, and are converted to their logarithms'.")
                se[own] /= np.exp(beta[own])
        se[one], p[one], log_p[one] = reconciled(
            beta[one], se[one], p[one], log_p[one], stated[one], [trait], tell
        )
    if "statistic" in roles:
        refuse_lost_signs(beta, lenient_reader(rows)(roles["statistic"][0], "statistic"), source)
    if from_limits.any():
        se[from_limits] = limits.sharpened(se[from_limits], beta[from_limits], log_p[from_limits])
    believed, contradicted = significance(beta, se, log_p)
    columns = {
        "beta": beta,
        "from_ratio": from_ratio,
        "se": se,
        "neg_log10_p": believed,
        "se_derived": lacked_se & (se > 0),
        "p_derived": contradicted,
    }
    if "p" in roles or "neg_log10_p" in roles:
        p[contradicted] = 10 ** -believed[contradicted]
        columns["p"] = p
    return columns


def _frequencies(
    rows: pa.Table, layout: Layout, which: np.ndarray, read: NumberReader, effect_alleles: pd.Series | None
) -> dict[str, np.ndarray]:
    """The effect allele's frequency, if the file gives it."""
    frequency, given = np.full(len(rows), np.nan), False
    for number, roles in enumerate(layout.effects):
        if "frequency" in roles:
            values = read(roles["frequency"][0], "frequency")
        elif "allele_count" in roles and "n_alleles" in roles:
            copies, total = (counts_in(rows.column(roles[role][0])) for role in ("allele_count", "n_alleles"))
            values = copies / np.where((total > 0) & (total >= copies), total, np.nan)
        elif "maf" not in roles or not _is_no_minor_frequency(
            values := cells.numbers(rows[roles["maf"][0]])[0]
        ):
            continue
        if "frequency_allele" in roles:
            same = (labels.allele_column(rows, roles["frequency_allele"][0]) == effect_alleles).to_numpy()
            values = np.where(same, values, 1 - values)
        frequency, given = np.where(which == number, values, frequency), True
    return {"frequency": frequency} if given else {}


def _is_no_minor_frequency(values: np.ndarray) -> bool:
    """Whether a column headed MAF goes well past a half, as a minor allele's can only by sampling error."""
    return bool(np.any(values > 0.55) and not np.any((values > 1) | (values < 0)))
