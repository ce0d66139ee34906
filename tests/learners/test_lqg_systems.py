"""lqg_gpi on given systems: the gains, the set points and the loop."""

import pickle

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import compute_relative_error, create_random_plant
from tests.support.rigs import Rig, extract_feedback

SERVO = ct.ss(
    [[0, 1], [0, -2]], [[0], [5]], [[1, 0]], 0, inputs="volts", outputs="angle"
)
TIMINGS = [{}, {"dt": 0.05}, {"dt": 0.05, "delay": 0.1}, {"dt": 0.05, "delay": 0.07}]


def create_system(seed, p=2, m=2, dt=0, has_feedthrough=False):
    """Return an unstable system with 5 states, and Q, R, QN and RN."""
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, 5, m, slowest=0.3)
    D = has_feedthrough * random.standard_normal((p, m))
    sys = ct.ss(A, B, random.standard_normal((p, 5)), D)
    factors = [random.standard_normal((size, size + 2)) for size in (p, m, m, p)]
    return sys.sample(dt) if dt else sys, *(X @ X.T for X in factors)


def assert_same_poles(actual, expected, tolerance=1e-6):
    assert_allclose(np.poly(actual), np.poly(expected), rtol=tolerance, atol=tolerance)


def simulate_saturated_step(result, sys, set_point, limit, count=400):
    """Return y and u of a discrete plant, with the controller stepped by hand."""
    controller = result.controller(input_limits=(-limit, limit))
    x, state, rows = np.zeros(sys.nstates), np.zeros(controller.nstates), []
    for _ in range(count):
        signals = np.append(set_point, sys.C @ x)
        u = controller.output(0, state, signals)
        x, state = sys.A @ x + sys.B @ u, controller.dynamics(0, state, signals)
        rows.append((signals[-1], u[0], np.abs(state[: sys.nstates] - x).max()))
    return np.transpose(rows)


@pytest.mark.parametrize("has_feedthrough", [False, True])
@pytest.mark.parametrize("dt", [0, 0.1])
@pytest.mark.parametrize(("seed", "p", "m"), [(0, 1, 1), (1, 3, 1), (2, 2, 3)])
def test_gains_equal_the_reference_and_its_dual(seed, p, m, dt, has_feedthrough):
    sys, Q, R, QN, RN = create_system(seed, p, m, dt, has_feedthrough)
    A, B, C, D = ct.ssdata(sys)
    result = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN)
    K, P, E = gpi.lqr_reference(sys, C.T @ Q @ C, R + D.T @ Q @ D, C.T @ Q @ D)
    dual, _, poles = gpi.lqr_reference(ct.ss(A.T, C.T, B.T, 0, dt), B @ QN @ B.T, RN)
    for actual, expected in (result.K, K), (result.P, P), (result.L, dual.T):
        assert compute_relative_error(actual, expected) < 1e-8
    assert_same_poles(result.closed_loop().poles(), np.append(E, poles))
    for run in result.regulator, result.observer:
        assert len(run.history.step) == run.iterations > 0


@pytest.mark.parametrize("sys", [SERVO, SERVO.sample(0.1)])
def test_the_noise_arguments_are_those_of_lqe(sys):
    assert_allclose(gpi.lqg_gpi(sys, 1, 1, QN=3, RN=0.1).L, ct.lqe(sys, 3, 0.1)[0])


@pytest.mark.parametrize("delay", [0, 0.1, 0.13])
def test_a_sampled_regulator_minimizes_the_continuous_cost(delay):
    sys, Q, R, QN, RN = create_system(3)
    result = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN, dt=0.05, delay=delay)
    K, P, _ = gpi.lqr_gpi(sys, sys.C.T @ Q @ sys.C, R, dt=0.05, delay=delay)
    assert_allclose(result.K, K, rtol=1e-8)
    assert_allclose(result.P, P, rtol=1e-8)


def test_a_sampled_design_tends_to_the_continuous_one():
    sys, Q, R, QN, RN = create_system(4)
    continuous, sampled = (
        gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN, integral_action=True, dt=dt)
        for dt in (0, 1e-5)
    )
    assert compute_relative_error(sampled.K, continuous.K) < 1e-3
    assert compute_relative_error(sampled.L / 1e-5, continuous.L) < 1e-3
    assert sampled.predicted_cost == pytest.approx(continuous.predicted_cost, rel=1e-3)


