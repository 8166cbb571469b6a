"""`fit_loci` and its result, as a user meets them."""

import pickle
import threading
import warnings
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Executor, Future

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mrbma
from mrbma.loci.intervals import effect_limits
from mrbma.loci.simulation import simulate_dosages, simulate_loci
from mrbma.results.fit import SUMMARY_COLUMNS

DOSAGES = simulate_dosages(120, 2000, np.random.default_rng(0))
LD = np.corrcoef(DOSAGES)
# Three variants in no LD with each other, each of which has close partners.
SITES = [10]
for block in (slice(40, 80), slice(80, 120)):
    SITES.append(block.start + np.abs(LD[SITES, block]).max(axis=0).argmin())


def z_scores(effects, seed):
    units = stats.zscore(DOSAGES, axis=1) / DOSAGES.shape[1] ** 0.5
    noise = units @ np.random.default_rng(seed).standard_normal(DOSAGES.shape[1])
    return LD[:, list(effects)] @ list(effects.values()) + noise


def parts(outcome, **exposures):
    """The arguments of a locus, from each trait's effects by variant as z-scores."""
    beta = pd.DataFrame(
        {name: z_scores(effects, seed) for seed, (name, effects) in enumerate(exposures.items())}
    )
    return {
        "beta_exposure": beta,
        "beta_outcome": z_scores(outcome, 99),
        "se_outcome": np.ones(len(LD)),
        "se_exposure": np.ones(beta.shape),
        "ld": LD,
    }


def alone(arguments, **settings):
    return mrbma.fit_loci({"here": mrbma.Locus(**arguments)}, seed=1, cores=1, **settings)


def signals(*sizes):
    return {site: size for site, size in zip(SITES, sizes, strict=False) if size}


def cause_and_bystander():
    return parts(signals(9, -6), cause=signals(30, -20), bystander=signals(25, 0, 25))


@pytest.fixture(scope="module")
def study():
    return simulate_loci(36, variants=120, tissues=2, genes=2, causal=0.2, seed=3)


@pytest.fixture(scope="module")
def fit(study):
    return mrbma.fit_loci(study.loci, seed=1, cores=1)


class Shelf(Mapping):
    """Hands out loci as if it read them from files."""

    def __init__(self, loci, faults=None):
        self.loci, self.faults, self.reads = loci, faults or {}, Counter()

    def __getitem__(self, name):
        self.reads[name] += 1
        if name in self.faults:
            raise self.faults[name]
        return self.loci[name]

    def __iter__(self):
        return iter(self.loci)

    def __len__(self):
        return len(self.loci)


class Remote(Executor):
    """Pickles what it is sent and what it sends back."""

    def submit(self, function, task):
        future = Future()
        function, task = pickle.loads(pickle.dumps((function, task)))
        future.set_result(pickle.loads(pickle.dumps(function(task))))
        return future


def test_agreement_between_signals_tells_a_cause_from_a_bystander():
    fit = alone(cause_and_bystander())
    table = fit.summary()
    assert table.pip["cause"] > 0.95
    assert table.pip["bystander"] < 0.1
    assert table.effect_lower["cause"] < 0.3 < table.effect_upper["cause"] < table.effect_lower["cause"] + 0.4
    assert fit["here"].credible_sets().exposures.tolist() == [("cause",)]
    found = fit["here"].signals()
    assert found.exposure.tolist() == ["cause", "cause", "bystander", "bystander"]
    is_shared = found.outcome_z.abs() > 4
    assert is_shared.sum() == 3
    assert ((found.shared > 0.9) == is_shared).all()
    assert ((found.through_exposure > 0.9) == (found.exposure == "cause")).all()


def test_one_shared_signal_at_one_locus_is_suggestive_and_no_call():
    fit = alone(parts(signals(8), gene=signals(25)))
    assert 0.3 < fit.pip["gene"] < 0.8
    assert fit.verdict.level == "caution"
    assert "one locus" in fit.verdict


def test_a_small_qtl_study_does_not_count_against_its_genes():
    weak, strong = (alone(parts(signals(9), gene=signals(z)), tolerance=0.02).pip["gene"] for z in (8, 40))
    assert weak == pytest.approx(strong, abs=0.1)


