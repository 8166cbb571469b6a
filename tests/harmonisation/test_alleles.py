"""The allele rules, for one exposure and the outcome."""

import pandas as pd
import pytest
from shared_files import shared

from mrbma import harmonise

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning")
RULES = ["keep", "infer", "drop"]
# Each trait's effect allele, other allele and frequency, and the result under each rule.
CASES = [
    (("C", "T", 0.3), ("t", "c", 0.7), "flip flip flip"),
    (("C", "T", 0.3), ("G", "A", None), "same same same"),
    (("C", "T", 0.3), ("A", "G", 0.7), "flip flip flip"),
    (("C", "T", 0.3), ("C", "A", 0.3), "dropped dropped dropped"),
    (("C", "C", 0.3), ("C", "C", 0.3), "dropped dropped dropped"),
    (("G", "C", 0.3), ("G", "C", 0.7), "same flip dropped"),
    (("G", "C", 0.3), ("C", "G", 0.3), "flip same dropped"),
    (("G", "C", 0.42), ("C", "G", 0.58), "flip flip dropped"),
    (("G", "C", 0.3), ("G", "C", 0.43), "same dropped dropped"),
    (("G", "C", None), ("G", "C", 0.3), "same dropped dropped"),
    (("AC", "GT", 0.3), ("AC", "GT", 0.7), "same flip dropped"),
    (("G", "GCA", 0.3), ("I", "D", 0.7), "flip flip flip"),
    (("D", "I", 0.3), ("G", "GCA", 0.3), "same same same"),
    (("-", "CA", 0.3), ("GCA", "G", 0.7), "flip flip flip"),
    (("I", "D", 0.3), ("C", "T", 0.3), "dropped dropped dropped"),
    (("G", "GCA", 0.3), ("TGC", "C", 0.7), "flip flip flip"),
    (("G", "GCA", 0.3), ("C", "CGT", 0.3), "dropped dropped dropped"),
    (("C", "T", 0.3), ("T", None, 0.7), "flip flip flip"),
    (("T", None, 0.7), ("C", "T", 0.3), "flip flip flip"),
    (("C", "T", 0.3), ("T", None, 0.3), "dropped dropped dropped"),
    (("C", "T", 0.3), ("C", None, None), "dropped dropped dropped"),
    (("C", "T", 0.3), ("G", None, 0.3), "same dropped dropped"),
    (("G", "C", 0.3), ("G", None, 0.3), "dropped dropped dropped"),
    (("1", "2", 0.3), ("2", "1", 0.7), "flip flip flip"),
    (("1", "2", 0.3), ("1", "2", 0.7), "dropped dropped dropped"),
]


def harmonised(exposures, outcomes, rule="infer"):
    """The cases, as the variants 0, 1, ..., among enough plain ones to show that frequencies are sound."""

    def table(cases):
        rows = [*cases, *[("A", "C", 0.1), ("A", "C", 0.9)] * 20]
        table = pd.DataFrame(rows, columns=["effect_allele", "other_allele", "frequency"])
        return table.assign(variant=table.index, beta=1.0, se=0.1)

    exposure = table(exposures)
    return harmonise({"x": exposure}, table(outcomes), variants=exposure["variant"], palindromes=rule)


def verdicts(exposures, outcomes, rule):
    data = harmonised(exposures, outcomes, rule)
    signs = data.beta_outcome.reindex([str(number) for number in range(len(exposures))], fill_value=0)
    for action, sign in (("dropped", 0), ("flipped", -1)):
        assert set(data.log["variant"][data.log["action"] == action]) == set(signs.index[signs == sign])
    return signs.map({1: "same", -1: "flip", 0: "dropped"}).tolist()


@pytest.mark.parametrize("rule", RULES)
def test_rules(rule):
    exposures, outcomes, expected = zip(*CASES, strict=True)
    assert verdicts(exposures, outcomes, rule) == [words.split()[RULES.index(rule)] for words in expected]


def test_a_frequency_conflict_is_logged():
    log = harmonised([("C", "T", 0.1)], [("C", "T", 0.9)]).log
    assert log["reason"].tolist() == ["frequency conflict: 0.1 for C in 'x', but 0.9 for C in 'outcome'"]


@pytest.mark.parametrize("rule", RULES)
def test_twosamplemr_cases(rule):
    cases = pd.read_csv(shared("reference/allele_cases.csv"), index_col="case")
    # The other strand of a sequence is its complement reversed, which TwoSampleMR overlooks.
    cases.loc["indel_complement", rule], cases.loc["indel_revcomp", rule] = "dropped", "same"
    rows = cases.to_numpy()
    assert verdicts(rows[:, :3].tolist(), rows[:, 3:6].tolist(), rule) == cases[rule].tolist()
