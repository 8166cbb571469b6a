"""Clumping, proxies and LD on a simulated panel, against calculations from its genotypes."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import genome
import numpy as np
import pandas as pd
import pgenlib
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from made_up_gwas import logged, on_other_strand, swapped
from shared_files import shared

import mrbma
from mrbma import DataError, DataWarning, harmonise
from mrbma.cli import main
from mrbma.data.independence import check_independent
from mrbma.harmonisation import selection
from mrbma.io.panel import Panel
from mrbma.variants.identity import named_variants

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
BLOCKS, SIZE, SIGNIFICANT = 12, 40, 5.4513
REGION = "chr1:1,000,000-1,100,000"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Three chromosomes of four blocks, 3 Mb apart. Each block has two causal variants."""
    rng = np.random.default_rng(2)
    simulated = genome.simulate(BLOCKS, SIZE, rng, people=400, chromosomes=[1, 2, 3], gap=3_000_000)
    effects = np.zeros((BLOCKS * SIZE, 3))
    for offset in (8, 30):
        effects[offset::SIZE, :2] = rng.choice([-1, 1], (BLOCKS, 2)) * rng.uniform(6, 16, (BLOCKS, 2))
    effects[:, 2] = 0.3 * effects[:, 0]
    # A little noise of their own breaks the ties between variants in perfect LD.
    z = simulated.scores(effects, np.eye(3), rng) + rng.normal(0, 0.05, effects.shape)
    a, b, outcome = (simulated.gwas(scores) for scores in z.T)
    names = simulated.sites["variant"]
    return SimpleNamespace(
        genome=simulated,
        panel=simulated.write_panel(tmp_path_factory.mktemp("panel") / "eur"),
        exposures={"A": a, "B": b},
        outcome=outcome,
        ld=pd.DataFrame(simulated.ld(names), names, names),
        strength=pd.Series(np.abs(z[:, :2]).max(axis=1), names),
        sites=simulated.sites.set_index("variant"),
    )


def run(world, exposures=None, outcome=None, **options):
    outcome = world.outcome if outcome is None else outcome
    options = {"panel": world.panel, "palindromes": "keep"} | options
    return harmonise(exposures or world.exposures, outcome, **options)


def naive_clumps(world, r2, window=10_000_000, usable=None):
    sites, kept = world.sites, []
    chromosome, position = sites["chromosome"].to_numpy(), sites["position"].to_numpy()
    near = (chromosome[:, None] == chromosome) & (np.abs(position[:, None] - position) < window)
    linked = near & (world.ld.to_numpy() ** 2 >= r2)
    for name in world.strength[world.strength > SIGNIFICANT].sort_values(ascending=False).index:
        row = sites.index.get_loc(name)
        if (usable is None or name in usable) and not linked[row, kept].any():
            kept.append(row)
    return sites.index[kept].tolist()


def signs(world, data):
    """1 where the result is for the simulated effect allele."""
    return np.sign(data.beta_exposure["A"] * world.exposures["A"].set_index("variant")["beta"][data.variants])


@pytest.mark.parametrize(("r2", "window"), [(None, None), (0.001, 1_000_000), (0.1, None), (0.5, None)])
def test_clumping_is_the_naive_search(world, r2, window):
    data = run(world, r2=r2, distance=window)
    assert list(data.variants) == naive_clumps(world, r2 or 0.001, window or 10_000_000)
    dropped = logged(data, "dropped")
    assert {*data.variants, *dropped.index} == set(world.strength.index[world.strength > SIGNIFICANT])
    assert dropped["reason"].str.match(r"in LD \(r² = .*\) with the stronger rs\d+").all()
    assert (data.ld is None) == data.independent == ((r2 or 0.001) == 0.001)


