"""What only a fresh process can show: imports, the cache of compiled code, and Ctrl-C."""

import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import mrbma

# Two threads race to compile the smallest kernel.
SCORE = """
import mrbma
from concurrent.futures import ThreadPoolExecutor
data = mrbma.simulate(30, 2, 1, seed=1).data
(score,) = set(ThreadPoolExecutor(2).map(lambda _: mrbma.univariable(data).log10_bf["x1"], range(2)))
print(score)
"""
# A kernel that is quick to compile, with a function and a constant from other files.
PROBE = """
from mrbma.inference.kernels.compiler import kernel
from mrbma.inference.kernels.moments import known_noise, log_bayes_factor
from mrbma.model.padding import NONE

@kernel
def score(noise):
    return log_bayes_factor(noise, 2.0, 0.0) + NONE

print(score(known_noise()))
"""


def start(script, **environment):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | environment, stdout=pipe, stderr=pipe, text=True
    )


def finish(process):
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    return float(out), err


@pytest.fixture
def package(tmp_path):
    """A copy with nothing compiled."""
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(mrbma.__file__).parent, tmp_path / "mrbma", ignore=ignore)


def test_importing_and_fitting_load_no_plotting_or_arviz():
    heavy = "{'arviz', 'arviz_stats', 'matplotlib', 'xarray'}"
    script = (
        f"import mrbma, sys; mrbma.fit(mrbma.simulate(30, 3, 1).data); print(len({heavy} & set(sys.modules)))"
    )
    assert finish(start(script))[0] == 0


def test_the_cache_is_shared_between_processes_and_never_stale_or_damaged(package, tmp_path):
    where = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (package / "probe.py").write_text(PROBE)
    probe = partial(start, "import mrbma.probe", **where)
    (score, notice), (same, other_notice) = map(finish, [probe(), probe()])
    assert "compiling" in notice + other_notice
    assert score == same == -2
    assert finish(probe()) == (score, "")

    for pattern in ("*.nbc", "*.nbi"):
        for file in (tmp_path / "cache").rglob(pattern):
            file.write_bytes(file.read_bytes()[:100])
        assert finish(probe())[0] == score
        assert finish(probe()) == (score, "")

    callee = package / "inference" / "kernels" / "moments.py"
    callee.write_text(callee.read_text().replace("-0.5 * log_det", "-0.6 * log_det"))
    assert finish(probe())[0] == pytest.approx(-2.2)

    # A constant is compiled in too, from a module that the kernels take no function from.
    padding = package / "model" / "padding.py"
    padding.write_text(padding.read_text().replace("np.int64(-1)", "np.int64(-2)"))
    assert finish(probe())[0] == pytest.approx(-3.2)


def test_it_works_where_no_cache_can_be_written(package, tmp_path):
    # A file in the way stops even a user who may write anywhere.
    blocked = package / "inference" / "kernels" / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "none"))
    score, notice = finish(start(SCORE, PYTHONPATH=str(tmp_path), **nowhere))
    assert score == mrbma.univariable(mrbma.simulate(30, 2, 1, seed=1).data).log10_bf["x1"]
    assert "NUMBA_CACHE_DIR" in notice
    assert re.search(r"[1-9]\d* of \d+ functions", notice)


EVERY_KERNEL = """
import gc, mrbma, numpy as np, warnings
from mrbma.inference.mcmc import settings
from mrbma.inference.robust.target import RobustTarget
from mrbma.inference.search import contrasts
warnings.simplefilter("error", RuntimeWarning)
gc.disable()  # Compiling is quicker without it.
# A narrow focus brings in outsiders and a tail, and a restart brings in leaps.
RobustTarget.economy = RobustTarget.economy._replace(
    smallest_focus=2, largest_focus=8, least_steps=2, worth_retuning=0
)
settings.LAST_RESTART, settings.MOST_RESTARTS = 2, 1
settings.FIRST_BATCHES = settings.LEAST_FIRST_BATCHES = settings.STRETCHES_PER_CHAIN
study = mrbma.simulate_outcomes(21, 9, 2, 1, 0, correlation=0, z_scores=(9, 9), seed=1)
se = np.full((21, 9), 0.005)
datasets = {
    name: mrbma.SummaryData(plain.beta_exposure, plain.beta_outcome, plain.se_outcome, se_exposure=se)
    for name, plain in study.datasets.items()
}
data, cause = datasets["y1"], study.effects.y1.abs().idxmax()
brief = {"max_steps": 600, "chains": 1, "seed": 1, "cores": 1}
exact, robust = mrbma.fit(data, method="exact", chains=1), mrbma.fit(data, tolerance=1e-4, **brief)
assert robust.arrays.sampling.proposed[-1] > 0, "no leap"
joint = mrbma.fit_jointly(datasets, **brief | {"max_steps": 100})
contrasts.MOST_WHOLE_COLUMNS = 0
sampled = mrbma.fit(data, model="classic", method="mcmc", **brief)
for fit in (exact, sampled, robust, joint["y1"]):
    assert fit.pip.idxmax() == cause, fit.pip
assert mrbma.permutation_test(exact, 3, seed=1).p_value.min() == 0.25
print(exact.pip.sum())
"""


@pytest.mark.parametrize("switch", ["NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"])
def test_every_kernel_runs_as_plain_python_and_with_its_bounds_checked(switch):
    data = mrbma.simulate_outcomes(21, 9, 2, 1, 0, correlation=0, z_scores=(9, 9), seed=1).datasets["y1"]
    expected = mrbma.fit(data, method="exact").pip.sum()
    # The checks are there without the optimiser too, and these runs are too short to repay its time.
    process = start(EVERY_KERNEL, NUMBA_OPT="0", **{switch: "1"})
    assert finish(process)[0] == pytest.approx(expected, abs=1e-9)


def test_lanes_are_refused_outside_an_array_and_for_another_type():
    script = """
import numba, numpy as np, pytest
from mrbma.inference.kernels.compiler import load, total
first_lanes = numba.njit(lambda row, start: total(load(row, start)))
with pytest.raises(IndexError):
    first_lanes(np.ones(16), 9)
for unfit in (np.ones(16, np.float32), np.ones(16)[::2]):
    with pytest.raises(numba.TypingError):
        first_lanes(unfit, 0)
print(first_lanes(np.ones(16), 8))
"""
    assert finish(start(script, NUMBA_BOUNDSCHECK="1"))[0] == 8


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize(
    "endless", ["model='classic', tolerance=1e-6, cores=1", "tolerance=1e-6", "method='exact'"]
)
def test_ctrl_c_ends_a_run_of_hours(endless):
    script = f"""
import mrbma, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
data = mrbma.simulate(40, 37, 3, correlation=0.99, seed=1).data
mrbma.fit(data, progress=True, {endless})
"""
    process, seen = start(script), ""
    while len(re.findall("Sampling|Enumerating", seen)) < 5:  # The bar has moved, so the kernel is running.
        seen += (character := process.stderr.read(1))
        assert character, seen
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
