"""The array kernels against closed forms, exact arithmetic and scipy."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from hypothesis import given
from numpy.testing import assert_allclose

from control_gpi.linalg import compensated, exponential, logarithm, lyapunov, windows
from control_gpi.linalg.doubling import DoublingIteration
from tests.support.plants import compute_relative_error, create_random_plant
from tests.support.strategies import seeds


def create_stable_case(seed, n=5):
    random = np.random.default_rng(seed)
    factor = random.standard_normal((n, n))
    return create_random_plant(random, n, 1)[0], factor.T @ factor


@given(seeds)
def test_expm1_matches_scipy_at_several_times(seed):
    A, _ = create_stable_case(seed)
    times = np.array([0.01, 1.0, 7.0])
    expected = scipy.linalg.expm(times[:, None, None] * A) - np.eye(5)
    assert_allclose(exponential.compute_expm1(A, times), expected, atol=1e-12)


def test_expm1_keeps_a_slow_mode():
    poles = np.array([-1.0, -1e-13])
    D = exponential.compute_expm1(np.diag(poles), 1.0)
    assert_allclose(D.diagonal(), np.expm1(poles), rtol=1e-14)


@given(seeds)
def test_the_norm_estimate_is_close_to_the_spectral_norm(seed):
    A, _ = create_stable_case(seed, 40)
    assert 0.85 < exponential.estimate_spectral_norm(A) / np.linalg.norm(A, 2) < 1.11


@pytest.mark.parametrize("T", [1e-3, 0.3, 9.0])
def test_an_exact_window_is_its_defining_integral(T):
    A, W = create_stable_case(0)

    def compute_integrand(t):
        return scipy.linalg.expm(A.T * t) @ W @ scipy.linalg.expm(A * t)

    _, M = windows.compute_exact_window(A, W, T, np.linalg.norm(A))
    expected = scipy.integrate.quad_vec(compute_integrand, 0, T, epsrel=1e-12)[0]
    assert compute_relative_error(M, expected) < 1e-11


@pytest.mark.parametrize("T", [1e-3, 1.0, 100.0])
def test_cayley_windows_of_any_length_sum_to_the_lyapunov_solution(T):
    A, W = create_stable_case(1)
    X = lyapunov.solve_stein_batch(*windows.compute_cayley_window(A, W, T))
    assert compute_relative_error(A.T @ X + X @ A, -W) < 1e-11


@pytest.mark.parametrize("k", [1, 2, 7, 12])
def test_doubling_equals_repeated_backups(k):
    A, W = create_stable_case(2)
    F, expected = scipy.linalg.expm(0.1 * A), np.zeros_like(W)
    for _ in range(k):
        expected = W + F.T @ expected @ F
    doubling = DoublingIteration(F - np.eye(5), W)
    doubling.multiply_count(k)
    assert doubling.count == k
    assert_allclose(doubling.M, expected)
    assert_allclose(doubling.F, np.linalg.matrix_power(F, k), atol=1e-14)


def test_a_lyapunov_batch_solves_each_weight_and_rejects_an_unstable_matrix():
    A, W = create_stable_case(3)
    weights = np.array([W, np.eye(5)])
    X = lyapunov.solve_lyapunov_batch(A, weights)
    assert_allclose(A.T @ X + X @ A, -weights, atol=1e-11)
    assert lyapunov.solve_lyapunov_batch(A + np.eye(5), weights) is None
    assert lyapunov.solve_stein_batch(np.zeros((5, 5)), weights) is None


@pytest.mark.parametrize("T", [1e-9, 0.05, 0.8])
def test_the_logarithm_inverts_the_exponential(T):
    A, _ = create_stable_case(4)
    D = exponential.compute_expm1(A, T)
    assert compute_relative_error(logarithm.compute_log1p(D) / T, A) < 1e-12


@given(seeds)
def test_a_compensated_product_has_twenty_more_bits(seed):
    X, Y = np.random.default_rng(seed).standard_normal((2, 4, 4))
    convert = np.vectorize(Fraction)
    high, low = compensated.multiply_compensated(X, Y)
    error = convert(high) + convert(low) - convert(X) @ convert(Y)
    assert np.abs(error).max() < 2.0**-72


def test_a_compensated_sum_keeps_what_cancellation_loses():
    terms = [np.array([1e16]), np.array([1.0]), np.array([-1e16])]
    assert sum(compensated.sum_compensated(terms, np.zeros(1))) == 1