def test_a_signal_beside_the_qtl_is_a_direct_effect():
    beside = np.abs(np.abs(LD[SITES[0]]) - 0.9).argmin()
    fit = alone(parts({beside: 14}, gene=signals(25)))
    direct = fit["here"].direct_effects()
    assert fit.pip["gene"] < 0.2
    assert direct.probability[np.abs(LD[beside, direct.variant.astype(int)]) > 0.95].sum() > 0.9


def test_genes_that_cannot_be_told_apart_form_a_set():
    fit = alone(
        parts(signals(9, -6, 6), one=signals(30, -20, 20), twin=signals(30, -20, 20), other=signals(0, 20))
    )
    assert fit.pip.max() < 0.9
    assert [set(members) for members in fit.credible_sets().exposures] == [{"one", "twin"}]


def test_a_gene_acts_if_any_of_its_tissues_does():
    arguments = parts(signals(9, -6, 6), liver=signals(30, -20, 20), blood=signals(30, -20, 20))
    fit = alone(arguments | {"genes": {"liver": "GENE", "blood": "GENE"}})
    assert fit.pip.max() < 0.9
    assert fit.genes().pip["GENE"] > 0.97


def test_prior_weights_multiply_the_odds():
    arguments = parts(signals(9, -6, 6), one=signals(30, -20, 20), twin=signals(30, -20, 20))
    plain = alone(arguments, tolerance=0.02)
    with pytest.warns(mrbma.DataWarning, match="'misspelt' had no effect"):
        weighted = alone(arguments, tolerance=0.02, prior_weights={"twin": 0.2, "misspelt": 2})
    assert 3 < (weighted.pip["one"] / weighted.pip["twin"]) / (plain.pip["one"] / plain.pip["twin"]) < 6


def test_a_gene_without_a_signal_keeps_its_prior():
    arguments = parts({}, silent={}, untested={})
    arguments["beta_exposure"]["untested"] = np.nan
    table = alone(arguments).summary()
    assert table.log10_bf.abs().max() < 0.1
    assert table.effect.isna().all()


def test_units_alleles_order_and_the_form_of_the_ld_do_not_matter():
    arguments = parts(signals(5, -2), cause=signals(30, -20), other=signals(25))
    rng = np.random.default_rng(1)
    order, scale = rng.permutation(len(LD)), rng.choice([-1, 1], len(LD)) * rng.uniform(1, 3, len(LD))
    names, units = pd.Index([f"rs{row}" for row in range(len(LD))]), np.outer(scale, [1000, 0.01])
    changed = {
        "beta_exposure": (arguments["beta_exposure"] * units).set_axis(names).iloc[order],
        "se_exposure": pd.DataFrame(np.abs(units), names, ["cause", "other"])[["other", "cause"]],
        "beta_outcome": pd.Series(arguments["beta_outcome"] * scale * 10, names),
        "se_outcome": pd.Series(np.abs(scale) * 10, names),
        "genotypes": pd.DataFrame(DOSAGES * np.sign(scale)[:, None], names),
    }
    before = alone(arguments | {"panel_size": DOSAGES.shape[1]}, tolerance=0.01).summary()
    after = alone(changed, tolerance=0.01).summary().loc[before.index]
    assert 0.1 < before.pip["cause"] < 0.95
    assert after.pip.to_numpy() == pytest.approx(before.pip.to_numpy(), abs=0.035)
    assert after.effect["cause"] == pytest.approx(before.effect["cause"] / 100, rel=0.1)


def test_variants_where_a_gene_was_not_tested_are_no_candidates():
    arguments = cause_and_bystander()
    arguments["beta_exposure"].loc[80:, "bystander"] = np.nan
    found = alone(arguments).signals()
    assert found.variant[found.exposure == "bystander"].astype(int).max() < 80


@pytest.mark.parametrize("fault", ["outcome flipped", "exposure flipped", "shuffled", "no LD"])
def test_a_locus_that_contradicts_its_ld_is_named_and_gives_no_call(fault):
    arguments, partner = cause_and_bystander(), np.argsort(np.abs(LD[SITES[0]]))[-2]
    if fault == "outcome flipped":
        arguments["beta_outcome"][partner] *= -1
    elif fault == "exposure flipped":
        arguments["beta_exposure"].loc[partner, "cause"] *= -1
    else:
        order = np.random.default_rng(0).permutation(len(LD))
        arguments["ld"] = LD[np.ix_(order, order)] if fault == "shuffled" else np.eye(len(LD))
    loci = {
        "bad": mrbma.Locus(**arguments),
        "good": mrbma.Locus(**parts(signals(9, -6), sound=signals(30, -20))),
    }
    with pytest.warns(mrbma.DataWarning, match=r"contradict the LD.*'bad'"):
        fit = mrbma.fit_loci(loci, seed=1, cores=1)
    assert fit.loci().status.tolist() == ["contradicts LD", "fitted"]
    assert fit["bad"].pip.max() < 0.3
    assert fit.pip["sound"] > 0.9
    assert "'bad'" in fit.verdict
    assert "set aside" in repr(fit["bad"])


