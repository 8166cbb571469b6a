"""Rough costs in nanoseconds, for sharing out effort. No result depends on a clock."""

from __future__ import annotations

from mrbma.kernels.neighbours import Layout


def step_cost(size: float) -> float:
    return 105 + 4 * size + 0.1 * size**2


def tally_cost(size: float, layout: Layout) -> float:
    groups, width = len(layout.bounds) - 1, len(layout.exposures)
    return 100 * (size + groups) + width * (6 + 0.7 * size + 0.03 * size**2 + 4 * size / groups)