@settings(derandomize=True, deadline=None, max_examples=4, database=None, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), few_at_a_time=st.booleans())
def test_gaps_and_codings_against_a_naive_search(world, seed, few_at_a_time):
    """Each trait lacks a third of the variants, and has its own effect alleles, strands and order."""
    rng, count = np.random.default_rng(seed), BLOCKS * SIZE
    whole = world.exposures | {"outcome": world.outcome}
    plain = (world.sites["effect_allele"] + world.sites["other_allele"] != "AT").to_numpy()
    tables = {
        name: on_other_strand(swapped(table, rng.random(count) < 0.5), plain & (rng.random(count) < 0.5))
        for name, table in whole.items()
    }
    tables = {name: table.sample(frac=0.67, random_state=rng) for name, table in tables.items()}
    best_r2 = {name: (world.ld[table["variant"]] ** 2).max(axis=1) for name, table in tables.items()}
    usable = world.sites.index[pd.DataFrame(best_r2).min(axis=1) >= 0.8]
    seen = [tables[name].set_index("variant").eval("abs(beta / se)") for name in "AB"]
    partial = SimpleNamespace(**vars(world) | {"strength": pd.concat(seen, axis=1).max(axis=1)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "MOST_ASSOCIATIONS", 30 if few_at_a_time else 10**6)
        data = run(world, {name: tables[name] for name in "AB"}, tables["outcome"], r2=0.1)
    assert list(data.variants) == naive_clumps(partial, 0.1, usable=usable)

    found = data.beta_exposure.assign(outcome=data.beta_outcome)
    turned = data.annotation["effect_allele"].str.cat(world.sites["effect_allele"][data.variants])
    same = turned.isin(["AA", "CC", "GG", "TT"]) | (
        turned.isin(["AT", "TA", "CG", "GC"]) & plain[world.sites.index.get_indexer(data.variants)]
    )
    sign = np.where(same, 1, -1)
    proxied = data.log[data.log["reason"].str.contains("taken from the proxy")].set_index(
        ["variant", "trait"]
    )
    assert len(proxied)
    for trait, table in whole.items():
        for name, way in zip(data.variants, sign, strict=True):
            source = name
            if name not in tables[trait]["variant"].array:
                source = proxied["reason"][name, trait].split()[4]
                assert world.ld[name][source] ** 2 == pytest.approx(best_r2[trait][name], abs=1e-4)
            expected = table.set_index("variant")["beta"][source] * np.sign(world.ld[name][source])
            assert found[trait][name] == way * expected
    linked = data.ld.to_numpy() != 0
    expected = world.ld.loc[data.variants, data.variants].to_numpy() * sign * sign[:, None]
    np.testing.assert_allclose(data.ld.to_numpy()[linked], expected[linked])


def test_the_proxies_option(world):
    lead = run(world).variants[0]
    outcome = world.outcome[world.outcome["variant"] != lead]
    best = (world.ld[lead].drop(lead) ** 2).max()
    assert lead in run(world, outcome=outcome, proxies=best - 0.01).variants
    for proxies in (None, best + 0.01):
        data = run(world, outcome=outcome, proxies=proxies)
        assert logged(data, "dropped")["reason"][lead].startswith("missing from 'outcome'")


def test_listed_variants_get_proxies_and_ld_and_are_clumped_only_on_request(world):
    listed = ["rs31", "rs9", "rs10", "rs49"]
    data = run(world, outcome=world.outcome.query("variant != 'rs49'"), variants=listed)
    assert list(data.variants) == listed
    np.testing.assert_allclose(data.ld.iloc[:3, :3], world.ld.loc[listed[:3], listed[:3]])
    assert (data.ld["rs49"][:3] == 0).all()
    assert world.strength[["rs9", "rs10"]].idxmin() not in run(world, variants=listed, r2=0.3).variants


def test_a_proxy_is_not_counted_twice(world):
    proxy = (world.ld["rs49"].drop("rs49") ** 2).idxmax()
    data = run(world, outcome=world.outcome.query("variant != 'rs49'"), variants=["rs9", "rs49", proxy])
    assert "already used" in logged(data, "dropped")["reason"]["rs49"]


def test_one_region_is_one_call(world):
    rng = np.random.default_rng(0)
    rows = rng.random(BLOCKS * SIZE) < 0.5
    a = on_other_strand(swapped(world.exposures["A"], rows), rng.random(len(rows)) < 0.5)
    data = run(world, world.exposures | {"A": a}, region=REGION, r2=1, palindromes="infer")
    assert set(data.variants) <= set(world.sites.index[:SIZE])
    assert len(data.variants) > 20
    sign = signs(world, data).to_numpy()
    np.testing.assert_allclose(data.ld, world.ld.loc[data.variants, data.variants] * sign * sign[:, None])
    assert mrbma.ivw(data) is not None
    with pytest.raises(DataError, match="raise r2"):
        run(world, region=(1, 1_005_000, 1_010_000))


def test_variants_that_others_explain_are_left_out(world, tmp_path):
    counts = world.genome.counts.copy()
    counts[0, 9], counts[0, 12] = counts[0, 8], 0
    panel = genome.Genome(world.genome.sites, counts).write_panel(tmp_path / "twins")
    twin = {
        n: t.assign(
            beta=t["beta"].mask(t.index == 9, t["beta"][8]),
            se=t["se"].mask(t.index == 9, t["se"][8]),
            frequency=np.nan,
        )
        for n, t in world.exposures.items()
    }
    outcome = world.outcome.assign(frequency=np.nan, beta=0.001)
    data = run(world, twin, outcome, panel=panel, variants=["rs9", "rs10", "rs13", "rs31"])
    reasons = logged(data, "dropped")["reason"]
    assert "explain over 99%" in reasons["rs10"]
    assert reasons["rs13"] == "does not vary in the panel"


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [("beta", -1, "z-score"), ("beta", 8, "z-score"), ("frequency", None, "frequency")],
)
def test_a_variant_that_contradicts_the_panel_is_named(world, column, change, words):
    a = world.exposures["A"].copy()
    a.loc[8, column] = 1 - a[column][8] if change is None else change * a[column][8]
    with pytest.warns(DataWarning, match="'rs9' contradict the panel"):
        data = run(world, world.exposures | {"A": a}, region=REGION, r2=0.9)
    odd = data.log[data.log["reason"].str.contains("contradicts the panel")]
    assert odd.iloc[:, :3].to_numpy().tolist() == [["rs9", "A", "dropped"]]
    assert words in odd["reason"].iloc[0]


