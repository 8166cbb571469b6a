"""The HTML file."""

import base64
import re
import warnings
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from bs4 import BeautifulSoup
from fitted_studies import classic_fit, directional, robust_fit
from shown_fits import AWKWARD_NAMES, awkward, clear, noise, rebuilt, robust, twelve_outcomes, unconverged

import mrbma
from mrbma.data.log import LogEntry
from mrbma.data.reasons import Code


class Page(HTMLParser):
    """The elements, and the text of each section."""

    def __init__(self, path):
        super().__init__()
        self.elements, self._parts, self._section = [], {}, "head"
        self.feed(path.read_text(encoding="utf-8"))
        self.sections = {name: " ".join(" ".join(parts).split()) for name, parts in self._parts.items()}

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_data(self, text):
        self._parts.setdefault(self._section, []).append(text)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


@pytest.fixture
def write(tmp_path, blank_figures):
    return lambda fit, **options: Page(mrbma.report(fit, tmp_path / "report.html", **options))


@pytest.fixture(scope="module")
def pruning():
    data = awkward().data
    errors = np.full(data.beta_exposure.shape, 0.002)
    data = rebuilt(data, se_exposure=errors, outcome=data.outcome, annotation=data.annotation)
    return mrbma.prune(classic_fit(data, method="mcmc", seed=77))


@pytest.fixture(scope="module")
def analyses(pruning):
    fit = pruning.fit
    return {
        "permutation": mrbma.permutation_test(fit, 99, seed=5),
        "sensitivity": mrbma.sensitivity(fit, inclusion=[0.1, 0.3], sigma=0.5),
        "leave_one_out": mrbma.leave_one_out(fit, tolerance=0.1),
        "ivw": mrbma.ivw(fit.data),
        "univariable": mrbma.univariable(fit.data),
        "strength": mrbma.instrument_strength(fit.data),
    }


