"""Which column of a one-GWAS file plays which role."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mrbma.errors import DataError, listing
from mrbma.io.gwas.formats import ALLELE_PAIRS, CATALOG_EFFECTS, GWAS_FORMATS, PLAIN, ROLES, Format
from mrbma.io.headers import VOCABULARY, plain

Columns = Mapping[str, str | None]
# The positions of the columns that hold each role, best first.
Roles = dict[str, list[int]]

# For these, two candidates may differ in meaning and the choice changes the result.
_UNIQUE = ("effect_allele", "beta", "odds_ratio", "se")
_ABOUT_ALLELES = ("effect_allele", "frequency", "frequency_allele")
_GIVE_SE = ("se", "statistic", "p", "neg_log10_p", "interval")
_SIDE = re.compile(r"(?<!^id)_(exposure|outcome)$")


@dataclass(frozen=True)
class Layout:
    """What a file's columns hold."""

    format: Format
    roles: Roles
    # The alleles, effect and frequency, which go together. A row uses the first set that has its effect.
    effects: list[Roles]
    # For a role that is written as KEY=value, the column and the key.
    packed: dict[str, tuple[int, str]]
    # Whether it names its traits as a table of chosen instruments does, and not as a file of QTLs.
    lists_instruments: bool = False


def find_layout(names: list[str], columns: Columns | None, source: str, side: str | None = None) -> Layout:
    """Resolve `names` by format and vocabulary, except where `columns` says otherwise.

    `side` chooses between the ``.exposure`` and ``.outcome`` columns of a table that has both.
    """
    places = _places(names, side)
    form = _format(places)
    headers = ROLES | {role: words.split() for role, words in form.headers.items()}
    roles = {role: [j for word in words for j in places.get(word, [])] for role, words in headers.items()}
    chosen = _chosen_columns(names, columns or {}, source)
    if set(chosen.get("effect_allele", [])) & set(roles["frequency_allele"]):
        raise DataError(
            f"The effects in {source} are for the last allele of each variant's name, which is not always "
            "the minor allele. Leave effect_allele out of columns."
        )

    # Beside an SE, which shows the base, any logarithm of p will do.
    if roles["se"] or chosen.get("se"):
        roles["neg_log10_p"] += roles["log_p"]
    catalog = {role: places.get(header, []) for role, header in CATALOG_EFFECTS.items()}
    sets = _sets_of_effects(roles, catalog, chosen, names, source)
    sets = [_with_other_allele(_overridden(each, chosen), places) for each in sets]
    usable = [each for each in sets if each["effect_allele"] and (each["beta"] or each["odds_ratio"])]
    packed = {
        role: (places[header][0], key)
        for role, (header, key) in form.packed.items()
        if header in places and role not in chosen
    }
    sets = usable or sets[-1:]
    _check(sets[0], form, bool(packed), names, source, side)
    filled = [{role: found for role, found in each.items() if found} for each in sets]
    usual = [j for word in VOCABULARY["trait"] for j in places.get(word, [])] + chosen.get("trait", [])
    names_traits = "trait_id" in filled[0] or bool(set(usual) & set(filled[0].get("trait", [])))
    return Layout(form, filled[0], filled, packed, form.may_be_chosen and names_traits)


def _places(names: list[str], side: str | None) -> dict[str, list[int]]:
    """Columns by plain header, with one side's TwoSampleMR suffixes taken off and the other side left out."""
    sides = [name for name in ("exposure", "outcome") if f"beta_{name}" in map(plain, names)]
    unwanted = [name for name in sides if name != (side or sides[0])] if len(sides) == 2 else []
    places = defaultdict(list)
    for place, header in enumerate(map(plain, names)):
        if not header.endswith(tuple(unwanted)):
            places[_SIDE.sub("", header)].append(place)
    return dict(places)


def _format(places: dict[str, list[int]]) -> Format:
    # A header that names the effect allele outranks a program's convention.
    explicit = any(header in places for header in ROLES["effect_allele"])
    for form in GWAS_FORMATS:
        has_convention = form.alleles_in_name or "effect_allele" in form.headers
        if set(form.signature.split()) <= places.keys():
            if not (explicit and has_convention):
                return form
            if form.alleles_in_name or form.z_only:  # Its other headers are known to no other format.
                own = {role: words for role, words in form.headers.items() if role not in _ABOUT_ALLELES}
                return replace(form, headers=own, alleles_in_name=False)
    return PLAIN


