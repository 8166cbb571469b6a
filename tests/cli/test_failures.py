"""Bad input, interruptions, and what the command costs before it does anything."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mrbma


def imports_after(line):
    script = (
        "import contextlib, sys; from mrbma.cli import main\n"
        f"with contextlib.suppress(SystemExit): main({line.split()})\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    assert not {"numpy", "pandas", "numba", "arviz", "matplotlib"} & imports_after("--help")


def test_fit_without_out_loads_neither_arviz_nor_matplotlib(run):
    loaded = imports_after("fit table.csv --method mcmc")
    assert "mrbma.assessment.verdict" in loaded
    assert not {"arviz", "arviz_stats", "xarray", "matplotlib", "jinja2"} & loaded


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit table.csv --inclusion 2", "inclusion must be"),
        ("fit table.csv --exposures x99", "x99"),
        ("fit table.csv --scheme shuffle", "--scheme needs --permutations"),
        ("fit table.csv --model robust --method exact", "cannot be enumerated"),
        ("fit table.csv --model classic --calibrate", "--calibrate needs --error-correlation"),
        ("fit table.csv --by-position", "--by-position needs"),
        ("fit table.csv --strength --error-correlation m --by-position --exposures x1", "cannot go with"),
        ("fit table.csv --title T", "needs --out"),
        ("fit table.csv --permutations 999999999", "draws is limited"),
        (
            "fit table.csv --ivw --drop-variants " + " ".join(f"v{n}" for n in range(1, 96)),
            "as many variants",
        ),
        ("fit table.csv --out table.csv/results", "--out cannot be written"),
        ("fit summary.csv --out .", "would replace the input"),
        ("demo --out table.csv", "--out cannot be written"),
        ("report table.csv", "saved fit"),
    ],
)
def test_bad_input_gives_one_message_before_any_fit(run, monkeypatch, line, message):
    monkeypatch.setattr(mrbma, "fit", lambda *arguments, **options: pytest.fail("the fit was started"))
    status, _, err = run(line)
    assert status == 2
    assert message in err
    assert len(err.splitlines()) == 1
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


@pytest.mark.parametrize(
    "line", ["", "fit table.csv --permutations 0", "fit t --inclusion .1 --beta-binomial 1 1"]
)
def test_bad_usage_exits_2(run, line):
    status, _, err = run(line)
    assert status == 2
    assert "error:" in err


def test_an_unconverged_fit_warns_in_one_plain_line(run):
    status, out, err = run("fit table.csv --method mcmc --max-steps 64")
    assert status == 0
    assert [("warning: " in line, "Not converged" in line) for line in err.splitlines()] == [(True, True)]
    assert "Do not rely on this result" in out


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(KeyboardInterrupt(), 130, ""), (OSError("disk full"), 2, "mrbma fit: error: disk full\n")],
)
def test_a_fault_while_writing_leaves_the_earlier_results(run, studies, monkeypatch, fault, status, message):
    def fail(*arguments):
        raise fault

    run("fit table.csv --model classic --out out --ivw")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr("mrbma.reporting.page.write_page", fail)
    outcome = run("fit table.csv --model classic --out out --inclusion 0.3")
    assert (outcome.status, outcome.err) == (status, message)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_closed_pipe_ends_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "mrbma", "fit", "table.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
