"""Nonlinear systems get their local gain, or an error that says why there is none."""

import cart_pole
import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.plants import LEARNERS, compute_relative_error


def create_system(acceleration, inputs=1, **options):
    def compute_update(t, x, u, params):
        return [x[1], acceleration(t, x, u, **params)]

    return ct.nlsys(compute_update, states=2, inputs=inputs, **options)


def compute_expected_gain(stiffness, damping, gain):
    return gpi.lqr_reference([[0, 1], [stiffness, damping]], [0, gain], 1, 1).K


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_cart_pole_gets_its_local_gain(learner):
    point = ct.OperatingPoint(cart_pole.UPRIGHT, [0])
    result = learner(cart_pole.cart_pole, 1, 1, operating_point=point)
    A = [[0, 1, 0, 0], [0, 0, 1.962, 0], [0, 0, 0, 1], [0, 0, 23.544, 0]]
    assert (
        compute_relative_error(result.K, gpi.lqr_reference(A, [0, 1, 0, 2], 1, 1).K)
        < 1e-10
    )
    assert result.closed_loop().state_labels == cart_pole.NAMES


@pytest.mark.parametrize(
    ("acceleration", "stiffness", "damping"),
    [
        (lambda t, x, u: -x[0] - x[1] * abs(x[1]) + u[0], -1, 0),
        (lambda t, x, u: -np.tanh(1e4 * x[1]) + u[0], 0, -1e4),
        (lambda t, x, u: x[0] ** 3 + u[0], 0, 0),
        (lambda t, x, u: 9.81 - 9.81 * np.cos(x[0]) + u[0], 0, 0),
    ],
    ids=["quadratic drag", "steep friction", "cubic", "cancellation"],
)
def test_differentiable_terms_are_linearized(acceleration, stiffness, damping):
    K = gpi.lqr_gpi(create_system(acceleration), 1, 1).K
    assert_allclose(K, compute_expected_gain(stiffness, damping, 1), rtol=1e-7)


def test_an_update_function_may_write_to_its_arguments():
    def compute_acceleration(t, x, u):
        u[0] = np.deg2rad(u[0])
        return 9.81 * x[0] - 0.1 * x[1] + 100 * u[0]

    K = gpi.lqr_gpi(create_system(compute_acceleration), 1, 1).K
    assert_allclose(K, compute_expected_gain(9.81, -0.1, np.deg2rad(100)))


@pytest.mark.parametrize("gap", [1e-7, 1e-3, 5e-3, 1, 1e3])
def test_an_equilibrium_is_recognized_in_any_units(gap):
    levitator = create_system(lambda t, x, u: 9.81 * (1 - (gap * u[0] / x[0]) ** 2))
    with pytest.raises(ValueError, match="not an equilibrium"):
        gpi.lqr_gpi(levitator, 1, 1, operating_point=([gap, 0], [0.8]))
    K = gpi.lqr_gpi(levitator, 1, 1, operating_point=([gap, 0], [1])).K
    assert_allclose(K, compute_expected_gain(19.62 / gap, 0, -19.62), rtol=1e-8)


def test_a_computed_or_typed_equilibrium_is_accepted():
    pendulum = create_system(lambda t, x, u: -9.81 * np.sin(x[0]) + u[0])
    point = ct.find_operating_point(pendulum, [0.4, 0.1], [5])
    expected = compute_expected_gain(-((9.81**2 - 25) ** 0.5), 0, 1)
    assert_allclose(gpi.lqr_gpi(pendulum, 1, 1, operating_point=point).K, expected)
    K = gpi.lqr_gpi(pendulum, 1, 1, operating_point=([3.1416, 0], [0])).K
    assert_allclose(K, compute_expected_gain(9.81, 0, 1))


@pytest.mark.parametrize(
    "actuator",
    [
        lambda u: np.round(u * 2**16 / 20) * 20 / 2**16,
        lambda u: np.round(u * 2**8 / 20) * 20 / 2**8,
        lambda u: u - np.clip(u, -0.1, 0.1),
        lambda u: 0 * u,
    ],
    ids=["16 bits", "8 bits", "dead zone", "disconnected"],
)
def test_an_input_without_effect_is_named(actuator):
    sys = create_system(
        lambda t, x, u: -4 * x[0] - 0.2 * x[1] + actuator(u[0]), ["valve"]
    )
    with pytest.raises(gpi.LearningError, match="'valve'") as caught:
        gpi.lqr_gpi(sys, np.diag([100, 1]), 1)
    assert caught.value.reason is FailureReason.INPUT_WITHOUT_EFFECT


def test_an_input_that_vanishes_at_the_point_gets_a_zero_gain():
    sys = create_system(lambda t, x, u: u[0] + x[0] * u[1], inputs=2)
    assert_allclose(gpi.lqr_gpi(sys, 1, 1).K, [[1, 3**0.5], [0, 0]], atol=1e-10)


@pytest.mark.parametrize(
    "stiffness",
    [lambda t: 20 * t - 4, lambda t: np.cos(2 * np.pi * t), lambda t: t > 60],
)
def test_dependence_on_time_is_named(stiffness):
    with pytest.raises(ValueError, match="depends on the time t"):
        gpi.lqr_gpi(create_system(lambda t, x, u: stiffness(t) * x[0] + u[0]), 1, 1)


@pytest.mark.parametrize(
    "term",
    [np.sign, np.abs, np.sqrt, lambda x: np.random.default_rng().normal(0, 1e-3)],
    ids=["jump", "kink", "NaN", "noise"],
)
def test_a_system_without_a_derivative_is_rejected(term):
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqr_gpi(create_system(lambda t, x, u: term(x[0]) + u[0]), 1, 1)
    assert caught.value.reason is FailureReason.NOT_LINEARIZABLE


def test_params_and_control_indices_work_as_in_python_control():
    def compute_acceleration(t, x, u, mass):
        return (u[1] - u[0]) / mass

    sys = create_system(compute_acceleration, ["load", "force"], params={"mass": 1})
    point = [0, 0], [3, 3]
    result = gpi.lqr_gpi(
        sys, 1, 1, params={"mass": 4}, control_indices=["force"], operating_point=point
    )
    assert_allclose(result.K, compute_expected_gain(0, 0, 0.25))
    assert (result.input_labels, sys.params) == (["force"], {"mass": 1})
