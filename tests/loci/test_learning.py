"""What is learned across loci, where the truth is known."""

import numpy as np
import pytest
from scipy import stats

import mrbma
from mrbma.loci import learning, priors, terms
from mrbma.loci.background import leading_axes
from mrbma.loci.fitting import checked_settings
from mrbma.loci.passes import Passes
from mrbma.loci.simulation import simulate_dosages, simulate_loci
from mrbma.runtime import progress_bar


@pytest.mark.parametrize("events", [0, 3, 40])
def test_the_belief_has_the_mean_rate_of_a_poisson_posterior(events):
    prior_mean, prior_sd, exposure = np.log(0.02), priors.PRIOR_SD[terms.SIDE], 1500
    grid = np.linspace(-14, 0, 20_000)
    density = stats.norm.pdf(grid, prior_mean, prior_sd) * stats.poisson.pmf(events, exposure * np.exp(grid))
    mode, variance = np.zeros(priors.UNKNOWNS), priors.PRIOR_SD**2
    mode[terms.SIDE] = grid[density.argmax()]
    variance[terms.SIDE] = 1 / (prior_sd**-2 + exposure * np.exp(mode[terms.SIDE]))

    belief = learning.Learned(mode, np.diag(variance), *[None] * 4).for_new_locus()
    mean = np.exp(belief.centre[terms.SIDE] + belief.odds_sd[terms.SIDE] ** 2 / 2)
    assert mean == pytest.approx(np.average(np.exp(grid), weights=density), rel=0.02)
    assert belief.centre[terms.DIRECT] == pytest.approx(0)


@pytest.mark.parametrize("people", [150, 2000])
def test_the_rest_of_the_axes_have_their_typical_eigenvalue(people):
    """A small panel's chance correlations must not raise it."""
    ones, ratios = np.ones((600, 1)), []
    for seed in range(4):
        dosages = simulate_dosages(600, 2000, np.random.default_rng(seed))
        axes, exact = (
            leading_axes(mrbma.Locus(ones, ones[:, 0], ones[:, 0], se_exposure=ones, genotypes=panel))
            for panel in (dosages[:, :people], dosages)
        )
        rest = np.corrcoef(dosages) - exact.loadings @ exact.loadings.T
        eigenvalue = axes.rest_reach * np.sum(axes.loadings**2) / axes.reach.sum()
        ratios.append(eigenvalue / (np.sum(rest**2) / np.trace(rest)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.3)


@pytest.fixture(scope="module")
def polygenic():
    """Nothing acts but a background, and the loci have far more axes than are followed."""
    nothing = dict.fromkeys(("causal", "direct", "side_effects"), 0)
    return simulate_loci(24, variants=1000, genes=1, background=0.5, seed=1, **nothing).loci


def test_a_background_is_not_taken_for_direct_effects(polygenic):
    rates = mrbma.fit_loci(polygenic, seed=1, cores=1).rates().estimate
    assert rates.background == pytest.approx(0.5, rel=0.25)
    assert rates.direct < 1


def test_loci_are_sampled_again_under_the_background_that_was_learned(polygenic):
    settings = checked_settings(seed=1)
    with progress_bar(1, "", False, "locus") as bar:
        passes = Passes(polygenic, list(polygenic), settings, None, 1, bar)
        passes.run()
    learned = passes.learned.for_new_locus().background
    for report in passes.reports.values():
        assert report.findings.belief.background == pytest.approx(learned, rel=0.35)
