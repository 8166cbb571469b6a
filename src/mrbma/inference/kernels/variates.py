"""Normal and gamma variates. Called from here, numba's long code for them is compiled once."""

from __future__ import annotations

import numpy as np

from mrbma.inference.kernels.compiler import routine


@routine
def normal(rng: np.random.Generator) -> float:
    return rng.standard_normal()


@routine
def gamma(rng: np.random.Generator, shape: float) -> float:
    """With a scale of 1."""
    return rng.standard_gamma(shape)
