"""Learning the proposals in warm-up. They are then frozen, so that the chains stay valid.

Weights for adds and removes follow Griffin, Łatuszyński and Steel (Biometrika 108:53, 2021). Every setting
here affects only speed.
"""

from __future__ import annotations

import numpy as np

from mrbma.inference.costs import RoundCost, step_cost, tally_cost
from mrbma.inference.kernels.moves import JUMP, Proposals, running_totals
from mrbma.inference.kernels.stars import STAR, Focus
from mrbma.inference.kernels.steps import ACCEPTED
from mrbma.inference.mcmc.chains import Chains, Plan
from mrbma.inference.mcmc.focus import choose_focus
from mrbma.inference.mcmc.jumps import Jump, jump_table, jumps_between, learn_jumps
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, MOST_STEPS_PER_COLUMN
from mrbma.inference.mcmc.target import Target
from mrbma.inference.search.modes import Modes
from mrbma.model.padding import NONE, padded

# The focus takes in columns whose PIP is above twice the tolerance, or above this.
_FOCUS_PIP = 0.004
# A mode counts for at least this much, relative to the best, in the first guess at the PIPs.
_LEAST_MODE_WEIGHT = 0.01
# The tail's PIPs come from this many draws of each chain, and keep this share of their earlier value.
_TAIL_DRAWS, _TAIL_MEMORY = 4, 0.2
# Swaps of each kind for each add or remove.
_SWAPS, _GUIDED_SWAPS = 0.06, 1.0
# The share of adds, and of guided swaps, that ignore what was learnt, so that every model stays within reach.
_BLIND_ADDS, _BLIND_SWAPS = 0.05, 0.003
_LEAST_ADDS, _LEAST_TURNS, _LEAST_LEAVING, _LEAST_REMOVES = 1e-3, 0.05, 0.02, 0.1
# Columns from outside the focus may add this share to a round's cost, and come within these limits a round.
_OUTSIDERS_SHARE, _OUTSIDERS_PER_ROUND = 0.3, (0.05, 2.0)
# A tally's steps take this many times as long as it does. Where the further unknowns are dear, a round has
# several tallies, which with their steps take this share of that time, or the last once the PIPs prove slow.
_STEPS_PER_TALLY, _SHARE_OF_UNKNOWNS, _SHARE_WHEN_SLOW = 1.2, 0.3, 1.0
# A jump's weight is its rate of success, which is this before it is tried.
_UNTRIED_JUMP = 0.1
# Jumps for each add or remove: this many times their rate of success, within these limits.
_JUMPS_PER_SUCCESS, _JUMP_LIMITS = 4, (0.1, 3)
# Those between modes together are made at least this often, however many others have been learnt.
_LEAST_BETWEEN_MODES = 0.1
# Once a run has neglected a mode, proposals lean far less on what was learnt, which is mostly of the best
# mode. These are then the blind shares, and the least rate of jumps from the best mode.
_WIDE_BLIND_ADDS, _WIDE_BLIND_SWAPS, _WIDE_JUMPS = 1.0, 0.3, 1.0


