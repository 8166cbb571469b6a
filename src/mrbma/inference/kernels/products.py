"""Products of rows in whole lanes. Tables are taken four rows at a time, which keeps the processor busy."""

from __future__ import annotations

import numpy as np

from mrbma.inference.kernels.compiler import LANES, inlined, load, repeat, routine, store, total


@inlined
def product(first: np.ndarray, second: np.ndarray) -> float:
    sums = repeat(0.0)
    for i in range(0, len(first), LANES):
        sums += load(first, i) * load(second, i)
    return total(sums)


@inlined
def add(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    """``row += factor * other``."""
    for i in range(0, len(row), LANES):
        store(row, i, load(row, i) + factor * load(other, i))


@inlined
def clear(row: np.ndarray) -> None:
    for i in range(0, len(row), LANES):
        store(row, i, repeat(0.0))


@routine
def combine_rows(table: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """``out = factors @ table[: len(factors)]``."""
    width, in_fours = table.shape[1], len(factors) // 4 * 4
    clear(out)
    for row in range(0, in_fours, 4):
        a, b, c, d = factors[row], factors[row + 1], factors[row + 2], factors[row + 3]
        for i in range(0, width, LANES):
            at = row * width + i
            first = a * load(table, at) + b * load(table, at + width)
            second = c * load(table, at + 2 * width) + d * load(table, at + 3 * width)
            store(out, i, load(out, i) + first + second)
    for row in range(in_fours, len(factors)):
        add(out, factors[row], table[row])


@routine
def subtract_multiple(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    """``row[: len(other)] -= factor * other``, for an `other` that is not padded."""
    for i in range(len(other)):
        row[i] -= factor * other[i]


@routine
def subtract_squares(out: np.ndarray, table: np.ndarray, depth: int, count: int) -> None:
    """``out -= table[:depth].T @ table[:depth]``, in blocks that cover the lower triangle of `count` rows."""
    for a in range(0, count if depth else 0, 4):
        for b in range(0, a + 4, LANES):
            # Four rows at once. The sums of more would not stay in the registers of most processors.
            s0 = s1 = s2 = s3 = repeat(0.0)
            for i in range(depth):
                factors, values = table[i, np.uintp(a) :], load(table[i], b)
                s0, s1 = s0 + factors[0] * values, s1 + factors[1] * values
                s2, s3 = s2 + factors[2] * values, s3 + factors[3] * values
            for row, sums in enumerate((s0, s1, s2, s3)):
                store(out[a + row], b, load(out[a + row], b) - sums)
