"""The result as users hold it: systems, summaries and plots."""

import dataclasses
import pickle

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import SERVO, create_converter, discretize_plant, simulate_log

A, B = np.array([[0, 1], [-2, -0.5]]), np.array([[0], [1.0]])
ODD_NAMES = ["<b>$a_{$", "_x.y"]


def test_the_systems_match_python_controls_own():
    sys = ct.ss(A, B, np.eye(2), 0, outputs=["pos", "vel"], inputs=["force"])
    result = gpi.lqr_gpi(sys, 1, 1, integral_action=[[1, 0]])
    expected_systems = ct.create_statefbk_iosystem(
        sys, result.K, integral_action=np.array([[1, 0]])
    )
    for own, other in zip(
        (result.controller(), result.closed_loop()), expected_systems, strict=True
    ):
        assert (own.input_labels, own.output_labels) == (
            other.input_labels,
            other.output_labels,
        )
        assert own.dt == 0
        assert_allclose(own(0.3 + 1j), other(0.3 + 1j), atol=1e-12)


def test_the_closed_loop_is_right_for_any_c_and_d():
    sys = ct.ss(A, B, [[1, 2]], [[3]], states=["p", "v"], outputs=["y"], inputs=["f"])
    result = gpi.lqr_gpi(sys, 1, 1)
    loop = result.closed_loop()
    assert (loop.state_labels, loop.output_labels) == (["p", "v"], ["y", "f"])
    assert_allclose(loop.A, A - B @ result.K)
    assert_allclose(loop.C, np.vstack([sys.C - 3 * result.K, -result.K]))


def test_integral_action_tracks_a_step():
    result = gpi.lqr_gpi([[0, 1], [0, 0]], B, 1, 1, integral_action=[[1, 0]])
    assert_allclose(result.K, [[1 + 2**0.5, 1 + 2**0.5, 1]])
    # Position follows its reference, and ignores a constant load.
    assert_allclose(result.closed_loop().dcgain()[0, [0, 2]], [1, 0], atol=1e-12)


