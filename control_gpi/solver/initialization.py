"""The units and the first value matrix of a run."""

from dataclasses import dataclass

from ..linalg.arrays import Array
from ..linalg.exponential import estimate_spectral_norm
from ..problems.problem import Problem
from ..problems.scaling import compute_balancing_scale, scale_system_matrix
from .window import Evaluator, LoopMeasurement


@dataclass(frozen=True, eq=False)
class BalancedProblem:
    """A problem in the states x / scale, with what was measured to choose them."""

    problem: Problem
    scale: Array
    initial_loop: LoopMeasurement | None
    plant_norm: float
    """An estimate of ‖A‖; 0 if the plant was not measured."""


def balance_evaluator(
    evaluator: Evaluator, problem: Problem, K: Array | None
) -> BalancedProblem:
    """Measure the plant under K, unless that is None, and set the evaluator's units."""
    loop = None if K is None else evaluator.measure_loop(K)
    A = loop.reconstruct_open_loop(problem.B) if loop else 0 * problem.cost.Q
    scale = compute_balancing_scale(A, problem)
    evaluator.set_state_scale(scale)
    if loop:
        matrix = scale_system_matrix(loop.matrix, scale)
        loop = LoopMeasurement(loop.K * scale, matrix, loop.error)
    norm = estimate_spectral_norm(scale_system_matrix(A, scale))
    return BalancedProblem(problem.scale_states(scale), scale, loop, norm)
