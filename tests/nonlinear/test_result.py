"""PolicyResult: its systems, its summary and its plots."""

import pickle

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest

import control_gpi as gpi
from tests.support.nonlinear_problems import PROBLEMS

COSINE = PROBLEMS["cosine"]
TIMES = np.linspace(0, 8, 81)
TOLERANCES = {"solve_ivp_kwargs": {"rtol": 1e-7, "atol": 1e-9}}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_controller_connects_by_name_and_never_calls_the_plant():
    calls = []

    def compute_derivative(t, x, u, params):
        calls.append(t)
        return COSINE.derivative(x, u)

    sys = ct.nlsys(compute_derivative, states=2, inputs=["force"], outputs=["a", "b"])
    result = gpi.learn_policy(sys, 1, 1, COSINE.region, vectorized=True)
    calls.clear()
    controller = result.controller(name="policy")
    assert controller([1, 2]) == pytest.approx(-2 * (np.cos(2) + 2))
    assert controller.name == "policy" and not calls

    connected = ct.interconnect(
        [sys, controller], inplist=[], outlist=["a", "b", "force"]
    )
    expected, actual = (
        ct.input_output_response(loop, TIMES, 0, [1, 2], **TOLERANCES).outputs
        for loop in (connected, result.closed_loop())
    )
    assert actual == pytest.approx(expected, abs=1e-5)
    assert result.closed_loop().output_labels == ["a", "b", "force"]
    cost = np.trapezoid((actual**2).sum(axis=0), TIMES)
    assert cost == pytest.approx(result.compute_value([1, 2]), rel=0.1)


def test_closed_loop_input_is_a_disturbance(get_result):
    derivative = get_result("cubic").closed_loop().dynamics(0, [0], [0.3])
    assert derivative == pytest.approx([0.3])


@pytest.mark.parametrize("name", ["cosine", "swing_up"])
def test_input_is_finite_and_limited_at_any_distance(get_result, name):
    result, rng = get_result(name), np.random.default_rng(0)
    x = rng.normal(size=(2, 601)) * np.logspace(-300, 300, 601)
    u = result.compute_input(np.pad(x, ((0, 0), (0, 1))))
    lower, upper = result.input_limits
    assert np.isfinite(u).all() and (lower <= u).all() and (u <= upper).all()


def test_batches_keep_their_shape(get_result):
    result, x = get_result("cosine"), np.arange(24).reshape(2, 3, 4) / 12
    assert result.compute_input(x)[:, 1, 2] == pytest.approx(
        result.compute_input(x[:, 1, 2])
    )
    assert result.compute_value(x).shape == (3, 4)
    assert isinstance(result.compute_value([1, 1]), float)
    with pytest.raises(ct.ControlDimension):
        result.compute_input(np.ones((3, 2)))
    with pytest.raises(ValueError, match="finite"):
        result.compute_input([np.nan, 0])


def test_pickled_result_keeps_the_policy_and_needs_the_plant(get_result):
    result, x = get_result("cosine"), COSINE.sample_states(5)
    restored = pickle.loads(pickle.dumps(result))
    assert np.array_equal(restored.compute_input(x), result.compute_input(x))
    with pytest.raises(ValueError, match="sys"):
        restored.closed_loop()
    with pytest.raises(ct.ControlDimension):
        restored.closed_loop(PROBLEMS["cubic"].create_system())
    loops = restored.closed_loop(COSINE.create_system()), result.closed_loop()
    assert np.allclose(*(loop.dynamics(0, x[:, 0], [0]) for loop in loops))


def test_summary_states_a_sampled_estimate(get_result):
    result = get_result("cubic")
    assert result.validation.stabilized_share_bound == pytest.approx(0.05 ** (1 / 500))
    for text in " ".join(str(result).split()), result._repr_html_():
        assert "500 held-out rollouts, not a proof" in text
        assert f"{result.validation.lqr_stabilized_share:.1%}" in text


def test_plots_show_the_result(get_result):
    result = get_result("cubic")
    line = result.plot().lines[0, 0][0]
    assert np.array_equal(line.get_ydata(), result.history.bellman_error)
    x, value = result.plot_value().lines[0, 0][0].get_data()
    assert value == pytest.approx(result.compute_value([x]))
    both, policy_only = result.plot_stabilized_set().lines[0, 0]
    assert np.abs(both.get_xdata()).max() < 1 < np.abs(policy_only.get_xdata()).min()
    policy, lqr = result.plot_response().lines[0, 0]
    assert abs(policy.get_ydata()[-1]) < 0.01 and abs(lqr.get_ydata()[-1]) > 2


def test_plots_select_states_and_keep_names_as_text():
    names = [r"$\bad{$", "_rate"]
    sys = ct.nlsys(lambda t, x, u, p: COSINE.derivative(x, u), states=names, inputs=1)
    result = gpi.learn_policy(sys, 1, 1, COSINE.region, vectorized=True)
    for create_plot in result.plot_value, result.plot_stabilized_set:
        plot = create_plot(["_rate", 0])
        plot.figure.canvas.draw()
        assert plot.axes[0, 0].get_xlabel().strip() == "_rate"
        with pytest.raises(ValueError, match="speed"):
            create_plot(["speed"])
    result.plot_response().figure.canvas.draw()
