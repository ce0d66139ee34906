"""Many small LQR problems in one call."""

import math
from typing import Any

import control as ct
import numpy as np

from ..errors import FailureReason, LearningError
from ..evaluators.model_based import ModelBasedEvaluator, compute_window_stack
from ..linalg.arrays import Array, compute_frobenius_norms, get_diagonals, set_read_only
from ..problems import validation
from ..problems.diagnosis import is_nearly_marginal
from ..problems.metric import compute_default_value_level
from ..problems.scaling import compute_balancing_scales, scale_system_matrix
from ..problems.stack import ProblemStack, create_stacked_problem, find_valid_members
from ..results.batch import BatchResult
from ..solver.batch import BatchIteration, BatchState
from ..solver.driver import run_iterations
from .lqr import dlqr_gpi, lqr_gpi

# A stack of matrices with this many entries stays in the processor's cache.
_CHUNK_ENTRIES = 2**15
# On larger plants the arithmetic outweighs the calls, and single runs are faster.
_MAX_STACKED_STATES = 40
# A plant that needs more steps is left to a single run, which can diagnose it.
_MAX_ITERATIONS, _MAX_COMPENSATED_ITERATIONS = 60, 4


def lqr_gpi_batch(
    A: Any, B: Any, Q: Any, R: Any, N: Any = None, *, dt: float | None = None
) -> BatchResult:
    """Learn the LQR gains of many plants of one size, as for a gain schedule.

    The plants are iterated together, on windows that are computed from A in
    closed form. One that is hard goes on to `lqr_gpi`, so the accuracy and the
    checks are the same. A failed plant does not affect the others.

    Parameters
    ----------
    A, B : array_like
        The plants, of shapes (..., n, n) and (..., n, m).
    Q, R, N : array_like
        The weights, of shapes (..., n, n), (..., m, m) and (..., n, m). The
        leading axes of all five broadcast. A scalar Q or R is a multiple of the
        identity, and N is optional.
    dt : float or True, optional
        True if A and B are discrete, as for `dlqr_gpi`. A number is the period
        of a digital controller for continuous plants, as for `lqr_gpi`.

    Returns
    -------
    BatchResult
        It unpacks as stacked ``K, P, E``.

    Examples
    --------
    >>> import numpy as np
    >>> import control_gpi as gpi
    >>> Q = np.array([1.0, 4.0, 9.0]).reshape(-1, 1, 1)
    >>> K, P, E = gpi.lqr_gpi_batch([[0]], [[1]], Q, 1)
    >>> K.ravel().round(6)
    array([1., 2., 3.])
    """
    if dt is not True:
        dt = validation.validate_positive_number(dt or 0, "dt", allow_zero=True)
    stack = ProblemStack.from_arguments(A, B, Q, R, N)
    count, (n, m) = math.prod(stack.shape), stack.matrices[1].shape[-2:]
    K, P = np.full((count, m, n), np.nan), np.full((count, n, n), np.nan)
    E, reasons = np.full((count, n), complex(np.nan)), np.full(count, None)
    chunk_size, messages = _CHUNK_ENTRIES // max(n, m) ** 2 + 1, {}
    for start in range(0, count if n <= _MAX_STACKED_STATES else 0, chunk_size):
        indices = np.arange(start, min(start + chunk_size, count))
        with np.errstate(all="ignore"):
            indices = indices[find_valid_members(*stack.get_members(indices))]
            _fill_solutions(stack, indices, dt, (K, P, E))
    for index in map(int, np.flatnonzero(np.isnan(E[:, 0]))):
        members = stack.get_members(index)
        try:
            K[index], P[index], E[index] = (
                dlqr_gpi(*members) if dt is True else lqr_gpi(*members, dt=dt)
            )
        except (LearningError, ValueError, ct.ControlArgument) as error:
            reasons[index] = getattr(error, "reason", FailureReason.INVALID_PROBLEM)
            messages[index] = str(error)
    arrays = K, P, E, ~np.isnan(E[:, 0]), reasons
    K, P, E, converged, reasons = (
        set_read_only(X.reshape(stack.shape + X.shape[1:])) for X in arrays
    )
    return BatchResult(K, P, E, converged, reasons, messages, dt)


def _fill_solutions(
    stack: ProblemStack, indices: Array, dt: float, outputs: tuple[Array, ...]
) -> None:
    """Write K, P and E of the plants that the stacked iteration solves."""
    if not len(indices):
        return
    try:
        solved, *solutions = _solve_stack(stack.get_members(indices), dt)
    except np.linalg.LinAlgError, OverflowError:
        # numpy raises for a whole stack, so bisect to isolate the singular member.
        for half in np.array_split(indices, 2) if len(indices) > 1 else ():
            _fill_solutions(stack, half, dt, outputs)
        return
    for output, solution in zip(outputs, solutions, strict=True):
        output[indices[solved]] = solution


def _solve_stack(matrices: list[Array], dt: float) -> tuple[Array, ...]:
    """Return the indices of the clearly solved plants, and their K, P and E."""
    A, problem = create_stacked_problem(matrices, dt)
    scale = compute_balancing_scales(A, problem)
    A, problem = scale_system_matrix(A, scale), problem.scale_states(scale)
    norms, rtol = compute_frobenius_norms(A), ModelBasedEvaluator.default_rtol
    g, q = (
        (problem.normalized_B**2).sum(axis=2).max(axis=1),
        get_diagonals(problem.cost.Q).max(axis=1),
    )
    level = compute_default_value_level(g, q, norms)
    state = BatchState.from_value(
        problem, np.multiply.outer(level, np.eye(A.shape[-1]))
    )

    def evaluate_windows(indices: Array, *arguments: Any) -> tuple[Array, Array, Array]:
        return compute_window_stack(A[indices], *arguments)

    iteration = BatchIteration(evaluate_windows, problem, scale, _MAX_ITERATIONS)
    state = run_iterations(iteration, state).state.restart_converged()
    iteration = BatchIteration(
        evaluate_windows, problem, scale, _MAX_COMPENSATED_ITERATIONS, rtol
    )
    state = run_iterations(iteration, state).state

    solved = np.flatnonzero(state.has_converged)
    eigenvalues = np.linalg.eigvals(A[solved] - problem.B[solved] @ state.K[solved])
    is_clear = ~is_nearly_marginal(eigenvalues, problem, norms[solved], rtol)
    solved, poles = solved[is_clear], problem.convert_to_poles(eigenvalues[is_clear])
    row = scale[solved, None, :]
    return solved, state.K[solved] / row, state.P[solved] / row / row.mT, poles
