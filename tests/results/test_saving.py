import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import oracle
import pandas as pd
import pytest
import xarray as xr
from analysis_studies import noisy_study
from fitted_studies import classic_fit, robust_fit, shifted

import mrbma
from mrbma.data.reasons import Code

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).with_name(f"format_{number}.nc") for number in (1, 2, 3))


def detailed_fit(method="mcmc"):
    """A fit that uses every part of the format. `FORMAT_1` was saved from it."""
    plain = oracle.small_study(variants=12, exposures=4, strength=1, ld=True)
    names = ["LDL/é", "=1+1", "<b>x</b>", "7"]
    annotation = {
        "gene": ["APOE", None, *"abcdefghij"],
        "position": np.arange(12) * 10**9,
        "eaf": [np.nan, *[0.1] * 11],
    }
    data = mrbma.SummaryData(
        plain.beta_exposure.set_axis(names, axis=1),
        plain.beta_outcome,
        plain.se_outcome,
        se_exposure=np.full((12, 4), 0.001),
        ld=plain.ld,
        outcome="Crohn's",
        annotation=pd.DataFrame(annotation, plain.variants),
    ).drop(variants="v12")
    sigma = dict(zip(names, [0.5, 0.4, 0.3, 0.2], strict=True))
    prior = mrbma.Prior(mrbma.BetaBinomial(2, 3), sigma, [0, 0.1, 0, 0], 1, 4, "=1+1", 1, 2)
    return classic_fit(data, prior, method=method, tolerance=0.01, chains=1, max_steps=100_000, seed=2**70)


def detailed_robust_fit():
    """With every part that format 2 added, but for `independent`. `FORMAT_2` was saved from it."""
    data = shifted(noisy_study(24, 3, ld=True), v2=9).assuming(error_correlation=0.8 * np.eye(4) + 0.2)
    return robust_fit(data, chains=2, tolerance=0.05)


def data_of_format_3():
    """With a selection, and a log that has values. `FORMAT_3` was saved from a robust fit of them."""
    data = shifted(noisy_study(24, 3, ld=True), v2=9).drop("v24", reason="in my own words")
    data = data.assuming(error_correlation=0.2, selection=mrbma.Selection(1e-3, in_sample=False))
    return data.logging([("rs1", "", "dropped", Code.NEAR_STRONGER(distance=10_000, leader="v1"))])


def assert_same_data(data, expected):
    for name in (
        "beta_exposure",
        "se_exposure",
        "ld",
        "annotation",
        "log",
        "beta_outcome",
        "se_outcome",
        "error_correlation",
    ):
        found, wanted = getattr(data, name), getattr(expected, name)
        assert found is wanted is None or found.equals(wanted), name
    for name in ("outcome", "independent", "selection"):
        assert getattr(data, name) == getattr(expected, name)
    assert [entry.reason[:2] for entry in data.log_entries] == [
        entry.reason[:2] for entry in expected.log_entries
    ]


@pytest.mark.parametrize(
    "make",
    [
        detailed_fit,
        lambda: detailed_fit("exact"),
        detailed_robust_fit,
        lambda: robust_fit(noisy_study().assuming(independent=True, selection=mrbma.Selection(1e-3, False))),
        lambda: classic_fit(mrbma.simulate(40, 600, 1, seed=1).data),
    ],
)
def test_a_fit_comes_back_whole(make, tmp_path):
    fit = make()
    mrbma.save(fit, tmp_path / "fit.nc")
    loaded = mrbma.load(tmp_path / "fit.nc")
    assert_same_data(loaded.data, fit.data)
    for name in ("prior", "settings", "method", "verdict", "cautions", "version", "null_probability"):
        assert getattr(loaded, name) == getattr(fit, name)
    assert loaded.summary().equals(fit.summary())
    assert loaded.models(5000).equals(fit.models(5000))
    assert loaded.posterior.equals(fit.posterior)
    assert repr(loaded.convergence()) == repr(fit.convergence())
    if fit.model == "robust":
        assert loaded.direct_effects().equals(fit.direct_effects())
        assert loaded.rivals().equals(fit.rivals())
        assert loaded.arrays.robustness.assumptions == fit.arrays.robustness.assumptions


def test_format_3_still_opens():
    saved, data = mrbma.load(FORMAT_3), data_of_format_3()
    pd.testing.assert_frame_equal(saved.data.beta_exposure, data.beta_exposure)
    assert [entry.reason[:2] for entry in saved.data.log_entries] == [
        entry.reason[:2] for entry in data.log_entries
    ]
    assert saved.selection == saved.data.selection == data.selection
    assert (saved.model, saved.pip.idxmax()) == ("robust", "x1")
    assert saved.direct_effects().probability.idxmax() == "v2"
    assert saved.rivals().effect.notna().any()


def test_format_2_still_opens():
    saved, data = mrbma.load(FORMAT_2), detailed_robust_fit().data
    assert (saved.model, saved.seed, saved.converged, saved.data.independent) == ("robust", 1, True, False)
    for name in ("beta_exposure", "se_exposure", "ld", "error_correlation"):
        pd.testing.assert_frame_equal(getattr(saved.data, name), getattr(data, name))
    assert saved.pip.idxmax() == "x1"
    assert saved.direct_effects().probability.idxmax() == "v2"
    assert "directional" in set(saved.rivals().kind)
    assert saved.posterior.direct.sel(variant="v2").mean() > 0.5


