"""Whether `fit_loci`'s PIPs and intervals are calibrated, on studies drawn from its own model.

    python benchmarks/loci_calibration.py [SHARE]

Each study draws its rates from their prior, so that studies of one locus must be calibrated too. SHARE
scales the number of studies.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import mrbma
from mrbma.loci import priors, terms

VARIANTS = 36
BINS = [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1]
LD = 0.8 ** np.abs(np.subtract.outer(np.arange(VARIANTS), np.arange(VARIANTS)))
ROOT = np.linalg.cholesky(LD)


def draw_study(loci, rng, unknowns=None):
    """The loci, and the true effects. Every standard error is 1."""
    if unknowns is None:
        unknowns = rng.normal(priors.prior_mean(VARIANTS), priors.PRIOR_SD)
    qtls = [_draw_qtls(rng) for _ in range(loci)]
    usual = np.median(np.abs(LD @ np.hstack(qtls)).max(axis=0))
    drawn = [_draw_locus(f"locus{number}", qtls[number], usual, unknowns, rng) for number in range(loci)]
    study = {f"locus{number}": locus for number, (locus, _) in enumerate(drawn)}
    return study, pd.concat([effects for _, effects in drawn])


def _draw_qtls(rng):
    """By variant and gene."""
    qtls = np.zeros((VARIANTS, rng.integers(1, 4)))
    for own in qtls.T:
        # Signals that far apart are not linked, so none can stand in for a missing variant.
        sites = (rng.integers(VARIANTS) + np.arange(rng.integers(1, 4)) * VARIANTS // 3) % VARIANTS
        own[sites] = rng.choice([-1, 1], len(sites)) * rng.uniform(8, 30, len(sites))
    return qtls


def _draw_locus(name, qtls, usual_strength, unknowns, rng):
    def size(shares):
        which = rng.choice(len(terms.SIZES), p=softmax(unknowns[shares]))
        return rng.choice([-1, 1]) * rng.normal(terms.SIZES[which], terms.SIZE_SDS[which])

    def acts(kind):
        return rng.random() < expit(unknowns[kind])

    genes = qtls.shape[1]
    effects, joint = np.zeros(genes), np.zeros(VARIANTS)
    for gene in range(genes):
        if acts(terms.EXPOSURE):
            length = np.sqrt(qtls[:, gene] @ LD @ qtls[:, gene])
            factor = max(length / usual_strength, terms.LEAST_FACTOR)
            effects[gene] = size(priors.EXPOSURE_SIZES) * factor / length
        for site in np.flatnonzero(qtls[:, gene]):
            carried = [1, rng.lognormal(0, terms.LOOSENESS), 0]
            joint[site] += (
                effects[gene]
                * qtls[site, gene]
                * rng.choice(carried, p=softmax(unknowns[priors.FATE_SHARES]))
            )
            joint[site] += size(priors.OTHER_SIZES) if acts(terms.SIDE) else 0
    a = np.exp(-unknowns[priors.CROWDING])
    for site in np.flatnonzero(rng.random(VARIANTS) < rng.beta(a, a * np.exp(-unknowns[terms.DIRECT]))):
        joint[site] += size(priors.OTHER_SIZES)
    ld_score = np.sum(LD**2) / VARIANTS
    joint += rng.normal(0, np.sqrt(np.exp(unknowns[priors.BACKGROUND]) / ld_score), VARIANTS)

    z = LD @ np.column_stack([qtls, joint]) + ROOT @ rng.standard_normal((VARIANTS, genes + 1))
    names = [f"{name}_{gene}" for gene in range(genes)]
    beta = pd.DataFrame(z[:, :-1], columns=names)
    locus = mrbma.Locus(beta, z[:, -1], np.ones(VARIANTS), se_exposure=np.ones(beta.shape), ld=LD)
    return locus, pd.Series(effects, names)


def calibration(pip, causal):
    """By bin of PIP: how many genes there are, their mean PIP, the share that act, and its standard error."""
    bins = pd.DataFrame({"pip": pip, "causal": causal, "variance": pip * (1 - pip)}).groupby(
        pd.cut(pip, BINS)
    )
    means = bins.mean()
    return means[["pip", "causal"]].assign(genes=bins.size(), se=np.sqrt(means["variance"] / bins.size()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(1)
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    for loci, usual in ((1, 1500), (40, 100), (400, 12)):
        studies, tables = max(round(share * usual), 1), []
        for seed in range(studies):
            study, effects = draw_study(loci, rng)
            tables.append(
                mrbma.fit_loci(study, seed=seed, cores=1, progress=False).summary().assign(truth=effects)
            )
        table = pd.concat(tables, ignore_index=True)
        causes = table[table.truth != 0]
        covered = causes.truth.between(causes.effect_lower, causes.effect_upper).mean()
        print(f"\n{studies} studies of {loci} loci: intervals cover {covered:.3f} of {len(causes)} causes")
        print(calibration(table.pip, table.truth != 0).round(3))
