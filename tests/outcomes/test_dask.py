"""A real cluster of worker processes, on loopback."""

import os
from concurrent.futures import Executor

import pandas as pd
import pytest

import mrbma

distributed = pytest.importorskip("distributed")
# A process that compiled the kernels can round the last bit differently from one that loaded them.
TO_ROUNDING = {"rtol": 1e-9, "atol": 1e-12}


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


class Saboteur(Executor):
    """The worker that first gets the second task exits, and leaves `marker` behind."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.submitted = executor, marker, 0

    def submit(self, function, task):
        self.submitted += 1
        marker = self.marker

        def die_once(task):
            if not marker.exists():
                marker.touch()
                os._exit(1)
            return function(task)

        return self.executor.submit(die_once if self.submitted == 2 else function, task)


def scan(**where):
    datasets = {f"y{seed}": mrbma.simulate(60, 30, 2, seed=seed).data for seed in range(5)}
    return mrbma.scan(datasets, model="classic", seed=1, tolerance=0.01, **where)


def permutation_test(**where):
    fit = mrbma.fit(mrbma.simulate(60, 30, 0, seed=1).data, model="classic", seed=1)
    return mrbma.permutation_test(fit, 6000, seed=1, **where)


@pytest.mark.parametrize("analysis", [scan, permutation_test])
def test_results_are_those_of_a_local_run_even_if_a_worker_dies(client, analysis, tmp_path):
    local, executor = analysis(), client.get_executor(pure=False)
    client.wait_for_workers(2)
    workers, saboteur = set(client.nthreads()), Saboteur(executor, tmp_path / "died")
    pd.testing.assert_frame_equal(analysis(executor=saboteur), local, **TO_ROUNDING)
    assert saboteur.marker.exists()
    assert workers - set(client.nthreads())


def test_an_outcome_that_fails_on_a_worker_is_reported(client):
    datasets = {"good": mrbma.simulate(60, 5, 1, seed=1).data, "bad": lambda: mrbma.simulate(1, 5, 1).data}
    with pytest.warns(mrbma.DataWarning, match="failed for 'bad';.*variants must be"):
        table = mrbma.scan(datasets, executor=client.get_executor(pure=False))
    assert table.pip.count() == 5
