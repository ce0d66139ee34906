"""The polynomial, the value function, the greedy input and the simulator."""

import numpy as np
import pytest
from scipy.differentiate import jacobian
from scipy.optimize import lsq_linear

from control_gpi.nonlinear.comparison import validate_policy
from control_gpi.nonlinear.plant import NonlinearPlant
from control_gpi.nonlinear.policy import Policy, ValueFunction, minimize_in_box
from control_gpi.nonlinear.polynomial import MonomialBasis, Polynomial
from control_gpi.nonlinear.problem import validate_problem
from control_gpi.nonlinear.scaling import scale_plant
from control_gpi.nonlinear.simulation import Simulator
from tests.support.nonlinear_problems import PROBLEMS


def create_cubic_plant():
    sys, one = PROBLEMS["cubic"].create_system(), np.ones((1, 1))
    problem = validate_problem(sys, 1, 1, (-2, 2), None, None)
    return scale_plant(NonlinearPlant(sys, problem, None, True), 0 * one, one, one, one)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    basis = MonomialBasis(np.arange(3), rng.uniform(1, 2, 3), 3, 5)
    correction = Polynomial(basis, 0.3 * rng.normal(size=basis.size))
    value = ValueFunction(np.diag([2, 1, 0.0]), np.diag([0, 0, 0.5]), correction)
    x, directions = rng.normal(size=(3, 1)), rng.normal(size=(2, 3, 1))

    def compute_derivative(function):
        def evaluate_function(z):
            values = function(z.reshape(3, -1))
            return values.reshape(-1, *z.shape[1:])

        return jacobian(evaluate_function, x[:, 0], initial_step=0.01).df

    expected = compute_derivative(value.compute_values).T
    assert value.compute_gradient(x) == pytest.approx(expected, abs=1e-7)
    expected = compute_derivative(basis.compute_features) @ directions
    assert basis.differentiate_features(x, directions) == pytest.approx(
        expected, abs=1e-7
    )


@pytest.mark.parametrize("seed", range(5))
def test_greedy_input_solves_the_box_constrained_problem(seed):
    rng = np.random.default_rng(seed)
    factor, target = rng.normal(size=(6, 3)), 4 * rng.normal(size=6)
    limits = np.array([[-1, -0.2, -np.inf], [0.5, 0.2, 1]])
    expected = lsq_linear(factor, target, limits, method="bvls").x
    u = minimize_in_box(factor.T @ factor, -2 * factor.T @ target[:, None], limits)
    assert u[:, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("duration", [0.03, 1.7, np.inf])
def test_simulated_costs_match_the_closed_form(duration):
    plant, x = create_cubic_plant(), np.array([-0.9, 0.1, 0.6])
    # Under u = −x, s = x² obeys ds/dt = −2s(1 − s), and the cost is −log(1 − s) + c.
    decay = np.exp(-2 * duration) * x**2 / (1 - x**2)
    expected = np.log((1 - decay / (1 + decay)) / (1 - x**2))
    simulator = Simulator(plant, duration)
    trajectories = simulator.simulate_policy(plant.lqr_policy, x[None] / plant.scale)
    assert trajectories.costs == pytest.approx(expected, rel=2e-3)


def test_escape_and_other_equilibria_count_as_failures():
    plant = create_cubic_plant()
    x = np.array([[0, 0.99, 1, 1.01]]) / plant.scale
    rollouts = Simulator(plant).simulate_policy(plant.lqr_policy, x)
    assert rollouts.succeeded.tolist() == [True, True, False, False]


def test_validation_replaces_a_worse_policy_by_lqr():
    plant = create_cubic_plant()
    lqr, basis = plant.lqr_policy, MonomialBasis(np.arange(1), np.ones(1), 3, 4)
    correction = Polynomial(basis, np.array([0, -4.0]))
    value = ValueFunction(lqr.value.P, lqr.value.offset, correction)
    worse = Policy(value, lqr.K, lqr.R, lqr.limits, lqr.B)
    rng = np.random.default_rng(0)
    policy, evidence = validate_policy(plant, Simulator(plant), worse, rng)
    assert policy.is_lqr and np.array_equal(evidence.costs, evidence.lqr_costs)
