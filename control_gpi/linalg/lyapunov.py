"""Lyapunov equations with many right-hand sides, by the squared Smith iteration.

On stacked right-hand sides this is 2.5 to 3 times faster than a loop over slycot.
"""

import numpy as np

from . import exponential
from .arrays import EPS, Array
from .doubling import DoublingIteration
from .windows import compute_cayley_window, select_cayley_step


def solve_lyapunov_batch(A: Array, weights: Array) -> Array | None:
    """Solve A'X + XA = −W for each W of shape (..., n, n); None if A is not stable."""
    norm = exponential.estimate_spectral_norm(A)
    if not 0 < norm < np.inf:
        return None
    try:
        with np.errstate(all="ignore"):
            D, M = compute_cayley_window(A, weights, select_cayley_step(A, norm))
    except np.linalg.LinAlgError:
        return None
    return solve_stein_batch(D, M)


def solve_stein_batch(D: Array, weights: Array) -> Array | None:
    """Solve F'XF − X = −W for F = I + D and each W; None if F is not stable."""
    with np.errstate(all="ignore"):
        doubling = DoublingIteration(D, weights)
        has_converged = doubling.iterate_until_converged(EPS)
    return doubling.get_correction() if has_converged else None
