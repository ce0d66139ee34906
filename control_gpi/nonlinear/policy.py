"""A value function and its greedy policy, in scaled deviations."""

from dataclasses import dataclass, replace

import numpy as np

from ..linalg.arrays import EPS, TINY, Array
from .polynomial import Polynomial

# exp(30) = 1e13 bounds the factor on the quadratic value, so that nothing overflows.
_MAX_EXPONENT = 30.0
_MAX_COORDINATE_SWEEPS = 200


@dataclass(frozen=True, eq=False)
class ValueFunction:
    """V(x) = ρ·exp(W/ρ) − x'Ex, with ρ = x'(P + E)x and a polynomial W.

    W starts at degree 3, so V = x'Px + W + O(|x|⁴) keeps the LQR solution at the
    origin. W is bounded, so V returns to x'Px far away. The `offset` E ⪰ 0 makes ρ
    positive where P is nearly singular. Learning the exponent W/ρ keeps V + x'Ex
    positive, which excludes the destabilizing root of the Bellman equation.
    """

    P: Array
    offset: Array
    correction: Polynomial | None = None

    def compute_reference(self, x: Array) -> Array:
        """Return ρ, with shape (N,)."""
        return compute_quadratic_form(self.P + self.offset, x) + TINY

    def compute_exponent(self, x: Array) -> Array:
        """Return W/ρ, with shape (N,)."""
        if self.correction is None:
            return np.zeros(x.shape[1])
        exponent = self.correction.compute_values(x) / self.compute_reference(x)
        return exponent.clip(-_MAX_EXPONENT, _MAX_EXPONENT)

    def compute_values(self, x: Array) -> Array:
        """Return V, with shape (N,)."""
        excess = self.compute_reference(x) * np.expm1(self.compute_exponent(x))
        return compute_quadratic_form(self.P, x) + excess

    def compute_gradient(self, x: Array) -> Array:
        """Return ∇V, with shape (n, N)."""
        if self.correction is None:
            return 2 * self.P @ x
        W, gradient = self.correction.compute_value_and_gradient(x)
        exponent = (W / self.compute_reference(x)).clip(-_MAX_EXPONENT, _MAX_EXPONENT)
        gradient += (1 - exponent) * (2 * (self.P + self.offset) @ x)
        return np.exp(exponent) * gradient - 2 * self.offset @ x


@dataclass(frozen=True, eq=False)
class Policy:
    """The minimizer of u'Ru + ∇V'g(x)u within `limits`, which has shape (2, m).

    g(x) = B + input_correction(x). While V has no correction, the policy is
    saturated LQR: −Kx, clipped to the limits.
    """

    value: ValueFunction
    K: Array
    R: Array
    limits: Array
    B: Array
    input_correction: Polynomial | None = None

    @property
    def is_lqr(self) -> bool:
        """Whether this is saturated LQR."""
        return self.value.correction is None

    def remove_corrections(self) -> Policy:
        """Return saturated LQR."""
        value = replace(self.value, correction=None)
        return replace(self, value=value, input_correction=None)

    def compute_inputs(self, x: Array) -> Array:
        """Return u with shape (m, N), for x with shape (n, N)."""
        if self.is_lqr:
            return np.clip(-self.K @ x, *self.limits[:, :, None])
        gradient = self.value.compute_gradient(x)
        slope = self.B.T @ gradient
        if self.input_correction is not None:
            correction = self.input_correction.compute_values(x)
            slope += np.einsum("ijk,ik->jk", correction, gradient)
        return minimize_in_box(self.R, slope, self.limits)


def compute_quadratic_form(matrix: Array, x: Array) -> Array:
    """Return x'·matrix·x for each column of x."""
    return np.vecdot(x, matrix @ x, axis=0)


def minimize_in_box(R: Array, slope: Array, limits: Array) -> Array:
    """Minimize u'Ru + slope'u within `limits`, for each column of `slope`.

    Clipping is exact only for a diagonal R. Otherwise projected Gauss–Seidel
    continues from the clipped solution.
    """
    unconstrained = np.linalg.solve(R, -0.5 * slope)
    u = np.clip(unconstrained, *limits[:, :, None])
    if np.count_nonzero(R) == len(R) or np.array_equal(u, unconstrained):
        return u
    for _ in range(_MAX_COORDINATE_SWEEPS):
        previous = u.copy()
        for i, row in enumerate(R):
            u[i] = np.clip(u[i] - (row @ u + 0.5 * slope[i]) / row[i], *limits[:, i])
        if not (np.abs(u - previous) > np.sqrt(EPS) * np.abs(u)).any():
            break
    return u
