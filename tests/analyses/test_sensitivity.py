from dataclasses import replace

import numpy as np
import pytest
from analysis_studies import changed, noisy_study
from fitted_studies import DETAILED_PRIOR, classic_fit, robust_fit

import mrbma
from mrbma import BetaBinomial, DataError, Prior

pytestmark = pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")


@pytest.fixture(scope="module")
def fit():
    return classic_fit(noisy_study(ld=True))


def assert_column_is_fit(table, point, data, prior):
    expected = classic_fit(data, prior).summary().loc[table.index]
    for quantity in ("pip", "mace"):
        np.testing.assert_allclose(table[quantity][point], expected[quantity], atol=1e-12)


@pytest.mark.parametrize("prior", [Prior(), DETAILED_PRIOR])
def test_each_point_is_the_fit_under_that_prior(fit, prior):
    inclusions = {0.05: 0.05, "Beta(2, 3)": BetaBinomial(2, 3), "set 3": [0.1, 0.2, 0.3, 0.4]}
    table = mrbma.sensitivity(classic_fit(fit.data, prior), inclusion=inclusions.values(), sigma=[1, 0.1])
    assert table["pip"].columns.tolist() == [(label, sigma) for label in inclusions for sigma in (1, 0.1)]
    for label, sigma in table["pip"]:
        expected = replace(prior, inclusion=inclusions[label], sigma=sigma)
        assert_column_is_fit(table, (label, sigma), fit.data, expected)
    assert table["pip"].loc["x3"].nunique() == 6


def test_ranking_sums_up_the_grid():
    study = mrbma.simulate(100, 12, 2, seed=2)
    table = mrbma.sensitivity(classic_fit(study.data), sigma=[0.01, 0.5, 5])
    assert table["min_pip"].is_monotonic_decreasing
    assert table["min_pip"].tolist() == table["pip"].min(axis=1).tolist()
    assert table["max_pip"].tolist() == table["pip"].max(axis=1).tolist()
    assert table["worst_rank"].tolist() == table["pip"].rank(ascending=False).max(axis=1).tolist()
    assert set(table.index[:2]) == set(study.effects[study.effects != 0].index)
    assert "min_pip" in repr(table).splitlines()[0]


@pytest.mark.parametrize(
    ("prior", "corner", "changes"),
    [
        (Prior(), ("Beta(1, 1)", 2.0), {"inclusion": BetaBinomial(1, 1), "sigma": 2}),
        (Prior(always="x4"), ("Beta(1, 30)", 0.125), {"inclusion": BetaBinomial(1, 30), "sigma": 0.125}),
        (Prior(inclusion=0.5, sigma=0.2), (0.8, 0.05), {"inclusion": 0.8, "sigma": 0.05}),
        (
            Prior(inclusion=[0.5, 0.2, 0.5, 0.2], sigma=[1, 2, 3, 4]),
            ("odds × 4", "× 0.25"),
            {"inclusion": [0.8, 0.5, 0.8, 0.5], "sigma": [0.25, 0.5, 0.75, 1]},
        ),
    ],
)
def test_default_grid_surrounds_the_fit(fit, prior, corner, changes):
    table = mrbma.sensitivity(classic_fit(fit.data, prior))
    assert table["pip"].shape == (4, 12)
    assert_column_is_fit(table, table["pip"].columns[5], fit.data, prior)
    assert_column_is_fit(table, corner, fit.data, replace(prior, **changes))


def test_values_by_name_are_one_point(fit):
    table = mrbma.sensitivity(fit, inclusion=0.3, sigma=DETAILED_PRIOR.sigma)
    assert_column_is_fit(table, (0.3, "set 1"), fit.data, Prior(0.3, DETAILED_PRIOR.sigma))


def test_faults_of_refits_are_reported(fit):
    with pytest.warns(mrbma.ConvergenceWarning):
        short = classic_fit(fit.data, method="mcmc", tolerance=1e-6, max_steps=500, seed=1)
    with pytest.warns(mrbma.ConvergenceWarning, match=r"\(0.3, 0.5\)"):
        assert mrbma.sensitivity(short, inclusion=0.3, sigma=0.5).unconverged == [(0.3, 0.5)]
    capped = classic_fit(fit.data, Prior(inclusion=0.01, max_size=2))
    with pytest.warns(mrbma.DataWarning, match=r"of '\(0.9, 0.5\)', .* max_size=2"):
        mrbma.sensitivity(capped, inclusion=[0.01, 0.9], sigma=0.5)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"inclusion": []}, "inclusion is empty"),
        ({"inclusion": [0.1, 1]}, "inclusion must be strictly between"),
        ({"sigma": [0.5, 0.5]}, "sigma lists 0.5 twice"),
        ({"sigma": "wide"}, "sigma must be a number"),
        ({"sigma": [{"x1": 1}]}, "lacks 'x2'"),
    ],
)
def test_bad_grids(fit, grid, message):
    with pytest.raises(DataError, match=message):
        mrbma.sensitivity(fit, **grid)


