"""Files of several traits, and rows that are not a variant's own effect on one."""

import numpy as np
import pandas as pd
import pytest
from made_up_gwas import study, swapped

from mrbma import DataError, DataWarning, harmonise, read, read_gwas
from mrbma.cli import main
from mrbma.data.selection import Selection

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
EXPOSURES, OUTCOME = study()
LDL, HDL = EXPOSURES["LDL"], EXPOSURES["HDL"]
NAMES = "chr" + LDL["chromosome"] + "_" + LDL["position"].astype(str) + "_"


def stacked(header, **more):
    return pd.concat([LDL.assign(**{header: "A"}, **more), HDL.assign(**{header: "B"}, **more)])


def tensorqtl(table, gene="ENSG00000000001.7"):
    names = NAMES + LDL["other_allele"] + "_" + LDL["effect_allele"] + "_b38"
    columns = {"af": table["frequency"], "slope": table["beta"], "slope_se": table["se"]}
    return pd.DataFrame({"phenotype_id": gene, "variant_id": names, "start_distance": -5, **columns})


def assert_is_hdl(data):
    expected = harmonise({"X": HDL}, OUTCOME)
    np.testing.assert_allclose(np.sort(data.beta_exposure, axis=0), np.sort(expected.beta_exposure, axis=0))


@pytest.mark.parametrize("header", ["molecular_trait_id", "gene_id", "Probe", "Protein", "tissue"])
def test_one_of_several_traits_must_be_named(header):
    with pytest.raises(DataError, match=r"no one trait 'X'.*'A', 'B'"):
        harmonise({"X": stacked(header)}, OUTCOME)
    assert_is_hdl(harmonise({"B": stacked(header)}, OUTCOME))
    assert list(harmonise(stacked(header), OUTCOME).exposures) == ["A", "B"]


@pytest.mark.parametrize("header", ["gene", "ancestry", "anything"])
def test_repeats_show_which_other_column_names_traits(header):
    with pytest.raises(DataError, match=f"several traits.*'{header}'"):
        read_gwas(stacked(header))
    assert_is_hdl(harmonise({"B": stacked(header)}, OUTCOME, columns={"trait": header}))
    # The same effects under two labels are one trait's.
    assert len(read_gwas(pd.concat([LDL.assign(**{header: "A"}), LDL.assign(**{header: "B"})]))) == 56


def test_a_gene_in_several_tissues():
    table = pd.concat([tensorqtl(LDL).assign(tissue="Liver"), tensorqtl(HDL).assign(tissue="Blood")])
    with pytest.raises(DataError, match="tissue:Liver"):
        read_gwas(table, trait="ENSG00000000001")
    rows = read_gwas(table, trait="ENSG00000000001 || tissue:blood")
    assert rows["beta"].tolist() == HDL["beta"].tolist()
    assert rows["trait_position"].tolist() == (HDL["position"] + 5).tolist()


def test_eqtlgen_takes_its_frequencies_from_other_files():
    n, z = 30_000, HDL["beta"] / HDL["se"]
    headers = {"variant": "SNP", "chromosome": "SNPChr", "position": "SNPPos"}
    headers |= {"effect_allele": "AssessedAllele", "other_allele": "OtherAllele"}
    rows = HDL[list(headers)].rename(columns=headers).assign(NrSamples=n)
    table = pd.concat([rows.assign(Zscore=s * z, Gene=f"E{s}", GeneSymbol=f"G{s}") for s in (-1, 1)])
    with pytest.warns(DataWarning, match="only with a frequency"):
        alone = read_gwas(table, trait="G1")
    assert alone["beta"].isna().all()
    np.testing.assert_allclose(alone["z"], z)
    data = harmonise({"G1": table}, OUTCOME, palindromes="keep")
    se = 1 / np.sqrt(2 * HDL["frequency"] * (1 - HDL["frequency"]) * (n + z**2))
    np.testing.assert_allclose(data.beta_exposure["G1"][HDL["variant"]], z * se)
    with pytest.raises(DataError, match="no file or panel gives its frequency"):
        harmonise({"G1": table}, OUTCOME.drop(columns="frequency"))


def test_qtltools_chunks_without_a_header(tmp_path):
    header = "phe_id phe_chr phe_from phe_to phe_strd n_var_in_cis dist_phe_var var_id var_chr var_from"
    (tmp_path / "chunk0.txt").write_text(f"{header} var_to nom_pval r_squared slope slope_se best_hit\n")
    row = "G{0} 1 500 900 + 2 -5 1_{0}0_G_A 1 {0}0 {0}0 0.317 0.01 0.{0} 0.{0} 0\n"
    (tmp_path / "chunk1.txt").write_text(row.format(1) + row.format(2))
    (tmp_path / "chunk2.txt").write_text(row.format(3))
    table = read_gwas(tmp_path)[["trait", "effect_allele", "beta", "trait_position"]]
    assert table.to_numpy().tolist() == [[f"G{n}", "A", n / 10, 500] for n in (1, 2, 3)]


