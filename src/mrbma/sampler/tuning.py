"""Learning the proposals in warm-up. They are then frozen, so that the chains stay valid."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.chain import ACCEPTED
from mrbma.kernels.moves import JUMP, Proposals, running_totals
from mrbma.kernels.neighbours import STAR, Layout
from mrbma.model.neighbourhood import tally_everything
from mrbma.model.target import Target
from mrbma.sampler.chains import Chains, Plan
from mrbma.sampler.costs import step_cost, tally_cost
from mrbma.sampler.focus import choose_layout
from mrbma.sampler.jumps import Jump, jump_table, learn_jumps
from mrbma.sampler.modes import Modes

_WARM_UP_BATCHES = (4, 16)


class Tuner:
    """What is known so far about the posterior, and the plan that follows from it."""

    def __init__(self, target: Target, modes: Modes, tolerance: float) -> None:
        self._target, self._modes, self._least_pip = target, modes, min(2 * tolerance, 0.004)
        self.pip = modes.rough_pips()
        self._jumps: list[Jump] = []
        self._jump_success: dict[Jump, float] = {}
        self._flows, self._flow_layout = np.zeros((0, 0)), choose_layout(target, self.pip, self._least_pip)

    def warm_up(
        self, rngs: list[np.random.Generator], starts: list[list[int]] | None = None
    ) -> list[list[int]]:
        """Run short chains, by default from the modes, and return where they end."""
        models = self._modes.models
        starts = starts or [models[chain % len(models)] for chain in range(len(rngs))]
        self._jumps = sorted({*self._jumps, *self._modes.jumps()})
        for batches in _WARM_UP_BATCHES:
            chains = Chains(self._target, self.plan(), starts, rngs, batches)
            chains.run_to(batches * chains.steps_per_batch)
            pip, focus = self.pip.copy(), chains.plan.focus
            if len(focus) < len(self._target.model_prior.free):
                some = chains.draws()[0][:, ::batches]
                pip = 0.2 * pip + 0.8 * tally_everything(self._target, some)[:, STAR].mean(axis=0)
            pip[focus] = chains.batch_means()[:, :, STAR].mean(axis=(0, 1))
            self.learn(chains, pip)
            starts = chains.positions
        return starts

    def learn(self, chains: Chains, pip: np.ndarray, error: np.ndarray | None = None) -> None:
        """Take in a run's PIPs and swaps. With their `error`, add jumps for those that mix worst."""
        self.pip = np.clip(pip, 0, 1)
        self.pip[self._target.model_prior.forced] = 1
        self._flows = (
            chains.total("flows") * chains.plan.steps_per_tally / (chains.steps * len(chains.positions))
        )
        self._flow_layout = chains.plan.layout
        if self._jumps:
            proposals = chains.plan.proposals
            tries = (
                np.diff(proposals.jumping)[: len(self._jumps)]
                * np.diff(proposals.moves)[JUMP]
                * chains.total("sizes").sum()
            )
            successes = chains.total("moves")[ACCEPTED, JUMP:]
            self._jump_success = dict(zip(self._jumps, (successes + 0.1) / (tries + 1), strict=True))
        if error is not None:
            self._jumps = sorted({*self._jumps, *learn_jumps(chains.draws()[0], error)})

    def plan(self) -> Plan:
        prior, pip = self._target.model_prior, self.pip
        size, layout = pip.sum(), choose_layout(self._target, pip, self._least_pip)

        # With these weights, an exposure that is independent of the others is hardly ever refused. One
        # that is all but certain gets fewer turns, since most would find it in the model already.
        turns = np.minimum(1, 2 * (1 - pip) ** 0.25 + 0.05)
        joining, leaving = turns * pip, np.maximum(turns * (1 - pip), 0.02)
        joining[prior.forced] = 0
        joining[prior.free] += (0.05 * joining.sum() + 1e-3) / len(prior.free)
        adds = joining.sum()
        removes = max(pip[prior.free] @ leaving[prior.free], 0.1 * adds)

        jumping, jump_share = self._jumping()
        resizes, both = prior.min_size < prior.max_size, adds + removes
        moves = [adds * resizes, removes * resizes, 0.06 * both, 0.6 * both, jump_share * both]
        proposals = Proposals(
            moves=running_totals(np.array(moves)),
            joining=running_totals(joining),
            leaving=leaving,
            replacing=running_totals(self._replacing(layout, joining)),
            jumping=running_totals(jumping),
            jumps=jump_table(self._jumps),
        )
        # Stepping and tallying get about equal time.
        return Plan(proposals, layout, max(int(tally_cost(size, layout) / step_cost(size)), 8))

    def _jumping(self) -> tuple[np.ndarray, float]:
        """The jumps' weights, and how often to jump for each add or remove."""
        if not self._jumps:
            return np.ones(1), 0.0
        success = np.array([self._jump_success.get(jump, 0.1) for jump in self._jumps])
        # A jump between modes is kept up even if it seldom succeeds, since it is the only way back.
        between_modes = self._modes.jumps()
        weights = success + 0.02 * np.array([jump in between_modes for jump in self._jumps])
        return weights, np.clip(4 * (weights @ success) / weights.sum(), 0.1, 3)

    def _replacing(self, layout: Layout, joining: np.ndarray) -> np.ndarray:
        """Weights of who takes whose place: mostly as the stars have shown, and a little as for an add."""
        exposures = layout.exposures
        real = layout.position[exposures] == np.arange(len(exposures))
        weights = 0.003 * np.outer(self.pip[exposures] + 1e-12, joining[exposures]) / joining.sum()
        if len(self._flows):
            known = np.flatnonzero(self._flow_layout.position[exposures] >= 0)
            before = self._flow_layout.position[exposures[known]]
            flows = self._flows[np.ix_(before, before)]
            weights[np.ix_(known, known)] += flows + flows.T
        np.fill_diagonal(weights, 0)
        weights[:, 0] += 1e-300  # A lone exposure can only be offered its own place.
        return weights * real
