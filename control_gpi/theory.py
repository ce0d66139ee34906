"""The operators and equivalent forms of Lee, Chun, Park and Choi (2011).

They read the model, so they are for study and for tests; no learner calls them.
Equation numbers are the paper's.
"""

import math
from typing import Any

import control as ct
import numpy as np

from .linalg import exponential
from .linalg.arrays import Array, symmetrize_matrix
from .linalg.windows import compute_exact_window
from .problems import validation
from .problems.arguments import split_call
from .problems.cost import Cost
from .problems.model import Model
from .problems.problem import Problem
from .reference.slicot import LyapunovSolver
from .reports.phi import compute_phi

__all__ = ["Operators", "phi"]


def phi(A: Any, horizon: float) -> float:
    """Return Φ = ∫ ‖exp(Aτ)‖² dτ from 0 to the horizon, equation (29).

    Parameters
    ----------
    A : array_like
        The closed-loop matrix.
    horizon : float
        γ = kT. It may be infinite.

    Returns
    -------
    float
        Φ, which is inf for an infinite horizon unless A is stable.

    Examples
    --------
    >>> from control_gpi import theory
    >>> round(theory.phi([[-2.0]], float("inf")), 6)
    0.25
    """
    A = np.atleast_2d(validation.validate_real_array(A, "A"))
    A = validation.validate_matrix(A, "A", len(A), len(A))
    if _validate_horizon(horizon) == math.inf and np.linalg.eigvals(A).real.max() >= 0:
        return math.inf
    return float(compute_phi(A, horizon)[0])


class Operators:
    """The paper's operators for one LQR problem.

    Below, A_K = A − BK, less half the discount on its diagonal. A horizon
    γ = kT may be infinite if A_K is stable.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `control.lqr`.
    N, discount : optional
        As for `~control_gpi.lqr_gpi`.

    Examples
    --------
    >>> from control_gpi import theory
    >>> operators = theory.Operators(-0.1, 1, 0.5, 1)
    >>> P = operators.step(0, 10)
    >>> operators.riccati(P).round(3), operators.residual_after_step(0, 10).round(3)
    (array([[-4.605]]), array([[-4.605]]))
    """

    def __init__(
        self, *args: Any, N: Any = None, discount: float | None = None
    ) -> None:
        model, Q, R, N = split_call(args, N)
        if not isinstance(model, Model) or model.dt:
            raise ct.ControlArgument(
                "The paper's operators need A and B, or a continuous-time StateSpace."
            )
        cost = Cost.from_arguments(Q, R, N, discount, *model.B.shape)
        self._A, self._problem = model.A, Problem(model.B, cost)

    def greedy(self, P: Any) -> Array:
        """Return the improved gain R⁻¹(B'P + N'), equation (15)."""
        return self._problem.compute_greedy_gain(self._validate_value(P))

    def closed_loop(self, K: Any) -> Array:
        """Return A_K."""
        return self._problem.compute_closed_loop_matrix(self._A, self._validate_gain(K))

    def lyapunov(self, K: Any, P: Any) -> Array:
        """Return Ric_K(P) = A_K'P + PA_K + Q_K, where Q_K is the running cost."""
        return self._problem.compute_compensated_residual(
            self._A, self._validate_gain(K), self._validate_value(P)
        )

    def riccati(self, P: Any) -> Array:
        """Return Ric(P), which is Ric_K(P) for the greedy K, equation (12)."""
        return self.lyapunov(self.greedy(P), P)

    def dp(self, K: Any, P: Any, T: float, k: int = 1) -> Array:
        """Apply the DP operator (7) to x'Px k times, one window of length T each."""
        T, P = validation.validate_positive_number(T, "T"), self._validate_value(P)
        cost = self._integrate_weight(
            K, self._problem.cost.compute_state_weight(self._validate_gain(K)), T
        )
        F = self._compute_transition(K, T)
        for _ in range(validation.validate_count(k, "k")):
            P = symmetrize_matrix(cost + F.T @ P @ F)
        return P

    def residual_after_backups(self, K: Any, P: Any, horizon: float) -> Array:
        """Return Ric_K after backups over the horizon, by equation (20)."""
        F = self._compute_transition(K, horizon)
        return symmetrize_matrix(F.T @ self.lyapunov(K, P) @ F)

    def backups(self, K: Any, P: Any, horizon: float) -> Array:
        """Return P after backups over the horizon, by the integral (21)."""
        return self._validate_value(P) + self._integrate_weight(
            K, self.lyapunov(K, P), horizon
        )

    def newton_backups(self, K: Any, P: Any, horizon: float) -> Array:
        """Return the same by the Newton form (22). No two poles of A_K may sum to 0."""
        removed = self.lyapunov(K, P) - self.residual_after_backups(K, P, horizon)
        change = _solve_lyapunov(self.closed_loop(K), removed)
        return self._validate_value(P) + change

    def M(self, P: Any, horizon: float) -> Array:
        """Return the update of one GPI step, equation (30)."""
        return self._integrate_weight(self.greedy(P), self.riccati(P), horizon)

    def phi(self, P: Any, horizon: float) -> float:
        """Return Φ for the greedy gain of P, equation (29)."""
        return phi(self.closed_loop(self.greedy(P)), horizon)

    def residual_after_step(self, P: Any, horizon: float) -> Array:
        """Return Ric after one GPI step, by equation (31)."""
        gain_change = self.M(P, horizon) @ self._problem.normalized_B
        return (
            self.residual_after_backups(self.greedy(P), P, horizon)
            - gain_change @ gain_change.T
        )

    def step(self, P: Any, horizon: float) -> Array:
        """Return P after one GPI step, by the integral (32)."""
        return self.backups(self.greedy(P), P, horizon)

    def newton_step(self, P: Any, horizon: float) -> Array:
        """Return the same by the Newton form (33); for γ = ∞ it is Kleinman's step."""
        return self.newton_backups(self.greedy(P), P, horizon)

    def _validate_value(self, P: Any) -> Array:
        return validation.validate_symmetric_matrix(P, "P", len(self._A), "state")

    def _validate_gain(self, K: Any) -> Array:
        return validation.validate_matrix(K, "K", *self._problem.B.T.shape)

    def _compute_transition(self, K: Any, horizon: float) -> Array:
        closed = self.closed_loop(K)
        if _validate_horizon(horizon) < math.inf:
            return np.eye(len(closed)) + exponential.compute_expm1(closed, horizon)
        if np.linalg.eigvals(closed).real.max() >= 0:
            raise ValueError("An infinite horizon needs a stabilizing gain.")
        return np.zeros_like(closed)

    def _integrate_weight(self, K: Any, X: Array, horizon: float) -> Array:
        closed = self.closed_loop(K)
        if _validate_horizon(horizon) == math.inf:
            self._compute_transition(K, horizon)
            return _solve_lyapunov(closed, X)
        norm = exponential.estimate_spectral_norm(closed)
        return symmetrize_matrix(compute_exact_window(closed, X, horizon, norm)[1])


def _solve_lyapunov(closed: Array, weight: Array) -> Array:
    solver = LyapunovSolver(closed)
    X, poles = solver.solve(weight), solver.poles
    if (
        X is not None
        and poles is not None
        and np.abs(poles[:, None] + poles).min() > 1e-14 * np.abs(poles).max()
    ):
        return X
    raise ValueError(
        "The Newton form does not exist: two poles of A - BK sum to zero. Use the "
        "integral form."
    )


def _validate_horizon(horizon: float) -> float:
    return (
        horizon
        if horizon == math.inf
        else validation.validate_positive_number(horizon, "horizon")
    )
