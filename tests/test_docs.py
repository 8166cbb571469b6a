"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import linecache
import pkgutil
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import mrbma

matplotlib.use("agg")
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(mrbma.__path__, "mrbma.")]

pytestmark = pytest.mark.filterwarnings("ignore::mrbma.DataWarning", "ignore::mrbma.ConvergenceWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, blank_figures):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page):
    namespace = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    assert "mrbma" in namespace


def test_docstring_examples():
    modules = [importlib.import_module(name) for name in MODULES if not name.endswith("__main__")]
    results = []
    for module in modules:
        linecache.clearcache()  # Or doctest would check every file read so far, at each docstring.
        results.append(doctest.testmod(module))
    assert sum(result.attempted for result in results) > 30
    assert not any(result.failed for result in results)


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in mrbma.__all__ if f"`{name}" not in page] == []
