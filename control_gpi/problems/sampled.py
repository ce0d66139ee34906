"""Zero-order hold: the sampled plant, its exact cost, and a held continuous gain."""

import math

import numpy as np
import scipy.linalg

from ..linalg import exponential
from ..linalg.arrays import TINY, Array, symmetrize_matrix
from ..linalg.windows import compute_exact_window
from .cost import Cost
from .scaling import scale_system_matrix

_MAX_SCAN_STEPS = 2000
# A mode that has decayed by exp(−20) within a period no longer affects stability.
_NEGLIGIBLE_EXPONENT = -20


def append_held_inputs(rows: Array) -> Array:
    """Complete [A B] to the square matrix [A B; 0 0], over any leading axes."""
    n, column_count = rows.shape[-2:]
    square = np.zeros((*rows.shape[:-2], column_count, column_count))
    square[..., :n, :] = rows
    return square


def discretize_zoh(A: Array, B: Array, h: float) -> tuple[Array, Array]:
    """Return D = exp(Ah) − I and G: with u held for h, x becomes x + Dx + Gu.

    A and B may be stacks on leading axes.
    """
    n = A.shape[-1]
    generator, scale, norm = _balance_generator(A, B, h)
    maps = scale_system_matrix(exponential.compute_expm1(generator, h, norm), 1 / scale)
    return maps[..., :n, :n], maps[..., :n, n:]


def integrate_held_cost(A: Array, B: Array, cost: Cost, h: float) -> Array:
    """Return W of shape (..., n + m, n + m): held for h, z = [x; u] costs z'Wz."""
    generator, scale, norm = _balance_generator(A, B, h)
    generator -= cost.discount / 2 * np.eye(len(scale))
    squares = np.outer(scale, scale)
    _, W = compute_exact_window(
        generator, cost.joint_weight * squares, h, norm + cost.discount / 2
    )
    return symmetrize_matrix(W) / squares


def _balance_generator(A: Array, B: Array, h: float) -> tuple[Array, Array, float]:
    """Return [A B; 0 0] in balanced units, the scale, and a bound on its norm."""
    generator = append_held_inputs(np.concatenate([A, B], axis=-1))
    # One scale serves a stack, and its entrywise bound gives the common norm. The
    # diagonal 1/h keeps the scale finite for a row or a column of zeros.
    bound = np.abs(generator).reshape(-1, *generator.shape[-2:]).max(axis=0)
    _, (scale, _) = scipy.linalg.matrix_balance(
        bound + np.eye(len(bound)) / (h or 1), permute=False, separate=True
    )
    generator = scale_system_matrix(generator, scale)
    bound = generator if generator.ndim == 2 else scale_system_matrix(bound, scale)
    return generator, scale, exponential.estimate_spectral_norm(bound)


def compute_sampled_spectral_radius(plants: Array, K: Array, h: float) -> Array:
    """Return the spectral radius of each plant [A B] under K, held for a period h."""
    n = K.shape[1]
    with np.errstate(all="ignore"):
        D, G = discretize_zoh(plants[..., :n], plants[..., n:], h)
        closed = np.nan_to_num(D - G @ K, nan=1e100, posinf=1e100, neginf=1e100)
    return np.abs(1 + np.linalg.eigvals(closed)).max(axis=-1)


def find_max_sample_period(A: Array, B: Array, K: Array) -> float:
    """Return the period up to which u = −Kx, held between samples, stabilizes."""
    closed_poles, open_poles = np.linalg.eigvals(A - B @ K), np.linalg.eigvals(A)
    if closed_poles.real.max() >= 0:
        return 0.0

    def is_stable(h: float) -> bool:
        D, G = discretize_zoh(A, B, h)
        z = np.linalg.eigvals(D - G @ K)
        return bool((2 * z.real + np.abs(z) ** 2).max() < 0)

    # Stability can be lost and regained, so scan upwards before bisecting.
    stable, h = 0.0, 0.05 / max(np.abs(closed_poles).max(), np.abs(open_poles).max())
    for _ in range(_MAX_SCAN_STEPS):
        if not is_stable(h):
            break
        active = open_poles[open_poles.real * h > _NEGLIGIBLE_EXPONENT]
        if not len(active):
            return math.inf
        stable = h
        h += min(0.25 * h, 0.4 / (np.abs(active.imag).max() + TINY))
    else:
        return stable
    while h - stable > 1e-6 * h:
        middle = (stable + h) / 2
        stable, h = (middle, h) if is_stable(middle) else (stable, middle)
    return stable
