"""The keywords of learn_policy, and how it calls the update function."""

import math

import control as ct
import numpy as np
import pytest

import control_gpi as gpi
from control_gpi.nonlinear.iteration import PolicyIteration
from tests.support.nonlinear_problems import PROBLEMS

CUBIC, COSINE = PROBLEMS["cubic"], PROBLEMS["cosine"]


def create_stop_callback(iteration_count):
    def stop_run(iterate):
        if iterate.iteration == iteration_count:
            raise StopIteration

    return stop_run


@pytest.mark.parametrize(
    ("k", "T", "horizon"),
    [
        (1, 0.1, 0.1),
        (3, 0.2, 0.6),
        (math.inf, 0.1, math.inf),
        (math.inf, None, math.inf),
    ],
)
def test_value_and_policy_iteration_reach_the_closed_form(k, T, horizon):
    result = COSINE.learn_policy(k=k, T=T)
    assert COSINE.compute_policy_error(result) < 1e-4
    assert result.history.horizon == pytest.approx(horizon)


@pytest.mark.parametrize(("k", "T"), [(1, 0.05), (4, 0.05), (1, 0.2), (math.inf, 0.1)])
def test_first_iterate_is_k_backups_under_lqr(k, T, monkeypatch):
    states, take_step = [], PolicyIteration.take_step

    def record_step(self, state):
        states.append(take_step(self, state))
        return states[-1]

    monkeypatch.setattr(PolicyIteration, "take_step", record_step)
    sys = ct.nlsys(lambda t, x, u, params: u - x**3, states=1, inputs=1)
    options = {"k": k, "T": T, "callback": create_stop_callback(1), "vectorized": True}
    result = gpi.learn_policy(sys, 1, 1, (-0.3, 0.3), **options)
    # Under u = −x, s = x² obeys ds/dt = −2s(1 + s), and the cost is log(1 + s) + c.
    x = np.array([-0.25, 0.2])
    decay = np.exp(-2 * k * T) * x**2 / (1 + x**2)
    final = decay / (1 - decay)
    expected = np.log((1 + x**2) / (1 + final)) + final
    value = states[0].round.policy.value.compute_values(x[None] / result.state_scale)
    assert value - x**2 == pytest.approx(expected - x**2, rel=0.15)


def test_callback_can_stop_the_run():
    result = CUBIC.learn_policy(callback=create_stop_callback(7))
    assert result.reason is gpi.FailureReason.STOPPED
    assert result.iterations == 7 and not result.converged
    assert result.validation.stabilized_share > result.validation.lqr_stabilized_share


def test_progress_bar_and_callback_see_every_iteration(capsys):
    iterates = []
    result = COSINE.learn_policy(progress=True, callback=iterates.append)
    assert [iterate.step for iterate in iterates] == list(result.history.step)
    assert f"{result.iterations}it" in capsys.readouterr().err


def test_seed_determines_the_result(get_result):
    expected = get_result("cosine").validation.costs
    assert np.array_equal(COSINE.learn_policy(seed=0).validation.costs, expected)
    assert not np.allclose(COSINE.learn_policy(seed=1).validation.costs, expected)


@pytest.mark.parametrize("vectorized", [False, True])
def test_update_function_may_overwrite_its_arguments(get_result, vectorized):
    column_counts = []

    def compute_derivative(t, x, u, params):
        column_counts.append(x[0].size)
        derivative = COSINE.derivative(x, params["gain"] * u)
        x[:], u[:] = np.nan, np.nan
        return derivative

    sys = ct.nlsys(compute_derivative, states=2, inputs=1, params={"gain": 5})
    result = gpi.learn_policy(
        sys, 1, 1, COSINE.region, params={"gain": 1}, vectorized=vectorized
    )
    assert result.call_count == sum(column_counts)
    expected = get_result("cosine").validation.costs
    assert result.validation.costs == pytest.approx(expected, rel=1e-6)
    x = np.array([1.0, -0.5])
    assert result.closed_loop().dynamics(0, x, [0]) == pytest.approx(
        COSINE.derivative(x, result.compute_input(x))
    )
    assert sys.params == {"gain": 5}


def test_model_may_be_undefined_outside_the_region():
    tank = ct.nlsys(lambda t, x, u, params: u - math.sqrt(x[0]), states=1, inputs=1)
    result = gpi.learn_policy(tank, 1, 1, (0.01, 4), (0, 3), operating_point=(1, 1))
    assert result.validation.stabilized_share == 1
    assert result.validation.mean_cost_ratio < 1


def test_plant_may_saturate_at_the_stated_limits():
    sys = ct.nlsys(lambda t, x, u, params: np.clip(u, -1, 1), states=1, inputs=1)
    result = gpi.learn_policy(sys, 1, 1, (-3, 3), (-1, 1), vectorized=True)
    assert result.compute_input([[-3, 0.5]]) == pytest.approx(np.array([[1, -0.5]]))
