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
def multiply_rows(table: np.ndarray, rows: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """``out[: len(rows)] = table[rows] @ vector``."""
    width, last = table.shape[1], len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        start_a, start_b, start_c, start_d = (
            rows[a] * width,
            rows[b] * width,
            rows[c] * width,
            rows[d] * width,
        )
        sum_a = sum_b = sum_c = sum_d = repeat(0.0)
        for i in range(0, width, LANES):
            values = load(vector, i)
            sum_a, sum_b = (
                sum_a + values * load(table, start_a + i),
                sum_b + values * load(table, start_b + i),
            )
            sum_c, sum_d = (
                sum_c + values * load(table, start_c + i),
                sum_d + values * load(table, start_d + i),
            )
        out[a], out[b], out[c], out[d] = total(sum_a), total(sum_b), total(sum_c), total(sum_d)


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
