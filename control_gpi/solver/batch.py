"""Automatic GPI on a stack of problems at once. It sees windows only.

The kernels and the horizon rule are those of a single run, with a mask in place of
each branch. It accepts the plants that converge quickly, and diagnoses none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..linalg.arrays import Array, compute_frobenius_norms
from ..linalg.doubling import double_stack
from ..problems.problem import Problem
from .horizon import compute_max_gain_change
from .step import COMPENSATION_THRESHOLD
from .termination import estimate_newton_error

# Maps (indices, their problems, K, P, is_stabilizing, use_compensated_residual) to the
# windows D and M, of shape (count, n, n), and their lengths T.
type StackEvaluator = Callable[
    [Array, Problem, Array, Array, Array, bool], tuple[Array, Array, Array]
]

# Newton's method corrects a truncated sum, so the doubling stops at the square of the
# previous step, within these bounds.
_MIN_TOLERANCE, _MAX_TOLERANCE = 1e-7, 1e-2


@dataclass(frozen=True, eq=False)
class BatchState:
    """The iterates of a stack in balanced units. Each field has a row per plant."""

    P: Array
    K: Array
    change: Array
    is_stabilizing: Array
    is_active: Array
    """Whether the plant is still being iterated."""
    has_converged: Array
    iteration: int = 0

    @classmethod
    def from_value(cls, problem: Problem, P: Array) -> BatchState:
        """Return the state before the first step."""
        unset, change = np.zeros(len(P), bool), np.full(len(P), np.inf)
        return cls(P, problem.compute_greedy_gain(P), change, unset, ~unset, unset)

    def restart_converged(self) -> BatchState:
        """Return a state in which only the converged plants are iterated further."""
        is_active = self.has_converged
        return replace(
            self, is_active=is_active, has_converged=is_active & False, iteration=0
        )


@dataclass(frozen=True, eq=False)
class BatchIteration:
    """Iterates to COMPENSATION_THRESHOLD or, given rtol, on compensated residuals."""

    evaluate_windows: StackEvaluator
    problem: Problem
    scale: Array
    maxiter: int
    rtol: float | None = None

    def take_step(self, state: BatchState) -> BatchState:
        """Step the active plants."""
        indices = np.flatnonzero(state.is_active)
        problem = (
            self.problem
            if state.is_active.all()
            else self.problem.select_members(indices)
        )
        P, K, previous_change = (
            state.P[indices],
            state.K[indices],
            state.change[indices],
        )
        correction, is_newton_step = self._evaluate_policies(
            state, indices, problem, K, P
        )
        next_P = P + correction
        if self.rtol is None:
            next_K = problem.compute_greedy_gain(next_P)
        else:
            next_K = problem.refine_greedy_gain(K, P, correction)
        # The gain is judged in the user's units as well as in the balanced ones.
        scale, norms = self.scale[indices, None, :], compute_frobenius_norms
        pairs = (
            (correction, next_P),
            (next_K - K, next_K),
            ((next_K - K) / scale, next_K / scale),
        )
        change = np.max([norms(step) / norms(value) for step, value in pairs], axis=0)
        if self.rtol is None:
            is_done = change < COMPENSATION_THRESHOLD
        else:
            is_done = (change == 0) | (
                estimate_newton_error(change, previous_change) <= self.rtol
            )
        is_done &= is_newton_step
        updates = (
            next_P,
            next_K,
            change,
            is_newton_step,
            ~is_done & np.isfinite(change),
            is_done,
        )
        fields: dict[str, Any] = {"iteration": state.iteration + 1}
        for name, update in zip(vars(state), updates, strict=False):
            fields[name] = getattr(state, name).copy()
            fields[name][indices] = update
        return BatchState(**fields)

    def has_converged(self, state: BatchState) -> bool:
        """Tell whether no plant is left to iterate."""
        return state.iteration >= self.maxiter or not state.is_active.any()

    def check_progress(self, state: BatchState) -> None:
        """Do nothing: the failure of one plant must not end the others."""

    def _evaluate_policies(
        self, state: BatchState, indices: Array, problem: Problem, K: Array, P: Array
    ) -> tuple[Array, Array]:
        """Return the corrections of P, and whether their horizons were infinite."""
        is_stabilizing = state.is_stabilizing[indices]
        D, M, T = self.evaluate_windows(
            indices, problem, K, P, is_stabilizing, self.rtol is not None
        )
        tolerance = np.clip(state.change[indices] ** 2, _MIN_TOLERANCE, _MAX_TOLERANCE)
        if is_stabilizing.all():
            return double_stack(
                D, M, tolerance, lambda rows, M, count: is_stabilizing[rows]
            )
        B, max_gain_change = (
            problem.normalize_input_matrix(P),
            compute_max_gain_change(problem, K),
        )

        def accept_step(rows: Array, M: Array, count: int) -> Array:
            inputs = B[rows]
            gain_change = M @ inputs
            pole_change = np.abs(np.einsum("kij,kij->k", inputs, gain_change))
            return (
                is_stabilizing[rows]
                | (compute_frobenius_norms(gain_change) ** 2 <= max_gain_change[rows])
                | (pole_change * float(count) * T[rows] <= 1)
            )

        return double_stack(D, M, tolerance, accept_step)
