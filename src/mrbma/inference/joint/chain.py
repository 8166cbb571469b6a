"""A joint chain, which advances one robust chain for every outcome."""

from __future__ import annotations

from functools import reduce

import numpy as np

from mrbma.inference.joint.planning import REDRAW_WHILE_SHARED, JointPlan
from mrbma.inference.joint.state import JointState
from mrbma.inference.joint.target import OutcomeChain
from mrbma.inference.kernels.chain import Record
from mrbma.inference.kernels.compiler import aligned_zeros, whole_lanes
from mrbma.inference.kernels.joint.exchange import Exchanges
from mrbma.inference.kernels.joint.precision import Errors
from mrbma.inference.kernels.joint.redraw import Redraws
from mrbma.inference.kernels.joint.sweep import Drawn, Ties, advance_jointly, joined, listed
from mrbma.inference.kernels.moves import running_totals
from mrbma.model.joint import JointDesign
from mrbma.model.padding import NONE, padded, widened


class JointChain:
    """It changes `state` in place. `effects` are those of the `outcomes`' members, by outcome and slot."""

    def __init__(
        self,
        design: JointDesign,
        outcomes: list[OutcomeChain],
        effects: np.ndarray,
        state: JointState,
        plan: JointPlan,
    ) -> None:
        self._design, self._outcomes, self.rounds = design, outcomes, 0
        members, groups = padded(chain.members for chain in outcomes), state.groups
        for acts, own in zip(groups.acts, members, strict=True):
            acts[:] = np.isin(np.arange(len(acts)), own) & (groups.inclusion > 0)
        groups.counts[:] = 0
        np.add.at(groups.counts, groups.group_of, groups.acts)
        self.ties = Ties(
            errors=state.errors,
            groups=groups,
            effects=state.effects._replace(members=members, values=effects),
            exchanges=_new_exchanges(plan, state.errors),
            redraws=_new_redraws(plan, state.errors),
            passes=plan.passes,
            drawn=_new_drawn(len(outcomes[0].walker.draws.members), len(outcomes)),
        )
        self._make_room()

    @property
    def record(self) -> Record:
        """The first outcome's, which is laid out as all the others are."""
        return self._outcomes[0].record

    def run_to(self, rounds: int) -> None:
        rng = self._outcomes[0].rng
        while self.rounds < rounds:
            self.rounds = advance_jointly(self._parts, self.ties, rng, self.rounds, rounds)
            for chain, members in zip(self._outcomes, self.ties.effects.members, strict=True):
                chain.stand_at(members[members != NONE], self.rounds)
            if self.rounds < rounds:
                self._make_room()

    def thin(self) -> None:
        for chain in self._outcomes:
            chain.thin()
        for values in self.ties.drawn:
            values[: len(values) // 2] = values[1::2]
        self._gather_parts()

    def _make_room(self) -> None:
        """The same for every outcome, since they share one table of members."""
        capacity = max(chain.room_for(len(chain.members)) for chain in self._outcomes)
        for chain in self._outcomes:
            chain.make_room(capacity)
        effects, slots = self.ties.effects, len(self._outcomes[0].walker.model.members) + 1
        effects = effects._replace(
            members=widened(effects.members, slots), values=widened(effects.values, slots)
        )
        self.ties = self.ties._replace(effects=effects)
        self._gather_parts()

    def _gather_parts(self) -> None:
        pairs = zip(self._outcomes, self._design.places, strict=True)
        first, *others = (chain.as_part(places, self._design.variants) for chain, places in pairs)
        self._parts = reduce(joined, others, listed(first))


def _new_exchanges(plan: JointPlan, errors: Errors) -> Exchanges:
    return Exchanges(
        pairs=plan.pairs,
        totals=running_totals(plan.exchanges if plan.exchanges.any() else np.ones(1)),
        per_round=float(plan.exchanges.sum()),
        counts=np.zeros(2, np.int64),
        effects=np.zeros(len(errors.values)),
        changes=aligned_zeros(*errors.values.shape),
    )


def _new_redraws(plan: JointPlan, errors: Errors) -> Redraws:
    count, bordered = len(errors.values), len(errors.values) + 2
    return Redraws(
        planned=plan.redraws,
        while_shared=REDRAW_WHILE_SHARED,
        counts=np.zeros(2, np.int64),
        outcomes=np.zeros(count, np.int64),
        columns=aligned_zeros(*errors.values.shape),
        tables=aligned_zeros(3 * bordered, whole_lanes(bordered)).reshape(3, bordered, -1),
        own=np.zeros((3, bordered)),
        log_odds=np.zeros(count),
        sets=np.zeros((2, count), bool),
    )


def _new_drawn(draws: int, outcomes: int) -> Drawn:
    return Drawn(
        precision=np.zeros((draws, outcomes, outcomes), np.float32),
        group=np.zeros((draws, outcomes), np.int8),
        sharing=np.zeros((draws, outcomes), np.float32),
        sign=np.zeros((draws, outcomes), np.int8),
        spread=np.zeros(draws),
    )
