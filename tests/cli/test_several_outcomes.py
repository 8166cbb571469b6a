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


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
def test_from_gwas_files_each_outcome_keeps_its_own_table_and_log(run, studies):
    simulated = mrbma.simulate_outcomes(60, 3, 2, 1, 0, correlation=0, seed=1)
    first, second = simulated.datasets.values()

    def write(name, beta, se, alleles=("EA", "NEA")):
        table = pd.DataFrame({"beta": beta, "se": se}).assign(**dict(zip(alleles, "AG", strict=True)))
        table.rename_axis("SNP").to_csv(f"{name}.csv")

    for name, beta in first.beta_exposure.items():
        write(name, beta, 0.001)
    write("y1", first.beta_outcome, first.se_outcome)
    write("y2", second.beta_outcome.drop("v5"), second.se_outcome.drop("v5"), ("A1", "A2"))
    Path("variants.txt").write_text("\n".join(first.variants))
    outcomes = "--outcome y1.csv --outcome a/b=y2.csv --outcome-column a/b:effect_allele=A1"
    result = run(f"harmonise x1.csv x2.csv x3.csv {outcomes} --sample-size a/b=9e4 --variants variants.txt")
    command = result.out.splitlines()[-1].removeprefix("Next: mrbma ")
    assert command == "fit harmonised.y1.csv harmonised.a_b.csv", result.err
    assert run(f"{command} --tolerance 0.05 --seed 1 --out results").status == 0
    fit = studies[0].fit
    assert fit["a/b"].data.beta_outcome.to_dict() == second.beta_outcome.drop("v5").to_dict()
    assert ["v5" in set(fit[name].data.log.variant) for name in ("y1", "a/b")] == [False, True]
    assert ((fit.pip[["y1", "a/b"]] > 0.5).to_numpy() == (simulated.effects != 0)).all(axis=None)
    assert "once for each" in run(f"{command} --outcome y1").err
    assert "each table must name another" in run("fit harmonised.y1.csv harmonised.y1.csv").err
    assert "one outcome" in run("cis x1.csv --outcome y1.csv --outcome y2.csv --panel none").err


@pytest.mark.parametrize("option", ["--prune", "--model classic", "--permutations 100", "--outcome y1"])
def test_what_a_joint_fit_cannot_take_is_refused(run, study, option):
    result = run(f"{COMMAND} {option}")
    assert result.status != 0
    assert option.split()[0].replace("--outcome", "twice") in result.err
