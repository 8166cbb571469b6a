"""From the chains' tallies to PIPs and their Monte Carlo errors.

Each tally holds three estimates of the same PIP, so their differences have mean zero. Regressing on
those differences (control variates) removes most of the noise without adding bias.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.neighbours import CONDITIONAL, INDICATOR, STAR

_FOLDS = 8
_BATCHES_PER_CONTROL = 7
# An exposure serves as a control once this many batches have seen it in, and as many have seen it out.
_LEAST_SWITCHES = 40
# A control averages to zero only over moves that the chains do make. The regression is told of this many
# more, so that it cannot lean on a combination whose balancing moves are too rare to have been seen.
_UNSEEN_SWITCHES = 10
_STRETCHES_PER_CHAIN = 16


class Estimate(NamedTuple):
    """By exposure."""

    pip: np.ndarray
    error: np.ndarray
    tally: np.ndarray  # the mean


def blend(tallies: np.ndarray) -> np.ndarray:
    """For each exposure, the best mix of its star and conditional estimates: chain, batch, exposure."""
    star = tallies[:, :, STAR]
    difference = tallies[:, :, CONDITIONAL] - star
    gain = -np.einsum("cbj,cbj->j", star - star.mean(axis=(0, 1)), difference)
    # Not centred: a difference that stays away from zero shows that the conditional estimate has yet to
    # meet the rare models that carry it, and it then gets no weight.
    spread = np.einsum("cbj,cbj->j", difference, difference)
    weight = np.divide(gain, spread, out=np.zeros_like(gain), where=spread > 0)
    return star + np.clip(weight, 0, 1) * difference


def estimate_pips(tallies: np.ndarray, per_batch: int) -> tuple[np.ndarray, np.ndarray]:
    """PIPs and their errors, from the means of `per_batch` tallies by chain and batch."""
    series = blend(tallies)
    pip, error = mean_and_error(series)
    if (controls := _controls(tallies)).shape[1]:
        adjusted = _regress_out(
            series.reshape(len(controls), -1), controls, _UNSEEN_SWITCHES / per_batch**2
        ).reshape(series.shape)
        new_pip, new_error = mean_and_error(adjusted)
        better = (new_error < 0.9 * error) & (np.minimum(new_pip, 1 - new_pip) > 4 * new_error)
        pip, error = np.where(better, new_pip, pip), np.where(better, new_error, error)
    return np.clip(pip, 0, 1), error


def mean_and_error(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By batch means over long stretches or, where the chains differ by more than those explain, over chains."""
    chains, batches, width = series.shape
    stretches = min(batches, _STRETCHES_PER_CHAIN)
    means = series[:, batches % stretches :].reshape(chains, stretches, -1, width).mean(axis=2)
    error = means.reshape(-1, width).std(axis=0, ddof=1) / np.sqrt(chains * stretches)
    if chains > 1:
        between = means.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(chains)
        error = np.where(between > 2.5 * error, between, error)
    return series.mean(axis=(0, 1)), error


def _controls(tallies: np.ndarray) -> np.ndarray:
    tallies = tallies.reshape(-1, *tallies.shape[2:])
    indicator = tallies[:, INDICATOR]
    switches = np.minimum((indicator > 1e-9).sum(axis=0), (indicator < 1 - 1e-9).sum(axis=0))
    count = min(np.count_nonzero(switches >= _LEAST_SWITCHES), len(tallies) // (2 * _BATCHES_PER_CONTROL))
    chosen = np.argsort(-indicator.var(axis=0) * (switches >= _LEAST_SWITCHES), kind="stable")[:count]
    return np.hstack([tallies[:, row, chosen] - indicator[:, chosen] for row in (STAR, CONDITIONAL)])


def _regress_out(series: np.ndarray, controls: np.ndarray, ridge: float) -> np.ndarray:
    """Each stretch is adjusted with slopes fitted to the others, so that overfitting shows as error."""
    edges = np.linspace(0, len(series), _FOLDS + 1).astype(int)
    folds, centred = list(map(slice, edges[:-1], edges[1:])), series - series.mean(axis=0)
    squares = np.array([controls[fold].T @ controls[fold] for fold in folds])
    products = np.array([controls[fold].T @ centred[fold] for fold in folds])
    all_squares = squares.sum(axis=0)
    all_squares += np.diag(1e-3 * all_squares.diagonal() + ridge)
    slopes = np.linalg.solve(all_squares - squares, products.sum(axis=0) - products)
    return series - np.vstack([controls[fold] @ own for fold, own in zip(folds, slopes, strict=True)])
