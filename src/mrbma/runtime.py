"""Cores, seeds and progress bars: what every long computation is asked for."""

from __future__ import annotations

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from mrbma.errors import whole_number

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def resolve_cores(cores: int | None) -> int:
    """The cores asked for or, by default, those that this process may use."""
    if cores is not None:
        return whole_number(cores, "cores", 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_seed(seed: int | None) -> int:
    """The seed given, or a new one that can be reported and used again."""
    return secrets.randbits(32) if seed is None else whole_number(seed, "seed", 0)


@contextmanager
def thread_map(cores: int) -> Iterator[Mapper]:
    """An ordered `map` over threads, which abandons its queue on an error or Ctrl-C."""
    if cores == 1:
        yield map
        return
    pool = ThreadPoolExecutor(cores)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def progress_bar(total: float, description: str, progress: bool | None, unit: str = "it") -> tqdm:
    """A bar on standard error. By default it shows in terminals and notebooks, once a run proves long."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=description,
        unit=unit,
        unit_scale=total >= 10_000,
        disable=not (watched if progress is None else progress),
        delay=0 if progress else 1,
        leave=False,
    )
