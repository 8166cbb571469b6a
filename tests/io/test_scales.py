"""Columns that hold something else than their headers say, and what can stand in for a missing SE."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mrbma import DataError, DataWarning, read, read_correlation, read_gwas

RNG = np.random.default_rng(0)
SE = RNG.uniform(0.02, 0.04, 60)
BETA = SE * RNG.normal(0, 3, 60)
P = 2 * stats.norm.sf(np.abs(BETA / SE))
SITES = pd.DataFrame({"SNP": [f"rs{n + 1}" for n in range(60)], "EA": "A", "NEA": "G"})
WIDE = SITES.assign(beta_X=RNG.normal(0, 0.1, 60), se_X=0.01)


@pytest.mark.parametrize("header", ["P", "LOG10P", "log(P)"])
@pytest.mark.parametrize(
    "factor", [-1 / np.log(10), 1 / np.log(10), -1, 1, -1 / np.log(2), -10 / np.log(10), None]
)
def test_p_on_any_scale(header, factor):
    stored = P if factor is None else factor * np.log(P)
    table = read_gwas(SITES.assign(beta=BETA, se=SE, **{header: stored}))
    np.testing.assert_allclose(table["p"], P)


@pytest.mark.parametrize("base", [10, np.e])
def test_a_logarithm_beside_p_is_used_if_its_base_is_10(base):
    table = read_gwas(SITES.assign(beta=BETA, se=SE, p=P.clip(1e-6), logp=np.log(P) / np.log(base)))
    small = (P < 1e-6) & (base != 10)
    np.testing.assert_allclose(table["neg_log10_p"][~small], -np.log10(P[~small]))


@pytest.mark.parametrize("mark", ",. ")
def test_counts_with_a_mark_between_thousands(mark):
    table = SITES.assign(molecular_trait_id=["A", "a"] * 30, beta=BETA, se=SE, ac="300", an=f"2{mark}000")
    rows = read_gwas(table.rename(columns={"EA": "alt", "NEA": "ref"}), trait="A")
    assert rows[["frequency", "n"]].to_numpy().tolist() == [[0.15, 1000]] * 60


def test_a_logarithm_of_unknown_base_gives_no_se():
    with pytest.raises(DataError, match="no standard error"):
        read_gwas(SITES.assign(beta=BETA, logp=np.log(P)))
    with pytest.raises(DataError, match="find out their base"):
        read_gwas(SITES.assign(beta=BETA, p=np.log(P)))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"beta": np.exp(BETA), "se": SE, "p": P}, "are odds ratios"),
        ({"beta": np.exp(BETA), "se": SE, "log10p": -np.log10(P)}, "are odds ratios"),
        ({"beta": np.exp(BETA), "se": SE}, "are odds ratios"),
        ({"beta": np.exp(BETA), "p": P}, "are odds ratios"),
        ({"beta": np.exp(np.abs(BETA)), "p": P}, "are odds ratios"),
        ({"beta": BETA / SE, "se": SE, "p": P}, "are z-scores"),
        ({"beta": BETA, "se": SE**2, "p": P}, "are variances"),
        ({"beta": BETA * 100, "se": SE, "p": P}, "are on different scales: beta / SE is 100 times"),
        ({"beta": BETA / np.log(10), "se": SE, "log10p": -np.log10(P)}, "are on different scales"),
    ],
)
def test_what_the_numbers_contradict_is_refused(columns, message):
    with pytest.raises(DataError, match=message):
        read_gwas(SITES.assign(**columns))
    with pytest.raises(DataError, match=f"'Y' {message}"):
        read(WIDE.assign(**{f"{role}_Y": values for role, values in columns.items()}))


@pytest.mark.parametrize("rows", [P < 1, P > 0.01, P < 1e-9], ids=["all", "null", "instruments"])
def test_p_under_the_header_of_a_logarithm_shows_without_an_se(rows):
    with pytest.warns(DataWarning, match="headed as logarithms"):
        table = read_gwas(SITES.assign(beta=BETA, LOG10P=P)[rows])
    with pytest.warns(DataWarning, match="headed as logarithms"):
        data = read(WIDE.assign(beta_Y=BETA, log10p_Y=P)[rows])
    np.testing.assert_allclose([table["se"], data.se_outcome], [SE[rows]] * 2)


def test_logarithms_that_are_all_below_1_are_not_taken_for_p():
    table = read_gwas(SITES.assign(beta=BETA, LOG10P=-np.log10(P))[P > 0.1])
    np.testing.assert_allclose(table["se"], SE[P > 0.1])


def test_columns_of_one_gwas_that_contradict_each_other():
    with pytest.raises(DataError, match="logarithms already"):
        read_gwas(SITES.assign(OR=np.abs(BETA), se=SE, p=P))
    with pytest.raises(DataError, match="lost their signs"):
        read_gwas(SITES.assign(beta=np.abs(BETA), se=SE, z=BETA / SE))
    assert len(read_gwas(SITES.assign(beta=BETA, se=SE, z=-BETA / SE))) == 60
    # The large effects of one region's variants are no odds ratios.
    assert len(read_gwas(SITES.assign(beta=1.1 + BETA / 10, se=SE))) == 60


def test_genomic_control_of_the_ses_alone_is_no_other_scale():
    with pytest.warns(DataWarning, match="do not follow"):
        np.testing.assert_allclose(read_gwas(SITES.assign(beta=BETA, se=1.9 * SE, p=P))["se"], 1.9 * SE)


def test_the_se_of_an_odds_ratio_becomes_that_of_its_logarithm():
    table = SITES.assign(OR=np.exp(BETA), p=P)
    np.testing.assert_allclose(read_gwas(table.assign(se=SE))["se"], SE)
    with pytest.warns(DataWarning, match="those of the ratios"):
        np.testing.assert_allclose(read_gwas(table.assign(se=SE * np.exp(BETA)))["se"], SE)


@pytest.mark.parametrize("effect", [{"beta": BETA}, {"OR": np.exp(BETA)}], ids=["beta", "ratio"])
@pytest.mark.parametrize("scale", [np.array, np.exp])
@pytest.mark.parametrize("headers", ["ci_lower ci_upper", "L95 U95", "OR_95L OR_95U", "{},{}", "({}-{})"])
def test_confidence_limits_give_the_se(effect, scale, headers):
    lower, upper = scale(BETA - 1.96 * SE), scale(BETA + 1.96 * SE)
    limits = {"95% CI": list(map(headers.format, lower, upper))}
    if " " in headers:
        limits = dict(zip(headers.split(), (lower, upper), strict=True))
    np.testing.assert_allclose(read_gwas(SITES.assign(**effect, **limits))["se"], SE, rtol=1e-4)


def test_p_shows_the_level_of_the_limits():
    lower, upper = BETA - 1.645 * SE, BETA + 1.645 * SE
    table = read_gwas(SITES.assign(beta=BETA, lower=lower, upper=upper, p=P))
    data = read(WIDE.assign(beta_Y=BETA, lower_Y=lower, upper_Y=upper, p_Y=P))
    np.testing.assert_allclose([table["se"], data.se_outcome], [SE, SE], rtol=1e-3)


def test_an_n_that_counts_studies_is_not_a_sample_size():
    with pytest.warns(DataWarning, match="too small to count people"):
        assert "n" not in read_gwas(SITES.assign(beta=BETA / 5, se=SE / 5, N=RNG.integers(30, 80, 60)))
    with pytest.warns(DataWarning, match="too small to count people"):
        assert "n" not in read_gwas(SITES.assign(beta=BETA, se=SE, n_total=8))
    assert read_gwas(SITES.assign(beta=BETA * 5, se=SE * 5, N=73))["n"].eq(73).all()


def test_numbers_as_r_writes_round_ones(tmp_path):
    (tmp_path / "a.vcf").write_text(
        "##SAMPLE=<ID=t,TotalControls=2.5e+05,TotalCases=1e+05>\n"
        + "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT t\n1 1e+05 . G A . . . ES:SE 1:1\n".replace(
            " ", "\t"
        )
    )
    table = read_gwas(tmp_path / "a.vcf", variants=["1:1e+05:G:A"])
    assert table.loc[0, ["position", "n", "n_cases"]].tolist() == [100_000, 350_000, 100_000]


def test_zeros_that_were_filled_in_are_missing():
    filled = np.where(np.arange(60) < 12, 0, BETA.round(5))
    for table in (WIDE.assign(beta_Y=filled, se_Y=SE), WIDE.assign(beta_Y=BETA, se_Y=SE, beta_X=filled)):
        with pytest.warns(DataWarning) as caught:
            assert list(read(table).variants) == SITES["SNP"][12:].tolist()
        assert "zeros count as missing" in str(caught[0].message)
    with pytest.warns(DataWarning, match="zeros count as missing"):
        assert read_gwas(SITES.assign(beta=filled, se=SE))["beta"].isna().sum() == 12
    with pytest.raises(DataError, match="Most betas of 'Y' are exactly 0"):
        read(WIDE.assign(beta_Y=np.where(np.arange(60) < 31, 0, BETA), se_Y=SE))


@pytest.mark.parametrize("digits", [2, 3, 4])
def test_zeros_from_rounding_are_kept(digits):
    rng = np.random.default_rng(digits)
    beta = rng.normal(0, 0.004, (2, 3000)).round(digits)
    logs = np.log(np.exp(rng.normal(0, 0.004, 3000)).round(digits))
    table = pd.DataFrame({"a": beta[0], "b": logs, "beta_outcome": beta[1], "se_outcome": 0.004})
    assert len(read(table).variants) == 3000


def test_labels_that_differ_only_in_case_are_matched():
    names = ["y", "z", "x"]
    matrix = pd.DataFrame([[1, 0.1, 0.2], [0.1, 1, 0.5], [0.2, 0.5, 1]], ["Y", "Z", "X"], names)
    table = WIDE.assign(beta_Z=BETA[::-1], se_Z=0.01, beta_Y=BETA, se_Y=SE)
    data = read(table, error_correlation=read_correlation(matrix))
    assert data.error_correlation.loc["X"].to_dict() == {"X": 1, "Z": 0.5, "Y": 0.2}
