"""The discrete-time problem: one held-input window, and its Q-function."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..linalg.arrays import (
    Array,
    compute_frobenius_norm,
    solve_linear_system,
    symmetrize_matrix,
)
from ..linalg.compensated import (
    Pair,
    multiply_compensated,
    multiply_pairs,
    sum_compensated,
)
from .cost import Cost
from .problem import Problem
from .scaling import scale_system_matrix


@dataclass(frozen=True, eq=False)
class DiscreteProblem(Problem):
    """Over one sample with u held, x becomes x + Dx + Bu at the cost z'Wz.

    Here z = [x; u] and W = cost.joint_weight. With F = I + D, the Q-function of the
    value x'Px is H = W + [F B]'P[F B], and the improved gain is K = H_uu⁻¹H_ux
    (Bradtke, Ydstie and Barto, "Adaptive linear quadratic control using policy
    iteration", ACC 1994). Time and the discount are per sample. Wherever Problem
    takes A or A_K, this takes F − I, because fast sampling puts every pole near 1.
    """

    D: Array

    is_discrete: ClassVar[bool] = True

    @cached_property
    def discounted_B(self) -> Array:
        """B·exp(−discount/2)."""
        return self.B * math.exp(-self.cost.discount / 2)

    @cached_property
    def discounted_D(self) -> Array:
        """F·exp(−discount/2) − I."""
        return discount_increment(self.D, self.cost.discount)

    def estimate_gain_resolution(self, value_norm: float) -> float:
        # However cheap the input, the gain is about that of dead-beat control, 1/‖B‖.
        dead_beat = 1 / (compute_frobenius_norm(self.B) or 1.0)
        return 1e-9 * min(self.gain_sensitivity * value_norm, dead_beat)

    @property
    def discount_margin(self) -> float:
        return math.expm1(min(self.cost.discount, 700)) / 2

    def compute_growth_rates(self, eigenvalues: Array) -> Array:
        """Return (|z|² − 1)/2 for the poles z = 1 + eigenvalues."""
        return eigenvalues.real + 0.5 * np.abs(eigenvalues) ** 2

    def convert_to_poles(self, eigenvalues: Array) -> Array:
        return 1 + eigenvalues

    def scale_states(self, scale: Array) -> Self:
        scaled = super().scale_states(scale)
        return replace(scaled, D=scale_system_matrix(self.D, scale))

    def select_members(self, indices: Array) -> Self:
        return replace(super().select_members(indices), D=self.D[indices])

    def compute_input_curvature(self, P: Array) -> Array:
        """Return H_uu = R + B'PB, with the discount."""
        B = self.discounted_B
        return self.cost.R + symmetrize_matrix(B.mT @ P @ B)

    def normalize_input_matrix(self, P: Array) -> Array:
        factor = np.linalg.cholesky(self.compute_input_curvature(P))
        return solve_linear_system(factor, self.discounted_B.mT).mT

    def compute_greedy_gain(self, P: Array) -> Array:
        """Return H_uu⁻¹H_ux = (R + B'PB)⁻¹(B'PF + N')."""
        cross = self._multiply_cross_term(P) + self.cost.N.mT
        return solve_linear_system(self.compute_input_curvature(P), cross)

    def compute_gain_change(self, P: Array, correction: Array) -> Array:
        B, K = self.discounted_B, self.compute_greedy_gain(P)
        cross = self._multiply_cross_term(correction) - B.mT @ correction @ B @ K
        return solve_linear_system(self.compute_input_curvature(P), cross)

    def refine_greedy_gain(self, K: Array, P: Array, correction: Array) -> Array:
        B, closed = self.discounted_B, self._close_loop_compensated(self.D, K)
        value = multiply_compensated(B.mT, P)
        moved, moved_low = multiply_pairs(value, closed)
        value = sum_compensated([value[0], moved], value[1] + moved_low)
        high, low = self._add_cost_gradient(value, K)
        change = B.mT @ correction
        gradient = high + (low + change + change @ (closed[0] + closed[1]))
        curvature = self.compute_input_curvature(P + correction)
        return K + solve_linear_system(curvature, gradient)

    def compute_closed_loop_matrix(self, A: Array, K: Array) -> Array:
        """Return D_K = (F − BK)·exp(−discount/2) − I."""
        return discount_increment(A, self.cost.discount) - self.discounted_B @ K

    def compute_lyapunov_residual(self, closed: Array, K: Array, P: Array) -> Array:
        """Return Ric_K(P) = D_K'P + PD_K + D_K'PD_K + Q_K, where `closed` is D_K."""
        moved = P @ closed
        half = moved + 0.5 * (closed.mT @ moved)
        return half + half.mT + self.cost.compute_state_weight(K)

    def compute_compensated_residual(self, A: Array, K: Array, P: Array) -> Array:
        closed = self._close_loop_compensated(A, K)
        high, low = multiply_compensated(P, closed[0])
        moved = high, low + P @ closed[1]
        square = multiply_pairs((closed[0].mT / 2, closed[1].mT / 2), moved)
        zero = np.zeros_like(K)
        gradient = self._add_cost_gradient((zero, zero), K / 2)
        feedback, feedback_low = multiply_compensated(K.mT, gradient[0])
        low = moved[1] + square[1] - feedback_low - K.mT @ gradient[1]
        half = sum_compensated([moved[0], square[0], -feedback], low)
        return self._complete_residual(*half)

    def convert_to_continuous(self) -> tuple[Array, Problem]:
        """Return A and a continuous problem with the same Riccati solution.

        This is the bilinear transform: the new state is w = (x + x⁺)/2, so that
        x⁺'Px⁺ − x'Px = 2w'P(x⁺ − x). It needs F to have no eigenvalue at −1.
        """
        n, m = self.B.shape[-2:]
        S = np.linalg.inv(np.eye(n) + self.discounted_D / 2)
        B = S @ self.discounted_B
        to_z = np.zeros((*B.shape[:-2], n + m, n + m)) + np.eye(n + m)
        to_z[..., :n, :n], to_z[..., :n, n:] = S, -B / 2
        W = symmetrize_matrix(to_z.mT @ self.cost.joint_weight @ to_z)
        return S @ self.discounted_D, Problem(B, Cost.from_joint_weight(W, n, 0.0))

    def _multiply_cross_term(self, X: Array) -> Array:
        """Return B'XF, with the discount."""
        product = self.discounted_B.mT @ X
        return product + product @ self.discounted_D

    def _close_loop_compensated(self, A: Array, K: Array) -> Pair:
        feedback, low = multiply_compensated(self.discounted_B, K)
        return sum_compensated(
            [discount_increment(A, self.cost.discount), -feedback], -low
        )


def discount_increment(D: Array, exponent: float) -> Array:
    """Return (I + D)·exp(−exponent/2) − I, without cancellation near I."""
    if not exponent:
        return D
    return D + math.expm1(-exponent / 2) * (D + np.eye(D.shape[-1]))
