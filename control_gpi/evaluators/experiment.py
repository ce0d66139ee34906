"""The paper's experiment: one trajectory, scalar costs and least squares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.interpolate import make_interp_spline

from ..errors import FailureReason, LearningError
from ..linalg.arrays import (
    EPS,
    TINY,
    Array,
    compute_frobenius_norm,
    replace_zero_scales,
)
from ..problems import validation
from ..problems.cost import Cost
from ..solver.window import StateTransition
from .black_box import BlackBoxEvaluator, WindowBatch, WindowCost
from .measurement import get_clenshaw_curtis_rule
from .plant import Plant, Policy

MAX_STATES = 50
MAX_SAMPLES_PER_WINDOW = 10_000
# Past this, rounding alone puts a visible error into P.
_MAX_CONDITION = 1e12
_ROUNDING = 100 * EPS
_MIN_SAMPLES = 8
_EXPLORATION_STEPS = 4


@dataclass(frozen=True, eq=False)
class Experiment:
    """How to run a plant along one trajectory, as in the paper.

    The plant is never reset. Each iteration measures one scalar cost for each
    of several windows, and fits P to them by least squares on the quadratic
    monomials of the state. Between windows an exploration signal is added to
    the input, to keep the state moving in all directions.

    Parameters
    ----------
    x0 : array_like, optional
        The start state. By default it is random, of size 1.
    windows : int, optional
        Windows per iteration: at least n(n + 1)/2, and by default twice that
        and two more.
    exploration : callable, optional
        ``exploration(t)`` is added to the input for one window length, with t
        counted from 0. By default it is a run of random steps, with a size and
        a length that are chosen from the motion of the plant.
    explore : {"window", "update"}, optional
        Explore before every window, or only after each policy update, as the
        paper does.
    dt : float, optional
        The time between the samples from which the cost is integrated. By
        default the plant is sampled finely enough for an exact cost.
    noise : float or array_like, optional
        The standard deviation of the sensor noise, for all states or for each.
    seed : int, optional
        Seeds the start state, the exploration and the noise.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> A, B = [[0, 1], [-1, -1]], [[0], [1]]
    >>> result = gpi.lqr_gpi(A, B, 1, 1, experiment=gpi.Experiment(x0=[1, 0]))
    >>> result.K.round(4)
    array([[0.4142, 0.6818]])
    """

    x0: Any = None
    windows: int | None = None
    exploration: Callable[[float], Any] | None = None
    explore: Literal["window", "update"] = "window"
    dt: float | None = None
    noise: Any = 0.0
    seed: int | None = 0

    def __post_init__(self) -> None:
        if self.windows is not None:
            validation.validate_count(self.windows, "windows")
        if self.dt is not None:
            validation.validate_positive_number(self.dt, "dt")
        if self.exploration is not None and not callable(self.exploration):
            raise ValueError("exploration must be a function of time.")
        if self.explore not in ("window", "update"):
            raise ValueError(
                f"explore must be 'window' or 'update', but is {self.explore!r}."
            )


class TrajectoryEvaluator(BlackBoxEvaluator):
    """Runs an Experiment. It never resets the plant, and never reads A."""

    can_reset = False

    def __init__(
        self, plant: Plant, B: Array, max_window_length: float, settings: Experiment
    ) -> None:
        super().__init__(plant, B, max_window_length)
        n = len(B)
        validation.check_size_limit(
            n, MAX_STATES, "states in an Experiment", "Leave experiment out."
        )
        # A repeated window would advance the trajectory, so start with a fine grid.
        self._settings, self._interval_count = settings, 128
        self._random = np.random.default_rng(settings.seed)
        self._noise = validation.validate_per_signal(settings.noise, "noise", n)
        self._pairs = np.triu_indices(n)
        unknowns = n * (n + 1) // 2
        self._window_count = int(settings.windows or 2 * unknowns + 2)
        if self._window_count < unknowns:
            raise ValueError(
                f"windows must be at least {unknowns}, the number of unknowns in P, "
                f"but is {self._window_count}."
            )
        x0 = self._random.standard_normal(n) if settings.x0 is None else settings.x0
        self._x = self._x0 = validation.validate_vector(x0, "x0", n)
        self._has_started = self._is_measuring_transition = False

    def measure_transition(
        self, K: Array, relative_length: float = 1.0
    ) -> StateTransition:
        # The user's exploration is made for the windows of the iteration only.
        self._is_measuring_transition = True
        try:
            return super().measure_transition(K, relative_length)
        finally:
            self._is_measuring_transition = False

    def _refine_grid(self) -> bool:
        is_exact = self._settings.dt is None and not self._noise.any()
        return is_exact and super()._refine_grid()

    def _record_batch(self, K: Array, T: float, is_automatic: bool) -> WindowBatch:
        times, K = self._create_sample_times(T, is_automatic), K / self._scale
        every_window = (
            self._is_measuring_transition or self._settings.explore == "window"
        )
        runs = []
        for i in range(self._window_count):
            if self._has_started and (every_window or i == 0):
                self._apply_exploration(K, times[-1])
            self._has_started = True
            runs.append(self._run_plant(self._x, Policy(K), times))
            self._x = runs[-1][:, -1]
        states = np.array(runs, float)
        if not np.abs(states).max() < 1e140:
            raise LearningError(
                "The state overflowed along the trajectory before a gain stabilized "
                "the plant. Give a stabilizing K0, or fewer or shorter windows.",
                reason=FailureReason.OVERFLOW,
            )
        if self._noise.any():
            states += self._noise[:, None] * self._random.standard_normal(states.shape)
        states /= self._scale[:, None]
        # Windows count alike however far the state has decayed, down to the noise.
        sizes = np.linalg.norm(states[:, :, 0], axis=1)
        floor = 1e3 * compute_frobenius_norm(self._noise / self._scale)
        states /= replace_zero_scales(np.maximum(sizes, floor))[:, None, None]
        starts = states[:, :, 0]
        fit = _Regression(starts, states[:, :, -1] - starts)
        error = compute_frobenius_norm(fit.error) / (
            compute_frobenius_norm(fit.solution) + TINY
        )
        return WindowBatch(
            states, times, StateTransition(fit.solution.T, times[-1], error)
        )

    def _create_sample_times(self, T: float, is_automatic: bool) -> Array:
        dt = self._settings.dt
        if dt is None:
            return T * get_clenshaw_curtis_rule(self._interval_count)[0]
        steps = round(T / dt)
        if is_automatic:
            steps = min(max(steps, _MIN_SAMPLES), MAX_SAMPLES_PER_WINDOW)
        elif steps < 2 or abs(steps * dt - T) > 1e-9 * T:
            raise ValueError(
                f"T={T:g} must be a whole multiple of the sample time dt={dt:g}, and "
                "at least twice it."
            )
        validation.check_size_limit(
            steps, MAX_SAMPLES_PER_WINDOW, "samples in a window", "Use a larger dt."
        )
        return np.linspace(0, steps * dt if is_automatic else T, steps + 1)

    def _apply_exploration(self, K: Array, T: float) -> None:
        signal, m = self._settings.exploration, self._B.shape[1]
        if signal is None or self._is_measuring_transition:
            evaluate_probe, T = self._create_random_steps(T)
        else:

            def evaluate_probe(t: float) -> Array:
                value = np.ravel(signal(t))
                return validation.validate_vector(
                    np.repeat(value, m) if len(value) == 1 else value,
                    "exploration(t)",
                    m,
                )

        self._x = self._run_plant(
            self._x, Policy(K, evaluate_probe), np.array([0.0, T])
        )[:, -1]

    def _create_random_steps(self, T: float) -> tuple[Callable[[float], Array], float]:
        """Return steps that move the state by about its size, and their duration."""
        scale, (n, m) = self._scale, self._B.shape
        # Long runs reach the states that lie many integrations from the inputs.
        duration = T * (2 * n) ** self._random.uniform()
        level = max(
            compute_frobenius_norm(self._x0 / scale) or 1.0,
            0.3 * compute_frobenius_norm(self._x / scale),
        )
        input_effect = (
            replace_zero_scales(np.linalg.norm(self._B / scale[:, None], axis=0))
            * duration
        )
        steps = self._random.standard_normal((_EXPLORATION_STEPS + 1, m))
        steps *= level * math.sqrt(_EXPLORATION_STEPS) / input_effect
        return lambda t: steps[int(_EXPLORATION_STEPS * t / duration)], duration

    def _integrate_cost(
        self, cost: Cost, K: Array, batch: WindowBatch, value_change: Array
    ) -> WindowCost:
        # Through u, because x'K'RKx would cancel away the digits that the fit needs.
        states, inputs, (i, j) = batch.states, -K @ batch.states, self._pairs
        running = (states * (cost.Q @ states + 2 * cost.N @ inputs)).sum(axis=1)
        running += (inputs * (cost.R @ inputs)).sum(axis=1)
        costs, cost_errors = self._integrate_rows(
            running * batch.compute_discount_weights(cost), batch.times
        )
        monomials = states[:, i, 0] * states[:, j, 0] * np.where(i == j, 1.0, 2.0)
        fit = _Regression(monomials, np.column_stack([costs, cost_errors]))
        if fit.rank < len(i):
            raise LearningError(
                f"Excitation is lost: the regression has rank {fit.rank} of {len(i)} "
                f"(condition number {fit.condition:.1g}), so the windows do not "
                "determine P. Explore before every window (explore='window'), use a "
                "stronger exploration signal or more windows, or leave experiment out.",
                reason=FailureReason.INSUFFICIENT_EXCITATION,
            )
        W = np.empty_like(cost.Q)
        W[i, j] = W[j, i] = fit.solution[:, 0]
        # A fast mode may be negligible in the costs and large in W, so judge W.
        M, W_norm = W + value_change, compute_frobenius_norm(fit.solution[:, 0]) + TINY
        error = compute_frobenius_norm(fit.error[:, 0]) / W_norm
        if compute_frobenius_norm(
            costs + monomials @ value_change[i, j]
        ) < _ROUNDING * compute_frobenius_norm(costs):
            # P fits every window, and as excitation decays, rounding would move it.
            M, error = 0 * M, max(error, compute_frobenius_norm(M[i, j]) / W_norm)
        if len(costs) == len(i):
            # With no redundant window, the residual cannot show the noise.
            error += fit.condition * batch.transition.error
        rounding = 10 * (
            compute_frobenius_norm(fit.error[:, 1]) / W_norm + EPS * fit.condition
        )
        quadrature_error = max(
            0.0, compute_frobenius_norm(fit.solution[:, 1]) / W_norm - rounding
        )
        return WindowCost(M, quadrature_error, fit.rank, fit.condition, error)

    def _integrate_rows(self, values: Array, times: Array) -> tuple[Array, Array]:
        """Integrate each row over the window, and estimate the error."""
        T = times[-1]
        if self._settings.dt is None:
            _, weights, error_weights = get_clenshaw_curtis_rule(self._interval_count)
            return T * values @ weights, T * values @ error_weights
        degree = min(7, len(times) - 1)
        fine, coarse = (
            make_interp_spline(times, values.T, k).integrate(0, T)
            for k in (degree, max(1, degree - 2))
        )
        return fine, fine - coarse


class _Regression:
    """Least squares with scaled columns, its conditioning, and standard errors."""

    def __init__(self, X: Array, Y: Array) -> None:
        norms = replace_zero_scales(np.linalg.norm(X, axis=0))
        U, singular, Vt = np.linalg.svd(X / norms, full_matrices=False)
        self.rank = rank = int((singular > singular[0] / _MAX_CONDITION).sum())
        self.condition = float(singular[0] / max(singular[-1], EPS**2))
        inverse = Vt[:rank].T / singular[:rank] / norms[:, None]
        self.solution = inverse @ (U[:, :rank].T @ Y)
        residual = np.linalg.norm(Y - X @ self.solution, axis=0)
        residual_std = residual / math.sqrt(max(1, len(X) - rank))
        self.error = np.outer(np.linalg.norm(inverse, axis=1), residual_std)