def test_a_study_with_no_sound_locus_still_has_its_tables():
    with pytest.warns(mrbma.DataWarning, match="contradict"):
        fit = alone(cause_and_bystander() | {"ld": LD**2})
    assert fit.verdict.level == "unsound"
    assert fit.convergence().table.empty
    sound = alone(cause_and_bystander())
    assert list(fit.signals()) == list(sound.signals())
    assert list(fit.direct_effects()) == list(sound.direct_effects())


def test_the_result_is_the_same_on_threads_and_elsewhere(study, fit):
    shelf = Shelf(study.loci)
    for other in (
        mrbma.fit_loci(shelf, seed=1, cores=2),
        mrbma.fit_loci(study.loci, seed=1, executor=Remote()),
    ):
        pd.testing.assert_frame_equal(other.summary(), fit.summary(), check_exact=True)
    assert np.median(list(shelf.reads.values())) == 1


def test_the_reported_error_is_that_between_seeds(study, fit):
    other = mrbma.fit_loci(study.loci, seed=2, cores=1).summary()
    table = fit.summary().query("0.05 < pip < 0.95")
    z = ((table.pip - other.pip) / np.hypot(table.pip_mcse, other.pip_mcse)).dropna()
    assert len(z) > 15
    assert 0.5 < np.sqrt(np.mean(z**2)) < 1.6


def test_more_draws_are_kept_where_the_learned_rates_are_imprecise(study, monkeypatch):
    loci = dict(list(study.loci.items())[:6])
    usual = mrbma.fit_loci(loci, seed=1, cores=1, max_sweeps=2000)
    monkeypatch.setattr("mrbma.loci.passes.typical_inherited_error", lambda _: 1)
    longer = mrbma.fit_loci(loci, seed=1, cores=1, max_sweeps=2000)
    assert longer.posterior.sizes["draw"] == 3 * usual.posterior.sizes["draw"]
    assert longer.summary().pip_mcse.mean() < 0.8 * usual.summary().pip_mcse.mean()


def test_a_failure_costs_only_its_own_locus(study):
    loci = dict(list(study.loci.items())[:4])
    with pytest.warns(mrbma.DataWarning, match="'locus2'.*OSError: disk"):
        fit = mrbma.fit_loci(Shelf(loci, {"locus2": OSError("disk")}), seed=1, cores=1)
    assert fit.loci().status.tolist() == ["fitted", "failed", "fitted", "fitted"]
    assert set(fit.summary().locus) == {"locus1", "locus3", "locus4"}
    with pytest.raises(mrbma.DataError, match=r"No locus could be fitted\. At 'locus1': no LD"):
        mrbma.fit_loci(Shelf(loci, dict.fromkeys(loci, mrbma.DataError("no LD"))))


def test_a_lost_task_costs_only_the_locus_that_brought_it_down(study):
    class Fragile(Remote):
        def submit(self, function, task):
            if "locus2" not in task.loci:
                return super().submit(function, task)
            future = Future()
            future.set_exception(RuntimeError("the worker died"))
            return future

    with pytest.warns(mrbma.DataWarning, match=r"One locus was set aside.*the worker died"):
        fit = mrbma.fit_loci(dict(list(study.loci.items())[:4]), seed=1, executor=Fragile())
    assert fit.loci().status.tolist() == ["fitted", "failed", "fitted", "fitted"]


def test_two_real_effects_that_nearly_cancel_are_no_contradiction():
    partner = np.abs(np.abs(LD[SITES[0]]) - 0.96).argmin()
    masked = {SITES[0]: 90, partner: -75 * np.sign(LD[SITES[0], partner])}
    assert alone(parts({}, gene=masked))["here"].status == "fitted"


