"""Execute the notebooks in a temporary folder, and fail on any error. --update stores their outputs."""

import argparse
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

ROOT = Path(__file__).resolve().parents[1]
AMD_FILE = runpy.run_path(str(ROOT / "tests/shared_files.py"))["SHARED"] / "data/amd_example"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(ROOT.glob("notebooks/*.ipynb")))
    parser.add_argument("--update", action="store_true", help="write the new outputs into the notebooks")
    arguments = parser.parse_args()
    for path in arguments.notebooks:
        notebook = nbformat.read(path, as_version=4)
        needs_amd = any("datasets.amd(" in cell.source for cell in code_cells(notebook))
        if needs_amd and not AMD_FILE.exists():
            print(f"{path.name}: skipped, because the AMD data is not at {AMD_FILE}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            if needs_amd:
                shutil.copy(AMD_FILE, folder)
            try:
                execute(notebook, folder)
            except CellExecutionError as error:
                sys.exit(f"{path.name}: {error}")
        remove_traces_of_this_run(notebook)
        text = nbformat.writes(notebook)
        if leaked := [place for place in (folder, f"{ROOT}/", f"{sys.prefix}/") if place in text]:
            sys.exit(f"{path.name}: an output holds the path {leaked[0]}")
        if arguments.update:
            nbformat.write(notebook, path)
        print(f"{path.name}: {'updated' if arguments.update else 'ok'}")


def execute(notebook, folder):
    """`folder` is both the working folder and the cache that datasets.amd() looks in."""
    environment = os.environ | {"MRBMA_DATA_DIR": folder}
    environment.pop("MPLBACKEND", None)  # It would override the inline figures.
    NotebookClient(notebook, timeout=600, record_timing=False).execute(cwd=folder, env=environment)


def remove_traces_of_this_run(notebook):
    """Standard error has progress bars, compile messages and paths. Its warnings go to the console."""
    notebook.metadata.language_info = {"name": "python"}
    for cell in code_cells(notebook):
        errors = "".join(output.text for output in cell.outputs if output.get("name") == "stderr")
        for line in errors.splitlines():
            if "Warning: " in line:
                print(f"  {line:.200}")
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


if __name__ == "__main__":
    main()
