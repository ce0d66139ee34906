"""Bad arguments, unsuitable plants and failed runs."""

import control as ct
import numpy as np
import pytest

import control_gpi as gpi


def create_system(compute_derivative, states=("level",)):
    return ct.nlsys(
        lambda t, x, u, params: compute_derivative(x, u),
        states=list(states),
        inputs=["valve"],
    )


CUBIC = create_system(lambda x, u: x**3 + u)


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"region": (1, 2)}, ValueError, "level"),
        ({"region": (2, -2)}, ValueError, "region"),
        ({"region": (-np.inf, 2)}, ValueError, "region"),
        ({"region": 2}, ValueError, "region"),
        ({"region": ([-1, -1], [1, 1])}, ValueError, "region"),
        ({"input_limits": (0, 1)}, ValueError, "valve"),
        ({"input_limits": (np.nan, 1)}, ValueError, "input_limits"),
        ({"operating_point": ([1], [0])}, ValueError, "level"),
        ({"Q": 0}, ValueError, "Q"),
        ({"R": -1}, ValueError, "R"),
        ({"k": 0}, ValueError, "k"),
        ({"T": -1}, ValueError, "T"),
        ({"callback": 1}, ct.ControlArgument, "callback"),
        ({"sys": ct.tf(1, [1, 1])}, ct.ControlArgument, "TransferFunction"),
        ({"sys": ct.ss(1, 1, 1, 0, 0.1)}, ct.ControlArgument, "dt=0.1"),
        (
            {"sys": ct.ss(np.eye(11), np.eye(11), np.eye(11), 0)},
            ValueError,
            "10 states",
        ),
        ({"sys": create_system(lambda x, u: [x[0], u[0]])}, ct.ControlDimension, "2"),
    ],
)
def test_bad_argument_is_named(options, error, named):
    arguments = {"sys": CUBIC, "Q": 1, "R": 1, "region": (-2, 2)} | options
    with pytest.raises(error, match=named):
        gpi.learn_policy(**arguments)


@pytest.mark.parametrize(
    "compute_effect",
    [np.tanh, lambda u: u + 0.01 * u**2, lambda u: np.clip(u, -1, 1)],
    ids=["odd", "even", "saturating"],
)
def test_plant_that_is_not_affine_is_rejected(compute_effect):
    sys = create_system(lambda x, u: compute_effect(u) - x**3)
    with pytest.raises(ValueError, match=r"not affine.*'level'"):
        gpi.learn_policy(sys, 1, 1, (-2, 2))


@pytest.mark.parametrize("vectorized", [False, True])
def test_nan_inside_the_region_is_an_error(vectorized):
    sys = create_system(lambda x, u: np.sqrt(x + 1.9) * x + u)
    with pytest.raises(ValueError, match=r"NaN.*x = \[-"):
        gpi.learn_policy(sys, 1, 1, (-2, 2), vectorized=vectorized)


def test_dependence_on_time_is_an_error():
    sys = ct.nlsys(lambda t, x, u, params: np.cos(t) * x + u, states=1, inputs=1)
    with pytest.raises(ValueError, match="t = 0"):
        gpi.learn_policy(sys, 1, 1, (-2, 2))


@pytest.mark.parametrize(
    "compute_derivative",
    [
        lambda x, u: u - x * np.linalg.norm(x),
        lambda x, u: [u[0] - float(x[0])],
        lambda x, u: np.sum(u - x),
    ],
    ids=["mixes columns", "raises", "wrong shape"],
)
def test_false_claim_of_vectorization_is_an_error(compute_derivative):
    with pytest.raises((TypeError, ValueError), match="vectorized=False"):
        gpi.learn_policy(
            create_system(compute_derivative), 1, 1, (-2, 2), vectorized=True
        )


def test_region_beyond_the_input_limits_raises_with_its_history():
    with pytest.raises(gpi.LearningError) as caught:
        gpi.learn_policy(CUBIC, 1, 1, (-4, 4), (-1, 1), vectorized=True)
    result = caught.value.result
    assert caught.value.reason is gpi.FailureReason.REGION_NOT_STABILIZED
    assert result.iterations > 0 and not result.converged
    # No input within ±1 stabilizes |x| > 1.
    assert result.validation.stabilized_share == pytest.approx(0.25, abs=0.06)
    for create_loop in result.controller, result.closed_loop:
        with pytest.raises(gpi.LearningError):
            create_loop()


def test_plant_without_a_local_gain_raises():
    sys = create_system(lambda x, u: [x[0], u[0]], ["free", "driven"])
    with pytest.raises(gpi.LearningError) as caught:
        gpi.learn_policy(sys, 1, 1, (-1, 1))
    assert caught.value.reason is gpi.FailureReason.NOT_STABILIZABLE
