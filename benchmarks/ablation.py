"""What each mechanism of the search and the samplers earns.

    python benchmarks/ablation.py search|classic|robust|joint|evidence

search   With one mechanism off, the number of problems in which the search misses modes that hold over 2% of
         the weight of all that any variant finds.
classic  With one mechanism off, the CPU time to reach the default tolerance, over the time with all.
robust   The same, and so is joint.
evidence Where no model recurs, the best one's probability over the exact value, with tilting and without.
"""

import sys
import time
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from unittest.mock import patch

import hard_cases
import numpy as np
import pandas as pd
import problems
import random_networks
import random_problems
from scipy.special import logsumexp

import mrbma
from mrbma.inference.joint import chain, sampling
from mrbma.inference.mcmc import estimators, evidence, focus, warm_up
from mrbma.inference.robust.target import RobustTarget
from mrbma.inference.scorer import Scorer
from mrbma.inference.search import contrasts, settings, strategy
from mrbma.inference.search.modes import Modes
from mrbma.model.classic import classic_design

SLOW_PROBLEMS = (80660, 80903, 80952, 81177)


def off(owner, name, result=None):
    return partial(patch.object, owner, name, lambda *_: result)


SEARCH = {
    "nothing": nullcontext,
    "annealing": off(strategy, "anneal"),
    "slow annealing": off(strategy, "_anneal_while_misfit"),
    "swaps in a full model": off(Modes, "swap_from"),
    "contrasts": off(strategy, "_add_contrasts"),
    "other first partners": off(strategy, "_contrast_while_misfit"),
    "unresolved contrasts": off(contrasts.Contrasts, "_unresolved", []),
    "projection": partial(patch.object, contrasts, "_sketch", lambda units, rng: np.zeros_like(units[:, :1])),
    "barring weaker members": off(strategy, "_bar_weaker_members"),
    "barring all members": off(strategy, "_bar_all_members"),
    "barring single members": off(strategy, "_bar_single_members"),
    "further passes": partial(patch.object, settings, "MOST_PASSES", 1),
}
CLASSIC = {
    "nothing": nullcontext,
    "guided swaps": partial(patch.object, warm_up, "_GUIDED_SWAPS", 0.0),
    "jumps between modes": off(warm_up, "jumps_between", set()),
    "learnt jumps": off(warm_up, "learn_jumps", set()),
    "control variates": partial(patch.object, estimators, "_WORTH_ADJUSTING", 0),
    "stars by cluster": partial(patch.object, focus, "_clusters", lambda scorer, chosen, pip: [chosen]),
}
ROBUST = {
    "nothing": nullcontext,
    "leaps": off(RobustTarget, "learn"),
    "several tallies a round": partial(patch.multiple, warm_up, _SHARE_OF_UNKNOWNS=0, _SHARE_WHEN_SLOW=0),
    "the tail": partial(
        patch.object, RobustTarget, "economy", RobustTarget.economy._replace(smallest_focus=256)
    ),
}


@contextmanager
def planned_without(moves, plan_moves=sampling.plan_joint_moves):
    def plan(*given):
        whole = plan_moves(*given)
        return whole._replace(**{moves: 0 * getattr(whole, moves)})

    while_shared = chain.REDRAW_WHILE_SHARED * (moves != "redraws")
    with (
        patch.object(sampling, "plan_joint_moves", plan),
        patch.object(chain, "REDRAW_WHILE_SHARED", while_shared),
    ):
        yield


JOINT = {"nothing": nullcontext} | {
    moves: partial(planned_without, moves) for moves in ("exchanges", "redraws")
}


def many_causes(variants, exposures, causal, seed):
    rng = np.random.default_rng(seed)
    x = 30 / np.sqrt(variants) * rng.standard_normal((variants, exposures))
    y = x[:, :causal] @ (rng.choice([-1, 1], causal) * rng.uniform(0.3, 0.5, causal))
    return mrbma.SummaryData(x, y + rng.standard_normal(variants), np.ones(variants)), mrbma.Prior()


def planted(kind, exposures, seed):
    case = hard_cases.make(kind, exposures, seed)
    return case.data(), hard_cases.prior_for(case)


