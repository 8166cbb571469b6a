"""Public data sets, against pandas and against TwoSampleMR's results."""

import numpy as np
import pandas as pd
import pytest
from shared_files import shared

import mrbma

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")


@pytest.mark.parametrize(
    ("name", "outcome", "shape"),
    [
        ("amd.csv", None, (148, 49)),
        ("amd_example", None, (148, 49)),
        ("lipids32_cad.csv", None, (591, 32)),
        ("lipids_sbp.csv", "SBP", (145, 3)),
        ("lipids_sbp_format_mvmr.csv", None, (145, 3)),
        ("covid_stroke.csv", "las", (30, 4)),
        ("calcium.csv", "fastgluc", (6, 1)),
        ("twosamplemr/mvdat_action2.rds", None, (143, 3)),
    ],
)
def test_whole_analyses_open_and_fit(name, outcome, shape):
    data = mrbma.read(shared(f"data/{name}"), outcome=outcome)
    assert data.beta_exposure.shape == shape
    fit = mrbma.fit(data, mrbma.Prior(max_size=min(2, shape[1])), method="exact", seed=1)
    assert fit.pip.between(0, 1).all()
    assert fit.pip.sum() > 0


def test_calcium_with_its_ld():
    data = mrbma.read(shared("data/calcium.csv"), outcome="fastgluc", ld=shared("data/calcium_ld.csv"))
    x, y = data.whitened()
    assert np.linalg.lstsq(x, y)[0][0] == pytest.approx(2.2446, abs=1e-4)


def test_the_error_correlation():
    path = shared("data/lipids32_cad_correlation.csv")
    expected = pd.read_csv(path, dtype=str).map(float)
    pd.testing.assert_frame_equal(mrbma.read_correlation(path), expected.set_axis(expected.columns))


def test_hard_cases_keep_every_digit():
    for path in shared("cases").glob("*.csv"):
        expected = pd.read_csv(path, dtype=str).iloc[:, 3:].map(float)
        np.testing.assert_array_equal(mrbma.read(path).beta_exposure, expected)


def test_gwas_files():
    vcf = mrbma.read_gwas(shared("data/formats/opengwas.vcf.gz")).set_index("variant")
    assert (len(vcf), vcf["frequency"].count()) == (92, 87)
    assert vcf.loc["rs3094315", ["effect_allele", "beta", "se"]].tolist() == ["A", 0.006, 0.0065]
    path = shared("data/formats/example.regenie")
    np.testing.assert_allclose(
        mrbma.read_gwas(path)[["beta", "se"]], pd.read_csv(path, sep=" ")[["BETA", "SE"]]
    )


@pytest.mark.parametrize("rule", ["infer", "drop"])
def test_twosamplemr_tables(rule):
    folder = shared("data/twosamplemr")
    data = mrbma.harmonise(folder / "mv_exposure_dat.csv", folder / "mv_outcome_dat.csv", palindromes=rule)
    expected = pd.read_csv(shared(f"reference/harmonised_{rule}.csv"), index_col="SNP")
    assert sorted(data.variants) == sorted(expected.index)
    expected, ids = expected.loc[data.variants], data.exposures.str.split("id:").str[1]
    sign = np.sign(data.beta_outcome * expected["outcome_beta"])
    np.testing.assert_allclose(data.beta_exposure.mul(sign, axis=0), expected["beta_" + ids])
    np.testing.assert_allclose(data.beta_outcome * sign, expected["outcome_beta"])
    np.testing.assert_allclose(data.se_exposure, expected["se_" + ids])
    np.testing.assert_allclose(data.se_outcome, expected["outcome_se"])
