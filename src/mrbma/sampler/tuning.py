"""Warm-up: learning the proposals, which are then frozen so that the chains stay valid."""

from __future__ import annotations

import numpy as np

from mrbma.kernels.moves import Proposals
from mrbma.kernels.neighbours import STAR, new_layout
from mrbma.model.neighbourhood import tally_everything
from mrbma.model.target import Target
from mrbma.sampler.chains import Chains, Plan
from mrbma.sampler.modes import Modes

K = dict(
    groupsize=12,
    corr=0.4,
    focus=0.002,
    uniform=0.05,
    leave=0.03,
    damp=4,
    guided=1.0,
    swap=0.05,
    ratio=1.0,
    power=1.0,
    warm=(8, 32),
    rowpow=1.0,
)
_LARGEST_FOCUS = 512


def running_totals(weights: np.ndarray) -> np.ndarray:
    """From 0 to exactly 1 along the last axis."""
    totals = np.zeros((*weights.shape[:-1], weights.shape[-1] + 1))
    np.cumsum(weights, axis=-1, out=totals[..., 1:])
    return totals / totals[..., -1:]


def step_cost(size: float) -> float:
    """Rough nanoseconds. Only ratios matter, and no result depends on a clock."""
    return 60 + 4 * size + 0.1 * size**2


def tally_cost(size: float, width: int, groups: int) -> float:
    return 60 * (size + groups) + width * (4 + 0.6 * size + 0.03 * size**2 + 2 * size / groups)


def group_by_correlation(target: Target, focus: np.ndarray, pip: np.ndarray) -> list[np.ndarray]:
    if pip.sum() < K["groupsize"]:
        return [focus]
    target.gram.fetch(focus)
    problem = target.problem
    scale = np.sqrt(problem.diagonal[focus])
    similarity = np.abs(problem.gram_rows[np.ix_(problem.row_of[focus], focus)]) / np.outer(scale, scale)
    leaders, claimed = [], np.zeros(len(focus), bool)
    for candidate in np.argsort(-pip[focus], kind="stable"):
        if not claimed[candidate]:
            leaders.append(candidate)
            claimed |= similarity[candidate] > K["corr"]
    leader_of = similarity[leaders].argmax(axis=0)
    groups = sorted((focus[leader_of == leader] for leader in np.unique(leader_of)), key=len)
    merged = [groups[0]]
    for group in groups[1:]:
        if len(merged[-1]) + len(group) <= 8:
            merged[-1] = np.append(merged[-1], group)
        else:
            merged.append(group)
    return merged


def make_plan(
    target: Target, pip: np.ndarray, focus: np.ndarray, flows: np.ndarray, jumps: np.ndarray
) -> Plan:
    prior = target.model_prior
    pip = np.clip(pip, 0, 1)
    size = pip.sum()
    attention = np.minimum(1, K["damp"] * (1 - pip) + 0.05)
    joining = pip ** K["power"] * attention
    joining[prior.forced] = 0
    joining[prior.free] += (K["uniform"] * joining.sum() + 1e-3) / len(prior.free)
    leaving = np.maximum((1 - pip) * attention, K["leave"])
    adds, removes = joining.sum(), max((pip * leaving)[prior.free].sum(), 0.1 * joining.sum())

    replacing = (flows + flows.T) ** K["rowpow"]
    np.fill_diagonal(replacing, 0)
    replacing += (0.02 * replacing.sum(axis=1, keepdims=True) + 1e-12) * joining[focus] / joining[focus].sum()
    groups = group_by_correlation(target, focus, pip)
    layout = new_layout(len(pip), groups)
    places = layout.position[focus]
    table = np.zeros((len(layout.exposures),) * 2)
    table[:, 0] = 1e-300
    table[np.ix_(places, places)] = replacing
    replacing = table

    resizes = prior.min_size < prior.max_size
    both = adds + removes
    moves = np.array(
        [
            adds * resizes,
            removes * resizes,
            both * K["swap"],
            both * K["guided"],
            both * (len(jumps) > 0) / (4 + size),
        ]
    )
    steps = K["ratio"] * tally_cost(size, len(layout.exposures), len(groups)) / step_cost(size)
    proposals = Proposals(
        running_totals(moves), running_totals(joining), leaving, running_totals(replacing), jumps
    )
    return Plan(proposals, layout, max(int(steps), 8))


def choose_focus(target: Target, pip: np.ndarray, tolerance: float) -> np.ndarray:
    free = target.model_prior.free
    ranked = free[np.argsort(-pip[free], kind="stable")]
    count = np.clip(np.count_nonzero(pip[free] > min(K["focus"], tolerance)), 64, _LARGEST_FOCUS)
    return np.sort(ranked[: -(-count // 16) * 16])


def warm_up(
    target: Target, modes: Modes, pip: np.ndarray, tolerance: float, rngs: list[np.random.Generator]
) -> tuple[Plan, list[list[int]]]:
    models, jumps = modes.models, modes.jumps()
    starts = [models[chain % len(models)] for chain in range(len(rngs))]
    focus = choose_focus(target, pip, tolerance)
    flows = np.outer(pip[focus], pip[focus])
    for batches in K["warm"]:
        chains = Chains(
            target, make_plan(target, pip, focus, flows, jumps), starts, rngs, batches, learn=True
        )
        chains.run_to(batches * chains.steps_per_batch)
        starts = chains.positions
        tallied = chains.batch_means()[:, :, STAR].mean(axis=(0, 1))
        if len(focus) < len(target.model_prior.free):
            draws = chains.draws()[0]
            pip = 0.2 * pip + 0.8 * tally_everything(target, draws[:, :: batches // 2])[:, STAR].mean(axis=0)
        pip[focus], pip[target.model_prior.forced] = tallied, 1
        old_focus, focus = focus, choose_focus(target, pip, tolerance)
        flows = 0.2 * np.outer(pip[focus], pip[focus]) / (1 + pip.sum())
        _, new, old = np.intersect1d(focus, old_focus, return_indices=True)
        old = chains.plan.layout.position[old_focus[old]]
        flows[np.ix_(new, new)] = chains.total("flows")[np.ix_(old, old)] / (4 * batches * len(rngs))
    return make_plan(target, pip, focus, flows, jumps), starts
