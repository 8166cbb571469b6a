"""What the default model is for: the right answer on studies that break the classic one."""

import numpy as np
import pytest
from flawed_studies import Flaws, Region
from hypothesis import given, settings
from hypothesis import strategies as st
from random_networks import Network
from real_controls import calls
from shared_files import shared

import mrbma
from mrbma.model import bias, rivals
from mrbma.model.linkage import Linkage
from mrbma.model.robust import robust_design

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
WEAK = {"typical_z": 4.0, "se_ratio": 1.2}


def quick(data, prior=mrbma.Prior(), **options):
    return mrbma.fit(data, prior, **{"tolerance": 0.03, "seed": 1, "cores": 1, **options})


def brier(scenario, seeds=range(8), *, known=False, **options):
    scores = []
    for study in map(scenario, seeds):
        data = study.data.assuming(error_correlation=study.error_correlation if known else None)
        scores.append(((quick(data, **options).pip - (study.effects != 0)) ** 2).sum())
    return np.mean(scores)


def rebuilt(data, beta=1.0, outcome=1.0, rows=slice(None)):
    """With the exposures' and the outcome's associations multiplied by these, and the variants reordered."""
    return mrbma.SummaryData(
        (data.beta_exposure * beta).iloc[rows],
        (data.beta_outcome * outcome).iloc[rows],
        (data.se_outcome * np.abs(outcome)).iloc[rows],
        se_exposure=(data.se_exposure * np.abs(beta)).iloc[rows],
        ld=None if data.ld is None else data.ld * np.outer(*2 * [np.sign(outcome) * np.ones(len(data.ld))]),
    )


@pytest.mark.parametrize(
    "scenario",
    [
        Flaws(outliers=0.3),
        Flaws(hidden=0.1),
        Flaws(directional=1.0, causal=0),
        Flaws(outcome_unit=20),
        Region(causal=0),
    ],
)
def test_it_is_right_where_the_classic_model_is_not(scenario):
    assert brier(scenario) < min(0.35, brier(scenario, model="classic") / 2)


def test_it_loses_little_where_nothing_is_wrong():
    assert brier(Flaws()) < brier(Flaws(), model="classic") + 0.1


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("overlap", [False, True])
def test_intervals_cover_the_effects_of_weakly_instrumented_exposures(known, overlap):
    covered = []
    for study in map(
        Flaws(variants=600, exposures=8, **WEAK, one_cohort=overlap, outcome_in_cohort=overlap), range(10)
    ):
        data = study.data.assuming(error_correlation=study.error_correlation if known else None)
        table = quick(data).summary().loc[data.exposures].assign(truth=study.effects).query("truth != 0")
        covered += table.truth.between(table.effect_lower, table.effect_upper).tolist()
    assert np.mean(covered) >= 0.8


def test_no_unit_changes_a_pip():
    data, units = Flaws(variants=80, outliers=0.1, **WEAK)(1).data, 10 ** np.linspace(-6, 6, 16)
    plain, rescaled = quick(data).summary(), quick(rebuilt(data, units, 1e4)).summary()
    np.testing.assert_allclose(rescaled.pip[plain.index], plain.pip, atol=1e-6)
    np.testing.assert_allclose(
        rescaled.mace[data.exposures] * units / 1e4, plain.mace[data.exposures], atol=1e-6
    )


@pytest.mark.parametrize("scenario", [Flaws(variants=80, hidden=0.15, outliers=0.1), Region(panel=200)])
def test_neither_alleles_nor_order_change_the_model(scenario):
    data, rng = scenario(1).data, np.random.default_rng(0)
    signs, order = rng.choice([-1.0, 1.0], len(data.variants)), rng.permutation(len(data.variants))
    plain = robust_design(data, mrbma.Prior())
    changed = robust_design(rebuilt(data, signs[:, None], signs, order), mrbma.Prior())
    # The direct effects of linked variants come in the variants' order, and a rival's sign is arbitrary.
    before, after = (
        np.vstack([each.columns[each.variant_of < 0], each.bias, each.outcome]) for each in (plain, changed)
    )
    np.testing.assert_allclose(np.abs(after), np.abs(before[:, order]), atol=1e-6)
    np.testing.assert_allclose(changed.variances, plain.variances[:, order])


