"""The paper's equivalent forms agree with one another and with the learner."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from hypothesis import given
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import theory
from tests.support.plants import compute_relative_error, create_random_plant
from tests.support.strategies import seeds


def create_problem(seed):
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, 4, 2, slowest=-1)
    options = {
        "N": 0.2 * random.uniform(-1, 1, (4, 2)),
        "discount": random.uniform(0, 1),
    }
    root = 0.1 * random.standard_normal((4, 4))
    return (A, B, 1, 2), options, root @ root.T, random.standard_normal((2, 4)) / 5


@given(seeds)
def test_the_forms_of_k_backups_agree(seed):
    plant, options, P, K = create_problem(seed)
    operators = theory.Operators(*plant, **options)
    backed_up = operators.dp(K, P, 0.1, k=7)
    assert compute_relative_error(operators.backups(K, P, 0.7), backed_up) < 1e-12
    assert compute_relative_error(operators.newton_backups(K, P, 0.7), backed_up) < 1e-8
    residual = operators.residual_after_backups(K, P, 0.7)
    assert compute_relative_error(operators.lyapunov(K, backed_up), residual) < 1e-11
    learned = gpi.lqr_gpi(*plant, **options, k=7, T=0.1, P0=P, K0=K, iterations=1)
    assert compute_relative_error(learned.P, backed_up) < 1e-12


@given(seeds)
def test_the_forms_of_a_step_agree_with_the_learner(seed):
    plant, options, P, _ = create_problem(seed)
    operators = theory.Operators(*plant, **options)
    iterates = gpi.lqr_gpi(*plant, **options, k=3, T=0.1, P0=P, iterations=4).history.P
    for P, following in pairwise(iterates):
        assert compute_relative_error(operators.step(P, 0.3), following) < 1e-12
        assert compute_relative_error(P + operators.M(P, 0.3), following) < 1e-12
        assert compute_relative_error(operators.newton_step(P, 0.3), following) < 1e-8
        residual = operators.residual_after_step(P, 0.3)
        assert_allclose(operators.riccati(following), residual, atol=1e-11)


def test_the_dp_operator_is_its_defining_integral():
    (A, B, *_), _, P, K = create_problem(0)
    closed = A - B @ K

    def compute_running_cost(t):
        flow = scipy.linalg.expm(closed * t)
        return flow.T @ (np.eye(4) + 2 * K.T @ K) @ flow

    end = scipy.linalg.expm(closed * 2)
    expected = scipy.integrate.quad_vec(compute_running_cost, 0, 2)[0] + end.T @ P @ end
    assert_allclose(theory.Operators(A, B, 1, 2).dp(K, P, 2), expected, atol=1e-10)


@given(seeds)
def test_equal_horizons_give_equal_iterates(seed):
    plant, options, P, _ = create_problem(seed)
    runs = [
        gpi.lqr_gpi(*plant, **options, k=k, T=0.6 / k, P0=P, iterations=5)
        for k in (1, 6, 1000)
    ]
    for run in runs[1:]:
        assert compute_relative_error(run.history.P, runs[0].history.P) < 1e-11


@given(seeds)
def test_an_infinite_k_is_kleinmans_iteration(seed):
    (A, B, Q, R), *_ = create_problem(seed)
    operators, P = theory.Operators(A, B, Q, R), np.zeros((4, 4))
    for learned in gpi.lqr_pi(A, B, Q, R, P0=0, iterations=4).history.P[1:]:
        K, newton = B.T @ P / R, operators.newton_step(P, np.inf)
        P = scipy.linalg.solve_continuous_lyapunov(
            (A - B @ K).T, -np.eye(4) - R * K.T @ K
        )
        assert compute_relative_error(learned, P) < 1e-10
        assert compute_relative_error(newton, P) < 1e-10


@pytest.mark.parametrize(
    ("A", "horizon", "expected"),
    [
        ([[0]], 3, 3),
        ([[1]], 2, np.expm1(4) / 2),
        ([[1]], np.inf, np.inf),
        (np.diag([-1e9, -1e-3]), np.inf, 500),
        (np.diag([-1e9, -1.0]), 1e6, 0.5),
        ([[-1e-5, 100], [-100, -1e-5]], np.inf, 5e4),
    ],
)
def test_phi_has_closed_forms(A, horizon, expected):
    assert_allclose(theory.phi(A, horizon), expected, rtol=1e-6)


@pytest.mark.parametrize("damping", [1e-1, 1e-3, 1e-6])
def test_phi_of_a_lightly_damped_oscillator(damping):
    # The norm repeats each half turn, so the half turns form a geometric series.
    spin = np.array([[0, 1], [-4 * np.pi**2, 0]])
    A = spin - damping * np.eye(2)
    first = scipy.integrate.quad(
        lambda t: np.linalg.norm(scipy.linalg.expm(A * t), 2) ** 2, 0, 0.5
    )
    assert_allclose(theory.phi(A, np.inf), first[0] / -np.expm1(-damping), rtol=1e-3)


@pytest.mark.parametrize(("n", "rtol"), [(3, 1e-6), (10, 1e-5), (30, 1e-3), (60, 1e-2)])
def test_phi_agrees_with_plain_quadrature(n, rtol):
    A, _ = create_random_plant(np.random.default_rng(n), n, 1)
    t = np.linspace(0, 4, 801)
    norms = np.linalg.norm(scipy.linalg.expm(t[:, None, None] * A), 2, axis=(1, 2))
    assert_allclose(theory.phi(A, 4), scipy.integrate.simpson(norms**2, x=t), rtol=rtol)


def test_forms_that_do_not_exist_are_rejected():
    operators = theory.Operators(0, 1, 1, 1)
    with pytest.raises(ValueError, match="sum to zero"):
        operators.newton_step(0, 1)
    with pytest.raises(ValueError, match="stabilizing"):
        operators.step(0, np.inf)
