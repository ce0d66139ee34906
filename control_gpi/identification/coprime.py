"""Drawn models whose error is linear in the plant's coprime factors.

The data determine the residual r = M(z)y − N(z)u of a plant M⁻¹N, so the estimation
error is Gaussian in M and N. It is not in A, B, C and D: where the data leave a
direction open, as for a mode that is barely visible, products of those errors change
the response far more than the data allow. So a draw is replaced by (M + ΔM)⁻¹(N + ΔN),
with the least ΔM and ΔN that give the same response to first order. The factors are
normalized (McFarlane and Glover, IEEE Trans. Automat. Control 37, 1992).
"""

from dataclasses import replace

import numpy as np

from ..linalg.arrays import Array
from .innovations import InnovationsModel
from .predictor import compute_kalman_gain

_MAX_DOUBLINGS = 40
# Noise of this variance on each state makes the observer stable whatever B reaches.
_MIN_STATE_NOISE = 1e-12


def convert_to_coprime_draws(
    nominal: InnovationsModel,
    draws: InnovationsModel,
    output_std: Array,
    input_std: Array,
) -> InnovationsModel:
    """Return the draws of a plant with n states as a stack with n more, first states.

    A plant with no more states than outputs is linear in its factors already.
    """
    n, (p, m) = len(nominal.A) - nominal.disturbance_order, nominal.D.shape
    if n <= p:
        return draws
    units = np.append(np.ones(n), output_std)[:, None] / np.append(
        np.ones(n), input_std
    )
    system, drawn = (
        np.block([[x.A[..., :n, :n], x.B[..., :n, :]], [x.C[..., :n], x.D]]) / units
        for x in (nominal, draws)
    )
    with np.errstate(all="ignore"):
        try:
            rows = _realize_factors(system, drawn - system, n)
        except np.linalg.LinAlgError:
            return draws
    # A mode that the outputs do not detect has no stable factors.
    if not np.isfinite(rows).all():
        return draws
    rows[:, -p:] *= output_std[:, None]
    rows[..., -m:] /= input_std
    A, B, C = (
        np.pad(draws.A, ((0, 0), (n, 0), (n, 0))),
        np.pad(draws.B, ((0, 0), (n, 0), (0, 0))),
        np.pad(draws.C, ((0, 0), (0, 0), (n, 0))),
    )
    A[:, : 2 * n, : 2 * n], B[:, : 2 * n] = rows[:, :-p, :-m], rows[:, :-p, -m:]
    C[..., : 2 * n], D = rows[:, -p:, :-m], rows[:, -p:, -m:]
    return replace(draws, A=A, B=B, C=C, D=D, L=np.pad(draws.L, ((n, 0), (0, 0))))


def _realize_factors(system: Array, changes: Array, n: int) -> Array:
    """Return [A B; C D] in the states [δ; x], for a stack of changes of that matrix.

    x is the state of an observer with the residual r = y − Cx − Du, and δ that of its
    first-order change. Under the drawn model, r is the negative of its own change.
    """
    L = _compute_normalizing_gain(system, n)
    update, output = system[:n] - L @ system[n:], system[n:]
    F, C = update[:, :n], output[:, :n]
    drive, direct = changes[:, :n] - L @ changes[:, n:], changes[:, n:]

    # Feeding r back to δ and to itself leaves the response alone to first order. For
    # white y and u, r is white, and the least change is uncorrelated with r so far.
    covariance = np.eye(system.shape[1])
    covariance[:n, :n] = _solve_stein(F, L @ L.T + update[:, n:] @ update[:, n:].T)
    cross = _solve_stein(F, drive @ covariance @ update.T) @ C.T
    inverse = np.linalg.inv(np.eye(len(C)) + output @ covariance @ output.T)
    to_state = (F @ cross + drive @ covariance @ output.T) @ inverse
    to_residual = (C @ cross + direct @ covariance @ output.T) @ inverse

    # The noise moves x alone. Measure δ from the value Tx at which that moves r least.
    gramian = _solve_stein(F.T, C.T @ C)
    coupling = F.T @ gramian @ (drive[..., :n] - to_state @ C)
    coupling += C.T @ (direct[..., :n] - to_residual @ C)
    T = -np.linalg.pinv(gramian, hermitian=True) @ _solve_stein(F.T, coupling)

    offset, signals = np.vsplit(np.eye(n + system.shape[1]), [n])
    delta = offset + T @ signals[:n]
    r = np.linalg.solve(np.eye(len(C)) - to_residual, C @ delta + direct @ signals)
    next_x = system[:n] @ signals + L @ r
    next_offset = F @ delta + drive @ signals + to_state @ r - T @ next_x
    return np.concatenate([next_offset, next_x, output @ signals + r], axis=-2)


def _compute_normalizing_gain(system: Array, n: int) -> Array:
    """Return the Kalman gain for unit noise at the inputs and at the outputs."""
    (A, B), (C, D) = (np.hsplit(rows, [n]) for rows in np.vsplit(system, [n]))
    V = np.eye(len(C)) + D @ D.T
    direct = np.linalg.solve(V, D @ B.T).T
    W = (B - direct @ D) @ B.T + _MIN_STATE_NOISE * np.eye(n)
    return direct + compute_kalman_gain(A - direct @ C, C, W, V)


def _solve_stein(F: Array, X: Array) -> Array:
    """Return Σ FᵏX(Fᵏ)' by doubling, for a stack of X that need not be symmetric."""
    for _ in range(_MAX_DOUBLINGS):
        X, F = X + F @ X @ F.T, F @ F
        if np.abs(F).max() < 1e-8:
            break
    return X
