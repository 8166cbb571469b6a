"""What the commands' options have in common."""

from __future__ import annotations

import argparse
from typing import Any


def positive(text: str) -> int:
    """An argparse type."""
    if not text.replace("_", "").isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def add_top(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--top", type=positive, metavar="N", help="rows in a table (default: 10 on screen, 50 in the report)"
    )


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that were set, so that defaults are written once: in the functions that take them."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
