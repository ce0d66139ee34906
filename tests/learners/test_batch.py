"""A batch gives what single runs give, and isolates its failures."""

import control as ct
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.digital import create_joint_weight
from tests.support.plants import (
    DOUBLE_INTEGRATOR,
    compute_relative_error,
    create_shared_cases,
    load_collection_plant,
    read_collection_index,
)
from tests.support.strategies import seeds


def create_stack(seed, count=8):
    random = np.random.default_rng(seed)
    n, m = random.integers(1, 7), random.integers(1, 4)
    A, B = random.standard_normal((count, n, n)), random.standard_normal((count, n, m))
    weights = [create_joint_weight(random, n, m)[1] for _ in range(count)]
    return A / np.sqrt(n), B, *map(np.array, zip(*weights, strict=True))


def solve_single(problem, dt):
    return gpi.dlqr_gpi(*problem) if dt is True else gpi.lqr_gpi(*problem, dt=dt)


@pytest.mark.parametrize("dt", [None, True, 0.05])
@settings(max_examples=12)
@given(seed=seeds)
def test_a_batch_equals_single_runs(dt, seed):
    stack = create_stack(seed)
    for *problem, K, P, E in zip(
        *stack, *gpi.lqr_gpi_batch(*stack, dt=dt), strict=True
    ):
        expected = solve_single(problem, dt)
        assert compute_relative_error(K, expected.K) < 1e-9
        assert compute_relative_error(P, expected.P) < 1e-9
        assert_allclose(np.poly(E), np.poly(expected.E), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("dt", [None, True, 0.05])
def test_ordinary_plants_in_any_units_need_no_single_run(dt, monkeypatch):
    random = np.random.default_rng(0)
    A, B = random.standard_normal((200, 4, 4)) / 2, random.standard_normal((200, 4, 2))
    x = 1e4 ** random.uniform(-1, 1, (200, 4, 1))
    for name in "lqr_gpi", "dlqr_gpi":
        monkeypatch.delattr(f"control_gpi.learners.batch.{name}")
    scaled = gpi.lqr_gpi_batch(x * A / x.mT, x * B, np.eye(4) / x**2, 1, dt=dt)
    assert_allclose(
        scaled.K * x.mT, gpi.lqr_gpi_batch(A, B, 1, 1, dt=dt).K, rtol=1e-7, atol=1e-10
    )


def test_leading_axes_broadcast_across_chunks(monkeypatch):
    monkeypatch.setattr("control_gpi.learners.batch._CHUNK_ENTRIES", 4)
    a, q = np.linspace(-2, 2, 3).reshape(3, 1, 1, 1), np.arange(1.0, 5).reshape(4, 1, 1)
    K, P, E = gpi.lqr_gpi_batch(a, [[1]], q, 1)
    assert (K.shape, P.shape, E.shape) == ((3, 4, 1, 1), (3, 4, 1, 1), (3, 4, 1))
    assert_allclose(K, a + np.sqrt(a * a + q), rtol=1e-12)


def test_a_batch_may_have_one_plant_or_none():
    assert_allclose(gpi.lqr_gpi_batch(*DOUBLE_INTEGRATOR, 1, 1).K, [[1, 3**0.5]])
    K, _, _ = gpi.lqr_gpi_batch(np.zeros((0, 2, 2)), [0, 1], 1, 1)
    assert K.shape == (0, 1, 2)


@pytest.mark.parametrize("dt", [None, True, 0.1])
def test_a_failed_plant_has_its_reason_and_affects_no_other(dt):
    A = np.tile(np.array([[0.0, 1], [0, 0]]) + np.eye(2) * (dt is True), (8, 1, 1))
    B, Q, R = (
        np.tile([[0.0], [1]], (8, 1, 1)),
        np.tile(np.eye(2), (8, 1, 1)),
        np.ones((8, 1, 1)),
    )
    B[1], Q[2, 0, 0], A[3, 0, 0], Q[4, 1, 1], R[5], Q[6, 0, 1] = (
        0,
        0,
        np.nan,
        -1,
        0,
        0.5,
    )
    arguments = [X.copy() for X in (A, B, Q, R)]
    result = gpi.lqr_gpi_batch(*arguments, dt=dt)
    reasons = [
        None,
        "not_stabilizable",
        "not_detectable",
        *["invalid_problem"] * 4,
        None,
    ]
    assert result.reasons.tolist() == reasons
    assert result.converged.tolist() == [reason is None for reason in reasons]
    assert np.isnan(result.K[1:7]).all()
    assert_allclose(result.K[7], solve_single((A[7], B[7], 1, 1), dt).K, rtol=1e-10)
    np.testing.assert_equal(arguments, [A, B, Q, R])
    with pytest.raises(gpi.LearningError, match=r"6 of 8.*Plant \[1\]") as caught:
        tuple(result)
    assert caught.value.reason is FailureReason.NOT_STABILIZABLE
    assert "invalid_problem" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((3, 2, 1)), [0, 1], 1, 1), "A must have shape"),
        ((np.ones((3, 2, 2)), np.ones((3, 1, 2)), 1, 1), "B must have shape"),
        ((np.ones((3, 2, 2)), np.ones((4, 2, 1)), 1, 1), "do not broadcast"),
        ((np.ones((3, 2, 2)), [0, 1], -1, 1), "Q is indefinite"),
        ((np.ones((3, 2, 2)), [0, 1], 1, [1, 2, 3]), "R must be"),
        (([np.eye(2), np.eye(3)], [0, 1], 1, 1), "one shape"),
        ((np.broadcast_to(1.0, (10**9, 2, 2)), [0, 1], 1, 1), "limit is"),
    ],
)
def test_a_bad_shape_or_shared_weight_is_named(arguments, cause):
    with pytest.raises((ValueError, ct.ControlArgument), match=cause):
        gpi.lqr_gpi_batch(*arguments)


@pytest.mark.parametrize(
    "name",
    create_shared_cases(
        row["name"]
        for row in read_collection_index()
        if row["expect"] == "solve" and int(row["n"]) < 60
    ),
)
def test_benchmark_plants_are_as_accurate_in_a_batch(name):
    (A, *others), K, _ = load_collection_plant(name)
    assert compute_relative_error(gpi.lqr_gpi_batch([A, A], *others)[0][1], K) < 1e-9
