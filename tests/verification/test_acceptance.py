"""A gain is returned if and only if it is safe on the dynamics that the log shows."""

from dataclasses import replace

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from control_gpi.problems.controller import LinearController
from control_gpi.verification.assessment import assess_controller
from tests.support import servos
from tests.support.logs import (
    create_hidden_state_case,
    create_poor_case,
    is_destabilizing,
    try_learning,
)
from tests.support.measured_rigs import DIRECTORY, load_measured_rig
from tests.support.plants import create_shared_cases, simulate_log
from tests.support.servos import SampledPlant

K0, Q = [1, 0.5], np.diag([100, 1])
# The plant, the feedback and the noise of its log, Q, R, and what the error names.
HIDDEN_CASES = {
    "resonance": (
        servos.create_resonant_servo(1, 5, 50, 0.01, -0.1),
        K0,
        0.002,
        Q,
        0.1,
        "mode at 50",
    ),
    "noisy resonance": (
        servos.create_resonant_servo(1, 5, 50, 0.01, -0.1),
        K0,
        0.02,
        Q,
        0.1,
        "mode at (49|50)",
    ),
    "dead time": (
        servos.create_rigid_servo(1.4, 4.2).delay_input(2),
        K0,
        0.01,
        Q,
        0.006,
        "dead time of 0.0(19|2)",
    ),
    "actuator": (
        servos.create_actuated_servo(0.73, 9.6, 60),
        K0,
        0.01,
        Q,
        0.024,
        "mode at",
    ),
    "differenced speed": (
        servos.create_rigid_servo(10, 3.33, 0.005).difference_speed(14),
        None,
        0.01,
        np.diag([100, 6.25]),
        1 / 144,
        "mode at|dead time",
    ),
    "heater": (servos.create_heater(1), None, 0.01, 1e5, 1, "dead time of (0.9|1)"),
}


def create_static_controller(K, dt):
    m, p = np.shape(K)
    return LinearController(
        np.zeros((0, 0)), np.zeros((0, p)), np.zeros((m, 0)), -np.array(K), dt
    )


def compute_loop_radius(plant, result):
    """Return the spectral radius of a result's digital controller on the true plant."""
    law = result.create_feedback()
    top = [plant.A + plant.B @ law.D @ plant.C, plant.B @ law.C]
    return np.abs(np.linalg.eigvals(np.block([top, [law.B @ plant.C, law.A]]))).max()


@pytest.mark.parametrize("name", HIDDEN_CASES)
@pytest.mark.parametrize("seed", range(2))
def test_hidden_dynamics_are_named_and_lqg_stabilizes_them(name, seed):
    plant, feedback, noise, Q, R, text = HIDDEN_CASES[name]
    log = plant.simulate_log(np.random.default_rng(seed), feedback, noise)
    model = gpi.identify_model(log)
    with pytest.raises(gpi.LearningError, match=f"({text}).*lqg_gpi") as caught:
        gpi.lqr_gpi(model, Q, R)
    assert caught.value.reason is FailureReason.HIDDEN_DYNAMICS
    assert plant.compute_radius(caught.value.result.K) > 1
    assert compute_loop_radius(plant, gpi.lqg_gpi(model, Q, R)) < 1


def test_a_gain_that_the_hold_destabilizes_names_dt():
    plant = SampledPlant.from_continuous(-2, 2, 1, 0.02)
    model = gpi.identify_model(
        plant.simulate_log(np.random.default_rng(0), samples=1000)
    )
    with pytest.raises(gpi.LearningError, match=r"dt=0\.02") as caught:
        gpi.lqr_gpi(model, 100, 1 / 144)
    assert caught.value.reason is FailureReason.UNSTABLE_WHEN_HELD
    assert plant.compute_radius(gpi.lqr_gpi(model, 100, 1 / 144, dt=0.02).K) < 1
    assert_allclose(gpi.lqr_gpi(model, 100, 1 / 144, dt=0).K, 119, rtol=0.01)


@pytest.mark.parametrize("delay", [5, 10])
@pytest.mark.parametrize("seed", range(2))
def test_safe_gains_are_returned_despite_dead_time(delay, seed):
    plant = servos.create_heater(delay)
    model = gpi.identify_model(plant.simulate_log(np.random.default_rng(seed)))
    assert_allclose(model.delay, delay, atol=0.5)
    for weight in 1e-6, 1, 100:
        result = gpi.lqr_gpi(model, weight, 1)
        assert plant.compute_radius(result.K) < 1
        assert "dead time" in repr(result)


def test_delay_compensates_the_dead_time_of_the_log():
    plant, feedback, noise, Q, R, _ = HIDDEN_CASES["dead time"]
    model = gpi.identify_model(
        plant.simulate_log(np.random.default_rng(0), feedback, noise)
    )
    assert (
        compute_loop_radius(plant, gpi.lqr_gpi(model, Q, R, dt=0.01, delay=0.02)) < 0.95
    )


