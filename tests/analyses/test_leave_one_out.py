from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from analysis_studies import changed, noisy_study
from fitted_studies import DETAILED_PRIOR, classic_fit, noise, robust_fit, shifted
from mediated_studies import mediated_study

import mrbma
from mrbma import DataError, Prior
from mrbma.analyses.deletion import Deletion
from mrbma.analyses.leave_one_out.reweighting import reweighted_pips
from mrbma.analyses.leave_one_out.robust_weights import RobustWeigher
from mrbma.analyses.leave_one_out.weights import Weigher
from mrbma.analyses.robust_draws import RobustDraws
from mrbma.inference.mcmc.settings import Request
from mrbma.inference.robust.sampling import sample_robustly
from mrbma.model.linkage import exposure_linkage
from mrbma.model.robust import robust_design


def by_refitting(data, prior):
    return np.array([classic_fit(data.drop(name), prior, seed=1).pip for name in data.variants])


def weakened(data):
    """With so little signal that the PIPs are undecided, and move with each variant."""
    return changed(data, beta_outcome=data.beta_outcome - 0.2 * data.beta_exposure["x1"])


@pytest.mark.parametrize(
    ("ld", "prior", "method"),
    [(False, Prior(), "exact"), (True, DETAILED_PRIOR, "exact"), (True, Prior(min_size=1), "mcmc")],
)
def test_agrees_with_refitting(ld, prior, method):
    data = weakened(noisy_study(30, ld=ld))
    fit, expected = classic_fit(data, prior, method=method, seed=1), by_refitting(data, prior)
    table = mrbma.leave_one_out(fit)
    assert np.abs(table - expected).max().max() < 0.02
    reweighted = ~table.index.isin(table.refitted)
    assert reweighted.sum() > 15
    assert np.abs(expected - fit.pip.to_numpy())[reweighted].max() > 0.04


def test_options_buy_precision():
    data = weakened(noisy_study(20))
    fit = classic_fit(data, seed=1)
    np.testing.assert_allclose(mrbma.leave_one_out(fit, refit_all=True), by_refitting(data, Prior()))
    rough, fine = (mrbma.leave_one_out(fit, tolerance=each).refitted for each in (0.05, 0.001))
    assert set(rough) < set(fine)


def test_a_change_may_take_up_what_the_fit_leaves_of_the_tolerance():
    fit = classic_fit(weakened(noisy_study(30)), seed=1)
    marginals = replace(fit.arrays.marginals, mcse=np.full(4, 0.005))
    rough = replace(fit, arrays=replace(fit.arrays, marginals=marginals))
    after_exact, after_rough = (reweighted_pips(each, 0.01, 1, False)[1] for each in (fit, rough))
    assert after_exact.sum() < after_rough.sum()
    assert after_rough[after_exact].all()


def one_variant_decides(kind, exposures):
    """Studies in which v1 rules out a model so firmly that no draw holds it."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 1, (100, exposures)), rng.normal(0, 1, 100)
    if kind == "creates a signal":
        x[0, 0], y[0] = 30, 30
    elif kind == "hides a signal":
        y += 0.8 * x[:, 0]
        x[0, 0], y[0] = 60, 0
    elif kind == "tells twins apart":
        x[:, 1] = x[:, 0] + rng.normal(0, 0.01, 100)
        y += x[:, 0]
        x[0, 1] = 25
    elif kind == "hides a pair":
        x[:, 1] = x[:, 0] + rng.normal(0, 0.2, 100)
        y += 6 * (x[:, 0] - x[:, 1])
        x[0, :2], y[0] = (9, -9), 0
    return mrbma.SummaryData(x, y, np.ones(100))


@pytest.mark.parametrize("kind", ["creates a signal", "hides a signal", "tells twins apart", "hides a pair"])
@pytest.mark.parametrize("exposures", [4, 200])
def test_finds_models_that_were_never_drawn(kind, exposures):
    data, prior = one_variant_decides(kind, exposures), Prior(inclusion=1e-3, sigma=2)
    fit = classic_fit(data, prior, tolerance=0.01, seed=1)
    expected = classic_fit(data.drop("v1"), prior, tolerance=0.01, seed=2).pip
    assert (expected - fit.pip).abs().max() > 0.3
    np.testing.assert_allclose(mrbma.leave_one_out(fit).loc["v1"], expected, atol=0.03)


@pytest.mark.parametrize("ld", [False, True])
def test_weights_of_additions_are_those_of_the_larger_models(ld):
    weigher, members = (
        Weigher(Deletion.classic(classic_fit(noisy_study(ld=ld), DETAILED_PRIOR))),
        np.array([1, 3]),
    )
    expected = np.transpose([weigher.of_model(np.append(members, newcomer)) for newcomer in (0, 2)])
    floors = np.array([expected[:, 0].max(), np.inf, expected[:, 1].max(), np.inf])
    ((block, weights),) = weigher.of_additions(members, floors)
    assert block.tolist() == [0, 2]
    np.testing.assert_allclose(weights, expected)


@pytest.mark.parametrize(
    ("effects", "exposures", "method"),
    [((10, -10), 4, "mcmc"), ((10, -10), 101, "exact"), ((4, 0), 101, "mcmc")],
)
def test_finds_a_variant_that_is_unusual_only_in_a_contrast(effects, exposures, method):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (100, exposures))
    x[:, 1] = x[:, 0] + rng.normal(0, 0.15 if effects[1] else 0.01, 100)
    y = x[:, :2] @ effects + rng.normal(0, 1, 100)
    x[0, :2], y[0] = (2, -2), -2 * sum(effects)
    data, prior = mrbma.SummaryData(x, y, np.ones(100)), Prior(inclusion=1e-5, sigma=5, max_size=2)
    fit = classic_fit(data, prior, method=method, seed=1)
    assert fit.pip["x1"] < 0.001
    assert mrbma.leave_one_out(fit).loc["v1", "x1"] > 0.3


def test_only_the_empty_model_is_drawn():
    fit = classic_fit(noise(), Prior(inclusion=1e-9), seed=1)
    assert mrbma.leave_one_out(fit).max().max() < 1e-6


def test_reports_refits_that_do_not_converge():
    with pytest.warns(mrbma.ConvergenceWarning):
        fit = classic_fit(shifted(noise(4), v1=3), method="mcmc", tolerance=1e-6, max_steps=500, seed=1)
    with pytest.warns(mrbma.ConvergenceWarning, match="without 'v1'"):
        assert len(mrbma.leave_one_out(fit, tolerance=1e-6).unconverged) == 4


def test_bad_arguments():
    with pytest.raises(DataError, match="at least 3 variants"):
        mrbma.leave_one_out(classic_fit(noise(2, 1)))
    with pytest.raises(DataError, match="tolerance"):
        mrbma.leave_one_out(classic_fit(noise()), tolerance=0)


def log_evidence(draws, draw, classes, kept):
    """Of the `kept` variants under one draw's unknowns, from their whole covariance matrix."""
    design, nuisance, members = draws.design, draws.nuisance(draw), draws.members[draw]
    members = members[members >= 0]
    x, noise = design.columns[members].T, np.diag(design.variances[classes, np.arange(len(classes))])
    covariance = noise + design.bias.T @ design.bias + x * design.sigma_at(nuisance.scale)[members] ** 2 @ x.T
    covariance = covariance[np.ix_(kept, kept)] * draws.residual_sd[draw] ** 2
    y = (design.outcome - x @ design.mean[members])[kept]
    return -(np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)) / 2