def test_a_panel_that_contradicts_most_variants_is_blamed_itself(world):
    rng = np.random.default_rng(0)
    a = world.exposures["A"].assign(beta=world.exposures["A"]["beta"] * rng.choice([-1, 1], BLOCKS * SIZE))
    with pytest.warns(DataWarning, match="z-scores of 'A' contradict the panel's LD at too many"):
        assert list(run(world, world.exposures | {"A": a}).variants) == naive_clumps(world, 0.001)
    tables = {name: table.assign(frequency=0.3) for name, table in world.exposures.items()}
    with pytest.warns(DataWarning, match="frequencies of 'A', 'B' contradict the panel's at"):
        assert list(run(world, tables, world.outcome.drop(columns="frequency")).variants) == naive_clumps(
            world, 0.001
        )


def test_a_panel_from_other_people_contradicts_nothing(tmp_path):
    """The z-scores follow the LD of 3,000 people, and the panel has 200 others."""
    rng = np.random.default_rng(5)
    everyone = genome.simulate(10, 60, rng, people=3200)
    effects = rng.normal(0, 30, (600, 3)) * (rng.random((600, 1)) < 0.05)
    effects[:, 2] = 0.2 * effects[:, 0]
    studied = genome.Genome(everyone.sites, everyone.counts[..., 200:])
    a, b, outcome = map(studied.gwas, studied.scores(effects, np.eye(3), rng).T)
    panel = genome.Genome(everyone.sites, everyone.counts[..., :200]).write_panel(tmp_path / "few")
    assert (
        not harmonise({"A": a, "B": b}, outcome, panel=panel).log["reason"].str.contains("contradict").any()
    )


