"""Whether columns hold what their headers say. Arrays are variants by traits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from mrbma.errors import DataError, listing
from mrbma.io.tables.cells import neg_log10

JUDGED_ROWS = 500
# What turns the size of a logarithm of p into −log10 p: for bases 10, e and 2, and for Phred scores.
_LOG_UNITS = np.array([1, 1 / np.log(10), np.log10(2), 0.1])
# A reading is doubted if under half of the rows agree with it, and another believed if this share does.
_CONVINCING = 0.8
# One row could agree with some other reading by chance.
_LEAST_ROWS = 2
# With no p, so many effects must all be positive and nearly all close to 1.
_LEAST_RATIOS, _NEAR_ONE = 8, 0.25
# If they are on one side of it, the nearest must be within this share of the distance of the farthest.
_FROM_ONE = 0.25

# Genomic control, or a test other than Wald's, does not change every z-score by this factor.
_OTHER_SCALE = 2
# With fewer rows, a p that disagrees may only be a slip.
_ENOUGH_ROWS = 5
# Under the header of a logarithm, a value below this would be a p that is as good as 1...
_TINY = 1e-6
# ...and values would rise with the size of beta. They are p if they fall by this many standard errors.
_FALLING_Z = 2

_ODDS_RATIOS = (
    "The betas of {} are odds ratios, not their logarithms: {}. In a file of one GWAS, head the column OR. "
    "In a table of several traits, take its logarithm."
)
# For each mistake, the z-score that beta and SE would then give, and the message.
_MISTAKES: list[tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], str]] = [
    (lambda beta, se: np.log(beta) / se, _ODDS_RATIOS.format("{}", "only then do their p-values follow")),
    (
        lambda beta, se: np.exp(beta) / se,
        "The odds ratios of {} are logarithms already, as their p-values show. Head the column beta.",
    ),
    (lambda beta, se: beta, "The betas of {} are z-scores, as their p-values show. Effect sizes are needed."),
    (
        lambda beta, se: beta / np.sqrt(se),
        "The SEs of {} are variances, as their p-values show. Take their square roots.",
    ),
]


def z_of(log_p: np.ndarray) -> np.ndarray:
    """The size of the z-score with this two-sided −log10 p, however small p is."""
    from scipy.special import ndtri_exp

    return np.abs(ndtri_exp(-np.log(10) * log_p - np.log(2)))


@np.errstate(all="ignore")
def logarithm_units(
    beta: np.ndarray,
    se: np.ndarray,
    stored: np.ndarray,
    headed_log: np.ndarray,
    traits: Sequence[str],
    tell: Callable[[str], None],
) -> np.ndarray:
    """For each trait, what turns the size of its `stored` p into −log10 p, or NaN if it is p itself.

    The header, which says p or `headed_log`, is believed unless beta and SE show otherwise. Columns that
    are something else than their headers say are refused, and other disagreements are told.
    """
    names = np.asarray(traits, dtype=object)
    units = np.where(headed_log, 1.0, np.nan)
    impossible = ~headed_log & ((stored > 1) | (stored < 0)).any(axis=0)
    beta, se, sizes = beta[:JUDGED_ROWS], np.abs(se[:JUDGED_ROWS]), np.abs(stored[:JUDGED_ROWS])
    known = (np.abs(beta) > 0) & (se > 0) & (sizes > 0)
    count = known.sum(axis=0)
    refuse_ratios(beta[:, count == 0], names[count == 0].tolist())
    unvouched = np.flatnonzero(headed_log & (count == 0)).tolist()
    if plain := [j for j in unvouched if is_plain_p(beta[:, j], stored[:, j])]:
        units[plain] = np.nan
        tell(
            f"The p-values of {listing(names[plain])} are headed as logarithms, but are plain p-values, and "
            "are read as such."
        )

    def agreement(z: np.ndarray, log_p: np.ndarray) -> np.ndarray:
        # Loose enough for rounding, genomic control and tests other than Wald's.
        implied = np.where(log_p >= 0, z_of(log_p), np.nan)
        return (known & (np.abs(np.abs(z) - implied) < 0.1 + 0.25 * implied)).sum(axis=0) / count

    def miss(z: np.ndarray, log_p: np.ndarray) -> np.ndarray:
        return np.nansum(np.where(known, np.abs(np.abs(z) - z_of(log_p)), 0), axis=0)

    z, as_headed = beta / se, np.where(headed_log, sizes, neg_log10(sizes))
    doubted = impossible | (agreement(z, as_headed) < 0.5)
    if not doubted.any():
        return units
    readings = [neg_log10(sizes), *(unit * sizes for unit in _LOG_UNITS)]
    shares = np.array([agreement(z, log_p) for log_p in readings])
    shares[0, impossible] = 0
    # The bases of logarithms differ by little more than the allowance, so the closest reading is taken.
    misses = np.where(shares > _CONVINCING, [miss(z, log_p) for log_p in readings], np.inf)
    factor = np.ma.median(np.ma.masked_invalid(np.abs(z) / z_of(as_headed)), axis=0).filled(1)
    rescaled = (
        (count >= _ENOUGH_ROWS)
        & (np.maximum(factor, 1 / factor) > _OTHER_SCALE)
        & (agreement(z / factor, as_headed) > _CONVINCING)
        & (factor * miss(z / factor, as_headed) < misses.min(axis=0))
    )
    reread = doubted & ~rescaled & (shares > _CONVINCING).any(axis=0)
    units[reread] = np.append(np.nan, _LOG_UNITS)[misses.argmin(axis=0)[reread]]
    doubted &= ~reread

    if (swapped := doubted & (agreement(beta / sizes, neg_log10(se)) > _CONVINCING)).any():
        raise DataError(
            f"The SE and p columns of {listing(names[swapped])} look swapped: beta, SE and p agree with "
            "each other only the other way round. Correct the headers."
        )
    for z_if_so, message in _MISTAKES:
        share = np.max([agreement(z_if_so(beta, se), log_p) for log_p in readings[:3]], axis=0)
        if (mistaken := doubted & (share > _CONVINCING) & (count >= _LEAST_ROWS)).any():
            raise DataError(message.format(listing(names[mistaken])))
    if (rescaled := rescaled & doubted).any():
        raise DataError(
            f"The betas and SEs of {listing(names[rescaled])} are on different scales: beta / SE is "
            f"{factor[rescaled][0]:.3g} times the z-score that p gives. Convert both alike. Or, if beta is "
            "on the right scale, remove the SEs, which are then derived from p."
        )
    if (impossible & doubted).any():
        raise DataError(
            f"The p-values of {listing(names[impossible & doubted])} are not all between 0 and 1. If they "
            "are logarithms, find out their base. Those to base 10 can be headed neg_log10_p in place of p; "
            "others must be turned back into p-values."
        )
    if (disagreeing := doubted & (count >= _ENOUGH_ROWS)).any():
        tell(
            f"The p-values of {listing(names[disagreeing])} do not follow from beta and SE. Check that "
            "the three are from one analysis, and that SE is on beta's scale."
        )
    return units


def is_plain_p(beta: np.ndarray, stored: np.ndarray) -> bool:
    """Whether a column that is headed as a logarithm holds p itself, where no SE can tell."""
    if ((stored < 0) | (stored > 1)).any():
        return False
    rows = np.flatnonzero((np.abs(beta[:JUDGED_ROWS]) > 0) & (stored[:JUDGED_ROWS] > 0))
    if len(rows) < _LEAST_ROWS:
        return False
    ranks = pd.DataFrame({"size": np.abs(beta[rows]), "stored": stored[rows]}).corr("spearman").iloc[0, 1]
    return bool(stored[rows].min() < _TINY or ranks * np.sqrt(len(rows) - 1) < -_FALLING_Z)


def refuse_lost_signs(beta: np.ndarray, z: np.ndarray, source: str) -> None:
    """Where beta has both signs, z may differ from it, since harmonising often leaves z as it was."""
    if not (beta < 0).any() and np.count_nonzero((beta > 0) & (z < 0)) >= _ENOUGH_ROWS:
        raise DataError(
            f"No beta of {source} is negative, but many of its z-scores are, so the betas may have lost "
            "their signs. If they are right for the effect alleles, remove the z-scores."
        )


def refuse_ratios(beta: np.ndarray, traits: Sequence[str]) -> None:
    """Refuse betas that no p-value vouches for, if they look as only odds ratios do."""
    count = np.count_nonzero(~np.isnan(beta), axis=0)
    near = np.count_nonzero(np.abs(beta - 1) < _NEAR_ONE, axis=0)
    on_both_sides = (beta < 1).any(axis=0) & (beta > 1).any(axis=0)
    # Those of risk alleles are all above 1, and start from it.
    distances = np.abs(beta - 1)
    from_one = np.fmin.reduce(distances, initial=np.inf) < _FROM_ONE * np.fmax.reduce(distances, initial=0)
    ratios = (
        (count >= _LEAST_RATIOS)
        & (near >= 0.9 * count)
        & (on_both_sides | from_one)
        & ~(beta < 0).any(axis=0)
    )
    if ratios.any():
        names = listing(traits[j] for j in np.flatnonzero(ratios).tolist())
        raise DataError(_ODDS_RATIOS.format(names, "all are positive, and they lie around 1"))


@np.errstate(all="ignore")
def se_is_the_ratios(log_ratio: np.ndarray, se: np.ndarray, log_p: np.ndarray) -> bool:
    """Whether p shows that SE is the odds ratio's own, as Stata prints it, and not its logarithm's."""
    # The two differ by a factor of the ratio, so only those away from 1 can tell.
    rows = np.flatnonzero((np.abs(log_ratio) > 0.05) & (se > 0) & (log_p > 0) & (log_p < 30))[:JUDGED_ROWS]
    miss = np.log(np.abs(log_ratio[rows]) / se[rows] / z_of(log_p[rows]))
    return len(rows) >= 5 and bool(np.mean(np.abs(miss + log_ratio[rows]) < np.abs(miss) / 4) > _CONVINCING)
