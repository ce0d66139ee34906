"""What the solver is told: the input matrix, the cost, and the improvement step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..linalg.arrays import (
    Array,
    compute_frobenius_norm,
    get_identity,
    get_product,
    solve_linear_system,
    symmetrize_matrix,
)
from ..linalg.compensated import Pair, multiply_compensated, sum_compensated
from .cost import Cost


@dataclass(frozen=True, eq=False)
class Problem:
    """A continuous-time LQR problem without its A.

    B has shape (n, m), K has shape (m, n), and P has shape (n, n). The methods also
    take stacks of problems on leading axes; the scalar properties do not.
    """

    B: Array
    cost: Cost

    is_discrete: ClassVar[bool] = False

    @cached_property
    def inverse_R_factor(self) -> Array:
        """W with W'W = R⁻¹."""
        factor = np.linalg.cholesky(self.cost.R)
        return solve_linear_system(factor, get_identity(factor))

    @cached_property
    def normalized_B(self) -> Array:
        """The factor of G = BR⁻¹B': B for inputs of unit weight."""
        return self.B @ self.inverse_R_factor.mT

    @cached_property
    def has_cross_term(self) -> bool:
        """Whether N is not zero."""
        return bool(np.count_nonzero(self.cost.N))

    @cached_property
    def reduced_Q(self) -> Array:
        """Q − NR⁻¹N', the weight of the state that no input can cancel."""
        if not self.has_cross_term:
            return self.cost.Q
        normalized_N = self.cost.N @ self.inverse_R_factor.mT
        return self.cost.Q - normalized_N @ normalized_N.mT

    @cached_property
    def max_input_weight(self) -> float:
        """g, the largest diagonal entry of G."""
        return float((self.normalized_B**2).sum(axis=1).max())

    @cached_property
    def cost_time_scale(self) -> float:
        """1/√(g·max Qᵢᵢ), the time constant of the optimal loop if A were zero."""
        rate = math.sqrt(self.max_input_weight * max(self.cost.Q.diagonal().max(), 0))
        return 1 / rate if rate else math.inf

    @cached_property
    def gain_sensitivity(self) -> float:
        """‖R⁻¹B'‖, which turns a change of P into a change of K."""
        return compute_frobenius_norm(self.normalized_B @ self.inverse_R_factor)

    def estimate_gain_resolution(self, value_norm: float) -> float:
        """Return the norm below which a gain counts as zero, for ‖P‖ = value_norm."""
        return 1e-12 * self.gain_sensitivity * value_norm

    @property
    def discount_margin(self) -> float:
        """The growth rate of the plant at which the discounted loop is marginal."""
        return self.cost.discount / 2

    def compute_growth_rates(self, eigenvalues: Array) -> Array:
        """Return numbers that are negative for the stable eigenvalues of A − BK."""
        return eigenvalues.real

    def convert_to_poles(self, eigenvalues: Array) -> Array:
        """Return the poles that eigenvalues of A − BK stand for."""
        return eigenvalues

    def scale_states(self, scale: Array) -> Self:
        """Return the problem for the states x / scale."""
        cost, column, row = self.cost, scale[..., :, None], scale[..., None, :]
        scaled = Cost(column * cost.Q * row, cost.R, column * cost.N, cost.discount)
        return self._replace_data(self.B / column, scaled, self.inverse_R_factor)

    def select_members(self, indices: Array) -> Self:
        """Return some problems of a stack."""
        cost = self.cost
        selected = Cost(
            cost.Q[indices], cost.R[indices], cost.N[indices], cost.discount
        )
        return self._replace_data(
            self.B[indices], selected, self.inverse_R_factor[indices]
        )

    def _replace_data(self, B: Array, cost: Cost, inverse_R_factor: Array) -> Self:
        result = replace(self, B=B, cost=cost)
        vars(result)["inverse_R_factor"] = inverse_R_factor
        return result

    def divide_by_R(self, X: Array) -> Array:
        """Return R⁻¹X."""
        factor = self.inverse_R_factor
        multiply = get_product(factor, X)
        return multiply(factor.mT, multiply(factor, X))

    def normalize_input_matrix(self, P: Array) -> Array:
        """Return B for inputs in which the Q-function of P has unit curvature."""
        return self.normalized_B

    def compute_greedy_gain(self, P: Array) -> Array:
        """Return the improved gain R⁻¹(B'P + N'), the paper's (15)."""
        return self.divide_by_R(get_product(self.B, P)(self.B.mT, P) + self.cost.N.mT)

    def compute_gain_change(self, P: Array, correction: Array) -> Array:
        """Return the change of the greedy gain of P under a small correction."""
        return self.divide_by_R(self.B.mT @ correction)

    def refine_greedy_gain(self, K: Array, P: Array, correction: Array) -> Array:
        """Return the greedy gain of P + correction, free of the cancellation in B'P."""
        high, low = self._compute_input_gradient(P, K)
        return K + self.divide_by_R(high + (low + self.B.mT @ correction))

    def compute_closed_loop_matrix(self, A: Array, K: Array) -> Array:
        """Return A_K = A − BK − (discount/2)I."""
        closed = A - get_product(self.B, K)(self.B, K)
        if self.cost.discount:
            np.einsum("...ii->...i", closed)[...] -= self.cost.discount / 2
        return closed

    def compute_lyapunov_residual(self, closed: Array, K: Array, P: Array) -> Array:
        """Return Ric_K(P) = A_K'P + PA_K + Q_K, where `closed` is A_K."""
        cost, multiply = self.cost, get_product(closed, P)
        half = multiply(P, closed) + multiply(
            K.mT, 0.5 * multiply(cost.R, K) - cost.N.mT
        )
        return half + half.mT + self.cost.Q

    def compute_compensated_residual(self, A: Array, K: Array, P: Array) -> Array:
        """Return Ric_K(P) to six more digits, where its terms nearly cancel."""
        gradient, gradient_low = self._compute_input_gradient(P, K / 2)
        drift, low = multiply_compensated(P, A)
        feedback, feedback_low = multiply_compensated(K.mT, gradient)
        terms, low = [drift, -feedback], low - feedback_low - K.mT @ gradient_low
        if self.cost.discount:
            decay, decay_low = multiply_compensated(
                P.reshape(-1, 1), np.array([[-self.cost.discount / 2]])
            )
            terms.append(decay.reshape(P.shape))
            low += decay_low.reshape(P.shape)
        return self._complete_residual(*sum_compensated(terms, low))

    def _complete_residual(self, half: Array, low: Array) -> Array:
        """Return X + X' + Q for X = half + low."""
        high, low = sum_compensated([half, half.mT, self.cost.Q], low + low.mT)
        return symmetrize_matrix(high + low)

    def _compute_input_gradient(self, P: Array, K: Array) -> Pair:
        """Return B'P + N' − RK."""
        return self._add_cost_gradient(multiply_compensated(self.B.mT, P), K)

    def _add_cost_gradient(self, value: Pair, K: Array) -> Pair:
        """Return value + N' − RK."""
        effort, effort_low = multiply_compensated(self.cost.R, K)
        terms = [value[0], -effort] + [self.cost.N.mT] * self.has_cross_term
        return sum_compensated(terms, value[1] - effort_low)
