"""Windows computed in closed form from a given or identified A.

No trajectory is integrated. The windows are those of the n unit initial states.
"""

import math

import numpy as np

from ..linalg.arrays import (
    EPS,
    SMALL_ORDER,
    Array,
    compute_frobenius_norm,
    compute_frobenius_norms,
    is_positive_definite,
    replace_zero_scales,
)
from ..linalg.exponential import MAX_SERIES_NORM, estimate_spectral_norm
from ..linalg.windows import (
    compute_cayley_window,
    compute_exact_window,
    get_cayley_norm,
    repeat_window,
    select_cayley_step,
)
from ..problems.problem import Problem
from ..problems.scaling import scale_system_matrix
from ..solver.window import LoopMeasurement, Window, WindowRequest

# Inexact Newton steps (Dembo, Eisenstat and Steihaug, SIAM J. Numer. Anal. 19, 1982),
# in float32 where that is safe, make large problems 1.5 to 2.2 times faster. On fewer
# states the calls cost more than the arithmetic, so every step is exact.
_MIN_INEXACT_STATES = SMALL_ORDER // 2
_MIN_INEXACT_TOLERANCE, _MAX_INEXACT_TOLERANCE = 1e-4, 3e-2
# The most by which a loop may amplify errors of P, for inexact steps and for float32.
_MAX_INEXACT_SENSITIVITY, _MAX_FLOAT32_SENSITIVITY = 1e10, 1e7
_FLOAT32_MARGIN = 1e-5


class ModelBasedEvaluator:
    """Reads the continuous-time A, and returns exact or Cayley windows."""

    default_rtol = 1e-10
    is_measured, can_reset = False, True

    def __init__(self, A: Array, B: Array, data_duration: float | None = None) -> None:
        """`data_duration` is the length of the data that A and B were fitted to."""
        self._A, self._B = A, B
        self._data_duration, self._window_time = data_duration, 0.0

    @property
    def plant_time(self) -> float:
        return self._data_duration or self._window_time

    def set_state_scale(self, scale: Array) -> None:
        self._A, self._B = scale_system_matrix(self._A, scale), self._B / scale[:, None]

    def measure_loop(self, K: Array, relative_length: float = 1.0) -> LoopMeasurement:
        return LoopMeasurement(K, self._A - self._B @ K)

    def compute_window(self, problem: Problem, request: WindowRequest) -> Window:
        closed, residual = _close_loop(
            self._A, problem, request.K, request.P, request.use_compensated_residual
        )
        max_cayley_step, tolerance, use_float32 = _select_accuracy(problem, request)
        if use_float32:
            closed, residual = closed.astype(np.float32), residual.astype(np.float32)
        norm = estimate_spectral_norm(closed)
        T = min(problem.cost_time_scale, MAX_SERIES_NORM / norm if norm else math.inf)
        T = request.T or (T if math.inf > T else 1.0)
        is_cayley_step = bool(max_cayley_step > T and norm)
        if is_cayley_step:
            T = min(max_cayley_step, select_cayley_step(closed, norm))
            D, M = compute_cayley_window(closed, residual, T)
        else:
            D, M = compute_exact_window(closed, residual, T, norm, tolerance)
        self._window_time += len(D) * T
        return Window(D, M, T, len(D), 1.0, 0.0, tolerance, is_cayley_step)


class DiscreteModelEvaluator(ModelBasedEvaluator):
    """Closes a held-input window with the gain. Its A is F − I, and T is in samples.

    That window comes from a model in closed form, or from runs of a Plant.
    """

    def __init__(
        self, A: Array, B: Array, period: float, data_duration: float | None = None
    ) -> None:
        super().__init__(A, B, data_duration)
        self._period = period

    def compute_window(self, problem: Problem, request: WindowRequest) -> Window:
        sample_count = round(request.T or 1)
        D, M = repeat_window(
            *_close_loop(
                self._A, problem, request.K, request.P, request.use_compensated_residual
            ),
            sample_count,
        )
        self._window_time += len(D) * sample_count * self._period
        return Window(D, M, sample_count, len(D))


def compute_window_stack(
    A: Array,
    problem: Problem,
    K: Array,
    P: Array,
    is_stabilizing: Array,
    use_compensated_residual: bool,
) -> tuple[Array, Array, Array]:
    """Return D, M and T for a stack of problems: a Cayley step, or one sample."""
    closed, residual = _close_loop(A, problem, K, P, use_compensated_residual)
    if problem.is_discrete:
        return closed, residual, np.ones(len(A))
    # An unstable pole must stay clear of the transform's singularity at 2/T. For a
    # stable loop, a pole of typical size is mapped near 0.
    scaled_step = np.where(is_stabilizing, get_cayley_norm(A.shape[-1]), 1.0)
    T = scaled_step / replace_zero_scales(compute_frobenius_norms(closed))
    return *compute_cayley_window(closed, residual, T[:, None, None]), T


def _close_loop(
    A: Array, problem: Problem, K: Array, P: Array, use_compensated_residual: bool
) -> tuple[Array, Array]:
    """Return A_K and Ric_K(P)."""
    closed = problem.compute_closed_loop_matrix(A, K)
    if use_compensated_residual:
        return closed, problem.compute_compensated_residual(A, K, P)
    return closed, problem.compute_lyapunov_residual(closed, K, P)


def _select_accuracy(
    problem: Problem, request: WindowRequest
) -> tuple[float, float, bool]:
    """Return the longest Cayley step, the tolerance, and whether to use float32."""
    previous, P = request.previous, request.P
    if not request.has_free_horizon:
        return 0.0, EPS, False
    duration = previous.duration if previous else 0.0
    is_stabilizing = previous is not None and previous.has_converged
    if not request.allow_inexact_step or len(P) < _MIN_INEXACT_STATES:
        return duration / 8 * is_stabilizing, EPS, False
    # Newton's method corrects an inexact step, unless the loop is so sensitive to P
    # that the step could destabilize it.
    value, g = compute_frobenius_norm(P), problem.max_input_weight
    sensitivity = g * value * duration
    if not sensitivity < _MAX_INEXACT_SENSITIVITY:
        return duration / 8, EPS, False
    tolerance = max(request.previous_change**2, _MIN_INEXACT_TOLERANCE)
    use_float32 = (
        len(P) >= SMALL_ORDER
        and sensitivity < _MAX_FLOAT32_SENSITIVITY
        and all(1e-9 < x < 1e9 for x in (value, g, duration or 1))
        # Until a gain stabilizes, P diverges to −∞ if rounding makes it indefinite.
        and (
            previous is None
            or is_stabilizing
            or is_positive_definite(P - _FLOAT32_MARGIN * value * np.eye(len(P)))
        )
    )
    return duration / 8, min(tolerance, _MAX_INEXACT_TOLERANCE), use_float32
