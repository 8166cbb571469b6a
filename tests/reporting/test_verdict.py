"""The finding and the verdict say no more and no less than the fit supports."""

import warnings

import numpy as np
import pytest
from shown_fits import awkward, clear, noise, rebuilt, sampled, unconverged

import mrbma
from mrbma.plot.quantities import probability
from mrbma.reporting import tables
from mrbma.reporting.study import Study
from mrbma.reporting.verdict import finding, series, trust


def words(fit):
    return " ".join(finding(Study(fit)))


def reasons(result, **tables):
    return " ".join(trust(Study(result, **tables)).reasons)


def test_strong_causes_are_named_and_nothing_else():
    first, second = clear().summary().index[:2]
    assert finding(Study(clear())) == [
        f"{first} (PIP >0.99) and {second} (PIP >0.99) are very probably causes of the outcome.",
        "The probability that no exposure is causal is <0.01.",
    ]
    assert trust(Study(clear())).level == "sound"


def test_a_middling_pip_is_not_called_strong():
    pips, (strong, middling, *_) = sampled().summary().pip, finding(Study(sampled()))
    assert 0.5 < pips.iloc[1] < 0.9
    assert strong == f"{pips.index[0]} (PIP >0.99) is very probably a cause of the outcome."
    assert middling.startswith(f"{pips.index[1]} (PIP {pips.iloc[1]:.2f}) is more likely than not")


def test_twins_are_reported_as_a_group():
    fit = mrbma.fit(mrbma.simulate(100, 5, 1, correlation=0.999, seed=1).data)
    assert words(fit).startswith("Some exposure is very probably a cause of the outcome, but no single one")
    assert f"at least one of {series(fit.summary().index)} is causal" in words(fit)


@pytest.mark.parametrize("inclusion", [None, 0.99])
def test_noise_is_no_finding_even_where_the_prior_holds_pips_high(inclusion):
    fit = mrbma.fit(noise().data, mrbma.Prior(inclusion))
    assert (fit.pip.max() > 0.9) == bool(inclusion)
    assert words(fit).startswith("No exposure stands out")


def test_forced_exposures_are_no_finding():
    text = words(mrbma.fit(noise().data, mrbma.Prior(always="x2")))
    assert text.startswith("No other exposure stands out")
    assert text.endswith("The prior keeps x2 in every model.")
    assert "only one model" in words(mrbma.fit(noise().data, mrbma.Prior(always=noise().data.exposures)))


def test_ruling_out_the_empty_model_is_a_concern():
    fit = mrbma.fit(noise().data, mrbma.Prior(min_size=1))
    assert "rules out the empty model" in reasons(fit)
    assert "no exposure is causal" not in words(fit)


def test_an_unconverged_fit_is_not_to_be_relied_on():
    verdict = trust(Study(unconverged()))
    assert (verdict.level, verdict.reasons[0]) == ("unsound", unconverged().verdict)


def test_an_outlier_is_a_concern_until_it_is_pruned():
    assert trust(Study(awkward())).level == "caution"
    assert "still in the fit: v7" in reasons(awkward())
    assert "still in the fit" not in reasons(mrbma.prune(awkward()))


def test_heterogeneity_and_weak_instruments_are_concerns():
    data = clear().data
    with warnings.catch_warnings(action="ignore"):
        weak = mrbma.fit(rebuilt(data, se_exposure=np.full((100, 10), 0.03)))
    assert "instruments are weak" in reasons(weak)
    scattered = mrbma.fit(mrbma.SummaryData(data.beta_exposure, data.beta_outcome, data.se_outcome / 2))
    assert "heterogeneous" in reasons(scattered)
    best = mrbma.ivw(scattered.data.select(exposures=scattered.models(1).exposures[1])).iloc[0]
    assert Study(scattered).heterogeneity == pytest.approx((best.q, best.q_df), rel=0.005)


def test_a_finding_with_a_low_conditional_f_is_a_concern():
    def strength(se):
        return mrbma.instrument_strength(rebuilt(clear().data, se_exposure=np.full((100, 10), se)))

    assert "conditional F" not in reasons(clear(), strength=strength(0.002))
    assert f"hardly tell {series(clear().summary().index[:2])} from" in reasons(
        clear(), strength=strength(0.008)
    )


def test_a_conclusion_that_depends_on_the_prior_is_a_concern():
    assert "depends on the prior" not in reasons(clear(), sensitivity=mrbma.sensitivity(clear()))
    extreme = mrbma.sensitivity(clear(), inclusion=1e-40, sigma=0.5)
    assert f"{series(clear().summary().index[:2])} depends on" in reasons(clear(), sensitivity=extreme)


def test_a_conclusion_that_hangs_on_one_variant_is_a_concern():
    data = noise().data
    beta = data.beta_exposure.copy()
    beta.loc["v7", "x1"] = 0.5
    fit = mrbma.fit(rebuilt(mrbma.SummaryData(beta, data.beta_outcome, data.se_outcome), shift=14))
    assert "x1 and x3 changes when a single variant" in reasons(fit, leave_one_out=mrbma.leave_one_out(fit))
    assert "Pruning changed the conclusion about x3 and x1" in reasons(mrbma.prune(fit))


def test_rounding_never_makes_a_certainty():
    assert [probability(p) for p in (0, 0.004, 0.5, 0.994, 0.996)] == [
        "0.00",
        "<0.01",
        "0.50",
        "0.99",
        ">0.99",
    ]


def test_effects_in_small_units_keep_their_digits():
    data = clear().data
    small = mrbma.fit(
        mrbma.SummaryData(data.beta_exposure * 1e4, data.beta_outcome, data.se_outcome),
        mrbma.Prior(sigma=5e-5),
    )
    shown = tables.ranking(Study(small), 1)["Effect if included (95% CI)"][0]
    assert float(shown.split()[0]) == pytest.approx(small.summary().effect.iloc[0], rel=0.02)


def test_a_doubtful_correction_reaches_the_verdict_once_even_from_a_saved_fit(tmp_path):
    true = mrbma.simulate(150, 5, 1, correlation=0.99, seed=1).data
    noisy = mrbma.SummaryData(
        true.beta_exposure, true.beta_outcome, true.se_outcome, se_exposure=np.full((150, 5), 0.01)
    )
    with pytest.warns(mrbma.DataWarning, match="does not fit the data") as caught:
        corrected = mrbma.correct_measurement_error(noisy, 0)
    mrbma.save(mrbma.fit(corrected), tmp_path / "fit.nc")
    fit = mrbma.load(tmp_path / "fit.nc")
    for notes in [(), (str(caught[0].message),)]:
        assert reasons(fit, notes=notes).count("does not fit the data") == 1
