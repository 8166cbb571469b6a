"""What sampling and enumeration both deliver: plain arrays, in the order of the data's exposures."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from mrbma.kernels.padding import NONE


def spread_out(members: np.ndarray, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """`values` by slot, with a column for each of `exposures` instead, and 0 where it is no member."""
    column = np.full(max(members.max(), exposures.max(initial=0)) + 2, NONE)
    column[exposures] = np.arange(len(exposures))
    columns = column[members]
    wanted = np.nonzero(columns != NONE)
    table = np.zeros((*members.shape[:-1], len(exposures)), values.dtype)
    table[*wanted[:-1], columns[wanted]] = values[wanted]
    return table


class _ReadOnly:
    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False


@dataclass(frozen=True, eq=False)
class Marginals(_ReadOnly):
    """By exposure."""

    pip: np.ndarray
    mcse: np.ndarray
    log_odds: np.ndarray  # of inclusion; finite even where the PIP rounds to 0 or 1
    effect: np.ndarray  # the posterior mean, given inclusion
    effect_scale: np.ndarray  # of the t distribution with the same variance

    @property
    def mace(self) -> np.ndarray:
        """An exposure that the prior rules out has no effect given inclusion, and a MACE of 0."""
        return np.where(self.pip > 0, self.pip * self.effect, 0.0)


@dataclass(frozen=True, eq=False)
class Draws(_ReadOnly):
    """By chain and draw and, but for `log_posterior`, by slot. Only members take up room."""

    members: np.ndarray
    log_posterior: np.ndarray
    effect: np.ndarray
    centre: np.ndarray  # given the model, each effect has a t distribution with this centre...
    scale: np.ndarray  # ...and this scale

    @property
    def sizes(self) -> np.ndarray:
        return np.count_nonzero(self.members != NONE, axis=-1)

    def holding(self, exposures: np.ndarray | list[int]) -> np.ndarray:
        """By chain and draw, whether any of `exposures` is in the model."""
        return np.asarray(np.isin(self.members, exposures).any(axis=-1))

    def dense(self, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
        """Values by slot spread out to a column for each of `exposures`, with 0 for those left out."""
        return spread_out(self.members, values, exposures)


@dataclass(frozen=True, eq=False)
class TopModels(_ReadOnly):
    """By model, best first, and for `members` and `centre` by slot."""

    members: np.ndarray
    probability: np.ndarray
    log_bf: np.ndarray
    centre: np.ndarray


@dataclass(frozen=True, eq=False)
class Sampling(_ReadOnly):
    """How the chains ran."""

    steps: int  # by each chain, after warm-up
    moves: tuple[str, ...]
    proposed: np.ndarray  # by move
    accepted: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior(_ReadOnly):
    marginals: Marginals
    draws: Draws
    top_models: TopModels
    sizes: np.ndarray  # the probability of each model size, from 0
    prior_log_odds: np.ndarray  # of each exposure's inclusion, under the size limits
    prior_sizes: np.ndarray
    sampling: Sampling | None  # None after enumeration
