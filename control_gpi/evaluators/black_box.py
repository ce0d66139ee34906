"""Windows measured on a plant that is known only by its runs. Nothing here reads A."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.arrays import TINY, Array, compute_frobenius_norm, symmetrize_matrix
from ..problems import validation
from ..problems.cost import Cost
from ..problems.discrete import discount_increment
from ..problems.problem import Problem
from ..solver.window import LoopMeasurement, StateTransition, Window, WindowRequest
from .measurement import (
    INITIAL_WINDOW_LENGTH,
    get_clenshaw_curtis_rule,
    select_window_length,
)
from .plant import Plant, Policy, simulate_plant

MAX_STATES = 500
_MAX_INTERVALS = 512
_QUADRATURE_TOLERANCE = 1e-8


@dataclass(slots=True)
class WindowBatch:
    """Runs under one gain, as states[window, state, time] at `times`."""

    states: Array
    times: Array
    transition: StateTransition

    def compute_discount_weights(self, cost: Cost) -> Array:
        """Return exp(−discount·t) at each time."""
        return np.exp(-cost.discount * self.times)


@dataclass(slots=True)
class WindowCost:
    """A window's cost plus its change of value, x'Mx, and how well that is measured."""

    M: Array
    quadrature_error: float
    rank: int
    condition: float = 1.0
    error: float = 0.0


class BlackBoxEvaluator:
    """The part that every experiment on a Plant shares."""

    default_rtol = 1e-6
    is_measured = can_reset = True

    def __init__(self, plant: Plant, B: Array, max_window_length: float) -> None:
        self._plant, self._B, self._scale = plant, B, np.ones(len(B))
        self._T, self._max_window_length = INITIAL_WINDOW_LENGTH, max_window_length
        self._interval_count = 16
        self.plant_time = 0.0

    def set_state_scale(self, scale: Array) -> None:
        self._scale = scale

    def measure_transition(
        self, K: Array, relative_length: float = 1.0
    ) -> StateTransition:
        """Return the transition over a window that suits the plant under K."""
        with np.errstate(all="ignore"):
            if relative_length == 1:
                return self._record_automatic_batch(K).transition
            return self._record_batch(K, relative_length * self._T, True).transition

    def measure_loop(self, K: Array, relative_length: float = 1.0) -> LoopMeasurement:
        transition = self.measure_transition(K, relative_length)
        return LoopMeasurement(K, transition.compute_system_matrix(), transition.error)

    def compute_window(self, problem: Problem, request: WindowRequest) -> Window:
        K, P = request.K, request.P
        while True:
            if request.T is None:
                batch = self._record_automatic_batch(K)
            else:
                batch = self._record_batch(K, request.T, is_automatic=False)
            if not np.isfinite(batch.states).all():
                raise LearningError(
                    "The plant's state overflowed or is NaN. Give a stabilizing K0, a "
                    "shorter T, or a plant that returns finite states.",
                    reason=FailureReason.OVERFLOW,
                )
            transition = batch.transition
            D = discount_increment(transition.D, problem.cost.discount * transition.T)
            half = P @ D + 0.5 * D.T @ P @ D
            cost = self._integrate_cost(problem.cost, K, batch, half + half.T)
            if (
                cost.quadrature_error <= _QUADRATURE_TOLERANCE
                or not self._refine_grid()
            ):
                break
        error = max(transition.error, cost.error, cost.quadrature_error)
        return Window(D, cost.M, transition.T, cost.rank, cost.condition, error)

    def _record_automatic_batch(self, K: Array) -> WindowBatch:
        batches = []

        def record_transition(T: float) -> StateTransition:
            batches.append(self._record_batch(K, T, is_automatic=True))
            return batches[-1].transition

        self._T = select_window_length(
            record_transition, self._T, self._max_window_length
        ).T
        return batches[-1]

    def _refine_grid(self) -> bool:
        """Double the quadrature nodes; return whether that was possible."""
        can_refine = self._interval_count < _MAX_INTERVALS
        self._interval_count *= 2 if can_refine else 1
        return can_refine

    def _run_plant(self, x0: Array, policy: Policy, times: Array) -> Array:
        """Run from a state in the user's units, and count the time."""
        self.plant_time += times[-1]
        return simulate_plant(self._plant, x0, policy, times)

    def _record_batch(self, K: Array, T: float, is_automatic: bool) -> WindowBatch:
        """Record windows of length T; an automatic T may be rounded."""
        raise NotImplementedError

    def _integrate_cost(
        self, cost: Cost, K: Array, batch: WindowBatch, value_change: Array
    ) -> WindowCost:
        """Integrate the running cost over the windows, and add the value's change."""
        raise NotImplementedError


class ResetEvaluator(BlackBoxEvaluator):
    """Starts the plant from each unit state: n windows, and one more as a check."""

    def __init__(self, plant: Plant, B: Array, max_window_length: float) -> None:
        super().__init__(plant, B, max_window_length)
        n = len(B)
        validation.check_size_limit(
            n, MAX_STATES, "states in a Plant", "Pass a StateSpace instead."
        )
        self._check_state = -np.linspace(0.3, 0.7, n) / math.sqrt(n)

    def _record_batch(self, K: Array, T: float, is_automatic: bool) -> WindowBatch:
        n, scale = len(self._scale), self._scale
        times = T * get_clenshaw_curtis_rule(self._interval_count)[0]
        policy = Policy(K / scale)
        runs = np.array([self._run_plant(x0, policy, times) for x0 in np.eye(n)])
        states = runs * (scale[:, None] / scale)[:, :, None]
        D = states[:, :, -1].T - np.eye(n)
        # A linear plant obeys superposition.
        start = self._check_state * scale / scale.max()
        change = (self._run_plant(start, policy, times)[:, -1] - start) / scale
        superposition_error = compute_frobenius_norm(change - D @ (start / scale))
        expected_size = compute_frobenius_norm(np.abs(D) @ (start / scale))
        transition = StateTransition(D, T, superposition_error / (expected_size + TINY))
        return WindowBatch(states, times, transition)

    def _integrate_cost(
        self, cost: Cost, K: Array, batch: WindowBatch, value_change: Array
    ) -> WindowCost:
        _, weights, error_weights = get_clenshaw_curtis_rule(self._interval_count)
        n = len(batch.states)
        time_weights = batch.compute_discount_weights(cost) * batch.transition.T
        weighted = cost.compute_state_weight(K) @ batch.states * time_weights
        flat = batch.states.reshape(n, -1)
        # The Bellman equation holds between any two windows, so n of them are enough.
        W = symmetrize_matrix((weighted * weights).reshape(n, -1) @ flat.T)
        W_error = (weighted * error_weights).reshape(n, -1) @ flat.T
        error = compute_frobenius_norm(W_error) / (compute_frobenius_norm(W) + TINY)
        return WindowCost(W + value_change, error, n)
