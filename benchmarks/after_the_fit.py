"""Seconds for what follows a fit: python benchmarks/after_the_fit.py VARIANTS EXPOSURES CAUSAL"""

import sys
import time

import mrbma


def analyse(variants, exposures, causal):
    seconds = {}

    def timed(function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds[function.__name__] = time.perf_counter() - start
        return result

    data = mrbma.simulate(variants, exposures, causal, correlation=0.97, seed=1).data
    fit = timed(mrbma.fit, data, seed=1)
    timed(mrbma.influence, fit)
    timed(mrbma.credible_sets, fit)
    timed(mrbma.group_probability, fit, data.exposures[:5])
    timed(mrbma.sensitivity, fit)
    return seconds, timed(mrbma.leave_one_out, fit).attrs["refitted"]


if __name__ == "__main__":
    analyse(50, 30, 1)  # Imports and compiles.
    seconds, refitted = analyse(*map(int, sys.argv[1:]))
    for name, value in seconds.items():
        print(f"{name:20}{value:8.3f} s")
    print(f"leave_one_out refitted {len(refitted)} variants")
