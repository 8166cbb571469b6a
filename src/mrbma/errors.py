"""The package's errors and warnings, and the wording that they share."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class DataError(ValueError):
    """The input cannot be analysed. The message names the cause and the place."""


class DataWarning(UserWarning):
    """The input can be analysed, but something in it may mislead."""


class ConvergenceWarning(UserWarning):
    """Sampling ended before the result could be trusted."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the line where the user called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Names for a message, cut short: ``'a', 'b' and 3 more``."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def whole_number(value: object, name: str, minimum: int) -> int:
    """`value` as an int, or a `DataError` that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise DataError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)
