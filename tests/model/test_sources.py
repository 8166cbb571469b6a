"""The mixture that models the true associations, against plain formulas and against known truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import mrbma
from mrbma.model.linkage import exposure_linkage
from mrbma.model.sources import curse, reading
from mrbma.model.sources.error_correlation import read_from_scatter
from mrbma.model.sources.mixture import (
    SIZES,
    SPREADS,
    STRAYING,
    ByComponent,
    expected_scatter,
    log_chance_of_passing,
    memberships,
)
from mrbma.model.sources.reading import Observations, read_associations
from mrbma.model.sources.scatter import new_basis
from mrbma.model.sources.singly import errors_one_by_one
from mrbma.model.true_associations import true_associations

THRESHOLD = curse.z_threshold(5e-8)
AXES = np.array([[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0.8, -0.6]])


def equicorrelated(width, correlation):
    return np.full((width, width), correlation) + (1 - correlation) * np.eye(width)


def chosen_variants(rng, sd, errors, variants=600):
    """The true and the observed z-scores of variants from `AXES` that pass the threshold."""
    true = AXES[rng.integers(len(AXES), size=400 * variants)] * rng.normal(0, sd, (400 * variants, 1))
    z = true + rng.standard_normal(true.shape) @ np.linalg.cholesky(errors).T
    passed = np.flatnonzero(np.abs(z).max(axis=1) > THRESHOLD)[:variants]
    return true[passed], z[passed]


def read(z, errors=None, threshold=THRESHOLD):
    return read_associations(
        Observations(z, np.ones(z.shape), np.ones(len(z)), np.full(len(z), threshold), errors)
    )


def component_covariances(axes, basis):
    signal = basis.backward.T * basis.signal @ basis.backward
    of_sources = [
        size * np.outer(axis, axis) + (straying - 1) * basis.scatter
        for axis in axes
        for size, straying in zip(SIZES, STRAYING, strict=True)
    ]
    return [basis.scatter + own for own in (*of_sources, *(spread * signal for spread in SPREADS))]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([4, 40]))
def test_the_posterior_is_that_of_a_mixture_of_normals(seed, variants):
    rng = np.random.default_rng(seed)
    z, scatter = 3 * rng.standard_t(3, (variants, 5)), np.cov(rng.normal(0, 1.5, (5, 20)))
    basis = new_basis(scatter, z, scatter)
    log_prior = ByComponent(rng.standard_normal((len(AXES), len(SIZES))), rng.standard_normal(len(SPREADS)))
    members = memberships(z, AXES, basis, log_prior)

    covariances = component_covariances(AXES, basis)
    log_density = np.array([multivariate_normal(cov=each).logpdf(z) for each in covariances]).T
    log_weights = log_density + np.append(*log_prior)
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights, axis=1, keepdims=True))
    scatters = np.array([z @ np.linalg.solve(each, scatter) for each in covariances])
    np.testing.assert_allclose(np.append(*members.counts), weights.sum(axis=0), atol=1e-7)
    np.testing.assert_allclose(
        expected_scatter(z, AXES, basis, members), np.einsum("ic,cij->ij", weights, scatters), atol=1e-6
    )


def test_the_chance_of_passing_is_near_that_of_simulated_variants():
    rng, scatter = np.random.default_rng(0), 1.3 * equicorrelated(5, 0.3)
    basis = new_basis(scatter, chosen_variants(rng, 6, equicorrelated(5, 0.3))[1], scatter)
    normal = rng.standard_normal((40_000, 5))
    simulated = np.array(
        [
            np.mean(np.abs(normal @ np.linalg.cholesky(each).T).max(axis=1) > THRESHOLD)
            for each in component_covariances(AXES, basis)
        ]
    )
    stated, is_measured = np.exp(np.append(*log_chance_of_passing(AXES, basis, THRESHOLD))), simulated > 0.002
    assert is_measured.sum() > 30
    np.testing.assert_allclose(stated[is_measured], simulated[is_measured], rtol=0.3)


@pytest.mark.parametrize("is_known", [False, True])
def test_the_axes_and_the_errors_correlation_are_recovered(is_known):
    errors = equicorrelated(5, 0.5)
    found = read(chosen_variants(np.random.default_rng(1), 5, errors)[1], errors if is_known else None)
    main = found.axes[found.chance.sum(axis=0) > 30]
    np.testing.assert_allclose(main[np.abs(main).argmax(axis=1).argsort()], AXES, atol=0.05)
    np.testing.assert_allclose(found.error_correlation.middle, errors, atol=0.17)


@pytest.mark.parametrize("sd", [1.8, 3, 8])
def test_expected_true_associations_are_free_of_the_winners_curse(sd):
    true, z = chosen_variants(np.random.default_rng(2), sd, np.eye(5))
    found = read(z)
    expected = z - found.errors
    assert np.sum(true * expected) / np.sum(expected**2) == pytest.approx(1, abs=0.04)
    assert np.mean((true - expected) ** 2) == pytest.approx(found.doubt.mean(), rel=0.6)
    assert np.mean((true - expected) ** 2) < 0.35 * np.mean((true - z) ** 2)


def test_dense_normal_associations_are_shrunk_as_by_regression():
    rng, signal = np.random.default_rng(3), 4 * equicorrelated(4, 0.8)
    z = rng.multivariate_normal(np.zeros(4), signal + np.eye(4), 2000)
    assert np.std(read(z, np.eye(4), 0).errors - z @ np.linalg.inv(signal + np.eye(4))) < 0.06


def test_a_sample_of_many_variants_serves_for_all(monkeypatch):
    z = chosen_variants(np.random.default_rng(4), 5, np.eye(5), 1500)[1]
    whole = read(z).errors
    monkeypatch.setattr(reading, "MOST_FITTED", 500)
    assert 0 < np.std(read(z).errors - whole) < 0.15


def test_an_imprecise_variant_is_shrunk_by_its_own_errors():
    rng = np.random.default_rng(5)
    true, z = chosen_variants(rng, 8, np.eye(5))
    se = np.where(np.arange(len(z)) % 5 == 0, 6.0, 1.0)[:, None] * np.ones(5)
    x = np.where(se > 1, true + se * rng.standard_normal(z.shape), z)
    data = mrbma.SummaryData(x, rng.standard_normal(len(z)), np.ones(len(z)), se_exposure=se)
    expected = true_associations(data, exposure_linkage(data)).columns.T[::5]
    assert np.sum(true[::5] * expected) / np.sum(expected**2) == pytest.approx(1, abs=0.15)


def test_separate_cohorts_are_ruled_out_only_by_too_little_scatter():
    one_cohort = read_from_scatter(equicorrelated(4, 0.9), 10_000)
    assert np.abs(one_cohort.reach).max() < 0.03
    either = read_from_scatter(3 * equicorrelated(4, 0.5), 10_000)
    np.testing.assert_allclose(either.middle - either.reach, np.eye(4), atol=1e-9)


@pytest.mark.parametrize(
    ("strongest", "selection"),
    [
        (np.append(np.linspace(5.4, 9, 80), np.full(20, 3)), mrbma.Selection(5e-8)),
        (np.linspace(4.42, 6, 100), mrbma.Selection(1e-5)),
        (np.linspace(2, 9, 100), mrbma.Selection(5e-8, in_sample=False)),
    ],
)
def test_the_threshold_is_inferred_from_the_z_scores(strongest, selection):
    assert curse.inferred_selection(strongest) == selection


def test_one_by_one_sparse_associations_keep_their_instruments_and_lose_their_noise():
    rng = np.random.default_rng(0)
    true = np.array([20.0 * (np.arange(2000) < 4), rng.normal(0, 3, 2000)])
    z = true + rng.standard_normal(true.shape)
    sparse, dense = z - errors_one_by_one(z)
    np.testing.assert_allclose(sparse[:4], z[0, :4], rtol=0.01)
    assert sparse[4:].std() < 0.1
    assert dense @ z[1] / (z[1] @ z[1]) == pytest.approx(0.9, abs=0.02)


def test_each_cell_is_shrunk_by_its_own_error():
    rng, signal = np.random.default_rng(6), 9 * equicorrelated(6, 0.9)
    true, se = rng.multivariate_normal(np.zeros(6), signal, 1500), rng.lognormal(0, 0.4, (1500, 6))
    x = true + se * rng.standard_normal(se.shape)
    stated = {"se_exposure": se, "error_correlation": 0, "selection": mrbma.Selection(in_sample=False)}
    data = mrbma.SummaryData(x, rng.standard_normal(len(x)), np.ones(len(x)), **stated)
    expected = true_associations(data, exposure_linkage(data)).columns.T
    oracle = np.array(
        [signal @ np.linalg.solve(signal + np.diag(s**2), row) for s, row in zip(se, x, strict=True)]
    )
    assert np.mean((expected - true) ** 2) < 1.1 * np.mean((oracle - true) ** 2)


@pytest.mark.parametrize("slope", [0.5, 1.2, 2])
@pytest.mark.parametrize("errors", [None, np.eye(2)])
def test_strong_instruments_that_reach_a_mediator_are_not_taken_for_scatter(slope, errors):
    rng, axes = np.random.default_rng(0), np.array([[1, slope], [0, 1]])
    true = np.repeat(axes, 50, axis=0) * rng.uniform(15, 45, (100, 1))
    found = read(true + rng.standard_normal(true.shape), errors)
    main = found.axes[found.chance.sum(axis=0) > 30]
    np.testing.assert_allclose(main[np.argsort(-main[:, 0])], axes / axes.max(axis=1)[:, None], atol=0.02)
    assert found.scatter.diagonal().max() < 1.5


def test_a_few_variants_are_slow_to_show_a_background(monkeypatch):
    def chance_background():
        rng = np.random.default_rng(0)
        true = np.eye(5)[np.arange(20) % 5] * rng.uniform(15, 45, (6, 20, 1))
        found = [read(each + rng.standard_normal(each.shape), np.eye(5)).scatter for each in true]
        return np.mean(np.abs(found - np.eye(5)))

    usual = chance_background()
    monkeypatch.setattr("mrbma.model.sources.scatter.PRIOR_VARIANTS", 0)
    # Against a belief worth thirty variants, twenty keep about a third of their say.
    assert 0.2 < usual / chance_background() < 0.45
