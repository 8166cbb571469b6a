"""Modes that single moves miss, and a fit that knows when it may have missed one."""

import hard_cases
import numpy as np
import pytest
import random_problems

import mrbma
from mrbma.inference.mcmc import sampler
from mrbma.inference.mcmc import settings as sampler_settings
from mrbma.inference.scorer import Scorer
from mrbma.inference.search import contrasts, strategy
from mrbma.inference.search.modes import Modes
from mrbma.model.classic import classic_design

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")


def study(x, signal, rng):
    return mrbma.SummaryData(x, signal + rng.standard_normal(len(x)), np.ones(len(x)))


def many_causes(variants, exposures, causal, seed=1):
    rng = np.random.default_rng(seed)
    x = 8 * rng.standard_normal((variants, exposures))
    return study(x, x[:, :causal] @ rng.choice([-0.4, 0.4], causal), rng), causal


def isoforms(variants, exposures):
    rng = np.random.default_rng(1)
    x = 4 * rng.standard_normal((variants, exposures))
    x[:, 1] = 0.97 * x[:, 0] + 0.24 * x[:, 1]
    contrast = x[:, 0] - x[:, 1]
    return study(x, 11 * contrast / np.linalg.norm(contrast), rng), 2


def fitted(data, model="classic", **options):
    return mrbma.fit(data, model=model, method="mcmc", tolerance=0.02, seed=1, **options)


@pytest.mark.parametrize("model", ["classic", "robust"])
@pytest.mark.parametrize(
    ("data", "causal"), [many_causes(40, 26, 20), many_causes(120, 200, 28), isoforms(900, 700)], ids=range(3)
)
def test_the_planted_mode_is_found_in_both_models(data, causal, model):
    fit = fitted(data, model)
    assert fit.converged
    assert fit.pip[:causal].min() > 0.8


@pytest.mark.filterwarnings("ignore::mrbma.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(2, 10))
def test_robust_chains_do_not_mistake_many_causes_for_a_wide_scatter(seed):
    data, causal = many_causes(40, 26, 20, seed)
    assert fitted(data, "robust", max_steps=50_000).pip[:causal].mean() > 0.8


@pytest.mark.filterwarnings("ignore::mrbma.ConvergenceWarning")
@pytest.mark.parametrize(
    ("mechanism", "case"), [("anneal", many_causes(120, 200, 28)), ("_add_contrasts", isoforms(300, 3000))]
)
def test_each_mechanism_is_needed(mechanism, case, monkeypatch):
    monkeypatch.setattr(strategy, mechanism, lambda *arguments: None)
    assert fitted(case[0], max_steps=20_000).pip[: case[1]].mean() < 0.5


@pytest.mark.parametrize(
    ("count", "closeness"), [(3, 5), (1, 1e4)], ids=["one after another", "within rounding"]
)
def test_pairs_that_cancel_are_all_found(count, closeness):
    modes = Modes(Scorer(classic_design(hard_cases.pairs(1000, count, closeness, seed=1), mrbma.Prior())))
    strategy.search(modes, np.random.default_rng(0))
    assert modes.best >= set(range(2 * count))


def test_a_pair_is_found_through_the_random_projection(monkeypatch):
    monkeypatch.setattr(contrasts, "MOST_WHOLE_COLUMNS", 100)
    monkeypatch.setattr(contrasts, "SCAN_PRODUCTS", 0)
    assert fitted(isoforms(300, 3000)[0]).pip[:2].min() > 0.95


def test_a_gross_misfit_among_many_exposures_is_not_called_converged(monkeypatch):
    monkeypatch.setattr(strategy, "anneal", lambda *arguments: None)
    with pytest.warns(mrbma.ConvergenceWarning, match="misses most variants"):
        assert not fitted(many_causes(120, 200, 28)[0]).converged


def test_a_few_outliers_are_no_such_misfit():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((60, 200))
    assert fitted(study(x, 30 * (np.arange(60) < 5), rng)).converged


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(sampler_settings, "LEAST_SEARCH_EFFORT", 0)
    with pytest.warns(mrbma.ConvergenceWarning, match="search for modes ran out"):
        fitted(isoforms(300, 3000)[0], max_steps=5000)


def test_a_mode_that_only_the_chains_meet_restarts_the_run(monkeypatch):
    monkeypatch.setattr(sampler.Sampler, "_search", lambda own: None)
    rng = np.random.default_rng(2)
    x = 4 * rng.standard_normal((200, 6))
    x[:, 1] = 0.99 * x[:, 0] + 0.14 * x[:, 1]
    data, discarded = study(x, x[:, 0] - x[:, 1], rng), []
    monkeypatch.setattr(
        sampler.Sampler,
        "discard_run",
        lambda own, real=sampler.Sampler.discard_run: (discarded.append(own.ending), real(own)),
    )
    fit = fitted(data)
    assert sampler.Ending.NEW_MODE in discarded
    np.testing.assert_allclose(fit.pip, mrbma.fit(data, method="exact").pip, atol=0.02)


def test_a_minor_mode_is_not_lost_among_many_learnt_jumps():
    assert random_problems.judge(50217)[1] < random_problems.LIMIT


def test_a_minor_mode_beside_another_minor_one_is_found():
    _, error, converged = random_problems.judge(1619)
    assert converged
    assert error < random_problems.LIMIT


@pytest.mark.parametrize("first", range(0, 84, 21))
def test_random_problems_are_never_wrong_while_converged(first):
    results = [random_problems.judge(seed) for seed in range(first, first + 21)]
    assert [error for _, error, converged in results if converged and error > random_problems.LIMIT] == []
    assert sum(converged for *_, converged in results) >= 19
