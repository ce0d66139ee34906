"""Policy evaluation: fit the exponent S = W/ρ of the value function to windows.

With U = ρ·exp(S) = V + x'Ex, every Bellman equation is written for log U. Where the
policy does not stabilize, a Gauss–Newton step then multiplies U by a bounded factor,
while the linear equation for V has a negative solution.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from ..linalg.arrays import TINY, Array
from .policy import Policy, ValueFunction, compute_quadratic_form
from .polynomial import MonomialBasis, Polynomial
from .simulation import Trajectories
from .windows import ShortWindows

# The Cauchy loss has 95% efficiency at 2.385σ, which is 3.5 median absolute residuals.
# It discounts the windows on a kink of the true value, which no polynomial fits.
_CAUCHY_SCALE = 3.5
# The ridge on the diagonal of the normal equations, over the squared median residual:
# a poor fit gets a smoother value. At the floor of the residual the ridge is 1e-12,
# which still exceeds the rounding error of the equations.
_RIDGE_FACTOR, _MIN_MEDIAN_RESIDUAL = 2.5e-5, 2e-4
# The largest change of log U that one window asks for.
_MAX_LOG_CHANGE = 2.0


@dataclass(frozen=True, eq=False)
class BellmanEquations:
    """The weighted linear equations coefficients @ rows ≈ targets, one per window."""

    rows: Array
    targets: Array


class WindowFeatures:
    """The features ψ = monomials/ρ of one set of windows, and their derivatives."""

    def __init__(
        self, windows: ShortWindows, basis: MonomialBasis, value: ValueFunction
    ) -> None:
        self.windows, self.basis = windows, basis
        x = windows.states
        self._reference = value.compute_reference(x)
        self._features = basis.compute_features(x) / self._reference
        self._directions = np.array([windows.drift, *windows.input_matrix])
        gradient = 2 * (value.P + value.offset) @ x / self._reference
        self._reference_rates = np.vecdot(self._directions, gradient, axis=-2)
        self._feature_rates = basis.differentiate_features(x, self._directions)
        self._feature_rates /= self._reference
        self._feature_rates -= self._features * self._reference_rates[:, None]

    def create_differential_equations(
        self, value: ValueFunction, u: Array, running_cost: Array, horizon: float
    ) -> BellmanEquations:
        """Linearize d(log U)/dt + (cost − d(x'Ex)/dt)/U = (S − S_old)/horizon.

        The inputs u need not be those that the windows held. The right-hand side
        averages the backups over exponentially distributed horizons with this mean,
        as in λ-policy iteration (Bertsekas and Ioffe, 1996).
        """
        x, exponent = self.windows.states, value.compute_exponent(self.windows.states)
        shifted = self._reference * np.exp(exponent)
        mixture = np.vstack([np.ones(x.shape[1]), u])
        velocity = np.einsum("jk,jik->ik", mixture, self._directions)
        cost_rate = running_cost / shifted
        offset_rate = 2 * np.vecdot(value.offset @ x, velocity, axis=0) / shifted
        damping = cost_rate + 1 / horizon
        rows = np.einsum("jk,jik->ik", mixture, self._feature_rates)
        rows -= damping * self._features
        reference_rate = np.vecdot(mixture, self._reference_rates, axis=0)
        targets = offset_rate - cost_rate - reference_rate - damping * exponent
        # A residual adds to the error of V for as long as the state stays near it.
        spread = np.linalg.norm(x, axis=1, keepdims=True)
        speed = np.linalg.norm(velocity / spread, axis=0)
        dwell_time = 1 / (speed / np.linalg.norm(x / spread, axis=0) + damping + TINY)
        weights = dwell_time * self._compute_weights(shifted)
        rows *= weights
        return BellmanEquations(rows, targets * weights)

    def create_integral_equations(
        self, value: ValueFunction, windows: Trajectories, is_fixed_point: bool
    ) -> BellmanEquations:
        """Linearize log U(start) = log(cost + V(end) + x'Ex), for on-policy windows.

        V(end) is the old value for a backup, and the unknown one for a fixed point.
        """
        x, succeeded = self.windows.states, windows.succeeded
        end = np.where(succeeded, windows.final_states, x)
        exponent = value.compute_exponent(x)
        shifted = self._reference * np.exp(exponent)
        backup = windows.costs + value.compute_values(end)
        backup = np.maximum(backup + compute_quadratic_form(value.offset, x), TINY)
        change = np.log(backup / shifted).clip(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)
        rows, targets = self._features, exponent + change
        if is_fixed_point:
            end_exponent = value.compute_exponent(end)
            sensitivity = np.exp(end_exponent) / backup
            rows = rows - sensitivity * self.basis.compute_features(end)
            targets -= sensitivity * value.compute_reference(end) * end_exponent
        weights = self._compute_weights(shifted)
        return BellmanEquations(rows * weights, targets * weights)

    def _compute_weights(self, shifted: Array) -> Array:
        """Favour low values, which all later backups rest on, but not the origin."""
        reference = self._reference
        weights = reference / (reference + 0.01 * np.median(reference))
        return weights / np.sqrt(shifted / np.median(shifted) + 0.05)


def solve_bellman_equations(
    policy: Policy,
    basis: MonomialBasis,
    equations: BellmanEquations,
    residuals: Array | None,
) -> tuple[Policy, Array]:
    """Return the greedy policy of the fitted value, and the residuals of the fit.

    This is one step of iteratively reweighted least squares with a Cauchy loss, from
    the `residuals` of the last fit to these windows. Without them it takes two.
    """
    if residuals is None:
        uniform = np.zeros(len(equations.targets))
        residuals = solve_bellman_equations(policy, basis, equations, uniform)[1]
    median = max(np.median(np.abs(residuals)), _MIN_MEDIAN_RESIDUAL)
    weights = 1 / (1 + (residuals / (_CAUCHY_SCALE * median)) ** 2)
    rows = equations.rows * weights
    gram = rows @ rows.T
    gram[np.diag_indices_from(gram)] += (
        _RIDGE_FACTOR * median**2 * gram.diagonal() + TINY
    )
    coefficients = scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(gram), rows @ (equations.targets * weights)
    )
    value = replace(policy.value, correction=Polynomial(basis, coefficients))
    residuals = coefficients @ equations.rows - equations.targets
    return replace(policy, value=value), residuals