@pytest.mark.parametrize("delay_samples", [0, 3])
def test_a_discrete_controller_has_the_optimal_and_predicted_cost(delay_samples):
    sys, Q, R, _, _ = create_system(5)
    rig = Rig.from_continuous(sys.A, sys.B, sys.C, 0.1, [delay_samples] * 2, 1)
    rig = Rig(rig.A, rig.B, rig.C, 0.1, 1, False, 2.0, 0.5)
    result = gpi.lqg_gpi(
        sys.sample(0.1), Q, R, QN=4, RN=0.25, delay=0.1 * delay_samples
    )
    cost = rig.compute_cost(extract_feedback(result.controller()), Q, R)
    assert cost == pytest.approx(rig.compute_cost(rig.design_optimum(Q, R), Q, R))
    assert result.predicted_cost == pytest.approx(cost)


@pytest.mark.parametrize("dt", [0, 0.1])
def test_given_integrator_weights_follow_lqr(dt):
    sys, Q, R, QN, RN = create_system(6, dt=dt)
    weight = scipy.linalg.block_diag(Q, np.diag([3.0, 0.5]))
    result = gpi.lqg_gpi(sys, weight, R, QN=QN, RN=RN, integral_action=True)
    state_weight = scipy.linalg.block_diag(sys.C.T @ Q @ sys.C, weight[2:, 2:])
    expected = gpi.lqr_reference(sys, state_weight, R, integral_action=sys.C)[0]
    assert compute_relative_error(result.K, expected) < 1e-8
    assert_allclose(result.Q, weight)


@pytest.mark.parametrize("has_feedthrough", [False, True])
@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("m", [2, 3])
def test_feedforward_reaches_the_set_points(m, timing, has_feedthrough):
    sys, Q, R, QN, RN = create_system(7, 2, m, has_feedthrough=has_feedthrough)
    loop = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN, **timing).closed_loop()
    assert_allclose(loop.dcgain()[:2], np.eye(2), atol=1e-8)


@pytest.mark.parametrize("has_feedthrough", [False, True])
@pytest.mark.parametrize("timing", TIMINGS)
def test_integral_action_removes_loads_and_model_error(timing, has_feedthrough):
    sys, Q, _, QN, RN = create_system(8, 2, 3, has_feedthrough=has_feedthrough)
    result = gpi.lqg_gpi(
        sys, Q, 1, QN=QN, RN=RN, integral_action=True, control_indices=[2, 0], **timing
    )
    loop = result.closed_loop(ct.ss(sys.A, 1.02 * sys.B, sys.C, sys.D))
    assert loop.input_labels == ["yd[0]", "yd[1]", "u[1]"]
    assert (np.abs(loop.poles()) < 1 if timing else loop.poles().real < 0).all()
    assert_allclose(loop.dcgain()[:2], np.eye(2, 3), atol=1e-8)


@pytest.mark.parametrize("selection", ["y[1]", ["y[1]"], [0, 1, 0], [[0, -2, 0]]])
def test_one_input_tracks_the_selected_output(selection):
    sys, Q, R, QN, RN = create_system(9, 3, 1)
    result = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN, integral_action=selection)
    assert_allclose(result.closed_loop().dcgain()[1], [0, 1, 0], atol=1e-9)


def test_unreachable_set_points_are_met_in_the_least_squares_sense():
    sys, Q, R, QN, RN = create_system(9, 3, 1)
    gain = sys.dcgain()
    projection = gain @ gain.T @ Q / (gain.T @ Q @ gain)
    loop = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN).closed_loop()
    assert_allclose(loop.dcgain()[:3], projection, atol=1e-9)


def test_an_output_without_steady_gain_gets_no_feedforward_and_no_integrator():
    accelerometer = ct.tf([1, 0, 0], [1, 0.2, 4])
    result = gpi.lqg_gpi(accelerometer, 1, 1, QN=1, RN=1)
    assert_allclose(result.feedforward, 0, atol=1e-12)
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqg_gpi(accelerometer, 1, 1, QN=1, RN=1, integral_action=True)
    assert caught.value.reason is gpi.FailureReason.NOT_STABILIZABLE


