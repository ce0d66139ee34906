"""Accuracy of discrete and sampled-data gains. It needs python-flint."""

import warnings

import control as ct
import flint
import numpy as np
import scipy.linalg

import control_gpi as gpi
from tests.support.digital import create_joint_weight, solve_delayed_problem
from tests.support.plants import (
    compute_relative_error,
    create_random_plant,
    load_collection_plant,
    read_collection_index,
)

SOLVERS = {
    "lqr_gpi": gpi.lqr_gpi,
    "lqr_vi": gpi.lqr_vi,
    "lqr_pi": gpi.lqr_pi,
    "lqr_reference": gpi.lqr_reference,
    "control.dlqr, slycot": lambda *problem: ct.dlqr(*problem, method="slycot"),
    "control.dlqr, scipy": lambda *problem: ct.dlqr(*problem, method="scipy"),
}


def convert_to_float(matrix):
    return np.array([float(x) for x in matrix.entries()]).reshape(matrix.nrows(), -1)


def refine_gain(F, G, Q, R, P):
    """Return the gain from Newton steps on 256-bit residuals; None if they fail."""
    flint.ctx.prec = 256
    scale = np.exp2(-np.round(np.log2(P.diagonal() + 1e-12 * P.max()) / 2))
    squares, n = np.outer(scale, scale), len(P)
    scaled = F * scale / scale[:, None], G / scale[:, None], Q * squares, R, P * squares
    F, G, Q, R, P, identity = (flint.arb_mat(X.tolist()) for X in (*scaled, np.eye(n)))
    previous = None
    for _ in range(30):
        cross = G.transpose() * P
        K = (R + cross * G).solve(cross * F, algorithm="approx").mid()
        gain, closed = convert_to_float(K) / scale, F - G * K
        # The correction is solved in float64, in the bilinear form of the equation.
        D = convert_to_float(closed - identity)
        S = np.linalg.inv(np.eye(n) + D / 2)
        if previous is not None and compute_relative_error(previous, gain) < 1e-14:
            return gain if np.linalg.eigvals(S @ D).real.max() < 0 else None
        residual = closed.transpose() * P * closed - P + Q + K.transpose() * R * K
        weight = S.T @ convert_to_float(residual) @ S
        X = scipy.linalg.solve_continuous_lyapunov((S @ D).T, -weight)
        P, previous = (P + flint.arb_mat(((X + X.T) / 2).tolist())).mid(), gain
    return None


def solve_or_skip(solver, *problem):
    try:
        return tuple(solver(*problem))
    except Exception:  # Each solver raises its own types.
        return None


def measure_collection(ratio):
    errors, unsolved = [], []
    for row in read_collection_index():
        if row["expect"] != "solve":
            continue
        (A, B, Q, R), K, _ = load_collection_plant(row["name"])
        dt = ratio / np.abs(np.linalg.eigvals(A - B @ K)).max()
        sys = ct.ss(A, B, np.eye(1, len(A)), 0).sample(dt)
        solutions = [solve_or_skip(solver, sys, Q, R) for solver in SOLVERS.values()]
        gains = (
            refine_gain(sys.A, sys.B, Q, R, P) for _, P, _ in filter(None, solutions)
        )
        expected = next((gain for gain in gains if gain is not None), None)
        if expected is None:
            unsolved.append(row["name"])
            continue
        errors.append(
            [compute_relative_error(s[0], expected) if s else np.nan for s in solutions]
        )
        if not max(errors[-1][:4]) < 1e-8 or np.isnan(errors[-1][:4]).any():
            print(f"  {row['name']}: {errors[-1][:4]}")
    print(f"dt = {ratio} time constants; no solution found for {unsolved}")
    for name, found in zip(SOLVERS, np.transpose(errors), strict=False):
        print(
            f"  {name}: {np.sum(found < 1e-8)} of {len(found)} within 1e-8, "
            f"{np.sum(found > 1e-6)} silently off by over 1e-6, "
            f"{np.isnan(found).sum()} raised, worst {np.nanmax(found):.0e}",
            flush=True,
        )


def measure_sampled_data(count=300):
    random, errors = np.random.default_rng(), []
    for _ in range(count):
        n, m = random.integers(1, 7), random.integers(1, 4)
        A, B = create_random_plant(random, n, m, random.uniform(-1, 1))
        W, weights = create_joint_weight(random, n, m)
        dt, whole = 10 ** random.uniform(-2, -0.5), random.integers(5)
        fraction = random.choice([0, random.uniform()])
        K, _ = solve_delayed_problem(A, B, W, dt, whole, fraction)
        result = gpi.lqr_gpi(A, B, *weights, dt=dt, delay=(whole + fraction) * dt)
        errors.append(compute_relative_error(result.K, K))
    print(f"dt and delay, {count} random plants: worst error {max(errors):.0e}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure_sampled_data()
    for ratio in 1, 1e-3:
        measure_collection(ratio)
