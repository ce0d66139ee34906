"""Bound reports on models: every claim is true, and the bounds are tight."""

import pickle
from dataclasses import replace

import control as ct
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import control_gpi as gpi
from control_gpi.reports import theorem
from tests.support.certificates import (
    audit_random_runs,
    audit_report,
    count_false_claims,
    create_collection_run,
)
from tests.support.plants import (
    SERVO,
    TwoMassPlant,
    create_converter,
    create_shared_cases,
    read_collection_index,
)

SMALL_PLANTS = [
    row["name"]
    for row in read_collection_index()
    if row["expect"] == "solve" and int(row["n"]) <= 60
]


@pytest.mark.parametrize("is_digital", [False, True])
def test_random_runs_get_no_false_certificate_and_tight_bounds(is_digital):
    counts, ratio = audit_random_runs(500, is_digital, first_seed=7000)
    assert count_false_claims(counts) == 0
    assert len(counts) == (5 if is_digital else 8)
    assert min(counts.values()) > 60
    assert ratio < 1.5


@pytest.mark.parametrize("name", create_shared_cases(SMALL_PLANTS))
def test_reports_on_benchmark_plants_are_true(name):
    run = create_collection_run(name)
    report = gpi.bound_report(run.result)
    assert count_false_claims(audit_report(run, report)[0]) == 0
    assert report.certified_stable[-1]


def test_the_scalar_bounds_have_closed_forms():
    report = gpi.bound_report(gpi.lqr_gpi(-1, 1, 1, 1, k=2, T=0.25, P0=0, iterations=1))
    phi, decay = -np.expm1(-1) / 2, np.exp(-1)
    first = [getattr(report, name)[0] for name in ("residual", "Phi", "C", "D", "E")]
    expected = [1, phi, 1 / phi, (1 - decay) / phi**2, decay / (1 - phi**2)]
    assert_allclose(first, expected)


@pytest.mark.parametrize("dt", [1.0, 1e-4, 1e-9])
def test_the_sampled_error_bound_holds_against_a_closed_form(dt):
    # For x' = u and Q = R = 1, the held input costs P = √(1 + dt²/12).
    result = gpi.lqr_gpi(0, 1, 1, 1, dt=dt, P0=3)
    report = gpi.bound_report(result)
    with mpmath.workdps(40):
        optimum = mpmath.sqrt(1 + mpmath.mpf(dt) ** 2 / 12)
        errors = [float(abs(P - optimum)) for P in result.history.P.ravel().tolist()]
    assert (errors <= report.error_bound).all()
    assert report.error_bound[-1] < 1e-12
    assert report.certified_stable.all()


def test_theorem_two_does_not_apply_to_a_digital_controller():
    report = gpi.bound_report(gpi.lqr_gpi(SERVO, 1, 1, dt=0.01, delay=0.025))
    assert np.isnan([report.Phi, report.C, report.D, report.E]).all()
    assert not (report.keeps_stability | report.lowers_residual).any()
    assert report.certified_stable[-1]
    assert "0.025" in report.verdict


def test_a_nilpotent_plant_is_certified():
    report = gpi.bound_report(gpi.dlqr_gpi([[0, 1], [0, 0]], [[0], [1]], 1, 1))
    assert report.certified_stable[-1]
    assert report.error_bound[-1] < 1e-13


@pytest.mark.parametrize("K0", [1 - 1e-3, 1, 3, 3 + 1e-3])
def test_a_discrete_pole_on_or_outside_the_unit_circle_is_not_certified(K0):
    report = gpi.bound_report(gpi.dlqr_gpi(2, 1, 1, 1, K0=K0))
    assert not report.certified_stable[0]
    assert report.excess_cost_bound[0] == np.inf


@pytest.mark.parametrize("options", [{"P0": 2.414, "K0": 0}, {"discount": 10}])
def test_an_unstable_loop_with_a_small_residual_is_not_certified(options):
    report = gpi.bound_report(gpi.lqr_gpi(1, 1, 1, 1, iterations=3, **options))
    assert not report.certified_stable[0]
    assert (report.certified_stable == report.stable).all()


def test_theorem_two_does_not_apply_to_a_first_gain_that_is_not_greedy():
    report = gpi.bound_report(gpi.lqr_gpi(-1, 1, 1, 1, K0=3))
    assert np.isnan([report.C[0], report.D[0], report.E[0]]).all()
    assert np.isfinite(report.C[1:]).all()


