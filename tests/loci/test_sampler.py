"""The sampler against enumeration, and the whole against studies drawn from its own model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from loci_calibration import VARIANTS, calibration, draw_study
from scipy import integrate, special, stats

import mrbma
from mrbma.loci import priors, terms
from mrbma.loci.explanations import Explanation, Trade
from mrbma.loci.finemapping import Signals, map_outcome
from mrbma.loci.kernels import chain, jumps
from mrbma.loci.mapping import LocusMap, Roster
from mrbma.loci.sampling import Sampler
from mrbma.loci.sources import list_sources

LD = np.array([[1, 0.7, 0.3], [0.7, 1, 0.2], [0.3, 0.2, 1]])
Z = np.array([4.6, 4.1, -1.0])
ODDS = {terms.EXPOSURE: 0.3, terms.SIDE: 0.1, terms.DIRECT: 0.1}
ARTEFACTS, BACKGROUND, CROWDING, DOUBT, SIZE_CLASS = 0.25, 0.6, 0.8, 0.9, 1
# The exposure, the probability that it is real, and each candidate's variant, probability and effect.
SIGNALS = [
    (0, 1.0, [(0, 0.3, 20.0), (1, 0.7, 19.0)]),
    (0, 0.8, [(2, 1.0, -8.0)]),
    (1, 1.0, [(0, 0.9, -12.0), (1, 0.1, -11.0)]),
]


@pytest.fixture(scope="module")
def tiny():
    """Two exposures of one gene, with signals that have no error in their effects."""
    locus = mrbma.Locus(np.ones((3, 2)), Z, np.ones(3), se_exposure=np.ones((3, 2)), ld=LD)
    variant, probability, effect = np.array(
        [each for *_, candidates in SIGNALS for each in candidates]
    ).T.copy()
    signals = Signals(
        exposure=np.array([0, 0, 1]),
        lead=np.array([1, 2, 0]),
        z=np.array([19.0, -8, -12]),
        lead_effect=np.array([19.0, -8, -12]),
        lead_strength=np.array([19.0, -8, -12]),
        presence=np.array([presence for _, presence, _ in SIGNALS]),
        starts=np.array([0, 2, 3, 5]),
        variant=variant.astype(int),
        probability=probability,
        effect=effect,
        error=np.zeros(5),
    )
    roster = Roster(["a", "b"], ["gene"], np.array([0, 0]), np.array([1.0, 3.0]))
    sources = list_sources(locus, signals, roster.gene_of, roster.weights, 20)
    centre = np.full(priors.UNKNOWNS, -40.0)
    centre[priors.ODDS] = np.log(list(ODDS.values()))
    centre[priors.EXPOSURE_SIZES.start + SIZE_CLASS] = centre[priors.OTHER_SIZES.start + SIZE_CLASS] = 0
    centre[priors.FATE_SHARES] = np.log([1 - ARTEFACTS, 1e-20, ARTEFACTS])
    centre[[priors.BACKGROUND, priors.CROWDING]] = np.log([BACKGROUND, CROWDING])
    belief = priors.Belief(centre, np.array([DOUBT, 0, 0]))
    # The first variant, or an exposure with the last. The guesses at their effects are poor on purpose.
    lost = Explanation(None, np.array([0]), -Z[None], np.ones((1, 3)), Z, 0)
    gained = Explanation(1, np.array([2]), Z[None, ::-1], np.ones((1, 3)), -Z, 0)
    return locus, LocusMap(roster, signals, map_outcome(locus), sources, [Trade(lost, gained)]), belief


def columns_of(kind, signals):
    """Every column that a source can have, with its probability."""
    choices = []
    for _, presence, candidates in signals:
        carried = presence * (1 - ARTEFACTS) if kind == terms.EXPOSURE else 1
        options = [(chance * carried, np.eye(3)[variant] * effect) for variant, chance, effect in candidates]
        choices.append(options + ([(1 - carried, np.zeros(3))] if kind == terms.EXPOSURE else []))
    for parts in itertools.product(*choices):
        yield np.prod([chance for chance, _ in parts]), sum(column for _, column in parts)


@pytest.fixture(scope="module")
def enumerated(tiny):
    """The probability of each source, and then of the gene, from the z-scores' density under every model."""
    _, mapped, _ = tiny
    sources = mapped.sources
    listed = [
        (
            kind,
            weight,
            [
                (chance, unit * column)
                for chance, column in columns_of(kind, itertools.compress(SIGNALS, holds))
            ],
        )
        for kind, weight, unit, holds in zip(*sources, strict=True)
    ]
    listed += [(terms.DIRECT, 1, [(1, column)]) for column in np.eye(3)]
    assert [kind for kind, *_ in listed] == [0, 0, 1, 1, 1, 1, 2, 2, 2]

    prior, mean, included = np.ones(1), np.zeros((1, 3)), np.zeros((1, 0), bool)
    covariance = (mapped.peaks.noise * LD + BACKGROUND / np.mean(np.sum(LD**2, axis=1)) * LD @ LD)[None]
    for kind, weight, columns in listed:
        odds = weight * (ODDS[kind] if kind == terms.SIDE else 1)
        options = [(1, np.zeros(3))] + [
            (odds * chance / 2, sign * LD @ column) for chance, column in columns for sign in (1, -1)
        ]
        chances, shifts = map(np.array, zip(*options, strict=True))
        included = np.column_stack(
            [np.repeat(included, len(options), axis=0), np.tile(np.arange(len(options)) > 0, len(prior))]
        )
        prior = np.outer(prior, chances).ravel()
        mean = (mean[:, None] + terms.SIZES[SIZE_CLASS] * shifts).reshape(-1, 3)
        spread = terms.SIZE_SDS[SIZE_CLASS] ** 2 * shifts[:, :, None] * shifts[:, None]
        covariance = (covariance[:, None] + spread).reshape(-1, 3, 3)

    def exposure_prior(count):
        def at(deviation):
            odds = ODDS[terms.EXPOSURE] * np.exp(DOUBT * deviation)
            return stats.norm.pdf(deviation) * odds**count / np.prod(1 + odds * sources.weight[:2])

        return integrate.quad(at, -8, 8)[0]

    direct_prior = stats.betabinom.pmf(
        range(4), 3, 1 / CROWDING, 1 / CROWDING / ODDS[terms.DIRECT]
    ) / special.comb(3, range(4))
    prior *= np.array([exposure_prior(count) for count in range(3)])[included[:, :2].sum(axis=1)]
    prior *= direct_prior[included[:, -3:].sum(axis=1)]
    distance = np.einsum("ij,ij->i", Z - mean, np.linalg.solve(covariance, (Z - mean)[..., None])[..., 0])
    posterior = prior * np.exp(-distance / 2) / np.sqrt(np.linalg.det(covariance))
    return posterior @ np.column_stack([included, included[:, :2].any(axis=1)]) / posterior.sum()


