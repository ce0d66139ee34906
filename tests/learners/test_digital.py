"""Discrete plants, sampling and delay."""

import control as ct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.digital import create_joint_weight, solve_delayed_problem
from tests.support.plants import (
    DOUBLE_INTEGRATOR,
    SERVO,
    SOLVERS,
    TwoMassPlant,
    compute_relative_error,
    create_converter,
    create_random_plant,
    discretize_plant,
)
from tests.support.strategies import seeds


def create_discrete_system(seed, dt=0.1):
    random = np.random.default_rng(seed)
    n, m = random.integers(1, 6), random.integers(2, 4)
    F = random.standard_normal((n, n)) * random.choice([0.3, 1.0])
    F[:, 0] *= random.integers(2)
    sys = ct.ss(F, random.standard_normal((n, m)), np.eye(n), 0, dt=dt)
    return sys, create_joint_weight(random, n, m)[1]


@pytest.mark.parametrize("solver", SOLVERS)
@given(seed=seeds)
def test_discrete_plants_match_dlqr(solver, seed):
    sys, weights = create_discrete_system(seed)
    K, P, E = solver(sys, *weights)
    expected_K, expected_P, _ = ct.dlqr(sys, *weights, method="scipy")
    assert compute_relative_error(K, expected_K) < 1e-8
    assert compute_relative_error(P, expected_P) < 1e-8
    assert_allclose(np.poly(E), np.poly(sys.A - sys.B @ K), atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_nilpotent_plant_needs_no_feedback(solver):
    K, P, _ = solver(ct.ss(*DOUBLE_INTEGRATOR, np.eye(2), 0, dt=True), 1, 1)
    assert_allclose(K, 0, atol=1e-15)
    assert_allclose(P, np.diag([1, 2]), atol=1e-14)


@pytest.mark.parametrize("solver", SOLVERS)
def test_very_fast_sampling_keeps_its_digits(solver):
    # The scalar equation b²P² − (a² − 1 + b²)P − 1 = 0, for Q = R = 1.
    d = b = 2.0**-40
    linear = d * (2 + d) + b * b
    expected = (linear + np.hypot(linear, 2 * b)) / (2 * b * b)
    assert_allclose(solver(ct.ss(1 + d, b, 1, 0, dt=1), 1, 1).P, expected, rtol=1e-10)


def test_dlqr_gpi_takes_the_call_forms_of_dlqr():
    sys, weights = create_discrete_system(3)
    expected = ct.dlqr(sys, *weights, method="scipy")[0]
    untimed = ct.ss(sys.A, sys.B, sys.C, 0, dt=None)
    for plant in [sys], [untimed], [sys.A, sys.B]:
        assert_allclose(gpi.dlqr_gpi(*plant, *weights).K, expected)
    assert gpi.dlqr_gpi(sys.A, sys.B, *weights).controller().dt is True
    assert gpi.dlqr_gpi(sys.A, sys.B, *weights, dt=0.2).controller().dt == 0.2
    with pytest.raises(ct.ControlArgument, match="discrete-time plant"):
        gpi.dlqr_gpi(ct.ss(1, 1, 1, 0), 1, 1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_integral_action_and_discount_on_a_discrete_plant(solver):
    sys, _ = create_discrete_system(5)
    C, Q, R = np.eye(1, sys.nstates), np.eye(sys.nstates), np.eye(sys.ninputs)
    expected = ct.dlqr(
        sys, np.eye(sys.nstates + 1), R, integral_action=C, method="scipy"
    )
    assert_allclose(solver(sys, 1, 1, integral_action=C).K, expected[0], atol=1e-9)
    root = np.exp(-0.4 * sys.dt / 2)
    expected = ct.dlqr(root * sys.A, root * sys.B, Q, R, method="scipy")
    assert_allclose(solver(sys, 1, 1, discount=0.4).K, expected[0], atol=1e-9)


@pytest.mark.parametrize("options", [{"k": 1}, {"k": 3}, {"k": 2, "T": 0.2}])
def test_k_backups_follow_the_textbook_recursion(options):
    sys, _ = create_discrete_system(7)
    (F, G), P = (sys.A, sys.B), np.eye(sys.nstates)
    K = np.full(G.T.shape, 0.1)
    history = gpi.lqr_gpi(sys, 1, 1, P0=P, K0=K, iterations=4, **options).history
    sample_count = round(options["k"] * options.get("T", 0.1) / 0.1)
    for learned in history.P[1:]:
        for _ in range(sample_count):
            P = np.eye(len(P)) + K.T @ K + (F - G @ K).T @ P @ (F - G @ K)
        K = np.linalg.solve(np.eye(len(K)) + G.T @ P @ G, G.T @ P @ F)
        assert compute_relative_error(learned, P) < 1e-10
    assert_allclose(history.horizon, 0.1 * sample_count)


@pytest.mark.parametrize("solver", SOLVERS)
@given(
    seed=seeds,
    whole=st.integers(0, 3),
    fraction=st.sampled_from([0, 0.05, 0.6]),
    discount=st.sampled_from([0, 0.01]),
)
def test_sampling_and_delay_match_an_independent_solution(
    solver, seed, whole, fraction, discount
):
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, random.integers(1, 5), 2, 0.5)
    W, weights = create_joint_weight(random, *B.shape)
    K, P, _ = solver(
        A, B, *weights, dt=0.2, delay=0.2 * (whole + fraction), discount=discount
    )
    expected = solve_delayed_problem(A, B, W, 0.2, whole, fraction, discount)
    assert compute_relative_error(K, expected[0]) < 1e-8
    assert compute_relative_error(P, expected[1]) < 1e-8


@given(seeds)
def test_the_digital_gain_does_not_depend_on_units(seed):
    random = np.random.default_rng(seed)
    A, B = create_random_plant(random, 3, 2, 0.5)
    x, u = 1e4 ** random.uniform(-1, 1, 3), 1e3 ** random.uniform(-1, 1, 2)
    rate = 1e5 ** random.uniform(-1, 1)
    plant = rate * x[:, None] * A / x, rate * x[:, None] * B / u
    timing = {"dt": 0.1 / rate, "delay": 0.15 / rate}
    K = gpi.lqr_gpi(*plant, np.diag(x**-2), np.diag(u**-2), **timing).K
    expected = gpi.lqr_gpi(A, B, 1, 1, dt=0.1, delay=0.15).K
    assert compute_relative_error(K * np.r_[x, u, u] / u[:, None], expected) < 1e-9


@pytest.mark.parametrize("options", [{}, {"integral_action": [1, 0]}])
def test_the_gain_tends_to_the_continuous_one_in_proportion_to_dt(options):
    continuous = gpi.lqr_gpi(*DOUBLE_INTEGRATOR, 1, 1, dt=0, **options).K
    for dt in 1e-2, 1e-5, 1e-9:
        K = gpi.lqr_gpi(*DOUBLE_INTEGRATOR, 1, 1, dt=dt, **options).K
        assert 0.3 * dt < compute_relative_error(K, continuous) < 3 * dt


def test_a_delayed_servo_is_stable_only_with_the_digital_gain():
    weights = np.diag([2500, 6.25]), 1 / 144
    timing = {"dt": 0.005, "delay": 0.05}
    plant = SERVO.sample(0.005) * ct.ss(ct.tf(1, [1] + [0] * 10, 0.005))
    digital = gpi.lqr_gpi(SERVO, *weights, **timing).controller()[:, -2:]
    radii = [
        np.abs(ct.feedback(plant, law, 1).poles()).max()
        for law in (digital, -gpi.lqr_gpi(SERVO, *weights).K)
    ]
    assert np.round(radii, 3).tolist() == [0.903, 1.106]


def test_the_converter_is_stable_when_held_only_with_the_digital_gain():
    A, B, Q, R = create_converter()
    F, G, _ = discretize_plant(A, B, 200e-6)
    gains = (gpi.lqr_gpi(A, B, Q, R, dt=dt).K for dt in (0, 200e-6))
    continuous, digital = (np.abs(np.linalg.eigvals(F - G @ K)).max() for K in gains)
    assert round(continuous, 1) == 2.5
    assert digital < 1


@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.3},
        {"dt": 0.05, "delay": 0.12, "integral_action": [1, 0, 0, 0], "discount": 0.1},
    ],
)
def test_a_plant_needs_no_b_for_a_digital_gain(options):
    class WithoutB:
        simulate = TwoMassPlant().simulate

    Q = np.eye(4 + ("integral_action" in options))
    expected = gpi.lqr_reference(TwoMassPlant.A, TwoMassPlant.B, Q, 1, **options)
    result = gpi.lqr_gpi(WithoutB(), Q, 1, **options)
    assert compute_relative_error(result.K, expected.K) < 1e-7
    assert compute_relative_error(result.system.B, TwoMassPlant.B) < 1e-7
    with pytest.raises(ct.ControlArgument, match="input matrix B"):
        gpi.lqr_gpi(WithoutB(), np.eye(4), 1)


