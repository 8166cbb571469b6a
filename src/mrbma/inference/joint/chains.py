"""Joint chains, each made of one robust chain for every outcome."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mrbma.inference.joint.planning import REDRAW_WHILE_SHARED, JointPlan
from mrbma.inference.joint.target import OutcomeTarget
from mrbma.inference.kernels.chain import Walker
from mrbma.inference.kernels.compiler import aligned_zeros, whole_lanes
from mrbma.inference.kernels.compiler.shelf import new_shelf
from mrbma.inference.kernels.joint.effects import COMMON, Likeness
from mrbma.inference.kernels.joint.exchange import Exchanges
from mrbma.inference.kernels.joint.precision import Errors
from mrbma.inference.kernels.joint.redraw import Redraws
from mrbma.inference.kernels.joint.sharing import Groups
from mrbma.inference.kernels.joint.sweep import Ties, advance_jointly
from mrbma.inference.kernels.moves import running_totals
from mrbma.inference.mcmc.chains import Chain
from mrbma.inference.mcmc.robust_chains import in_lanes
from mrbma.model import joint
from mrbma.model.joint import JointDesign

JointStart = tuple[Errors, Groups, Likeness]


def first_errors(design: JointDesign, precisions: list[float]) -> Errors:
    """At first the residuals are uncorrelated, and each has the precision that it has in a fit of its own."""
    count, width = len(precisions), whole_lanes(design.variants)
    return Errors(
        values=aligned_zeros(count, width),
        precision=np.diag(precisions),
        variants=design.variants,
        wishart_degrees=design.wishart_degrees,
        foreseen=aligned_zeros(1, width)[0],
        slopes=np.zeros(count),
        root=np.zeros((count, count)),
        ellipse=np.zeros((3, count)),
    )


def first_groups(design: JointDesign, *, together: bool) -> Groups:
    """All outcomes in one group, or each in its own."""
    count, (a, b) = len(design.designs), design.rate_prior or (0.0, 0.0)
    inclusion, group_of = in_lanes(design.inclusion[None])[0], np.arange(count) * (not together)
    return Groups(
        acts=aligned_zeros(count, len(inclusion)),
        group_of=group_of,
        sizes=np.bincount(group_of, minlength=count),
        counts=aligned_zeros(count, len(inclusion)),
        rate=np.full(count, a / (a + b) if a else 1.0),
        sharing=np.full(count, 0.5),
        known=np.zeros((2, count + 1)),
        terms=np.zeros(len(inclusion)),
        inclusion=inclusion,
        free=int(np.count_nonzero(inclusion)),
        a=a,
        b=b,
        log_new_group=float(np.log(joint.NEW_GROUP_WEIGHT)),
        log_if_shared=joint.log_if_shared(count),
        reach=joint.REACH[0] / sum(joint.REACH),
    )


def first_likeness(design: JointDesign, errors: Errors, levels: list[int]) -> Likeness:
    """At first the effects are unrelated, and each outcome has the scale that it has in a fit of its own."""
    first, columns = design.designs[0], max(len(own.sigma) for own in design.designs)
    common = np.zeros(1, COMMON)[0]
    common.level, common.spread = int(np.median(levels)), 0.5
    return Likeness(
        common=common,
        offsets=np.array(levels) - common.level,
        signs=np.zeros(len(levels), np.int64),
        weights=np.zeros(columns),
        pulls=np.zeros(columns),
        precision=errors.precision,
        exposures=len(design.inclusion),
        scales=first.scales,
        log_scale_prior=np.log(first.scale_prior),
        log_offset_ratio=float(np.log(joint.OFFSET_RATIO)),
        log_sign_prior=np.log([joint.UNLIKE, (1 - joint.UNLIKE) / 2]),
        least_spread=joint.LEAST_SPREAD,
    )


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
        counting=np.arange(count),
        columns=aligned_zeros(*errors.values.shape),
        tables=aligned_zeros(3 * bordered, whole_lanes(bordered)).reshape(3, bordered, -1),
        own=np.zeros((3, bordered)),
        log_odds=np.zeros(count),
        sets=np.zeros((2, count), bool),
    )


class JointChain(Chain):
    """Takes over each target's chain with this `number`. It changes `start` in place."""

    def __init__(
        self, targets: Sequence[OutcomeTarget], number: int, start: JointStart, plan: JointPlan
    ) -> None:
        errors, groups, likeness = start
        self._targets, self._number = targets, number
        self._chains = [target.chain(number) for target in targets]
        self.rng, self.rounds, self._turns = self._chains[0].rng, 0, 0
        count, draws = len(targets), len(self.walker.draws.members)
        self.ties = Ties(
            errors=errors,
            groups=groups,
            likeness=likeness,
            exchanges=_new_exchanges(plan, errors),
            redraws=_new_redraws(plan, errors),
            passes=plan.passes,
            drawn_precision=np.zeros((draws, count, count), np.float32),
        )
        # New chains have drawn no effects yet, so none are counted.
        likeness.weights[:], likeness.pulls[:], groups.acts[:], groups.counts[:] = 0, 0, 0, 0
        for acts, chain in zip(groups.acts, self._chains, strict=True):
            acts[:] = np.isin(np.arange(len(acts)), chain.members) & (groups.inclusion > 0)
        np.add.at(groups.counts, groups.group_of, groups.acts)
        self._gather_parts()

    @property
    def walker(self) -> Walker:  # type: ignore[override]
        """The first outcome's, whose record is laid out as all the others are."""
        return self._chains[0].walker

    def grow(self) -> None:
        self._chains[self._turns % len(self._chains)].grow()
        self._gather_parts()

    def thin(self) -> None:
        for target in self._targets:
            target.thin(self._number)
        drawn = self.ties.drawn_precision
        drawn[: len(drawn) // 2] = drawn[1::2]
        self._gather_parts()

    def _advance(self, stop: int) -> int:
        count = len(self._chains)
        self._turns = advance_jointly(
            self._shelf, self._parts[0], self.ties, self.rng, self._turns, stop * count
        )
        for chain in self._chains:
            chain.rounds = self._turns // count
        return self._turns // count

    def _gather_parts(self) -> None:
        self._parts = [target.part(self._number) for target in self._targets]
        self._shelf = new_shelf(self._parts)
