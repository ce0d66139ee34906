"""Awkward models and weights get the right gain, or an error that names the cause."""

import control as ct
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.plants import DOUBLE_INTEGRATOR as DOUBLE
from tests.support.plants import LEARNERS, SOLVERS, create_random_plant

THIRD_ORDER = [[0, 1, 0], [0, 0, 1], [-1, -1, -1]], [[0], [0], [1]]
FACTOR = np.array([[0.1, 0.7], [1.3, 2.9]])
NEARLY_SYMMETRIC = FACTOR.T @ np.diag([3, 7]) @ FACTOR + [[0, 4e-15], [0, 0]]
ARGUMENT_ERRORS = ValueError, ct.ControlArgument
NAMED = ct.ss(*DOUBLE, np.eye(2), 0, states=["angle", "rate"])


def get_failure(solver, *problem, **options):
    expected_type = gpi.LearningError if solver in LEARNERS else ValueError
    with pytest.raises(expected_type) as caught:
        solver(*problem, **options)
    return caught.value


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("problem", "K"),
    [
        ((*DOUBLE, 1e8 * np.eye(2), 1e8), [1, 3**0.5]),
        ((*DOUBLE, NEARLY_SYMMETRIC, 1), [11.86**0.5, (2 * 11.86**0.5 + 60.34) ** 0.5]),
        ((*DOUBLE, np.outer([-100, 1], [-100, 1]), 1), [100, 14.17745]),
        (
            (*THIRD_ORDER, [[1, 1, 0], [1, 1, 0], [0, 0, 0]], 1),
            [0.414214, 1.324393, 0.910180],
        ),
        ((1, 1, 0, 1), [2]),
        ((-1, 1, 0, 1), [0]),
        ((-1, 0, 1, 1), [0]),
        ((*map(pd.DataFrame, DOUBLE), 1, 1), [1, 3**0.5]),
        ((*map(scipy.sparse.csr_array, DOUBLE), scipy.sparse.eye(2), 1), [1, 3**0.5]),
        ((*DOUBLE, 1, 0.1), [10**0.5, (10 + 2 * 10**0.5) ** 0.5]),
        ((DOUBLE[0], [0, 1], 1, [[1]]), [1, 3**0.5]),
    ],
)
def test_awkward_problems_are_solved(solver, problem, K):
    assert_allclose(solver(*problem)[0], [K], rtol=2e-6, atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        ((np.eye(2), [[0], [1]], 1, 1), "not_stabilizable"),
        ((np.zeros((2, 2)), [[1], [1]], 1, 1), "not_stabilizable"),
        (([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], [0, 0, 1], 1, 1), "not_stabilizable"),
        ((*DOUBLE, np.diag([0, 1]), 1), "not_detectable"),
        (([[0, 1], [-1, 0]], [0, 1], 0, 1), "not_detectable"),
        (
            (ct.ss(np.diag([-1, 0.5]), [0, 1], [1, 1], 0, dt=1), 1, 1),
            "not_stabilizable",
        ),
        ((ct.ss(np.diag([2, 0.5]), [0, 1], [1, 1], 0, dt=1), 1, 1), "not_stabilizable"),
        ((ct.ss([[0, 1], [-1, 0]], [0, 1], [1, 0], 0, dt=1), 0, 1), "not_detectable"),
    ],
)
def test_unsolvable_problems_have_a_reason(solver, problem, reason):
    assert get_failure(solver, *problem).reason is FailureReason(reason)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ((*DOUBLE, [[0.2, 1.5], [1.5, 0.4]], 1), "Q is indefinite.*-1.2"),
        ((*THIRD_ORDER, 1, 1, [1, 1, 2]), "with N is indefinite"),
        ((*DOUBLE, 1, 0), "R must be positive definite"),
        ((DOUBLE[0], np.eye(2), 1, np.ones((2, 2))), "R must be positive definite"),
        ((*DOUBLE, [[1, 1], [0, 1]], 1), "Q must be symmetric"),
        ((*DOUBLE, [1, 2], 1), "np.diag"),
        ((*DOUBLE, np.nan, 1), "Q must be finite"),
        (([[0, np.inf], [0, 0]], [0, 1], 1, 1), "A must be finite"),
        (([[0, 1j], [0, 0]], [0, 1], 1, 1), "A has complex"),
        (([[0, 1], [0]], [0, 1], 1, 1), "equal length"),
        ((1e200, 1, 1, 1), "Change the units"),
        (([[0, 1]], [0, 1], 1, 1), "A must be square"),
        ((DOUBLE[0], [0, 1, 2], 1, 1), "B must have shape"),
        ((*DOUBLE, 1), "positional arguments"),
        ((ct.tf(1, [1, 1]), 1, 1), "control.ss"),
        ((THIRD_ORDER[0], np.ones((3, 30_000)), 1, 1), "limit is 5,000 inputs"),
        ((scipy.sparse.eye(10**6), 1, 1, 1), "limit is 5,000 rows"),
    ],
)
def test_a_bad_argument_is_named(solver, problem, cause):
    with pytest.raises(ARGUMENT_ERRORS, match=cause):
        solver(*problem)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("k", 0),
        ("k", 2.5),
        ("T", -1),
        ("T", np.nan),
        ("rtol", 2),
        ("maxiter", 0),
        ("iterations", "3"),
        ("discount", -1),
        ("P0", -1),
        ("K0", [1, 2, 3]),
        ("callback", 3),
        ("experiment", {}),
        ("integral_action", [1, 0, 0]),
        ("operating_point", [1, 2, 3]),
        ("method", "schur"),
        ("params", {"mass": 1}),
        ("control_indices", ["torque"]),
        ("control_indices", [0, 0]),
        ("dt", -0.1),
        ("dt", True),
        ("delay", 0.1),
    ],
)
def test_a_bad_keyword_is_named(name, value):
    with pytest.raises(ARGUMENT_ERRORS, match=name):
        gpi.lqr_gpi(*DOUBLE, 1, 1, **{name: value})


