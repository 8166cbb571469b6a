"""From a `RobustDesign` to its posterior."""

from __future__ import annotations

import numpy as np

from mrbma.inference.mcmc.run import sample_posterior
from mrbma.inference.mcmc.settings import Request
from mrbma.inference.robust.settling import settle
from mrbma.inference.robust.target import RobustTarget
from mrbma.inference.search.contrasts import ContrastFinder, Contrasts
from mrbma.model.posterior import Posterior
from mrbma.model.robust_design import RobustDesign
from mrbma.runtime import Mapper


def sample_robustly(
    design: RobustDesign,
    request: Request,
    rng: np.random.Generator,
    mapper: Mapper,
    progress: bool | None,
    find_contrasts: ContrastFinder = Contrasts,
) -> Posterior:
    target = RobustTarget(design, *settle(design, request, rng, mapper), mapper)
    target.find_contrasts = find_contrasts
    return sample_posterior(target, request, rng, progress)
