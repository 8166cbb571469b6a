"""Rows of X′X, computed when first wanted. The whole matrix is built only where that is cheap."""

from __future__ import annotations

import numpy as np

from mrbma.runtime import Mapper

# These affect only speed and memory. The whole matrix is built for few columns, or at a small cost.
_FEW_COLUMNS, _MOST_WHOLE_COLUMNS, _CHEAP_PRODUCTS = 128, 2048, 1e9
_MOST_CELLS = 50_000_000
_PRODUCTS_PER_BLOCK, _BLOCK_WIDTHS = 4_000_000_000, (16, 1024)


class GramCache:
    def __init__(self, columns: np.ndarray, mapper: Mapper) -> None:
        self._columns, self._map = columns, mapper
        count, variants = columns.shape
        self._clear(min(count, _MOST_CELLS // count))
        if count <= _FEW_COLUMNS or (count <= _MOST_WHOLE_COLUMNS and variants * count**2 <= _CHEAP_PRODUCTS):
            self.rows, self.row_of, self._used = columns @ columns.T, np.arange(count), count

    def _clear(self, capacity: int) -> None:
        """With new arrays, so that a chain that holds the old ones can go on. Unwritten pages are free."""
        count = len(self._columns)
        self.rows, self.row_of, self._used = np.empty((capacity, count)), np.full(count, -1), 0

    @property
    def complete(self) -> bool:
        return self._used == len(self.row_of)

    @property
    def capacity(self) -> int:
        return len(self.rows)

    def among(self, chosen: np.ndarray) -> np.ndarray:
        """The products of these columns with each other, in a new array."""
        if self.complete:
            return self.rows.take(self.row_of[chosen], axis=0).take(chosen, axis=1)
        columns = self._columns[chosen]
        return columns @ columns.T

    def fill(self) -> None:
        """Compute every row."""
        if not self.complete:
            self._clear(len(self.row_of))
            self.fetch(np.arange(len(self.row_of)))

    def fetch(self, wanted: np.ndarray) -> None:
        """Make sure of these rows. Others may be forgotten to make room."""
        if self.complete or not len(missing := wanted[self.row_of[wanted] < 0]):
            return
        missing = np.unique(missing)
        if self._used + len(missing) > self.capacity:
            missing = np.unique(wanted)
            self._clear(max(self.capacity, len(missing)))
        chosen, out = self._columns[missing], self.rows[self._used : self._used + len(missing)]

        # Short enough for Ctrl-C, and the same for any number of cores, so that rounding is too.
        width = int(np.clip(_PRODUCTS_PER_BLOCK // chosen.size, *_BLOCK_WIDTHS))

        def multiply(start: int) -> None:
            block = slice(start, start + width)
            np.matmul(chosen, self._columns[block].T, out=out[:, block])

        list(self._map(multiply, range(0, len(self.row_of), width)))
        self.row_of[missing] = np.arange(self._used, self._used + len(missing))
        self._used += len(missing)
