"""The polygenic background: countless tiny effects, which add variance along each axis of the LD.

The outcome's score on an axis with eigenvalue λ has variance σ² + cλ. Here c is the background over the
locus's mean LD score, so that the background is the mean chi-square that it adds. With R = A Aᵀ + the rest,
the leading axes A are followed one by one. All the rest get their typical λ, which just raises the noise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mrbma.loci.kernels.linkage import factorise
from mrbma.loci.locus import Locus

# The factor has this many rows for each root of the number of variants, or fewer if they explain nearly all.
_RANK_PER_ROOT, _LEAST_LEFT = 1.5, 0.02
# Products over the axes are fastest for a multiple of this. So many last rows stand for the rest, too.
_RANK_STEP = 16
# The same pivots serve every time, so that the axes are part of the model and not of the seed.
_PIVOT_UNIFORMS = np.random.default_rng(0).random(400)
# An axis that is weaker than the rest still has this share, since the draws' fit to it is read through that.
_LEAST_SHARE = 1e-6


class Axes(NamedTuple):
    loadings: np.ndarray  # variant, axis: A
    scores: np.ndarray  # the outcome's, by axis
    reach: np.ndarray  # by axis: the variance that a background of 1 adds
    rest_reach: float  # the same for a typical axis of the rest

    def split(self, panel_noise: float, background: float) -> tuple[float, np.ndarray]:
        """The noise that all axes have, and by leading axis the share of its variance that is beyond that."""
        noise = panel_noise + background * self.rest_reach
        return noise, np.maximum(1 - noise / (panel_noise + background * self.reach), _LEAST_SHARE)


def leading_axes(locus: Locus) -> Axes:
    variants = len(locus.variants)
    rank = min(
        _RANK_STEP * max(round(_RANK_PER_ROOT * variants**0.5 / _RANK_STEP), 2),
        variants,
        len(_PIVOT_UNIFORMS),
    )
    factor, pivots = np.empty((rank, variants), np.float32), np.empty(rank, np.int64)
    left = np.empty(variants, np.float32)
    rank = factorise(locus.linkage, _PIVOT_UNIFORMS, _LEAST_LEFT, factor, left, pivots)
    factor, pivots = factor[:rank], pivots[:rank]
    products = factor @ factor.T
    eigenvalues, rotation = np.linalg.eigh(products)
    eigenvalues = np.maximum(eigenvalues, 0).astype(float)

    rest = float(left.sum())
    rest_eigenvalue = 0.0
    if rest > _LEAST_LEFT * variants:
        # A pivot is drawn by the variance left to it, so its row's squared length estimates the eigenvalue
        # behind a typical unit of that. Earlier rows put it a little high, which makes up for some of the
        # rest's overlap with the leading axes. A panel adds chance correlations.
        rest_eigenvalue = max(
            float(products.diagonal()[-_RANK_STEP:].mean()) - rest / locus.linkage.people, 0
        )
    ld_score = max((eigenvalues @ eigenvalues + rest * rest_eigenvalue) / variants, 1)

    z = locus.beta_outcome[pivots] / locus.se_outcome[pivots]
    whitened, _ = lapack.dtrtrs(factor[:, pivots].astype(float), z, trans=1)
    return Axes(factor.T @ rotation, whitened @ rotation, eigenvalues / ld_score, rest_eigenvalue / ld_score)
