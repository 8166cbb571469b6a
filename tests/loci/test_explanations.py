"""Loci where one variant between two real effects fits nearly as well as they do, and what a panel does."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mrbma
from mrbma.loci.finemapping import map_exposures, map_outcome
from mrbma.loci.mapping import map_locus, roster_of
from mrbma.loci.priors import Belief, prior_mean
from mrbma.loci.sampling import CHAINS, Sampler
from mrbma.loci.simulation import simulate_dosages

VARIANTS = 200
FIRST, SECOND, BETWEEN, PATCH = range(4)


def linked(**correlations):
    """All other variants are in no LD."""
    ld = np.eye(VARIANTS)
    for variant, row in correlations.items():
        place = {"between": BETWEEN, "patch": PATCH}[variant]
        ld[place, : len(row)] = ld[: len(row), place] = row
    return ld


def locus_of(ld, exposure, outcome, **more):
    """From each trait's effects at the first variants, as z-scores with no error."""
    z = [ld[:, : len(effects)] @ np.array(effects, float) for effects in (exposure, outcome)]
    ones = np.ones(len(ld))
    return mrbma.Locus(pd.DataFrame({"gene": z[0]}), z[1], ones, se_exposure=ones, ld=ld, **more)


def test_chains_find_a_gene_behind_a_variant_that_stands_in_for_it(monkeypatch):
    def pips():
        locus = locus_of(linked(between=[0.705, 0.705]), [60], [30, 30])
        fits = [mrbma.fit_loci({"here": locus}, seed=seed, cores=1) for seed in range(3)]
        return np.array([fit.pip["gene"] for fit in fits])

    monkeypatch.setattr("mrbma.loci.passes.usual_strength_of", lambda _: 20)
    found = pips()
    assert found.min() > 0.3
    assert np.ptp(found) < 0.1
    monkeypatch.setattr("mrbma.loci.mapping.find_trades", lambda *_: [])
    assert pips().max() < 0.1, "single steps should not get there, or this tests nothing"


def test_half_the_chains_do_not_seize_on_a_gene_that_fits_many_peaks():
    """Its prior is so low that a chain which has an effect for each peak stays without it."""
    locus = locus_of(np.eye(VARIANTS), [20] * 6, [12] * 6)
    mapped = map_locus(locus, roster_of(locus, "here", {"gene": 1e-8}), 20)
    held = np.zeros(CHAINS)
    for seed in range(30):
        sampler = Sampler(locus, mapped, Belief(prior_mean(VARIANTS)), 1, np.random.default_rng(seed))
        sampler.extend(1, 1)
        held += sampler.records.effect[:, 0, 0] != 0
    assert held[: CHAINS // 2].sum() == 0
    assert held[CHAINS // 2 :].sum() > 5


def test_fine_mapping_gets_past_a_variant_between_two_signals():
    locus = locus_of(linked(between=[0.65, 0.65], patch=[0.42, 0.42, 0.35]), [20, 20], [0])
    assert set(map_exposures(locus, ["gene"]).lead) == {FIRST, SECOND}


def test_a_small_panel_does_not_make_a_gene_seem_weaker():
    for panel_size in (None, 200):
        locus = locus_of(np.eye(VARIANTS), [60, 30], [0], panel_size=panel_size)
        unit = map_locus(locus, roster_of(locus, "here", {}), 20).sources.unit[0]
        assert unit == pytest.approx(1 / 20, rel=0.01)


def test_the_outcomes_noise_covers_a_panels_worst_errors():
    people, dosages = 200, simulate_dosages(VARIANTS, 8000, np.random.default_rng(0))
    ld = np.corrcoef(dosages)
    panels = np.array([np.corrcoef(panel) for panel in np.split(dosages[:, : 10 * people], 10, axis=1)])
    is_linked = (np.abs(panels) > 0.3) & (np.abs(panels) < 0.9)
    errors = (panels - ld)[is_linked] / np.sqrt(1 - panels[is_linked] ** 2)
    worst = (np.quantile(np.abs(errors), 0.99) / stats.norm.isf(0.005)) ** 2
    noise = map_outcome(locus_of(ld, [0], [20], panel_size=people)).noise
    assert 1 / people < worst < (noise - 1) / 20**2
