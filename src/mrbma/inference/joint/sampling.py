"""From a `JointDesign` to its posterior."""

from __future__ import annotations

import numpy as np

from mrbma.inference.joint.chains import JointChain, JointStart, first_errors, first_groups, first_likeness
from mrbma.inference.joint.planning import plan_joint_moves
from mrbma.inference.joint.target import OutcomeTarget
from mrbma.inference.mcmc.chains import Chains
from mrbma.inference.mcmc.run import sample_together
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, Request
from mrbma.model.joint import JointDesign, JointDraws
from mrbma.model.padding import padded
from mrbma.model.posterior import Posterior
from mrbma.runtime import Mapper


def sample_jointly(
    design: JointDesign, request: Request, rng: np.random.Generator, mapper: Mapper, progress: bool | None
) -> tuple[list[Posterior], JointDraws]:
    targets = [
        OutcomeTarget(design, outcome, request.chains, mapper) for outcome in range(len(design.designs))
    ]
    for target in targets[1:]:
        target.share_directions(targets[0])
    coupling = _Coupling(design, targets, mapper)
    return sample_together(targets, coupling.couple, request, rng, progress), coupling.draws()


class _Coupling:
    """Makes each run's joint chains, which go on from where the last run's ended."""

    def __init__(self, design: JointDesign, targets: list[OutcomeTarget], mapper: Mapper) -> None:
        self._design, self._targets, self._map = design, targets, mapper
        self._by_outcome: list[Chains] = []
        self._joint: list[JointChain] = []

    def couple(self, by_outcome: list[Chains]) -> Chains:
        if self._joint:
            members = [chains.drawn("members") for chains in self._by_outcome]
            starts = [(chain.ties.errors, chain.ties.groups, chain.ties.likeness) for chain in self._joint]
        else:
            members = [padded(chains.positions) for chains in by_outcome]
            starts = [self._first_start(number) for number in range(len(members[0]))]
        moves = plan_joint_moves(members, self._design.inclusion > 0, self._targets[0].scorer)
        self._by_outcome = by_outcome
        self._joint = [JointChain(self._targets, number, start, moves) for number, start in enumerate(starts)]
        plans = [chains.plan for chains in by_outcome]
        plan = plans[0]._replace(
            steps_per_round=sum(plan.steps_per_round for plan in plans),
            round_cost=sum(plan.round_cost for plan in plans),
        )
        return Chains(self._joint, plan, self._map)

    def _first_start(self, number: int) -> JointStart:
        design, targets = self._design, self._targets
        errors = first_errors(design, [target.typical_precision for target in targets])
        likeness = first_likeness(design, errors, [target.typical.scale for target in targets])
        return errors, first_groups(design, together=number % 2 == 0), likeness

    def draws(self) -> JointDraws:
        count, ties = self._by_outcome[0].batches * DRAWS_PER_BATCH, [chain.ties for chain in self._joint]
        first, second = np.triu_indices(len(self._targets), 1)

        def correlations(precision: np.ndarray) -> np.ndarray:
            covariance = np.linalg.inv(precision[:count])
            sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
            return (covariance[:, first, second] / sd[:, first] / sd[:, second]).astype(np.float32)

        return JointDraws(
            residual_correlation=np.stack([correlations(each.drawn_precision) for each in ties]),
            moves=np.sum([(each.exchanges.counts, each.redraws.counts) for each in ties], axis=0),
        )
