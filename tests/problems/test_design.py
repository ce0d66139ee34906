"""Hold discretization, the discrete problem and the gain's sensitivity."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi.problems.cost import Cost
from control_gpi.problems.discrete import DiscreteProblem
from control_gpi.problems.sampled import discretize_zoh, integrate_held_cost
from control_gpi.problems.sensitivity import compute_gain_changes
from control_gpi.problems.specification import split_time
from tests.support.digital import create_joint_weight, integrate_held_window
from tests.support.plants import compute_relative_error, create_random_plant
from tests.support.strategies import seeds


def create_discrete_problem(seed):
    random = np.random.default_rng(seed)
    F, G = create_random_plant(random, 3, 2)
    W, _ = create_joint_weight(random, 3, 2)
    return F, DiscreteProblem(G, Cost.from_joint_weight(W, 3, 0.0), F - np.eye(3))


@given(seeds)
def test_the_held_window_matches_van_loans_method(seed):
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, 4, 2, 0.5)
    W, _ = create_joint_weight(random, 4, 2)
    maps, cost = integrate_held_window(A, B, W, 0.4, discount=0.7)
    assert_allclose(
        np.hstack(discretize_zoh(A, B, 0.4)), maps - np.eye(4, 6), atol=1e-13
    )
    own = integrate_held_cost(A, B, Cost.from_joint_weight(W, 4, 0.7), 0.4)
    assert compute_relative_error(own, cost) < 1e-12


def test_a_stack_is_discretized_like_its_members():
    random = np.random.default_rng(0)
    A, B = random.standard_normal((5, 3, 3)), 1e6 * random.standard_normal((5, 3, 1))
    for i, (D, G) in enumerate(zip(*discretize_zoh(A, B, 0.5), strict=True)):
        assert_allclose(np.hstack([D, G]), np.hstack(discretize_zoh(A[i], B[i], 0.5)))


@given(seeds)
def test_the_compensated_residual_resolves_what_rounding_hides(seed):
    _, problem = create_discrete_problem(seed)
    F, cost = np.eye(3) + problem.D, problem.cost
    P = scipy.linalg.solve_discrete_are(F, problem.B, cost.Q, cost.R, s=cost.N)
    K = problem.compute_greedy_gain(P)
    residual = problem.compute_compensated_residual(problem.D, K, P)
    exact_D, G, W, exact_K, exact_P = map(
        np.vectorize(Fraction), (problem.D, problem.B, cost.joint_weight, K, P)
    )
    identity = np.eye(3, dtype=int)
    closed, law = identity + exact_D - G @ exact_K, np.vstack([identity, -exact_K])
    expected = (closed.T @ exact_P @ closed - exact_P + law.T @ W @ law).astype(float)
    assert compute_relative_error(residual, expected) < 1e-3


@given(seeds)
def test_the_bilinear_transform_keeps_the_riccati_solution(seed):
    F, problem = create_discrete_problem(seed)
    (A, continuous), cost = problem.convert_to_continuous(), problem.cost
    P = scipy.linalg.solve_discrete_are(F, problem.B, cost.Q, cost.R, s=cost.N)
    own = continuous.cost
    same = scipy.linalg.solve_continuous_are(A, continuous.B, own.Q, own.R, s=own.N)
    assert compute_relative_error(same, P) < 1e-7


@pytest.mark.parametrize(
    ("duration", "expected"),
    [(0.3, (3, 0)), (0.7, (7, 0)), (0.25, (2, 0.5)), (0, (0, 0))],
)
def test_a_delay_that_is_whole_up_to_rounding_is_whole(duration, expected):
    assert split_time(duration, 0.1) == expected


@pytest.mark.parametrize("timing", [{}, {"dt": 0.1}, {"dt": 0.1, "delay": 0.25}])
def test_the_gain_sensitivity_is_the_derivative_of_the_optimum(timing):
    random = np.random.default_rng(0)
    A, B = create_random_plant(random, 3, 2, 0.5)
    direction = 1e-6 * random.standard_normal((3, 5))
    options = {"integral_action": [1, 0, 0], "discount": 0.01, **timing}
    result = gpi.lqr_gpi(A, B, 1, 1, **options)
    model = replace(result.model, covariance_factor=direction[None])
    (change,) = compute_gain_changes(model, result.specification, result.K, result.P)
    moved = gpi.lqr_reference(
        A + direction[:, :3], B + direction[:, 3:], 1, 1, **options
    )
    assert compute_relative_error(change, moved.K - result.K) < 1e-3
