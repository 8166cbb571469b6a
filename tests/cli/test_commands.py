"""``mrbma demo``, ``fit`` and ``report`` give what the Python functions give."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shared_files import shared
from shown_fits import AWKWARD_NAMES, awkward

import mrbma
from mrbma.assessment.verdict import warnings_given
from mrbma.io.tables.csv_output import write_csv
from mrbma.io.wide.output import wide_table
from mrbma.reporting import preparation

ALWAYS_WRITTEN = {"summary.csv", "models.csv", "fit.nc", "report.html", "credible_sets.csv", "influence.csv"}
ALWAYS_WRITTEN |= {"p_values.csv", "estimates.csv"}


def files(folder="out"):
    return {path.name for path in Path(folder).iterdir()}


def saved(name):
    return pd.read_csv(f"out/{name}.csv", index_col=0)


def test_demo_finds_the_causes_that_it_planted(run):
    status, out, _ = run("demo --top 3")
    truth, _, table = out.split("\n\n")[:3]
    assert status == 0
    assert {line.split()[0] for line in table.splitlines()[1:]} == {w for w in truth.split() if w[0] == "x"}
    assert "Converged" in out
    assert run("demo --seed 3").out.split("\n\n")[0] != truth


def test_fit_shows_the_data_the_ranking_and_the_verdict(run):
    status, out, _ = run("fit table.csv --model classic --seed 4 --top 3")
    fit = mrbma.fit(mrbma.read("table.csv"), model="classic", seed=4)
    best = fit.summary().iloc[0]
    assert status == 0
    assert "Outcome: cad\nVariants: 100\nExposures (10): x1, x2," in out
    assert f"{best.effect:.3f} ({best.effect_lower:.3f} to {best.effect_upper:.3f})" in out
    for phrase in ("Showing 3 of 10", "still in the fit: v7", fit.verdict, "Seed: 4"):
        assert " ".join(phrase.split()) in " ".join(out.split())
    assert files(".") == {"table.csv"}
    assert f" {np.exp(best.effect):.3f} (" in run("fit table.csv --model classic --seed 4 --odds-ratios").out


def test_fit_on_the_amd_table(run):
    Path("amd.csv").symlink_to(shared("data/amd.csv"))
    out = run("fit amd.csv --model classic --inclusion 0.1 --seed 1").out
    name, pip = out.split("\n\n")[1].splitlines()[1].split()[:2]
    assert (name, float(pip)) == ("LDL.D", pytest.approx(0.5, abs=0.01))
    assert "rs261342 (LIPC)" in out


def test_out_writes_results_in_which_names_stay_text(run, blank_figures):
    data = awkward().data
    write_csv(wide_table(data), "awkward.csv")
    assert run("fit awkward.csv --model classic --out out --title Heading").status == 0
    assert files() == ALWAYS_WRITTEN
    fit = mrbma.load("out/fit.nc")
    assert fit.data.exposures.tolist() == AWKWARD_NAMES
    assert saved("summary").index.tolist() == [name.replace("=", "'=") for name in fit.summary().index]
    np.testing.assert_allclose(saved("summary"), fit.summary())
    np.testing.assert_allclose(saved("models").probability, fit.models(100).probability)
    assert not saved("models").exposures.str.startswith("=", na=False).any()
    assert "<h1>Heading</h1>" in Path("out/report.html").read_text(encoding="utf-8")


def test_prior_and_fitting_options_reach_the_fit(run, studies):
    prior = "--sigma 0.3 --mean 0.1 --min-size 1 --max-size 9 --always x1 x2 --kappa 2 --lam 3"
    fitting = "--method mcmc --tolerance 0.01 --chains 3 --max-steps 50000 --seed 9 --cores 1"
    run(f"fit table.csv --model classic --out out --beta-binomial 2 20 {prior} {fitting}")
    run("fit table.csv --model classic --out out --inclusion 0.2")
    first, second = (study.fit for study in studies)
    assert first.prior == mrbma.Prior(mrbma.BetaBinomial(2, 20), 0.3, 0.1, 1, 9, ("x1", "x2"), 2, 3)
    expected = mrbma.fit(
        first.data,
        first.prior,
        model="classic",
        method="mcmc",
        tolerance=0.01,
        chains=3,
        max_steps=50000,
        seed=9,
    )
    assert first.settings == expected.settings
    assert first.pip.equals(expected.pip)
    assert second.prior == mrbma.Prior(inclusion=0.2)


def test_data_options_reach_the_fit(run, studies):
    ld = (-0.3) ** np.abs(np.subtract.outer(range(100), range(100)))
    np.savetxt("ld.txt", ld)
    out = run(
        "fit table.csv --model classic --out out --ld ld.txt --exposures x1 x3 x8 --drop-variants v7 v9"
    ).out
    data = studies[0].fit.data
    assert "Variants: 98, after dropping 2, with LD" in out
    assert "Left out (7): x2, x4" in out
    assert data.exposures.tolist() == ["x1", "x3", "x8"]
    assert data.ld.loc["v1", "v2"] == pytest.approx(-0.3)
    assert saved("log").loc["v9", "action"] == "dropped"


def test_outcome_and_screening_options_reach_the_fit(run, studies):
    table = pd.read_csv("table.csv").drop(columns="outcome")
    table = table.rename(columns={"beta_outcome": "beta_cad", "se_outcome": "se_cad"})
    table.assign(beta_twin=table.beta_x1, se_twin=0.005).to_csv("twins.csv", index=False)
    assert "--outcome" in run("fit twins.csv --model classic").err
    assert run("fit twins.csv --model classic --outcome cad --out out --screen").err.startswith(
        "warning: Some exposures dup"
    )
    assert studies[0].fit.data.log.trait.tolist() == ["twin"]
    assert (*warnings_given(studies[0]), *studies[0].reading_warnings) == ()
    table.assign(beta_x1=table.beta_x1.mask(table.index == 0)).to_csv("gap.csv", index=False)
    run("fit gap.csv --model classic --outcome cad --out out")
    assert "Dropped for missing values" in studies.pop().reading_warnings[0]

    run(
        "fit table.csv --model classic --out out --standardise --calibrate --error-correlation 0.2 --strength"
    )
    data = mrbma.screen(mrbma.read("table.csv"), standardise=True)
    assert studies[1].fit.data.beta_exposure.equals(mrbma.correct_measurement_error(data, 0.2).beta_exposure)
    np.testing.assert_allclose(saved("strength"), mrbma.instrument_strength(data, 0.2))


def test_an_error_correlation_file_is_matched_by_name_unless_told_otherwise(run):
    data, matrix = mrbma.read("table.csv"), pd.DataFrame(np.eye(11))
    matrix.iloc[0, 1] = matrix.iloc[1, 0] = 0.9
    matrix.set_axis([*"ABCDEFGHIJK"], axis=1).to_csv("letters.csv", index=False)
    matrix.set_axis([*data.exposures, "cad"], axis=1).to_csv("named.csv", index=False)
    command = "fit table.csv --model classic --seed 1 --strength --error-correlation"
    named = run(f"{command} named.csv").out
    assert f" {mrbma.instrument_strength(data, matrix.iloc[:10, :10]).conditional_f['x2']:.1f}\n" in named
    assert named != run(f"{command} 0").out
    assert "add --by-position" in run(f"{command} letters.csv").err
    assert run(f"{command} letters.csv --by-position").out == named


def test_further_analyses_describe_the_pruned_fit_and_do_not_outlive_their_run(run, studies):
    options = "--prune --permutations 49 --scheme shuffle --sensitivity --leave-one-out --ivw --univariable"
    out = run(f"fit table.csv --model classic --seed 3 --out out {options} --strength").out
    fit = mrbma.load("out/fit.nc")
    assert "Pruning dropped 1 of 100" in out
    assert "Null hypothesis: No exposure acts" in out
    assert saved("pruned").index.tolist() == ["v7"]
    assert saved("leave_one_out").index.tolist() == fit.data.variants.tolist()
    assert not saved("summary_before_pruning").equals(saved("summary"))
    np.testing.assert_allclose(
        saved("permutation"), mrbma.permutation_test(fit, 49, scheme="shuffle", seed=3)
    )
    np.testing.assert_allclose(saved("ivw"), mrbma.ivw(fit.data))
    np.testing.assert_allclose(saved("univariable"), mrbma.univariable(fit.data))
    np.testing.assert_allclose(saved("strength"), mrbma.instrument_strength(fit.data))
    assert list(preparation.strength(studies[0].first))[-1].endswith("taken to be uncorrelated.")
    own_prior = saved("sensitivity").query("inclusion == 'Beta(1, 10)' and sigma == '0.5'")
    np.testing.assert_allclose(own_prior.pip[fit.data.exposures], fit.pip)

    further = files() - ALWAYS_WRITTEN
    Path("out/notes.txt").touch()
    assert "renamed to end in .old" in run("fit table.csv --model classic --out out").out
    assert files() == {*ALWAYS_WRITTEN, "notes.txt", *(f"{name}.old" for name in further)}


def test_report_adds_analyses_to_a_saved_fit(run, studies):
    run("fit table.csv --model classic --out out --title First")
    assert run("report out/fit.nc --prune --rule published --title Second --top 5").status == 0
    assert (Path("out/report.html").read_text(), Path("out/fit.html").read_text()) == (
        "First None",
        "Second 5",
    )
    assert "(q " in studies[1].first.pruning.dropped.reason[0]
    run("report out/fit.nc --out new/page.html")
    assert files("new") == {"page.html"}
    assert studies[2].fit.pip.equals(studies[0].fit.pip)


def test_the_default_fit_is_robust_and_is_shown_beside_the_classic_one(run, studies):
    out = run("fit table.csv --seed 4 --tolerance 0.02 --out out").out
    data = mrbma.read("table.csv")
    fit, classic = mrbma.fit(data, tolerance=0.02, seed=4), mrbma.fit(data, model="classic", seed=4)
    name = fit.summary().index[2]
    assert "Model: robust" in out
    p_values = mrbma.p_values(fit).p_value
    np.testing.assert_allclose(saved("p_values").p_value, p_values)
    assert f"{name} {fit.pip[name]:.3f} {p_values[name]:#.2g} {classic.pip[name]:.3f}" in " ".join(
        out.split()
    )
    assert " ".join(fit.verdict.split()) in " ".join(out.split())
    assert files() == {*ALWAYS_WRITTEN, "direct_effects.csv", "rivals.csv", "summary_classic.csv"}
    np.testing.assert_allclose(saved("direct_effects"), fit.direct_effects())
    np.testing.assert_allclose(saved("rivals").probability, fit.rivals().probability)
    np.testing.assert_allclose(saved("summary_classic").pip, classic.summary().pip)
    assert "Model: classic" in run("fit table.csv --method exact").out


def test_calibrate_leaves_the_correction_to_the_robust_model(run, studies):
    command = "fit table.csv --seed 4 --tolerance 0.02 --error-correlation 0.2 --out out"
    run(command)
    assert "corrects for measurement error itself" in run(f"{command} --calibrate").out
    assert studies[1].fit.pip.equals(studies[0].fit.pip)
    assert not studies[1].first.calibrated
    assert "strength.csv" in files()
