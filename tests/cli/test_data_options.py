"""The options that choose and describe the data, and the files beside a table."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mrbma import DataError
from mrbma.cli import data_options
from mrbma.io.tables.csv_output import write_csv

TRAITS = ["LDL", "HDL", "CAD"]
SNPS = [f"rs{n}" for n in range(12)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=TRAITS).add_prefix("beta_")
    table.assign(se_CAD=1, SNP=SNPS, chr=1, pos=range(1000, 1012)).to_csv("lipids.v2.tsv.gz", index=False)
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+")
    data_options.add_arguments(parser)
    data_options.add_error_correlation(parser)
    return lambda line="": data_options.load(parser.parse_args(["lipids.v2.tsv.gz", *line.split()]))[0]


def test_excluding_and_renaming(load):
    data = load("--exclude HDL --rename LDL=cholesterol CAD=heart")
    assert (list(data.exposures), data.outcome) == (["cholesterol"], "heart")
    with pytest.raises(DataError, match="rename names the exposure 'TG'"):
        load("--rename TG=fat")


def test_files_beside_the_table_are_used_and_can_be_declined(load, capsys):
    pd.DataFrame(1.05 * np.eye(12) - 0.05, SNPS, SNPS).to_csv("lipids.v2.ld.csv")
    pd.DataFrame(0.7 * np.eye(3) + 0.3, TRAITS, TRAITS).to_csv("lipids.v2.error-correlation.csv")
    data = load("--rename CAD=heart LDL=bad --exclude HDL")
    assert data.ld.loc["rs0", "rs1"] == -0.05
    assert data.error_correlation.loc["bad", "heart"] == 0.3
    assert capsys.readouterr().out.count("Using lipids.v2.") == 2
    assert load("--error-correlation 0.1").error_correlation.loc["LDL", "HDL"] == 0.1
    declined = load("--table-only")
    assert (declined.ld, declined.error_correlation) == (None, None)


def test_the_log_beside_the_table_reaches_the_report(load, run, blank_figures):
    rows = [["rs99", "", "dropped", "palindromic, with no frequency"], ["rs1", "=NA", "flipped", "NA"]]
    write_csv(pd.DataFrame(rows, columns=load().log.columns), "lipids.v2_log.csv", index=False)
    assert load().log.to_numpy().tolist() == rows
    assert load("--table-only").log.empty
    assert run("fit lipids.v2.tsv.gz --method exact --independent --out results").status == 0
    assert "1 variant as palindromic" in Path("results/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("content", [b"SNP,beta_LDL\nrs1,0.1\n", b"", b"\xff\xfe\x00"])
def test_another_file_with_the_name_of_a_log_is_left_alone(load, content):
    Path("lipids.v2_log.csv").write_bytes(content)
    assert load().log.empty


def test_crowded_variants_need_the_users_word(load, run):
    refusal = run("fit lipids.v2.tsv.gz --seed 1")
    assert refusal.status == 2
    assert "--independent" in refusal.err
    assert run("fit lipids.v2.tsv.gz --method exact --independent").status == 0
