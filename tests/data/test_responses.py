"""Logs from python-control simulations."""

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import control_gpi as gpi
from tests.support.tables import K0, OPTIMAL_GAIN, A, B, t, u

STABLE_A = np.array([[0, 1], [-4, -0.8]])
STEP_TIMES = np.linspace(0, 10, 501)


def test_closed_loop_response_needs_the_plant_input_named():
    loop = ct.ss(A - B @ K0, B, -K0, 1, inputs=["probe"], outputs=["force"])
    response = ct.forced_response(loop, 2 * t, np.sin(2 * t) + np.sin(9 * t))
    log = gpi.Trajectory.from_response(response, inputs=["force"])
    assert_allclose(gpi.lqr_gpi(log, 1, 1).K, OPTIMAL_GAIN, atol=0.01)
    with pytest.raises(ct.ControlArgument, match="probe"):
        gpi.Trajectory.from_response(response)
    with pytest.raises(ct.ControlArgument, match="from_response"):
        gpi.lqr_gpi(response, 1, 1)
    with pytest.raises(ValueError, match=r"'torque'.*'force'"):
        gpi.Trajectory.from_response(response, "torque")


@pytest.mark.parametrize("dt", [0, 0.01])
def test_response_keeps_the_hold_of_its_simulation(dt):
    system = ct.ss(A - B @ K0, B, np.eye(2), 0)
    response = ct.forced_response(system.sample(dt) if dt else system, t, u)
    result = gpi.lqr_gpi(gpi.Trajectory.from_response(response, "u[0]"), 1, 1)
    assert_allclose(result.K, ct.lqr(system, np.eye(2), 1)[0], rtol=1e-8)


def test_outputs_select_outputs_and_states_select_states():
    system = ct.ss(-1, 1, 3, 0, states="level", outputs="level")
    response = ct.forced_response(system, t, u)
    state_log = gpi.Trajectory.from_response(response, "u[0]", states="level")
    output_log = gpi.Trajectory.from_response(response, "u[0]", outputs="level")
    assert_array_equal(state_log.x, response.x)
    assert_allclose(output_log.y, 3 * response.x)


def test_each_trace_gives_one_log():
    system = ct.ss([[-1, 2], [-2, -1]], np.eye(2), np.eye(2), 0)
    logs = gpi.Trajectory.from_response(
        ct.step_response(system), ["u[0]", "u[1]"], known_equilibrium=([0, 0], [0, 0])
    )
    assert [log.u[:, 0].tolist() for log in logs] == [[1, 0], [0, 1]]
    expected, _, _ = ct.lqr(system, np.eye(2), np.eye(2))
    assert_allclose(gpi.lqr_gpi(logs, 1, 1).K, expected, atol=1e-8)


def test_step_response_of_a_nonlinear_system_needs_an_equilibrium():
    system = ct.nlsys(
        lambda t, x, u, params: STABLE_A @ x + [0, 2 * u[0] - 4], states=2, inputs=1
    )
    log = gpi.Trajectory.from_response(ct.step_response(system, STEP_TIMES), "u[0]")
    with pytest.raises(gpi.LearningError, match="operating_point"):
        gpi.lqr_gpi(log, 1, 1)
    result = gpi.lqr_gpi(log, 1, 1, operating_point=([0, 0], [2]))
    assert_allclose(result.K, ct.lqr(STABLE_A, 2 * B, np.eye(2), 1)[0], atol=0.005)


def test_identical_step_responses_can_have_opposite_input_gains():
    linear = ct.ss(0.5, -1, 1, 0, dt=1)
    affine = ct.nlsys(
        lambda t, x, u, params: 0.5 * x + (u - 2), states=1, inputs=1, dt=1
    )
    linear_log, affine_log = (
        gpi.Trajectory.from_response(ct.step_response(system, np.arange(20)), "u[0]")
        for system in (linear, affine)
    )
    assert_array_equal(linear_log.x, affine_log.x)
    assert linear_log.known_equilibrium is None
    assert affine_log.known_equilibrium is None
