"""Jumps: moves in which two sets of exposures trade places at once."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from mrbma.model.posterior import spread_out
from mrbma.model.target import padded

Jump = tuple[tuple[int, ...], tuple[int, ...]]

_SLOWEST = 16
_MOST_LEARNT = 24
_RELATED = 0.15


def jump(one: Iterable[int], other: Iterable[int]) -> Jump:
    first, second = sorted(tuple(sorted(map(int, side))) for side in (one, other))
    return first, second


def jump_table(jumps: list[Jump]) -> np.ndarray:
    """Jump, side, exposure."""
    table = padded(side for sides in jumps for side in sides)
    return table.reshape(len(jumps), 2, table.shape[1])


def learn_jumps(members: np.ndarray, error: np.ndarray) -> set[Jump]:
    """Pairs and triples that the draws show to switch together, around the exposures that mix worst."""
    members = members.reshape(-1, members.shape[-1])
    counts = np.bincount(members.ravel() + 1, minlength=len(error) + 1)[1:]
    varying = np.flatnonzero(np.minimum(counts, len(members) - counts) > 0.005 * len(members))
    varying = varying[np.argsort(-error[varying], kind="stable")[:256]]
    if len(varying) < 2:
        return set()
    correlation = np.corrcoef(spread_out(members, np.ones(members.shape), varying), rowvar=False)
    np.fill_diagonal(correlation, 0)

    worth: dict[Jump, float] = {}
    for slow in range(min(_SLOWEST, len(varying))):
        links = correlation[slow]
        partners = [j for j in np.argsort(-np.abs(links), kind="stable")[:4] if abs(links[j]) > _RELATED]
        # A lone rival is left to the swaps.
        groups = [*([j] for j in partners if links[j] > 0), *map(list, combinations(partners, 2))]
        for group in groups:
            signs = np.sign(links[group])
            strength = np.abs(links[group]).min()
            if len(group) == 2:
                strength = min(strength, 2 * signs.prod() * correlation[group[0], group[1]])
            if strength > _RELATED:
                allies, rivals = (varying[group][signs == sign] for sign in (1, -1))
                key = jump([varying[slow], *allies], rivals)
                worth[key] = max(worth.get(key, 0), strength * error[varying[slow]])
    return set(sorted(worth, key=worth.__getitem__, reverse=True)[:_MOST_LEARNT])