def test_value_and_policy_iteration_fix_k():
    with pytest.raises(ct.ControlArgument, match="lqr_gpi"):
        gpi.lqr_vi(*DOUBLE, 1, 1, k=2)


def test_a_plant_past_the_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("control_gpi.problems.validation.MAX_STATES", 2)
    with pytest.raises(ValueError, match="limit is 2 states"):
        gpi.lqr_gpi(*THIRD_ORDER, 1, 1)


def test_the_repair_for_a_rounded_q_works():
    Q = np.array([[1.0, 3.163], [3.163, 10.0]])
    with pytest.raises(ValueError, match="If its entries were rounded") as caught:
        gpi.lqr_gpi(*DOUBLE, Q, 1)
    repair = str(caught.value).partition("pass ")[2].partition(". ")[0]
    assert gpi.lqr_gpi(*DOUBLE, eval(repair, {"Q": Q, "np": np}), 1).converged


@pytest.mark.parametrize("solver", SOLVERS)
def test_labelled_matrices_are_aligned_by_name(solver):
    names = ["rate", "angle"]
    Q = pd.DataFrame(np.diag([1.0, 100.0]), names, names)
    N = pd.Series([0.1, 2.0], names)
    expected = solver(*DOUBLE, np.diag([100, 1]), 1, [2.0, 0.1]).K
    assert_allclose(solver(NAMED, Q, 1, N).K, expected)
    A = pd.DataFrame(DOUBLE[0], names[::-1], names[::-1])[names]
    assert_allclose(
        solver(A, pd.DataFrame({"torque": [1, 0]}, names), Q, 1, N).K, expected
    )
    with pytest.raises(ValueError, match="speed"):
        solver(NAMED, Q.rename(index={"rate": "speed"}), 1)


def test_the_weights_of_integrators_follow_the_labelled_states():
    names = ["error sum", "rate", "angle"]
    Q = pd.DataFrame(np.diag([7.0, 1.0, 100.0]), names, names)
    expected = gpi.lqr_gpi(NAMED, np.diag([100, 1, 7]), 1, integral_action=[1, 0]).K
    assert_allclose(gpi.lqr_gpi(NAMED, Q, 1, integral_action=[1, 0]).K, expected)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_error_names_the_states_of_the_mode(solver):
    names = ["forward", "sideways", "heading"]
    robot = ct.ss(np.zeros((3, 3)), np.eye(3)[:, [0, 2]], np.eye(3), 0, states=names)
    message = str(get_failure(solver, robot, 1, 1))
    assert [name for name in names if name in message] == ["sideways"]
    holonomic = ct.ss(robot.A, np.eye(3), np.eye(3), 0, states=names)
    message = str(get_failure(solver, holonomic, np.diag([1, 1, 0]), 1))
    assert [name for name in names if name in message] == ["heading"]


@pytest.mark.parametrize("timing", [{}, {"dt": 0.1}])
def test_too_many_integrators_get_both_counts(timing):
    plant = create_random_plant(np.random.default_rng(0), 4, 2)
    error = get_failure(gpi.lqr_gpi, *plant, 1, 1, integral_action=np.eye(4), **timing)
    assert error.reason is FailureReason.NOT_STABILIZABLE
    assert "need 4 inputs; it has 2" in str(error)