def test_opposite_z_scores_in_ld_are_real_if_their_partners_bear_them_out():
    ld = np.kron([[1, 0.9], [0.9, 1]], np.full((3, 3), 0.99) + 0.01 * np.eye(3))
    ones = np.ones(6)
    for z, status in [
        (ld @ [80, 0, 0, -80, 0, 0], "fitted"),
        (ld[0] * [8, 8, 8, -8, 8, 8], "contradicts LD"),
    ]:
        locus = mrbma.Locus(z[:, None], ones, ones, se_exposure=ones[:, None], ld=ld)
        with warnings.catch_warnings(action="ignore", category=mrbma.DataWarning):
            assert mrbma.fit_loci({"here": locus}, seed=1, cores=1)["here"].status == status


def test_a_study_of_single_signals_is_cautioned():
    loci = simulate_loci(30, variants=40, signals=1, seed=1).loci
    assert "have more than one signal" in mrbma.fit_loci(loci, seed=1, cores=1).verdict


def test_an_interrupt_stops_the_threads(study):
    before, shelf = (
        set(threading.enumerate()),
        Shelf(study.loci, dict.fromkeys(list(study.loci)[::3], KeyboardInterrupt())),
    )
    with pytest.raises(KeyboardInterrupt):
        mrbma.fit_loci(shelf, cores=2)
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert len(shelf.reads) <= 16


def test_running_out_of_sweeps_is_reported():
    with pytest.warns(mrbma.ConvergenceWarning, match="'here'.*max_sweeps="):
        fit = alone(parts(signals(8), gene=signals(25)), tolerance=0.001, max_sweeps=10)
    assert not fit.converged
    assert fit.verdict.level == "unsound"
    assert fit.convergence().table.status.tolist() != ["ok"]


def test_the_tables(study, fit):
    table = fit.summary()
    assert list(table) == [*SUMMARY_COLUMNS, "locus", "gene"]
    assert table.pip.is_monotonic_decreasing
    assert fit.pip.index.tolist() == study.effects.index.tolist()
    assert table.fdr.iloc[4] == pytest.approx(1 - table.pip.head(5).mean())
    assert (study.effects[table.index[:3]] != 0).all()
    genes, by_gene = fit.genes(), table.groupby("gene").pip
    assert genes.pip.sort_index().between(by_gene.max() - 1e-12, by_gene.sum() + 1e-12).all()
    assert (fit.signals().through_exposure <= fit.signals().exposure.map(fit.pip) + 1e-12).all()
    assert {each.position.dtype.name for each in (genes, fit.loci(), fit.signals())} == {"Int64"}
    assert genes.position["GENE1_1"] == study.loci["locus1"].gene_positions[0]
    assert fit.converged
    assert fit.verdict.level == "sound"
    assert table.index[0] in repr(fit)
    with pytest.raises(mrbma.DataError, match="Did you mean 'locus1'"):
        fit["locus_1"]


def test_a_leading_locus_keeps_its_region(study, fit):
    best = fit.summary().iloc[0]
    locus, region = study.loci[best.locus], fit[best.locus].region()
    z = pd.DataFrame(locus.beta_exposure / locus.se_exposure, columns=locus.exposures)
    assert region.exposures[best.name].to_numpy() == pytest.approx(z[best.name].to_numpy(), rel=1e-5)
    assert region.variants.position.tolist() == locus.annotation.position.tolist()
    lead = region.variants.r.argmax()
    assert abs(z[best.name][lead]) > 5
    assert region.variants.r.to_numpy() == pytest.approx(
        np.corrcoef(study.dosages[best.locus])[lead], abs=1e-4
    )
    assert not fit[fit.loci().pip.idxmin()].has_region


def test_arviz_agrees_with_the_fit(fit):
    report, best = fit.convergence(), fit.summary().query("pip < 0.9").iloc[0]
    row = report.table.loc[f"included[{best.name}]"]
    assert row.r_hat == pytest.approx(fit.tables.exposures.r_hat[best.name], abs=0.02)
    assert row["mean"] == fit[best.locus].posterior.included.sel(exposure=best.name).mean()
    assert row["mean"] == pytest.approx(best.pip, abs=0.2)
    assert report.acceptance.index.tolist() == ["add", "remove", "swap", "jump"]


