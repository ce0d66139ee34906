"""Riccati and Lyapunov solutions by slycot, balanced and iteratively refined."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import FailureReason, UnsolvableProblemError
from ..linalg.arrays import EPS, Array, compute_frobenius_norm, is_positive_definite
from ..linalg.exponential import estimate_spectral_norm
from ..linalg.threads import limit_blas_threads
from ..problems import diagnosis
from ..problems.cost import Cost
from ..problems.design import Design
from ..problems.metric import RelativeChangeMetric, create_default_value_matrix
from ..problems.problem import Problem
from ..problems.scaling import balance_problem
from .slicot import LyapunovSolver, generate_riccati_candidates

_MAX_NEWTON_STEPS = 100
_MAX_REFINEMENT_STEPS = 3
_TOLERANCE = 1e-10


class Solution(NamedTuple):
    """The optimal gain K, the Riccati solution P and the closed-loop poles E."""

    K: Array
    P: Array
    E: Array


@limit_blas_threads()
def solve_optimum(design: Design, labels: Sequence[str]) -> Solution:
    """Return the optimum. With a discount, its poles may be unstable."""
    A, problem, scale = balance_problem(design.A, design.problem)
    norm = estimate_spectral_norm(A)
    metric = RelativeChangeMetric(
        problem, scale, create_default_value_matrix(problem, norm)
    )
    with np.errstate(all="ignore"):
        candidates = generate_riccati_candidates(A, problem)
        refined = (_refine_solution(A, problem, P, metric) for P in candidates)
        solution = next(filter(None, refined), None)
    if solution is None:
        diagnosis.check_solvability(A, problem, labels, diagnosis.LOOSE_RANK_TOLERANCE)
        raise UnsolvableProblemError(
            "No stabilizing solution was found: the problem is too ill-conditioned for "
            "slycot. Try lqr_gpi, add actuators, or reduce the model.",
            reason=FailureReason.STALLED,
        )
    K, P, eigenvalues = solution
    if problem.is_discrete:
        eigenvalues = np.linalg.eigvals(A - problem.B @ K).astype(complex)
    else:
        eigenvalues = eigenvalues + problem.cost.discount / 2
    if diagnosis.is_nearly_marginal(eigenvalues, problem, norm, _TOLERANCE):
        diagnosis.check_solvability(A, problem, labels, diagnosis.STRICT_RANK_TOLERANCE)
    P = P / np.outer(scale, scale) + design.value_offset
    return Solution(K / scale, P, problem.convert_to_poles(eigenvalues))


@limit_blas_threads()
def compute_cost_matrix(
    design: Design, K: Array, weight: Array | None = None
) -> Array | None:
    """Return the cost matrix of K, or None if the discounted loop is not stable.

    A `weight` on the state replaces the running cost.
    """
    A, problem, scale = balance_problem(design.A, design.problem)
    K, squares = K * scale, np.outer(scale, scale)
    closed = problem.compute_closed_loop_matrix(A, K)
    solver = LyapunovSolver(closed, problem.is_discrete)
    P = solver.solve(
        problem.cost.compute_state_weight(K) if weight is None else weight * squares
    )
    if P is None or not _confirm_stability(A, problem, K, solver):
        return None
    if weight is not None:
        return P / squares
    for _ in range(_MAX_REFINEMENT_STEPS):
        correction = solver.solve(problem.compute_compensated_residual(A, K, P))
        if correction is None:
            return None
        P = P + correction
        if compute_frobenius_norm(correction) <= _TOLERANCE * compute_frobenius_norm(P):
            break
    return P / squares + design.value_offset


def _confirm_stability(
    A: Array, problem: Problem, K: Array, solver: LyapunovSolver
) -> bool:
    """Tell whether the loop is stable by more than the rounding of its poles.

    slycot does not flag poles that are on the boundary up to rounding. Near it, a
    positive definite Y must satisfy A_K'Y + YA_K = −I to within a half.
    """
    if solver.poles is None or not solver.is_stable:
        return False
    terms = compute_frobenius_norm(A) + compute_frobenius_norm(problem.B @ K)
    if solver.poles.real.max() < -(EPS**0.25) * max(terms, np.abs(solver.poles).max()):
        return True
    cost, Y, residual = problem.cost, np.zeros_like(A), np.eye(len(A))
    unit = replace(problem, cost=Cost(residual, 0 * cost.R, 0 * cost.N, cost.discount))
    for _ in range(_MAX_REFINEMENT_STEPS):
        if (correction := solver.solve(residual)) is None:
            return False
        Y = Y + correction
        residual = unit.compute_compensated_residual(A, K, Y)
        if compute_frobenius_norm(residual) < 0.5:
            return is_positive_definite(Y)
    return False


def _refine_solution(
    A: Array, problem: Problem, P: Array, metric: RelativeChangeMetric
) -> Solution | None:
    """Take Newton steps until they vanish; None if they lose stability or stall."""
    try:
        K = problem.compute_greedy_gain(P)
        for _ in range(_MAX_NEWTON_STEPS):
            if not np.isfinite(K).all():
                return None
            closed = problem.compute_closed_loop_matrix(A, K)
            solver = LyapunovSolver(closed, problem.is_discrete)
            correction = solver.solve(problem.compute_compensated_residual(A, K, P))
            if correction is None or solver.poles is None or not solver.is_stable:
                return None
            next_K, P = problem.refine_greedy_gain(K, P, correction), P + correction
            K, change = next_K, metric(correction, next_K - K, P, next_K)
            if change <= _TOLERANCE:
                return Solution(K, P, solver.poles)
    except np.linalg.LinAlgError:
        pass  # A singular R + B'PB means that the candidate is indefinite.
    return None
