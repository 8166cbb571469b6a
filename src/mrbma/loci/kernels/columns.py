"""The regression's columns, which are far too many to list, and so are made as they are proposed.

A *source* is anything that can act on the outcome. A *column* is a source with all its details settled: a
size class with a sign and, for each of its signals, a variant, an effect and a fate. The details are drawn
from fixed proposals, and the column's prior odds are multiplied by their prior over their proposal. That
leaves the Hastings ratio of a move to the choice of sources alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.inference.kernels.compiler import inlined, routine
from mrbma.inference.step import Model, Moments
from mrbma.loci.kernels.dice import Dice, normal, uniform
from mrbma.loci.kernels.linkage import Index, Linkage, row_product, shrunk_correlation
from mrbma.loci.terms import DIRECT, EXPOSURE, FAITHFUL, FATES, LOOSE, LOOSENESS, SIZE_SDS, SIZES
from mrbma.model.padding import NONE

# Size classes are proposed by a guess g at the effect, rounded to so many steps of |g| / (|g| +
# MIDDLE_GUESS).
MIDDLE_GUESS, GUESSES_A_SIDE = 8.0, 16
_GUESSES = 2 * GUESSES_A_SIDE
SIGNED_SIZES, SIGNED_SDS = np.concatenate([SIZES, -SIZES]), np.tile(SIZE_SDS, 2)
_MEANS = SIGNED_SIZES / SIGNED_SDS


class Choices(NamedTuple):
    """Discrete proposals, laid end to end. Each has its options at `starts[k]:starts[k + 1]`."""

    starts: np.ndarray
    running: np.ndarray  # the chance of this option or an earlier one
    log_weight: np.ndarray  # the log of its prior over its chance


class Design(NamedTuple):
    """A locus as the sampler sees it, in units of the outcome's standard errors."""

    linkage: Linkage
    noise: float
    cross: np.ndarray  # by variant: its z-score, less the background's part
    guide: np.ndarray  # by variant: its z-score, given the outcome's peaks but the one that it could replace
    background: np.ndarray  # variant, axis: the product of two rows is the background's part of their LD
    # By source. The exposures come first, and a direct effect for each variant last.
    kind: np.ndarray
    log_odds: np.ndarray
    unit: np.ndarray
    signal_starts: np.ndarray  # where each source's signals are in `signals`
    signals: np.ndarray
    # By candidate of a signal.
    variant: np.ndarray
    effect: np.ndarray
    error: np.ndarray
    sizes: Choices  # by guess, for exposures and then for the rest: the positive classes, then the negative
    fates: Choices  # by signal
    places: Choices  # by signal, among its candidates


class Columns(NamedTuple):
    """By column. A *part* is one of its signals, or the one variant of a direct effect."""

    source: np.ndarray  # NONE where the column is free
    size_option: np.ndarray  # in `Design.sizes`
    parts: np.ndarray  # how many it has
    variant: np.ndarray  # column, part
    value: np.ndarray  # column, part
    fate_option: np.ndarray  # column, part: in `Design.fates`, or NONE
    place: np.ndarray  # column, part: the candidate, or NONE
    background: np.ndarray  # column, axis


def new_columns(count: int, parts: int, axes: int) -> Columns:
    source, size_option, part_counts = np.full((3, count), NONE)
    variant, fate_option, place = np.zeros((3, count, parts), np.int64)
    background = np.zeros((count, axes), np.float32)
    return Columns(
        source, size_option, part_counts, variant, np.zeros((count, parts)), fate_option, place, background
    )


@inlined
def free_column(columns: Columns, first: int) -> int:
    while columns.source[first] != NONE:
        first += 1
    return first


@inlined
def slot_of(columns: Columns, model: Model, source: int) -> int:
    for slot in range(model.totals.count):
        if columns.source[model.members[slot]] == source:
            return slot
    return NONE


@inlined
def choose(running: np.ndarray, first: int, end: int, pick: float) -> int:
    """The option from `first` up to `end` on which `pick`, a uniform number, falls."""
    count = end - first
    while count > 1:
        half = count // 2
        first += half * (running[np.uintp(first + half - 1)] <= pick)
        count -= half
    return first


@inlined
def _option(choices: Choices, row: int, pick: float) -> int:
    return choose(choices.running, choices.starts[row], choices.starts[row + 1], pick)


@routine
def draw_column(design: Design, columns: Columns, column: int, source: int, dice: Dice) -> None:
    columns.source[column] = source
    if design.kind[source] == DIRECT:
        columns.parts[column] = 1
        columns.variant[column, 0] = source - (len(design.kind) - len(design.cross))
        columns.value[column, 0] = 1.0
        columns.fate_option[column, 0] = columns.place[column, 0] = NONE
        return
    columns.parts[column] = design.signal_starts[source + 1] - design.signal_starts[source]
    for part in range(columns.parts[column]):
        draw_part(design, columns, column, part, dice)


