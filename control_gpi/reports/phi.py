"""Φ = ∫ ‖exp(Aτ)‖² dτ, the paper's (29), on panels that double in length.

Each panel's samples are the squares of those before, so a stiff loop costs one
panel per octave. A panel is sampled more finely until its error estimate is small.
"""

import math

import numpy as np

from ..linalg import exponential
from ..linalg.arrays import (
    TINY,
    Array,
    compute_frobenius_norm,
    compute_squared_spectral_norms,
)

_MAX_PANELS = 200
_MAX_EXACT_NORM_STATES = 28
_LANCZOS_STEPS = 12
# (maximum states, relative tolerance, minimum and maximum intervals in a panel)
# Odd factors keep the samples from aliasing an oscillation of a round period.
_QUADRATURE_SETTINGS = (
    (4, 1e-6, 28, 28 * 4**4),
    (12, 1e-5, 12, 12 * 4**3),
    (40, 1e-3, 4, 4**4),
    (math.inf, 1e-2, 4, 4**3),
)


def compute_phi(
    closed: Array, horizon: float, lower_bound: float = 0.0
) -> tuple[float, float]:
    """Return Φ and ‖exp(Aγ)‖². For an infinite horizon, the loop must be stable.

    A known lower bound on Φ saves work on panels that add little to it.
    """
    n, norm = len(closed), exponential.estimate_spectral_norm(closed)
    if norm == 0:
        return horizon, 1.0
    tolerance, min_intervals, max_intervals = next(
        row[1:] for row in _QUADRATURE_SETTINGS if n <= row[0]
    )
    compute_norms = (
        compute_squared_spectral_norms
        if n <= _MAX_EXACT_NORM_STATES
        else _estimate_squared_norms
    )
    if horizon == math.inf:
        length, doubling_count = 1 / norm, _MAX_PANELS
    else:
        doubling_count = exponential.get_squaring_count(norm * horizon / 2)
        length = horizon / 2**doubling_count

    identity, total, start, intervals, increments = (
        np.eye(n),
        0.0,
        0.0,
        min_intervals,
        None,
    )
    with np.errstate(all="ignore"):
        for _ in range(doubling_count + 1):
            while True:
                if increments is None:
                    increments = _sample_increments(closed, start, length, intervals)
                if not np.abs(increments[-1]).max() < 1e70:
                    return math.inf, math.inf
                values = compute_norms(increments + identity)
                integral, error = _integrate_boole(values, length)
                if (
                    error <= tolerance * max(total + integral, lower_bound)
                    or intervals >= max_intervals
                ):
                    break
                intervals, increments = 4 * intervals, None
            total += integral
            # The remaining integral is at most ‖exp(At)‖²·Φ.
            if values[-1] < 0.01 * tolerance:
                break
            if start == 0:
                start, increments = length, None
                continue
            if intervals > min_intervals and error < 1e-4 * tolerance * total:
                intervals, increments = intervals // 4, increments[::4]
            start, length, increments = (
                2 * start,
                2 * length,
                2 * increments + increments @ increments,
            )
    if horizon == math.inf:
        return (total, 0.0) if values[-1] < 1 else (math.inf, math.inf)
    if start + length < horizon:
        values = compute_squared_spectral_norms(
            exponential.compute_expm1(closed, horizon) + identity
        )[None]
    return total, float(values[-1])


def _sample_increments(
    closed: Array, start: float, length: float, intervals: int
) -> Array:
    """Return exp(At) − I at even steps over a panel."""
    step = exponential.compute_expm1(closed, length / intervals)
    increments = (exponential.compute_expm1(closed, start) if start else 0 * closed)[
        None
    ]
    while len(increments) <= intervals:
        shifted = increments[: intervals + 1 - len(increments)]
        increments = np.concatenate([increments, shifted + step + shifted @ step])
        step = 2 * step + step @ step
    return increments


def _estimate_squared_norms(transitions: Array) -> Array:
    """Return the squared norms of large matrices, by the Lanczos iteration."""
    count, n, _ = transitions.shape
    ritz = np.zeros((count, _LANCZOS_STEPS + 1, _LANCZOS_STEPS + 1))
    start = np.cos(np.arange(n) ** 2.0)[:, None]
    vector, previous_term = start / compute_frobenius_norm(start), 0 * start
    for j in range(_LANCZOS_STEPS):
        image = transitions.mT @ (transitions @ vector) - previous_term
        diagonal = vector.mT @ image
        image -= diagonal * vector
        subdiagonal = np.sqrt(image.mT @ image)
        ritz[:, j, j], ritz[:, j + 1, j] = diagonal.ravel(), subdiagonal.ravel()
        vector, previous_term = image / (subdiagonal + TINY), subdiagonal * vector
    return np.linalg.eigvalsh(ritz[:, :-1, :-1])[:, -1]


def _integrate_boole(values: Array, length: float) -> tuple[float, float]:
    """Return Boole's rule, and an error estimate in which nothing can cancel."""
    a, b, c, d, e = (
        values[:-1:4],
        values[1::4],
        values[2::4],
        values[3::4],
        values[4::4],
    )
    ends, odd, width = a + e, b + d, length / len(a)
    integral = (7 * ends + 32 * odd + 12 * c).sum() / 90
    return width * integral, width * np.abs(ends - 4 * odd + 6 * c).sum() / 90
