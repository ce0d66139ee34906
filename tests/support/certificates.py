"""Random runs from any start, and an audit of every claim of their bound reports."""

import warnings
from collections import Counter
from dataclasses import dataclass

import control as ct
import numpy as np
import scipy.linalg

import control_gpi as gpi
from tests.support.plants import create_random_plant, load_collection_plant


@dataclass(frozen=True)
class AuditedRun:
    """A run, its problem as the arguments of policy_cost, and its optimum."""

    result: gpi.LearningResult
    plant: ct.StateSpace
    weights: tuple
    keywords: dict
    optimal_P: np.ndarray

    def compute_growth(self, K):
        """Return the largest Re s, or (|z|² − 1)/2, of the undiscounted loop."""
        dt, delay = self.keywords.get("dt"), self.keywords.get("delay", 0)
        A, B = self.plant.A, self.plant.B
        if not dt and not self.plant.dt:
            return np.linalg.eigvals(A - B @ K).real.max()
        n, m = B.shape
        shift = np.eye(K.shape[1], K.shape[1] + m, m) - np.eye(
            K.shape[1], K.shape[1] + m
        )
        shift[:n] = 0
        if self.plant.dt:
            shift[:n, : n + m] = np.hstack([A - np.eye(n), B])
        else:
            # ∫exp(Aτ)dτ gives exp(A·dt) − I without cancellation.
            generator = np.eye(2 * n, k=n) + np.pad(A, (0, n))
            fraction = round(delay / dt, 9) % 1
            whole, newer = (
                scipy.linalg.expm(generator * dt * h)[:n, n:] for h in (1, 1 - fraction)
            )
            shift[:n, : n + m] = whole @ np.hstack([A, B])
            if fraction:
                shift[:n, n : n + 2 * m] += np.hstack([-newer @ B, newer @ B])
        poles = np.linalg.eigvals(shift[:, :-m] - shift[:, -m:] @ K)
        return (poles.real + np.abs(poles) ** 2 / 2).max()

    def compute_excess_cost(self, K):
        """Return ‖P_K − P*‖; inf if the discounted loop is unstable."""
        try:
            P = gpi.policy_cost(self.plant, K, *self.weights, **self.keywords)
        except ValueError:
            return np.inf
        return np.linalg.norm(P - self.optimal_P, 2)


def create_random_run(seed, is_digital=False):
    """Return six iterations on 1 to 6 states, from a random start."""
    random = np.random.default_rng(seed)
    n, m = random.integers(1, 7), random.integers(1, 4)
    A, B = create_random_plant(random, n, m, random.uniform(-2, 1))
    root = random.standard_normal((n + m, n + m)) * 10 ** random.uniform(-1, 0.5, n + m)
    W = root.T @ root + 0.05 * np.eye(n + m)
    weights = W[:n, :n], W[n:, n:], W[:n, n:] * (random.random() < 0.4)
    keywords = {"discount": 10 ** random.uniform(-2, 1) if random.random() < 0.4 else 0}
    plant, period = ct.ss(A, B, np.eye(n), 0), None
    if is_digital:
        plant, period = _select_timing(random, plant, keywords)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        optimum = gpi.lqr_reference(plant, *weights, **keywords)

    root = random.standard_normal(optimum.P.shape)
    near = optimum.P * (1 + 10 ** random.uniform(-3, 0) * random.choice([-1, 1]))
    options = {"P0": [0, root.T @ root, near, None][random.integers(4)]}
    if random.random() < 0.4:
        error = random.standard_normal(optimum.K.shape) * 10 ** random.uniform(-2, 0)
        options["K0"] = optimum.K + error
    if random.random() < 0.7:
        k, T = random.integers(1, 6), 10 ** random.uniform(-2, 0)
        options |= {"k": k, "T": np.ceil(T / period) * period if period else T}
    try:
        result = gpi.lqr_gpi(plant, *weights, iterations=6, **keywords, **options)
    except gpi.LearningError as error:
        result = error.result
    return AuditedRun(result, plant, weights, keywords, optimum.P)