@pytest.mark.parametrize("seed", range(2))
def test_an_encoder_with_differenced_speed_is_accepted_with_no_faults(seed):
    plant, step = (
        servos.create_rigid_servo(2, 20, 0.005).delay_input(1),
        2 * np.pi / 4096,
    )
    random, x, y = np.random.default_rng(seed), np.zeros(3), np.zeros((3000, 2))
    u = np.repeat(random.choice([-1.0, 1.0], 120), 25)
    for k in range(len(y)):
        position = step * np.round(x[0] / step)
        y[k] = position, (position - y[k - 1, 0]) / plant.dt
        u[k] -= y[k] @ K0
        x = plant.A @ x + plant.B[:, 0] * u[k]
    result = gpi.lqr_gpi(gpi.Trajectory(plant.dt * np.arange(len(y)), y.T, u), Q, 1)
    assert plant.difference_speed(1).compute_radius(result.K) < 1
    assert "readings" not in result.diagnostics.verdict


@pytest.mark.parametrize("seed", range(100, 106))
def test_servos_get_no_unstable_gain_and_no_needless_rejection(seed):
    _, plant, log, Q, R, K = servos.create_servo_case(seed)
    if result := try_learning(log, Q, R):
        assert plant.compute_radius(result.K) < 1
    else:
        assert plant.compute_radius(2 * K) >= 1


@pytest.mark.parametrize(
    ("create_case", "seeds"),
    [(create_poor_case, [*range(11), 10_036]), (create_hidden_state_case, [1, 4, 8])],
)
def test_poor_logs_are_rejected_or_stabilize(create_case, seeds):
    returned_count = 0
    for A, B, data in map(create_case, seeds):
        if result := try_learning(gpi.Trajectory(*data), 1, 1):
            returned_count += 1
            assert not is_destabilizing(A, B, result.K)
    assert 0 < returned_count < len(seeds)


@pytest.fixture(scope="module")
def delayed_integrator():
    """x⁺ = x + 0.01·u(k − 3), which u = −Kx stabilizes for K < 200·sin(π/14)."""
    t, x, u = simulate_log(np.random.default_rng(0), np.zeros((1, 1)), np.eye(1), 1000)
    return gpi.identify_model(gpi.Trajectory(t[:-3], x[:, :-3], u[:, 3:]))


@pytest.mark.parametrize(
    ("dt", "delay", "limit"),
    [
        (0.01, 0, 200 * np.sin(np.pi / 14)),
        (0.01, 0.02, 200 * np.sin(np.pi / 22)),
        (0.03, 0, 1 / 0.03),
        (0, 0, np.pi / 0.06),
    ],
)
def test_the_stability_limit_is_that_of_theory(delayed_integrator, dt, delay, limit):
    for ratio, reason in (0.97, None), (1.03, FailureReason.HIDDEN_DYNAMICS):
        controller = create_static_controller([[ratio * limit]], dt)
        assessment = assess_controller(
            delayed_integrator, controller, np.eye(1), np.eye(1), delay=delay
        )
        assert assessment.reason is reason
        assert assessment.is_certified == (reason is None)


def test_the_longest_period_allows_for_the_dead_time(delayed_integrator):
    # While K·d is small, dx/dt = −K·x(t − d) is stable when held for h < 2/K + 2d.
    result = gpi.lqr_gpi(delayed_integrator, 100, 1)
    assert_allclose(result.max_sample_period, 2 / 10 + 2 * 0.03, rtol=0.01)


def test_the_cost_is_the_stationary_variance():
    plant = SampledPlant.from_continuous(-2, 2, 1, 0.02)
    model = gpi.identify_model(plant.simulate_log(np.random.default_rng(0), noise=0))
    controller, one = create_static_controller([[3.0]], 0.02), np.eye(1)
    cost = assess_controller(model, controller, one, 2 * one, input_disturbance=one)
    variance = plant.B**2 / (1 - (plant.A - 3 * plant.B) ** 2)
    assert_allclose(
        [cost.nominal_cost, *cost.costs], (1 + 2 * 9) * variance.item(), 1e-6
    )


def test_unexplained_dynamics_withhold_the_certificate(delayed_integrator):
    diagnostics = replace(delayed_integrator.diagnostics, has_unexplained_dynamics=True)
    model, one = replace(delayed_integrator, diagnostics=diagnostics), np.eye(1)
    assessment = assess_controller(model, create_static_controller(one, 0.01), one, one)
    assert assessment.reason is None
    assert not assessment.is_certified


def test_only_the_control_indices_are_fed_back():
    A, B = np.array([[-1.0]]), np.array([[1.0, 5.0]])
    log = gpi.Trajectory(*simulate_log(np.random.default_rng(0), A, B, 500))
    result = gpi.lqr_gpi(log, 1, 1, control_indices=[1])
    assert_allclose(result.K, ct.lqr(A, B[:, 1:], 1, 1)[0], rtol=1e-8)


@pytest.mark.parametrize("name", create_shared_cases(["flutter"] * DIRECTORY.exists()))
def test_a_high_gain_on_a_narrow_sweep_is_rejected(name):
    t, y, u = load_measured_rig(name)
    assert try_learning(gpi.Trajectory(t, y, u), 1 / y.var(), 0.01 / u.var()) is None
