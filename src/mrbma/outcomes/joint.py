"""`fit_jointly`: several related outcomes in one model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mrbma.data.independence import check_independent
from mrbma.data.labels import as_names, unique_labels
from mrbma.data.summary import SummaryData, check_size
from mrbma.errors import ConvergenceWarning, DataError, warn
from mrbma.fitting import CHAINS, checked_settings, new_fit
from mrbma.inference.joint.sampling import sample_jointly
from mrbma.inference.mcmc.settings import Request
from mrbma.model.joint import joint_design
from mrbma.model.prior import Prior, check_prior
from mrbma.outcomes.compatibility import compatible
from mrbma.results.fit import JOINTLY
from mrbma.results.joint import JointFit
from mrbma.runtime import resolve_cores, thread_map

# Beyond this, the work on the residuals' correlation outgrows that on the outcomes themselves.
MAX_OUTCOMES = 50
# Four times that of `fit`. A doubt that the outcomes share, such as whether a weak effect on all of them is
# real, cannot be averaged out within one outcome's turn. It sets the run's length, and most PIPs do better.
TOLERANCE = 0.02


def fit_jointly(
    datasets: Mapping[Any, SummaryData],
    prior: Prior = Prior(),
    *,
    tolerance: float = TOLERANCE,
    chains: int = CHAINS,
    max_steps: int | None = None,
    cores: int | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> JointFit:
    """Find which exposures cause which of several related outcomes.

    Each outcome has the robust model. Their residuals may correlate, and evidence that an exposure acts on
    one raises its prior for the others as far as the data show that they share causes. Its effects on them
    are drawn together as far as the data show that they are alike.

    Parameters
    ----------
    datasets
        Maps the names of 2 to 50 outcomes to their `SummaryData`, as `read_outcomes` returns it. All must
        have the same exposures, for the same alleles. They need not have the same variants. Their order
        changes nothing.
    prior
        For each outcome.
    tolerance, chains, max_steps, cores, seed, progress
        As for `fit`. `max_steps` is for each outcome.

    Examples
    --------
    >>> import mrbma
    >>> study = mrbma.simulate_outcomes(variants=200, exposures=10, outcomes=3, shared=1, distinct=1, seed=1)
    >>> joint = mrbma.fit_jointly(study.datasets, seed=1)
    >>> joint.shared().idxmax() == (study.effects != 0).all(axis=1).idxmax()
    True
    """
    check_prior(prior)
    settings = replace(checked_settings("robust", "mcmc", tolerance, chains, max_steps, seed), method=JOINTLY)
    threads, named = resolve_cores(cores), _named(datasets)
    ordered = compatible({name: named[name] for name in sorted(named)})
    request = Request(settings.tolerance, settings.chains, settings.max_steps)
    rng = np.random.Generator(np.random.SFC64(settings.seed))
    with thread_map(threads) as mapper:
        design = joint_design(list(ordered.values()), prior)
        posteriors, draws = sample_jointly(design, request, rng, mapper, progress)

    fits = {
        name: new_fit(data, prior, settings, posterior)
        for (name, data), posterior in zip(ordered.items(), posteriors, strict=True)
    }
    result = JointFit({name: fits[name] for name in named}, draws)
    for name, fit in result.fits.items():
        for caution in fit.cautions[len(fit.data.cautions) :]:
            warn(f"For {name!r}: {caution}")
    if not result.converged:
        warn(result.convergence_verdict, ConvergenceWarning)
    return result


def _named(datasets: Mapping[Any, SummaryData]) -> dict[str, SummaryData]:
    """With names as text, once each dataset is known to be fit for use by itself."""
    if not isinstance(datasets, Mapping):
        raise DataError(
            "datasets must map each outcome's name to its data, as read_outcomes returns it, and not be a "
            f"{type(datasets).__name__}."
        )
    if not 2 <= len(datasets) <= MAX_OUTCOMES:
        raise DataError(
            f"A joint fit takes 2 to {MAX_OUTCOMES} outcomes, not {len(datasets):,}. Use fit() for one, and "
            "scan() for many."
        )
    names = unique_labels(pd.Index(as_names(datasets)), "outcome", "datasets")
    named = dict(zip(names.tolist(), datasets.values(), strict=True))
    for name, data in named.items():
        if not isinstance(data, SummaryData):
            raise DataError(f"The data for {name!r} must be a SummaryData, not a {type(data).__name__}.")
        check_independent(data)
    # Each outcome has its own weighted copy of the associations.
    check_size(sum(len(data.variants) for data in named.values()), len(data.exposures))
    return named
