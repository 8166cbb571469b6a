import gc
from random import Random
from types import SimpleNamespace

import pytest

from mrbma import runtime


def pytest_configure(config):
    """ArviZ 0.23 stamps a file at its first import of a day, and fails if two workers do so at once."""
    if not hasattr(config, "workerinput"):
        import arviz  # noqa: F401


def pytest_collection_modifyitems(items):
    """One worker compiles the kernels with their bounds checked, while another compiles them for the rest."""
    items.sort(key=lambda item: "NUMBA_BOUNDSCHECK" not in item.name)


def pytest_collection_finish():
    """Full collections would go through every library's objects, and numba's, again and again."""
    gc.freeze()
    gc.set_threshold(5_000, 10, 100)


@pytest.fixture
def blank_figures(monkeypatch):
    """Reports make their figures but do not draw them, which would take nine tenths of the time."""
    from mrbma.reporting import figures

    monkeypatch.setattr(figures, "_image", lambda figure, narrows: figures.Image("", None))


@pytest.fixture(autouse=True)
def _repeatable_seeds(monkeypatch):
    """A fit without a seed draws one. These differ from fit to fit, but not from run to run."""
    monkeypatch.setattr(runtime, "secrets", SimpleNamespace(randbits=Random(0).getrandbits))
