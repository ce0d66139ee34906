"""Held-input windows measured on a Plant. They need neither A nor B.

With the input held, z = [x; integrators; u] is the state of an autonomous system,
so runs from its unit states give the window maps and the cost z'Wz.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..linalg.arrays import Array, compute_frobenius_norm, symmetrize_matrix
from ..linalg.windows import repeat_window
from ..problems.cost import Cost
from ..problems.discrete import discount_increment
from ..problems.model import Model
from ..problems.problem import Problem
from ..problems.specification import Specification
from ..solver.window import WindowRequest
from .black_box import ResetEvaluator
from .plant import Plant, Policy, simulate_plant

# Integrators set no time scale, and slower plants lose nothing by a short window.
_MAX_WINDOW_LENGTH = 0.1


class _HeldInputPlant:
    """A Plant whose state is z, and whose own input has no effect."""

    def __init__(self, plant: Plant, n: int, m: int, z_size: int) -> None:
        self._plant, self._n, self._zero_gain = plant, n, np.zeros((m, n))
        self.B = np.zeros((z_size, 1))

    def simulate(self, x0: Array, policy: Any, times: Array) -> Array:
        u = x0[-len(self._zero_gain) :]
        states = np.repeat(x0[:, None], len(times), axis=1)
        held = Policy(self._zero_gain, lambda t: u)
        states[: self._n] = simulate_plant(self._plant, x0[: self._n], held, times)
        return states


class HeldInputExperiment:
    """Measures a Plant in open loop, with each input held."""

    def __init__(self, plant: Plant, specification: Specification) -> None:
        cost, self._n = specification.cost, len(specification.state_labels)
        self._m, z_size = len(cost.R), sum(cost.N.shape)
        held = _HeldInputPlant(plant, self._n, self._m, z_size)
        joint_cost = Cost(cost.joint_weight, np.eye(1), held.B, cost.discount)
        self._problem = Problem(held.B, joint_cost)
        max_length = specification.dt or _MAX_WINDOW_LENGTH
        self._evaluator = ResetEvaluator(held, held.B, max_length)
        self._transition = self._evaluator.measure_transition(held.B.T)
        self.error = self._transition.error
        """The largest relative error of the measurements so far."""

    @property
    def plant_time(self) -> float:
        """The time for which the plant has run so far."""
        return self._evaluator.plant_time

    def measure_window(self, h: float) -> tuple[Array, Array]:
        """Return [D G] and W for the duration h, as consecutive short windows."""
        count = 2 ** max(0, math.ceil(math.log2(h / self._transition.T)))
        zero_P = np.zeros_like(self._problem.cost.Q)
        request = WindowRequest(self._problem.B.T, zero_P, h / count)
        window = self._evaluator.compute_window(self._problem, request)
        self.error = max(self.error, window.error)
        D, W = repeat_window(window.D, window.M, count)
        D = discount_increment(D, -self._problem.cost.discount * h)
        return D[: -self._m], symmetrize_matrix(W)

    def create_model(self, states: Sequence[str], inputs: Sequence[str]) -> Model:
        """Return the continuous dynamics that the runs imply, with their error."""
        rows = self._transition.compute_system_matrix()[: self._n]
        rows = np.delete(rows, np.s_[self._n : -self._m], axis=1)
        bound = np.full(
            rows.shape, bound_measurement_error(rows, self._transition.error)
        )
        A, B = np.hsplit(rows, [self._n])
        return Model(A, B, states, inputs, is_estimated=True, entry_error_bound=bound)


def bound_measurement_error(matrix: Array, relative_error: float) -> float:
    """Bound each entry's error, from the superposition check on one combination."""
    return (10 * relative_error + 1e-9) * compute_frobenius_norm(matrix)
