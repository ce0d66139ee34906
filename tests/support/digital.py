"""Sampled-data problems solved independently of the package, with scipy alone."""

import numpy as np
import scipy.linalg


def integrate_held_window(A, B, W, h, discount=0.0):
    """Return the map of z = [x; u] over h, and its cost, by Van Loan's block method."""
    n, size = len(A), len(W)
    generator = np.zeros((size, size))
    generator[:n] = np.hstack([A, B])
    damped = generator - discount / 2 * np.eye(size)
    block = scipy.linalg.expm(np.block([[-damped.T, W], [0 * W, damped]]) * h)
    cost = block[size:, size:].T @ block[:size, size:]
    return scipy.linalg.expm(generator * h)[:n], cost


def create_delayed_problem(A, B, W, dt, whole, fraction=0.0, discount=0.0):
    """Return [F G] and the stage cost in [x; inputs in transit; u], oldest first.

    Each input is charged while it acts, so the weight of u itself may be zero.
    """
    n, m = B.shape
    size = n + (whole + (fraction > 0) + 1) * m
    identity, cost, elapsed = np.eye(size), np.zeros((size, size)), 0.0
    state = identity[:n]
    for i, share in enumerate([fraction, 1 - fraction] if fraction else [1.0]):
        z = np.vstack([state, identity[n + i * m : n + (i + 1) * m]])
        maps, window_cost = integrate_held_window(A, B, W, share * dt, discount)
        cost += np.exp(-discount * elapsed) * z.T @ window_cost @ z
        state, elapsed = maps @ z, elapsed + share * dt
    return np.vstack([state, identity[n + m :]]), (cost + cost.T) / 2


def solve_delayed_problem(A, B, W, dt, whole, fraction=0.0, discount=0.0):
    """Return the optimal K and P, by scipy's solver and two Newton steps."""
    maps, cost = create_delayed_problem(A, B, W, dt, whole, fraction, discount)
    n, maps = len(maps), maps * np.exp(-discount * dt / 2)
    F, G = np.hsplit(maps, [n])
    P = scipy.linalg.solve_discrete_are(
        F, G, cost[:n, :n], cost[n:, n:], s=cost[:n, n:]
    )
    for _ in range(3):
        H = cost + maps.T @ P @ maps
        K = np.linalg.solve(H[n:, n:], H[n:, :n])
        law = np.vstack([np.eye(n), -K])
        P = scipy.linalg.solve_discrete_lyapunov((maps @ law).T, law.T @ cost @ law)
    return K, P


def create_joint_weight(random, n, m):
    """Return a random positive definite weight of [x; u], and its Q, R and N."""
    factor = random.standard_normal((n + m + 2, n + m))
    W = factor.T @ factor
    return W, (W[:n, :n], W[n:, n:], W[:n, n:])
