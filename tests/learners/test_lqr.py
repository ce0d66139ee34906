"""The three learners on a model: right answers, call forms, starts and stops."""

import math
import pickle

import control as ct
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.plants import DOUBLE_INTEGRATOR as DOUBLE
from tests.support.plants import (
    LEARNERS,
    SOLVERS,
    compute_relative_error,
    compute_unit_change_error,
    create_converter,
    create_random_plant,
)
from tests.support.strategies import seeds


def get_failure(learner, *problem, **options):
    with pytest.raises(gpi.LearningError) as caught:
        learner(*problem, **options)
    assert caught.value.result.reason is caught.value.reason
    return caught.value


def compute_analytic_gain(A, B, Q, R, N=None):
    P = scipy.linalg.solve_continuous_are(A, B, Q, R, s=N)
    return np.linalg.solve(R, B.T @ P + (0 if N is None else N.T))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("a", [-1e6, -1, 0, 1, 1e6])
def test_scalar_closed_form(solver, a):
    root = math.sqrt(a * a + 3)
    K, _, E = solver(a, 1, 3, 1)
    assert_allclose(K, [[a + root if a >= 0 else 3 / (root - a)]], rtol=1e-10)
    assert_allclose(E, [-root], rtol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@given(seed=seeds, slowest=st.sampled_from([-1.0, 0.0, 2.0]))
def test_random_plants_with_a_cross_term(solver, seed, slowest):
    random = np.random.default_rng(seed)
    n, m = random.integers(1, 7), random.integers(2, 4)
    A, B = create_random_plant(random, n, m, slowest)
    root = random.standard_normal((n + m + 2, n + m))
    (Q, N), (_, R) = (np.hsplit(rows, [n]) for rows in np.vsplit(root.T @ root, [n]))
    assert (
        compute_relative_error(
            solver(A, B, Q, R, N)[0], compute_analytic_gain(A, B, Q, R, N)
        )
        < 1e-8
    )


@pytest.mark.parametrize("slowest", [-0.3, 0.0, 1.0])
def test_large_plants_lose_nothing_to_inexact_early_steps(slowest):
    A, B = create_random_plant(np.random.default_rng(1), 80, 8, slowest)
    assert (
        compute_relative_error(
            gpi.lqr_gpi(A, B, 1, 1).K, gpi.lqr_reference(A, B, 1, 1).K
        )
        < 1e-10
    )


@pytest.mark.parametrize("solver", SOLVERS)
@given(seed=seeds)
def test_the_gain_does_not_depend_on_units(solver, seed):
    assert compute_unit_change_error(seed, solver) < 1e-8


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_stiff_plant_keeps_its_slow_mode(solver):
    poles = np.array([-1e9, 1.0, -1e-5])
    K = solver(np.diag(poles), np.eye(3), 1, 1)[0]
    assert_allclose(
        K.diagonal(), [0.5e-9, 1 + 2**0.5, np.hypot(1, 1e-5) - 1e-5], rtol=1e-9
    )


def test_both_call_forms_and_the_keyword_n_agree():
    sys, N = ct.ss(*DOUBLE, [1, 0], 0), [[0.1], [0.2]]
    expected = ct.lqr(sys, np.eye(2), 1, N)
    for result in gpi.lqr_gpi(sys, 1, 1, N), gpi.lqr_gpi(*DOUBLE, 1, 1, N=N):
        K, P, E = result
        assert_allclose(K, expected[0])
        assert_allclose(P, expected[1])
        assert_allclose(np.sort_complex(E), np.sort_complex(expected[2]), rtol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_arguments_are_not_changed(solver):
    arguments = [np.asfortranarray(x) for x in create_converter()]
    solver(*arguments)
    assert all(map(np.array_equal, arguments, create_converter(), strict=True))


def test_p0_alone_sets_the_first_gain_and_k0_overrides_it():
    history = gpi.lqr_gpi(*DOUBLE, 1, 2, P0=[[2, 1], [1, 4]]).history
    assert_allclose(history.K[0], [[0.5, 2]])
    history = gpi.lqr_gpi(*DOUBLE, 1, 2, P0=3, K0=[-1, 5]).history
    assert_allclose(history.K[0], [[-1, 5]])
    assert_allclose(history.P[0], 3 * np.eye(2))


@pytest.mark.parametrize("given", [{"k": 3}, {"T": 0.07}, {"k": 3, "T": 0.07}])
def test_a_given_k_or_t_is_obeyed(given):
    result = gpi.lqr_gpi(*DOUBLE, 1, 1, **given)
    assert_allclose(result.K, [[1, 3**0.5]], rtol=1e-9)
    for name, value in given.items():
        assert (getattr(result.history, name) == value).all()


def test_a_slow_iteration_does_not_stop_on_a_small_step():
    result = gpi.lqr_vi(0, 1, 1, 1, T=1e-3, P0=0, rtol=1e-3)
    assert result.history.step[-1] < 1e-5
    assert abs(result.K.item() - 1) < 1.5e-3


def test_policy_iteration_finds_a_start_and_rejects_a_bad_one():
    A, B = np.array([[0, 1], [4, 0]]), np.array([[0], [1]])
    for K in gpi.lqr_pi(A, B, 1, 1).history.K:
        assert np.linalg.eigvals(A - B @ K).real.max() < 0
    error = get_failure(gpi.lqr_pi, A, B, 1, 1, K0=[1, 1])
    assert error.reason is FailureReason.UNSTABLE_INITIAL_GAIN


def stop_at_two(state):
    if state.iteration == 2:
        raise StopIteration


@pytest.mark.parametrize("stop", [{"iterations": 2}, {"callback": stop_at_two}])
def test_a_requested_stop_raises_only_on_use(stop):
    result = gpi.lqr_gpi(*create_converter(), **stop)
    assert (result.iterations, result.converged, len(result.history.P)) == (2, False, 3)
    for use in tuple, gpi.LearningResult.controller:
        with pytest.raises(
            gpi.LearningError,
        ) as caught:
            use(result)
        assert caught.value.reason is FailureReason.STOPPED


def test_iterations_runs_on_past_convergence():
    result = gpi.lqr_gpi(*DOUBLE, 1, 1, iterations=40)
    assert (result.iterations, result.converged) == (40, True)


def test_a_failed_run_keeps_its_history_thinexact_pickling():
    error = get_failure(gpi.lqr_vi, *DOUBLE, 1, 1, T=0.01, maxiter=5)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.reason) == (str(error), FailureReason.MAX_ITERATIONS)
    assert copy.result.history.P.shape == (6, 2, 2)


def test_a_start_that_leads_to_an_unstable_solution_raises():
    error = get_failure(gpi.lqr_gpi, 1, 1, 0, 1, P0=0)
    assert error.reason is FailureReason.UNSTABLE_SOLUTION


def test_a_horizon_that_overflows_raises():
    error = get_failure(gpi.lqr_gpi, 5, 1, 1, 1, k=1000, T=1, P0=0)
    assert error.reason is FailureReason.OVERFLOW


@pytest.mark.parametrize("solver", SOLVERS)
def test_discount_shifts_the_plant(solver):
    A, B, Q, R = create_converter()
    K, _, E = solver(A, B, Q, R, discount=3000)
    assert_allclose(K, compute_analytic_gain(A - 1500 * np.eye(2), B, Q, R), rtol=1e-9)
    assert_allclose(np.sort_complex(E), np.sort_complex(np.linalg.eigvals(A - B @ K)))


def test_a_discounted_optimum_that_does_not_stabilize():
    for learner in LEARNERS:
        for timing in {}, {"dt": 0.01}:
            error = get_failure(learner, 1, 1, 1, 1, discount=10, **timing)
            assert error.reason is FailureReason.UNSTABLE_DISCOUNTED_OPTIMUM
    with pytest.warns(UserWarning, match="discount does not stabilize"):
        assert_allclose(gpi.lqr_reference(1, 1, 1, 1, discount=10).K, 17**0.5 - 4)


def test_progress_shows_a_bar_and_keeps_the_callback(capsys):
    iterates = []
    result = gpi.lqr_gpi(*DOUBLE, 1, 1, progress=True, callback=iterates.append)
    assert "GPI" in capsys.readouterr().err
    assert_allclose([state.K for state in iterates], result.history.K[1:])


def test_the_history_thins_its_matrices_but_not_its_scalars(monkeypatch):
    run = {"T": 0.01, "iterations": 101}
    whole = gpi.lqr_vi(*DOUBLE, 1, 1, **run).history
    monkeypatch.setattr("control_gpi.solver.recorder.MATRIX_BUDGET_BYTES", 10 * 48)
    thin = gpi.lqr_vi(*DOUBLE, 1, 1, **run).history
    assert len(thin.index) <= 11
    assert (thin.index[0], thin.index[-1], len(thin.to_pandas())) == (0, 101, 101)
    assert_allclose(thin.P, whole.P[thin.index])


@pytest.mark.parametrize("seed", range(12))
def test_large_stiff_unstable_plants_survive_inexact_steps(seed):
    random = np.random.default_rng(seed)
    basis = np.linalg.qr(random.standard_normal((48, 48)))[0]
    poles = random.choice([-1, -1, -1, 1], 48) * 10 ** random.uniform(-4, 5, 48)
    problem = basis * poles @ basis.T, random.standard_normal((48, 16)), 1, 1e4
    assert (
        compute_relative_error(gpi.lqr_gpi(*problem).K, gpi.lqr_reference(*problem).K)
        < 1e-8
    )