def sampled(tiny, adapt=False, sweeps=3):
    sampler = Sampler(*tiny, 10_000, np.random.default_rng(1))
    sampler.extend(200, 2)
    if adapt:
        sampler.adapt()
    sampler.extend(9800, sweeps)
    return sampler.records.sources / sampler.recorded, sampler.records.chance.mean(axis=(0, 1))


@pytest.mark.parametrize("adapt", [False, True])
def test_the_sampler_matches_enumeration(tiny, enumerated, adapt):
    shares, chances = sampled(tiny, adapt)
    assert enumerated.min() > 0.02
    assert shares == pytest.approx(enumerated[:-1], abs=0.01)
    assert chances == pytest.approx(enumerated[[0, 1, -1]], abs=0.01)


def test_jumps_leave_the_posterior_as_it_is(tiny, enumerated, monkeypatch):
    monkeypatch.setattr("mrbma.loci.rivals._JUMPS", 20)
    assert sampled(tiny, sweeps=1)[0] == pytest.approx(enumerated[:-1], abs=0.01)


@pytest.mark.parametrize(("proposals", "power"), [(chain.Rivals, 0.5), (jumps.Jumps, 2)])
def test_a_wrong_hastings_ratio_would_be_seen(tiny, enumerated, monkeypatch, proposals, power):
    monkeypatch.setattr("mrbma.loci.rivals._JUMPS", 20 if proposals is jumps.Jumps else 0)
    monkeypatch.setattr(
        f"mrbma.loci.rivals.{proposals.__name__}", lambda chance, *rest: proposals(chance**power, *rest)
    )
    assert np.abs(sampled(tiny, sweeps=1)[0] - enumerated[:-1]).max() > 0.03


def own_study(seed, loci=500):
    """With rates far from those that are assumed."""
    unknowns = priors.prior_mean(VARIANTS)
    unknowns[[terms.EXPOSURE, terms.SIDE]] = special.logit([0.25, 0.08])
    unknowns[priors.BACKGROUND] = np.log(0.8)
    return *draw_study(loci, np.random.default_rng(seed), unknowns), unknowns


def test_pips_and_intervals_are_calibrated_given_the_rates(monkeypatch):
    """Learned rates would move all PIPs together, which the errors below do not allow for."""
    loci, effects, unknowns = own_study(2, loci=1500)
    monkeypatch.setattr("mrbma.loci.learning.PRIOR_SD", np.full(priors.UNKNOWNS, 0.01))
    for module in ("learning", "work"):
        monkeypatch.setattr(f"mrbma.loci.{module}.prior_mean", lambda _: unknowns.copy())
    fit = mrbma.fit_loci(loci, seed=1, cores=1)
    bins = calibration(fit.pip, effects != 0)
    assert bins.genes.min() > 60
    assert ((bins.causal - bins.pip).abs() < 3 * bins.se).all()
    causes = fit.summary().loc[effects.index[effects != 0]]
    assert effects[causes.index].between(causes.effect_lower, causes.effect_upper).mean() == pytest.approx(
        0.95, abs=0.04
    )


def test_the_rates_are_learned():
    truth = pd.Series({"causal": 0.25, "side_effect": 0.08, "direct": 0.7, "background": 0.8})
    rates = mrbma.fit_loci(own_study(3)[0], seed=1, cores=1).rates().loc[truth.index]
    assert (np.abs(np.log(rates.estimate / truth)) < 0.75 * np.log(rates.upper / rates.lower)).all()
    assert (rates.upper < 3 * rates.lower).all()
