"""From the chains' tallies to PIPs and their Monte Carlo errors.

Each tally holds three estimates of the same PIP, so their differences have mean zero. Regressing on
those differences (control variates) removes most of the noise without adding bias.
"""

from __future__ import annotations

import numpy as np

from mrbma.kernels.neighbours import CONDITIONAL, INDICATOR, STAR

_FOLDS = 8
_BATCHES_PER_CONTROL = 10
# An exposure serves as a control once this many batches have seen it in, and as many have seen it out.
_LEAST_SWITCHES = 50
# A control averages to zero only over moves that the chains do make. The regression is told of this many
# more, so that it cannot lean on a combination whose balancing moves are too rare to have been seen.
_UNSEEN_SWITCHES = 10
_STRETCHES_PER_CHAIN = 16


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
    centred = series - series.mean(axis=0)
    squares, products = controls.T @ controls, controls.T @ centred
    squares[np.diag_indices_from(squares)] *= 1 + 1e-3
    squares[np.diag_indices_from(squares)] += ridge
    adjusted = np.empty_like(series)
    edges = np.linspace(0, len(series), _FOLDS + 1).astype(int)
    for fold in map(slice, edges[:-1], edges[1:]):
        own = controls[fold]
        slopes = np.linalg.solve(squares - own.T @ own, products - own.T @ centred[fold])
        adjusted[fold] = series[fold] - own @ slopes
    return adjusted
