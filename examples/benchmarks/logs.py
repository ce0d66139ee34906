"""Accuracy, coverage and safety of gains that are learned from simulated logs.

Run all parts, or name some: python -m examples.benchmarks.logs servos --count 100
"""

import argparse
from collections import Counter

import numpy as np

import control_gpi as gpi
from tests.support import rivals
from tests.support.logs import (
    DEFECTS,
    NOISE_CASES,
    SimulatedPlant,
    create_hidden_state_case,
    create_log_case,
    create_poor_case,
    is_destabilizing,
    learn_gain,
    try_learning,
)
from tests.support.plants import compute_geometric_mean, compute_relative_error
from tests.support.servos import HIDDEN_KINDS, create_servo_case

# The estimator was developed on lower seeds.
FIRST_SEED = 10_020


def measure_exact(seeds):
    for hold in "zoh", "foh":
        cases = (create_log_case(seed, hold=hold) for seed in seeds)
        errors = [
            compute_relative_error(learn_gain(x, hold).K, K) for *_, K, x in cases
        ]
        print(f"No noise, {hold}: worst error {max(errors):.1e}")


def measure_efficiency(seeds):
    for dt in 0.01, 0.05:
        rows = []
        for seed in seeds:
            A, B, K, data = create_log_case(seed, dt=dt, sensor=0.01)
            if result := try_learning(gpi.Trajectory(*data), 1, 1):
                gains = (
                    result.K,
                    rivals.fit_output_error(*data, A, B, data[1].std(axis=1)),
                    rivals.run_off_policy_iteration(*data),
                    rivals.fit_one_step(*data),
                    rivals.fit_window_integrals(*data),
                )
                rows.append([compute_relative_error(gain, K) for gain in gains])
        ours, best, *others = map(compute_geometric_mean, np.transpose(rows))
        print(
            f"1% noise, dt = {dt}: {len(seeds) - len(rows)} refused, error {ours:.1e}, "
            f"{ours / best:.2f} times maximum likelihood. Off-policy PI, one-step and "
            f"10-sample least squares over ours: {np.round(others / np.array(ours), 1)}"
        )


def measure_coverage(seeds):
    for name, (slowest, noise) in NOISE_CASES.items():
        covered = []
        for seed in seeds:
            *_, K, data = create_log_case(seed, None, slowest, **noise)
            if result := try_learning(gpi.Trajectory(*data), 1, 1):
                covered.append(np.mean(np.abs(result.K - K) <= 1.96 * result.K_std))
            else:
                print(f"  seed {seed} is refused")
        print(
            f"{name}: {len(seeds) - len(covered)} of {len(seeds)} refused, 95% "
            f"intervals cover {np.mean(covered):.1%}"
        )


def measure_servos(seeds):
    counts = {kind: Counter() for kind in HIDDEN_KINDS}
    for seed in seeds:
        kind, plant, log, Q, R, K = create_servo_case(seed)
        try:
            result = gpi.lqr_gpi(log, Q, R)
        except gpi.LearningError as error:
            result = error.result
        K, is_returned = (result.K, result.converged) if result else (K, False)
        is_stable = plant.compute_radius(K) < 1
        is_safe = is_stable and plant.compute_radius(2 * K) < 1
        outcome = {
            "logs": True,
            "unstable": not is_stable,
            "unstable and returned": is_returned and not is_stable,
            "stable when doubled": is_safe,
            "of those, refused": is_safe and not is_returned,
        }
        counts[kind].update({key: int(value) for key, value in outcome.items()})
        if outcome["unstable and returned"] or outcome["of those, refused"]:
            print(f"  seed {seed}, {kind}: {'returned' if is_returned else 'refused'}")
    for kind, count in counts.items():
        print(f"{kind}: {dict(count)}")


def measure_safety(seeds):
    for create_case in create_poor_case, create_hidden_state_case:
        outcomes = []
        for seed in seeds:
            A, B, data = create_case(seed)
            if result := try_learning(gpi.Trajectory(*data), 1, 1):
                outcomes.append(is_destabilizing(A, B, result.K))
                if outcomes[-1]:
                    print(f"  seed {seed} destabilizes")
        print(
            f"{create_case.__name__}: {len(seeds) - len(outcomes)} of {len(seeds)} "
            f"refused, {sum(outcomes)} destabilize"
        )


def measure_defects(seeds, defects=DEFECTS):
    for defect in defects:
        errors, misleading_count = [], 0
        for plant in map(SimulatedPlant, seeds):
            if result := try_learning(gpi.Trajectory(*plant.create_log(defect)), 1, 1):
                errors.append(compute_relative_error(result.K, plant.K))
                score = np.linalg.norm(result.K - plant.K) / np.linalg.norm(
                    result.K_std
                )
                misleading_count += errors[-1] > 0.02 and score > 3
        print(
            f"{defect}: median error {np.median(errors):.3%}, "
            f"{len(seeds) - len(errors)} refused, {misleading_count} misleading"
        )


PARTS = {
    "exact": (measure_exact, 20),
    "efficiency": (measure_efficiency, 40),
    "coverage": (measure_coverage, 60),
    "servos": (measure_servos, 1000),
    "safety": (measure_safety, 60),
    "defects": (measure_defects, 20),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--count", type=int, help="the number of seeds")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    for measure, count in map(PARTS.get, options.parts or PARTS):
        measure(
            range(options.first_seed, options.first_seed + (options.count or count))
        )
