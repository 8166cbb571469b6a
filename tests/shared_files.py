"""Real data and reference values, which live beside the repository and never in it."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("MRBMA_SHARED", Path(__file__).resolve().parents[2] / "shared"))


def shared(relative):
    """The path of a shared file. Skips the calling test where it is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip("third-party data and reference values are not beside this checkout")
    return path
