"""Plants and simulated logs for the benchmarks and the tests."""

import csv
from pathlib import Path

import control as ct
import numpy as np
import pytest
import scipy.linalg
from scipy.integrate import solve_ivp

import control_gpi as gpi

# CAREX and CTDSX plants and measured logs belong to others, and are not committed.
SHARED = Path(__file__).resolve().parents[3] / "shared"
LEARNERS = gpi.lqr_gpi, gpi.lqr_vi, gpi.lqr_pi
SOLVERS = *LEARNERS, gpi.lqr_reference
DOUBLE_INTEGRATOR = [[0, 1], [0, 0]], [[0], [1]]
SERVO = ct.ss([[0, 1], [0, -10]], [[0], [3.33]], np.eye(2), 0)


class TwoMassPlant:
    """Two masses on a damped spring, as a Plant that integrates numerically."""

    A = np.array(
        [[0, 1, 0, 0], [-20, -0.2, 20, 0.2], [0, 0, 0, 1], [40, 0.4, -40, -0.4]]
    )
    B = np.array([[0], [1.0], [0], [0]])

    def simulate(self, x0, policy, times):
        def compute_rate(t, x):
            return TwoMassPlant.A @ x + TwoMassPlant.B @ policy(t, x)

        tolerances = {"method": "DOP853", "rtol": 1e-11, "atol": 1e-13}
        return solve_ivp(compute_rate, times[[0, -1]], x0, t_eval=times, **tolerances).y


def create_shared_cases(names):
    """Return test parameters, or one that is skipped if the shared data are absent."""
    skip = pytest.mark.skip(reason="The directory ../shared is absent.")
    return sorted(names) or [pytest.param("absent", marks=skip)]


def compute_unit_change_error(seed, solver=gpi.lqr_gpi):
    """Return how far the gain moves when every unit changes by an extreme factor."""
    random = np.random.default_rng(seed)
    n, m = random.integers(2, 9), random.integers(1, 4)
    A, B = create_random_plant(random, n, m, random.choice([-0.3, 0.0, 1.0]))
    x, u = 1e4 ** random.choice([-1, 0, 1], n), 1e3 ** random.choice([-1, 0, 1], m)
    time, cost = 1e6 ** random.choice([-1, 1]), 1e8 ** random.choice([-1, 1])
    plant = time * x[:, None] * A / x, time * x[:, None] * B / u
    K = solver(*plant, cost * np.diag(x**-2), cost * np.diag(u**-2)).K
    return compute_relative_error(K * x / u[:, None], solver(A, B, 1, 1).K)


def create_random_plant(random, n, m, slowest=-0.3):
    """Return A = randn, shifted to put its rightmost pole at `slowest`, and B."""
    A = random.standard_normal((n, n))
    A -= (np.linalg.eigvals(A).real.max() - slowest) * np.eye(n)
    return A, random.standard_normal((n, m))


def create_converter(L=200e-6, C=200e-6, load=25.0, supply=24.0):
    """Return A, B, Q and R of the step-down converter of Lee et al. (2011)."""
    A = np.array([[0, -1 / L], [1 / C, -1 / (load * C)]])
    return A, np.array([[supply / L], [0]]), np.diag([5.0, 1.0]), np.array([[300.0]])


def read_collection_index():
    """Return the index of the benchmark collection; empty where it is absent."""
    index = SHARED / "plants" / "INDEX.tsv"
    if not index.exists():
        return []
    return list(csv.DictReader(index.read_text("utf-8").splitlines(), delimiter="\t"))


def load_collection_plant(name):
    """Return (A, B, Q, R), the reference gain, and the reference P or None."""
    with np.load(SHARED / "plants" / f"{name}.npz") as data:
        return tuple(data[key] for key in "ABQR"), data.get("K_ref"), data.get("X_ref")


def compute_relative_error(value, truth):
    return np.linalg.norm(value - truth) / np.linalg.norm(truth)


def compute_geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def discretize_plant(A, B, dt):
    """Return F, and the effects of a held input and of its rise over the step."""
    n, m = B.shape
    generator = np.zeros((n + 2 * m, n + 2 * m))
    generator[:n, : n + m] = np.hstack([A, B]) * dt
    generator[n : n + m, n + m :] = np.eye(m)
    return np.split(scipy.linalg.expm(generator)[:n], [n, n + m], axis=1)


def simulate_recursion(F, drive):
    """Return the rows of x[k + 1] = F x[k] + drive[k] from rest, by doubling."""
    x = np.concatenate([np.zeros_like(drive[:1]), drive[:-1]])
    shift = 1
    while shift < len(x) and np.abs(F).max() > 1e-18:
        x[shift:] += x[:-shift] @ F.T
        shift, F = 2 * shift, F @ F
    return x


def simulate_log(
    random,
    A,
    B,
    samples=5000,
    dt=0.01,
    sensor=0.0,
    process=0.0,
    K0=None,
    probe=1.0,
    dwell=25,
    hold="zoh",
):
    """Return t, x and u under ±probe steps of `dwell` samples, with feedback K0.

    `sensor` is a share of each state's spread, and the feedback acts on the noisy
    readings. `process` is the intensity of white noise on each state.
    """
    n, m = B.shape
    F, G, rise = discretize_plant(A, B, dt)
    K0 = np.zeros((m, n)) if K0 is None else K0
    steps = random.choice([-probe, probe], (samples // dwell + 1, m))
    steps = np.repeat(steps, dwell, axis=0)[:samples]
    drive = steps @ G.T + process * np.sqrt(dt) * random.standard_normal((samples, n))
    if hold == "foh":
        drive[:-1] += np.diff(steps, axis=0) @ rise.T
    x = simulate_recursion(F - G @ K0, drive)
    noise = sensor * x.std(axis=0) * random.standard_normal(x.shape)
    if K0.any():
        x -= simulate_recursion(F - G @ K0, noise @ (G @ K0).T)
    x += noise
    return np.arange(samples) * dt, x.T, (steps - x @ K0.T).T
