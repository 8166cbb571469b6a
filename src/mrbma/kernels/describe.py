"""Bayes factors and effects of given models."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrbma.kernels.cholesky import Model, build, member_moments
from mrbma.kernels.jit import kernel
from mrbma.kernels.reference import by_reference
from mrbma.kernels.score import Problem, log_bayes_factor


class Descriptions(NamedTuple):
    """A row for each model and, from `centre` on, a column for each slot."""

    log_posterior: np.ndarray
    log_bf: np.ndarray
    centre: np.ndarray  # given the model, the effects are multivariate t with this centre...
    scale: np.ndarray  # ...and these marginal scales
    noise: np.ndarray  # standard multivariate t on the way in, and a draw of the effects on the way out


@kernel
def describe_models(given: tuple[Problem, Model], models: np.ndarray, out: Descriptions) -> None:
    problem, model = by_reference(given[0]), by_reference(given[1])
    totals = model.totals
    for row in range(len(models)):
        build(problem, model, models[row])
        out.log_posterior[row] = totals.log_posterior
        out.log_bf[row] = log_bayes_factor(problem.exponent, totals.log_det, totals.rss)
        residual_scale = np.sqrt(0.5 * totals.rss / problem.exponent)
        for slot in range(totals.count):
            model.projection[slot] = out.noise[row, slot]
        for slot in range(totals.count):
            effect, variance, deviation = member_moments(model, slot)
            out.centre[row, slot] = effect
            out.scale[row, slot] = residual_scale * np.sqrt(variance)
            out.noise[row, slot] = effect + residual_scale * deviation
