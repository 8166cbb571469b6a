"""Files as people save them: the same result as a clean one, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

from mrbma import DataError, read, read_correlation, read_gwas
from mrbma.io.tables import delimited

CLEAN = """variant,gene,beta_outcome,se_outcome,Créatinine,HDL
rs1,APOE,0.05,0.02,0.30000000000000004,-0.125
rs2,LIPC,-1.5e-05,0.03,-0.2,1.234
007,CETP,0.01,0.025,0.7,0.06
"""
TABLE = pd.read_csv(io.StringIO(CLEAN), dtype=str)
TABLE[TABLE.columns[2:]] = TABLE.iloc[:, 2:].map(float)


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


def assert_clean(data):
    assert data.beta_exposure.to_dict("list") == TABLE[["Créatinine", "HDL"]].to_dict("list")
    assert data.beta_outcome.to_dict() == {"rs1": 0.05, "rs2": -1.5e-05, "007": 0.01}
    assert data.se_outcome.tolist() == [0.02, 0.03, 0.025]
    assert data.annotation.to_dict("list") == {"gene": ["APOE", "LIPC", "CETP"]}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=name)
        for name, text in {
            "clean": CLEAN,
            "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
            "quoted decimal commas": re.sub(r"[^,\n]+", lambda cell: f'"{cell[0].replace(".", ",")}"', CLEAN),
            "tabs": CLEAN.replace(",", "\t"),
            "aligned": " " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
            "padded": CLEAN.replace(",", " , "),
            "byte-order mark": "\ufeff" + CLEAN,
            "CRLF": CLEAN.replace("\n", "\r\n"),
            "CR": CLEAN.replace("\n", "\r"),
            "no last newline": CLEAN.strip(),
            "capitals": CLEAN.replace("variant,gene,beta_outcome,se_", "Variant,GENE,Beta outcome,SE_"),
            "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
            "title": "Table 2, lipids; and AMD\n\n" + CLEAN,
            "padded title": "Table 2,,,,,\nYear,2020,,,,\n" + CLEAN,
            "comments": "# made by a script\n" + CLEAN + "# end\n",
            "commented header": "# " + CLEAN,
            "trailing delimiters": CLEAN.replace("\n", ",\n"),
            "trailing delimiters in rows": re.sub(r"(\d)\n", r"\1,\n", CLEAN),
            "typographic minus": CLEAN.replace(",-", ",−"),
            "R row names": CLEAN.removeprefix("variant,"),
            "row numbers": TABLE.to_csv(),
        }.items()
    ],
)
def test_text_variations(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert_clean(read(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.gz", gzip.compress),
        ("t.bgz", gzip.compress),
        ("t.bz2", bz2.compress),
        ("t.xz", lzma.compress),
        ("t.zip", zipped),
        ("t.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compression(name, pack, tmp_path):
    packed = pack(CLEAN.encode())
    (tmp_path / name).write_bytes(packed)
    assert_clean(read(tmp_path / name))
    (tmp_path / name).write_bytes(packed[:-12])
    with pytest.raises(DataError, match="truncated or damaged"):
        read(tmp_path / name)


def test_parquet_and_r_data_frames(tmp_path):
    TABLE.set_index("variant").to_parquet(tmp_path / "t.parquet")
    frame = TABLE.astype({"variant": object, "gene": object})
    rdata.write_rds(tmp_path / "t.rds", frame)
    rdata.write_rda(tmp_path / "t.RData", {"table": frame})
    for name in ("t.parquet", "t.rds", "t.RData"):
        assert_clean(read(tmp_path / name))


def test_excel_finds_the_one_table(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
            pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(writer, sheet_name="About", index=False)
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
        return tmp_path / "t.xlsx"

    data = read(save(S1=TABLE))
    assert list(data.variants) == ["rs1", "rs2", "007"]
    np.testing.assert_allclose(data.beta_exposure, TABLE[["Créatinine", "HDL"]], rtol=1e-15)
    with pytest.raises(DataError, match="sheets 'S1', 'S2'"):
        read(save(S1=TABLE, S2=TABLE))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (CLEAN.splitlines()[0].encode(), "has no rows"),
        (CLEAN[:-10].encode(), "Line 4 .* has 4 cells, but the header has 6.*truncated"),
        (CLEAN.replace("LIPC", "LIPC,AS1").encode(), "Line 3 .* has 7 cells"),
        (CLEAN.replace(",", ";").replace("1.234", "1,234").encode(), "'1,234'.*decimals or for thousands"),
        (CLEAN.replace("1.234", '"1.234').encode(), "quote that is never closed"),
        (b"\0\1\2\3" * 50, "not text"),
    ],
)
def test_damage_is_named(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read(tmp_path / "t.csv")


def test_a_missing_file_stays_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent.csv")


def test_every_digit_survives_across_blocks_and_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4000, 30)) * 10.0 ** rng.integers(-12, 1, (4000, 30))).add_prefix(
        "x"
    )
    table.assign(beta_outcome=0.1, se_outcome=0.1, gene="two\nlines").to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_array_equal(read(tmp_path / "t.csv").beta_exposure, table)


SEEDS = [
    CLEAN,
    "SNP\tCHR\tBP\tEA\tNEA\tEAF\tOR\tSE\tP\nrs1\t1\t10\tA\tG\t0.2\t1.1\t0.02\t2e-6\nrs2\tX\t20\tc\tt\t0.7\t0.9\tNA\t1e-400\n",
    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\n1\t5\trs1\tA\tG,T\t.\t.\t.\tES:SE\t.1,.2:.1,.1\n",
    ",rs1,rs2\nrs1,1,-0.2\nrs2,-0.2,1\n",
]
PIECES = ["", ",", "\t", ";", " ", "\n", '"', "-", "#", ":", "NA", "0", "1e999", "é", "\0", "se_", "rs1"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), min_size=1, max_size=4
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.sampled_from(SEEDS), EDITS)
def test_mangled_files_give_a_result_or_a_data_error(tmp_path_factory, text, edits):
    for where, length, piece in edits:
        start = int(where * len(text))
        text = text[:start] + piece + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "mangled.txt"
    path.write_bytes(text.encode())
    for reader in (read, read_gwas, read_correlation, lambda file: read_gwas(file, variants=["rs1", "X:20"])):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            try:
                reader(path)
            except DataError as error:
                # The last resort for damaged archives must not be what catches plain text.
                assert "cannot be read:" not in str(error)  # noqa: PT017


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_what_excel_saves(encoding, tmp_path):
    (tmp_path / "t.txt").write_bytes(CLEAN.replace(",", "\t").replace("\n", "\r\n").encode(encoding))
    assert_clean(read(tmp_path / "t.txt"))


def test_a_windows_letter_far_down_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    rows = "".join(f"rs{n},{'é' if n == 400 else 'e'},0.1,0.1,-0.2\n" for n in range(500))
    (tmp_path / "t.csv").write_bytes(f"SNP,gene,beta_y,se_y,x\n{rows}".encode("cp1252"))
    assert read(tmp_path / "t.csv").annotation.gene["rs400"] == "é"


def test_a_sheet_can_be_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        TABLE.to_excel(writer, sheet_name="S1", index=False)
        TABLE[:2].to_excel(writer, sheet_name="S2", index=False)
    assert len(read(tmp_path / "t.xlsx", part="S2").variants) == 2


def test_polars_and_arrow_tables():
    assert_clean(read(pytest.importorskip("polars").from_pandas(TABLE)))
    assert_clean(read(pa.Table.from_pandas(TABLE)))


@pytest.mark.parametrize("reader", [read, read_gwas])
def test_a_bug_in_a_parser_is_not_called_damage(reader, tmp_path, monkeypatch):
    (tmp_path / "t.gz").write_bytes(gzip.compress(SEEDS[1].encode()))
    monkeypatch.setattr(delimited, "find_header", lambda rows: rows[10**6])
    with pytest.raises(IndexError):
        reader(tmp_path / "t.gz")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.rds"])
def test_truncated_binary_files(name, tmp_path):
    path, frame = tmp_path / name, TABLE.astype({"variant": object, "gene": object})
    {
        ".parquet": frame.to_parquet,
        ".xlsx": frame.to_excel,
        ".rds": lambda to: rdata.write_rds(to, frame, compression=None),
    }[path.suffix](path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match="truncated or damaged"):
        read(path)


def test_too_many_exposures_are_refused_before_any_row_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("mrbma.io.wide.columns.MAX_EXPOSURES", 3)
    table = TABLE.assign(**{f"{tag}_{name}": 0.1 for name in ("HDL", "Créatinine") for tag in ("n", "eaf")})
    table.assign(TG=-0.1, VLDL=[0.1, 0.2, -0.1]).to_csv(tmp_path / "t.csv", index=False)
    assert len(read(tmp_path / "t.csv", exclude="TG").exposures) == 3
    monkeypatch.setattr(delimited, "_cells", None)
    with pytest.raises(DataError, match="about 4 exposures, past the limit"):
        read(tmp_path / "t.csv")


CELLS = st.text('ab ,"\n1', max_size=4).map(lambda cell: f"x{cell}x")


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_come_back_as_they_were_written(rows, quoting):
    buffer, rows = io.StringIO(), [[first, "0.5", last] for first, last in rows]
    csv.writer(buffer, quoting=quoting).writerows([["a", "b", "c"], *rows])
    text = delimited.DelimitedText(io.BufferedReader(io.BytesIO(buffer.getvalue().encode())), "t")
    assert [cell for cells in text.cells() for cell in cells.to_pylist()] == np.ravel(rows).tolist()
