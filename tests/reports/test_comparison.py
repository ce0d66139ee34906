"""compare on models: results, gains and other controllers on one cost."""

import pickle
from dataclasses import fields

import control as ct
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support.digital import create_delayed_problem, create_joint_weight
from tests.support.plants import SERVO, create_converter, create_random_plant

NAMED_SERVO = ct.ss(
    SERVO, states=["angle", "rate"], outputs=["angle", "rate"], inputs=["volts"]
)
PID = ct.tf([0.5, 6, 2], [0.01, 1, 0])


def test_compare_has_closed_forms():
    early = gpi.lqr_vi(0, 1, 1, 1, T=0.5, P0=0, iterations=1)
    comparison = gpi.compare(early, gpi.lqr_gpi(0, 1, 1, 1), ct.ss(0, 1, 1, 0))
    assert_allclose(comparison.gain_error, [0.5, 0], atol=1e-12)
    assert_allclose(comparison.excess_cost, [0.25, 0], atol=1e-12)
    assert_allclose(comparison.cost, [1.25, 1])
    assert_allclose(comparison.poles, [[-0.5], [-1]])
    assert_allclose(comparison.phase_margin, 90)
    assert list(comparison.to_pandas().index)[-1] == "analytic"


def test_a_comparison_is_a_plain_record():
    comparison = gpi.compare([gpi.lqr_gpi(NAMED_SERVO, 1, 1, dt=0.1), [[1, 0]]])
    assert not any(field.name.startswith("_") for field in fields(comparison))
    assert repr(pickle.loads(pickle.dumps(comparison))) == repr(comparison)


def test_compare_judges_on_the_plant_that_it_is_given():
    comparison = gpi.compare(gpi.lqr_gpi(0, 1, 1, 1), ct.ss(3, 1, 1, 0))
    assert comparison.excess_cost[0] == np.inf
    assert not comparison.stable[0]
    assert np.isnan(comparison.phase_margin).all()


@pytest.mark.parametrize("dt", [None, 5e-5])
def test_compare_allows_for_the_discount(dt):
    result = gpi.lqr_gpi(*create_converter(), discount=3000, dt=dt)
    assert gpi.compare(result).gain_error < 1e-10


def test_results_with_other_weights_are_judged_on_the_stated_cost():
    # For x' = u, the gain k costs (Q + Rk²) / 2k.
    results = [gpi.lqr_gpi(0, 1, 1, 1), gpi.lqr_gpi(0, 1, 4, 1)]
    assert_allclose(gpi.compare(results).cost, [1, 1.25])
    assert_allclose(gpi.compare(results, Q=4).excess_cost, [0.25, 0], atol=1e-12)
    assert_allclose(gpi.compare(results, R=3).cost, [2, 3.25])
    assert_allclose(gpi.compare(results, N=0.5).cost, [0.5, 0.75])


def test_the_continuous_gain_of_the_converter_is_unstable_when_held():
    digital = gpi.lqr_gpi(*create_converter(), dt=200e-6)
    continuous = gpi.lqr_gpi(*create_converter())
    comparison = gpi.compare([digital, continuous, continuous.K])
    assert comparison.stable.tolist() == [True, False, False]
    assert_allclose(np.abs(comparison.poles[1:, 0]), 2.5, rtol=0.02)
    # Against the continuous optimum, the excess cost is the price of sampling.
    comparison = gpi.compare([continuous, digital])
    assert comparison.period.tolist() == [0, 200e-6]
    assert_allclose(
        comparison.excess_cost[1], digital.P.trace() / continuous.P.trace() - 1
    )


@pytest.mark.parametrize("is_reversed", [False, True])
def test_every_controller_gets_the_delay(is_reversed):
    problem = SERVO, np.diag([2500, 6.25]), 1 / 144
    results = [gpi.lqr_gpi(*problem, dt=0.005, delay=0.05), gpi.lqr_gpi(*problem)]
    order = slice(None, None, -1 if is_reversed else 1)
    radii = np.abs(gpi.compare(results[order]).poles[order, 0])
    assert_allclose(radii, [0.903, 1.106], atol=1e-3)


