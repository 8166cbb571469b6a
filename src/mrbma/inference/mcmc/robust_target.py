"""The robust model, as the sampler sees it."""

from __future__ import annotations

import numpy as np

from mrbma.inference.costs import reweighing_cost
from mrbma.inference.kernels.stars import TALLY_ROWS, Focus
from mrbma.inference.kernels.unknowns import WEIGHT
from mrbma.inference.kernels.weighing import SCALE
from mrbma.inference.mcmc.chains import Chains, Plan
from mrbma.inference.mcmc.robust_chains import Residents, RobustChain, Start, new_stock
from mrbma.inference.mcmc.robust_results import drawn_unknowns, robust_posterior
from mrbma.inference.mcmc.robust_tallies import DRAWS_PER_PASS, Draw, DrawTallier
from mrbma.inference.mcmc.settings import DRAWS_PER_BATCH, MANY_VARIANTS, RHAT_LIMIT_FOR_MANY, ROBUST_ECONOMY
from mrbma.inference.mcmc.target import Target
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.modes import Modes
from mrbma.inference.search.settings import DEPTH, MISFIT
from mrbma.model.likelihood import regress
from mrbma.model.padding import NONE
from mrbma.model.posterior import Marginals, Posterior, Sampling
from mrbma.model.robust_design import Nuisance, RobustDesign, commonest
from mrbma.runtime import Mapper

# These affect only speed and memory.
_MOST_DRAWN_CLASSES, _LEAST_BATCHES = 30_000_000, 32


