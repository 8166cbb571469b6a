"""Made-up GWAS tables that all agree on their alleles, and ways to recode them correctly."""

import numpy as np
import pandas as pd

PAIRS = [("A", "G"), ("C", "T"), ("A", "T"), ("G", "T"), ("C", "A"), ("G", "C"), ("ACC", "A")]
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def study(variants=28, seed=0):
    """The exposures LDL, HDL and TG, of which LDL is causal, and the outcome."""
    rng = np.random.default_rng(seed)
    number = np.arange(variants)
    sites = pd.DataFrame(
        {
            "variant": [f"rs{n + 1}" for n in number],
            "chromosome": (number % 2 + 1).astype(str),
            "position": (number + 1) * 3_000_000,
            "effect_allele": [PAIRS[n % len(PAIRS)][0] for n in number],
            "other_allele": [PAIRS[n % len(PAIRS)][1] for n in number],
            "frequency": np.where(number % 3, 0.2, 0.7) + rng.uniform(-0.1, 0.1, variants),
        }
    )
    betas = rng.uniform(0.06, 0.2, (3, variants)) * rng.choice([-1, 1], (3, variants))
    exposures = {n: sites.assign(beta=b, se=0.01) for n, b in zip(["LDL", "HDL", "TG"], betas, strict=True)}
    return exposures, sites.assign(beta=rng.normal(0.1 * betas[0], 0.02), se=0.02)


def swapped(table, rows):
    table = table.copy()
    table.loc[rows, ["effect_allele", "other_allele"]] = table.loc[
        rows, ["other_allele", "effect_allele"]
    ].values
    table.loc[rows, "beta"] *= -1
    table.loc[rows, "frequency"] = 1 - table.loc[rows, "frequency"]
    return table


def on_other_strand(table, rows):
    table = table.copy()
    for column in ("effect_allele", "other_allele"):
        table.loc[rows, column] = [
            "".join(COMPLEMENT[b] for b in reversed(a)) for a in table.loc[rows, column]
        ]
    return table


def assert_same_analysis(data, exposures, outcome):
    """`data` holds these traits' associations, up to one sign for each variant."""
    truth = pd.DataFrame({name: table.set_index("variant")["beta"] for name, table in exposures.items()})
    truth["outcome"] = outcome.set_index("variant")["beta"]
    found = data.beta_exposure[list(exposures)].assign(outcome=data.beta_outcome)
    assert sorted(found.index) == sorted(truth.index)
    truth = truth.loc[found.index]
    sign = np.sign(found["outcome"] * truth["outcome"])
    np.testing.assert_array_equal(found.mul(sign, axis=0), truth)


def logged(data, action):
    return data.log[data.log["action"] == action].set_index("variant")