def test_robust_weights_are_ratios_of_evidence_with_the_variants_class_summed_out():
    fit = robust_fit(shifted(noisy_study(30), v3=5), DETAILED_PRIOR)
    draws, variants = RobustDraws(fit, fit.arrays.robustness), np.arange(30)
    concentration, weigher, differences = draws.design.concentration, RobustWeigher(draws, None), []
    for draw in np.linspace(0, len(draws) - 1, 12).astype(int):
        for variant in (2, 9):
            classes, others = draws.classes[draw], np.delete(variants, variant)
            odds = concentration + np.bincount(classes[others], minlength=len(concentration))
            with_it = [
                log_evidence(draws, draw, np.where(variants == variant, kind, classes), variants)
                for kind in range(len(odds))
            ]
            expected = log_evidence(draws, draw, classes, others) - np.logaddexp.reduce(
                with_it + np.log(odds)
            )
            differences.append(weigher.of_draw(draw)[variant] - expected)
    np.testing.assert_allclose(differences, 0, atol=1e-8)


def sampled_without(fit, name):
    """With the fit's own sources. A bias of vast variance takes up all that the variant has to say."""
    design, linkage = robust_design(fit.data, fit.prior), exposure_linkage(fit.data, with_outcome=True)
    direction = linkage.whiten(1e3 * (fit.data.variants == name)) / design.valid_sd
    design = replace(design, bias=np.vstack([design.bias, direction]))
    return sample_robustly(
        design, Request(0.005, 4, None), np.random.default_rng(1), map, False
    ).marginals.pip


@pytest.mark.parametrize("ld", [False, True])
def test_a_robust_fit_agrees_with_sampling_again(ld):
    data = shifted(weakened(noisy_study(50, ld=ld)), v3=8)
    fit = robust_fit(data, tolerance=0.005)
    pips, doubtful = reweighted_pips(fit, 0.03, 1, False)
    table = pd.DataFrame(pips, data.variants, data.exposures)
    shifts = (table[~doubtful] - fit.pip).abs().max(axis=1)
    assert len(shifts) > 15
    assert shifts.max() > 0.03
    for name in shifts.nlargest(3).index:
        np.testing.assert_allclose(table.loc[name], sampled_without(fit, name), atol=0.04)
    assert doubtful.any()


def test_a_robust_fit_from_another_release_is_refitted():
    fit = replace(robust_fit(noise(8, 2)), version="0.1.9")
    table = mrbma.leave_one_out(fit, tolerance=0.05)
    assert len(table.refitted) == 8
    np.testing.assert_allclose(table.loc["v3"], robust_fit(fit.data.drop("v3"), tolerance=0.05).pip)


def test_strong_instruments_that_agree_with_the_rest_are_not_refitted():
    data = mediated_study(1, exposures=20, each=4, selected=False).data
    assert (
        len(
            mrbma.leave_one_out(classic_fit(changed(data, se_exposure=None), seed=1), tolerance=0.05).refitted
        )
        < 12
    )
