"""Variants that were tested in different numbers of people."""

import made_up_qtls as made
import numpy as np
import pytest
from made_up_qtls import cis_study, reasons

import mrbma
from mrbma.harmonisation.cis.samples import of_one_sample

STUDY = cis_study()


def from_fewer_people(rows, chosen, share, seed):
    """As a meta-analysis gives them where most cohorts lack the `chosen` variants."""
    share = np.where(chosen, share, 1)
    noise = np.random.default_rng(seed).normal(size=len(rows)) * np.sqrt(1 / share - 1)
    beta, se = rows["beta"] + noise * rows["se"], rows["se"] / np.sqrt(share)
    return rows.assign(beta=beta, se=se, n=(rows["n"] * share).round(), p=np.nan)


@pytest.mark.parametrize(
    ("sizes", "kept"),
    [
        ([100, 100, 76, 74], [1, 1, 1, 0]),
        ([50, 50, 48, 100], [1, 1, 1, 0]),
        ([50, 100, np.nan], [0, 1, 1]),
        ([np.nan, np.nan], [1, 1]),
    ],
)
def test_the_largest_set_of_like_sizes_stays(sizes, kept):
    assert of_one_sample(np.array(sizes, np.float32), *np.ones((2, len(sizes))), 500).tolist() == kept


@pytest.mark.parametrize("per_allele", [False, True])
def test_without_sizes_neither_frequencies_nor_a_small_panel_cost_variants(per_allele):
    rng = np.random.default_rng(0)
    frequency = np.exp(rng.uniform(np.log(0.005), np.log(0.5), 2000))
    true, seen = (np.sqrt(2 * f * (1 - f)) for f in (frequency, rng.binomial(200, frequency) / 200))
    assert of_one_sample(np.full(2000, np.nan), 0.01 / true**per_allele, seen, 100).all()


@pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
@pytest.mark.parametrize("states_n", [False, True])
def test_smaller_samples_cost_their_variants_and_not_the_locus(run, states_n):
    place = STUDY.outcome["variant"].str[2:].astype(int)
    in_qtls, in_outcome = (STUDY.outcome["variant"][place % 6 == rest] for rest in (0, 2))
    qtls = from_fewer_people(STUDY.qtls, STUDY.qtls["variant"].isin(in_qtls), 0.1, 1)
    outcome = from_fewer_people(STUDY.outcome, STUDY.outcome["variant"].isin(in_outcome), 0.1, 2)
    loci = (
        run(made.eqtlgen(qtls), outcome)
        if states_n
        else run(qtls.drop(columns="n"), outcome.drop(columns="n"))
    )
    fit = mrbma.fit_loci(loci, seed=1)
    assert (fit.loci()["status"] == "fitted").all()
    assert set(fit.pip.nlargest(2).index) == set(made.CAUSES)
    logged = reasons(loci).str.contains("sample size")
    used = set(made.associations(loci).loc["ENSG00000000001"].index)
    first = set(STUDY.outcome["variant"][: made.SIZE])
    assert first - used == first & {*in_qtls, *in_outcome} == first & set(logged.index[logged])


def test_the_outcomes_sizes_are_compared_within_each_locus(run):
    sizes = np.where(np.arange(len(STUDY.outcome)) < made.SIZE, 90_000, 30_000)
    made.assert_as_simulated(run(outcome=STUDY.outcome.assign(n=sizes)))
