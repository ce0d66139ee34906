"""The figures of Lee, Chun, Park and Choi (2011), as corrected in docs/theory.md."""

import numpy as np
import paper
import pytest
from numpy.testing import assert_allclose
from paper import Q, R, T, converter

import control_gpi as gpi

NAN = np.nan


def compute_iterates(k, T=T, count=70):
    return gpi.lqr_gpi(converter(), Q, R, k=k, T=T, P0=0, iterations=count).history.P


def compute_errors(P, truth):
    return np.linalg.norm(P - truth, axis=(-2, -1)) / np.linalg.norm(
        truth, axis=(-2, -1)
    )


def test_the_optimum():
    _, P, E = gpi.lqr_gpi(converter(), Q, R)
    assert (1e3 * P).round(5).tolist() == [[0.34176, 0.06063], [0.06063, 0.54310]]
    assert sorted(E.real.round()) == [-13410, -3194]


@pytest.mark.parametrize(
    ("k", "first", "count"),
    [
        (1, 0.1979, 59),
        (2, 0.3835, 29),
        (5, 0.7824, 14),
        (10, 1.0368, 9),
        (20, 2.4028, 8),
        (np.inf, 15.02, 10),
    ],
)
def test_first_iterates_and_iteration_counts(k, first, count):
    P = compute_iterates(k)
    assert round(1e3 * P[1, 0, 0], 2 if k == np.inf else 4) == first
    assert (
        np.argmax(compute_errors(P, gpi.lqr_reference(converter(), Q, R).P) < 1e-6)
        == count
    )


@pytest.mark.parametrize("k", [1, 2, 5, 10, 20])
def test_forty_milliseconds_would_be_policy_iteration(k):
    assert (
        compute_errors(
            compute_iterates(k, 40e-3, 10)[1:], compute_iterates(np.inf, count=10)[1:]
        ).max()
        < 5e-3
    )


@pytest.mark.parametrize("k", paper.BACKUPS)
def test_the_experiment_follows_equation_32(k):
    worst = compute_errors(
        paper.run_experiment(k).history.P[1:], compute_iterates(k, count=20)[1:]
    ).max()
    assert worst < 3e-7


def test_policy_iteration_loses_excitation_on_the_papers_experiment():
    with pytest.raises(
        gpi.LearningError,
    ) as caught:
        gpi.lqr_pi(converter(), Q, R, T=T, P0=0, experiment=paper.create_experiment())
    assert caught.value.reason is gpi.FailureReason.INSUFFICIENT_EXCITATION
    fastest = caught.value.result.closed_loop().poles().real.min()
    assert round(fastest / 1e5, 1) == -7.2


@pytest.mark.parametrize(
    ("k", "row", "g_phi_squared"),
    [
        (1, [0.9437, 0.9437, 0.0640, 0.1648, 1.0688], 0.076),
        (2, [0.4785, 0.4785, 0.1707, 0.1995, 1.3366], 0.296),
        (5, [0.2165, 0.2165, 0.2624, 0.2638, NAN], 1.446),
        (10, [0.1509, 0.1509, 0.2696, 0.2696, NAN], 2.976),
        (20, [0.1352, 0.1352, 0.2656, 0.2656, NAN], 3.706),
        (np.inf, [0.1340, 0.1340, 0.2651, 0.2651, NAN], 3.772),
    ],
)
def test_table_one_as_defined(k, row, g_phi_squared):
    assert_allclose(
        paper.compute_table_row(paper.compute_defined_bounds(k))[[0, 1, 2, 3, 5]].round(
            4
        ),
        row,
    )
    phi = gpi.bound_report(paper.run_table_case(k)).Phi[-1]
    assert round(converter().B[0, 0] ** 2 / R * phi**2, 3) == g_phi_squared


@pytest.mark.parametrize(
    ("k", "row"),
    [
        (2, "0.5132 0.5132 0.1978 0.2295 1.2670 1.2670"),
        (5, "0.6719 0.6719 2.5413 2.5413 0.6945 0.7277"),
        (10, "1.3404 1.3404 21.274 21.274 0.1959 0.2054"),
        (20, "2.6809 2.6809 104.39 104.39 0.0149 0.0158"),
        (100, "13.403 13.404 2651.06 2651.29 0.0000 0.0000"),
    ],
)
def test_table_one_as_printed(k, row):
    values = paper.compute_table_row(paper.compute_printed_bounds(k))
    for value, printed in zip(values, row.split(), strict=True):
        assert f"{value:.{len(printed.split('.')[1])}f}" == printed


@pytest.mark.parametrize(("k", "residual"), [(np.inf, 6.25), (1, 4.605)])
def test_the_counterexample_to_part_three_gets_no_certificate(k, residual):
    report = gpi.bound_report(
        gpi.lqr_gpi(-0.1, 1, 0.5, 1, k=k, T=10, P0=0, iterations=1)
    )
    assert report.residual.round(3).tolist() == [0.5, residual]
    assert np.isnan(report.E[0])
    assert not report.squares_residual[0]
