"""policy_cost and lqr_reference, for every kind of plant that they accept."""

import control as ct
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.plants import DOUBLE_INTEGRATOR, create_converter, simulate_log
from tests.support.strategies import seeds


def assert_cost_is_infinite(*problem, **options):
    with pytest.raises(ValueError) as caught:
        gpi.policy_cost(*problem, **options)
    assert caught.value.reason is gpi.FailureReason.UNSTABLE_SOLUTION


def test_policy_cost_has_closed_forms():
    assert_allclose(gpi.policy_cost(1, 1, 3, 2, 5), [[(2 + 5 * 9) / 4]])
    assert_allclose(gpi.policy_cost(1, 1, 2, 5, K=0, discount=3), [[2]])
    discrete = ct.ss(2, 1, 1, 0, dt=True)
    assert_allclose(gpi.policy_cost(discrete, 1.5, 1, 4), [[(1 + 4 * 1.5**2) / 0.75]])
    # Dead-beat control of an integrator: x falls linearly to zero within one period.
    assert_allclose(gpi.policy_cost(0, 1, 2, 3, 1, dt=0.5), [[3 * 0.5 / 3 + 4 * 0.5]])


@pytest.mark.parametrize("timing", [{}, {"dt": 1e-4, "delay": 2.5e-4}])
def test_policy_cost_is_least_at_the_optimum(timing):
    A, B, Q, R = create_converter()
    K, P, _ = gpi.lqr_reference(A, B, Q, R, **timing)
    assert_allclose(gpi.policy_cost(A, B, K, Q, R, **timing), P, rtol=1e-10)
    assert gpi.policy_cost(A, B, 1.1 * K, Q, R, **timing).trace() > P.trace()
    assert_cost_is_infinite(A, B, -10 * K, Q, R, **timing)


def test_a_marginal_loop_has_no_finite_cost():
    assert_cost_is_infinite([[1, 1], [-2, -1]], [0, 1], 1, 1, K=0)
    assert_cost_is_infinite(*DOUBLE_INTEGRATOR, 1, 1, K=0)
    assert_cost_is_infinite(ct.ss(-1, 1, 1, 0, dt=1), 1, 1, K=0)


@given(seeds)
def test_an_undamped_oscillator_has_no_finite_cost_in_any_coordinates(seed):
    a, b = np.random.default_rng(seed).uniform(0.1, 10, 2)
    assert_cost_is_infinite([[a, b], [-(a * a + 1) / b, -a]], [0, 1], 1, 1, K=0)


def test_a_stiff_loop_with_a_slow_pole_has_a_finite_cost():
    poles = np.array([-1e9, -1e-5])
    P = gpi.policy_cost(np.diag(poles), [1, 1], 1, 1, K=0)
    assert_allclose(P.diagonal(), -0.5 / poles)


@pytest.mark.parametrize("convert", [pd.DataFrame, scipy.sparse.csr_array])
def test_tables_and_sparse_matrices_give_the_cost_of_arrays(convert):
    problem = *DOUBLE_INTEGRATOR, [[1, 2]], np.eye(2), [[1]]
    assert_allclose(gpi.policy_cost(*map(convert, problem)), gpi.policy_cost(*problem))


def test_logs_and_nonlinear_systems_stand_for_their_linear_model():
    A, B, K = np.array([[0, 1], [-2, -1]]), np.array([[0], [1]]), [[1, 2]]
    log = gpi.Trajectory(*simulate_log(np.random.default_rng(0), A, B, 500, 0.05))
    sys = ct.nlsys(lambda t, x, u, _: A @ np.sin(x) + B @ u, states=2, inputs=1)
    for plant in log, sys:
        assert_allclose(gpi.policy_cost(plant, K, 1, 1), gpi.policy_cost(A, B, K, 1, 1))
        assert_allclose(
            gpi.lqr_reference(plant, 1, 1).K, gpi.lqr_reference(A, B, 1, 1).K
        )