def _chosen_columns(names: list[str], columns: Columns, source: str) -> Roles:
    if unknown := [role for role in columns if role not in ROLES]:
        raise DataError(f"columns maps roles to headers, and {listing(unknown)} is not one of {list(ROLES)}.")
    chosen = {}
    for role, header in columns.items():
        header = None if header is None else str(header)
        found = [j for j, name in enumerate(names) if name == header]
        chosen[role] = found or [j for j, name in enumerate(names) if header and plain(name) == plain(header)]
        if header is not None and not chosen[role]:
            raise DataError(f"{source} has no column {header!r} for {role}. It has {listing(names, 30)}.")
    return chosen


def _sets_of_effects(
    roles: Roles, catalog: Roles, chosen: Roles, names: list[str], source: str
) -> list[Roles]:
    """The roles with the Catalog's ``hm_`` columns and then with the plain ones, unless `chosen` decides."""
    if not any(catalog.values()):
        return [roles]
    named = [names[j] for role in CATALOG_EFFECTS for j in chosen.get(role, [])]
    harmonised = {plain(name).startswith("hm_") for name in named}
    if len(harmonised) > 1:
        raise DataError(
            f"columns mixes the hm_ columns of {source} with the plain ones ({listing(named)}). They can be "
            "for opposite alleles, so name only one kind."
        )
    sets: dict[bool, Roles] = {True: roles | catalog | {"maf": []}, False: roles}
    return [sets[kind] for kind in harmonised or sets]


def _overridden(roles: Roles, chosen: Roles) -> Roles:
    roles = dict(roles)
    if (
        roles["effect_allele"]
        and chosen.get("effect_allele", roles["effect_allele"]) != roles["effect_allele"]
    ):
        # The format's frequency was for another allele, and its effect allele may now be the other one.
        roles |= {"other_allele": roles["other_allele"] + roles["effect_allele"], "frequency": [], "maf": []}
        roles["allele_count"] = []
    for one, rival in (("beta", "odds_ratio"), ("p", "neg_log10_p")):
        if chosen.get(one) or chosen.get(rival):
            roles[one], roles[rival] = [], []
    if "frequency" in chosen:
        roles["maf"], roles["allele_count"] = [], []
        if chosen["frequency"] != roles["frequency"]:
            roles["frequency_allele"] = []
    taken = {j for found in chosen.values() for j in found}
    free = {role: [j for j in found if j not in taken] for role, found in roles.items()}
    return free | {"reference_allele": roles["reference_allele"]} | chosen


def _with_other_allele(roles: Roles, places: dict[str, list[int]]) -> Roles:
    if roles["other_allele"] or not roles["effect_allele"]:
        return roles
    pairs = [pair for pair in ALLELE_PAIRS if set(pair) <= places.keys()]
    return roles | {"other_allele": [places[word][0] for pair in pairs[:1] for word in pair]}


def _check(roles: Roles, form: Format, packed: bool, names: list[str], source: str, side: str | None) -> None:
    argument, option = (
        ("outcome_columns", "--outcome-column") if side == "outcome" else ("columns", "--column")
    )

    def ask(problem: str, *wanted: str) -> DataError:
        forms = " or ".join(f"{argument}={{{role!r}: ...}}" for role in wanted)
        return DataError(
            f"{source} {problem}. Its columns are {listing(names, 30)}. If one of them is that, name it, as "
            f"in {forms} ({option} {wanted[0]}=HEADER on the command line)."
        )

    if "b_gi" in map(plain, names):
        raise DataError(
            f"{source} is from tensorQTL's interaction model, which does not give a variant's own effect. "
            "Map the QTLs without the interaction."
        )
    if not (roles["beta"] or roles["odds_ratio"] or form.z_only):
        scores = ", and z-scores give no effect size" * bool(roles["statistic"])
        raise ask(f"has no beta or odds ratio{scores}", "beta", "odds_ratio")
    if form.z_only and not (roles["statistic"] and roles["n"]):
        raise ask("has no effects, which follow only from both z-scores and sample sizes", "statistic", "n")
    if not roles["effect_allele"] and not form.alleles_in_name:
        raise ask(
            "does not say which is the effect allele, and a guess could reverse effects", "effect_allele"
        )
    if not (packed or any(roles[role] for role in _GIVE_SE) or (roles["lower"] and roles["upper"])):
        raise ask("has no standard error, and no p-value or confidence limits to derive one from", "se", "p")
    if not roles["variant"] and not (roles["chromosome"] and roles["position"]):
        raise ask("has neither variant names nor chromosomes and positions", "variant")
    for role in _UNIQUE:
        if len(roles[role]) > 1:
            raise ask(f"has {listing(names[j] for j in roles[role])}, which could each be {role}", role)
