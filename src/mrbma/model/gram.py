"""Rows of X'X, computed when first wanted. The whole matrix is built only where that is cheap."""

from __future__ import annotations

import numpy as np

from mrbma.runtime import Mapper

_CHEAP_PRODUCTS = 1e9
_MOST_CELLS = 50_000_000
# Fixed, so that rounding does not depend on the number of cores.
_BLOCK = 1024


class GramCache:
    def __init__(self, columns: np.ndarray, mapper: Mapper) -> None:
        self._columns, self._map = columns, mapper
        count, variants = columns.shape
        self.row_of = np.full(count, -1)
        self._used = 0
        # Pages that are never written take no memory.
        self.rows = np.empty((min(count, _MOST_CELLS // count), count))
        if count <= 128 or (count <= 2048 and variants * count**2 <= _CHEAP_PRODUCTS):
            self.fill()

    @property
    def complete(self) -> bool:
        return self._used == len(self.row_of)

    @property
    def capacity(self) -> int:
        return len(self.rows)

    def fill(self) -> None:
        """Compute every row."""
        if not self.complete:
            self.rows = self._columns @ self._columns.T
            self.row_of, self._used = np.arange(len(self.rows)), len(self.rows)

    def fetch(self, exposures: np.ndarray) -> None:
        """Make sure of these rows. Others may be forgotten to make room."""
        missing = np.unique(exposures[self.row_of[exposures] < 0])
        if self._used + len(missing) > self.capacity:
            missing = np.unique(exposures)
            self.row_of[:], self._used = -1, 0
            if len(missing) > self.capacity:
                self.rows = np.empty((len(missing), len(self.row_of)))
        if not len(missing):
            return
        wanted, out = self._columns[missing], self.rows[self._used : self._used + len(missing)]

        def multiply(start: int) -> None:
            block = slice(start, start + _BLOCK)
            np.matmul(wanted, self._columns[block].T, out=out[:, block])

        list(self._map(multiply, range(0, len(self.row_of), _BLOCK)))
        self.row_of[missing] = np.arange(self._used, self._used + len(missing))
        self._used += len(missing)
