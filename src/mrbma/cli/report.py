"""Write the HTML report of a saved fit."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import mrbma
from mrbma.cli import analyses, cis, data_options, joint, output
from mrbma.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FIT [--out FILE] [options]"
    parser.add_argument("fit", type=Path, metavar="FIT", help="a fit.nc, from mrbma fit --out or mrbma.save")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the page to write (default: FIT, as .html)")
    analyses.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from mrbma.reporting.page import write_page

    if arguments.error_correlation is not None and not arguments.strength:
        raise DataError("--error-correlation needs --strength: a saved fit is not fitted again.")
    analyses.check_options(arguments)
    fit = mrbma.load(arguments.fit)
    # Not report.html: the one beside a fit may hold analyses that the saved fit does not.
    page = arguments.out or arguments.fit.with_suffix(".html")
    output.check_files([page], [arguments.fit])
    study: Any
    if isinstance(fit, mrbma.LociFit):
        study = cis.study_of(fit, arguments)
    elif isinstance(fit, mrbma.JointFit):
        joint.check_options(arguments)
        study = joint.study_of(fit, arguments)
    else:
        arguments.error_correlation = data_options.error_correlation(fit.data, arguments)
        analyses.check_data(fit.data, arguments)
        study = analyses.analyse(fit, arguments, analyses.strength(fit.data, arguments))
    page.parent.mkdir(parents=True, exist_ok=True)
    print(f"Wrote {write_page(study, page, arguments.title, arguments.top)}")