@pytest.mark.parametrize("states_n", [False, True])
def test_variants_from_smaller_samples_contradict_nothing(world, states_n):
    """Three in ten are from a sixteenth of the people. A wrong sign among the rest is still found."""
    rng, a = np.random.default_rng(3), world.exposures["A"].drop(columns=["n", "p"], errors="ignore")
    share = np.where((rng.random(len(a)) < 0.3) & (a.index != 8), 1 / 16, 1)
    beta = 2 * a["beta"] + a["se"] * np.sqrt(1 / share - 1) * rng.normal(size=len(a))
    a = a.assign(beta=beta.mask(a.index == 8, -beta), se=a["se"] / np.sqrt(share))
    log = run(world, world.exposures | {"A": a.assign(n=share * 1e5) if states_n else a}).log
    assert log["variant"][log["reason"].str.contains("contradicts the panel")].tolist() == ["rs9"]


def test_a_panel_as_loosely_written_as_plink_allows(world, tmp_path):
    """With any whitespace, blank lines and further cells, and every seventh variant unplaced."""
    prefix, rng = world.genome.write_panel(tmp_path / "loose"), np.random.default_rng(0)
    rows = [line.split() for line in Path(f"{prefix}.bim").read_text().splitlines()]
    for row in rows[::7]:
        row[0], row[3] = "0", "0"
    gaps = [" ", "\t", " \t  "]
    lines = [
        "".join(rng.choice(gaps) + cell for cell in row) + rng.choice(["", " ", " x", "\n"]) for row in rows
    ]
    Path(f"{prefix}.bim").write_text("\r\n".join(lines))
    assert list(run(world, panel=prefix, r2=0.1).variants) == naive_clumps(world, 0.1)


@pytest.mark.parametrize("code", ["23", "25", "XY", "PAR1", "chrX", "0X", "chr25"])
def test_plinks_codes_for_chromosome_x(world, code, tmp_path):
    bim = Path(f"{world.genome.write_panel(tmp_path / 'x')}.bim")
    bim.write_text(re.sub(r"(?m)^3(?=\s)", code, bim.read_text()))
    last = named_variants([f"X:{world.sites['position'].iloc[-1]}"])
    assert Panel(bim).find(last).tolist() == [BLOCKS * SIZE - 1]


def write_pgen(world, prefix):
    """With a second alternative allele, which nobody carries, in front of rs9's."""
    sites, counts = world.genome.sites, world.genome.counts.reshape(BLOCKS * SIZE, -1)
    with pgenlib.PgenWriter(
        bytes(prefix.with_suffix(".pgen")), counts.shape[1], len(counts), False, 3
    ) as writer:
        for row, values in enumerate(counts):
            alleles = np.column_stack([values > 1, values > 0]).ravel().astype(np.int32)
            writer.append_alleles(alleles * (1 + (row == 8)), allele_ct=2 + (row == 8))
    alternative = sites["effect_allele"].mask(sites.index == 8, "AAA," + sites["effect_allele"])
    table = sites[["chromosome", "position", "variant", "other_allele"]].assign(alt=alternative, info=".")
    text = table.to_csv(sep="\t", index=False, header=["#CHROM", "POS", "ID", "REF", "ALT", "INFO"])
    prefix.with_suffix(".pvar").write_text("##fileformat=VCFv4.2\n" + text)
    prefix.with_suffix(".psam").write_text("#IID\n" + "".join(f"p{j}\n" for j in range(counts.shape[1])))
    return prefix


@pytest.fixture(scope="module")
def with_a_proxy(world):
    """Options under which the outcome needs one, and the result of each."""
    outcome = world.outcome.query("variant != 'rs49'")
    choices = [{"outcome": outcome, "r2": 0.5}, {"outcome": outcome, "variants": ["rs9", "rs31", "rs49"]}]
    return [(options, run(world, **options)) for options in choices]


