"""The online learner: safety, accuracy, and latency in a 1 kHz loop.

Name one study, and optionally its number of seeds and its first seed:
python -m examples.benchmarks.streams hazards 50 2000
"""

import argparse
import pickle
import time
from collections import Counter

import numpy as np

import control_gpi as gpi
from tests.support import rivals, streams
from tests.support.logs import DEFECTS, SimulatedPlant
from tests.support.plants import (
    compute_geometric_mean,
    compute_relative_error,
    create_random_plant,
)


def measure_hazards(seeds):
    """Run loops with hidden dynamics, a slow sensor, or a change of the plant."""
    for kind in streams.HAZARDS:
        ratios, counts = [], Counter()
        for seed in seeds:
            scenario = streams.create_hazard_scenario(kind, seed)
            record = streams.run_loop(scenario, seed)
            ratios.append(streams.compute_peak_ratio(scenario, record, seed))
            counts["switches"] += len(record.results)
            early_count = record.count_unstable_switches(
                min([np.inf, *scenario.changes])
            )
            counts["unstable"] += early_count
            counts["unstable after the change"] += (
                record.count_unstable_switches() - early_count
            )
            counts["fallbacks"] += record.learner.fallbacks
            counts["ending on a learned gain"] += record.final_result is not None
        worst = int(np.argmax(ratios))
        print(
            f"{kind}, {len(seeds)} runs: peak over that of K0 {np.median(ratios):.1f}, "
            f"at worst {ratios[worst]:.1f} (seed {seeds[worst]}); {dict(counts)}"
        )


def measure_load(seeds):
    """Run the manual's loop under a slowly varying load."""
    counts, plant = Counter(), (streams.PENDULUM_A, streams.PENDULUM_B)
    for seed in seeds:
        scenario = streams.create_load_scenario(seed)
        record = streams.run_loop(scenario, seed)
        counts["learned"] += bool(record.results)
        counts["misleading"] += any(
            streams.is_misleading(result, *plant) for result in record.results
        )
        counts["unstable"] += record.count_unstable_switches()
        counts["fallbacks"] += record.learner.fallbacks
        counts["over 10 times the peak"] += int(
            streams.compute_peak_ratio(scenario, record, seed) > 10
        )
    print(f"load, {len(seeds)} runs: {dict(counts)}")


def measure_defects(seeds):
    """Pass the logs with defects in 50 blocks."""
    for defect in DEFECTS:
        errors, counts = [], Counter()
        for seed in seeds:
            plant = SimulatedPlant(seed)
            learner = gpi.OnlineLearner(*plant.B.shape, 1, 1, real_time=False)
            results = streams.feed_blocks(learner, *plant.create_log(defect))
            counts["no gain"] += not learner.K.any()
            counts["misleading"] += any(
                streams.is_misleading(result, plant.A, plant.B) for result in results
            )
            counts["fallbacks"] += learner.fallbacks
            errors.append(compute_relative_error(learner.K, plant.K))
        print(f"{defect}: median error {np.median(errors):.2%}; {dict(counts)}")


def measure_clean(seeds):
    """Compare the final gain of a noisy loop with that of its whole log."""
    errors, log_errors, coverage, counts = [], [], [], Counter()
    for seed in seeds:
        A, B, scenario = streams.create_clean_scenario(seed)
        record, K = streams.run_loop(scenario, seed), rivals.compute_lqr_gain(A, B)
        result = record.final_result
        counts["learned"] += result is not None
        counts["switches"] += len(record.results)
        counts["unstable"] += record.count_unstable_switches()
        counts["fell back"] += bool(record.learner.fallbacks)
        counts["misleading"] += any(
            streams.is_misleading(each, A, B) for each in record.results
        )
        try:
            log_K = gpi.lqr_gpi(gpi.Trajectory(*record.log), 1, 1).K
        except gpi.LearningError:
            counts["log refused"] += 1
            continue
        if result is not None:
            errors.append(compute_relative_error(result.K, K))
            log_errors.append(compute_relative_error(log_K, K))
            coverage.append(np.mean(np.abs(result.K - K) <= 1.96 * result.K_std))
    print(
        f"clean, {len(seeds)} runs: error {compute_geometric_mean(errors):.2%}, log "
        f"{compute_geometric_mean(log_errors):.2%}, coverage {np.mean(coverage):.1%}; "
        f"{dict(counts)}"
    )


def measure_latency(seeds, duration=180.0, dt=1e-3):
    """Run 6 states at 1 kHz on the wall clock, with default settings."""
    random = np.random.default_rng(seeds[0])
    A, B = create_random_plant(random, 6, 2)
    plant, x = streams.LoopPlant.from_continuous(A, B, dt=dt), np.zeros(6)
    seconds, sizes = np.zeros((3, round(duration / dt / 3))), []
    with gpi.OnlineLearner(6, 2, 1, 1, amplitude=1, memory=30) as learner:
        start = time.perf_counter()
        for k in range(seconds.size):
            time.sleep(max(start + k * dt - time.perf_counter(), 0))
            y = x + 1e-3 * random.standard_normal(6)
            u = learner.compute_input(y)
            before = time.perf_counter()
            learner.update(k * dt, y, u)
            seconds.flat[k] = time.perf_counter() - before
            x = plant.A @ x + plant.B @ u
            if (k + 1) % seconds.shape[1] == 0:
                sizes.append(len(pickle.dumps(learner)) // 1000)
    micro = 1e6 * seconds
    print(
        f"update: median {np.median(micro):.0f} µs, 99.9% "
        f"{np.quantile(micro, 0.999):.0f} µs, worst {micro.max():.0f} µs, "
        f"{np.sum(micro > 1000)} of {micro.size} over 1 ms\n"
        f"state after each third: {sizes} kB; real_time={learner.real_time}; "
        f"{learner.switches} switches, {learner.fallbacks} fallbacks; gain error "
        f"{compute_relative_error(learner.K, rivals.compute_lqr_gain(A, B)):.1e}"
    )


STUDIES = {
    "hazards": measure_hazards,
    "load": measure_load,
    "defects": measure_defects,
    "clean": measure_clean,
    "latency": measure_latency,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("seed_count", nargs="?", type=int, default=20)
    parser.add_argument("first_seed", nargs="?", type=int, default=2000)
    arguments = parser.parse_args()
    first = arguments.first_seed
    STUDIES[arguments.study](range(first, first + arguments.seed_count))