@pytest.mark.parametrize("dt", [None, 0.1])
def test_bounds_hold_on_a_plant_with_another_input_matrix(dt):
    result, sys = gpi.lqr_gpi(-1, 1, 1, 1, dt=dt), ct.ss(-1, 1.5, 1, 0)
    report, optimum = gpi.bound_report(result, sys), gpi.lqr_reference(sys, 1, 1, dt=dt)
    error = abs(result.P - optimum.P).item()
    excess = (gpi.policy_cost(sys, result.K, 1, 1, dt=dt) - optimum.P).item()
    assert error <= report.error_bound[-1] < 1.2 * error
    assert excess <= report.excess_cost_bound[-1] < 1.2 * excess
    assert np.isnan(report.C[-1])


def test_the_observed_order_tells_value_from_policy_iteration():
    linear = gpi.bound_report(gpi.lqr_vi(0, 1, 1, 1, T=0.1))
    assert_allclose([linear.order[60], linear.rate[60]], [1, np.exp(-0.2)], rtol=1e-3)
    order = gpi.bound_report(gpi.lqr_pi(0, 1, 1, 1, K0=5)).order
    assert_allclose(order[np.isfinite(order)][-1], 2, rtol=0.02)


def test_a_report_follows_a_thinned_history(monkeypatch):
    monkeypatch.setattr("control_gpi.solver.recorder.MATRIX_BUDGET_BYTES", 10 * 16)
    result = gpi.lqr_vi(0, 1, 1, 1, T=0.1)
    table = gpi.bound_report(result).to_pandas()
    assert list(table.index) == list(result.history.index)
    assert np.isnan(table.next_residual.iloc[0])


def test_a_run_that_overflowed_gets_a_report():
    # Under K0 the pole is at 10, so the cost of the first window is about exp(400).
    result = gpi.lqr_gpi(5, 1, 1, 1, k=1, T=20, P0=0, iterations=4, K0=-5)
    assert result.reason is gpi.FailureReason.OVERFLOW
    report = gpi.bound_report(result)
    assert not report.certified_stable.any()
    assert (report.error_bound == np.inf).all()
    assert "does not stabilize" in report.verdict


def test_the_verdict_needs_no_phi(monkeypatch):
    calls, compute_phi = [], theorem.compute_phi
    monkeypatch.setattr(
        theorem, "compute_phi", lambda *x: calls.append(x) or compute_phi(*x)
    )
    report = gpi.bound_report(gpi.lqr_gpi(*create_converter()))
    assert "is certified" in report.verdict
    assert not calls
    copy = pickle.loads(pickle.dumps(report))
    assert_array_equal(report.C, copy.C)
    count = len(calls)
    assert np.isfinite(report.D[-1])
    assert len(calls) == count > 0


@pytest.mark.parametrize("dt", [None, 0.05])
@pytest.mark.parametrize("gravity", [9.81, 3.3, 140.0])
def test_the_error_bound_of_a_nonlinear_system_is_true(gravity, dt):
    def compute_update(t, x, u, params):
        return [x[1], gravity * np.sin(x[0]) - 0.1 * x[1] + np.tanh(3 * u[0]) / 3]

    result = gpi.lqr_gpi(ct.nlsys(compute_update, states=2, inputs=1), 1, 1, dt=dt)
    P = gpi.lqr_reference([[0, 1], [gravity, -0.1]], [[0], [1]], 1, 1, dt=dt).P
    bound = gpi.bound_report(result).error_bound[-1]
    assert np.linalg.norm(result.P - P, 2) <= bound < 1e-4 * np.linalg.norm(P, 2)


def test_an_error_of_the_input_matrix_alone_enters_the_bound():
    result = gpi.lqr_gpi(1, 1, 1, 1)
    model = replace(result.model, entry_error_bound=np.array([[0, 1e-3]]))
    bound = gpi.bound_report(replace(result, model=model)).error_bound[-1]
    error = abs(gpi.lqr_reference(1, 1 - 1e-3, 1, 1).P - result.P).item()
    assert error <= bound < 1.1 * error


def test_the_digital_gain_of_a_black_box_has_a_true_bound():
    result = gpi.lqr_gpi(TwoMassPlant(), 1, 1, dt=0.05, delay=0.07)
    P = gpi.lqr_reference(TwoMassPlant.A, TwoMassPlant.B, 1, 1, dt=0.05, delay=0.07).P
    report = gpi.bound_report(result)
    assert np.linalg.norm(result.P - P, 2) <= report.error_bound[-1] < np.inf
    assert report.certified_stable[-1]


@pytest.mark.parametrize(("bandwidth", "is_stable"), [(500, True), (1, False)])
def test_a_plant_with_more_states_is_judged_through_its_outputs(bandwidth, is_stable):
    result = gpi.lqr_gpi(0, 1, np.diag([100, 1000]), 1, integral_action=[[1]])
    sys = ct.ss(ct.tf(bandwidth, [1, bandwidth, 0]))
    report = gpi.bound_report(result, sys)
    assert report.stable[-1] == report.certified_stable[-1] == is_stable
    assert (report.error_bound == np.inf).all()
