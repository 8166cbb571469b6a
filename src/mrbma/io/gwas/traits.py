"""Which trait each row of a file is about, and which rows are a variant's own effect on it."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrbma.errors import DataError, listing
from mrbma.io.gwas.columns import Roles
from mrbma.io.headers import plain
from mrbma.io.plink_log import logged_modifiers
from mrbma.io.tables import cells
from mrbma.io.trait_names import matching_traits, the_trait
from mrbma.variants.identity import standard_chromosomes, strings
from mrbma.variants.matching import NumberSet

# Together, the columns in these roles tell one trait from another.
TRAIT_ROLES = ("trait", "trait_id", "tissue")

_ADDITIVE = re.compile(r"ADD(ITIVE)?(-(WGR|LR|FIRTH|SPA|LOG|POISSON|COX|CONDTL))*", re.I)
_NOT_ADDITIVE = re.compile(r"DOM|REC|GENO|HOM|HET|ADD.", re.I)
# Beside these, PLINK's ADD is one term of a larger model. REGENIE gives that term another name.
_JOINT_TERM = re.compile(r"ADDx.+|DOMDEV.*")
_NOT_OWN_EFFECT = (
    "There, ADD is the effect where the other terms are zero, not the variant's own. "
    "Run the GWAS without them."
)
# These columns may only describe a variant or, if it has a row for each of their values, name traits.
_MAYBE_TRAIT = re.compile(
    r"(^|_)(genes?|genesymbol|symbol|ensg|study|dataset|cohort|ancestry|population|pop|sex|stratum|"
    r"trait|phe|pheno|phenotype|probe|protein|tissue|condition|context|analysis|model|group)(_|$)"
)


def trait_columns(rows: pa.Table, roles: Roles) -> dict[str, pd.Series]:
    """The columns ``trait``, ``trait_id``, ``tissue`` and ``gene``, where the file has them.

    ``trait`` alone tells traits apart: it has any tissue added, and the id where ids share a name.
    """
    found = {
        role: cells.text(rows.column(roles[role][0])) for role in (*TRAIT_ROLES, "gene") if role in roles
    }
    for role in found.keys() & {"trait", "tissue"}:
        found[role] = _in_one_case(found[role])
    if "trait_id" in found:
        ids = found["trait_id"]
        names = found.get("trait", ids).fillna(ids)
        shared = (ids.groupby(names).transform("nunique") > 1) & ids.notna()
        found["trait"] = names.mask(shared, names + " || id:" + ids)
    if "tissue" in found:
        names = found.get("trait")
        tissues = found["tissue"]
        found["trait"] = tissues if names is None else (names + " || tissue:" + tissues).fillna(names)
    return found


def _in_one_case(names: pd.Series) -> pd.Series:
    """Names that differ only in letter case, as the first of them is spelled."""
    distinct = pd.Series(names.dropna().unique())
    first = distinct.groupby(distinct.str.casefold()).transform("first")
    return names if first.equals(distinct) else names.map(first.set_axis(distinct))


def trait_places(rows: pa.Table, roles: Roles, variants: pd.DataFrame) -> dict[str, pd.Series]:
    """``trait_chromosome`` and ``trait_position``, where a file of QTLs gives them or their distance."""

    def numbers(role: str) -> pd.Series:
        return pd.Series(cells.positions(rows.column(roles[role][0]))[0]).astype("Int64")

    if "trait_chromosome" in roles and "trait_position" in roles:
        chromosomes = standard_chromosomes(cells.text(rows.column(roles["trait_chromosome"][0])))
        return {"trait_chromosome": chromosomes, "trait_position": numbers("trait_position")}
    if "trait_distance" in roles:
        positions = variants["position"] - numbers("trait_distance")
        return {"trait_chromosome": variants["chromosome"], "trait_position": positions}
    return {}


def first_of_each_trait(rows: pa.Table, roles: Roles) -> np.ndarray:
    columns = [rows.column(place) for role in TRAIT_ROLES for place in roles.get(role, [])]
    if not columns:
        return np.zeros(0, dtype=int)
    keys = columns[0]
    if len(columns) > 1:
        keys = pc.binary_join_element_wise(*map(strings, columns), "\t", null_handling="replace")
    return np.asarray(pc.index_in(pc.unique(keys), keys))


def rows_of_trait(table: pd.DataFrame, wanted: str | None, source: str) -> pd.DataFrame:
    """The rows of the one trait that has this name or id or, failing those, this gene."""
    names = table["trait"].dropna().unique().tolist() if "trait" in table else []
    if wanted is not None and names and "gene" in table and not matching_traits(wanted, names):
        genes = table.dropna(subset="trait").drop_duplicates("trait")
        of_gene = genes["trait"][genes["gene"].str.casefold() == wanted.casefold()]
        wanted = of_gene.iloc[0] if len(of_gene) == 1 else wanted
    try:
        name = the_trait(wanted, names, source)
    except DataError as error:
        advice = " If these are no traits, but only describe the variants, pass columns={'trait': None}."
        raise DataError(f"{error}{advice if names else ''}") from None
    return table[table["trait"] == name]


def refuse_pooled_traits(table: pd.DataFrame, rows: pa.Table, roles: Roles, source: str) -> None:
    """Refuse a file whose variants have several effects, which a column with no such role tells apart."""
    keys = table.columns.intersection(
        ["variant", "locus", "effect_allele", "other_allele", "insertion", "trait"]
    ).tolist()
    # Sorting numbers finds the few rows that repeat much sooner than comparing names would.
    numbers = table["name_key"].to_numpy() ^ table["locus"].to_numpy()
    ordered = np.sort(numbers[numbers != 0], kind="stable")
    repeated = table[NumberSet(ordered[1:][ordered[1:] == ordered[:-1]]).holds(numbers)]
    distinct = repeated.dropna(subset="beta").drop_duplicates([*keys, "beta"])
    rivals = distinct[distinct.duplicated(keys, keep=False)]
    if rivals.empty:
        return
    used = {place for role, places in roles.items() if role != "gene" for place in places}
    for place, header in enumerate(rows.column_names):
        values = rows.column(place).take(rivals.index.to_numpy())
        # Any GWAS may have a few variants twice, such as once typed and once imputed.
        suspect = _MAYBE_TRAIT.search(plain(header)) or (
            2 * len(rivals) > len(table) and cells.numbers(values)[1].all()
        )
        labels = cells.text(values).set_axis(rivals.index)
        if place not in used and suspect and not rivals[keys].assign(label=labels).duplicated().any():
            raise DataError(
                f"{source} holds several traits or studies: {rivals['variant'].iloc[0]!r} has an effect for "
                f"each value of its column {header!r}, such as {listing(labels.unique(), 3)}. Keep the rows "
                f"of one. Or pass columns={{{'tissue' if 'trait' in roles else 'trait'!r}: {header!r}}}, and "
                "name the one that you want."
            )


def refuse_hidden_models(path: Any, source: str) -> None:
    """PLINK can leave out the rows and the column that would show its model. Only its log then tells."""
    modifiers = logged_modifiers(path, "--glm", "--linear", "--logistic") or []
    if models := [word for word in modifiers if word in ("dominant", "recessive", "hetonly", "hethom")]:
        raise DataError(
            f"{source} is from PLINK's {models[0]} model, as the log beside it shows. Only the additive one "
            "gives the effect of each copy of an allele."
        )
    if "interaction" in modifiers:
        raise DataError(
            f"{source} is from a model with interactions, as the log beside it shows. {_NOT_OWN_EFFECT}"
        )


def additive(rows: pa.Table, roles: Roles, source: str) -> pa.Table:
    """The rows for the variant's own additive effect, and not for covariates or other models."""
    if "test" not in roles:
        return rows
    names = cells.text(rows.column(roles["test"][0]))
    kinds = names.dropna().unique().tolist()
    if terms := list(filter(_JOINT_TERM.fullmatch, kinds)):
        raise DataError(
            f"{source} is from a model with the interaction or dominance term {listing(terms, 3)}. "
            f"{_NOT_OWN_EFFECT}"
        )
    if wanted := list(filter(_ADDITIVE.fullmatch, kinds)):
        unconditional = [kind for kind in wanted if "CONDTL" not in kind.upper()]
        return rows.filter(names.isin(unconditional or wanted).to_numpy())
    if any(map(_NOT_ADDITIVE.match, kinds)):
        raise DataError(
            f"{source} has the tests {listing(kinds)}, and none is the additive one, ADD. Dominant, "
            "recessive and interaction models do not give a variant's own effect."
        )
    return rows
