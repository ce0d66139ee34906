"""Discrete dynamics over intervals other than their own period."""

import math

import numpy as np
import scipy.linalg
from numpy.polynomial import chebyshev, legendre

from ..linalg.arrays import Array
from ..linalg.exponential import compute_expm1, estimate_spectral_radius

_MAX_NODES = 32
# 48 nodes give the logarithm to rounding error for eigenvalues from 0.03 to 30, and
# up to 80% of the Nyquist frequency.
_NODES, _WEIGHTS = legendre.leggauss(48)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2


def compute_generator(rows: Array) -> Array:
    """Return the top rows of log [A B; 0 I] for rows = [A B].

    With Δ = [A − I, B] it is ∫ (I + t(A − I))⁻¹Δ dt over 0 ≤ t ≤ 1, by Gauss–Legendre
    quadrature, which is a Padé approximant (Higham, Functions of Matrices, 2008).
    """
    n = len(rows)
    mean_inverse = np.tensordot(_WEIGHTS, _invert_at_nodes(rows)[:, :n, :n], 1)
    return mean_inverse @ (rows - np.eye(*rows.shape))


def differentiate_generator(rows: Array, changes: Array) -> Array:
    """Return the first-order change of `compute_generator` for each of `changes`."""
    n, total = len(rows), np.zeros_like(changes)
    for weight, inverse in zip(_WEIGHTS, _invert_at_nodes(rows), strict=True):
        total += weight * inverse[:n, :n] @ changes @ inverse
    return total


def has_generator(A: Array) -> bool:
    """Tell whether A has no eigenvalue near the negative real axis."""
    poles = np.linalg.eigvals(A)
    return bool(((poles.real > 0) | (np.abs(poles.imag) > -0.1 * poles.real)).all())


def compute_fractional_maps(A: Array, B: Array, step: float | Array) -> Array:
    """Return [A_s B_s] over s = `step` periods with the input held; stacks broadcast.

    A_s is the real part of the principal power of A, so a pole on the negative axis,
    which has no continuous equivalent, keeps its static gain and its whole powers.
    """
    poles, modes = np.linalg.eig(A)
    logarithm = np.log(poles + 1e-30 + 0j) + 1e-30
    increments = np.expm1(np.multiply.outer(step, logarithm))[..., None, :]
    inverse = np.linalg.inv(modes)
    integrals = increments / np.expm1(logarithm)[..., None, :]
    maps = modes * (1 + increments) @ inverse, modes * integrals @ (inverse @ B)
    return np.concatenate(maps, axis=-1).real


class IntervalMaps:
    """[A_k B_k R_k] of x⁺ = A_k x + B_k v + R_k Δu/h, over intervals of h periods.

    `rows` is [A B] for one period, and its first `ramp_count` regressors change
    linearly by Δu. The maps are exact at Chebyshev nodes and interpolated between
    them, so that jitter costs no further exponentials.
    """

    def __init__(self, rows: Array, step: Array, ramp_count: int) -> None:
        (n, columns), self._rows, self._step = rows.shape, rows, step
        self._has_generator = has_generator(rows[:, :n])
        if not self._has_generator:
            B = np.hstack([rows[:, n:], rows[:, n : n + ramp_count] / 2])
            self.maps = compute_fractional_maps(rows[:, :n], B, step)
            return
        self._generator = generator = np.zeros((columns + ramp_count,) * 2)
        generator[:n, :columns] = compute_generator(rows)
        generator[n : n + ramp_count, columns:] = np.eye(ramp_count)
        middle, radius = (step.max() + step.min()) / 2, np.ptp(step) / 2
        rate = radius * (estimate_spectral_radius(generator[:n, :n]) + 0.1) / 2
        count = 1
        while count < _MAX_NODES and rate**count > 1e-15 * math.factorial(count):
            count += 1
        points = chebyshev.chebpts1(count)
        self._lengths = middle + radius * points
        weights = chebyshev.chebvander((step - middle) / (radius or 1), count - 1)
        self._weights = weights @ np.linalg.inv(chebyshev.chebvander(points, count - 1))
        increments = compute_expm1(generator, self._lengths)[:, :n]
        self.maps = np.eye(n, len(generator)) + np.tensordot(
            self._weights, increments, 1
        )

    def pull_back(self, gradients: Array) -> Array:
        """Return the gradient in [A B], from the gradient in each interval's map."""
        n, columns = self._rows.shape
        if not self._has_generator:
            return np.tensordot(self._step, gradients[..., :columns], 1)
        # The derivative of an exponential is a block of a larger one (Van Loan, 1978).
        size, scale = len(self._generator), np.abs(gradients).max() + 1e-300
        blocks = np.tile(
            np.kron(np.eye(2), self._generator.T), (len(self._lengths), 1, 1)
        )
        blocks[:, :n, size:] = np.tensordot(self._weights.T, gradients, 1) / scale
        exponentials = scipy.linalg.expm(blocks * self._lengths[:, None, None])
        total = scale * exponentials[:, :n, size : size + columns].sum(axis=0)
        inverses = _invert_at_nodes(self._rows).mT
        return np.tensordot(_WEIGHTS, inverses[:, :n, :n] @ total @ inverses, 1)


def _invert_at_nodes(rows: Array) -> Array:
    """Return (I + tΔ)⁻¹ at each quadrature node t, for Δ = [A − I, B; 0 0]."""
    n, columns = rows.shape
    increment = np.pad(rows - np.eye(n, columns), ((0, columns - n), (0, 0)))
    return np.linalg.inv(np.eye(columns) + np.multiply.outer(_NODES, increment))