@pytest.fixture(scope="module")
def full(pruning, analyses, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "full.html"
    with matplotlib.rc_context({"figure.facecolor": "#123456"}):
        before = dict(matplotlib.rcParams)
        mrbma.report(pruning, path, title="<u>T</u> 脂", notes="<i>note</i>", **analyses)
        assert dict(matplotlib.rcParams) == before
    return Page(path)


def test_the_page_needs_nothing_outside_itself(full):
    assert len(full.values("src")) == 11
    assert all(source.startswith("data:") for source in full.values("src"))
    assert {link[1:] for link in full.values("href") if link != "data:,"} <= set(full.values("id"))
    assert not re.search(r"url\(|@import", full.sections["head"])


def test_users_text_stays_text_in_the_page(full):
    assert not {"b", "i", "u", "script"} & {tag for tag, _ in full.elements}
    assert all(name in full.sections["ranking"] for name in AWKWARD_NAMES)
    assert "<script>y</script>" in full.sections["methods"]
    assert "<u>T</u> 脂" in full.sections["head"]
    assert "<i>note</i>" in full.sections["warnings"]


def test_users_text_stays_text_in_figures_that_ignore_their_style(full):
    images = [base64.b64decode(source.partition(",")[2]) for source in full.values("src")]
    drawn = [{text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")} for svg in images]
    assert sum(texts >= set(AWKWARD_NAMES) for texts in drawn) == 8
    assert not any(b"#123456" in svg for svg in images)


def test_it_leads_with_the_finding_and_gives_the_fits_numbers(full, pruning, analyses):
    assert list(full.sections)[:3] == ["head", "finding", "ranking"]
    name, best = next(pruning.fit.summary().iterrows())
    assert full.sections["finding"].startswith(f"{name} (PIP")
    assert (
        f"{best.effect:.3f} ({best.effect_lower:.3f} to {best.effect_upper:.3f})" in full.sections["ranking"]
    )
    assert pruning.fit.convergence().verdict in full.sections["convergence"]
    assert "Seed 77" in full.sections["settings"]
    assert "v7 outlying or influential" in full.sections["changes"]
    further = full.sections["further"]
    assert pruning.dropped.reason[0] in further
    assert analyses["permutation"].hypothesis in further
    assert f"{name} {analyses['univariable'].estimate[name]:.3f}" in further
    assert f" {analyses['strength'].conditional_f[name]:.1f} " in full.sections["strength"]
    assert f"Q of {analyses['ivw'].q[name]:.1f} on 55 degrees" in further


def test_methods_state_what_was_done_and_only_that(full, write):
    plain = write(clear())
    assert "further" not in plain.sections
    assert "enumerated every model" in plain.sections["methods"]
    assert "enumerated" not in full.sections["methods"]
    for phrase in [
        "Metropolis–Hastings, in 4 chains",
        "removed 1 variant in 1 round",
        "99 null outcomes (seed 5), made by flipping",
        "grid of 2 priors",
        "left out each variant in turn",
        "conditional F",
        "univariable and multivariable inverse",
        "Nyholt DR",
    ]:
        assert phrase in full.sections["methods"]
        assert phrase not in plain.sections["methods"]
    for page in (full, plain):
        cited = [link[1:] for link in page.values("href") if "reference" in link]
        assert list(dict.fromkeys(cited)) == [name for name in page.values("id") if "reference" in name]


def test_methods_follow_the_prior_the_data_and_the_options(write):
    data = noise().data
    ld = (-0.3) ** np.abs(np.subtract.outer(range(60), range(60)))
    data = mrbma.screen(rebuilt(data, se_exposure=np.full((60, 4), 0.002), ld=ld), standardise=True)
    prior = mrbma.Prior([0.1, 0.2, 0.3, 0.4], sigma=0.25, always="x1", max_size=4, kappa=2, lam=3)
    fit = classic_fit(mrbma.correct_measurement_error(data, 0), prior)
    shuffled = mrbma.permutation_test(fit, 9, scheme="shuffle")
    page = write(fit, rule="published", permutation=shuffled, odds_ratios=True, top=2)
    for phrase in [
        "generalised least squares",
        "were rescaled",
        "regression calibration",
        "shape 1 and rate 1.5",
        "was 0.25",
        "set for each exposure (from 0.1 to 0.4)",
        "1 to 4 exposures, and always held x1",
        "squared residual exceeded",
        "made by shuffling",
    ]:
        assert phrase in page.sections["methods"]
    assert "Scott" not in page.sections["methods"]
    assert "Showing 2 of 4" in page.sections["ranking"]
    assert f" {np.exp(fit.summary().effect['x1']):.3f} (" in page.sections["ranking"]


def test_failure_to_converge_is_said_up_front_and_in_the_methods(write):
    page = write(unconverged())
    assert "Do not rely on this result" in page.sections["finding"]
    assert page.sections["finding"].startswith("Sampling did not converge")
    assert "probably" not in page.sections["finding"]
    assert "Not converged" in page.sections["warnings"]
    assert "was not reached" in page.sections["methods"]


def test_a_fit_without_residuals_still_gets_a_report(write):
    with warnings.catch_warnings(action="ignore"):
        fit = classic_fit(noise().data.select(variants=["v1", "v2"]), mrbma.Prior(min_size=3))
    assert "could not be judged" in write(fit).sections["influence"]


@pytest.mark.parametrize("name", ["permutation", "leave_one_out", "ivw", "univariable"])
def test_an_analysis_of_another_fit_is_refused(name, pruning, analyses, write):
    with pytest.raises(mrbma.DataError, match=f"{name} is not the whole table for this fit"):
        write(pruning.rounds[0], **{name: analyses[name]})


def test_univariable_estimates_may_rest_on_each_exposures_own_instruments(write):
    table = mrbma.univariable(robust().data, p_threshold=5e-8)
    assert table.variants.max() < len(robust().data.variants)
    further = write(robust(), univariable=table).sections["further"]
    assert "with only its own instruments" in further
    assert f"{table.estimate.iloc[0]:.3f}" in further


def test_other_bad_input_is_named(tmp_path):
    with pytest.raises(mrbma.DataError, match=r"table that mrbma\.permutation_test returns"):
        mrbma.report(clear(), tmp_path / "r.html", permutation=clear().summary())
    with pytest.raises(mrbma.DataError, match="must be a Fit"):
        mrbma.report(clear().data, tmp_path / "r.html")
    with pytest.raises(mrbma.DataError, match="folder that exists"):
        mrbma.report(clear(), tmp_path / "absent" / "r.html")
    assert not list(tmp_path.iterdir())


def test_every_dropped_variant_is_listed_however_few_rows_are_asked_for(write):
    gone = [f"v{number}" for number in range(1, 71)]
    page = write(classic_fit(clear().data.drop(gone)), top=3)
    assert set(gone) <= set(re.findall(r"v\d+", page.sections["changes"]))
    assert "excluded 70 variants by choice" in page.sections["methods"]


def test_the_many_variants_that_clumping_drops_are_counted(write):
    clumped = [
        LogEntry(f"rs{n}", "", "dropped", Code.IN_LD_WITH_STRONGER(r2=1 / n, leader="v1"))
        for n in range(1, 61)
    ]
    changes = write(classic_fit(clear().data.drop(["v9"]).logging(clumped))).sections["changes"]
    assert "60 variants, named in the log" in changes
    assert re.findall(r"\b(?:rs|v)\d+", changes) == ["v9"]


def test_methods_tell_screening_and_the_error_correlation_but_no_idle_step(write):
    beta = clear().data.beta_exposure
    beta = beta.assign(twin=beta.x1 + 0.05 * beta.x7, faint=beta.x2[::-1].to_numpy() / 4)
    errors = (0 * beta + 0.002).assign(faint=0.02)
    data = mrbma.SummaryData(beta, clear().data.beta_outcome, clear().data.se_outcome, se_exposure=errors)
    fit = classic_fit(mrbma.correct_measurement_error(mrbma.screen(data, p_threshold=1e-6), 0.2))
    methods = write(mrbma.prune(fit)).sections["methods"]
    assert (
        "1 further exposure for having no variant with p ≤ 1 × 10⁻⁶ and 1 for a correlation above 0.99"
        in methods
    )
    assert "errors were taken to correlate at 0.2." in methods
    assert not re.search("refitted|excluded|the log|this report", methods)


def test_pruning_is_told_once(full):
    assert full.sections["methods"].count("1 variant") == 1
    assert "of 60 genetic variants" in full.sections["methods"]
    assert "left 59 for the reported fit" in full.sections["methods"]


def test_the_page_has_the_verdict_of_python_and_no_advice_on_code(write):
    with pytest.warns(mrbma.DataWarning, match=r"instrument_strength\(data\)"):
        fit = classic_fit(rebuilt(clear().data, se_exposure=np.full((100, 10), 0.03)))
    page = write(fit)
    assert " ".join(fit.verdict.split()) in page.sections["finding"]
    assert "instruments are weak" in page.sections["warnings"]
    assert not re.search(r"\(data|--\w", page.sections["finding"] + page.sections["warnings"])


def test_forced_exposures_and_intervals_without_width_are_marked(write):
    ranking = write(classic_fit(clear().data, mrbma.Prior(always="x5")), odds_ratios=True).sections["ranking"]
    assert "x5 forced" in ranking
    assert "1.000 to 1.000" not in ranking
    assert re.search(r"\d \(\*\).*\(\*\) No interval", ranking)


def test_a_robust_report_names_its_model_and_shows_the_classic_result_beside_it(write):
    fit, plain = robust(), write(clear())
    page, name = write(fit), fit.pip.idxmin()
    assert "under the robust model" in page.sections["head"]
    assert "under the classic model" in plain.sections["head"]
    assert "the published model of Bayesian" in plain.sections["methods"]
    assert "pleiotropy" not in plain.sections
    assert f"{name} {fit.pip[name]:.3f} {classic_fit(fit.data).pip[name]:.3f}" in page.sections["ranking"]
    assert f"v7 ($<i>g$) >0.999 {fit.direct_effects().effect['v7']:#.3g}" in page.sections["pleiotropy"]
    assert " ".join(fit.verdict.split()) in page.sections["finding"]
    assert not {"b", "i", "script"} & {tag for tag, _ in page.elements}
    assert {link[1:] for link in page.values("href") if link != "data:,"} <= set(page.values("id"))
    for phrase in (
        "a robust extension",
        "direct effect",
        "errors was estimated along with it",
        "also fitted the pub",
    ):
        assert phrase in page.sections["methods"]


def test_a_robust_report_gives_rivals_and_each_error_correlation_that_was_used(write):
    data = directional().assuming(error_correlation=0.3)
    page = write(robust_fit(data), strength=mrbma.instrument_strength(data, 0.1), error_correlation=0.1)
    assert "Directional pleiotropy by the alleles that raise x1" in page.sections["pleiotropy"]
    assert re.search(
        r"posterior means .* The .* correlate at 0\.3\..*For these statistics, .* at 0\.1\.",
        page.sections["methods"],
    )
    assert "taken as exact" in write(robust_fit(noise().data)).sections["methods"]


def test_a_report_of_several_outcomes_has_what_that_of_one_has(write):
    fit = twelve_outcomes()
    page, single = write(fit), write(robust())
    assert set(page.sections) >= set(single.sections) - {"strength", "estimates"}
    assert {link[1:] for link in page.values("href") if link != "data:,"} <= set(page.values("id"))
    methods = page.sections["methods"]
    assert "59 to 60 genetic variants for each outcome" in methods
    assert f"excluded 1 variant by choice ({fit.outcomes[0]} and {fit.outcomes[1]})." in methods
    assert page.sections["ranking"].count("x5 forced") == 12
    assert "x5 forced forced" in page.sections["shared"]
    for name, own in fit.fits.items():
        assert f"{name} {own.arrays.sampling.steps:,}" in page.sections["convergence"]
    assert f"{max(own.arrays.sampling.steps for own in fit.fits.values()):,} steps for each" in methods


def test_every_column_of_numbers_is_explained_under_its_table(pruning, analyses, write, tmp_path):
    for fit, options in ((pruning, analyses), (robust(), {}), (twelve_outcomes(), {})):
        write(fit, **options)
        page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
        for table in page.select("figure.table"):
            headings = {cell.text for cell in table.select("thead th:not(.prose)")}
            explained = {term.text for term in table.select("dfn")}
            assert headings - explained <= set(getattr(fit, "outcomes", []))


@pytest.mark.parametrize(
    ("selection", "phrase"),
    [
        (mrbma.Selection(1e-6), "in these data, for an association with some exposure at p ≤ 1 × 10⁻⁶."),
        (mrbma.Selection(in_sample=False), "chosen in another sample, so no allowance"),
        (None, "at p ≤ 5 × 10⁻⁸, a rule that we inferred"),
    ],
)
def test_the_report_says_what_was_assumed_about_selection(selection, phrase, write):
    page = write(robust_fit(robust().data.assuming(selection=selection)))
    assert phrase in page.sections["methods"]
    assert phrase in page.sections["pleiotropy"]


def test_a_fit_of_the_former_robust_model_is_described_as_it_was_made(write):
    page = write(mrbma.load(Path(__file__).parents[1] / "results" / "format_2.nc"))
    assert "regression calibration" in page.sections["methods"]
    assert "No allowance was made for the winner's curse" in page.sections["methods"]
    assert not re.search("expectation–maximisation|held near", page.sections["methods"])
    assert "has been replaced" in page.sections["finding"]
