"""The regression that is left once the variants' classes are given: its columns, and their moments.

`model/weighting.py` has the same in NumPy, for the search and for stored draws.

Weighting every column in every round would cost too much, and is not needed. A round's random numbers are
drawn first, and they tell which columns its steps will propose. So the chain moves as if it had them all.
"""

from __future__ import annotations

import numpy as np

from mrbma.inference.kernels.chain import Walker
from mrbma.inference.kernels.compiler import LANES, inlined, load, repeat, routine, store
from mrbma.inference.kernels.moments import Moments, dot
from mrbma.inference.kernels.products import clear, combine_rows, subtract_squares
from mrbma.inference.kernels.robust.state import FIRST_BIAS, OUTCOME, Robust, Table
from mrbma.inference.kernels.steps import blind_newcomer, fill_with_uniforms
from mrbma.model.padding import NONE

# A round ends before it proposes more outsiders than this. Plans allow for about a tenth as many.
MOST_PROPOSED = 24
# Variants are taken in bands of this many, which stay in the processor's cache.
BAND = 128
# The share of its own sum of squares that is added to each row's. It is far above rounding error, so no
# pivot or residual can turn negative, and far below anything that data resolve.
RIDGE = 1e-11


@routine
def choose_columns(walker: Walker, table: Table, rng: np.random.Generator) -> int:
    """Draw the round's random numbers, and give its outsiders places. Returns how many steps it may take."""
    moments, model, uniforms = walker.moments, walker.model, walker.record.uniforms
    fill_with_uniforms(uniforms, rng)
    first_outsider = table.by_variant.shape[1]
    if len(table.column_at) == first_outsider:
        return len(uniforms)
    for place in range(first_outsider, table.used[0]):
        moments.place_of[table.column_at[place]] = NONE
    table.used[0] = first_outsider
    for slot in range(model.totals.count):
        _give_place(moments, table, model.members[slot])
    # The count goes by the random numbers alone, since a step's validity must not depend on the state.
    proposed = 0
    for step in range(len(uniforms)):
        column = blind_newcomer(walker.proposals, uniforms[step])
        if column != NONE and not 0 <= moments.place_of[column] < first_outsider:
            if proposed == MOST_PROPOSED:
                return step
            proposed += 1
            _give_place(moments, table, column)
    return len(uniforms)


@inlined
def _give_place(moments: Moments, table: Table, column: int) -> None:
    if moments.place_of[column] == NONE:
        moments.place_of[column] = table.used[0]
        table.column_at[table.used[0]] = column
        table.used[0] += 1


@routine
def weigh(robust: Robust, products: np.ndarray) -> None:
    """Fill the lower triangle of `products`, with each variant weighted by 1 / v."""
    table, classes, root_weights = robust.table, robust.unknowns.classes, robust.fixed.root_weights
    first_outsider = table.by_variant.shape[1]
    # Most variants have full weight. So this starts from the unweighted products, and visits only the rest.
    for place in range(first_outsider):
        for start in range(0, place + 1, LANES):
            store(products[place], start, load(table.unweighted[place], start))
    filled = 0
    for i in range(len(classes)):
        if classes[i]:
            root_of_loss = np.sqrt(1 - root_weights[classes[i], i] ** 2)
            for start in range(0, first_outsider, LANES):
                store(table.band[filled], start, root_of_loss * load(table.by_variant[i], start))
            filled += 1
        if filled == BAND or i == len(classes) - 1:
            subtract_squares(products, table.band, filled, first_outsider)
            filled = 0

    columns, weighted = robust.fixed.columns, table.weighted
    for place in range(first_outsider, table.used[0]):
        column = columns[table.column_at[place]]
        for i in range(len(classes)):
            weighted[i] = column[i] * root_weights[np.uintp(classes[i]), i] ** 2
        combine_rows(table.by_variant, weighted, products[place, :first_outsider])
        for other in range(first_outsider, place + 1):
            products[place, other] = dot(weighted, columns[table.column_at[other]], len(classes))
        products[place, place] *= 1 + RIDGE


@routine
def shift_outcome(robust: Robust, products: np.ndarray) -> None:
    """After `weigh`, take what other outcomes' residuals lead one to expect off the outcome's products."""
    table, fixed, classes = robust.table, robust.fixed, robust.unknowns.classes
    weighted, shifts = table.weighted, table.band[0]
    for i in range(len(classes)):
        weighted[i] = robust.residuals.expected[i] * fixed.root_weights[np.uintp(classes[i]), i]
    combine_rows(table.by_variant, weighted, shifts)
    for place in range(OUTCOME + 1, len(shifts)):
        products[place, OUTCOME] -= shifts[place]
    for place in range(len(shifts), table.used[0]):
        products[place, OUTCOME] -= dot(weighted, fixed.columns[table.column_at[place]], len(classes))


@routine
def integrate_bias_out(robust: Robust, moments: Moments) -> None:
    """Turn the weighted products into the moments of the regression with b integrated out.

    That takes X′WU′(I + UWU′)⁻¹UWX off them, by the first rows of a Cholesky factorisation.
    """
    table, products, used = robust.table, moments.products, robust.table.used[0]
    directions = len(table.along_bias)
    for direction in range(directions):
        row, own = table.along_bias[direction], FIRST_BIAS + direction
        clear(row)
        for place in range(used):
            row[place] = products[np.uintp(max(place, own)), np.uintp(min(place, own))]
        row[own] += 1
        for start in range(0, used, LANES):
            values = load(row, start)
            for earlier in range(direction):
                values -= table.along_bias[earlier, np.uintp(own)] * load(table.along_bias[earlier], start)
            store(row, start, values)
        scale = repeat(1 / np.sqrt(row[own]))
        for start in range(0, used, LANES):
            store(row, start, scale * load(row, start))
    subtract_squares(products, table.along_bias, directions, used)

    moments.noise.empty_rss = products[OUTCOME, OUTCOME] + robust.fixed.lam
    first_column = FIRST_BIAS + directions
    for place in range(first_column, used):
        for other in range(first_column, place):
            products[other, place] = products[place, other]
        column = table.column_at[place]
        if column != NONE:
            moments.squares[column] = products[place, place]
            moments.cross[column] = products[place, OUTCOME]