@pytest.mark.parametrize("form", ["pgen", "list", "placeholder", "start", "places", "shuffled"])
def test_every_form_of_panel_gives_the_same(world, with_a_proxy, form, tmp_path):
    sites = world.genome.sites
    parts = [
        world.genome.write_panel(tmp_path / f"eur.{c}", (sites["chromosome"] == c).to_numpy())
        for c in (1, 2, 3)
    ]
    panel = {"list": parts, "placeholder": tmp_path / "eur.{chrom}.bed", "start": tmp_path / "eur"}.get(form)
    if form == "pgen":
        panel = write_pgen(world, tmp_path / "two")
    elif form == "places":
        unnamed = sites.assign(variant=".", chromosome="chr" + sites["chromosome"].astype(str))
        panel = genome.Genome(unnamed, world.genome.counts).write_panel(tmp_path / "unnamed")
    elif form == "shuffled":
        order = np.random.default_rng(0).permutation(len(sites))
        counts = world.genome.counts.reshape(1, len(sites), -1)[:, order]
        panel = genome.Genome(sites.take(order), counts).write_panel(tmp_path / "shuffled")
    for options, expected in with_a_proxy:
        found = run(world, panel=panel, **options)
        pd.testing.assert_frame_equal(found.ld, expected.ld)
        pd.testing.assert_series_equal(found.beta_outcome, expected.beta_outcome)


def test_files_without_positions_or_without_rsids(world):
    expected = run(world, r2=0.1)
    unplaced = {
        name: table.drop(columns=["chromosome", "position"]) for name, table in world.exposures.items()
    }
    data = run(world, unplaced, world.outcome.drop(columns="variant"), r2=0.1)
    pd.testing.assert_series_equal(data.beta_outcome, expected.beta_outcome)
    pd.testing.assert_frame_equal(data.annotation, expected.annotation)
    assert len(run(world, unplaced, region=REGION, r2=0.5).variants) == len(
        run(world, region=REGION, r2=0.5).variants
    )


def test_missing_genotypes_count_as_the_mean(world, tmp_path):
    counts = np.where(
        np.random.default_rng(0).random(world.genome.counts.shape) < 0.05, 3, world.genome.counts
    )
    data = run(
        world,
        panel=genome.Genome(world.genome.sites, counts).write_panel(tmp_path / "gaps"),
        variants=["rs9", "rs12"],
    )
    pair = pd.DataFrame(counts[0, [8, 11]].T).replace(3, np.nan)
    assert data.ld.iloc[0, 1] == pytest.approx(pair.fillna(pair.mean()).corr().iloc[0, 1])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("build", "on another genome build than the exposures"),
        ("build, unnamed", "matches only 0 of .* another genome build"),
        ("people", "has 20 people, too few"),
        ("variants", r"matches only \d+ of the \d+ variants"),
        (".bim", r"odd.bim is missing"),
        (".fam", r"odd.fam is missing"),
        (".bed", r"neither .*odd.bed nor"),
        ("truncated", "truncated or damaged"),
        ("text", "not a PLINK list of variants"),
    ],
)
def test_an_unfit_panel_is_refused(world, fault, message, tmp_path):
    sites, counts, panel = world.genome.sites, world.genome.counts, tmp_path / "odd"
    if "build" in fault:
        sites = sites.assign(
            position=sites["position"] + 123, variant="." if "unnamed" in fault else sites["variant"]
        )
    rows = slice(SIZE if fault == "variants" else None)
    genome.Genome(sites, counts[..., : 20 if fault == "people" else None]).write_panel(panel, rows)
    if fault.startswith("."):
        panel.with_suffix(fault).unlink()
    elif fault == "truncated":
        panel.with_suffix(".bed").write_bytes(panel.with_suffix(".bed").read_bytes()[:-7])
    elif fault == "text":
        panel.with_suffix(".bim").write_text("some other text\n")
    with pytest.raises(DataError, match=message):
        run(world, panel=panel)


def test_two_populations_are_not_one_panel(world, tmp_path):
    other = genome.Genome(world.genome.sites, world.genome.counts[..., :100]).write_panel(tmp_path / "afr")
    with pytest.raises(DataError, match="share a chromosome, but not their people"):
        run(world, panel=[world.panel, other], proxies=None)


