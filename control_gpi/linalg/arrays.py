"""Small matrix helpers that several modules share."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgesv, dpotrf

type Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
TINY = 1e-300
# Below this order numpy's wrappers cost more than the arithmetic, and scipy's LAPACK
# starts no threads that would compete with numpy's.
SMALL_ORDER = 32


def get_product(X: Array, Y: Array) -> Callable[[Array, Array], Array]:
    """Return the matrix product for such operands. dot has half the overhead of @."""
    return np.ndarray.dot if X.ndim == 2 == Y.ndim else np.matmul


def get_identity(X: Array) -> Array:
    """Return an identity matrix, not to be written to, of the order and type of X."""
    n = X.shape[-1]
    return (
        _get_small_identity(n, X.dtype) if n < SMALL_ORDER else np.eye(n, dtype=X.dtype)
    )


@cache
def _get_small_identity(n: int, dtype: Any) -> Array:
    return set_read_only(np.eye(n, dtype=dtype))


def solve_linear_system(A: Array, B: Array) -> Array:
    """Return A⁻¹B, as numpy.linalg.solve does, in a third of its time if A is small."""
    if B.ndim != 2 or A.ndim != 2 or len(A) >= SMALL_ORDER:
        return np.linalg.solve(A, B)
    *_, X, info = dgesv(A, B)
    if info:
        raise np.linalg.LinAlgError("Singular matrix")
    return np.ascontiguousarray(X)


def compute_frobenius_norm(X: Array) -> float:
    """Return the Frobenius norm, at a third of the overhead of numpy's."""
    return math.sqrt(np.vdot(X, X))


def compute_frobenius_norms(X: Array) -> Array:
    """Return the Frobenius norm of each matrix in a stack."""
    return np.sqrt(np.einsum("...ij,...ij->...", X, X))


def get_diagonals(X: Array) -> Array:
    """Return the diagonal of a matrix, or of each in a stack."""
    return X.diagonal(axis1=-2, axis2=-1)


def symmetrize_matrix(X: Array) -> Array:
    """Return the symmetric part of a matrix, or of each in a stack."""
    return (X + X.mT) * 0.5


def compute_symmetric_norm(X: Array) -> float:
    """Return the spectral norm of a symmetric matrix."""
    return float(np.abs(np.linalg.eigvalsh(X)).max())


def compute_squared_spectral_norms(X: Array) -> Array:
    """Return the squared spectral norm of a matrix, or of each in a stack."""
    return np.linalg.eigvalsh(X.mT @ X)[..., -1]


def is_positive_definite(X: Array) -> bool:
    """Tell whether a symmetric matrix has a finite Cholesky factor."""
    if len(X) < SMALL_ORDER:
        factor, info = dpotrf(X, lower=True)
        return not info and math.isfinite(factor.trace())
    try:
        return bool(np.isfinite(np.linalg.cholesky(X)).all())
    except np.linalg.LinAlgError:
        return False


def round_to_power_of_two(x: Array) -> Array:
    """Round to powers of two, which scale a matrix without rounding it."""
    return np.exp2(np.round(np.log2(x)))


def replace_zero_scales(scale: Array) -> Array:
    """Replace the zeros of a scale, so that it can be a divisor."""
    return np.where(scale > 0, scale, 1.0)


def compute_covariance_factor(information: Array) -> Array:
    """Return S with SS' = information⁻¹; eigenvalues are floored at rounding."""
    scale = replace_zero_scales(np.sqrt(information.diagonal()))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return vectors / np.sqrt(np.maximum(values, EPS * len(values))) / scale[:, None]


def set_read_only(X: Array) -> Array:
    """Mark an array that the package owns as read-only."""
    X.flags.writeable = False
    return X
