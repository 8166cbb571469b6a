from pathlib import Path

import pandas as pd
import pytest

import mrbma

COMMAND = "fit several.csv --outcome y1 --outcome y2 --tolerance 0.03 --seed 1"


@pytest.fixture
def study(run):
    """Writes a table of three outcomes, in which y2 lacks the variant v5."""
    simulated = mrbma.simulate_outcomes(100, 6, 3, 1, 1, seed=1)
    table = simulated.datasets["y1"].beta_exposure.add_prefix("beta_")
    for name, data in simulated.datasets.items():
        table[f"beta_{name}"], table[f"se_{name}"] = data.beta_outcome, data.se_outcome
    table["beta_y2"] = table.beta_y2.drop("v5")
    table.to_csv("several.csv")
    return simulated


def test_two_outcomes_give_one_fit_its_tables_and_one_report(run, study, blank_figures):
    result = run(f"{COMMAND} --exclude y3 --rename y2=stroke --drop-variants v5 v6 --screen --out results")
    assert result.status == 0, result.err
    fit = mrbma.load("results/fit.nc")
    assert {name: len(own.data.variants) for name, own in fit.fits.items()} == {"y1": 98, "stroke": 98}
    pip = pd.read_csv("results/pip.csv", index_col="exposure")
    assert pip.to_numpy() == pytest.approx(fit.pip.to_numpy())
    assert ((pip > 0.5).to_numpy() == (study.effects[["y1", "y2"]] != 0)).all(axis=None)
    assert list(pd.read_csv("results/summary.csv").columns) == list(fit.summary().columns)
    assert f"{fit.shared().idxmax()} is very probably a cause of each of y1 and stroke" in result.out
    assert fit.verdict.headline in result.out

    assert run("report results/fit.nc").status == 0
    assert "Shared and distinct causes" in Path("results/fit.html").read_text("utf-8")
    assert "--sensitivity" in run("report results/fit.nc --sensitivity").err


@pytest.mark.parametrize("option", ["--prune", "--model classic", "--permutations 100", "--outcome y1"])
def test_what_a_joint_fit_cannot_take_is_refused(run, study, option):
    result = run(f"{COMMAND} {option}")
    assert result.status != 0
    assert option.split()[0].replace("--outcome", "twice") in result.err