@pytest.mark.parametrize("integral_action", [None, [[1, 0, 0]]])
@pytest.mark.parametrize("discount", [0, 0.7])
@pytest.mark.parametrize("timing", [{}, {"dt": 0.1}, {"dt": 0.1, "delay": 0.23}])
def test_a_gain_and_its_controller_system_score_the_same(
    timing, discount, integral_action
):
    random = np.random.default_rng(1)
    A, B = create_random_plant(random, 3, 2)
    _, weights = create_joint_weight(random, 3 + bool(integral_action), 2)
    options = {"integral_action": integral_action, "discount": discount, **timing}
    result = gpi.lqr_gpi(A, B, *weights, **options)
    other = gpi.lqr_gpi(A, B, 3, 1, **options | {"discount": 0})
    comparison = gpi.compare([result, other, other.controller()])
    P = gpi.policy_cost(A, B, other.K, *weights, **options)
    assert_allclose(comparison.cost[1:], P[:3, :3].trace() / 3)
    for margins in comparison.gain_margin, comparison.delay_margin:
        assert_allclose(margins[1], margins[2], rtol=1e-5)


def test_a_pid_is_in_negative_feedback_on_the_signal_that_it_names():
    pid = ct.tf(PID, inputs="angle", name="PID")
    negated = ct.tf(-PID, inputs="angle")
    comparison = gpi.compare(
        [gpi.lqr_gpi(NAMED_SERVO, np.diag([9, 1]), 2), pid, negated]
    )
    _, phase, _, _, frequency, _ = ct.stability_margins(SERVO[0, 0] * PID)
    assert comparison.labels[1] == "PID"
    assert comparison.stable.tolist() == [True, True, False]
    assert_allclose(comparison.phase_margin[1], phase, rtol=1e-6)
    assert_allclose(
        comparison.delay_margin[1], np.radians(phase) / frequency, rtol=1e-6
    )

    C = ct.ss(PID)
    u = np.hstack([-C.D @ [[1, 0]], C.C])
    A = np.block([[SERVO.A, np.zeros((2, 2))], [-C.B @ [[1, 0]], C.A]])
    A[:2] += SERVO.B @ u
    P = scipy.linalg.solve_continuous_lyapunov(
        A.T, -np.diag([9, 1, 0, 0]) - 2 * u.T @ u
    )
    assert_allclose(comparison.cost[1], P[:2, :2].trace() / 2)


def test_an_unnamed_pid_reads_the_outputs_and_is_discretized_by_tustin():
    sys = SERVO[0, 0]
    result = gpi.lqr_gpi(sys, 1, 1, dt=0.02, delay=0.03)
    sampled = PID.sample(0.02, "bilinear")
    comparison = gpi.compare([result, PID, sampled])
    assert_allclose(comparison.cost[1], comparison.cost[2])

    maps, W = create_delayed_problem(sys.A, sys.B, np.eye(3), 0.02, 1, 0.5)
    C, (state, z) = ct.ss(sampled), np.split(np.eye(6), [4])
    stage = np.vstack([state, C.C @ z - C.D @ state[:1]])
    F = np.vstack([maps @ stage, C.A @ z - C.B @ state[:1]])
    P = scipy.linalg.solve_discrete_lyapunov(F.T, stage.T @ W @ stage)
    assert_allclose(comparison.cost[1], P[:2, :2].trace() / 2)


def test_a_cost_on_the_integral_is_finite_only_with_integral_action():
    result = gpi.lqr_gpi(NAMED_SERVO, 1, 1, integral_action=[[1, 0]])
    pi_controller = ct.tf([2, 0.5], [1, 0], inputs="angle")
    controllers = [result, pi_controller, [[2, 0, 0.5]], [[2, 0]]]
    comparison = gpi.compare(controllers)
    assert comparison.stable.all()
    assert_allclose(comparison.cost[1], comparison.cost[2])
    assert comparison.cost[3] == np.inf
    assert np.isfinite(gpi.compare(controllers, Q=np.eye(2)).cost).all()