class RobustTarget(Target):
    """Its `scorer` has the design given `typical` values of the further unknowns. The chains are exact."""

    economy = ROBUST_ECONOMY

    def __init__(self, design: RobustDesign, mapper: Mapper) -> None:
        self.design, self._stock, self._map = design, new_stock(design), mapper
        self.classes_per_draw = variants = len(design.outcome)
        if variants > MANY_VARIANTS:
            self.least_rhat_limit = RHAT_LIMIT_FOR_MANY
            # A tail would take passes over all the variants, and cost more than a wide focus.
            self.economy = ROBUST_ECONOMY._replace(smallest_focus=ROBUST_ECONOMY.largest_focus // 2)
        # At first every variant is valid, and one cause could explain the whole outcome.
        scale = min(design.scales.searchsorted(np.linalg.norm(design.outcome) / 2), len(design.scales) - 1)
        self.typical = Nuisance(np.ones(variants), 0, 0, int(scale))
        self._latest: list[RobustChain] = []
        self._unknowns: list[Start] = []
        super().__init__(Scorer(design.given(self.typical), mapper))

    def first_models(self, climbed: list[int], smallest: list[int], chains: int) -> list[list[int]]:
        """Where each chain starts, in the short run from which the target will `settle`.

        A misfit has two readings: all variants scatter widely, or many act directly. Chains try each.
        """
        residual = regress(self.scorer.design, climbed).residual
        starts = [(climbed, self._all_valid())]
        if residual @ residual > MISFIT * len(residual):
            densities = self.design.class_log_densities(self.design.outcome, self.design.concentration)
            starts.append((smallest, self._start_from(densities.argmax(axis=0).astype(np.int8))))
        self._unknowns = [starts[chain % len(starts)][1] for chain in range(chains)]
        return [starts[chain % len(starts)][0] for chain in range(chains)]

    def settle(self, chains: Chains) -> list[list[int]]:
        """Drop the chains that ended far below the best, and take the typical values from the rest.

        Returns the models that those led to.
        """
        scores = np.array([_rough_score(self.design, chain) for chain in self._latest])
        kept = np.flatnonzero(scores >= scores.max() - DEPTH)
        survivors = [self._latest[place] for place in kept]
        weights = np.mean([chain.residuals.sums[WEIGHT] for chain in survivors], axis=0) / chains.rounds
        levels = np.concatenate(self._drawn(chains, "drawn_levels")[kept])
        self.typical = Nuisance(weights[: len(self.design.outcome)], *commonest(levels))
        self._unknowns = [survivors[chain % len(kept)].unknowns for chain in range(len(scores))]
        del self.scorer  # Each is as large as the data.
        self.scorer = Scorer(self.design.given(self.typical), self._map)
        return [chain.members for chain in survivors]

    def start(
        self, plan: Plan, models: list[list[int]], rngs: list[np.random.Generator], batches: int
    ) -> Chains:
        """The further unknowns go on from where the last chains ended."""
        starts = self._unknowns or [self._all_valid()] * len(rngs)
        while (
            batches > _LEAST_BATCHES
            and batches * DRAWS_PER_BATCH * self.classes_per_draw > _MOST_DRAWN_CLASSES
        ):
            batches //= 2
        residents = Residents(self.design, self._stock, plan)
        self._latest = [
            RobustChain(residents, *own, batches) for own in zip(models, starts, rngs, strict=True)
        ]
        self._unknowns = [chain.unknowns for chain in self._latest]
        return Chains(self._latest, plan, self._map)

    def cost_beside_steps(self, size: float, focus: Focus) -> float:
        weights, directions = self.typical.weights, len(self.design.leak.directions)
        reweighing = reweighing_cost(len(weights), np.sum(1 - weights), len(focus.columns), directions)
        return super().cost_beside_steps(size, focus) + reweighing

    def watched(self, chains: Chains) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        members, traces = super().watched(chains)
        return members, traces | drawn_unknowns(self.design, self._latest, chains).traces

    def posterior(self, chains: Chains, marginals: Marginals, modes: Modes, sampling: Sampling) -> Posterior:
        return robust_posterior(self.design, self.scorer, self._latest, chains, marginals, sampling)

    def tally_draws(self, chains: Chains, groups: np.ndarray) -> np.ndarray:
        """Each draw is tallied under its own weights."""
        members, classes, levels = (
            values.reshape(-1, values.shape[-1])
            for values in (
                chains.drawn("members"),
                self._drawn(chains, "drawn_classes"),
                self._drawn(chains, "drawn_levels"),
            )
        )
        everything, variants = self.scorer.everything, np.arange(classes.shape[1])
        tallier = DrawTallier(self.design, self._stock, everything)
        tallies = np.zeros((len(groups), TALLY_ROWS, len(everything.columns)))

        def as_drawn(draw: int) -> Draw:
            nuisance = Nuisance(1 / self.design.variances[classes[draw], variants], *levels[draw])
            chain, number = divmod(draw, chains.batches * DRAWS_PER_BATCH)
            return self._as_drawn(members[draw][members[draw] != NONE], nuisance, chain, number)

        def tally_group(group: int) -> None:
            for start in range(0, groups.shape[1], DRAWS_PER_PASS):
                tallier.add(
                    list(map(as_drawn, groups[group, start : start + DRAWS_PER_PASS])), tallies[group]
                )

        list(self._map(tally_group, range(len(groups))))
        return tallies[..., : self.scorer.count] / groups.shape[1]

    def _as_drawn(self, model: np.ndarray, nuisance: Nuisance, chain: int, number: int) -> Draw:
        """The draw with this `number` in its `chain`."""
        design, sigma = self.design, self.design.sigma_at(nuisance.scale)
        return Draw(model, nuisance, design.outcome, design.lam, design.mean, sigma, self.scorer.moments)

    def _all_valid(self) -> Start:
        return self._start_from(np.zeros(len(self.design.outcome), np.int8))

    def _start_from(self, classes: np.ndarray) -> Start:
        counts = np.bincount(classes, minlength=len(self.design.variances))
        return Start(classes, self.design.concentration + counts, np.array(self.typical[1:]))

    def _drawn(self, chains: Chains, name: str) -> np.ndarray:
        return np.stack([getattr(chain, name)[: chains.batches * DRAWS_PER_BATCH] for chain in chains.each])


def _rough_score(design: RobustDesign, chain: RobustChain) -> float:
    """The log posterior of where a chain stands, with the classes summed out. Each effect costs its scale."""
    residual_sd, unknowns = chain.reweigher.latest.residual_sd[0], chain.unknowns
    standard = chain.residuals.residual[: len(design.outcome)] / residual_sd
    densities = design.class_log_densities(standard, unknowns.shares)
    highest = densities.max(axis=0)
    log_likelihood = np.sum(highest + np.log(np.exp(densities - highest).sum(axis=0) / residual_sd))
    log_scale = np.log(design.scales[unknowns.levels[SCALE]])
    return log_likelihood + design.prior.log_prior(chain.members) - len(chain.members) * log_scale