@pytest.mark.parametrize("R", [1e-4, 1, 1e4])
@pytest.mark.parametrize("delay", [0, 20])
def test_default_integrators_settle_with_little_overshoot(delay, R):
    lag = ct.ss(-1 / 50, 0.7 / 50, 1, 0)
    result = gpi.lqg_gpi(lag, 1, R, QN=1, RN=1, integral_action=True, dt=1, delay=delay)
    y = ct.step_response(result.closed_loop(), 600).outputs[0, 0]
    assert y.max() < 1.04
    assert y[-1] == pytest.approx(1, abs=0.005)
    assert result.margins.phase[0] > 45


@pytest.mark.parametrize("dt", [0, 0.05])
def test_the_controller_does_not_depend_on_units(dt):
    sys, Q, R, QN, RN = create_system(10)
    x, y, u, time = (
        np.logspace(-4, 4, 5),
        np.array([1e3, 1e-3]),
        np.array([1e-2, 1e4]),
        1e3,
    )
    scaled = ct.ss(
        sys.A * x[:, None] / x / time,
        sys.B * x[:, None] / u / time,
        sys.C * y[:, None] / x,
        0,
    )
    Y, U = np.outer(y, y), np.outer(u, u)
    first = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN, integral_action=True, dt=dt)
    second = gpi.lqg_gpi(
        scaled,
        Q / Y,
        R / U,
        QN=QN * U * time,
        RN=RN * Y * time,
        integral_action=True,
        dt=dt * time,
    )
    points = [np.exp(0.1j)] * 2 if dt else [1j, 1j / time]
    expected = first.controller()(points[0]) * u[:, None] / np.tile(y, 2)
    assert_allclose(second.controller()(points[1]), expected, rtol=1e-6)


def test_the_controller_connects_by_name():
    result = gpi.lqg_gpi(SERVO, 10, 1, QN=1, RN=0.01, integral_action=True)
    controller = result.controller(name="lqg")
    assert (controller.name, controller.input_labels) == ("lqg", ["yd[0]", "angle"])
    loop = ct.interconnect(
        [SERVO, controller], inputs="yd[0]", outputs=["angle", "volts"]
    )
    assert_allclose(loop(2j), result.closed_loop()(2j))


def test_margins_equal_those_of_the_loop_transfer_function():
    result = gpi.lqg_gpi(SERVO, 10, 1, QN=1, RN=0.01)
    gain, phase, _, crossover = ct.margin(-result.controller()[0, 1] * SERVO)
    margins = result.margins
    assert_allclose(
        [margins.gain[0, 1], margins.phase[0], margins.delay[0]],
        [gain, phase, np.radians(phase) / crossover],
        rtol=1e-5,
    )
    assert f"{phase:.3g}°" in repr(result)


def test_saturation_winds_up_neither_the_integrator_nor_the_observer():
    sys = SERVO.sample(0.02)
    result = gpi.lqg_gpi(sys, 100, 1, QN=1, RN=1e-4, integral_action=True)
    y, u, estimation_error = simulate_saturated_step(result, sys, 5.0, 1.0)
    assert np.abs(u).max() == 1
    assert (u == 1).sum() > 50
    assert estimation_error.max() < 1e-9
    assert y.max() < 5.25
    assert y[-1] == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize("timing", TIMINGS)
def test_a_nonlinear_loop_near_its_operating_point_is_the_linear_loop(timing):
    def compute_rate(t, x, u, params):
        return [x[1], -params["g"] * np.sin(x[0]) - x[1] + u[1] + u[0]]

    pendulum = ct.nlsys(
        compute_rate,
        lambda t, x, u, params: x[:1],
        states=2,
        inputs=2,
        outputs=1,
        params={"g": 1},
    )
    x0, u0 = [0.5, 0], [0, 9.81 * np.sin(0.5)]
    linear = pendulum.linearize(x0, u0, params={"g": 9.81})
    result = gpi.lqg_gpi(
        linear,
        10,
        1,
        QN=1,
        RN=0.01,
        integral_action=True,
        control_indices=[1],
        operating_point=ct.OperatingPoint(x0, u0, outputs=[0.5]),
        **timing,
    )
    loop, t = result.closed_loop(pendulum, {"g": 9.81}), np.arange(30) * 0.05
    inputs = np.outer([1e-3, 2e-3], np.ones(30))
    actual = ct.input_output_response(
        loop,
        t,
        inputs,
        np.pad(x0, (0, loop.nstates - 2)),
        solve_ivp_kwargs={"rtol": 1e-8, "atol": 1e-10},
    )
    expected = ct.forced_response(result.closed_loop(), t, inputs)
    assert_allclose(actual.outputs - [[0.5], [u0[1]]], expected.outputs, atol=1e-5)


