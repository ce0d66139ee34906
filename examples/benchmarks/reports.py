"""The time of bound_report over that of the learning run, and the time of compare."""

import sys
import time

import numpy as np

import control_gpi as gpi
from tests.support.plants import compute_geometric_mean, create_random_plant

REPEAT_COUNT = 5


def measure_times(*calls):
    """Interleave the calls, and return the median time of each."""
    times = np.zeros((REPEAT_COUNT, len(calls)))
    for row in times:
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[i] = time.perf_counter() - start
    return np.median(times, axis=0)


def create_spring_chain(mass_count, damping):
    """Return masses between springs, with a cost that leaves them lightly damped."""
    identity = np.eye(mass_count)
    springs = 2 * identity - np.eye(mass_count, k=1) - np.eye(mass_count, k=-1)
    A = np.block([[0 * springs, identity], [-springs, -damping * springs]])
    return A, np.eye(2 * mass_count)[:, [mass_count]], 10 * damping**2, 1


def create_random_problem(random, n, slowest):
    """Return a plant whose poles fill a unit disc, with an input per ten states."""
    A, B = create_random_plant(random, n, max(2, n // 10), slowest * np.sqrt(n))
    return A / np.sqrt(n), B, 1, 1


def measure_ratios(problem, **options):
    """Return the time of the report over the run's, without Φ and with it."""
    result = gpi.lqr_gpi(*problem, **options)
    run, report = measure_times(
        lambda: gpi.lqr_gpi(*problem, **options), lambda: gpi.bound_report(result)
    )
    start = time.perf_counter()
    assert len(gpi.bound_report(result).Phi)
    return report / run, (time.perf_counter() - start) / run


def print_ratios(name, ratios):
    report, with_phi = np.transpose(ratios)
    print(
        f"| {name} | {compute_geometric_mean(report):.1f} | {report.max():.1f} "
        f"| {compute_geometric_mean(with_phi):.0f} |"
    )


def main(max_states=300):
    random = np.random.default_rng(2027)
    print("| Plants | Report over run | Worst | With Φ read |")
    for damping in 1e-2, 1e-4:
        counts = [count for count in (1, 2, 5, 15, 50) if 2 * count <= max_states]
        ratios = [measure_ratios(create_spring_chain(x, damping)) for x in counts]
        print_ratios(f"Chains of 1 to {counts[-1]} masses, damping {damping:g}", ratios)
    problems = [
        create_random_problem(random, n, slowest)
        for n in (2, 4, 10, 20, 50, 100)
        for slowest in (-0.1, 0.3)
        if n <= max_states
    ]
    for name, options in (
        ("Random", {}),
        (
            "Random, k = 2, T = 0.25, 30 iterations",
            {"k": 2, "T": 0.25, "iterations": 30},
        ),
        ("Random, dt = 0.05", {"dt": 0.05}),
    ):
        print_ratios(name, [measure_ratios(each, **options) for each in problems])

    print("| States | bound_report, ms | compare, ms | compare with dt = 0.05, ms |")
    for n in (n for n in (4, 30, 300) if n <= max_states):
        problem = create_random_problem(random, n, -0.1)
        result, digital = gpi.lqr_gpi(*problem), gpi.lqr_gpi(*problem, dt=0.05)
        calls = (
            (gpi.bound_report, result),
            (gpi.compare, result),
            (gpi.compare, digital),
        )
        times = measure_times(*(lambda f=f, x=x: f(x) for f, x in calls))
        print(f"| {n} | " + " | ".join(f"{1000 * each:.1f}" for each in times) + " |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
