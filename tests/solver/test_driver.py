"""The driver, the error estimate and the recorder, without a plant."""

import math

import pytest

from control_gpi import FailureReason, LearningError
from control_gpi.solver.driver import run_iterations
from control_gpi.solver.termination import MAX_STALLED_ITERATIONS, TerminationCriterion


class Counter:
    """Counts up, converges at 5, and fails at `limit`."""

    def __init__(self, limit=math.inf):
        self.limit = limit

    def take_step(self, state):
        return state + 1

    def has_converged(self, state):
        return state >= 5

    def check_progress(self, state):
        if state >= self.limit:
            raise LearningError("limit", reason=FailureReason.MAX_ITERATIONS)


def test_the_driver_stops_at_convergence_and_shows_every_state():
    states = []
    outcome = run_iterations(Counter(), 0, observer=states.append)
    assert (outcome.state, outcome.error, outcome.stop_requested) == (5, None, False)
    assert states == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("iterations", [2, 9])
def test_a_given_iteration_count_overrides_termination(iterations):
    outcome = run_iterations(Counter(limit=1), 0, iterations)
    assert (outcome.state, outcome.stop_requested) == (iterations, True)


def test_a_failure_keeps_the_last_state():
    outcome = run_iterations(Counter(limit=3), 0)
    assert (outcome.state, outcome.error.reason) == (3, FailureReason.MAX_ITERATIONS)


def test_a_small_step_at_a_finite_horizon_is_not_convergence():
    criterion = TerminationCriterion(1e-6).add_step(1e-9, math.inf, 1.0, False, 0.0)
    assert not criterion.has_converged
    assert criterion.add_step(1e-9, 1e-9, 1.0, True, 0.0).has_converged


def test_the_error_is_never_below_that_of_the_window():
    criterion = TerminationCriterion(1e-6)
    for _ in range(MAX_STALLED_ITERATIONS):
        assert not criterion.has_stalled
        criterion = criterion.add_step(1e-9, 1e-9, 1.0, True, 1e-3)
    assert (criterion.error, criterion.has_stalled) == (1e-3, True)
