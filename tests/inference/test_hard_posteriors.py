import json

import hard_cases
import numpy as np
import pytest
from shared_files import SHARED, shared

import mrbma
from mrbma.inference.mcmc import sampler, warm_up

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")


def sampled(case, **options):
    return mrbma.fit(
        case.data(), hard_cases.prior_for(case), model="classic", method="mcmc", seed=1, **options
    )


@pytest.mark.parametrize("kind", [*hard_cases.KINDS, *hard_cases.CAMOUFLAGED])
@pytest.mark.parametrize("exposures", [20, 1000])
def test_rival_modes_and_suppressors(kind, exposures):
    case = hard_cases.make(kind, exposures, seed=1)
    fit = sampled(case, tolerance=0.004)
    np.testing.assert_allclose(fit.pip[: case.core], hard_cases.exact_core_pips(case), atol=0.02)


def test_those_cases_do_defeat_single_moves(monkeypatch):
    monkeypatch.setattr(sampler.Sampler, "_search", lambda own: None)
    case = hard_cases.make("suppressor pair", 20, seed=1)
    assert np.abs(sampled(case).pip[:2] - hard_cases.exact_core_pips(case)[:2]).min() > 0.9


def test_chains_stuck_in_different_modes_cannot_pass(monkeypatch):
    monkeypatch.setattr(warm_up, "jumps_between", lambda modes: set())
    monkeypatch.setattr(warm_up, "learn_jumps", lambda members, error: set())
    x, signal = hard_cases.rivals(np.random.default_rng(0), 150, 3, scale=1000)
    case = hard_cases.Case(x, signal + np.random.default_rng(1).standard_normal(150), 6)
    with pytest.warns(mrbma.ConvergenceWarning, match="chains disagree about"):
        fit = mrbma.fit(
            case.data(),
            mrbma.Prior(1e-6),
            model="classic",
            method="mcmc",
            tolerance=0.5,
            max_steps=20_000,
            seed=1,
        )
    assert not fit.converged
    assert fit.convergence().table.status["included[x1]"] == "chains disagree"


@pytest.mark.parametrize("name", sorted(path.stem for path in SHARED.glob("cases/*.json")) or ["absent"])
def test_reference_cases(name):
    expected = json.loads(shared(f"cases/{name}.json").read_text())
    data, prior = (
        mrbma.read(shared(f"cases/{name}.csv")),
        mrbma.Prior(expected["inclusion"], expected["sigma"]),
    )
    pips = list(expected["pip"].values())
    np.testing.assert_allclose(mrbma.fit(data, prior, method="exact").pip, pips, rtol=1e-5)
    for seed in range(4):
        np.testing.assert_allclose(
            mrbma.fit(data, prior, model="classic", method="mcmc", seed=seed).pip, pips, atol=0.02
        )
