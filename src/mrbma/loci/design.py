"""From a mapped locus and a belief about the shared unknowns, to the sampler's tables.

The outcome's z-scores are N(Rβ, σ²R + cR²), where β adds up the members' columns times their effects. That
is a regression with a known noise, whose sufficient statistics are z and R less the background's part.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from mrbma.loci.background import Axes
from mrbma.loci.finemapping import Signals
from mrbma.loci.kernels.chain import Rivals
from mrbma.loci.kernels.columns import GUESSES_A_SIDE, MIDDLE_GUESS, SIGNED_SDS, SIGNED_SIZES, Choices, Design
from mrbma.loci.kernels.records import Records
from mrbma.loci.locus import Locus
from mrbma.loci.mapping import LocusMap
from mrbma.loci.priors import EXPOSURE_SIZES, FATE_SHARES, OTHER_SIZES, Belief
from mrbma.loci.rivals import guiding_log_bf, new_rivals
from mrbma.loci.terms import ARTEFACT, DIRECT

# These settings affect only speed.
# The outcome's evidence at a signal changes the odds that it is proposed to carry over, within these limits.
_CARRYING_RANGE, _LEAST_ARTEFACTS = (0.3, 3.0), 0.1
# A guess at an effect has about this variance, and this share of size classes is proposed without it.
_GUESS_VARIANCE, _UNGUIDED = 2.0, 0.3
_STEPS = (np.arange(GUESSES_A_SIDE) + 0.5) / GUESSES_A_SIDE
_GUESSED = np.outer(MIDDLE_GUESS * _STEPS / (1 - _STEPS), [1, -1]).ravel()
_CLASS_SDS = np.sqrt(SIGNED_SDS**2 + _GUESS_VARIANCE)
_GUESS_LIKELIHOOD = np.exp(-0.5 * ((_GUESSED[:, None] - SIGNED_SIZES) / _CLASS_SDS) ** 2) / _CLASS_SDS
# An adapted proposal weighs the draws this much against the first one, and counts this many more than it saw.
_ADAPTED, _UNSEEN = 2.0, 10


def new_design(locus: Locus, mapped: LocusMap, axes: Axes, belief: Belief) -> tuple[Design, Rivals]:
    signals, sources, variants = mapped.signals, mapped.sources, len(locus.variants)
    peaks, z = mapped.peaks, locus.beta_outcome / locus.se_outcome
    noise, share = axes.split(peaks.noise, belief.background)
    log_bf = guiding_log_bf(peaks.cross, peaks.pivot, peaks.noise)
    places, evidence = _place_choices(signals, log_bf.max(axis=0))
    holder, held = np.nonzero(sources.holds)
    design = Design(
        linkage=locus.linkage,
        noise=noise,
        cross=z - axes.loadings @ (share * axes.scores).astype(np.float32),
        guide=peaks.cross[log_bf.argmax(axis=0), np.arange(variants)],
        background=axes.loadings * np.sqrt(share, dtype=np.float32),
        kind=np.concatenate([sources.kind, np.full(variants, DIRECT)]),
        log_odds=np.concatenate([np.log(sources.weight), np.zeros(variants)]),
        unit=np.concatenate([sources.unit, np.ones(variants)]),
        signal_starts=np.searchsorted(holder, np.arange(len(sources.kind) + 1)),
        signals=np.ascontiguousarray(held),
        variant=signals.variant,
        effect=signals.effect,
        error=signals.error,
        sizes=_size_choices(tuple(belief.shares(EXPOSURE_SIZES)), tuple(belief.shares(OTHER_SIZES))),
        fates=_fate_choices(signals, evidence, belief),
        places=places,
    )
    return design, new_rivals(mapped, log_bf, belief)


def adapted(design: Design, rivals: Rivals, records: Records) -> tuple[Design, Rivals]:
    """With part of each proposal moved to what the draws have shown."""
    seen = np.append(records.sources, 0) * rivals.nearness**2
    seen[:, -1] = rivals.chance[:, -1] * seen.sum(axis=1)
    chance = rivals.chance + _ADAPTED * seen / (seen.sum(axis=1, keepdims=True) + _UNSEEN)
    chance /= chance.sum(axis=1, keepdims=True)
    design = design._replace(
        fates=_adapted(design.fates, records.fates), places=_adapted(design.places, records.places)
    )
    return design, rivals._replace(chance=chance, running=chance.cumsum(axis=1))


def _adapted(choices: Choices, seen: np.ndarray) -> Choices:
    firsts = choices.starts[:-1]
    row = np.repeat(np.arange(len(firsts)), np.diff(choices.starts))
    old = np.maximum(np.diff(choices.running + row, prepend=0), np.finfo(float).tiny)
    new = old + _ADAPTED * seen / (np.add.reduceat(seen, firsts)[row] + _UNSEEN)
    new /= np.add.reduceat(new, firsts)[row]
    return Choices(choices.starts, new.cumsum() - row, choices.log_weight + np.log(old / new))


def _choices(prior: np.ndarray, proposal: np.ndarray) -> Choices:
    """From a row of options for each choice."""
    proposal = proposal / proposal.sum(axis=1, keepdims=True)
    log_weight = np.log(np.divide(prior, proposal, out=np.ones(prior.shape), where=prior > 0))
    return Choices(
        np.arange(len(prior) + 1) * prior.shape[1], proposal.cumsum(axis=1).ravel(), log_weight.ravel()
    )


@lru_cache(maxsize=1)  # A whole wave of loci has the same belief.
def _size_choices(exposure_shares: tuple[float, ...], other_shares: tuple[float, ...]) -> Choices:
    shares = np.array([exposure_shares, other_shares])
    prior = np.repeat(np.hstack([shares, shares]) / 2, len(_GUESSED), axis=0)
    informed = prior * np.vstack([_GUESS_LIKELIHOOD, _GUESS_LIKELIHOOD])
    return _choices(
        prior, _UNGUIDED * prior + (1 - _UNGUIDED) * informed / informed.sum(axis=1, keepdims=True)
    )


def _place_choices(signals: Signals, log_bf: np.ndarray) -> tuple[Choices, np.ndarray]:
    """Half by the exposure alone and half by both traits. Also each signal's log evidence in the outcome."""
    firsts, signal = signals.starts[:-1], signals.of_candidates
    log_bf = log_bf[signals.variant]
    best = np.maximum.reduceat(log_bf, firsts)
    joint = signals.probability * np.exp(log_bf - best[signal])
    totals = np.add.reduceat(joint, firsts)
    proposal = 0.5 * (signals.probability + joint / totals[signal])
    choices = Choices(signals.starts, proposal.cumsum() - signal, np.log(signals.probability / proposal))
    return choices, best + np.log(totals)


def _fate_choices(signals: Signals, evidence: np.ndarray, belief: Belief) -> Choices:
    presence = signals.presence[:, None]
    prior = np.hstack([presence * belief.shares(FATE_SHARES), 1 - presence])
    proposal = prior.copy()
    proposal[:, ARTEFACT] = np.maximum(prior[:, ARTEFACT], _LEAST_ARTEFACTS * signals.presence)
    proposal[:, :ARTEFACT] *= np.exp(np.clip(evidence, *np.log(_CARRYING_RANGE)))[:, None]
    return _choices(prior, proposal)
