"""exp(Z) − I and its Gramian by Taylor series, and the norm estimates they need.

Computed directly, exp(Z) − I keeps a slow mode that expm(Z) − I gets wrong by 8e-4.
"""

import math

import numpy as np

from .arrays import (
    EPS,
    SMALL_ORDER,
    TINY,
    Array,
    compute_frobenius_norm,
    get_identity,
    get_product,
)

# The series are summed where ‖AT‖ is at most this; squaring does the rest.
MAX_SERIES_NORM = 0.5
_INVERSE_FACTORIALS = [1 / math.factorial(j) for j in range(32)]


def estimate_spectral_norm(A: Array) -> float:
    """Estimate ‖A‖₂: a bound when A is small, else by power iteration."""
    bound = compute_frobenius_norm(A)
    if len(A) < SMALL_ORDER or not 0 < bound < math.inf:
        return bound
    # The longest row is a start that is never orthogonal to the dominant direction.
    direction = A[np.vecdot(A, A).argmax()] / bound
    for _ in range(4):
        # Dividing by the bound keeps the iterates in range without their norms.
        image = A.dot(direction) / bound
        direction = image.dot(A) / bound
    return min(
        bound,
        1.1 * bound * compute_frobenius_norm(direction) / compute_frobenius_norm(image),
    )


def estimate_spectral_radius(A: Array) -> float:
    """Estimate the spectral radius by power iteration, for ‖A‖ near 1."""
    return estimate_dominant_mode(A)[0]


def estimate_dominant_mode(A: Array) -> tuple[float, float]:
    """Estimate the spectral radius and that mode's damping ratio, for ‖A‖ near 1.

    The power iteration takes double steps, since the mode may be a complex pair.
    """
    direction = A[np.vecdot(A, A).argmax()]
    for _ in range(2):
        step = direction @ A
        image = step @ A
        growth = compute_frobenius_norm(image) / compute_frobenius_norm(direction)
        if growth < 1e-12:
            return 1.0, 1.0
        direction = image / compute_frobenius_norm(image)
    damping = abs(float(direction @ step)) / compute_frobenius_norm(step)
    return math.sqrt(growth), damping


def get_squaring_count(scaled_norm: float) -> int:
    """Return how often to halve a window with ‖AT‖ = scaled_norm for the series."""
    return max(0, math.ceil(math.log2(scaled_norm / MAX_SERIES_NORM + TINY) - 1e-9))


def compute_expm1_series(Z: Array, scaled_norm: float, tolerance: float = EPS) -> Array:
    """Return exp(Z) − I for ‖Z‖ ≤ scaled_norm, by Horner's rule in Z²."""
    multiply = get_product(Z, Z)
    pairs = (_get_series_degree(scaled_norm, tolerance) + 2) // 2
    square = multiply(Z, Z)
    identity = get_identity(Z)
    tail = (
        Z * _INVERSE_FACTORIALS[2 * pairs - 1] + square * _INVERSE_FACTORIALS[2 * pairs]
    )
    for j in range(2 * pairs - 3, 0, -2):
        tail += identity * _INVERSE_FACTORIALS[j + 1]
        tail = multiply(square, tail)
        tail += Z * _INVERSE_FACTORIALS[j]
    return tail


def integrate_gramian(
    Z: Array, X: Array, scaled_norm: float, tolerance: float = EPS
) -> Array:
    """Return ∫₀¹ exp(Z's) X exp(Zs) ds for a symmetric X and ‖Z‖ ≤ scaled_norm."""
    mean, multiply = X, get_product(X, Z)
    for j in range(_get_series_degree(2 * scaled_norm, tolerance) + 1, 1, -1):
        half = multiply(mean, Z)
        mean = half + half.mT
        mean *= 1 / j
        mean += X
    return mean


def compute_expm1(A: Array, T: float | Array, norm: float | None = None) -> Array:
    """Return exp(AT) − I by scaling and squaring, for one T or for an array.

    For a stack of matrices A, give a bound on their norms.
    """
    norm = estimate_spectral_norm(A) if norm is None else norm
    scaled_norm = norm * float(np.max(T))
    squaring_count = get_squaring_count(scaled_norm)
    Z = np.multiply.outer(T / 2**squaring_count, A)
    D = compute_expm1_series(Z, scaled_norm / 2**squaring_count)
    for _ in range(squaring_count):
        D = 2 * D + D @ D
    return D


def _get_series_degree(scaled_norm: float, tolerance: float) -> int:
    """Return the degree of the series of (exp(z) − 1) / z for |z| ≤ scaled_norm."""
    degree, next_term = 0, scaled_norm / 2
    while next_term > tolerance:
        degree += 1
        next_term *= scaled_norm / (degree + 2)
    return degree
