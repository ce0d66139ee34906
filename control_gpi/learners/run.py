"""One run of the solver on a setup, from its start to its result."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..errors import FailureReason, LearningError
from ..evaluators.held_input import bound_measurement_error
from ..linalg.arrays import Array, set_read_only
from ..problems.metric import RelativeChangeMetric, create_default_value_matrix
from ..problems.model import Model
from ..problems.scaling import scale_system_matrix
from ..problems.specification import split_time
from ..results.history import History, Iterate
from ..results.linear import LearningResult
from ..solver.diagnostics import RunDiagnostics
from ..solver.driver import Outcome, run_iterations
from ..solver.gpi import (
    DEFAULT_MAXITER,
    GeneralizedPolicyIteration,
    create_initial_state,
    find_stabilizing_state,
)
from ..solver.horizon import Schedule
from ..solver.initialization import balance_evaluator
from ..solver.recorder import Recorder
from ..solver.step import SolverState
from .acceptance import verify_result
from .setup import LearningSetup

# A given window length converges linearly, at a rate that the user chose.
_MAXITER_WITH_T = 20_000


@dataclass(frozen=True, eq=False)
class RunOptions:
    """The validated keywords of a learner that steer the iteration."""

    k: float | None = None
    T: float | None = None
    P0: Array | None = None
    K0: Array | None = None
    rtol: float | None = None
    maxiter: int | None = None
    iterations: int | None = None
    observer: Callable[[Iterate], Any] | None = None


def solve_setup(setup: LearningSetup, options: RunOptions) -> LearningResult:
    """Run GPI and verify its gain. Raise unless it converged or was asked to stop."""
    gpi, state, scale = _initialize_run(setup, options)
    start_error = None
    if options.k == math.inf and options.P0 is None and options.K0 is None:
        try:
            state = find_stabilizing_state(gpi, state)
        except LearningError as error:
            start_error = error
    recorder = Recorder(state, scale, setup.value_offset, setup.specification.dt or 1.0)

    def record_state(state: SolverState) -> None:
        recorder.add_state(state, setup.evaluator.plant_time)
        if options.observer is not None:
            options.observer(_create_iterate(state, recorder, setup))

    if start_error:
        outcome = Outcome(state, start_error)
    else:
        outcome = run_iterations(gpi, state, options.iterations, record_state)
    failure = outcome.error or _check_final_state(gpi, outcome.state)
    result = _create_result(
        setup, gpi, outcome.state, scale, recorder, options, failure
    )
    result = verify_result(result, setup)
    is_diverged = (
        options.iterations is not None and result.reason is FailureReason.OVERFLOW
    )
    if result.converged or outcome.stop_requested or is_diverged:
        return result
    raise LearningError(result.message, result, reason=result.reason)


def _initialize_run(
    setup: LearningSetup, options: RunOptions
) -> tuple[GeneralizedPolicyIteration, SolverState, Array]:
    evaluator, P0, K0, T = setup.evaluator, options.P0, options.K0, options.T
    if T is not None and setup.problem.is_discrete:
        T = _count_window_samples(T, setup.specification.dt)
    # Measuring the plant would move a single trajectory off the user's start state.
    is_prescribed = not evaluator.can_reset and T and P0 is not None
    first_gain = np.zeros(setup.problem.B.T.shape) if K0 is None else K0
    balanced = balance_evaluator(
        evaluator, setup.problem, None if is_prescribed else first_gain
    )
    problem, scale = balanced.problem, balanced.scale
    default_P = create_default_value_matrix(problem, balanced.plant_norm)
    P = default_P if P0 is None else P0 * np.outer(scale, scale)
    K = problem.compute_greedy_gain(P) if K0 is None else K0 * scale
    gpi = GeneralizedPolicyIteration(
        evaluator,
        problem,
        Schedule(options.k, T),
        RelativeChangeMetric(problem, scale, default_P),
        RunDiagnostics(evaluator, balanced, setup.specification.gain_labels),
        options.maxiter or (DEFAULT_MAXITER if T is None else _MAXITER_WITH_T),
    )
    return (
        gpi,
        create_initial_state(P, K, options.rtol or evaluator.default_rtol),
        scale,
    )


def _count_window_samples(T: float, dt: float) -> int:
    count, fraction = split_time(T, dt)
    if fraction or not count:
        raise ct.ControlArgument(f"T={T:g} must be a whole multiple of dt={dt:g}.")
    return count


def _create_iterate(
    state: SolverState, recorder: Recorder, setup: LearningSetup
) -> Iterate:
    assert state.evaluation is not None
    horizon = state.evaluation.k * state.evaluation.T * (setup.specification.dt or 1.0)
    P, K = map(set_read_only, recorder.get_latest_iterate())
    return Iterate(
        state.iteration, P, K, state.change, horizon, state.termination.error
    )


def _check_final_state(
    gpi: GeneralizedPolicyIteration, state: SolverState
) -> LearningError | None:
    """Return why the last iterate is not the stabilizing solution, if it is not."""
    if not gpi.has_converged(state):
        return LearningError(
            f"It was stopped after {state.iteration} iterations, before it converged. "
            "Let it run on, or pass a larger rtol.",
            reason=FailureReason.STOPPED,
        )
    try:
        gpi.diagnostics.check_solution(state)
    except LearningError as error:
        return error
    return None


def _create_result(
    setup: LearningSetup,
    gpi: GeneralizedPolicyIteration,
    state: SolverState,
    scale: Array,
    recorder: Recorder,
    options: RunOptions,
    failure: LearningError | None,
) -> LearningResult:
    model, poles = setup.model, None
    # A failed run keeps its history even if the plant can no longer be measured.
    with contextlib.suppress(LearningError, ValueError), np.errstate(all="ignore"):
        eigenvalues = gpi.diagnostics.measure_final_loop(state.K)[1]
        poles = set_read_only(gpi.problem.convert_to_poles(eigenvalues))
        model = model or _reconstruct_model(setup, gpi, state.K, scale)
    P, K = map(set_read_only, recorder.get_latest_iterate())
    columns = {name: set_read_only(x) for name, x in recorder.get_columns().items()}
    error = state.termination.error
    success = f"Converged: the iteration's relative error is about {error:.0e}."
    return LearningResult(
        K=K,
        P=P,
        E=poles,
        iterations=state.iteration,
        reason=failure.reason if failure else None,
        message=str(failure) if failure else success,
        method=gpi.schedule.name + (f", T = {options.T:g}" if options.T else ""),
        history=History(**columns),
        specification=setup.specification,
        model=model,
        operating_point=setup.operating_point,
    )


def _reconstruct_model(
    setup: LearningSetup, gpi: GeneralizedPolicyIteration, K: Array, scale: Array
) -> Model:
    """Return the dynamics that the runs of a Plant imply, given its B."""
    loop, B = gpi.diagnostics.get_measured_loop(K), setup.problem.B
    A = loop.reconstruct_open_loop(gpi.problem.B)
    bound = np.full(A.shape, bound_measurement_error(loop.matrix, loop.error))
    A, bound = (scale_system_matrix(X, 1 / scale) for X in (A, bound))
    labels = setup.specification.state_labels, setup.specification.input_labels
    return Model(
        A, B, *labels, is_estimated=True, entry_error_bound=np.hstack([bound, 0 * B])
    )