def test_a_result_is_frozen_and_survives_pickling():
    result = gpi.lqr_gpi(ct.ss(A, B, [1, 0], 0), 1, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.K = 0
    with pytest.raises(ValueError, match="read-only"):
        result.K[0, 0] = 0
    copy = pickle.loads(pickle.dumps(result))
    assert_allclose(copy.closed_loop().A, result.closed_loop().A)
    assert repr(copy) == repr(result)


def test_the_longest_sample_period():
    # An integrator under a held gain k is stable while kh < 2.
    assert_allclose(gpi.lqr_gpi(0, 1, 16, 1).max_sample_period, 0.5, rtol=1e-5)
    assert gpi.lqr_gpi(-1, 1, 0.1, 1).max_sample_period == np.inf
    result = gpi.lqr_gpi(*create_converter())
    for period, radius in (result.max_sample_period, 1.0), (200e-6, 2.5):
        F, G, _ = discretize_plant(*create_converter()[:2], period)
        assert_allclose(
            np.abs(np.linalg.eigvals(F - G @ result.K)).max(), radius, rtol=0.02
        )


@pytest.fixture(scope="module", name="displayed_objects")
def create_displayed_objects():
    data = simulate_log(np.random.default_rng(0), A, B, 1500, 0.05, sensor=0.01)
    result = gpi.lqr_gpi(gpi.Trajectory(*data, states=ODD_NAMES), 1, 1)
    return {
        "result": result,
        "diagnostics": result.diagnostics,
        "comparison": gpi.compare({ODD_NAMES[0]: result}),
        "report": gpi.bound_report(result),
        "sweep": gpi.sweep_horizons(A, B, 1, 1, horizons=[0.5, 2]),
    }


@pytest.mark.parametrize("name", ["result", "diagnostics", "comparison"])
def test_names_stay_text_in_summaries(displayed_objects, name):
    assert ODD_NAMES[0] in repr(displayed_objects[name])
    assert "&lt;b&gt;$a_{$" in displayed_objects[name]._repr_html_()


@pytest.mark.parametrize(
    "name", ["result", "diagnostics", "comparison", "report", "sweep"]
)
def test_plots_take_the_usual_options_and_draw_odd_names(displayed_objects, name):
    plot = displayed_objects[name].plot(
        title="$_{$", label="_$^$", rcParams={"lines.linewidth": 7}
    )
    plot.figure.canvas.draw()
    assert isinstance(plot, ct.ControlPlot)
    assert plot.lines[0, 0][0].get_linewidth() == 7
    legend = plot.axes[0, 0].get_legend().get_texts()
    assert r"_\$^\$" in legend[0].get_text()
    assert displayed_objects[name].plot(ax=plot.axes).figure is plot.figure
    plt.close(plot.figure)


def test_a_result_states_its_problem():
    sys = ct.ss(A, B, [1, 0], 0, states=["p", "v"], inputs=["f"])
    result = gpi.lqr_gpi(
        sys, 2, 3, integral_action=[1, 0], dt=0.1, delay=0.15, method="scipy"
    )
    assert (len(result), result.reason, result.input_labels) == (3, None, ["f"])
    assert result.state_labels == ["p", "v", "integral[0]", "f(k-2)", "f(k-1)"]
    assert_allclose(
        np.block([[result.Q, result.N], [result.N.T, result.R]]), np.diag([2, 2, 2, 3])
    )
    assert_allclose(result.system(1j), sys(1j))
    assert "dt = 0.1, and a delay of 0.15" in repr(result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "sys",
    [
        ct.ss(A, B, np.eye(2), 0, states=["angle", "rate"]),
        ct.nlsys(
            lambda t, x, u, _: A @ x + B @ u,
            None,
            states=2,
            inputs=1,
            outputs=["a", "b"],
        ),
        ct.nlsys(
            lambda t, x, u, _: A @ x + B @ u,
            lambda t, x, u, _: x,
            states=["p", "v"],
            inputs=1,
            outputs=2,
        ),
    ],
)
def test_the_controller_connects_by_name_without_a_warning(sys):
    result = gpi.lqr_gpi(sys, 1, 1)
    controller = result.controller(name="law")
    assert (controller.name, controller.input_labels[3:]) == ("law", sys.output_labels)
    loop = ct.interconnect(
        [sys, controller], inputs=controller.input_labels[:3], outputs=sys.output_labels
    )
    assert_allclose(loop.dynamics(0, [1, 2], [0, 0, 0]), (A - B @ result.K) @ [1, 2])


@pytest.mark.parametrize("selection", [["force"], [1], -1, slice(1, 2), "force"])
@pytest.mark.parametrize("timing", [{}, {"dt": 0.1, "delay": 0.15}])
def test_other_inputs_are_disturbances_that_integral_action_rejects(selection, timing):
    sys = ct.ss(A, np.hstack([-2 * B, B]), np.eye(2), 0, inputs=["load", "force"])
    options = {"integral_action": [1, 0], **timing}
    result = gpi.lqr_gpi(sys, 1, 1, control_indices=selection, **options)
    assert_allclose(result.K, gpi.lqr_gpi(A, B, 1, 1, **options).K)
    loop = result.closed_loop(sys)
    assert loop.input_labels[-1] == "load"
    assert_allclose(loop.dcgain()[:, [0, -1]], [[1, 0], [0, 0], [2, 2]], atol=1e-10)


def simulate_digital_loop(
    controller, sys, x, reference, delay, step_count, limit=np.inf
):
    """Step the controller on the exactly integrated plant; return the states."""
    whole, fraction = divmod(delay / controller.dt, 1)
    F1, G1, _ = discretize_plant(sys.A, sys.B, fraction * controller.dt)
    F2, G2, _ = discretize_plant(sys.A, sys.B, (1 - fraction) * controller.dt)
    state, queue, states = np.zeros(controller.nstates), [[0]] * int(whole + 1), []
    for _ in range(step_count):
        states.append(x)
        signals = np.append(reference, x)
        queue.append(np.clip(controller.output(0, state, signals), -limit, limit))
        state = controller.dynamics(0, state, signals)
        x = F2 @ (F1 @ x + G1 @ queue.pop(0)) + G2 @ queue[0]
    return np.transpose(states)


@pytest.mark.parametrize("delay", [0, 0.25, 0.3125])
def test_the_digital_closed_loop_is_the_controller_on_the_true_plant(delay):
    sys = ct.ss(A, B, np.eye(2), 0)
    result = gpi.lqr_gpi(sys, 1, 1, integral_action=[1, 0], dt=0.125, delay=delay)
    reference, times = np.array([1, 0.2, 0.5]), 0.125 * np.arange(20)
    expected = simulate_digital_loop(
        result.controller(), sys, np.zeros(2), reference, delay, 20
    )
    nonlinear = ct.nlsys(lambda t, x, u, _: A @ x + B @ u, states=2, inputs=1)
    for loop in result.closed_loop(), result.closed_loop(nonlinear):
        response = ct.input_output_response(
            loop, times, np.tile(reference[:, None], 20)
        )
        assert_allclose(response.outputs[:2], expected, atol=1e-8)
    assert_allclose(np.poly(result.closed_loop().poles()), np.poly(result.E), atol=1e-9)


def test_a_plant_in_another_timebase_is_rejected():
    sys = ct.ss(A, B, np.eye(2), 0)
    digital = gpi.lqr_gpi(sys, 1, 1, dt=0.1)
    assert_allclose(digital.closed_loop(sys.sample(0.1)).A, digital.closed_loop().A)
    for result in digital, gpi.lqr_gpi(sys, 1, 1):
        with pytest.raises(ct.ControlArgument, match="timebase"):
            result.closed_loop(sys.sample(0.2))


def test_a_nonlinear_closed_loop_returns_to_its_operating_point():
    tank = ct.nlsys(lambda t, x, u, _: u - np.sqrt(x), states=1, inputs=1)
    result = gpi.lqr_gpi(tank, 1, 1, operating_point=([4], [2]))
    response = ct.input_output_response(
        result.closed_loop(tank), np.linspace(0, 20), 0, [1]
    )
    assert_allclose(response.outputs[:, 0], [1, 2 + 3 * result.K.item()])
    assert_allclose(response.outputs[:, -1], [4, 2], rtol=5e-3)


def test_anti_windup_removes_the_overshoot_of_a_large_step():
    options = {"integral_action": [1, 0], "dt": 0.01, "delay": 0.015}
    result = gpi.lqr_gpi(SERVO, np.diag([100, 1, 1000]), 1 / 144, **options)
    windup, protected = (
        simulate_digital_loop(law, SERVO, np.zeros(2), [10, 0, 0], 0.015, 1000, 12)[0]
        for law in (result.controller(), result.controller(input_limits=(-12, 12)))
    )
    assert windup.max() > 17
    assert protected.max() < 10.3
    assert_allclose(protected[-1], 10, rtol=1e-6)


def test_a_continuous_controller_with_limits_connects_and_does_not_wind_up():
    result = gpi.lqr_gpi(
        SERVO, np.diag([100, 1, 1000]), 1 / 144, integral_action=[1, 0]
    )
    law = result.controller(input_limits=(-12, 12))
    loop = ct.interconnect(
        [SERVO, law], inputs=law.input_labels[:3], outputs=["y[0]", "u[0]"]
    )
    position, volts = ct.input_output_response(
        loop, np.linspace(0, 6, 300), [10, 0, 0]
    ).outputs
    assert (np.abs(volts).max(), round(position[-1], 2)) == (12, 10)
    assert position.max() < 10.3


@pytest.mark.parametrize("timing", [{}, {"dt": 0.1, "delay": 0.2}])
def test_limits_are_absolute(timing):
    result = gpi.lqr_gpi(-0.25, 1, 1, 1, operating_point=([4], [2]), **timing)
    law = result.controller(input_limits=(0, 2.5))
    outputs = [
        law.output(0, np.zeros(law.nstates), [4, 2, x]).item() for x in (4, 0, 40)
    ]
    assert_allclose(outputs, [2, 2.5, 0])
    for limits in (-1, 1), (3, 0), 5, ([0, 0], [3, 3]):
        with pytest.raises(ValueError, match="input_limits"):
            result.controller(input_limits=limits)