def test_limits_and_signals_are_absolute():
    result = gpi.lqg_gpi(SERVO, 1, 1, QN=1, RN=1, dt=0.1, operating_point=(20, 3))
    controller = result.controller(input_limits=(0, 5))
    state = np.zeros(controller.nstates)
    assert_allclose(controller.output(0, state, [20, 20]), 3)
    assert_allclose(controller.dynamics(0, state, [20, 20]), state)
    assert_allclose(controller.output(0, state, [0, 20]), 0)


def test_labelled_weights_are_aligned():
    sys, Q, R, QN, RN = create_system(11)
    names = ["y[1]", "y[0]"]
    labelled = [pd.DataFrame(X[::-1, ::-1], names, names) for X in (Q, RN)]
    first = gpi.lqg_gpi(sys, Q, R, QN=QN, RN=RN)
    second = gpi.lqg_gpi(sys, labelled[0], R, QN=QN, RN=labelled[1])
    assert_allclose(second.K, first.K)
    assert_allclose(second.L, first.L)


@pytest.mark.parametrize("timing", [TIMINGS[0], TIMINGS[-1]])
def test_a_result_unpacks_pickles_and_plots(timing):
    result = gpi.lqg_gpi(SERVO, 1, 1, QN=1, RN=1, integral_action=True, **timing)
    copy = pickle.loads(pickle.dumps(result))
    K, _, _ = copy
    assert_allclose(K, result.K)
    assert repr(copy) == repr(result)
    designed, true = copy.plot(sys=1.1 * SERVO).lines[1, 0]
    plt.close("all")
    for line in designed, true:
        assert line.get_ydata()[-1] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("sys", "keywords", "reason"),
    [
        (ct.ss(np.diag([1, -1]), [[0], [1]], [[1, 1]], 0), {}, "NOT_STABILIZABLE"),
        (ct.ss(np.diag([1, -1]), [[1], [1]], [[0, 1]], 0), {}, "NOT_DETECTABLE"),
        (SERVO, {"QN": 0}, "NOT_STABILIZABLE"),
        (SERVO, {"maxiter": 1}, "MAX_ITERATIONS"),
    ],
)
def test_a_problem_without_a_solution_has_its_reason(sys, keywords, reason):
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqg_gpi(sys, 1, 1, **{"QN": 1, "RN": 1} | keywords)
    assert caught.value.reason is gpi.FailureReason[reason]


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"integral_action": True}, ct.ControlDimension, "2 independent set points"),
        ({"integral_action": ["speed"]}, ct.ControlArgument, "speed"),
        ({"integral_action": [1, 0, 0]}, ct.ControlDimension, "2 columns"),
        ({"integral_action": [0, 0]}, ct.ControlArgument, "independent"),
        ({"integral_action": [1, 0], "Q": np.ones((3, 3))}, ValueError, "cross weight"),
        ({"Q": np.eye(5)}, ct.ControlDimension, "per output"),
        ({"Q": -1}, ValueError, "Q is indefinite"),
        ({"R": 0}, ValueError, "R must"),
        ({"QN": None}, ct.ControlArgument, "QN"),
        ({"QN": np.eye(5)}, ct.ControlDimension, "QN"),
        ({"RN": 0}, ValueError, "RN"),
        ({"delay": 0.1}, ct.ControlArgument, "dt"),
        ({"dt": 0.1, "delay": -1}, ValueError, "delay"),
        ({"operating_point": ([1], [1])}, ct.ControlDimension, "outputs"),
        ({"plant": np.eye(2)}, ct.ControlArgument, "ndarray"),
    ],
)
def test_a_bad_argument_is_named(keywords, error, text):
    arguments = {"plant": create_system(0, 2, 1)[0], "Q": 1, "R": 1, "QN": 1, "RN": 1}
    with pytest.raises(error, match=text):
        gpi.lqg_gpi(**arguments | keywords)


def test_closed_loop_rejects_a_plant_that_does_not_fit():
    result = gpi.lqg_gpi(SERVO, 1, 1, QN=1, RN=1, dt=0.1)
    with pytest.raises(ct.ControlArgument, match=r"dt=0\.2"):
        result.closed_loop(SERVO.sample(0.2))
    with pytest.raises(ct.ControlDimension):
        result.closed_loop(create_system(0)[0])
