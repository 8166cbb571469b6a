"""Modes that hold a few percent, and that a short run can miss while its chains agree."""

import numpy as np
import pytest
import random_problems

import mrbma
from mrbma.inference.mcmc import sampler
from mrbma.inference.mcmc.classic import ClassicTarget
from mrbma.inference.mcmc.visits import unshown_probability
from mrbma.inference.scorer import Scorer
from mrbma.inference.search.modes import Modes
from mrbma.inference.search.strategy import climb_at_random, search
from mrbma.model.classic import classic_design
from mrbma.model.padding import padded

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")


def errors(problem, seeds, tolerance):
    """The largest of each fit."""
    _, data, prior = random_problems.problem(problem)
    exact = mrbma.fit(data, prior, method="exact").pip
    options = {"model": "classic", "method": "mcmc", "tolerance": tolerance, "cores": 1}
    return [(mrbma.fit(data, prior, seed=seed, **options).pip - exact).abs().max() for seed in seeds]


@pytest.mark.parametrize(
    ("entries", "steps", "is_shown"),
    [(0, 8000, False), (20, 8000, False), (40, 8000, True), (3, 2_000_000, False), (8, 2_000_000, True)],
)
def test_a_mode_counts_as_error_until_it_has_been_entered_often(entries, steps, is_shown):
    _, data, prior = random_problems.problem(80076)
    modes = Modes(Scorer(classic_design(data, prior)))
    search(modes, np.random.default_rng(0))
    best, minor = modes.models
    members = padded([minor, best] * entries + [best] * (4000 - 2 * entries))[::-1].reshape(4, 1000, -1)
    # By enumeration, the minor mode holds 0.037. The two have no member in common.
    expected = 0 if is_shown else 0.037 * np.isin(np.arange(13), best + minor)
    np.testing.assert_allclose(unshown_probability(modes, members, steps), expected, rtol=0.1)


def test_a_run_waits_for_a_mode_that_it_seldom_enters(monkeypatch):
    assert max(errors(81204, range(4), 0.004)) < 0.012
    monkeypatch.setattr(ClassicTarget, "scores_exactly", False)
    assert max(errors(81204, range(6), 0.004)) > 0.02


def test_a_chain_in_a_minor_mode_can_take_in_the_best_modes_members():
    assert max(errors(80076, range(4), 0.002)) < 0.007


def test_a_seldom_entered_mode_leads_to_those_that_the_search_missed():
    assert max(errors(80977, [1080977], 0.004)) < 0.012


@pytest.mark.parametrize(
    ("problem", "minor"), [(120808, [{5, 8, 11, 16}, {2, 6, 12, 14}]), (140449, [{0, 3, 7}])]
)
def test_random_starts_find_minor_modes_that_nothing_points_to(problem, minor):
    """By enumeration, each of these holds 2% to 4%."""
    modes = Modes(Scorer(classic_design(*random_problems.problem(problem)[1:])))
    rng = np.random.default_rng(0)
    search(modes, rng)
    assert not all(mode in modes.ranked() for mode in minor)
    climb_at_random(modes, rng)
    assert all(mode in modes.ranked() for mode in minor)


def test_a_new_start_does_not_forget_how_slow_the_run_before_it_was(monkeypatch):
    def first_run_is_slow(tallies, per_batch, real=sampler.estimate_pips):
        estimate = real(tallies, per_batch)
        lengths.append(tallies.shape[1] * per_batch)
        return estimate._replace(error=estimate.error * 0 + 0.016) if len(lengths) == 1 else estimate

    lengths = []
    monkeypatch.setattr(sampler, "estimate_pips", first_run_is_slow)
    mrbma.fit(mrbma.simulate(100, 8, 1, seed=1).data, model="classic", method="mcmc", seed=1)
    # It seemed to need 64 times its length.
    assert lengths[0] == lengths[1]
    assert lengths[-1] == pytest.approx(16 * lengths[0], rel=0.15)