def hard_problems():
    for kind in [*hard_cases.KINDS, *hard_cases.CAMOUFLAGED]:
        for exposures, seed in [(20, 0), (20, 1), (200, 2), (200, 3), (1000, 4)]:
            yield "planted", *planted(kind, exposures, seed)
    for seed in range(20, 50):
        yield "planted", *planted("ten suppressors, camouflaged", 200, seed)
    for shape in [(150, 100, 40), (150, 300, 30), (100, 1000, 18)]:
        for seed in range(10):
            yield "many causes", *many_causes(*shape, seed)
    for seed in range(5):
        for shape in [(1000, 3, 5), (1000, 1, 1e4), (7000, 1, 5)]:
            yield "pairs", hard_cases.pairs(*shape, seed), mrbma.Prior()
    for seed in range(400, 1400):
        yield "random", *random_problems.problem(seed)[1:]


def ablate_search():
    rows = []
    for family, data, prior in hard_problems():
        scorer, found = Scorer(classic_design(data, prior)), {}
        for name, without in SEARCH.items():
            modes = Modes(scorer)
            with without():
                strategy.search(modes, np.random.default_rng(0))
            found[name] = modes.heights
        heights = {mode: height for own in found.values() for mode, height in own.items()}
        whole = logsumexp(list(heights.values()))
        missed = {name: logsumexp(list(own.values())) - whole < np.log(0.98) for name, own in found.items()}
        rows.append({"family": family, "of": True} | missed)
    return pd.DataFrame(rows).groupby("family").sum().T


def ablate_classic():
    cases = {
        "metabolites": [problems.panel(*problems.SIZES["metabolites"], seed) for seed in range(3)],
        "panel": [problems.panel(*problems.SIZES["panel"], seed) for seed in range(3)],
        "rivals": [planted("4 against 4", 200, seed) for seed in range(3)],
        "many causes": [problems.panel(*problems.SIZES["many causes"], seed) for seed in range(2)],
        # These few have modes that are slow to give way to each other.
        "slow": [random_problems.problem(seed)[1:] for seed in SLOW_PROBLEMS],
    }
    return relative_times(
        partial(mrbma.fit, model="classic", method="mcmc", max_steps=2_000_000), CLASSIC, cases
    )


def ablate_robust():
    cases = {
        "networks": [(random_networks.any_network(seed).data,) for seed in range(12)],
        "panel": [problems.panel(*problems.SIZES["panel"], seed) for seed in range(3)],
        "many variants": [problems.panel(10_000, 50, 5)],
    }
    return relative_times(partial(mrbma.fit, max_steps=500_000), ROBUST, cases)


def ablate_joint():
    def studies(**design):
        return [
            (mrbma.simulate_outcomes(200, 20, 5, 2, 1, seed=seed, **design).datasets,) for seed in range(4)
        ]

    cases = {
        "proxies": studies(correlation=0.98, residual_correlation=0.5, z_scores=(6, 12)),
        "weak effects": studies(correlation=0.5, residual_correlation=0.7, z_scores=(2, 5)),
    }
    return relative_times(partial(mrbma.fit_jointly, max_steps=200_000), JOINT, cases)


def ablate_evidence():
    data, prior = problems.panel(150, 23, 1)[0], mrbma.Prior(0.5, sigma=0.01)
    exact, rows = mrbma.fit(data, prior, method="exact").models(1).probability.iloc[0], {}
    for name, without in {"nothing": nullcontext, "tilting": off(evidence, "_by_tilting", np.nan)}.items():
        with without():
            fits = [mrbma.fit(data, prior, model="classic", method="mcmc", seed=seed) for seed in range(5)]
        rows[name] = [fit.models(1).probability.iloc[0] / exact for fit in fits]
    return pd.DataFrame(rows).T.round(2)


def relative_times(fit, mechanisms, cases):
    fit = partial(fit, cores=1, seed=1, progress=False)
    table = pd.DataFrame(index=list(mechanisms), columns=list(cases))
    for family, each in cases.items():
        for case in each:
            fit(*case, max_steps=1000)  # Loads the kernels, and fills what is cached of the data.
        seconds, failed = Counter(), Counter()
        # Case by case, so that a change in the machine's load falls on all alike.
        for case, (name, without) in product(each, mechanisms.items()):
            start = time.process_time()
            with without():
                failed[name] += not fit(*case).converged
            seconds[name] += time.process_time() - start
        for name in mechanisms:
            failures = f" ({failed[name]} failed)" * bool(failed[name])
            table.loc[name, family] = f"{seconds[name] / seconds['nothing']:.1f}{failures}"
    return table


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(globals()[f"ablate_{sys.argv[1]}"]().to_string())
