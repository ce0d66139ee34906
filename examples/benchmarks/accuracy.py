"""Accuracy on the benchmark collection and under changes of units, and memory."""

import tracemalloc

import control as ct
import numpy as np

import control_gpi as gpi
from tests.support.plants import (
    compute_relative_error,
    compute_unit_change_error,
    create_random_plant,
    load_collection_plant,
    read_collection_index,
)

SOLVERS = {
    "lqr_gpi": gpi.lqr_gpi,
    "lqr_vi": gpi.lqr_vi,
    "lqr_pi": gpi.lqr_pi,
    "lqr_reference": gpi.lqr_reference,
    "control.lqr, slycot": lambda *problem: ct.lqr(*problem, method="slycot"),
    "control.lqr, scipy": lambda *problem: ct.lqr(*problem, method="scipy"),
}


def measure_collection():
    names = [row["name"] for row in read_collection_index() if row["expect"] == "solve"]
    for label, solver in SOLVERS.items() if names else ():
        errors = []
        for problem, K, _ in map(load_collection_plant, names):
            try:
                errors.append(compute_relative_error(solver(*problem)[0], K))
            except Exception:  # Each solver has its own way to fail.
                errors.append(np.nan)
        errors = np.array(errors)
        print(
            f"{label}: {np.sum(errors < 1e-8)} of {len(names)} within 1e-8, "
            f"{np.sum(errors > 1e-6)} silently off by over 1e-6, worst "
            f"{np.nanmax(errors):.0e}"
        )


def measure_memory(n=1000):
    A, B = create_random_plant(np.random.default_rng(0), n, n // 10, slowest=1.0)
    for options in {}, {"k": 1, "T": 1e-3, "iterations": 100}:
        tracemalloc.start()
        result = gpi.lqr_gpi(A / np.sqrt(n), B, 1, 1, **options)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{n} states, {result.iterations} iterations: peak {peak:.0f} MB")


if __name__ == "__main__":
    measure_collection()
    worst = max(map(compute_unit_change_error, range(200)))
    print(f"200 changes of units: worst {worst:.0e}")
    measure_memory()