def test_variants_that_act_directly_are_named_with_their_effects():
    data = Flaws()(1).data
    shifted = data.beta_outcome + data.se_outcome * (
        12 * (data.variants == "v7") - 40 * (data.variants == "v9")
    )
    table = quick(mrbma.SummaryData(data.beta_exposure, shifted, data.se_outcome)).direct_effects()
    assert table.index[table.probability > 0.9].tolist() == ["v7", "v9"]
    np.testing.assert_allclose((table.effect / data.se_outcome)[["v7", "v9"]], [12, -40], atol=3)
    assert table.weight.median() > 0.95


def test_a_direct_effect_under_ld_is_laid_on_its_own_variant():
    study = Region(direct_z=25)(1)
    table = quick(study.data).direct_effects()
    assert table.probability.to_numpy().argmax() == study.invalid.argmax()
    assert table.effect[study.invalid].item() == pytest.approx(0.25, rel=0.25)


def test_a_hidden_pathway_is_named_with_its_variants():
    study = Flaws(hidden=0.1)(1)
    best = quick(study.data).rivals().iloc[0]
    assert (best.kind, best.probability > 0.7) == ("hidden pathway", True)
    assert len(set(best.variants) ^ set(study.data.variants[study.invalid])) <= 2


def test_many_large_direct_effects_are_not_mistaken_for_wide_scatter():
    rng, se = np.random.default_rng(1), np.ones(160)
    x = rng.normal(0, 12, (160, 4)) * (np.arange(160) >= 40)[:, None]
    x[:, 3] = np.where(np.arange(160) < 70, rng.choice([-10, 10], 160), 0) + rng.standard_normal(160)
    y = 0.15 * x[:, 0] + np.where(np.arange(160) < 40, 17 * np.sign(x[:, 3]), 0) + rng.standard_normal(160)
    fit = quick(mrbma.SummaryData(x, y, se))
    assert fit.pip["x1"] > 0.95
    assert fit.posterior.residual_sd.mean() < 1.5


def test_directional_pleiotropy_is_named_with_its_exposure():
    best = quick(Flaws(directional=1.0, typical_z=30)(1).data).rivals().iloc[0]
    assert (best.kind, best.exposure, best.probability > 0.9) == ("directional", "x1", True)


def test_a_hidden_pathway_is_named_with_its_exposures_and_its_effect():
    study = Network(exposures=6, families=2, causes=0, confounding=0.25, people=150_000)(1)
    best = quick(study.data).rivals().iloc[0]
    assert (best.kind, best.probability > 0.9, best.testable) == ("hidden pathway", True, True)
    assert set(best.exposures) == {"x1", "x3", "x5"}
    assert best.effect_lower < study.confounder_effects[best.exposure] < best.effect_upper


def test_the_instruments_of_an_exposure_that_changes_others_are_its_own():
    fit = quick(Network(exposures=4, causes=2, links=3, people=150_000)(1).data)
    pathways = fit.rivals().query("kind == 'hidden pathway' and variants.str.len() > 80")
    assert len(pathways) == 3
    assert not pathways.testable.any()
    assert fit.pip.nlargest(2).min() > 0.9


def test_with_one_exposure_the_pip_takes_its_side_unless_the_evidence_is_overwhelming():
    def fitted(sizes):
        rng, se = np.random.default_rng(0), np.ones(len(sizes))
        x, y = sizes + rng.standard_normal(len(sizes)), 1.2 + rng.standard_normal(len(sizes))
        return quick(mrbma.SummaryData(x, y, se, se_exposure=se))

    alike = fitted(np.linspace(9, 12, 80))
    assert alike.pip.item() > 0.99
    assert alike.rivals().testable.tolist() == [False]
    assert fitted(np.geomspace(8, 150, 80)).pip.item() < 0.5


