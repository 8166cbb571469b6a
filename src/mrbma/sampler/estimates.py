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
_LEAST_DOUBT = 0.005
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
    star = tallies[:, :, STAR].reshape(-1, tallies.shape[-1])
    difference = tallies[:, :, CONDITIONAL].reshape(star.shape) - star
    edges = _fold_edges(len(star))
    # Not centred: a difference that stays away from zero shows that the conditional estimate has yet to
    # meet the rare models that carry it, and it then gets no weight.
    gain, spread = (
        np.add.reduceat(difference * other, edges[:-1]) for other in (star.mean(axis=0) - star, difference)
    )
    weight = (gain.sum(axis=0) - gain) / np.maximum(spread.sum(axis=0) - spread, 1e-300)
    mixed = star + np.repeat(np.clip(weight, 0, 1), np.diff(edges), axis=0) * difference
    return mixed.reshape(*tallies.shape[:2], -1)


def estimate_pips(tallies: np.ndarray, per_batch: int) -> tuple[np.ndarray, np.ndarray]:
    """PIPs and their errors, from the means of `per_batch` tallies by chain and batch."""
    series = blend(tallies)
    pip, error = mean_and_error(series)
    if (controls := _controls(tallies, pip)).shape[1]:
        adjusted = _regress_out(series.reshape(len(controls), -1), controls, _UNSEEN_SWITCHES / per_batch**2)
        new_pip, new_error = mean_and_error(adjusted.reshape(series.shape))
        better = (new_error < 0.9 * error) & (np.minimum(new_pip, 1 - new_pip) > 4 * new_error)
        pip, error = np.where(better, new_pip, pip), np.where(better, new_error, error)

    # Until the chains have seen an exposure leave, its star estimate is too low and its conditional one
    # too high, however steady each is. The truth lies between.
    if len(leading := np.flatnonzero(pip > 0.9)):
        star, conditional = (tallies[:, :, row, leading] for row in (STAR, CONDITIONAL))
        gap, gap_error = mean_and_error(conditional - star)
        unseen = gap > 5 * gap_error
        pip[leading[unseen]] = (star.mean(axis=(0, 1)) + 0.7 * gap)[unseen]
        error[leading[unseen]] = 0.25 * gap[unseen]
    return np.clip(pip, 0, 1), error


def _fold_edges(count: int) -> np.ndarray:
    """Each fold is adjusted with slopes fitted to the others, so overfitting shows as error, not as bias."""
    return np.linspace(0, count, min(_FOLDS, count) + 1).astype(int)


def mean_and_error(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By batch means over long stretches or, where the chains differ more than those do, over chains."""
    chains, batches, width = series.shape
    stretches = min(batches, _STRETCHES_PER_CHAIN)
    means = series[:, batches % stretches :].reshape(chains, stretches, -1, width).mean(axis=2)
    error = means.reshape(-1, width).std(axis=0, ddof=1) / np.sqrt(chains * stretches)
    if chains > 1:
        between = means.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(chains)
        error = np.where(between > 2.5 * error, between, error)
    return series.mean(axis=(0, 1)), error


def _controls(tallies: np.ndarray, pip: np.ndarray) -> np.ndarray:
    """Of the least decided exposures. Choosing by their indicators instead would bias the controls."""
    tallies = tallies.reshape(-1, *tallies.shape[2:])
    indicator, doubt = tallies[:, INDICATOR], np.minimum(pip, 1 - pip)
    count = min(np.count_nonzero(doubt > _LEAST_DOUBT), len(tallies) // (2 * _BATCHES_PER_CONTROL))
    chosen = np.argsort(-doubt, kind="stable")[:count]
    return np.hstack([tallies[:, row, chosen] - indicator[:, chosen] for row in (STAR, CONDITIONAL)])


def _regress_out(series: np.ndarray, controls: np.ndarray, ridge: float) -> np.ndarray:
    edges = _fold_edges(len(series))
    folds, centred = list(map(slice, edges[:-1], edges[1:])), series - series.mean(axis=0)
    squares = np.array([controls[fold].T @ controls[fold] for fold in folds])
    products = np.array([controls[fold].T @ centred[fold] for fold in folds])
    all_squares = squares.sum(axis=0)
    all_squares += np.diag(1e-3 * all_squares.diagonal() + ridge)
    slopes = np.linalg.solve(all_squares - squares, products.sum(axis=0) - products)
    return series - np.vstack([controls[fold] @ own for fold, own in zip(folds, slopes, strict=True)])