def test_slopes_for_the_minor_allele_are_refused():
    assert_is_hdl(harmonise({"X": tensorqtl(HDL)}, OUTCOME))
    minor = tensorqtl(swapped(HDL, HDL["frequency"] > 0.5))
    with pytest.raises(DataError, match="seem to be for the minor allele"):
        harmonise({"X": minor}, OUTCOME)
    with pytest.raises(DataError, match="no panel or other file has frequencies"):
        harmonise({"X": minor.assign(af=0.3)}, OUTCOME.drop(columns="frequency"))
    rare = HDL["frequency"] < 0.5
    assert len(harmonise({"X": tensorqtl(HDL)[rare]}, OUTCOME).variants) == rare.sum()


@pytest.mark.parametrize("term", ["ADDxage", "DOMDEV"])
def test_add_within_a_larger_model_is_refused(term):
    with pytest.raises(DataError, match=f"interaction or dominance term '{term}'"):
        read_gwas(pd.concat([LDL.assign(TEST="ADD"), HDL.assign(TEST=term)]))


def test_plinks_log_shows_a_model_that_its_results_hide(tmp_path):
    LDL.assign(TEST="ADD").to_csv(tmp_path / "run.1.ldl.glm.linear", sep="\t", index=False)
    (tmp_path / "run.1.log").write_text("Options in effect:\n  --glm hide-covar\n")
    assert len(read_gwas(tmp_path / "run.1.ldl.glm.linear")) == len(LDL)
    for model, words in {"interaction": "model with interactions", "recessive": "recessive model"}.items():
        (tmp_path / "run.1.log").write_text(f"Options in effect:\n  --glm {model} hide-covar\n")
        with pytest.raises(DataError, match=words):
            read_gwas(tmp_path / "run.1.ldl.glm.linear")


def test_plink_2_omits_one_allele_of_a_multiallelic_site():
    table = pd.DataFrame({"ID": ["rs1", "rs2", "rs2", "rs3"], "REF": "C", "ALT": ["T", "T,G", "T,G", "A,G"]})
    rows = read_gwas(table.assign(A1=list("CCGA"), BETA=[1, 2, 3, 4], SE=1))
    assert rows["other_allele"].fillna("").tolist() == ["T", "T", "T", ""]


@pytest.mark.parametrize(("stated", "found"), [("OA", 1), ("EA", 0), (None, 1)])
def test_gwas_ssf_says_which_allele_is_the_reference(stated, found):
    table = LDL[6:7].rename(columns={"position": "base_pair_location"}).assign(ref_allele=stated)
    assert len(read_gwas(table, variants="1:21000000:A:ACC")) == found


def test_decodes_names_do_not_turn_an_insertion_into_a_deletion():
    table = pd.DataFrame({"Name": ["chr1:500:AT:A"], "rsids": None, "effectAllele": "AT", "otherAllele": "A"})
    assert len(read_gwas(table.assign(Beta=0.1, SE=0.1), variants="1:500:A:AT")) == 1


def test_read_does_not_advise_an_argument_that_it_lacks():
    table = pd.DataFrame({"SNP": ["rs1", "rs2"], "exposure": "A", "beta.exposure": 0.1, "beta.outcome": 0.1})
    with pytest.raises(DataError, match="effect allele") as refusal:
        read(table)
    assert "--" not in str(refusal.value)
    assert "columns=" not in str(refusal.value)


def test_the_threshold_that_chose_the_variants_survives_the_table(tmp_path, monkeypatch):
    assert harmonise(EXPOSURES, OUTCOME).selection == Selection(5e-8, in_sample=True)
    assert harmonise(EXPOSURES, OUTCOME, variants=["rs1", "rs2"]).selection is None
    assert harmonise(stacked("exposure"), OUTCOME).selection is None
    monkeypatch.chdir(tmp_path)
    for name, table in {"A": LDL, "B": HDL, "Y": OUTCOME}.items():
        table.to_csv(f"{name}.csv", index=False)
    assert main(["harmonise", "A.csv", "B.csv", "--outcome", "Y.csv", "--p-threshold", "2.5e-6"]) == 0
    data = read("harmonised.csv")
    assert (data.selection, list(data.exposures)) == (Selection(2.5e-6, in_sample=True), ["A", "B"])
