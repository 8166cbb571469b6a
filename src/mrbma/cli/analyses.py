"""The analyses that follow a fit, as options of ``mrbma fit`` and ``mrbma report``."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import mrbma
from mrbma.cli import data_options
from mrbma.cli.options import add_top, given, positive
from mrbma.errors import DataError

if TYPE_CHECKING:
    from mrbma.assessment.study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("further analyses")
    group.add_argument(
        "--prune",
        action="store_true",
        help="drop flagged variants and refit, as a classic fit may need; all else describes the last fit",
    )
    group.add_argument(
        "--rule",
        choices=["scaled", "published"],
        default="scaled",
        help="flag outliers on scaled q (default) or, as published, on raw q",
    )
    group.add_argument("--permutations", type=positive, metavar="N", help="p-values from N null outcomes")
    group.add_argument(
        "--scheme", choices=["sign_flip", "shuffle"], help="how null outcomes are made (default: sign_flip)"
    )
    group.add_argument(
        "--sensitivity", action="store_true", help="refit over a grid of priors around the one given"
    )
    group.add_argument("--leave-one-out", action="store_true", help="PIPs without each variant in turn")
    group.add_argument("--ivw", action="store_true", help="multivariable IVW estimates, with Cochran's Q")
    group.add_argument("--univariable", action="store_true", help="IVW estimates for each exposure alone")
    group.add_argument("--strength", action="store_true", help="mean and conditional F")
    data_options.add_error_correlation(group)
    group.add_argument("--cores", type=positive, metavar="N", help="threads to use (default: every core)")

    group = parser.add_argument_group("presentation")
    group.add_argument("--odds-ratios", action="store_true", help="for an outcome in log odds")
    add_top(group)
    group.add_argument("--title", metavar="TEXT", help="the report's heading")


def check_options(arguments: argparse.Namespace) -> None:
    """Refuse options that would have no effect."""
    if arguments.scheme and not arguments.permutations:
        raise DataError("--scheme needs --permutations.")
    if arguments.by_position and not isinstance(arguments.error_correlation, str):
        raise DataError("--by-position needs --error-correlation FILE.")


def check_data(data: mrbma.SummaryData, arguments: argparse.Namespace) -> None:
    """Refuse, before any long work, what these data rule out."""
    if arguments.permutations:
        from mrbma.analyses.permutation import check_limits

        check_limits(arguments.permutations, len(data.exposures))
    if arguments.ivw:
        mrbma.ivw(data)


def strength(data: mrbma.SummaryData, arguments: argparse.Namespace) -> Any:
    """Calibration uses up the standard errors, so the verdict needs the strength measured before it."""
    wanted = arguments.strength or getattr(arguments, "calibrate", False)
    return mrbma.instrument_strength(data, arguments.error_correlation) if wanted else None


def analyse(fit: mrbma.Fit, arguments: argparse.Namespace, strength_table: Any) -> Study:
    """`strength_table` is that of the data before any correction, which uses up their standard errors."""
    from mrbma.assessment.study import Study

    cores, pruning = arguments.cores, None
    if arguments.prune:
        pruning = mrbma.prune(fit, rule=arguments.rule, cores=cores)
        if pruning.fit is not fit and fit.data.se_exposure is not None:
            strength_table = strength(pruning.fit.data, arguments)
        fit = pruning.fit
    tables = {"strength": strength_table}
    if arguments.ivw:
        tables["ivw"] = mrbma.ivw(fit.data)
    if arguments.univariable:
        tables["univariable"] = mrbma.univariable(fit.data, fit.prior)
    if arguments.leave_one_out:
        tables["leave_one_out"] = mrbma.leave_one_out(fit, cores=cores)
    if arguments.sensitivity:
        tables["sensitivity"] = mrbma.sensitivity(fit, cores=cores)
    if arguments.permutations:
        tables["permutation"] = mrbma.permutation_test(
            fit, arguments.permutations, seed=fit.seed, cores=cores, **given(arguments, "scheme")
        )
    error_correlation = arguments.error_correlation
    if arguments.strength and error_correlation is None and fit.data.error_correlation is None:
        error_correlation = 0.0  # What the conditional F assumed, for the methods to state.
    return Study.of(
        pruning or fit,
        **tables,
        rule=arguments.rule,
        odds_ratios=arguments.odds_ratios,
        error_correlation=error_correlation,
        cores=cores,
    )
