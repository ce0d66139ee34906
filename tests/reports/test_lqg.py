"""Reports on output-feedback controllers."""

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.rigs import create_rig_case, extract_feedback

SERVO = ct.ss([[0, 1], [0, -2]], [[0], [3]], [[1, 0]], 0)
NOISE = {"QN": 0.5, "RN": 0.01}


@pytest.fixture(scope="module", name="logged")
def create_logged_case():
    case = create_rig_case(0)
    return case, gpi.lqg_gpi(case.log, case.Q, case.R)


def test_the_scalar_cost_has_a_closed_form():
    # For x' = u + w, the optimum has K = 2, L = 3 and the cost P·QN + K²·X = 18 + 12.
    result = gpi.lqg_gpi(ct.ss(0, 1, 1, 0), 4, 1, QN=9, RN=1)
    comparison = gpi.compare([result, ct.tf(6, [1, 5]), ct.tf(2, 1)])
    assert_allclose(comparison.cost, [30, 30, np.inf])
    assert_allclose(comparison.poles[0], [-2, -3])
    assert_allclose(
        [comparison.reference.K, comparison.reference_observer_gain], [[[2]], [[3]]]
    )
    assert comparison.stable.all()


@pytest.mark.parametrize("integral_action", [False, True])
@pytest.mark.parametrize("timing", [{}, {"dt": 0.05}, {"dt": 0.05, "delay": 0.12}])
def test_the_learned_controller_is_the_analytic_one(timing, integral_action):
    result = gpi.lqg_gpi(
        SERVO, 4, 1, integral_action=integral_action, **NOISE, **timing
    )
    comparison = gpi.compare([result, result.controller()], SERVO)
    assert comparison.gain_error[0] < 1e-8
    assert_allclose(comparison.cost, result.predicted_cost)
    assert_allclose(comparison.excess_cost, 0, atol=1e-8)
    analytic = gpi.compare(result, SERVO * (1 + 1e-8)).reference_margins
    assert_allclose(comparison.phase_margin[0], analytic.phase, rtol=1e-5)
    for sys in None, ct.tf(SERVO):
        report = gpi.bound_report(result, sys)
        assert report.certified_stable[-1]
        assert report.observer.certified_stable[-1]
        assert report.observer.error_bound[-1] < 1e-9


def test_other_weights_and_noise_are_judged_on_the_stated_ones():
    first, second = (
        gpi.lqg_gpi(SERVO, 4, 1, **NOISE),
        gpi.lqg_gpi(SERVO, 9, 2, QN=1, RN=1),
    )
    assert gpi.compare([first, second]).excess_cost[1] > 0.1
    comparison = gpi.compare([first, second], Q=9, R=2, QN=1, RN=1)
    assert comparison.gain_error[1] < 1e-8 < 0.1 < comparison.excess_cost[0]


def test_inputs_that_are_not_actuators_carry_noise():
    sys = ct.ss(-1, [[2, 1]], 1, 0)
    result = gpi.lqg_gpi(sys, 1, 1, QN=np.diag([3, 0.1]), RN=1, control_indices=[1])
    for plant in None, sys:
        comparison = gpi.compare(result, plant)
        assert comparison.gain_error < 1e-8
        assert_allclose(comparison.cost, result.predicted_cost)


def test_a_plant_past_the_gain_margin_is_not_certified():
    result = gpi.lqg_gpi(SERVO, 4, 1, dt=0.05, **NOISE)
    highest = gpi.compare(result).gain_margin[0, 0, 1]
    for factor in 0.99, 1.01:
        report = gpi.bound_report(result, factor * highest * SERVO)
        assert report.certified_stable[-1] == report.stable[-1] == (factor < 1)


def test_a_controller_from_a_log_against_the_lqg_of_the_true_plant(logged):
    case, result = logged
    QN, RN = case.rig.noise_covariances
    expected = case.compute_excess_cost(extract_feedback(result.controller()))
    comparison = gpi.compare(result, case.rig.system, QN=QN, RN=RN)
    assert_allclose(comparison.excess_cost, expected, rtol=1e-4, atol=1e-8)
    assert not comparison.estimated
    assert 0 <= gpi.compare(result, case.rig.system).excess_cost < 1
    assert gpi.bound_report(result, case.rig.system).certified_stable[-1]


def test_a_controller_from_a_log_on_its_own_model(logged):
    case, result = logged
    comparison, true = gpi.compare(result), gpi.compare(result, case.rig.system)
    assert comparison.estimated
    assert comparison.gain_error < 1e-6
    assert_allclose(comparison.delay_margin, true.delay_margin, rtol=0.2)
    report = gpi.bound_report(result)
    assert report.certified_stable[-1] == result.is_certified
    assert "models of order" in report.verdict


def test_integrators_from_a_log_keep_their_unit_on_a_discrete_plant():
    case = create_rig_case(1)
    result = gpi.lqg_gpi(case.log, case.Q, case.R, integral_action=True)
    QN, RN = case.rig.noise_covariances
    comparison = gpi.compare(result, case.rig.system, QN=QN, RN=RN)
    assert abs(comparison.excess_cost[0]) < 0.02