def test_a_controller_drives_the_input_that_it_names():
    sys = ct.ss(-1, [[1, 2]], 1, 0, inputs=["valve", "heater"])
    heater = ct.tf(3, 1, outputs="heater")
    comparison = gpi.compare([heater, [[0], [3]]], sys, Q=1, R=1)
    assert_allclose(comparison.poles, -7)
    assert_allclose(comparison.cost, 10 / 14)


def test_gains_on_a_discrete_plant():
    sys = SERVO.sample(0.1)
    K = ct.dlqr(sys, np.eye(2), 1)[0]
    comparison = gpi.compare(
        [gpi.lqr_gpi(sys, 1, 1), K, gpi.lqr_reference(sys, 1, 1), 2 * K]
    )
    assert comparison.gain_error[:3].max() < 1e-9
    assert_allclose(comparison.cost[3], gpi.policy_cost(sys, 2 * K, 1, 1).trace() / 2)


def test_a_plant_with_more_states_is_judged_through_its_outputs():
    # The gain k = 2 on 5 / (s(s + 5)) has the poles of s² + 5s + 10.
    sys = ct.ss([[0, 1], [0, -5]], [[0], [5]], [[1, 0]], 0)
    comparison = gpi.compare(gpi.lqr_gpi(0, 1, 4, 1), sys)
    assert_allclose(np.poly(comparison.poles[0]), [1, 5, 10])
    weights = np.diag([4, 0]), 1
    assert_allclose(comparison.cost, gpi.policy_cost(sys, [[2, 0]], *weights)[0, 0])
    assert_allclose(comparison.reference.K, gpi.lqr_reference(sys, *weights).K)
    assert np.isnan(comparison.gain_error)


@pytest.mark.parametrize("kind", ["states", "outputs"])
def test_a_plant_in_other_coordinates_connects_by_name(kind):
    result = gpi.lqr_gpi(NAMED_SERVO, np.diag([50, 1]), 1)
    swapped = SERVO.A[::-1, ::-1], SERVO.B[::-1], np.eye(2), 0
    sys = ct.ss(*swapped, **{kind: ["rate", "angle"]})
    assert_allclose(gpi.compare(result, sys).cost, result.P.trace() / 2)
    assert gpi.bound_report(result, sys).certified_stable[-1]


@pytest.mark.parametrize(
    ("other", "keywords", "error", "text"),
    [
        (PID, {}, ct.ControlDimension, "'angle'"),
        (ct.tf([1, 1], 1, inputs="angle"), {}, ct.ControlArgument, "derivative"),
        (
            ct.ss([], [], [], [[1, 1]], inputs=["angle", "r"]),
            {},
            ct.ControlDimension,
            "'r'",
        ),
        (ct.ss([], [], [], np.eye(2)), {}, ct.ControlDimension, "'volts'"),
        (ct.tf(1, [1, 0], True, inputs="angle"), {}, ct.ControlArgument, "dt=True"),
        (
            ct.nlsys(None, lambda t, x, u, p: u, inputs=2),
            {},
            ct.ControlArgument,
            "Linearize",
        ),
        ([[1, 2, 3]], {}, ct.ControlDimension, r"\(1, 3\)"),
        ([[1, np.nan]], {}, ValueError, "finite"),
        ([[1, 1]], {"delay": 0.1}, ct.ControlArgument, "dt"),
        ([[1, 1]], {"dt": -1}, ValueError, "dt"),
        ([[1, 1]], {"QN": 1}, ct.ControlArgument, "lqg_gpi"),
        ([[1, 1]], {"dt": 0.2, "sys": SERVO.sample(0.1)}, ct.ControlArgument, "0.2"),
    ],
)
def test_bad_controllers_and_keywords(other, keywords, error, text):
    with pytest.raises(error, match=text):
        gpi.compare([gpi.lqr_gpi(NAMED_SERVO, 1, 1), other], **keywords)


def test_a_gain_alone_has_no_plant_and_no_cost():
    result = gpi.lqr_gpi(SERVO, 1, 1)
    for arguments in result.K, tuple(result):
        with pytest.raises(ct.ControlArgument, match="without unpacking"):
            gpi.compare(arguments)
    with pytest.raises(ct.ControlArgument, match=r"\[result, controller\]"):
        gpi.compare(result, PID)