def test_saving_and_loading(fit, tmp_path):
    mrbma.save(fit, tmp_path / "fit.nc")
    loaded = mrbma.load(tmp_path / "fit.nc")
    for before, after in zip(fit.tables, loaded.tables, strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    pd.testing.assert_frame_equal(fit.summary(0.8), loaded.summary(0.8), check_exact=True)
    assert loaded.posterior.equals(fit.posterior)
    assert (repr(loaded), loaded.settings) == (repr(fit), fit.settings)


@pytest.mark.parametrize("acts", [1, 0.99, 0.5, 0.01])
def test_intervals_match_draws(acts):
    rng = np.random.default_rng(0)
    centre, spread = rng.normal([[2], [0], [-3]], 0.5, (3, 8)), rng.uniform(0.2, 1, (3, 8))
    draws = rng.normal(centre, spread, (20_000, 3, 8)) * (rng.random((20_000, 3, 8)) < acts)
    limits = effect_limits(np.stack([centre, spread], axis=1), np.full(3, acts), 0.9)
    assert np.array(limits) == pytest.approx(np.quantile(draws, [0.05, 0.95], axis=(0, 2)), abs=0.03)


def with_cell(values, cell, value):
    values = np.array(values, float)
    values[cell] = value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ld": LD[1:, 1:]}, r"ld has shape \(119, 119\), but there are 120 variants"),
        ({"ld": with_cell(LD, (70, 3), 0.9)}, "ld is not symmetric at variant 3, variant 70"),
        ({"ld": with_cell(LD, (3, 70), np.nan)}, "ld has a missing value at variant 3"),
        ({"ld": 2 * LD}, "1 on its diagonal"),
        ({"ld": None}, "either ld or genotypes"),
        ({"ld": None, "genotypes": DOSAGES.T}, "a row for each of the 120 variants"),
        ({"ld": None, "genotypes": with_cell(DOSAGES, 7, 1)}, "same in everyone at variant 7"),
        ({"ld": None, "genotypes": with_cell(DOSAGES, (7, 1), np.nan)}, "missing .* at variant 7"),
        ({"panel_size": 0.5}, "panel_size"),
        (
            {"beta_outcome": with_cell(np.ones(120), 4, np.nan)},
            "beta_outcome has a missing value at variant 4",
        ),
        ({"se_outcome": np.ones(7)}, "se_outcome has shape"),
        ({"se_outcome": np.full(120, 1e-9)}, "too large to be a z-score"),
        (
            {"se_exposure": with_cell(np.ones((120, 2)), (5, 1), 0)},
            "above zero .* variant 5, exposure 'bystander'",
        ),
        ({"se_exposure": np.full((120, 2), "x")}, "se_exposure must be a table of numbers"),
        ({"genes": {"case": "G"}}, "Did you mean 'cause'"),
        ({"annotation": pd.DataFrame({"position": [1]})}, "annotation has 1 rows"),
    ],
)
def test_a_bad_locus_is_refused_by_name(change, message):
    with pytest.raises(mrbma.DataError, match=f"At the locus of 'cause', 'bystander': .*{message}"):
        mrbma.Locus(**cause_and_bystander() | change)


def test_a_bad_study_is_refused():
    locus = mrbma.Locus(**cause_and_bystander())
    faults = {
        "'cause' is at two loci, 'a' and 'b'": {"loci": {"a": locus, "b": locus}},
        "'cause' is at two loci": {"loci": Shelf({"a": locus, "b": locus})},
        "Locus 'b' must be a mrbma.Locus": {"loci": {"a": locus, "b": None}},
        "must map names to loci": {"loci": [locus]},
        "empty": {"loci": {}},
        "tolerance": {"loci": {"a": locus}, "tolerance": 0},
        "above zero, but is not for 'cause'": {"loci": {"a": locus}, "prior_weights": {"cause": -1}},
        "cores": {"loci": {"a": locus}, "cores": 0},
    }
    for message, arguments in faults.items():
        with pytest.raises(mrbma.DataError, match=message):
            mrbma.fit_loci(**arguments)


def test_unnamed_exposures_are_called_after_their_locus():
    arguments = cause_and_bystander()
    locus = mrbma.Locus(**arguments | {"beta_exposure": arguments["beta_exposure"].to_numpy()})
    assert mrbma.fit_loci({"a": locus, 7: locus}, seed=1).pip.index.tolist() == ["a:1", "a:2", "7:1", "7:2"]
