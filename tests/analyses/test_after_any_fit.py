"""The analyses on fits of every kind: loaded, nearly singular and very wide."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from analysis_studies import changed, noisy_study
from fitted_studies import DETAILED_PRIOR, classic_fit, robust_fit, shifted

import mrbma

ANALYSES = {
    "influence": mrbma.influence,
    "prune": lambda fit, **options: mrbma.prune(fit, **options).fit.summary(),
    "sensitivity": lambda fit, **options: mrbma.sensitivity(fit, inclusion=1e-4, sigma=0.3, **options),
    "leave_one_out": lambda fit, **options: mrbma.leave_one_out(fit, tolerance=0.05, **options),
    "credible_sets": mrbma.credible_sets,
}


@pytest.mark.parametrize("method", ["exact", "mcmc", "robust"])
def test_a_loaded_fit_gives_the_same_results(method, tmp_path):
    data = shifted(noisy_study(12 if method == "robust" else 100, ld=True), v2=9)
    fit = (robust_fit if method == "robust" else partial(classic_fit, method=method, seed=1))(
        data, DETAILED_PRIOR
    )
    mrbma.save(fit, tmp_path / "fit.nc")
    loaded = mrbma.load(tmp_path / "fit.nc")
    for analysis in ANALYSES.values():
        result = analysis(fit)
        assert len(result)
        pd.testing.assert_frame_equal(analysis(loaded), result)


def test_exact_duplicates_on_a_huge_scale():
    data = mrbma.simulate(50, 1, 1, seed=1).data
    single = classic_fit(data, mrbma.Prior(sigma=1e8, min_size=1))
    with pytest.warns(mrbma.DataWarning, match="duplicate"):
        doubled = changed(data, beta_exposure=data.beta_exposure.assign(x2=data.beta_exposure["x1"]))
    fit = classic_fit(doubled, mrbma.Prior(sigma=1e8, min_size=2))
    columns = ["q", "leverage", "predicted"]
    np.testing.assert_allclose(mrbma.influence(fit)[columns], mrbma.influence(single)[columns], rtol=1e-4)
    fit = classic_fit(doubled, mrbma.Prior(sigma=1e8, min_size=1))
    assert (mrbma.leave_one_out(fit) - fit.pip).abs().max().max() < 0.01


def test_20000_exposures_need_no_square_matrix():
    study = mrbma.simulate(60, 20_000, 1, seed=1)
    fit = classic_fit(study.data, tolerance=0.02, seed=1)
    tracemalloc.start()
    try:
        results = {name: analysis(fit) for name, analysis in ANALYSES.items()}
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20_000**2 * 2
    causal = study.effects.abs().idxmax()
    assert results["credible_sets"].exposures.tolist() == [(causal,)]
    assert results["sensitivity"].index[0] == results["leave_one_out"].min().idxmax() == causal


@pytest.mark.parametrize("name", ["prune", "sensitivity", "leave_one_out"])
def test_progress_is_shown_on_request(name, capsys):
    fit = classic_fit(shifted(noisy_study(), v2=9))
    capsys.readouterr()
    ANALYSES[name](fit, progress=False)
    assert "%|" not in capsys.readouterr().err
    ANALYSES[name](fit, progress=True)
    assert "%|" in capsys.readouterr().err
