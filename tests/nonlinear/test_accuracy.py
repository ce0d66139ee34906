"""Learned policies against closed forms, reference costs and invariances."""

from dataclasses import replace

import control as ct
import numpy as np
import pytest
import scipy.linalg

import control_gpi as gpi
from tests.support.nonlinear_problems import (
    PROBLEMS,
    REFERENCE_COSTS,
    load_reference_costs,
)

CUBIC, COSINE = PROBLEMS["cubic"], PROBLEMS["cosine"]


@pytest.mark.parametrize("name", ["cubic", "cosine"])
def test_policy_matches_the_closed_form(get_result, name):
    assert PROBLEMS[name].compute_policy_error(get_result(name)) < 1e-4


def test_value_matches_the_closed_form(get_result):
    x = np.linspace(-2, 2, 40)
    expected = (x**4 + x**2 * np.sqrt(1 + x**4) + np.arcsinh(x**2)) / 2
    assert get_result("cubic").compute_value([x]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif(not REFERENCE_COSTS.exists(), reason="no ../shared directory")
@pytest.mark.parametrize("name", ["van_der_pol", "attitude"])
def test_cost_is_near_the_open_loop_optimum(get_result, name):
    x, optimal = load_reference_costs(name)
    result = get_result(name)
    costs = PROBLEMS[name].simulate_costs(result.compute_input, x)
    assert -1e-3 < np.mean(costs / optimal - 1) < 5e-3
    assert result.validation.stabilized_share >= 0.995
    assert result.call_count < 1_000_000


def test_pendulum_swings_up_within_its_limits(get_result):
    problem, result = PROBLEMS["swing_up"], get_result("swing_up")
    x = problem.sample_states(100)
    assert np.isfinite(problem.simulate_costs(result.compute_input, x)).mean() >= 0.95
    assert np.abs(result.compute_input(x)).max() == 5
    assert result.validation.lqr_stabilized_share < 0.45
    assert result.call_count < 1_000_000


@pytest.mark.parametrize("name", ["cubic", "swing_up"])
def test_validation_agrees_with_an_independent_simulation(get_result, name):
    problem, result = PROBLEMS[name], get_result(name)
    x = result.validation.initial_states[:, :60]
    for compute_input, reported in (
        (result.compute_input, result.validation.costs[:60]),
        (problem.create_saturated_lqr(), result.validation.lqr_costs[:60]),
    ):
        with np.errstate(all="ignore"):
            expected = problem.simulate_costs(compute_input, x)
        is_stabilized = np.isfinite(expected)
        assert np.array_equal(np.isfinite(reported), is_stabilized)
        errors = reported[is_stabilized] / expected[is_stabilized] - 1
        assert np.median(np.abs(errors)) < 3e-3


@pytest.mark.parametrize("seed", range(2))
def test_linear_plant_gets_the_lqr_gain_without_a_riccati_solver(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    sys = ct.ss(rng.normal(size=(3, 3)), rng.normal(size=(3, 2)), np.eye(3), 0)
    R = np.array([[2, 0.5], [0.5, 1]])
    K, P, _ = ct.lqr(sys, np.eye(3), R)
    monkeypatch.delattr(scipy.linalg, "solve_continuous_are")
    for name in "lqr", "care":
        monkeypatch.delattr(ct, name)
    result = gpi.learn_policy(sys, 1, R, (-1, 2), vectorized=True)
    assert result.is_lqr and result.converged
    assert -result.compute_input(np.eye(3)) == pytest.approx(K, rel=1e-6)
    assert result.compute_value(np.eye(3)) == pytest.approx(P.diagonal(), rel=1e-6)
    assert "gained nothing" in str(result)


def test_gain_at_the_operating_point_is_the_lqr_gain(get_result):
    result = get_result("swing_up")
    gain = -result.compute_input(1e-9 * np.eye(2)) / 1e-9
    assert not result.is_lqr
    assert gain == pytest.approx(result.K, rel=1e-6)


def test_costs_do_not_depend_on_units_or_origin(get_result):
    unit, input_unit, time_unit = np.array([[1e3], [1e-2]]), 50.0, 1e-3
    origin, bias = np.array([[300.0], [-0.2]]), 7.0

    def compute_derivative(t, x, u, params):
        rate = COSINE.derivative((x - origin) / unit, (u - bias) / input_unit)
        return unit * rate / time_unit

    result = gpi.learn_policy(
        ct.nlsys(compute_derivative, states=2, inputs=1),
        np.diag(1 / unit[:, 0] ** 2) / time_unit,
        1 / input_unit**2 / time_unit,
        (origin - 2 * unit, origin + 2 * unit),
        operating_point=(origin, [bias]),
        vectorized=True,
    )
    original, x = get_result("cosine"), COSINE.sample_states(50)
    inputs = (result.compute_input(origin + unit * x) - bias) / input_unit
    assert inputs == pytest.approx(original.compute_input(x), abs=1e-5)
    assert result.validation.costs == pytest.approx(original.validation.costs, rel=1e-3)


@pytest.mark.parametrize("region", [(-0.3, 2), (0, 2)])
def test_region_may_be_off_centre(region):
    result = gpi.learn_policy(CUBIC.create_system(), 1, 1, region, vectorized=True)
    x = np.linspace(*region, 30)[None]
    assert result.compute_input(x) == pytest.approx(CUBIC.optimal_input(x), abs=5e-3)
    assert result.validation.stabilized_share == 1


def test_rounded_operating_point_is_refined():
    problem = replace(CUBIC, derivative=lambda x, u: (x - 350.1) ** 3 + x - 350.1 + u)
    result = gpi.learn_policy(
        problem.create_system(),
        1,
        1,
        (349, 351),
        operating_point=([350], [0]),
        vectorized=True,
    )
    point = result.operating_point
    assert problem.derivative(point.states, point.inputs) == pytest.approx(0, abs=1e-4)
    assert result.validation.stabilized_share == 1


def test_state_without_cost_leaves_the_policy_unchanged():
    sys = ct.nlsys(
        lambda t, x, u, params: [x[0] ** 3 + u[0], x[0] ** 2 - x[1]], states=2, inputs=1
    )
    result = gpi.learn_policy(sys, np.diag([1, 0]), 1, (-1.5, 1.5), vectorized=True)
    x = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 50))
    assert result.compute_input(x) == pytest.approx(
        CUBIC.optimal_input(x[:1]), abs=0.02
    )
