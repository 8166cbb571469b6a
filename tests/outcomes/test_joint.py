"""`fit_jointly` as users meet it."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import mrbma
from mrbma import DataError, SummaryData

ROUGH = {"tolerance": 0.03, "seed": 1}


@cache
def study():
    return mrbma.simulate_outcomes(120, 10, 3, shared=2, distinct=1, residual_correlation=0.5, seed=1)


@cache
def joint():
    return mrbma.fit_jointly(study().datasets, **ROUGH)


def changed(data, **changes):
    parts = {name: getattr(data, name) for name in ("beta_exposure", "beta_outcome", "se_outcome")}
    return SummaryData(**(parts | changes))


def test_it_finds_the_shared_and_the_distinct_causes():
    acts, fit = study().effects != 0, joint()
    pd.testing.assert_frame_equal(fit.pip > 0.5, acts)
    assert (fit.shared() > 0.5).equals(acts.all(axis=1))
    assert (fit.shared(["y1", "y3"]) > 0.5).equals(acts.y1 & acts.y3)
    assert (fit.acts_on_any(["y1", "y2"]) > 0.5).equals(acts.y1 | acts.y2)
    assert fit.shared("y2").to_numpy() == pytest.approx(fit.pip.y2)
    assert fit.residual_correlation.to_numpy() == pytest.approx(0.5 + 0.5 * np.eye(3), abs=0.15)
    assert (fit.overlap > 0.95).all(axis=None)
    assert len(mrbma.credible_sets(fit["y1"])) == 3

    summary = fit.summary().set_index(["exposure", "outcome"])
    truth = study().effects.stack()[summary.index]
    assert ((summary.mace - truth).abs() <= 0.75 * (summary.effect_upper - summary.effect_lower)).all()


def test_neither_the_order_of_the_outcomes_nor_the_cores_change_anything():
    backwards = mrbma.fit_jointly(dict(reversed(study().datasets.items())), cores=1, **ROUGH)
    names = joint().outcomes
    assert list(backwards.outcomes) == list(names[::-1])
    assert backwards.pip[names].equals(joint().pip)
    assert backwards.shared().equals(joint().shared())
    assert backwards.residual_correlation.loc[names, names].equals(joint().residual_correlation)


def test_units_signs_and_the_order_of_rows_and_columns_do_not_matter():
    datasets = dict(study().datasets)
    data = datasets["y2"].select(datasets["y2"].variants[::-1], datasets["y2"].exposures[::-1])
    datasets["y2"] = changed(data, beta_outcome=-40 * data.beta_outcome, se_outcome=40 * data.se_outcome)
    fit = mrbma.fit_jointly(datasets, **ROUGH)
    assert fit.pip.to_numpy() == pytest.approx(joint().pip.to_numpy(), abs=0.08)
    assert fit.residual_correlation.y2.y1 == pytest.approx(-joint().residual_correlation.y2.y1, abs=0.03)


def test_a_weak_effect_gains_as_far_as_its_outcome_shares_other_causes():
    simulated = mrbma.simulate_outcomes(150, 30, 5, 3, 0, correlation=0, seed=2)
    causes, data = simulated.effects.y1[simulated.effects.y1 != 0], simulated.datasets["y1"]
    columns, _ = data.select(exposures=causes.index).whitened()
    noise = np.random.default_rng(0).normal(size=150)
    noise -= columns @ np.linalg.lstsq(columns, noise)[0]

    def pip_of_weak(others):
        scores = columns / np.linalg.norm(columns, axis=0) @ (np.sign(causes) * [3.0, others, others]) + noise
        weak = changed(data, beta_outcome=scores * data.se_outcome)
        together = mrbma.fit_jointly(simulated.datasets | {"y1": weak}, **ROUGH)
        return mrbma.fit(weak, **ROUGH).pip[causes.index[0]], together.pip.y1[causes.index[0]]

    alone, with_related = pip_of_weak(9)
    assert alone + 0.25 < with_related
    assert pip_of_weak(0)[1] < with_related - 0.2


def test_effects_are_drawn_together_only_as_far_as_they_are_alike():
    data = mrbma.simulate_outcomes(150, 8, 1, 0, 0, correlation=0, seed=6).datasets["y1"]
    columns, rng = data.whitened()[0][:, :4], np.random.default_rng(6)
    columns /= np.linalg.norm(columns, axis=0)

    def last_effect(z_scores):
        """Of the fourth exposure on the first outcome, as a z-score."""
        noise = rng.normal(size=(150, 6))
        scores = columns @ z_scores + noise - columns @ np.linalg.lstsq(columns, noise)[0]
        datasets = {
            f"y{k}": changed(data, beta_outcome=own * data.se_outcome) for k, own in enumerate(scores.T)
        }
        effect = mrbma.fit_jointly(datasets, **ROUGH)["y0"].summary().effect["x4"]
        return effect * np.linalg.norm(data.whitened()[0][:, 3])

    alike = np.outer([20, -14, 17, 15], [1, 1, -1, 1, 1, -1]).astype(float)
    unlike = alike * rng.choice([-1, 1], alike.shape) * rng.uniform(0.5, 1.5, alike.shape)
    alike[3, 0] = unlike[3, 0] = 7
    assert last_effect(alike) > 7.5
    assert last_effect(unlike) == pytest.approx(7, abs=0.4)


def test_outcomes_that_share_nothing_get_what_they_would_alone():
    datasets = mrbma.simulate_outcomes(200, 30, 3, 0, 3, seed=3).datasets
    fit = mrbma.fit_jointly(datasets, chains=16, **ROUGH)
    alone = np.column_stack([mrbma.fit(data, **ROUGH).pip for data in datasets.values()])
    assert fit.pip.to_numpy() == pytest.approx(alone, abs=0.1)
    assert fit.residual_correlation.to_numpy() == pytest.approx(np.eye(3), abs=0.2)
    assert fit.overlap.to_numpy() == pytest.approx(np.eye(3), abs=0.25)


def test_a_variant_that_one_outcome_lacks_serves_the_rest_and_each_has_its_own_outliers():
    datasets = dict(study().datasets)
    datasets["y1"] = datasets["y1"].drop(datasets["y1"].variants[:60])
    data = datasets["y2"]
    datasets["y2"] = changed(
        data, beta_outcome=data.beta_outcome + 15 * data.se_outcome * (data.variants == "v7")
    )
    fit = mrbma.fit_jointly(datasets, **ROUGH)
    assert [len(own.data.variants) for own in fit.fits.values()] == [60, 120, 120]
    assert fit["y2"].direct_effects().probability.v7 > 0.99
    assert fit["y3"].direct_effects().probability.v7 < 0.2
    assert (fit.pip[["y2", "y3"]] > 0.5).equals(study().effects[["y2", "y3"]] != 0)
    assert fit.residual_correlation.y1.y3 == pytest.approx(0.5, abs=0.2)


def test_chains_cross_between_a_shared_cause_and_its_twin():
    """By symmetry each has a PIP of a half. No outcome can make that change alone."""
    simulated = mrbma.simulate_outcomes(100, 5, 8, 1, 0, residual_correlation=0.6, seed=4)
    cause = simulated.effects.y1.abs().idxmax()
    with pytest.warns(mrbma.DataWarning):
        datasets = {
            name: changed(data, beta_exposure=data.beta_exposure.assign(twin=-data.beta_exposure[cause]))
            for name, data in simulated.datasets.items()
        }
    fit = mrbma.fit_jointly(datasets, chains=1, **ROUGH)
    assert fit.pip.loc["twin"].to_numpy() == pytest.approx(fit.pip.loc[cause], abs=0.15)


def test_models_that_outgrow_their_room_and_records_that_fill_up():
    simulated = mrbma.simulate_outcomes(12, 40, 2, 1, 0, seed=5)
    with pytest.warns(mrbma.ConvergenceWarning, match="did not converge for 'y1', 'y2'"):
        fit = mrbma.fit_jointly(
            simulated.datasets,
            mrbma.Prior(0.4, sigma=1e-6),
            tolerance=1e-5,
            chains=1,
            max_steps=300_000,
            seed=1,
        )
    # Effects this small change nothing, so the posterior is the prior.
    assert fit.pip.to_numpy() == pytest.approx(0.4, abs=0.06)
    assert fit.verdict.level == "unsound"


def test_convergence_comes_through_arviz():
    report, posterior = joint().convergence(), joint().posterior
    assert report.converged
    assert {"exchange", "redraw"} <= set(report.acceptance.index)
    assert posterior.included.mean(["chain", "draw"]).to_numpy() == pytest.approx(
        joint().pip.to_numpy(), abs=0.08
    )
    mean = az.summary(posterior, var_names="residual_correlation")["mean"].astype(float)
    for value in (mean.iloc[1], report.table.loc["residual_correlation[y1, y3]", "mean"]):
        assert value == pytest.approx(joint().residual_correlation.y1.y3, abs=0.01)


def test_what_ties_the_outcomes_counts_towards_convergence():
    fit = joint()
    assert (fit.convergence().table.status[["sharing", "spread"]] == "ok").all()
    stuck = replace(fit, draws=fit.draws._replace(spread=fit.draws.spread + np.arange(4)[:, None]))
    assert not stuck.converged
    assert "what ties the outcomes" in stuck.convergence_verdict
    assert stuck.convergence().table.status["spread"] == "chains disagree"


@pytest.mark.parametrize("causes", [0, 1])
def test_with_weak_instruments_in_ld_it_calls_the_causes_and_nothing_else(causes):
    """With no cause, the outcomes still share their noise and an outlier."""
    rng, variants = np.random.default_rng(causes), 160
    ld = np.kron(np.eye(variants // 2), [[1, -0.6], [-0.6, 1]])
    root, se = np.linalg.cholesky(ld), np.full((variants, 8), 0.01)
    true = ld @ (rng.normal(0, 0.08, se.shape) * (rng.random(se.shape) < 0.25))
    beta, shared_noise = true + root @ rng.normal(0, se), rng.standard_normal(variants)
    shared_noise[7] = 12
    datasets = {}
    for name, effect in {"a": 0.3, "b": -0.2, "c": 0.25}.items():
        noise = 0.01 * root @ (0.7 * shared_noise + 0.7 * rng.standard_normal(variants))
        datasets[name] = SummaryData(
            beta, causes * effect * true[:, 0] + noise, se[:, 0], se_exposure=se, ld=ld
        )
    fit = mrbma.fit_jointly(datasets, seed=1)
    assert (fit.pip.iloc[:causes] > 0.95).all(axis=None)
    assert (fit.pip.iloc[causes:] < 0.3).all(axis=None)
    if causes:
        effects = fit.summary().query("exposure == 'x1'").effect
        assert effects.to_numpy() == pytest.approx([0.3, -0.2, 0.25], abs=0.06)


def test_it_is_saved_loaded_and_reported_under_any_names(tmp_path, blank_figures):
    names = ["z/<b>one</b>", "Any", "$é$"]
    fit = mrbma.fit_jointly(dict(zip(names, study().datasets.values(), strict=True)), **ROUGH)
    mrbma.save(fit, tmp_path / "fit.nc")
    loaded = mrbma.load(tmp_path / "fit.nc")
    assert list(loaded.outcomes) == names
    assert loaded.summary().equals(fit.summary())
    assert loaded.residual_correlation.equals(fit.residual_correlation)
    assert loaded.posterior.equals(fit.posterior)
    assert {"group", "sharing", "sign", "spread"} <= set(loaded.posterior)
    assert loaded.overview().equals(fit.overview())
    assert repr(loaded) == repr(fit)
    assert "residual_correlation" in az.from_netcdf(tmp_path / "fit.nc").posterior

    page = BeautifulSoup(mrbma.report(loaded, tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert [heading.text for heading in page.select("#outcomes h3")] == names
    assert not page.select("b")
    assert page.select_one("#finding img")
    for cause in study().effects.index[study().effects.all(axis=1)]:
        assert cause in page.select_one(".finding").text
    assert page.select_one(".trust strong").text == fit.verdict.headline


@pytest.mark.parametrize("analysis", ["prune", "sensitivity", "leave_one_out", "permutation_test"])
def test_analyses_that_refit_refuse_one_outcomes_part(analysis):
    with pytest.raises(DataError, match="'y1' was fitted jointly"):
        getattr(mrbma, analysis)(joint()["y1"])


def test_names_that_are_not_outcomes_are_refused():
    with pytest.raises(DataError, match="'y9'"):
        joint()["y9"]
    with pytest.raises(DataError, match="'x1'"):
        joint().shared(["y1", "x1"])
    with pytest.raises(DataError, match=r"joint\[name\]"):
        mrbma.credible_sets(joint())


def flipped(data):
    signs = np.where(data.variants == "v3", -1, 1)
    return changed(
        data, beta_exposure=data.beta_exposure.mul(signs, axis=0), beta_outcome=data.beta_outcome * signs
    )


def restated(_):
    data = study().datasets["y1"].drop("v1")
    return changed(data, beta_outcome=(-3 * data.beta_outcome).round(4), se_outcome=3 * data.se_outcome)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.drop(exposures="x4"), "'y3'.*'y1'.*lacks 'x4'"),
        (
            lambda data: changed(data, beta_exposure=data.beta_exposure.eval("x2 = 2 * x2")),
            "'y1' and 'y3'.*'x2'",
        ),
        (flipped, "'y1' and 'y3' have different effect alleles for 'v3'"),
        (restated, "'y1' and 'y3' are the same outcome"),
        (lambda data: data.beta_exposure, "'y3' must be a SummaryData"),
    ],
)
def test_datasets_that_do_not_go_together_are_named(change, message):
    datasets = study().datasets
    with pytest.raises(DataError, match=message):
        mrbma.fit_jointly(datasets | {"y3": change(datasets["y3"])})


def test_alleles_are_compared_where_the_data_state_them():
    datasets = {
        name: changed(data, annotation=pd.DataFrame({"effect_allele": ["A"] * 119 + [last]}, data.variants))
        for (name, data), last in zip(study().datasets.items(), ["A", "a", "G"], strict=True)
    }
    with pytest.raises(DataError, match="'y1' and 'y3' have different effect alleles for 'v120'"):
        mrbma.fit_jointly(datasets)


@pytest.mark.parametrize("count", [1, 51])
def test_the_number_of_outcomes_is_limited(count):
    with pytest.raises(DataError, match="2 to 50 outcomes"):
        mrbma.fit_jointly(dict.fromkeys(range(count), study().datasets["y1"]))


def test_a_single_fit_does_not_import_the_joint_kernels():
    code = (
        "import sys, mrbma; mrbma.fit(mrbma.simulate(30, 3, 1, seed=1).data, seed=1).verdict; "
        "assert 'kernels.robust' in str(sys.modules) and 'kernels.joint' not in str(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