def in_other_units(data):
    return changed(data, beta_outcome=1000 * data.beta_outcome, se_outcome=1000 * data.se_outcome)


def test_the_default_grid_reaches_a_prior_that_suits_the_units():
    data = noisy_study()
    own, other = (
        mrbma.sensitivity(classic_fit(each))["pip"]["Beta(1, 4)"] for each in (data, in_other_units(data))
    )
    assert other.loc["x1", [0.125, 0.5, 2.0]].max() < 0.5 < other.loc["x1", "unit-free"]
    np.testing.assert_allclose(other["unit-free"].sort_index(), own["unit-free"].sort_index())


def test_the_grid_around_a_learned_sigma_is_free_of_units():
    data = noisy_study()
    fits = robust_fit(data), robust_fit(in_other_units(data))
    own, other = (mrbma.sensitivity(fit, inclusion=[None])["pip"]["Beta(1, 4)"].sort_index() for fit in fits)
    assert own.columns.tolist() == ["small", "learned", "× 4"]
    assert own["learned"].equals(fits[0].pip.rename("learned"))
    assert own["small"].drop("x1").sum() > 2 * own["× 4"].drop("x1").sum()
    np.testing.assert_allclose(own, other, atol=0.08)


def test_a_robust_fit_with_a_stated_sigma_is_compared_with_a_learned_one():
    table = mrbma.sensitivity(robust_fit(noisy_study(), Prior(sigma=0.4)), inclusion=0.2)
    assert table["pip"][0.2].columns.tolist() == [0.1, 0.4, 1.6, "learned"]


def test_the_default_grid_reaches_a_small_effect_beside_a_large_one():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.standard_normal((200, 5)))[0]
    data = mrbma.SummaryData(basis[:, :4], basis @ [300, 3.3, 0, 0, 200**0.5], np.ones(200))
    pips = mrbma.sensitivity(robust_fit(data), inclusion=0.2)["pip"][0.2]
    assert pips.loc["x2", "learned"] < 0.5 < 0.8 < pips.loc["x2", "small"]
    assert pips.loc["x1"].min() > 0.9


def test_refits_can_have_their_own_tolerance():
    data = noisy_study()
    table = mrbma.sensitivity(robust_fit(data, tolerance=0.1), inclusion=0.5, sigma=0.1, tolerance=0.005)
    expected = robust_fit(data, Prior(0.5, sigma=0.1), tolerance=0.005).pip
    np.testing.assert_allclose(table["pip"][0.5, 0.1][data.exposures], expected)


def test_robust_refits_that_share_a_design_and_threads_are_those_of_fit():
    data = noisy_study(ld=True)
    fit = robust_fit(data, DETAILED_PRIOR)
    table = mrbma.sensitivity(fit, inclusion=0.3, sigma=[None, 0.2], cores=2)
    for label, sigma in [("learned", None), (0.2, 0.2)]:
        expected = robust_fit(data, replace(DETAILED_PRIOR, inclusion=0.3, sigma=sigma)).pip
        np.testing.assert_allclose(table["pip"][0.3, label][data.exposures], expected)
    with pytest.raises(DataError, match="too far from the prior's"):
        mrbma.sensitivity(fit, inclusion=0.3, sigma=1e20)


def test_refits_that_share_a_search_find_a_pair_that_acts_only_together():
    """The fit's own prior is too narrow for the pair's large effects, so none of its draws holds it."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (100, 150))
    x[:, 1] = x[:, 0] + rng.normal(0, 0.02, 100)
    data = mrbma.SummaryData(x, 80 * (x[:, 0] - x[:, 1]) + rng.normal(0, 1, 100), np.ones(100))
    fit = robust_fit(data, Prior(1e-4, sigma=0.1))
    pips = mrbma.sensitivity(fit, inclusion=1e-4, sigma=[0.2, 80])["pip"][1e-4].loc[["x1", "x2"]]
    assert max(fit.pip[["x1", "x2"]].max(), pips[0.2].max()) < 0.01
    assert pips[80].min() > 0.95
