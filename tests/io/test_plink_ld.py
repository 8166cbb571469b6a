"""LD as PLINK writes it: tables of pairs, and matrices without labels."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mrbma import DataError, DataWarning, read

RNG = np.random.default_rng(0)
# Copies of allele A at four variants whose other allele is G.
DOSES = RNG.binomial(1, 0.5, (60, 1)) * [1, 1, 0, 1] + RNG.binomial(1, 0.4, (60, 4))
LD = np.corrcoef(DOSES.T)
TABLE = pd.DataFrame(
    {"SNP": ["rs1", "rs2", "rs3", "rs4"], "chr": 1, "pos": [100, 200, 300, 400], "EA": "A", "OA": "G"}
)
TABLE = TABLE.assign(x=[0.1, -0.2, 0.3, 0.1], beta_outcome=[0.3, 0.1, -0.1, 0.2], se_outcome=0.1)
COUNTED = "AGGA"
OTHER = {"A": "G", "G": "A"}


def pairs(header, row):
    """A row for each pair, with r between the alleles in `COUNTED`."""
    counted = np.where(np.array(list(COUNTED)) == "A", DOSES, 2 - DOSES)
    r = np.corrcoef(counted.T)
    rows = [row(i + 1, j + 1, COUNTED[i], COUNTED[j], r[i, j]) for i, j in combinations(range(4), 2)]
    return "\n".join([header, *rows])


def in_phase(i, j, a, b, r):
    b = b if r > 0 else OTHER[b]
    return f"  1 {i}00  rs{i}  1 {j}00  rs{j}  {a}{b}/{OTHER[a]}{OTHER[b]} {r} "


PHASED = pairs(" CHR_A BP_A SNP_A CHR_B BP_B SNP_B PHASE R ", in_phase)
MAJOR = pairs(
    "#CHROM_A\tPOS_A\tID_A\tMAJ_A\tCHROM_B\tPOS_B\tID_B\tMAJ_B\tUNPHASED_R",
    lambda i, j, a, b, r: f"1\t{i}00\trs{i}\t{a}\t1\t{j}00\trs{j}\t{b}\t{r}",
)
REFERENCE = pairs(
    "#ID_A\tREF_A\tALT_A\tID_B\tREF_B\tALT_B\tPHASED_R",
    lambda i, j, a, b, r: f"rs{i}\t{a}\t{OTHER[a]}\trs{j}\t{b}\t{OTHER[b]}\t{r}",
)


@pytest.fixture
def ld_of(tmp_path):
    def ld_of(text, table=TABLE):
        (tmp_path / "plink.ld").write_text(text)
        return read(table, ld=tmp_path / "plink.ld").ld.sort_index().sort_index(axis=1)

    return ld_of


@pytest.mark.parametrize("text", [PHASED, MAJOR, REFERENCE], ids=["phase", "major", "reference"])
def test_pairs_are_signed_for_the_effect_alleles(text, ld_of):
    np.testing.assert_allclose(ld_of(text, TABLE[::-1]), LD)
    np.testing.assert_allclose(ld_of(text, TABLE[1:]), LD[1:, 1:])


def test_what_a_table_leaves_unsaid_is_named(ld_of):
    with pytest.warns(DataWarning) as caught:
        ld = ld_of("CHR_A BP_A SNP_A CHR_B BP_B SNP_B R\n1 100 rs1 1 200 rs2 0.6\n1 200 rs2 1 300 rs3 -0.5\n")
    assert ld.to_numpy().tolist() == [[1, 0.6, 0, 0], [0.6, 1, -0.5, 0], [0, -0.5, 1, 0], [0, 0, 0, 1]]
    for words, warning in zip(
        ["which alleles", "leaves out 1 pairs", "no partner for 'rs4'"], caught, strict=True
    ):
        assert words in str(warning.message)


def test_squared_correlations_are_refused(ld_of):
    with pytest.raises(DataError, match="r² will not do"):
        ld_of(MAJOR.replace("UNPHASED_R", "UNPHASED_R2"))


def test_a_matrix_without_labels_needs_its_order_confirmed(ld_of, tmp_path):
    text = "\n".join("\t".join(map(str, row)) for row in LD)
    np.testing.assert_allclose(ld_of(text), LD)
    for table in (TABLE[::-1], TABLE.drop(columns="pos")):
        with pytest.raises(DataError, match="nothing confirms that it is in the order"):
            ld_of(text, table)
    (tmp_path / "plink.ld.vars").write_text("rs1\nrs2\nrs3\nrs4\n")
    np.testing.assert_allclose(ld_of(text, TABLE[::-1]), LD)


def test_either_allele_column_of_plink_2_will_do(ld_of):
    minor = pairs(
        "#ID_A\tNONMAJ_A\tID_B\tNONMAJ_B\tUNPHASED_R",
        lambda i, j, a, b, r: f"rs{i}\t{OTHER[a]}\trs{j}\t{OTHER[b]}\t{r}",
    )
    np.testing.assert_allclose(ld_of(minor), LD)


@pytest.mark.parametrize("ref_based", [False, True])
def test_the_log_says_which_alleles_plink_2_signed_for(ref_based, ld_of, tmp_path):
    ours, others = ("REF", "MAJ") if ref_based else ("MAJ", "REF")
    text = pairs(
        f"#ID_A\t{ours}_A\t{others}_A\tID_B\t{ours}_B\t{others}_B\tUNPHASED_R",
        lambda i, j, a, b, r: f"rs{i}\t{a}\tA\trs{j}\t{b}\tA\t{r}",
    )
    with pytest.raises(DataError, match="signs could be for either"):
        ld_of(text)
    (tmp_path / "plink.log").write_text(f"Options in effect:\n  --r-unphased {'ref-based' * ref_based}\n")
    np.testing.assert_allclose(ld_of(text), LD)
    with pytest.raises(DataError, match="does not name the alleles"):
        ld_of(MAJOR if ref_based else REFERENCE)


def test_signs_for_unnamed_alleles_are_not_taken_for_the_effect_alleles(ld_of, tmp_path):
    square = "\n".join("\t".join(map(str, row)) for row in LD)
    (tmp_path / "a.unphased.vcor1").write_text(square)
    with pytest.raises(DataError, match="signs are for the major alleles"):
        read(TABLE, ld=tmp_path / "a.unphased.vcor1")
    np.testing.assert_allclose(ld_of(square, TABLE.assign(eaf=0.8)), LD)
    listed = pairs("SNP_A SNP_B R", lambda i, j, a, b, r: f"rs{i} rs{j} {r}")
    for text in (square, listed):
        with (
            pytest.raises(DataError, match="'rs2' is the major one"),
            warnings.catch_warnings(action="ignore"),
        ):
            ld_of(text, TABLE.assign(eaf=[0.2, 0.8, 0.1, 0.3]))


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
def test_signs_that_the_log_shows_to_be_the_minor_alleles_need_frequencies(ld_of, tmp_path):
    square = "\n".join("\t".join(map(str, row)) for row in LD)
    (tmp_path / "plink.log").write_text("Options in effect:\n  --bfile panel\n  --r\n")
    for text in (square, pairs("SNP_A SNP_B R", lambda i, j, a, b, r: f"rs{i} rs{j} {r}")):
        with pytest.raises(DataError, match="no frequencies to say which"):
            ld_of(text)
    np.testing.assert_allclose(ld_of(square, TABLE.assign(eaf=0.2)), LD)
    (tmp_path / "plink.log").write_text("Options in effect:\n  --a1-allele effect.txt\n  --r square\n")
    np.testing.assert_allclose(ld_of(square), LD)


def test_pairs_in_phase_are_not_suspected_of_being_squares(ld_of):
    table = pd.concat([TABLE.assign(SNP=TABLE["SNP"] + end, pos=TABLE["pos"] + int(end)) for end in "123"])
    rows = [f"{a} {b} AG/GA 0.01" for a, b in combinations(table["SNP"], 2)]
    with warnings.catch_warnings(action="error"):
        assert ld_of("\n".join(["SNP_A SNP_B PHASE R", *rows]), table).loc["rs11", "rs21"] == -0.01


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
def test_variants_that_share_a_name_are_told_apart_or_named(ld_of):
    twin = "\n".join(f"rs2\tG\tT\trs{j}\tA\tG\t0.05" for j in (1, 4))
    np.testing.assert_allclose(ld_of(f"{REFERENCE}\n{twin}"), LD)
    with pytest.raises(DataError, match="repeats a name among 'rs1', 'rs2'"):
        ld_of(f"{MAJOR}\n1\t100\trs1\tA\t1\t200\trs2\tG\t0.05")
    # Its correlations are those of G against both other alleles.
    assert list(ld_of(REFERENCE.replace("rs2\tG\tA", "rs2\tG\tA,T"))) == ["rs1", "rs3", "rs4"]
    matrix = "RS1_A_G,rs2_T_G,rs2_G_A\n1,0.1,0.5\n0.1,1,0.2\n0.5,0.2,1\n"
    assert ld_of(matrix, TABLE[:2]).loc["rs1", "rs2"] == -0.5


def test_a_neighbour_that_a_full_list_lacks_is_not_independent(ld_of):
    without_rs4 = "\n".join(line for line in MAJOR.splitlines() if "rs4" not in line)
    with pytest.warns(DataWarning, match="ld lacks 'rs4'"):
        assert "rs4" not in ld_of(without_rs4)
    with pytest.warns(DataWarning, match="no partner for 'rs4'"):
        assert "rs4" in ld_of(without_rs4, TABLE.assign(chr=[1, 1, 1, 2]))


def test_r_writes_allele_t_as_true(ld_of):
    ld = ld_of("rs1_TRUE_C,rs2_C_TRUE\n1,0.6\n0.6,1\n", TABLE[:2].assign(EA="T", OA="C"))
    assert ld.loc["rs1", "rs2"] == -0.6
