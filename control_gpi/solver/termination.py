"""The error estimate of an iteration: when it has converged, and when it stalls."""

import math
from typing import NamedTuple

import numpy as np

from ..linalg.arrays import Array

MAX_STALLED_ITERATIONS = 8


def estimate_newton_error(step: Array | float, previous_step: Array | float) -> Array:
    """Return the error after a Newton step, which contracts as the one before did."""
    return step * np.minimum(1.0, np.maximum(10 * step / previous_step, 0.01))


class TerminationCriterion(NamedTuple):
    """What the steps so far show about the error of the latest iterate."""

    rtol: float
    error: float = math.inf
    """The estimated relative error."""
    distance: float = math.inf
    """The size of the latest step at an infinite horizon; inf if unknown."""
    min_distance: float = math.inf
    value_trace: float = math.inf
    stalled_iteration_count: int = 0

    @property
    def has_converged(self) -> bool:
        """Whether the error, and not only the step, is within the tolerance."""
        return self.error <= self.rtol

    @property
    def has_stalled(self) -> bool:
        """Whether further steps only follow the errors of the windows."""
        return self.stalled_iteration_count >= MAX_STALLED_ITERATIONS

    def add_step(
        self,
        change: float,
        distance: float,
        value_trace: float,
        is_newton_step: bool,
        window_error: float,
    ) -> TerminationCriterion:
        """Return the criterion after one more step."""
        error = distance
        if is_newton_step and 0 < self.distance < math.inf:
            error = float(estimate_newton_error(distance, self.distance))
        error = max(error, window_error)

        # After an overshoot, the steps stay large while P is halved.
        has_advanced = (
            distance < 0.9 * self.min_distance or value_trace < 0.9 * self.value_trace
        )
        is_stalled = (
            (is_newton_step and not has_advanced)
            or window_error > max(self.rtol, change / 3)
            or (change == 0 and error > self.rtol)
        )
        count = self.stalled_iteration_count
        count = count + 1 if is_stalled else 0 if has_advanced else count
        # On a linear plant consecutive Newton steps lower P (Kleinman, 1968). If
        # inaccurate windows raise it instead, the gain would grow without bound.
        is_repeated_newton_step = is_newton_step and self.distance < math.inf
        has_grown = value_trace > 2 * self.value_trace
        if is_repeated_newton_step and has_grown and window_error > self.rtol:
            count = MAX_STALLED_ITERATIONS
        min_distance = min(self.min_distance, distance)
        return TerminationCriterion(
            self.rtol, error, distance, min_distance, value_trace, count
        )
