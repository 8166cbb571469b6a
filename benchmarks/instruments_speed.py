"""CPU seconds on one core, and peak memory, for very wide and very tall data.

Run with ``python benchmarks/instruments_speed.py``.
"""

import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import mrbma

ANALYSES = {
    "instrument_strength": mrbma.instrument_strength,
    "screen": mrbma.screen,
    "ivw": mrbma.ivw,
    "univariable": mrbma.univariable,
    "correct_measurement_error": partial(mrbma.correct_measurement_error, error_correlation=0),
}


def noisy_data(variants, exposures):
    true = mrbma.simulate(variants, exposures, 2, seed=1).data
    rng = np.random.default_rng(2)
    se = rng.uniform(0.004, 0.006, (variants, exposures))
    observed = rng.normal(true.beta_exposure, se)
    return mrbma.SummaryData(observed, true.beta_outcome, true.se_outcome, se_exposure=se)


def cost(analysis, data):
    start = time.process_time()
    try:
        analysis(data)
    except mrbma.DataError:
        return "undefined"
    seconds = time.process_time() - start
    tracemalloc.start()
    analysis(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.1f} s, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "conditional_f is NaN")
    mrbma.univariable(noisy_data(20, 5))  # Loads the compiled code.
    with threadpool_limits(1):
        for shape in ((500, 100_000), (100_000, 50)):
            data = noisy_data(*shape)
            for name, analysis in ANALYSES.items():
                print(f"{data} {name}: {cost(analysis, data)}")