def test_a_narrow_window_leaves_ld_to_be_given(world):
    data = run(world, distance=10_000)
    assert not data.independent
    assert (np.triu(data.ld, 1) ** 2).max() > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"panel": None, "r2": 0.1}, "r2 needs a panel"),
        ({"panel": None, "proxies": 0.5}, "proxies are found in a panel"),
        ({"panel": 3}, "panel must be the prefix"),
        ({"ld": np.eye(2)}, "panel or ld, but not both"),
        ({"r2": 5}, "r2 must be above 0"),
        ({"proxies": True}, "proxies must be above 0"),
        ({"region": "1:9-5"}, "region must be"),
        ({"region": "22:1-5"}, "0 variants in the region"),
        ({"region": REGION, "variants": ["rs1", "rs2"]}, "cannot go with variants"),
    ],
)
def test_options_are_checked(world, options, message):
    with pytest.raises(DataError, match=message):
        run(world, **options)


def test_an_ld_matrix_does_not_thin_by_distance(world):
    names = ["rs9", "rs12", "rs31", "rs400"]
    labels = [f"{name}_{world.sites.effect_allele[name]}_{world.sites.other_allele[name]}" for name in names]
    ld = world.ld.loc[names, names].set_axis(labels).set_axis(labels, axis=1)
    significant = [name for name in names if world.strength[name] > SIGNIFICANT]
    assert sorted(run(world, panel=None, ld=ld).variants) == sorted(significant)
    assert list(run(world, panel=None, ld=ld, r2=0.2).variants) == naive_clumps(world, 0.2, usable=names)


def test_files_can_be_read_in_other_processes(world):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        pd.testing.assert_frame_equal(run(world, executor=executor).log, run(world).log)


def test_the_command_line_writes_what_a_fit_needs(world, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in (world.exposures | {"CAD": world.outcome[SIZE:]}).items():
        table.to_csv(f"{name}.tsv", sep="\t", index=False)
    command = [
        "harmonise",
        "A.tsv",
        "B.tsv",
        "--outcome",
        "CAD.tsv",
        "--panel",
        str(world.panel),
        "--out",
        "s.csv",
    ]
    assert main([*command, "--r2", "0.3"]) == 0
    expected = harmonise(["A.tsv", "B.tsv"], "CAD.tsv", panel=world.panel, r2=0.3)
    assert f"Loci: {len(expected.variants)} kept, 1 lost" in capsys.readouterr().out
    written = mrbma.read("s.csv", ld="s.ld.csv")
    pd.testing.assert_frame_equal(written.ld, expected.ld)
    pd.testing.assert_frame_equal(written.beta_exposure, expected.beta_exposure)
    assert written.annotation["n_A"].tolist() == [100_000] * len(expected.variants)

    # Clumped variants may crowd a region, and the LD of the earlier run is not theirs.
    monkeypatch.setattr("mrbma.data.independence.REGION_BASES", 50_000_000)
    monkeypatch.setattr("mrbma.data.independence.FEW_NEIGHBOURS", 1)
    assert main(command) == 0
    assert not Path("s.ld.csv").exists()
    clumped = mrbma.read("s.csv")
    check_independent(clumped)
    with pytest.raises(DataError, match="probably in LD"):
        check_independent(mrbma.read(pd.read_csv("s.csv").drop(columns="independent")))


def test_the_real_panel_gives_the_ld_of_its_genotypes():
    from bed_reader import open_bed

    path = shared("data/panel/eur.bed")
    with open_bed(path) as bed:
        counts = bed.read()
        sites = pd.DataFrame(
            {"SNP": bed.sid, "EA": bed.allele_1, "NEA": bed.allele_2, "EAF": counts.mean(axis=0) / 2}
        )
    ld = np.corrcoef(counts.T)
    z = ld[:, [500, 1200, 1800]] @ [15, -12, 14]
    data = harmonise({"x": sites.assign(beta=z, se=1)}, sites.assign(beta=0.2 * z, se=1), panel=path, r2=0.6)
    rows = pd.Index(sites["SNP"]).get_indexer(data.variants)
    np.testing.assert_allclose(data.ld, ld[np.ix_(rows, rows)], atol=1e-9)
    assert (np.triu(data.ld, 1) ** 2).max() < 0.6
    assert not data.log["reason"].str.contains("contradict").any()
