"""Which of a trait's variants were tested in about the same people.

LD predicts one z-score from another only within one sample. In a meta-analysis, a variant that some cohorts
lack has a smaller z-score than its twin, which looks like two effects that cancel.
"""

from __future__ import annotations

import numpy as np

# Of 144 simulated loci from 20 cohorts, the fit set aside 74 with every variant, and 1 with those above about
# this share of the largest sample. Stricter limits only lost variants.
LEAST_SHARE = 0.75
# SEs show a sample's size only roughly, so they must imply under this share of the usual one...
LEAST_IMPLIED_SHARE = 0.5
# ...even if the panel's frequency is off by this many of its standard errors.
_FREQUENCY_ERRORS = 3


def of_one_sample(n: np.ndarray, se: np.ndarray, deviation: np.ndarray, people: int) -> np.ndarray:
    """Marks the variants to keep. `deviation` is that of each genotype in a panel of so many `people`."""
    return _of_like_size(n) if (n > 0).any() else ~_are_imprecise(se, deviation, people)


def _of_like_size(n: np.ndarray) -> np.ndarray:
    """Marks the largest set of sample sizes that are within `LEAST_SHARE` of each other, and unknown ones."""
    known = np.sort(n[n > 0])
    falling = known[::-1]  # In a tie, the larger samples stay.
    counts = np.searchsorted(known, falling, side="right") - np.searchsorted(known, LEAST_SHARE * falling)
    largest = falling[counts.argmax()]
    return ~(n > 0) | ((n >= LEAST_SHARE * largest) & (n <= largest))


def _are_imprecise(se: np.ndarray, deviation: np.ndarray, people: int) -> np.ndarray:
    """Marks SEs that only a much smaller sample explains. A small one may just be that of a strong QTL."""
    imprecise = np.zeros(len(se), dtype=bool)
    if (known := deviation > 0).any():
        squares, variance = se[known].astype(float) ** 2, deviation[known].astype(float) ** 2
        relative_error = np.sqrt(np.maximum(1 - 2 * variance, 0) / (people * variance))
        shares = (
            np.median(squares * variance) / (squares * variance) * np.exp(_FREQUENCY_ERRORS * relative_error)
        )
        # Where effects are for a standard deviation of the genotype, its frequency plays no part.
        imprecise[known] = np.maximum(shares, np.median(squares) / squares) < LEAST_IMPLIED_SHARE
    return imprecise
