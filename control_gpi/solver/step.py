"""One step of integral GPI, the paper's (14) and (15). It sees windows only.

Lee, Chun, Park and Choi, "On generalized policy iteration for continuous-time linear
systems", CDC-ECC 2011. At an infinite horizon it is Newton's method: Kleinman's
(1968) in continuous time and Hewer's (1971) in discrete time.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import EPS, Array, compute_frobenius_norm
from ..problems.metric import RelativeChangeMetric
from ..problems.problem import Problem
from .horizon import Schedule
from .termination import TerminationCriterion
from .window import Evaluation, Evaluator, Window, WindowRequest

# Once corrections are this small, ordinary rounding could hide the error.
COMPENSATION_THRESHOLD = 1e-4
_STEP_LENGTHS = np.exp2(np.arange(-16, 10) / 16)


@dataclass(slots=True)
class SolverState:
    """An iterate in balanced units, and the step that led to it."""

    P: Array
    K: Array
    initial_P: Array
    termination: TerminationCriterion
    iteration: int = 0
    window: Window | None = None
    evaluation: Evaluation | None = None
    change: float = math.inf
    """The relative change of P or K, whichever is larger."""
    use_compensated_residual: bool = False
    allow_inexact_steps: bool = True


def take_gpi_step(
    state: SolverState,
    evaluator: Evaluator,
    problem: Problem,
    schedule: Schedule,
    metric: RelativeChangeMetric,
) -> SolverState:
    """Evaluate the gain over the schedule's horizon, and improve it."""
    P, K, allow_inexact = state.P, state.K, state.allow_inexact_steps
    request = WindowRequest(
        K,
        P,
        schedule.T,
        state.use_compensated_residual,
        schedule.has_free_horizon,
        allow_inexact and schedule.k is None,
        state.evaluation,
        state.change,
    )
    window = evaluator.compute_window(problem, request)
    evaluation = schedule.evaluate_policy(problem, request, window, state.iteration)
    backups, is_newton_step = evaluation.backups, evaluation.has_converged

    correction = backups.get_correction()
    if is_newton_step and window.tolerance > EPS and state.iteration:
        step_length = _search_step_length(window, correction, problem)
        correction *= step_length
        evaluation.accuracy = max(evaluation.accuracy, min(abs(step_length - 1), 1.0))
    is_approximate = evaluation.accuracy > max(EPS, window.error)
    if is_approximate and allow_inexact and _has_negative_diagonal(P + correction):
        # Inexact steps have made P indefinite, so restart with exact ones.
        allow_inexact, correction = False, state.initial_P - P
    next_P = P + correction
    if state.use_compensated_residual:
        next_K = problem.refine_greedy_gain(K, P, correction)
    else:
        next_K = problem.compute_greedy_gain(next_P)
    change = metric(correction, next_K - K, next_P, next_K)

    # A small step shows a small error only if its horizon was infinite. The same
    # window gives the step that an infinite horizon would have taken.
    distance = change if is_newton_step else math.inf
    is_small = change <= state.termination.rtol
    if is_small and not is_newton_step and backups.iterate_until_converged(EPS):
        P_change = backups.get_correction()
        K_change = problem.compute_gain_change(P, P_change)
        distance = max(change, metric(P_change, K_change, next_P, next_K))

    is_slowing = is_newton_step and 0.7 * state.change < change < 0.1
    return SolverState(
        next_P,
        next_K,
        state.initial_P,
        state.termination.add_step(
            change, distance, float(next_P.trace()), is_newton_step, window.error
        ),
        state.iteration + 1,
        window,
        evaluation,
        change,
        state.use_compensated_residual or is_slowing or change < COMPENSATION_THRESHOLD,
        allow_inexact,
    )


def _search_step_length(window: Window, correction: Array, problem: Problem) -> float:
    """Return the t that minimizes the Bellman error of this window at P + t·correction.

    After a Newton step X, Ric(P + tX) = (1 − t)Ric(P) − t²XGX, and every t up to 2
    keeps stability (Benner and Byers, "An exact line search method for solving
    generalized continuous-time algebraic Riccati equations", IEEE TAC 43, 1998).
    """
    factor = (correction @ problem.normalized_B).astype(window.D.dtype)
    factor += 0.5 * (window.D.T @ factor)
    residual_norm = compute_frobenius_norm(window.M)
    if not residual_norm:
        return 1.0
    factor *= math.sqrt(window.T / residual_norm)
    cross = float(np.vdot(factor, window.M @ factor)) / residual_norm
    square, t = compute_frobenius_norm(factor.T @ factor) ** 2, _STEP_LENGTHS
    return float(t[np.argmin((1 - t) * (1 - t - 2 * cross * t * t) + square * t**4)])


def _has_negative_diagonal(P: Array) -> bool:
    diagonal = P.diagonal().tolist()
    return min(diagonal) < -1e-3 * max(diagonal)