class Tuner:
    """What is known so far about the posterior, and the plan that follows from it."""

    def __init__(self, target: Target, modes: Modes, tolerance: float) -> None:
        self._target, self._modes, self._least_pip = target, modes, min(2 * tolerance, _FOCUS_PIP)
        self._blind_adds, self._blind_swaps, self._least_from_best = _BLIND_ADDS, _BLIND_SWAPS, 0.0
        self._learnt_jumps: set[Jump] = set()
        self._jumps: list[Jump] = []
        self._jump_success: dict[Jump, float] = {}
        self._further, self._share_of_unknowns = None, _SHARE_OF_UNKNOWNS
        self._swaps: tuple[np.ndarray, Focus] | None = None
        heights = np.array([modes.heights[mode] for mode in modes.ranked()])
        weights = np.exp(heights - heights[0]) + _LEAST_MODE_WEIGHT
        self._set_pips(weights @ target.scorer.tally(padded(modes.models)[:, None])[:, STAR] / weights.sum())

    def learn_from_warm_up(self, chains: Chains) -> None:
        pip, tallied = self.pip.copy(), chains.plan.tallied
        if len(tallied) < len(self._target.prior.free):
            draws = np.arange(len(chains.each) * chains.batches * DRAWS_PER_BATCH).reshape(
                len(chains.each), -1
            )
            tallies = self._target.tally_draws(chains, draws[:, :: draws.shape[1] // _TAIL_DRAWS])
            pip = _TAIL_MEMORY * pip + (1 - _TAIL_MEMORY) * tallies[:, STAR].mean(axis=0)
        pip[tallied] = chains.batch_means()[:, :, STAR].mean(axis=(0, 1))
        self._learn(chains, pip)

    def learn_from_run(self, chains: Chains, pip: np.ndarray, error: np.ndarray) -> None:
        """A run is long enough to show which columns mix worst, and to add jumps for them."""
        self._learn(chains, pip)
        self._learnt_jumps |= learn_jumps(chains.drawn("members"), error)
        self._further, self._share_of_unknowns = self._target.learn(chains), _SHARE_WHEN_SLOW

    def widen(self) -> None:
        """Later plans serve the minor modes too, at some cost in speed within the best one."""
        self._blind_adds, self._blind_swaps = _WIDE_BLIND_ADDS, _WIDE_BLIND_SWAPS
        self._least_from_best = _WIDE_JUMPS

    def plan(self, most_steps_per_round: float = np.inf) -> Plan:
        prior, pip = self._target.prior, self.pip
        modes = self._modes.ranked()
        between_modes = jumps_between(modes)
        self._jumps = sorted(between_modes | self._learnt_jumps)
        jumping_columns = sorted({column for sides in self._jumps for side in sides for column in side})
        focus = choose_focus(self._target, pip, self._least_pip, jumping_columns)

        # With these weights, a column that is independent of the others is hardly ever refused. One
        # that is all but certain gets fewer turns, since most would find it in the model already.
        turns = np.minimum(1, 2 * (1 - pip) ** 0.25 + _LEAST_TURNS)
        joining, leaving = turns * pip, np.maximum(turns * (1 - pip), _LEAST_LEAVING)
        disputed = list(modes[0] - frozenset.intersection(*modes))
        leaving[disputed] = np.maximum(leaving[disputed], self._target.economy.least_leaving)
        joining[prior.forced] = 0
        joining[prior.free] += (self._blind_adds * joining.sum() + _LEAST_ADDS) / len(prior.free)
        cost = self._target.round_cost(pip.sum(), focus)
        tallies, steps = self._tallies_and_steps(focus, cost, most_steps_per_round)
        outsiders = self._limit_outsiders(joining, focus, steps, cost)
        adds = joining.sum()
        removes = max(pip[prior.free] @ leaving[prior.free], _LEAST_REMOVES * adds)

        jumping, jump_share = self._jumping(between_modes)
        resizes, both = prior.min_size < prior.max_size, adds + removes
        moves = [adds * resizes, removes * resizes, _SWAPS * both, _GUIDED_SWAPS * both, jump_share * both]
        proposals = Proposals(
            moves=running_totals(np.array(moves)),
            joining=running_totals(joining),
            leaving=leaving,
            guided=focus,
            replacing=running_totals(self._replacing(focus, joining)),
            jumping=running_totals(jumping),
            jumps=jump_table(self._jumps),
        )
        whole_cost = tallies * tally_cost(pip.sum(), focus) + steps * step_cost(pip.sum())
        whole_cost += cost.unknowns + outsiders * cost.outsider + (cost.further if self._further else 0)
        return Plan(proposals, focus, steps, whole_cost, self._further, tallies)

    def _tallies_and_steps(self, focus: Focus, cost: RoundCost, most_steps: float) -> tuple[int, int]:
        """In a round."""
        tally, step = tally_cost(self.pip.sum(), focus), step_cost(self.pip.sum())
        steps = max(_STEPS_PER_TALLY * tally / step, self._target.economy.least_steps)
        steps = int(min(steps, MOST_STEPS_PER_COLUMN * len(focus.columns), most_steps))
        affordable = self._share_of_unknowns * cost.unknowns / (tally + steps * step)
        tallies = max(int(min(affordable, most_steps / steps)), 1)
        return tallies, tallies * steps

    @staticmethod
    def _limit_outsiders(joining: np.ndarray, focus: Focus, steps: int, cost: RoundCost) -> float:
        """Lower their weights where they are dear, and return about how many a round then proposes."""
        is_outside = focus.position == NONE
        adds_per_round = steps / (2 * (1 + _SWAPS + _GUIDED_SWAPS))
        proposed = adds_per_round * joining[is_outside].sum() / joining.sum()
        if not (cost.outsider and proposed):
            return proposed
        most = np.clip(_OUTSIDERS_SHARE * cost.unknowns / cost.outsider, *_OUTSIDERS_PER_ROUND)
        joining[is_outside] *= min(most / proposed, 1)
        return min(most, proposed)

    def _set_pips(self, pip: np.ndarray) -> None:
        self.pip = np.clip(pip, 0, 1)
        self.pip[self._target.prior.forced] = 1

    def _learn(self, chains: Chains, pip: np.ndarray) -> None:
        self._set_pips(pip)
        self._swaps = chains.swaps(), chains.plan.focus
        proposals, jumps = chains.plan.proposals, len(self._jumps)
        tries = (
            np.diff(proposals.jumping)[:jumps]
            * np.diff(proposals.moves)[JUMP]
            * chains.steps
            * len(chains.each)
        )
        successes = chains.counts().moves[ACCEPTED, JUMP : JUMP + jumps]
        self._jump_success = dict(zip(self._jumps, (successes + _UNTRIED_JUMP) / (tries + 1), strict=True))

    def _jumping(self, between_modes: set[Jump]) -> tuple[np.ndarray, float]:
        """The jumps' weights, and how often to jump for each add or remove."""
        if not self._jumps:
            return np.ones(1), 0.0
        success = np.array([self._jump_success.get(jump, _UNTRIED_JUMP) for jump in self._jumps])
        shares = success / success.sum()
        rates = shares * np.clip(_JUMPS_PER_SUCCESS * shares @ success, *_JUMP_LIMITS)
        # A jump between modes is kept up even if it seldom succeeds, since it is the only way back.
        best, *others = self._modes.ranked()
        from_best = set().union(*(jumps_between([best, mode]) for mode in others))
        for jumps, least in (between_modes, _LEAST_BETWEEN_MODES), (from_best, self._least_from_best):
            is_among = np.array([jump in jumps for jump in self._jumps])
            rates = np.maximum(rates, least * is_among / max(len(jumps), 1))
        return rates, rates.sum()

    def _replacing(self, focus: Focus, joining: np.ndarray) -> np.ndarray:
        """Weights of who takes whose place: mostly as the stars have shown, and a little as for an add."""
        columns = focus.columns
        weights = self._blind_swaps * np.outer(self.pip[columns] + 1e-12, joining[columns]) / joining.sum()
        if self._swaps:
            swaps, earlier = self._swaps
            known = np.flatnonzero(earlier.position[columns] >= 0)
            swaps = swaps[np.ix_(*2 * [earlier.position[columns[known]]])]
            weights[np.ix_(known, known)] += swaps + swaps.T
        np.fill_diagonal(weights, 0)
        weights[:, 0] += 1e-300  # A lone column can only be offered its own place.
        is_padding = focus.position[columns] != np.arange(len(columns))
        return np.where(is_padding, 0, weights)
