"""Fits of the same data under other priors, which share what no prior changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from mrbma.fitting import fit_quietly, new_fit
from mrbma.inference.mcmc.settings import Request
from mrbma.inference.robust.sampling import sample_robustly
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.contrasts import ContrastFinder, Contrasts
from mrbma.model.classic import check_scales
from mrbma.model.column_prior import ColumnPrior
from mrbma.model.prior import Prior, exposure_prior, per_exposure
from mrbma.model.robust import robust_design
from mrbma.model.robust_design import Nuisance, RobustDesign
from mrbma.results.fit import Fit, Settings
from mrbma.runtime import Mapper, thread_map

# The fits that run side by side hold at most this many associations in all, which is about 2 GB.
_CELLS_AT_ONCE = 100_000_000


class OtherPriors:
    """These may differ from the prior of `fit` in `inclusion` and `sigma`."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    @cached_property
    def design(self) -> RobustDesign:
        """The robust one, with a learned sigma."""
        return robust_design(self.fit.data, replace(self.fit.prior, sigma=None))

    @contextmanager
    def fits(self, priors: Sequence[Prior], settings: Settings, cores: int) -> Iterator[Iterator[Fit]]:
        """In order. Each is as precise as `mrbma.fit` would make it."""
        data = self.fit.data
        if self.fit.model == "classic":
            yield (fit_quietly(data, prior, settings, cores, False) for prior in priors)
            return
        # Much of a fit uses one core, so several run at once. They share the threads for the rest, and
        # all stop when Ctrl-C closes those.
        at_once = int(np.clip(_CELLS_AT_ONCE // self.design.columns.size, 1, cores))
        with thread_map(at_once) as side_by_side, thread_map(cores) as shared:
            designs = [self._design_under(prior) for prior in priors]
            contrasts = self._contrasts(designs, shared) if len(designs) > 1 else Contrasts
            yield side_by_side(
                partial(self._robust_fit, settings, shared, contrasts), zip(priors, designs, strict=True)
            )

    def _contrasts(self, designs: list[RobustDesign], mapper: Mapper) -> ContrastFinder:
        """Finding them is the dearest part of a search. Those under the widest prior serve all."""
        robustness = self.fit.arrays.robustness
        assert robustness
        scale = int(self.design.scales.searchsorted(np.median(robustness.unknowns.effect_scale)))
        sigma = np.max([design.sigma_at(scale) for design in designs], axis=0)
        widest = replace(self.design, sigma=sigma, scaled=np.zeros(len(sigma), bool))
        scorer = Scorer(widest.given(Nuisance(robustness.direct_effects.weight, scale)), mapper)
        contrasts = Contrasts(scorer, np.random.default_rng(self.fit.settings.seed))
        return lambda scorer, rng: contrasts

    def _robust_fit(
        self, settings: Settings, mapper: Mapper, contrasts: ContrastFinder, task: tuple[Prior, RobustDesign]
    ) -> Fit:
        prior, design = task
        rng = np.random.Generator(np.random.SFC64(settings.seed))
        request = Request(settings.tolerance, settings.chains, settings.max_steps)
        posterior = sample_robustly(design, request, rng, mapper, False, contrasts)
        return new_fit(self.fit.data, prior, settings, posterior)

    def _design_under(self, prior: Prior) -> RobustDesign:
        design, exposures = self.design, self.fit.data.exposures
        sigma, scaled, count = design.sigma.copy(), design.scaled.copy(), len(exposures)
        if prior.sigma is not None:
            sigma[:count], scaled[:count] = per_exposure(prior.sigma, exposures, "sigma"), False
            means = design.mean / sigma / np.sqrt(design.outcome @ design.outcome + design.lam)
            check_scales((sigma / design.sigma)[:count], means[:count], exposures)
        column_prior = ColumnPrior(exposure_prior(prior, exposures), *design.prior.kinds[1:])
        return replace(design, sigma=sigma, scaled=scaled, prior=column_prior)