def test_a_few_causes_of_one_sign_are_not_taken_for_directional_pleiotropy(monkeypatch):
    def least_pip():
        rng, se = np.random.default_rng(2), np.ones((150, 3))
        true = np.repeat(np.eye(3), 50, axis=0) * rng.uniform(8, 11, (150, 1))
        x, y = true + rng.standard_normal(se.shape), 0.1 * true.sum(axis=1) + rng.standard_normal(150)
        return quick(mrbma.SummaryData(x, y, se[:, 0], se_exposure=se)).pip.min()

    assert least_pip() > 0.9
    monkeypatch.setattr(rivals, "CAUSES_OF_ONE_SIGN", 1)
    assert least_pip() < 0.5


def test_a_weak_cause_is_not_shared_with_a_directional_rival(monkeypatch):
    def mean_rival_probability():
        tables = np.random.default_rng(0).standard_normal((6, 150, 7))
        fits = (quick(mrbma.SummaryData(x[:, 1:], 0.25 * x[:, 1] + x[:, 0], np.ones(150))) for x in tables)
        return np.mean([fit.rivals().probability.sum() for fit in fits])

    usual = mean_rival_probability()
    monkeypatch.setattr(rivals, "WEAK_ODDS", 1)
    assert usual < mean_rival_probability() / 2


@pytest.mark.parametrize(
    "network",
    [
        Network(exposures=5, reverse=0.6),
        Network(exposures=9, families=3, confounding=0.25),
        Network(exposures=8, families=2, people=(20_000, 200_000)),
        Network(exposures=20, one_sample=True, people=100_000),
    ],
    ids=["consequence", "confounder", "small cohorts", "one sample"],
)
def test_it_finds_the_causes_in_whole_genomes(network):
    assert brier(network, range(5)) < 0.35


def test_the_winners_curse_does_not_shrink_the_effect():
    def relative_effect(**stated):
        studies = map(Network(exposures=1, causes=1, people=25_000, outcome_people=2_000_000), range(12))
        effects = [quick(each.data.assuming(**stated)).summary().effect / each.effects for each in studies]
        return np.median(effects)

    assert relative_effect() == pytest.approx(1, abs=0.06)
    assert relative_effect(selection=mrbma.Selection(in_sample=False)) < relative_effect() - 0.05


def test_the_selection_is_inferred_unless_it_is_stated():
    data, stated = Network(exposures=2)(1).data, mrbma.Selection(1e-6, in_sample=False)
    assert quick(data).selection == mrbma.Selection(5e-8)
    assert quick(data.assuming(selection=stated)).selection == stated
    assert quick(data, model="classic").selection is None


@pytest.mark.parametrize(("variants", "least", "most"), [(3, 0.9, np.inf), (1000, 0.28, 0.33)])
def test_only_many_variants_can_show_that_standard_errors_are_overstated(variants, least, most):
    rng = np.random.default_rng(1)
    data = mrbma.SummaryData(rng.normal(0, 9, variants), rng.normal(0, 0.3, variants), np.ones(variants))
    assert least < quick(data).posterior.residual_sd.mean() < most


def test_doubt_about_the_shrinkage_widens_intervals_and_leaves_pips(monkeypatch):
    data = Network(exposures=2, causes=1, people=15_000, outcome_people=3_000_000)(1).data
    wide = quick(data).summary()
    monkeypatch.setattr("mrbma.model.true_associations.SHRINKAGE_SD", 0)
    narrow = quick(data).summary()
    assert wide.pip.equals(narrow.pip)
    assert (wide.effect_upper - wide.effect_lower).iloc[0] > 1.1 * (
        narrow.effect_upper - narrow.effect_lower
    ).iloc[0]


