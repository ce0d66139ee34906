"""The time and the memory of identify_model, beside SIPPY (pip install sippy_unipi).

python -m examples.benchmarks.identification_speed [--quick]
"""

import contextlib
import io
import sys
import time
import tracemalloc

import numpy as np
lazy from sippy_unipi import system_identification

import control_gpi as gpi
from tests.support.logs import create_log_case
from tests.support.plants import create_random_plant, simulate_log
from tests.support.rigs import create_rig_case


def measure_time(function, *arguments, **options):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        function(*arguments, **options)
    return time.perf_counter() - start


def compare_with_sippy(sample_count):
    """Time the order search on a servo, a cart-pole and four tanks."""
    for seed in 0, 2, 3:
        log = create_rig_case(seed, sample_count).log
        times = {"identify_model": measure_time(gpi.identify_model, log)}
        for method in "N4SID", "PARSIM-K":
            signals = np.array(log.x), np.array(log.u)
            times[method] = measure_time(
                system_identification, *signals, method, IC="AIC", SS_orders=[1, 10]
            )
        summary = ", ".join(f"{name} {value:.2f} s" for name, value in times.items())
        print(f"{len(log.x) + len(log.u)} signals, {sample_count} samples: {summary}")


def measure_wide_log(n, m):
    random = np.random.default_rng(0)
    A, B = create_random_plant(random, n, m)
    log = gpi.Trajectory(*simulate_log(random, A, B, 3000, 0.05, 0.01, dwell=5))
    tracemalloc.start()
    duration = measure_time(gpi.lqr_gpi, log, 1, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"lqr_gpi, {n} states, {m} inputs: {duration:.1f} s, {peak / 1e6:.0f} MB")


def measure_long_logs(sample_counts):
    for count in sample_counts:
        log = gpi.Trajectory(*create_log_case(0, 4, samples=count, sensor=0.01)[-1])
        duration = measure_time(gpi.identify_model, log)
        print(f"{count} samples of 6 signals: {duration:.1f} s")


if __name__ == "__main__":
    is_quick = "--quick" in sys.argv
    compare_with_sippy(400 if is_quick else 3000)
    measure_wide_log(*((6, 2) if is_quick else (30, 10)))
    measure_long_logs([15_000] if is_quick else [10_000, 100_000, 1_000_000])