@routine
def draw_part(design: Design, columns: Columns, column: int, part: int, dice: Dice) -> None:
    source = columns.source[column]
    kind, signal = design.kind[source], design.signals[design.signal_starts[source] + part]
    fate, fate_option, place, value = FAITHFUL, NONE, NONE, 0.0
    if kind == EXPOSURE:
        fate_option = _option(design.fates, signal, uniform(dice))
        fate = fate_option % len(FATES)
    if fate == FAITHFUL or fate == LOOSE:  # noqa: SIM109
        place = _option(design.places, signal, uniform(dice))
        columns.variant[column, part] = design.variant[place]
        value = design.effect[place] + design.error[place] * normal(dice)
        if fate == LOOSE:
            value *= np.exp(LOOSENESS * normal(dice))
    columns.value[column, part] = value
    columns.fate_option[column, part] = fate_option
    columns.place[column, part] = place


@inlined
def copy_column(columns: Columns, original: int, copy: int) -> None:
    columns.source[copy] = columns.source[original]
    columns.parts[copy] = columns.parts[original]
    for part in range(columns.parts[original]):
        columns.variant[copy, part] = columns.variant[original, part]
        columns.value[copy, part] = columns.value[original, part]
        columns.fate_option[copy, part] = columns.fate_option[original, part]
        columns.place[copy, part] = columns.place[original, part]


@inlined
def _size_row(design: Design, columns: Columns, column: int, guide: np.ndarray) -> int:
    """The row of `Design.sizes` for a column's effect as a `guide` suggests it."""
    source, cross, length = columns.source[column], 0.0, 1e-300
    for part in range(columns.parts[column]):
        cross += columns.value[column, part] * guide[np.uintp(columns.variant[column, part])]
        length += columns.value[column, part] ** 2
    share = abs(cross) / (abs(cross) + MIDDLE_GUESS * design.unit[source] * length)
    steps = min(int(GUESSES_A_SIDE * share), GUESSES_A_SIDE - 1)
    return 2 * steps + (cross < 0) + (design.kind[source] != EXPOSURE) * _GUESSES


@routine
def draw_size(design: Design, columns: Columns, column: int, guide: np.ndarray, dice: Dice) -> None:
    row = _size_row(design, columns, column, guide)
    columns.size_option[column] = _option(design.sizes, row, uniform(dice))


@routine
def change_guide(design: Design, columns: Columns, column: int, guide: np.ndarray) -> float:
    """Take its size class as proposed by this `guide`, and return its chance before over its chance now."""
    old = columns.size_option[column]
    new = design.sizes.starts[_size_row(design, columns, column, guide)] + old % len(SIGNED_SIZES)
    columns.size_option[column] = new
    return np.exp(design.sizes.log_weight[new] - design.sizes.log_weight[old])


@routine
def enter_column(design: Design, columns: Columns, moments: Moments, model: Model, column: int) -> None:
    """Write a column's prior and its products into `moments`."""
    source, parts = columns.source[column], columns.parts[column]
    kind, unit = design.kind[source], design.unit[source]
    signed_class = np.uintp(columns.size_option[column]) % np.uintp(len(SIGNED_SIZES))
    cross = 0.0
    for part in range(parts):
        cross += columns.value[column, part] * design.cross[np.uintp(columns.variant[column, part])]
    moments.kind[column] = kind
    moments.log_odds[column] = column_log_odds(design, columns, column)
    moments.sigma[column] = unit * SIGNED_SDS[signed_class]
    moments.mean[column] = _MEANS[signed_class]
    moments.cross[column] = cross / design.noise
    _combine_rows(design.background, columns.variant, columns.value, column, parts, columns.background)
    moments.squares[column] = _product(design, columns, column, column)
    for slot in range(model.totals.count):
        member = np.uintp(model.members[slot])
        moments.products[member, column] = moments.products[column, member] = _product(
            design, columns, member, column
        )


@inlined
def column_log_odds(design: Design, columns: Columns, column: int) -> float:
    """Its source's prior log odds, and the log of its details' prior over their proposal."""
    log_odds = design.log_odds[columns.source[column]] + design.sizes.log_weight[columns.size_option[column]]
    for part in range(columns.parts[column]):
        if columns.fate_option[column, part] != NONE:
            log_odds += design.fates.log_weight[columns.fate_option[column, part]]
        if columns.place[column, part] != NONE:
            log_odds += design.places.log_weight[columns.place[column, part]]
    return log_odds


@routine
def _combine_rows(
    table: np.ndarray, rows: np.ndarray, weights: np.ndarray, column: int, parts: int, out: np.ndarray
) -> None:
    for axis in range(table.shape[1]):
        out[column, axis] = 0
    for part in range(parts):
        row, weight = rows[column, part], np.float32(weights[column, part])
        for axis in range(table.shape[1]):
            out[column, axis] += weight * table[row, axis]


@inlined
def _product(design: Design, columns: Columns, one: Index, another: Index) -> float:
    # Unsigned indices spare numba's check for a negative one.
    first, second, product = np.uintp(one), np.uintp(another), 0.0
    for other in range(columns.parts[second]):
        partner, inner = np.uintp(columns.variant[second, other]), 0.0
        for part in range(columns.parts[first]):
            variant = np.uintp(columns.variant[first, part])
            inner += columns.value[first, part] * shrunk_correlation(design.linkage, variant, partner)
        product += columns.value[second, other] * inner
    product -= np.float64(row_product(columns.background, first, columns.background, second))
    return product / design.noise
