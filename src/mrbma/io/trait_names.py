"""Finding a trait by the name that the user gives."""

from __future__ import annotations

from mrbma.errors import DataError, listing


def matching_traits(wanted: str, traits: list[str]) -> list[str]:
    """The traits called `wanted`, or else those that match in any case or by half of ``name || id:id``."""
    if wanted in traits:
        return [wanted]
    return [
        name for name in traits if wanted.casefold() in (name.casefold(), *name.casefold().split(" || id:"))
    ]


def the_trait(wanted: str | None, traits: list[str], source: str) -> str:
    """The one trait that is `wanted`, or the only one there is."""
    found = traits if wanted is None else matching_traits(wanted, traits)
    if len(found) != 1:
        problem = "holds several traits" if wanted is None else f"has no one trait {wanted!r}"
        raise DataError(
            f"{source} {problem}. Name one of {listing(found or traits) or 'its traits: it has none'}."
        )
    return found[0]
