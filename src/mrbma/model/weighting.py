"""The residuals of the robust model once the variants' weights W are given, and the bias is integrated out.

At a τ of 1 their covariance is W⁻¹ + U′U, and so their precision is W − WU′(I + UWU′)⁻¹UW. Every product in
the regression is taken under it. `inference/kernels/robust/weighing.py` is the compiled form.
"""

from __future__ import annotations

import numpy as np


class Weighting:
    """`bias` is U, with a row for each direction. It may have none."""

    def __init__(self, bias: np.ndarray, weights: np.ndarray) -> None:
        self.bias, self.weights, self._roots = bias, weights, np.sqrt(weights)
        weighted = bias * self._roots
        variances, combinations = np.linalg.eigh(weighted @ weighted.T)
        # Orthogonal rows that span the weighted bias, and the residuals' SD along each.
        self._directions, self._sd = combinations.T @ weighted, np.sqrt(1 + variances)
        self._inverse_root = combinations / self._sd  # of I + UWU′

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """`rows` times a root of the precision."""
        rows = rows * self._roots
        if len(self.bias):
            rows -= rows @ self._directions.T / (self._sd * (1 + self._sd)) @ self._directions
        return rows

    def times_precision(self, rows: np.ndarray) -> np.ndarray:
        rows = rows * self._roots
        return (rows - rows @ self._directions.T / self._sd**2 @ self._directions) * self._roots

    def lost_squares(self, columns: np.ndarray, along_bias: np.ndarray) -> np.ndarray:
        """What the precision takes off each column's sum of squares. `along_bias` is ``columns @ bias.T``.

        Most variants have full weight, and this visits only the rest.
        """
        lighter = np.flatnonzero(self.weights != 1)
        entries = columns.take(lighter, axis=1)
        lost = entries * (1 - self.weights[lighter])
        along = (along_bias - lost @ self.bias.T[lighter]) @ self._inverse_root
        return np.einsum("ij,ij->i", lost, entries) + np.einsum("ij,ij->i", along, along)
