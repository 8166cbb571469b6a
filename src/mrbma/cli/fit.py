"""Rank the exposures in a table as causes of its outcome."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import mrbma
from mrbma.cli import analyses, data_options, joint, output
from mrbma.cli.options import given, positive
from mrbma.errors import DataError, recorded_warnings

if TYPE_CHECKING:
    from mrbma.assessment.study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE... [--outcome NAME]... [--seed N] [--out DIR] [options]"
    parser.add_argument(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="associations by variant: text, Excel, Parquet or R; or one for each outcome of a joint fit",
    )
    output.add_argument(parser)

    group = parser.add_argument_group("data")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    data_options.add_arguments(group)
    group.add_argument(
        "--screen", action="store_true", help="drop near-duplicate and uninstrumented exposures"
    )
    group.add_argument("--standardise", action="store_true", help="screen, and put exposures on one scale")
    group.add_argument(
        "--calibrate",
        action="store_true",
        help="correct the classic model for measurement error, as the robust one does itself; "
        "needs --error-correlation",
    )

    group = parser.add_argument_group("prior")
    inclusion = group.add_mutually_exclusive_group()
    inclusion.add_argument(
        "--inclusion", type=float, metavar="P", help="probability that an exposure is causal"
    )
    inclusion.add_argument(
        "--beta-binomial",
        type=float,
        nargs=2,
        metavar=("A", "B"),
        help="or a Beta(A, B) prior on it (default: 1 and the number of exposures)",
    )
    group.add_argument(
        "--sigma",
        type=float,
        metavar="SD",
        help="prior SD of a causal effect (default: learned, free of units; classic: 0.5)",
    )
    group.add_argument("--mean", type=float, metavar="X", help="prior mean of a causal effect (default: 0)")
    group.add_argument("--min-size", type=int, metavar="K", help="fewest exposures in a model (default: 0)")
    group.add_argument("--max-size", type=int, metavar="K", help="most exposures in a model (default: all)")
    group.add_argument("--always", **names, help="exposures that are in every model")
    group.add_argument("--kappa", type=float, metavar="X", help="twice the residual precision's prior shape")
    group.add_argument("--lam", type=float, metavar="X", help="twice its prior rate (default for both: 0)")

    group = parser.add_argument_group("fitting")
    group.add_argument(
        "--model",
        choices=["robust", "classic"],
        help="robust (default) allows for pleiotropy, weak instruments and overlapping samples; "
        "classic is the published MR-BMA",
    )
    group.add_argument(
        "--method",
        choices=["auto", "exact", "mcmc"],
        help="exact implies --model classic, which by default is exact where that is quick",
    )
    group.add_argument(
        "--tolerance",
        type=float,
        metavar="E",
        help="Monte Carlo error of a PIP (default: 0.005; classic: 0.002; several outcomes: 0.02)",
    )
    group.add_argument("--chains", type=positive, metavar="N", help="default: 4")
    group.add_argument(
        "--max-steps", type=positive, metavar="N", help="a chain (default: at most half a minute's worth)"
    )
    group.add_argument("--seed", type=int, metavar="N", help="fixes every result (default: a new one, shown)")
    analyses.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from mrbma.fitting import checked_settings

    _check_options(arguments)
    prior = _prior(arguments)
    options = given(arguments, "model", "method", "tolerance", "chains", "max_steps", "seed")
    model = checked_settings(**options).model
    with recorded_warnings() as warned:
        datasets = data_options.load(arguments)
    # The data carry their own cautions, and lose those that screening cures.
    reading_warnings = tuple(text for text in warned if not any(text in data.cautions for data in datasets))
    if len(datasets) > 1:
        study = joint.analyse({data.outcome: data for data in datasets}, prior, arguments)
    else:
        study = _analyse(datasets[0], prior, model, options, arguments)
    study = replace(study, reading_warnings=reading_warnings)
    output.deliver(study, arguments.out, arguments.title, arguments.top)


def _analyse(
    data: mrbma.SummaryData,
    prior: mrbma.Prior,
    model: str,
    options: dict[str, Any],
    arguments: argparse.Namespace,
) -> Study:
    from mrbma.cli import screen

    # Correcting beforehand would use up the standard errors that the robust model's own correction needs.
    calibrate = arguments.calibrate and model == "classic"
    if calibrate and data.error_correlation is None:
        raise DataError("--calibrate needs --error-correlation: a matrix, or 0 for separate samples.")
    if arguments.screen or arguments.standardise:
        data = mrbma.screen(data, standardise=arguments.standardise)
    strength = analyses.strength(data, arguments)
    if calibrate:
        data = mrbma.correct_measurement_error(data)
    analyses.check_data(data, arguments)
    if arguments.calibrate and not calibrate:
        screen.say(
            "The robust model corrects for measurement error itself, so --calibrate only adds --strength."
        )
    screen.show_data([data], model)
    return analyses.analyse(mrbma.fit(data, prior, cores=arguments.cores, **options), arguments, strength)


def _check_options(arguments: argparse.Namespace) -> None:
    analyses.check_options(arguments)
    if len(arguments.outcome or arguments.tables) > 1:
        joint.check_options(arguments)
    if arguments.title and not arguments.out:
        raise DataError("--title is for the report, which needs --out.")
    if arguments.out:
        output.check_folder(arguments.out, data_options.files(arguments))


def _prior(arguments: argparse.Namespace) -> mrbma.Prior:
    settings = given(
        arguments, "inclusion", "sigma", "mean", "min_size", "max_size", "always", "kappa", "lam"
    )
    if arguments.beta_binomial:
        settings["inclusion"] = mrbma.BetaBinomial(*arguments.beta_binomial)
    return mrbma.Prior(**settings)
