"""The one place for numba's options and its cache."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending
from numba.core.caching import FunctionCache, NullCache

from mrbma.model import updates

from .pipeline import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
# An intrinsic is defined by its typing rule, so its signature says nothing about how it is called.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

_njit: Any = numba.njit  # Its stubs lack some of the options below.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Enough to vectorise sums. Infinities and NaNs keep their meaning.
    "fastmath": {"contract", "reassoc", "nsz"},
    # Without numba's runtime there is no reference counting, and an allocation fails to compile.
    # `reference.py` rests on that, and states the gain.
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
_COMPILED_FILES = [*sorted(Path(__file__).parents[1].rglob("*.py")), Path(updates.__file__)]
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in _COMPILED_FILES)).hexdigest()


class _KernelCache(FunctionCache):
    """numba's cache, stamped with every kernel file: by itself it misses a change to a callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _SOURCES
        # Two versions that share a cache folder must not overwrite each other's code.
        self._cache_file._data_name_pattern = f"{self._impl.filename_base}.{_SOURCES[:12]}.{{number:d}}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        if compiled is None:
            _announce("mrbma: compiling the numerical code. This takes some seconds, once.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the next run time, and this one nothing.
            super().save_overload(signature, compiled)


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("mrbma: compiling the numerical code. Set NUMBA_CACHE_DIR to a writable folder to keep it.")


@functools.cache
def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # As compiled code does.
    dispatcher = _njit(**_OPTIONS)(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:  # numba found no folder that it can write to.
        dispatcher._cache = _NoCache()
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `routine` that is pasted into its callers, where a call would cost more than the work."""
    return _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
