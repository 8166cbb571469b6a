"""Signals that the data pin to a group of exposures, but not to one of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mrbma.data.collinearity import column_lengths
from mrbma.data.labels import Names, locate
from mrbma.errors import DataError, check_share
from mrbma.results.fit import Fit, check_fit
from mrbma.results.membership import JointPosterior

# A set whose best member is below this would need about a thousand members.
_LEAST_LEADING_PIP = 1e-3
# This affects only speed and memory.
_LEADERS_AT_ONCE = 128


def group_probability(fit: Fit, exposures: Names) -> float:
    """The posterior probability that at least one of `exposures` is causal.

    Examples
    --------
    >>> import mrbma
    >>> fit = mrbma.fit(mrbma.simulate(100, 5, causal=1, correlation=0.999, seed=1).data, model="classic")
    >>> bool(fit.pip.max() < 0.5), round(mrbma.group_probability(fit, fit.data.exposures), 3)
    (True, 1.0)
    """
    check_fit(fit)
    group = locate(exposures, fit.data.exposures, "group_probability")
    if not len(group):
        raise DataError("group_probability needs at least one exposure.")
    return JointPosterior(fit.arrays).probability_of_any(group)


def credible_sets(fit: Fit, coverage: float = 0.95, *, min_purity: float = 0.5) -> pd.DataFrame:
    """Small sets of correlated exposures, each of which very probably holds a causal one.

    A set starts from the exposure of highest PIP that is in no set yet, and takes in those that stand in
    for it in the posterior. Sets do not overlap. Exposures that the prior forces in are in none, since
    the data had no say.

    Parameters
    ----------
    coverage
        The least probability that a set holds a causal exposure.
    min_purity
        The least absolute correlation between any two members. It is that of the weighted associations,
        without centring, as in `screen`.

    Returns
    -------
    DataFrame
        A row for each set, the most probable first: ``exposures`` (a tuple, by falling PIP), the
        ``probability`` that at least one is causal, and ``purity``. It is empty where no set qualifies.

    Examples
    --------
    >>> import mrbma
    >>> fit = mrbma.fit(mrbma.simulate(100, 10, causal=1, correlation=0.999, seed=1).data, model="classic")
    >>> [len(members) for members in mrbma.credible_sets(fit).exposures]
    [5]
    """
    check_fit(fit)
    check_share(coverage, "coverage")
    check_share(min_purity, "min_purity", closed=True)
    search, rows = _Search(fit, coverage, min_purity), []
    pips = search.joint.pip[search.candidates]
    remaining = np.cumsum(pips[::-1])[::-1]
    for leader in search.hopeful(np.flatnonzero((pips >= _LEAST_LEADING_PIP) & (remaining >= coverage))):
        if search.available[leader] and (places := search.grow(leader)):
            places = search.trim(places)
            search.available[places] = False
            names = tuple(fit.data.exposures[search.candidates[places]])
            rows.append((names, search.probability(places), search.purity(places)))
    rows.sort(key=lambda row: -row[1])
    index = pd.RangeIndex(1, len(rows) + 1, name="set")
    types = {"exposures": object, "probability": float, "purity": float}
    return pd.DataFrame(rows, index, list(types)).astype(types)


class _Search:
    """Works on places among the `candidates`: the free exposures in any stored model, by falling PIP."""

    def __init__(self, fit: Fit, coverage: float, min_purity: float) -> None:
        self._coverage, self._min_purity = coverage, min_purity
        self.joint = joint = JointPosterior(fit.arrays)
        shares = joint.weights @ joint.members
        seen = np.flatnonzero((shares > 0) & ~fit.data.exposures.isin(fit.prior.always))
        self.candidates = seen[np.argsort(-joint.pip[seen], kind="stable")]
        self.available = np.ones(len(seen), bool)
        self._members, self._shares = joint.members[:, self.candidates], shares[self.candidates]
        self._units = fit.data.whiten(fit.data.beta_exposure.to_numpy()[:, self.candidates]).T
        self._units /= np.maximum(column_lengths(self._units.T), np.finfo(float).tiny)[:, None]

    def probability(self, places: list[int]) -> float:
        return self.joint.probability_of_any(self.candidates[places])

    def purity(self, places: list[int]) -> float:
        units = self._units[places]
        return float(np.abs(units @ units.T)[np.triu_indices(len(places), 1)].min(initial=1))

    def hopeful(self, leaders: np.ndarray) -> Iterator[int]:
        """Those of `leaders` whose PIP, with those of all exposures like them, reaches the coverage."""
        pips = self.joint.pip[self.candidates]
        for some in np.split(leaders, range(_LEADERS_AT_ONCE, len(leaders), _LEADERS_AT_ONCE)):
            alike = np.abs(self._units[some] @ self._units.T) >= self._min_purity
            alike[np.arange(len(some)), some] = True
            yield from some[alike @ pips >= self._coverage].tolist()

    def grow(self, leader: int) -> list[int]:
        """A set around `leader` that reaches the coverage, or an empty list."""
        places, eligible = [leader], self.available.copy()
        while self.probability(places) < self._coverage:
            eligible[places[-1]] = False
            eligible &= np.abs(self._units @ self._units[places[-1]]) >= self._min_purity
            missed = self.joint.weights * (self.joint.counts(self.candidates[places]) == 0)
            gain = missed @ self._members
            # A stand-in turns up when the set is absent. The member of another signal does so no more
            # often than at other times.
            excess = np.where(eligible, gain - self._shares * missed.sum(), 0)
            within_reach = self.joint.pip[self.candidates[[*places, *np.flatnonzero(eligible)]]].sum()
            if excess.max() <= 0 or within_reach < self._coverage:
                return []
            places.append(int(excess.argmax()))
        return sorted(places)

    def trim(self, places: list[int]) -> list[int]:
        """Without the members that later ones made needless, weakest first."""
        for place in places[::-1]:
            others = [other for other in places if other != place]
            if others and self.probability(others) >= self._coverage:
                places = others
        return places