def test_a_cause_beyond_the_mixtures_exposures_keeps_its_effect(monkeypatch):
    monkeypatch.setattr("mrbma.model.true_associations.MOST_MODELLED", 2)
    rng, true = np.random.default_rng(0), np.zeros((600, 6))
    true[np.arange(30), np.arange(30) % 6] = np.tile([40, 40, 12, 12, 12, 12], 5)
    x, y = true + rng.standard_normal(true.shape), 0.5 * true[:, 5] + rng.standard_normal(600)
    best = quick(mrbma.SummaryData(x, y, np.ones(600), se_exposure=np.ones(x.shape))).summary().iloc[0]
    assert (best.name, best.effect) == ("x6", pytest.approx(0.5, abs=0.08))


@pytest.mark.parametrize(("panel", "is_shrunk"), [(None, False), (400, True)])
def test_only_ld_from_a_small_panel_is_shrunk(panel, is_shrunk):
    data = Region(variants=300, panel=panel)(1).data
    assert (Linkage(data, (data.beta_exposure / data.se_exposure).to_numpy().T).ridge > 0) == is_shrunk


def test_an_error_correlation_that_does_not_fit_is_refused_by_name():
    data = Flaws(exposures=6)(1).data
    beta = data.beta_exposure.assign(x5=data.beta_exposure.x2 + 0.05 * data.se_exposure.x2)
    twins = mrbma.SummaryData(beta, data.beta_outcome, data.se_outcome, se_exposure=data.se_exposure)
    with pytest.raises(mrbma.DataError, match=r"does not fit.*'x[25]', 'x[25]' has"):
        quick(twins.assuming(error_correlation=0))
    correlation = np.eye(6)
    correlation[1, 4] = correlation[4, 1] = 0.99
    assert quick(twins.assuming(error_correlation=correlation)).converged


def test_an_explicit_sigma_keeps_its_meaning():
    data = mrbma.simulate(400, 4, 1, seed=1).data
    robust, classic = (quick(data, mrbma.Prior(sigma=0.1), model=model) for model in ("robust", "classic"))
    assert robust.summary().effect.iloc[0] == pytest.approx(classic.summary().effect.iloc[0], rel=0.15)
    assert abs(robust.summary().effect.iloc[0]) < 0.95 * abs(quick(data).summary().effect.iloc[0])


