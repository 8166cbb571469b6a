"""The posterior as the kernels see it, and the closed-form Bayes factor.

Each exposure is multiplied by its sigma beforehand, so the prior precision is the identity:
A = X'X + I, b = X'y + mean, and the residual sum of squares is y'y + lam + mean'mean - b'A⁻¹b.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.elementary import log
from mrbma.kernels.jit import inlined, routine
from mrbma.kernels.lanes import Number, where_less

# A difference this much smaller than its terms keeps about seven of float64's sixteen digits.
_MOST_CANCELLATION = 1e9


class Problem(NamedTuple):
    columns: np.ndarray  # X, exposures by variants
    outcome: np.ndarray  # y, scaled so that y'y + lam is 1
    lam: float
    exponent: float  # (variants + kappa) / 2
    gram_rows: np.ndarray  # some rows of X'X
    row_of: np.ndarray  # each exposure's place in gram_rows, or -1
    diagonal: np.ndarray  # of A
    cross: np.ndarray  # b
    mean: np.ndarray
    log_odds: np.ndarray  # a model's log prior is the sum of these over its members...
    log_size: np.ndarray  # ...plus this at its size, which is -inf outside the limits
    forced: int  # how many exposures are always in; they lead every list of members


@inlined
def log_bayes_factor(exponent: float, log_det: Number, rss: Number) -> Number:
    """Against the empty model, whose residual sum of squares is 1."""
    return -0.5 * log_det - exponent * log(rss)


@inlined
def cancels(exponent: float, diagonal: Number, pivot: Number, squares: Number, rss: Number) -> Number:
    """1 where a pivot or a residual worked out from X'X has lost too many digits to be used, else 0."""
    residual_cancels = where_less(rss * _MOST_CANCELLATION, exponent * squares, 1.0, 0.0)
    return where_less(pivot * _MOST_CANCELLATION, diagonal, 1.0, residual_cancels)


@inlined
def gram_entry(problem: Problem, first: int, second: int) -> float:
    """An entry of X'X, from a cached row if either exposure has one."""
    if problem.row_of[first] >= 0:
        return problem.gram_rows[np.uintp(problem.row_of[first]), np.uintp(second)]
    if problem.row_of[second] >= 0:
        return problem.gram_rows[np.uintp(problem.row_of[second]), np.uintp(first)]
    return dot(problem.columns[first], problem.columns[second], len(problem.outcome))


@routine
def dot(first: np.ndarray, second: np.ndarray, length: int) -> float:
    result = 0.0
    for i in range(length):
        result += first[i] * second[i]
    return result
