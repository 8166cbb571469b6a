"""Looking for the modes that a chain would miss.

Chains that all miss a mode agree with each other, so no diagnostic can tell. The search therefore climbs from
starts of three kinds, each of which undoes one way in which single moves get stuck:

annealing   many columns that are worth their place only once most of them are in
contrasts   a few columns that act only together
barring     another explanation of what the best mode already explains
"""

from __future__ import annotations

import numpy as np

from mrbma.inference.search import settings
from mrbma.inference.search.annealing import anneal
from mrbma.inference.search.contrasts import MOST_WHOLE_COLUMNS, ContrastFinder, Contrasts, contrast_cost
from mrbma.inference.search.modes import Mode, Modes
from mrbma.model.likelihood import regress

# Of a chi-squared variate with one degree of freedom.
_MEDIAN_SQUARE = 0.455


def search(modes: Modes, rng: np.random.Generator, find_contrasts: ContrastFinder = Contrasts) -> None:
    """Add to `modes`, as far as their allowance goes."""
    anneal(modes, _residual(modes), settings.QUICK_PACE)
    if not modes.afford(contrast_cost(*modes.scorer.design.columns.shape)):
        return
    contrasts = find_contrasts(modes.scorer, rng)
    for attempt in range(settings.MOST_PASSES):
        before = modes.heights[modes.best]
        _add_contrasts(modes, contrasts)
        if attempt == 0:
            _anneal_while_misfit(modes, rng)
            _contrast_while_misfit(modes, rng)
        _bar_weaker_members(modes)
        _bar_all_members(modes)
        _bar_single_members(modes)
        if modes.heights[modes.best] < before + settings.WORTH_REPEATING:
            break


def climb_at_random(modes: Modes, rng: np.random.Generator) -> None:
    """For minor modes that nothing points to. The more modes it meets, the longer it goes on."""
    free, starts = modes.scorer.prior.free, 0
    if len(free) > settings.FEW_COLUMNS:
        return
    while starts < np.clip(settings.STARTS_PER_MODE * len(modes.heights), *settings.RANDOM_STARTS):
        # Each known mode's size has its turn, and then any size.
        sizes = [*map(len, modes.ranked()), rng.integers(len(free) + 1)]
        modes.climb_from(rng.permutation(free)[: sizes[starts % len(sizes)]].tolist())
        starts += 1


def anneal_if_gross(modes: Modes, rng: np.random.Generator) -> None:
    """The part of `search` that finds many causes together, if most variants are far from the best mode."""
    if _is_gross(residual := _residual(modes)):
        anneal(modes, residual, settings.QUICK_PACE)
        _anneal_while_misfit(modes, rng)


def leaves_too_much(modes: Modes) -> bool:
    """Whether most variants are far from the best mode, while other columns would fit them exactly.

    With more columns than variants, no search can rule out that a small set of those does so.
    """
    residual = _residual(modes)
    return modes.scorer.prior.first.max_size > max(len(residual), settings.FEW_COLUMNS) and _is_gross(
        residual
    )


def _is_gross(residual: np.ndarray) -> bool:
    """By the median, so that a few outlying variants do not count."""
    return bool(np.median(residual**2) > settings.GROSS_MISFIT * _MEDIAN_SQUARE)


def _add_contrasts(modes: Modes, contrasts: Contrasts) -> None:
    best, prior = modes.best, modes.scorer.prior
    for group in contrasts.promising(modes.scorer, modes.listed(best), _residual(modes)):
        has_room = prior.log_prior(modes.listed(best | group.difference(prior.forced))) > -np.inf
        modes.climb_from(best | group if has_room else group)


def _anneal_while_misfit(modes: Modes, rng: np.random.Generator) -> None:
    """Once, and then for as long as that is cheap or the misfit is gross."""
    spent = modes.spent
    for _ in range(settings.SLOW_TRIES):
        residual, is_dear = _residual(modes), modes.spent - spent > settings.CHEAP_TRIES
        if _fits(modes, residual) or (is_dear and not _is_gross(residual)):
            break
        anneal(modes, residual, settings.SLOW_PACE, rng)
        if modes.scorer.count <= len(residual) / 2:
            break  # The full model is then well determined, and every try would start from the same fit.


def _contrast_while_misfit(modes: Modes, rng: np.random.Generator) -> None:
    """With more columns than variants, a large group's first partners are lost among those of chance."""
    count, variants = modes.scorer.design.columns.shape
    for passed_over in range(1, settings.FIRST_PARTNERS if variants < count <= MOST_WHOLE_COLUMNS else 0):
        if _fits(modes, _residual(modes)) or not modes.afford(contrast_cost(count, variants)):
            break
        _add_contrasts(modes, Contrasts(modes.scorer, rng, passed_over))


def _residual(modes: Modes) -> np.ndarray:
    return regress(modes.scorer.design, modes.listed(modes.best)).residual


def _fits(modes: Modes, residual: np.ndarray) -> bool:
    """Whether the best mode's Q is near enough to its degrees of freedom to rule out a far better one."""
    variance = residual @ residual / max(len(residual) - len(modes.listed(modes.best)), 1)
    return 1 / settings.MISFIT < variance < settings.MISFIT


def _climb_without(modes: Modes, barred: list[int], kept: list[int]) -> None:
    modes.climb_from(modes.filled_up(kept, barred), barred)


def _bar_weaker_members(modes: Modes) -> None:
    """Climb again from the stronger members of the best mode, without the rest."""
    best = np.array(sorted(modes.best))
    if len(best) > 1:
        stars = modes.scorer.neighbours(modes.listed(modes.best))[:-1]
        stars[np.arange(len(best)), best] = -np.inf
        weakest_first = best[np.argsort(-stars.max(axis=1), kind="stable")].tolist()
        for cut in sorted({len(best) // 2, 2 * len(best) // 3, len(best) - 1}):
            _climb_without(modes, weakest_first[:cut], weakest_first[cut:])


def _bar_all_members(modes: Modes) -> None:
    """Climb without any mode's members, for as long as that finds more modes."""
    barred: set[int] = set()
    most = settings.EXPLANATIONS_BARRED * len(modes.best)
    while len(barred) < most and (more := set().union(*modes.ranked()) - barred):
        barred |= more
        _climb_without(modes, sorted(barred), [])


def _bar_single_members(modes: Modes) -> None:
    """Several modes show that the posterior is rugged. Each then loses one member at a time."""
    tried: set[tuple[Mode, int]] = set()
    while len(modes.ranked()) > 1 and len(tried) < settings.SINGLES_BARRED:
        # The best mode comes last, since most climbs so far began there.
        ranked = modes.ranked()
        singles = ((mode, member) for mode in [*ranked[1:], ranked[0]] for member in sorted(mode))
        if (single := next((single for single in singles if single not in tried), None)) is None:
            break
        tried.add(single)
        _climb_without(modes, [single[1]], sorted(single[0] - {single[1]}))