@pytest.mark.filterwarnings("ignore::mrbma.ConvergenceWarning")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_any_shape_of_data_and_prior_gives_a_whole_result(draw):
    rng = np.random.default_rng(draw.draw(st.integers(0, 999)))
    variants, exposures = draw.draw(st.sampled_from([2, 3, 9, 40])), draw.draw(st.sampled_from([1, 2, 7, 50]))
    x = rng.standard_t(2, (variants, exposures)) * 10 ** draw.draw(st.integers(-3, 6))
    x[:, -1] *= draw.draw(st.sampled_from([0, 1]))
    x[:, exposures // 2] = x[:, draw.draw(st.sampled_from([0, exposures // 2]))]
    y = draw.draw(st.sampled_from([0, 0.3])) * x[:, 0] + rng.standard_t(2, variants)
    extras = {
        "se_exposure": draw.draw(st.sampled_from([None, np.ones(x.shape)])),
        "ld": draw.draw(
            st.sampled_from([None, (-0.6) ** np.abs(np.subtract.outer(*2 * [np.arange(variants)]))])
        ),
    }
    limits = draw.draw(
        st.sampled_from([{}, {"always": "x1"}, {"min_size": 1, "max_size": 1}, {"sigma": 0.5}])
    )
    fit = quick(mrbma.SummaryData(x, y, np.ones(variants), **extras), mrbma.Prior(**limits), max_steps=3000)
    assert fit.pip.between(0, 1).all()
    assert np.isfinite(fit.summary().mace).all()
    assert fit.direct_effects().probability.between(0, 1).all()
    assert fit.size_distribution.sum() == pytest.approx(1)


def test_all_the_amd_variants_give_the_papers_result():
    fit = mrbma.fit(mrbma.read(shared("data/amd.csv")), seed=1)
    assert set(fit.pip.nlargest(3).index) == {"L.HDL.C", "XL.HDL.C", "HDL.D"}
    direct = fit.direct_effects().nlargest(1, "probability").iloc[0]
    assert (direct.gene, direct.probability > 0.8) == ("LIPC", True)


def test_it_calls_established_causes_in_real_studies():
    found = calls(shared("data/controls"), "robust")["sum"]
    assert found["causes"] >= 37
    assert found["others"] <= 2


def test_the_outcome_says_how_much_bias_of_each_kind_there_is():
    rng = np.random.default_rng(0)
    absent, present, cause = *rng.normal(0, 0.3, (2, 20, 400)), rng.standard_normal((1, 400))
    outcome = rng.standard_normal(400) + cause[0] + 1.3 * rng.standard_normal(20) @ present
    found = bias.expected_multiples([absent, present, present / 1000], cause, outcome, 20)
    prior_mean = bias.MULTIPLES @ bias.MULTIPLE_PRIOR
    np.testing.assert_allclose(found, [bias.MULTIPLES[0], bias.MULTIPLES[-1], prior_mean], atol=0.1)


def test_overlap_with_near_twins_leaves_less_variance_and_not_more():
    rng, correlation = (
        np.random.default_rng(0),
        np.array([[1, 0.999, 0.01], [0.999, 1, -0.01], [0.01, -0.01, 1]]),
    )
    errors = rng.multivariate_normal(np.zeros(3), correlation, 300)
    x, se = rng.normal(0, 8, (300, 1)) + errors[:, :2], np.ones((300, 2))
    data = mrbma.SummaryData(x, errors[:, 2], se[:, 0], se_exposure=se, error_correlation=correlation)
    assert 0.89 < np.median(robust_design(data, mrbma.Prior()).valid_sd) <= 1


@pytest.mark.parametrize(("true", "least", "most"), [(0, 0.02, 0.1), (0.5, 0.4, 0.6), (1.5, 1.2, 1.8)])
def test_the_multiples_reach_from_next_to_no_tie_to_a_large_one(true, least, most):
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.3, (100, 600))
    outcome = rng.standard_normal(600) + np.sqrt(true) * rng.standard_normal(100) @ rows
    assert least < bias.expected_multiples([rows], np.zeros((0, 600)), outcome, 20).item() < most


def test_pathways_are_improbable_until_one_clearly_acts():
    def expected_pathways(**network):
        table = quick(Network(exposures=6, families=2, people=150_000, **network)(1).data).rivals()
        return table.probability[table.kind == "hidden pathway"].sum()

    # Ten times the odds fails the first, and a tenth of them the second.
    assert expected_pathways(causes=1) < 0.03
    assert expected_pathways(causes=0, confounding=0.08) > 0.95


@pytest.mark.parametrize(("z", "least", "most"), [(2.2, 0.019, 0.021), (3.1, 0.06, 0.3), (4, 0.99, 1.01)])
def test_a_directional_rival_gets_its_odds_once_the_signal_could_tell_it_from_its_exposure(z, least, most):
    x, noise = np.split(np.random.default_rng(0).standard_normal((2000, 7)), [6], axis=1)
    x[:, 0] = np.sign(x[:, 0]) * np.where(np.arange(2000) < 1800, 1.01, 4.9)
    explanations = np.column_stack([x[:, 0], np.sign(x[:, 0])])
    noise = np.sign(noise[:, 0])
    noise -= explanations @ np.linalg.lstsq(explanations, noise)[0]
    y = z * x[:, 0] / np.linalg.norm(x[:, 0]) + noise
    design = robust_design(mrbma.SummaryData(x, y, np.ones(2000)), mrbma.Prior())
    # The exposure and its sign share 59% of their squares, so a z of 3.1 promises a lead of 2.
    odds = np.exp(design.prior.kinds[1].inclusion_log_odds[design.rivals.exposure == 0].item())
    assert least < odds / (rivals.DIRECTIONAL_ODDS / 7) < most
