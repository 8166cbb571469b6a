"""Correlation matrices, and LD given to `read` and `harmonise`."""

import numpy as np
import pandas as pd
import pytest
from made_up_gwas import logged, on_other_strand, study, swapped

from mrbma import DataError, DataWarning, harmonise, read, read_correlation

EXPOSURES, OUTCOME = study(7)
NAMES = OUTCOME["variant"].tolist()
LABELS = (OUTCOME["variant"] + "_" + OUTCOME["effect_allele"] + "_" + OUTCOME["other_allele"]).tolist()
LD = np.corrcoef(np.random.default_rng(0).normal(size=(7, 30)))
WIDE = pd.DataFrame(
    {"SNP": NAMES, "beta_outcome": OUTCOME["beta"], "se_outcome": 0.02}
    | {name: table["beta"] for name, table in EXPOSURES.items()}
)


def labelled(matrix, labels):
    return pd.DataFrame(matrix, labels, labels)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a,b\n1,-0.5\n-0.5,1\n", ["a", "b"]),
        (",a,b\nb,-0.5,1\na,1,-0.5\n", ["a", "b"]),
        ('"a" "b"\n"a" 1 -0.5\n"b" -0.5 1\n', ["a", "b"]),
        ("SNP,V1,V2\na,1,-0.5\nb,-0.5,1\n", ["a", "b"]),
        ("V1;V2\n1;-0,5\n-0,5;1\n", [0, 1]),
        (",0,1\n0,1,-0.5\n1,-0.5,1\n", [0, 1]),
        ("1\t-0.5\n-0.5\t1\n", [0, 1]),
        ("1 -0.5 \n-0.5 1 \n", [0, 1]),
    ],
)
def test_matrix_files(text, labels, tmp_path):
    (tmp_path / "m").write_text(text)
    matrix = read_correlation(tmp_path / "m")
    assert matrix.to_numpy().tolist() == [[1, -0.5], [-0.5, 1]]
    assert list(matrix.index) == list(matrix.columns) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,0.5,0.2\n0.5,1,0.1\n", "must be square"),
        ("a,b\n1,0.5\n0.5,NA\n", "row 2, column 2"),
        ("a,b,c\n1,0.5,0.2\nhigh,1,0.1\n0.2,0.1,1\n", "row 2, column 1"),
        (",a,b\na,1,0.5\nc,0.5,1\n", "lacks 'b'"),
    ],
)
def test_faulty_matrix_files(text, message, tmp_path):
    (tmp_path / "m").write_text(text)
    with pytest.raises(DataError, match=message):
        read_correlation(tmp_path / "m")


def test_ld_in_another_order_is_matched_by_label():
    np.testing.assert_allclose(read(WIDE, ld=labelled(LD, NAMES).iloc[::-1, ::-1]).ld, LD)


def test_unlabelled_ld_follows_the_rows_through_a_drop():
    with pytest.warns(DataWarning, match="rs1"):
        data = read(WIDE.assign(HDL=WIDE["HDL"].mask(WIDE.index == 0)), ld=LD)
    np.testing.assert_allclose(data.ld, LD[1:, 1:])


@pytest.mark.parametrize("ld", [np.eye(3), labelled(np.eye(3), list(EXPOSURES))])
def test_the_exposures_correlation_is_refused_as_ld(ld):
    with pytest.raises(DataError, match="not between exposures"):
        read(WIDE, ld=ld)


def test_seven_variants_in_perfect_ld_are_named():
    with pytest.raises(DataError, match=r"'rs1', .*'rs7' are in perfect LD"):
        read(WIDE, ld=np.ones((7, 7)))


def test_harmonise_re_signs_ld():
    rows = OUTCOME.index.isin([1, 2, 6])
    exposures = EXPOSURES | {"LDL": swapped(EXPOSURES["LDL"], rows)}
    data = harmonise(exposures, OUTCOME, variants=NAMES, ld=labelled(LD, LABELS).iloc[::-1, ::-1])
    # The generalised least-squares products do not depend on the coding, if LD is signed rightly.
    beta = np.column_stack([table["beta"] for table in EXPOSURES.values()])
    found = data.beta_exposure.T @ np.linalg.solve(data.ld, data.beta_outcome)
    np.testing.assert_allclose(found, beta.T @ np.linalg.solve(LD, OUTCOME["beta"]))
    assert list(logged(data, "flipped").query("trait == 'ld'").index) == ["rs2", "rs3", "rs7"]


def test_r_squared_is_flagged_even_after_re_signing():
    with pytest.warns(DataWarning, match="r²"):
        read(WIDE, ld=LD**2)
    exposures = {"LDL": swapped(EXPOSURES["LDL"], OUTCOME.index < 2)}
    with pytest.warns(DataWarning, match="r²"):
        harmonise(exposures, OUTCOME, variants=NAMES, ld=labelled(LD**2, LABELS))


def test_variants_that_ld_cannot_vouch_for_are_dropped():
    labels = ["rs99_A_G", "rs2_C_A", *LABELS[2:]]
    outcome = on_other_strand(OUTCOME, OUTCOME.index == 2)
    with pytest.warns(DataWarning, match="'rs1', 'rs2', 'rs3'"):
        data = harmonise(EXPOSURES, outcome, variants=NAMES, ld=labelled(LD, labels))
    reasons = logged(data, "dropped")["reason"]
    assert "not in the LD" in reasons["rs1"]
    assert "do not match" in reasons["rs2"]
    assert "strand" in reasons["rs3"]
    np.testing.assert_allclose(data.ld.loc[NAMES[3:], NAMES[3:]], LD[3:, 3:])


def test_ld_without_alleles_is_refused_where_the_exposures_differ():
    with pytest.warns(DataWarning, match="names no alleles"):
        np.testing.assert_allclose(harmonise(EXPOSURES, OUTCOME, variants=NAMES, ld=LD).ld, LD)
    exposures = EXPOSURES | {"TG": swapped(EXPOSURES["TG"], OUTCOME.index < 2)}
    with pytest.raises(DataError, match="rs123_A_G"):
        harmonise(exposures, OUTCOME, variants=NAMES, ld=labelled(LD, NAMES))
