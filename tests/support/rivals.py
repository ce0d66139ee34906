"""The methods that people use today, written plainly. All have Q = R = I."""

import control as ct
import numpy as np
import scipy.linalg
from scipy.optimize import least_squares

from tests.support.plants import discretize_plant, simulate_recursion


def compute_lqr_gain(A, B):
    return ct.lqr(A, B, np.eye(len(A)), np.eye(B.shape[1]), method="scipy")[0]


def fit_one_step(t, x, u):
    """Fit the sampled model, take its logarithm, and call lqr."""
    n, m = len(x), len(u)
    maps = np.linalg.lstsq(np.vstack([x, u])[:, :-1].T, x[:, 1:].T)[0].T
    square = np.vstack([maps, np.eye(m, n + m, n)])
    rows = scipy.linalg.logm(square).real[:n] / (t[1] - t[0])
    return compute_lqr_gain(rows[:, :n], rows[:, n:])


def fit_window_integrals(t, x, u, window=10):
    """Fit x(t + T) − x(t) = A∫x + B∫u over windows, and call lqr."""
    integrals = _sum_windows(
        np.vstack([_compute_midpoints(x), u[:, :-1]]) * np.diff(t), window
    )
    rows = np.linalg.lstsq(integrals.T, _sum_windows(np.diff(x), window).T)[0].T
    return compute_lqr_gain(rows[:, : len(x)], rows[:, len(x) :])


def fit_output_error(t, x, u, A, B, sensor):
    """Maximum likelihood for sensor noise alone, from the truth, with true weights."""
    n, m = B.shape

    def compute_errors(parameters):
        rows = parameters[n:].reshape(n, n + m)
        F, G, _ = discretize_plant(rows[:, :n], rows[:, n:], t[1] - t[0])
        drive = np.vstack([parameters[:n], u.T @ G.T])
        return ((simulate_recursion(F, drive)[1:] - x.T) / sensor).ravel()

    start = np.append(np.zeros(n), np.hstack([A, B]))
    rows = least_squares(compute_errors, start, method="lm").x[n:].reshape(n, n + m)
    return compute_lqr_gain(rows[:, :n], rows[:, n:])


def run_off_policy_iteration(t, x, u, window=10):
    """Off-policy integral policy iteration on quadratic monomials, from K = 0."""
    (n, m), dt = (len(x), len(u)), np.diff(t)
    i, j = np.triu_indices(n)
    change = _sum_windows(np.diff(x[i] * x[j]), window)
    xx = _sum_windows(_compute_midpoints(x[:, None] * x) * dt, window)
    ux = _sum_windows(u[:, None, :-1] * _compute_midpoints(x) * dt, window)
    K = np.zeros((m, n))
    for _ in range(30):
        cost = np.tensordot(np.eye(n) + K.T @ K, xx)
        off_policy = (ux + np.tensordot(K, xx, 1)).reshape(m * n, -1)
        solution = np.linalg.lstsq(np.vstack([change, -2 * off_policy]).T, -cost)[0]
        K, previous = solution[len(i) :].reshape(m, n), K
        if not 1e-10 * np.abs(K).max() < np.abs(K - previous).max() < 1e10:
            break
    return K


def run_textbook_pi(A, B, random, T=0.1, rtol=1e-8):
    """On-policy integral policy iteration: one scalar cost per window, and lstsq.

    It is given its best case: a stable plant, resets, and exact costs for free.
    """
    n = len(A)
    i, j = np.triu_indices(n)
    K, P = np.zeros(B.T.shape), np.zeros((n, n))
    for _ in range(50):
        closed, weight = A - B @ K, np.eye(n) + K.T @ K
        blocks = scipy.linalg.expm(np.block([[-closed.T, weight], [0 * A, closed]]) * T)
        F = blocks[n:, n:]
        starts = random.standard_normal((n, len(i) + n))
        ends = F @ starts
        costs = (starts * (F.T @ blocks[:n, n:] @ starts)).sum(axis=0)
        monomials = starts[i] * starts[j] - ends[i] * ends[j]
        P[i, j] = np.linalg.lstsq(monomials.T, costs)[0]
        K, previous = B.T @ (np.triu(P) + np.triu(P).T) / 2, K
        if np.linalg.norm(K - previous) < rtol * np.linalg.norm(K):
            break
    return K


def _compute_midpoints(values):
    return (values[..., 1:] + values[..., :-1]) / 2


def _sum_windows(values, window):
    trimmed = values[..., : values.shape[-1] // window * window]
    return trimmed.reshape(*values.shape[:-1], -1, window).sum(axis=-1)