def test_a_robust_fit_of_format_2_loses_nothing_when_saved_again(tmp_path):
    mrbma.save(mrbma.load(FORMAT_2), tmp_path / "again.nc")
    with xr.open_datatree(FORMAT_2) as before, xr.open_datatree(tmp_path / "again.nc") as after:
        for group, stored in before.children.items():
            for name in stored.data_vars.keys() - {"json"}:
                if stored[name].notnull().any():
                    # `Fit.posterior` rounds the log posterior to eight places.
                    np.testing.assert_allclose(
                        after[group][name], stored[name], rtol=0, atol=1e-8, err_msg=name
                    )
        assert "correction" in after["unknowns"]
    assert mrbma.load(tmp_path / "again.nc").posterior.equals(mrbma.load(FORMAT_2).posterior)


def test_a_leak_is_kept_where_format_2_stored_one(tmp_path):
    (path := tmp_path / "fit.nc").write_bytes(FORMAT_2.read_bytes())
    with h5py.File(path, "r+") as file:
        leak = np.random.default_rng(0).random(file["unknowns/leak"].shape)
        file["unknowns/leak"][...] = leak
    mrbma.save(mrbma.load(path), path)
    np.testing.assert_array_equal(mrbma.load(path).posterior["leak"], leak)


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
def test_a_robust_fit_of_format_2_gets_its_report_and_no_refit(tmp_path, blank_figures):
    fit = mrbma.load(FORMAT_2)
    page = mrbma.report(fit, tmp_path / "r.html").read_text("utf-8")
    assert "under the robust model" in page
    assert "allowed for by regression calibration" in page
    with pytest.raises(mrbma.DataError, match="earlier robust model"):
        mrbma.prune(fit)


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
@pytest.mark.parametrize(("path", "model"), [(FORMAT_1, "classic"), (FORMAT_3, "robust")])
def test_every_analysis_works_on_a_saved_fit(path, model, tmp_path, blank_figures):
    fit = mrbma.load(path)
    assert fit.model == mrbma.prune(fit).fit.model == model
    analyses = {
        "permutation": mrbma.permutation_test(fit, 19),
        "sensitivity": mrbma.sensitivity(fit, inclusion=0.2),
        "leave_one_out": mrbma.leave_one_out(fit, tolerance=0.05),
    }
    assert f"under the {model} model" in mrbma.report(fit, tmp_path / "r.html", **analyses).read_text("utf-8")
    mrbma.save(fit, tmp_path / "again.nc")
    assert mrbma.load(tmp_path / "again.nc").summary().equals(fit.summary())


def test_format_1_still_opens():
    saved, fresh = mrbma.load(FORMAT_1), detailed_fit("exact")
    assert (saved.prior, saved.seed, saved.version, saved.converged) == (fresh.prior, 2**70, "0.1.0", True)
    assert saved.data.annotation.equals(fresh.data.annotation)
    assert saved.data.log.equals(fresh.data.log)
    assert saved.data.log_entries[0].reason.code is Code.ON_REQUEST
    expected = classic_fit(saved.data, saved.prior, method="exact")
    columns = ["pip", "mace", "effect_lower", "effect_upper"]
    np.testing.assert_allclose(saved.summary()[columns], expected.summary()[columns], atol=0.06)
    assert saved.models(1).exposures[1] == expected.models(1).exposures[1]
    assert saved.posterior.sizes["exposure"] == 4
    assert saved.convergence().acceptance.accepted.sum() > 0


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_named(share, tmp_path):
    contents = FORMAT_1.read_bytes()
    (tmp_path / "cut.nc").write_bytes(contents[: int(share * len(contents))])
    with pytest.raises(mrbma.DataError, match=r"cut\.nc is truncated"):
        mrbma.load(tmp_path / "cut.nc")


def test_a_damaged_value_is_noticed(tmp_path):
    contents, value = FORMAT_1.read_bytes(), mrbma.load(FORMAT_1).pip.iloc[0].tobytes()
    (tmp_path / "fit.nc").write_bytes(contents.replace(value, np.float64(0.123).tobytes()))
    with pytest.raises(mrbma.DataError, match="damaged"):
        mrbma.load(tmp_path / "fit.nc")


def test_a_foreign_or_newer_file_is_named(tmp_path):
    path = tmp_path / "other.nc"
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(mrbma.DataError, match=r"mrbma\.save did not write"):
        mrbma.load(path)
    path.write_bytes(FORMAT_1.read_bytes())
    with h5py.File(path, "r+") as file:
        file.attrs["mrbma_format"] = 4
    with pytest.raises(mrbma.DataError, match=r"format 4.*upgrade"):
        mrbma.load(path)


def test_an_interrupted_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def interrupted(path, contents):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mrbma.save(mrbma.load(FORMAT_1), tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    (tmp_path / "fit.nc").write_text("earlier")
    script = (
        "import mrbma, resource, sys; fit = mrbma.load(sys.argv[1]); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); mrbma.save(fit, 'fit.nc')"
    )
    run = subprocess.run(
        [sys.executable, "-B", "-c", script, FORMAT_1], cwd=tmp_path, capture_output=True, text=True
    )
    assert "File too large" in run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
