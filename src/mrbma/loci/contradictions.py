"""Whether a trait's z-scores can come from a population with a locus's LD."""

from __future__ import annotations

import numpy as np

from mrbma.loci.kernels.stepwise import LEAST_PANEL_PIVOT, Regression
from mrbma.loci.locus import Locus

# The z-scores contradict the LD if they need, beyond doubt, an effect this many times their largest. That
# takes two effects that all but cancel, which is how a flipped allele or the wrong panel looks.
_BEYOND_DOUBT, _IMPLAUSIBLE_EFFECT = 60.0, 4.0
# Two real effects in close LD can cancel too, but they leave their z-scores nearly as the LD predicts. So a
# variant must also miss that prediction by this share of its own z-score.
_GROSS = 0.5
# A real effect also shows at its partners, which a flipped allele does not. So it is believed if another
# variant has this share of its chi-square, and the signals leave nothing unexplained.
_BORNE_OUT = 0.5
# The z-scores also contradict the LD if signals never run out: the first that there is no room for has this
# share of the largest chi-square. That is how one signal looks where the LD misses its partners.
_UNENDING = 0.3


class ContradictionError(Exception):
    """A trait's z-scores cannot come from a population with this LD."""


def check_agreement(locus: Locus, z: np.ndarray, found: Regression, count: int, trait: str) -> None:
    """`found` is the stepwise regression of `z`, with `count` signals."""
    rows, leads, largest = np.arange(count), found.leads[:count], np.fmax.reduce(np.abs(z))
    effects = np.abs(found.cross[rows, leads] / found.pivot[rows, leads])
    is_large = effects > _IMPLAUSIBLE_EFFECT * largest
    if is_large.any() and (is_large & _is_suspect(locus, z, found, count)).any():
        variants = " and ".join(map(repr, locus.variants[leads[np.argsort(-effects)[:2]]].tolist()))
        raise ContradictionError(
            f"the z-scores of {trait} contradict the LD, most of all at variants {variants}"
        )
    if count == len(found.leads):
        further = np.fmax.reduce(found.cross[count] ** 2 / found.pivot[count])
        if further > max(_UNENDING * largest**2, _BEYOND_DOUBT):
            raise ContradictionError(
                f"the z-scores of {trait} contradict the LD, by which they hold more than {count} "
                "independent signals of like strength"
            )


def _is_suspect(locus: Locus, z: np.ndarray, found: Regression, count: int) -> np.ndarray:
    """By signal: whether its lead is far from what the other signals predict, with nothing to bear it out."""
    rows, leads = np.arange(count), found.leads[:count]
    cross, pivot = np.nan_to_num(found.cross[: count + 1]), found.pivot[: count + 1]
    # The panel's noise is judged by the z-scores as they stand, since the fitted effects are in doubt.
    panel_noise = np.fmax.reduce(z**2) / locus.linkage.people
    is_beyond_doubt = cross**2 > _BEYOND_DOUBT * (pivot + panel_noise * np.maximum(pivot, LEAST_PANEL_PIVOT))
    is_gross = np.abs(cross[rows, leads]) > _GROSS * np.abs(z[leads])

    chi_square = cross[:count] ** 2 / pivot[:count]
    has_partner = np.sum(chi_square > _BORNE_OUT * chi_square[rows, leads, None], axis=1) > 1
    is_borne_out = has_partner & ~is_beyond_doubt[count].any()
    return is_beyond_doubt[rows, leads] & is_gross & ~is_borne_out