def _select_timing(random, plant, keywords):
    """Return a discrete plant, or add dt to the keywords. Both may get a delay."""
    kind, n = random.choice(["discrete", "singular", "sampled", "fast"]), plant.nstates
    dt = 10 ** (random.uniform(-9, -3) if kind == "fast" else random.uniform(-2, -0.3))
    delay = random.integers(0, 3) * (random.random() < 0.5)
    if kind == "singular":
        # Strictly triangular matrices are nilpotent.
        A = (
            plant.A * (np.arange(n) > 0)
            if random.random() < 0.5
            else np.triu(plant.A, 1)
        )
        radius = np.abs(np.linalg.eigvals(A)).max()
        A = A * random.uniform(0.3, 1.3) / (radius or 1)
        plant = ct.ss(A, plant.B, plant.C, 0, dt)
    elif kind == "discrete" or (kind == "fast" and random.random() < 0.3):
        plant = plant.sample(dt)
    else:
        keywords["dt"] = dt
        delay = delay + random.random() * (random.random() < 0.3)
    keywords["delay"] = delay * dt
    return plant, dt


def create_collection_run(name):
    """Return the default run on a plant of the benchmark collection."""
    (A, B, Q, R), _, P = load_collection_plant(name)
    plant = ct.ss(A, B, np.eye(1, len(A)), 0)
    P = gpi.lqr_reference(A, B, Q, R).P if P is None else P
    return AuditedRun(gpi.lqr_gpi(A, B, Q, R), plant, (Q, R), {}, P)


def audit_report(run, report):
    """Count the claims of a report and the false ones. Also return bound over error."""
    history, counts = run.result.history, Counter(iterates=len(run.result.history.P))
    errors, r = (
        np.linalg.norm(history.P - run.optimal_P, 2, axis=(1, 2)),
        report.residual,
    )
    rounding = 1e-14 * np.linalg.norm(run.optimal_P, 2)
    is_bounded = np.isfinite(report.error_bound)

    def record_claims(name, is_claimed, is_true):
        for i in np.flatnonzero(is_claimed):
            counts[name] += 1
            counts[f"false {name}"] += not is_true(i)

    def is_stabilizing(i):
        if run.keywords.get("discount"):
            return run.compute_excess_cost(history.K[i]) < np.inf
        return run.compute_growth(history.K[i]) < 0

    def is_descending(i):
        rise = np.linalg.eigvalsh(history.P[i + 1] - history.P[i])[-1]
        tolerance = max(1e-6, 10 * history.accuracy[history.index[i]])
        return rise < tolerance * (np.linalg.norm(history.P[i], 2) or 1)

    record_claims(
        "certified_stable",
        report.certified_stable,
        lambda i: run.compute_growth(history.K[i]) < 0,
    )
    record_claims(
        "error_bound", is_bounded, lambda i: errors[i] <= report.error_bound[i]
    )
    record_claims(
        "excess_cost_bound",
        np.isfinite(report.excess_cost_bound),
        lambda i: (
            run.compute_excess_cost(history.K[i])
            <= report.excess_cost_bound[i] + rounding
        ),
    )
    record_claims(
        "global_condition",
        report.global_condition[:-1],
        lambda i: is_descending(i) and is_stabilizing(i + 1),
    )
    record_claims(
        "part 1", report.keeps_stability[:-1], lambda i: is_stabilizing(i + 1)
    )
    record_claims("part 2", report.lowers_residual[:-1], lambda i: r[i + 1] < r[i])
    record_claims(
        "part 3", report.squares_residual[:-1], lambda i: r[i + 1] < r[i] ** 2
    )
    return +counts, report.error_bound[is_bounded] / np.maximum(
        errors[is_bounded], 1e-300
    )


def audit_random_runs(iterate_count, is_digital=False, first_seed=0):
    """Return the counts of claims, and the median ratio of error_bound to the error."""
    counts, ratios, seed = Counter(), [], first_seed
    while counts["iterates"] < iterate_count:
        try:
            run = create_random_run(seed, is_digital)
        except ValueError as error:
            # A random problem may have no solution. Any other error is a fault.
            assert isinstance(error.reason, gpi.FailureReason)
        else:
            run_counts, run_ratios = audit_report(run, gpi.bound_report(run.result))
            counts.update(run_counts)
            counts.update({f"false seed {seed}": count_false_claims(run_counts)})
            ratios.extend(run_ratios)
        seed += 1
    return +counts, np.median(ratios)


def count_false_claims(counts):
    return sum(count for name, count in counts.items() if name.startswith("false"))
