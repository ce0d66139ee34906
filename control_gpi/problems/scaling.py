"""Diagonal scaling of the states, so that norms do not depend on the user's units."""

import numpy as np
from scipy.linalg.lapack import dgebal

from ..linalg.arrays import (
    Array,
    get_diagonals,
    replace_zero_scales,
    round_to_power_of_two,
)
from .problem import Problem

_MAX_BALANCING_SWEEPS = 20


def compute_balancing_scale(A: Array, problem: Problem) -> Array:
    """Return powers of two, of shape (n,), that balance the Hamiltonian matrix.

    Only the magnitudes of A count. This is symplectic balancing (Benner, SIAM J.
    Sci. Comput. 22, 2001) through LAPACK's dgebal. G and Q are then equalized as
    wholes, which balancing one state at a time cannot do.
    """
    n = len(A)
    G = np.abs(problem.normalized_B @ problem.normalized_B.T)
    Q = np.abs(problem.reduced_Q)
    level = _compute_weight_scale(G.diagonal(), Q.diagonal())
    pattern = np.empty((2 * n, 2 * n), order="F")
    pattern[:n, :n], pattern[:n, n:] = np.abs(A), G / level**2
    pattern[n:, :n], pattern[n:, n:] = Q * level**2, pattern[:n, :n].T
    # The diagonal is kept, so a negligible coupling cannot give an unbounded scale.
    factors = dgebal(pattern, scale=1, permute=0, overwrite_a=1)[3]
    scale = level * np.sqrt(factors[:n] / factors[n:])
    level = _compute_weight_scale(G.diagonal() / scale**2, Q.diagonal() * scale**2)
    return round_to_power_of_two(level * scale)


def compute_balancing_scales(A: Array, problem: Problem) -> Array:
    """Return the scale, of shape (count, n), of each problem in a stack.

    dgebal takes one matrix at a time, so this balances the same pattern by damped
    simultaneous sweeps of Osborne's iteration (J. ACM 7, 1960).
    """
    A, Q = np.abs(A), np.abs(problem.reduced_Q)
    G = np.abs(problem.normalized_B @ problem.normalized_B.mT)
    scale = np.ones(A.shape[:-1])
    for _ in range(_MAX_BALANCING_SWEEPS):
        g, q = (
            (get_diagonals(G) / scale**2).max(axis=1),
            (get_diagonals(Q) * scale**2).max(axis=1),
        )
        scale *= (replace_zero_scales(g * (q > 0)) / replace_zero_scales(q * (g > 0)))[
            :, None
        ] ** 0.25
        rows = (np.matvec(A, scale) + np.matvec(G, 1 / scale)) / scale
        columns = (np.vecmat(1 / scale, A) + np.matvec(Q, scale)) * scale
        ratios = np.where(rows * columns > 0, rows / columns, 1.0)
        if np.abs(np.log2(ratios)).max() < 2:
            break
        scale *= ratios**0.3
    return round_to_power_of_two(scale)


def scale_system_matrix(A: Array, scale: Array) -> Array:
    """Return a state-to-state map for the states x / scale."""
    return A * scale[..., None, :] / scale[..., :, None]


def balance_problem[T: Problem](A: Array, problem: T) -> tuple[Array, T, Array]:
    """Return A and the problem in balanced units, and the scale."""
    scale = compute_balancing_scale(A, problem)
    return scale_system_matrix(A, scale), problem.scale_states(scale), scale


def _compute_weight_scale(G_diagonal: Array, Q_diagonal: Array) -> float:
    g, q = G_diagonal.max(), Q_diagonal.max()
    return float(g**0.25 / q**0.25) if g > 0 and q > 0 else 1.0
