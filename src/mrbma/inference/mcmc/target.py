"""What the sampler needs to know of a model. `classic.py` and `robust/target.py` implement it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from mrbma.inference.costs import RoundCost
from mrbma.inference.kernels.stars import Focus
from mrbma.inference.mcmc.chains import Chains, Plan, Position
from mrbma.inference.mcmc.settings import Economy
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.contrasts import ContrastFinder, Contrasts
from mrbma.inference.search.modes import Modes
from mrbma.model.posterior import Marginals, Posterior, Sampling


class Target(ABC):
    """It does not change while it is sampled: all that does is in the chains, and in their positions.

    `scorer` has the design on which modes are sought and proposals are planned. `starts` has a position for
    each chain. The search climbs from their members too.
    """

    economy: Economy
    least_rounds = 0
    most_gain_by_retuning = np.inf
    scores_exactly = False  # Whether the scorer's posterior is the one that the chains sample.
    find_contrasts: ContrastFinder = Contrasts  # Targets that have the same columns may share theirs.

    def __init__(self, scorer: Scorer, starts: list[Position]) -> None:
        self.scorer, self.prior, self.starts = scorer, scorer.prior, starts

    @abstractmethod
    def start(
        self, plan: Plan, positions: list[Position], rngs: list[np.random.Generator], batches: int
    ) -> Chains[Any]:
        """A chain from each of `positions`, with room for `batches`."""

    def moved_to(self, position: Position, mode: list[int]) -> Position:
        """`position` with these members, and with further unknowns that let a chain stay there."""
        return position._replace(members=mode)

    @abstractmethod
    def round_cost(self, size: float, focus: Focus) -> RoundCost:
        """For models of this `size`."""

    def most_rounds(self, round_cost: float, tolerance: float) -> float:
        """A limit of its own on a chain without `max_steps`, beside the usual one."""
        return np.inf

    @abstractmethod
    def tally_draws(self, chains: Chains[Any], groups: np.ndarray) -> np.ndarray:
        """`Scorer.tally` for groups of stored draws, which are numbered through all chains."""

    @abstractmethod
    def learn(self, chains: Chains[Any]) -> Any:
        """From a run that mixed badly, the next plan's `further`."""

    @abstractmethod
    def further_traces(self, chains: Chains[Any]) -> dict[str, np.ndarray]:
        """By chain and draw, the unknowns beside the members on which the chains must agree."""

    @abstractmethod
    def posterior(
        self, chains: Chains[Any], marginals: Marginals, modes: Modes, sampling: Sampling
    ) -> Posterior:
        """`marginals` is by column."""