def test_nonlinear_systems_may_be_sampled_or_discrete():
    A, B = np.array([[0, 1], [2, -0.5]]), np.array([[0], [1]])

    def compute_update(t, x, u, params):
        return A @ np.sin(x) + B @ u

    continuous, discrete = (
        ct.nlsys(compute_update, states=2, inputs=1, dt=dt) for dt in (0, 0.1)
    )
    expected = gpi.lqr_reference(A, B, 1, 1, dt=0.1, delay=0.03).K
    assert_allclose(gpi.lqr_gpi(continuous, 1, 1, dt=0.1, delay=0.03).K, expected)
    assert_allclose(gpi.lqr_gpi(discrete, 1, 1).K, gpi.dlqr_gpi(A, B, 1, 1).K)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dt": 0.2}, "conflicts"),
        ({"dt": 0}, "conflicts"),
        ({"delay": -0.1}, "delay must be"),
        ({"delay": 0.15}, "whole multiple"),
        ({"delay": 1e6}, "limit is"),
        ({"T": 0.25}, "whole multiple"),
        ({"experiment": gpi.Experiment()}, "continuous feedback"),
    ],
)
def test_bad_timing_is_named(options, cause):
    with pytest.raises((ValueError, ct.ControlArgument), match=cause):
        gpi.lqr_gpi(ct.ss(1, 1, 1, 0, dt=0.1), 1, 1, **options)


def test_a_period_in_which_the_plant_overflows_is_named():
    with pytest.raises(ValueError, match="overflows within dt=1000"):
        gpi.lqr_gpi(1, 1, 1, 1, dt=1000)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("half_turns", [1, 2, 5])
@pytest.mark.parametrize("growth", [0, 0.1])
def test_a_period_that_hides_an_oscillation_is_named(solver, half_turns, growth):
    A, dt = np.array([[growth, 2], [-2, growth]]), half_turns * np.pi / 2
    with pytest.raises(ValueError, match=f"dt={dt:g}") as caught:
        solver(A, [0, 1], 1, 1, dt=dt)
    assert caught.value.reason is gpi.FailureReason.NOT_STABILIZABLE
    for B, plant in ([0, 1], A - 0.2 * np.eye(2)), (np.eye(2), A - np.eye(2)):
        assert np.abs(solver(plant, B, 1, 1, dt=dt).E).max() < 1
