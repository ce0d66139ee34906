"""Window integrals of dx/dt = Ax, as pairs (D, M) of shape (n, n).

Over a window, x becomes x + Dx and the integral of x'Wx is x'Mx.
"""

import numpy as np

from . import exponential
from .arrays import (
    EPS,
    SMALL_ORDER,
    TINY,
    Array,
    compute_frobenius_norm,
    get_identity,
    get_product,
    solve_linear_system,
)
from .doubling import DoublingIteration

# The Cayley step times the spectral radius. A pole λ decays fastest at |λ|T = 2, and a
# longer step helps the slow poles. The fastest pole tolerates that if it is damped.
_UNDAMPED_SCALED_STEP, _DAMPED_SCALED_STEP = 4.0, 16.0


def compute_exact_window(
    A: Array, W: Array, T: float, norm: float, tolerance: float = EPS
) -> tuple[Array, Array]:
    """Return exp(AT) − I and ∫₀ᵀ exp(A't) W exp(At) dt, for ‖A‖ ≤ norm.

    It uses scaling and squaring of Taylor series, as in Van Loan, "Computing
    integrals involving the matrix exponential", IEEE TAC 23 (1978).
    """
    squaring_count = exponential.get_squaring_count(norm * T)
    h = T / 2**squaring_count
    Z = A * h
    if Z.ndim == W.ndim == 2 and 2 * len(Z) < SMALL_ORDER:
        # One series of [−Z' Wh; 0 Z] has a third of the calls of two separate ones.
        # Its upper right block converges one term later than the others.
        n, block = len(Z), np.zeros((2 * len(Z), 2 * len(Z)))
        block[:n, :n], block[:n, n:], block[n:, n:] = -Z.T, W * h, Z
        block = exponential.compute_expm1_series(
            block, norm * h, tolerance * norm * h / 16 + TINY
        )
        D, upper = block[n:, n:].copy(), block[:n, n:]
        M = upper + D.T.dot(upper)
    else:
        D = exponential.compute_expm1_series(Z, norm * h, tolerance)
        M = exponential.integrate_gramian(Z, W * h, norm * h, tolerance)
    return repeat_window(D, M, 2**squaring_count)


def repeat_window(D: Array, M: Array, count: int) -> tuple[Array, Array]:
    """Return the window that `count` consecutive copies of (D, M) make."""
    if count == 1:
        return D, M
    doubling = DoublingIteration(D, M)
    doubling.multiply_count(count)
    return doubling.D, doubling.M


def get_cayley_norm(n: int) -> float:
    """Return a Frobenius norm of AT that maps a typical pole of a small A near 0."""
    return 3 * n**0.5


def select_cayley_step(A: Array, norm: float) -> float:
    """Return a step whose Cayley transform decays in few windows."""
    if len(A) < SMALL_ORDER:
        return get_cayley_norm(len(A)) / compute_frobenius_norm(A)
    radius, damping = exponential.estimate_dominant_mode(A / norm)
    extension = (_DAMPED_SCALED_STEP - _UNDAMPED_SCALED_STEP) * damping**2
    return (_UNDAMPED_SCALED_STEP + extension) / (radius * norm)


def compute_cayley_window(A: Array, W: Array, T: float | Array) -> tuple[Array, Array]:
    """Return one step of the implicit midpoint rule, over any leading axes.

    F = (I − AT/2)⁻¹(I + AT/2) is the Cayley transform. It preserves stability and
    quadratic invariants, so at any T its windows sum to the exact cost over an
    infinite horizon.
    """
    identity, multiply = get_identity(A), get_product(A, W)
    Z = A * T
    D = solve_linear_system(identity - 0.5 * Z, Z)
    midpoint = identity + 0.5 * D
    return D, multiply(midpoint.mT, multiply(W * T, midpoint))
