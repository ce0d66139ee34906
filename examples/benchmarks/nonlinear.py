"""Accuracy and cost of learn_policy, judged by an independent simulation.

python -m examples.benchmarks.nonlinear accuracy [--seeds 5] [PROBLEM ...]
python -m examples.benchmarks.nonlinear timing [PROBLEM ...]
"""

import argparse
import time
import timeit

import numpy as np

from tests.support.nonlinear_problems import (
    HELD_OUT_PROBLEMS,
    PROBLEMS,
    REFERENCE_COSTS,
    load_reference_costs,
)

ALL_PROBLEMS = PROBLEMS | HELD_OUT_PROBLEMS
FIRST_SEED = 100
STATE_COUNT = 400


def measure_accuracy(name, seed_count):
    """Return one table row of medians over the seeds, with the worst in brackets."""
    problem = ALL_PROBLEMS[name]
    x, optimal = problem.sample_states(STATE_COUNT), None
    if name in PROBLEMS and not problem.optimal_input and REFERENCE_COSTS.exists():
        reference_states, optimal = load_reference_costs(name)
        x = np.hstack([x, reference_states])
    lqr = problem.simulate_costs(problem.create_saturated_lqr(), x[:, :STATE_COUNT])
    runs = []
    for seed in range(FIRST_SEED, FIRST_SEED + seed_count):
        result = problem.learn_policy(seed=seed)
        costs, reference = np.split(
            problem.simulate_costs(result.compute_input, x), [STATE_COUNT]
        )
        common = np.isfinite(costs + lqr)
        ratios = costs[common] / lqr[common]
        if problem.optimal_input:
            error = problem.compute_policy_error(result)
        else:
            error = np.nan if optimal is None else np.mean(reference / optimal - 1)
        share, calls = np.isfinite(costs).mean(), result.call_count / 1000
        runs.append([error, share, ratios.mean(), ratios.max(), calls])
    median, worst = np.median(runs, axis=0), np.max(runs, axis=0)
    worst[1] = np.min(runs, axis=0)[1]
    formats = ".1e" if problem.optimal_input else ".3%", ".1%", ".4f", ".2f", ".0f"
    cells = [
        "-" if np.isnan(typical) else f"{typical:{spec}} ({extreme:{spec}})"
        for typical, extreme, spec in zip(median, worst, formats, strict=True)
    ]
    return [name, *cells[:2], f"{np.isfinite(lqr).mean():.1%}", *cells[2:]]


def measure_times(name):
    """Return one table row of CPU times, for the default seed."""
    problem, cells = ALL_PROBLEMS[name], [name]
    for vectorized in True, False:
        start = time.process_time()
        result = problem.learn_policy(vectorized=vectorized)
        cells.append(f"{time.process_time() - start:.1f}")
    x = problem.sample_states(1)[:, 0]
    seconds = min(timeit.repeat(lambda: result.compute_input(x), number=100, repeat=3))
    return [*cells, f"{1e6 * seconds / 100:.0f}"]


def print_table(header, rows):
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["accuracy", "timing"])
    parser.add_argument("problems", nargs="*", choices=list(ALL_PROBLEMS))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.study == "accuracy":
        header = ["problem", "error", "stabilized", "by LQR", "mean cost ratio"]
        header += ["worst cost ratio", "calls, thousands"]
        names = arguments.problems or ALL_PROBLEMS
        print_table(header, (measure_accuracy(name, arguments.seeds) for name in names))
    else:
        header = ["problem", "vectorized, s", "by column, s", "`compute_input`, µs"]
        names = arguments.problems or [
            "cubic",
            "swing_up",
            "f8",
            "cart_pole",
            "attitude",
        ]
        print_table(header, map(measure_times, names))


if __name__ == "__main__":
    main()
