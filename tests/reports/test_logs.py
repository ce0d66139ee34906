"""Reports on gains from logs: they rest on the full-order model, as it is held."""

from dataclasses import replace

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support import servos
from tests.support.logs import create_log_case, learn_gain

Q = np.diag([100.0, 1])


def create_system(plant):
    return ct.ss(plant.A, plant.B, plant.C, 0, plant.dt)


def get_result(*arguments, **options):
    """Return the result of lqr_gpi, whether or not it was accepted."""
    try:
        return gpi.lqr_gpi(*arguments, **options)
    except gpi.LearningError as error:
        return error.result


@pytest.fixture(scope="module", params=["dead time", "resonance"], name="hidden")
def create_hidden_case(request):
    if request.param == "dead time":
        plant = servos.create_rigid_servo(1.4, 4.2).delay_input(2)
    else:
        plant = servos.create_resonant_servo(1, 5, 50, 0.01, -0.1)
    log = plant.simulate_log(np.random.default_rng(5), [1, 0.5], noise=0.002)
    return plant, gpi.identify_model(log)


@pytest.mark.parametrize("dt", [None, 0.05])
@pytest.mark.parametrize("seed", range(3))
def test_bounds_from_noisy_data_hold_for_the_true_plant(seed, dt):
    A, B, _, data = create_log_case(seed, 2, 0.5, sensor=0.003, samples=2000)
    result = learn_gain(data, dt=dt)
    report, optimum = gpi.bound_report(result), gpi.lqr_reference(A, B, 1, 1, dt=dt).P
    errors = np.linalg.norm(result.history.P - optimum, 2, axis=(1, 2))
    assert (errors <= report.error_bound).all()
    assert report.certified_stable[-1]
    assert report.error_bound[-1] < 0.5 * np.linalg.norm(result.P, 2)
    assert set(report.basis.values()) == {"data"}
    assert gpi.bound_report(result, ct.ss(A, B, np.eye(2), 0)).basis["C"] == "model"


def test_a_gain_that_stabilizes_only_the_estimate_is_not_certified():
    model = gpi.identify_model(
        gpi.Trajectory(*create_log_case(0, 1, 0.5, sensor=0.05)[3])
    )
    result = gpi.lqr_gpi(model, 1, 1)
    A, B = result.system.A, result.system.B
    K0 = result.K * 1.0001 * A / (B @ result.K)
    report = gpi.bound_report(gpi.lqr_gpi(model, 1, 1, K0=K0))
    assert (report.stable[0], report.certified_stable[0]) == (True, False)


@pytest.mark.parametrize("R", [0.006, 0.1, 30])
def test_certificates_account_for_hidden_dynamics(hidden, R):
    plant, model = hidden
    result = get_result(model, Q, R)
    is_stable = np.array([plant.compute_radius(K) < 1 for K in result.history.K])
    report = gpi.bound_report(result)
    assert not (report.certified_stable & ~is_stable).any()
    assert report.certified_stable[-1] == is_stable[-1] == result.converged
    assert (report.error_bound == np.inf).all()
    assert "held for 0.01" in report.verdict
    assert (
        gpi.bound_report(result, create_system(plant)).certified_stable == is_stable
    ).all()
    assert gpi.compare(result).stable[0] == is_stable[-1]


def test_margins_account_for_hidden_dynamics(hidden):
    plant, model = hidden
    result = gpi.lqr_gpi(model, Q, 30)
    true, estimated = gpi.compare(result, create_system(plant)), gpi.compare(result)
    highest = true.gain_margin[0, 0, 1]
    assert plant.compute_radius(0.999 * highest * result.K) < 1
    assert plant.compute_radius(1.001 * highest * result.K) > 1
    assert_allclose(estimated.gain_margin[..., 1], highest, rtol=0.15)
    assert_allclose(estimated.phase_margin, true.phase_margin, rtol=0.05)
    assert estimated.estimated
    assert 0 <= estimated.excess_cost[0] < 0.5


def test_a_pi_controller_and_integral_action_on_hidden_dynamics(hidden):
    plant, model = hidden
    result = gpi.lqr_gpi(model, np.diag([100, 1, 10]), 30, integral_action=[[1, 0]])
    pi_controller = ct.tf([0.3, 0.02], [1, 0], inputs=model.output_labels[0])
    controllers = [result, pi_controller]
    true, estimated = (
        gpi.compare(controllers, create_system(plant)),
        gpi.compare(controllers),
    )
    assert_allclose(estimated.phase_margin, true.phase_margin, rtol=0.05)
    assert 0 <= estimated.excess_cost[0] < estimated.excess_cost[1] < np.inf
    plot = estimated.plot(timepts=np.linspace(0, 40, 401))
    for line in plot.lines[0, 0][0], plot.lines[0, 0][-1]:
        assert_allclose(line.get_ydata()[[0, -1]], [1, 0], atol=1e-3)
    for line in plot.lines[0, 1][0], plot.lines[0, 1][-1]:
        assert_allclose(line.get_ydata()[[0, -1]], [0, 1], atol=1e-3)
    plt.close(plot.figure)


def test_the_dead_time_of_a_log_counts_toward_the_delay():
    plant = servos.create_rigid_servo(1.4, 4.2).delay_input(3)
    log = plant.simulate_log(np.random.default_rng(1), [1, 0.5], noise=0.002)
    result = gpi.lqr_gpi(log, Q, 0.1, dt=0.01, delay=0.03)
    sys = ct.ss([[0, 1], [0, -1.4]], [[0], [4.2]], np.eye(2), 0)
    estimated, true = gpi.compare(result), gpi.compare(result, sys)
    assert_allclose(estimated.delay_margin, true.delay_margin, rtol=0.1)
    assert_allclose(estimated.cost, true.cost, rtol=0.1)
    assert gpi.bound_report(result).certified_stable[-1]


def test_a_continuous_gain_from_a_log_is_held_unless_dt_is_zero():
    plant, sys = servos.SampledPlant.from_continuous(-2, 2, 1, 0.02), ct.ss(-2, 2, 1, 0)
    model = gpi.identify_model(
        plant.simulate_log(np.random.default_rng(0), samples=1000)
    )
    for dt, is_stable in (None, False), (0, True):
        result = get_result(model, 100, 1 / 144, dt=dt)
        for each in None, sys:
            assert gpi.bound_report(result, each).stable[-1] == is_stable
            assert gpi.compare(result, each).stable[0] == is_stable
        assert gpi.bound_report(result, sys).certified_stable[-1] == is_stable
        assert gpi.bound_report(result).certified_stable[-1] == result.converged


def test_unexplained_dynamics_void_every_certificate():
    result = learn_gain(create_log_case(0, 2, sensor=0.003, samples=1000)[3])
    diagnostics = replace(result.diagnostics, has_unexplained_dynamics=True)
    model = replace(result.identified_model, diagnostics=diagnostics)
    result = replace(result, identified_model=model, diagnostics=diagnostics)
    report = gpi.bound_report(result)
    assert report.stable[-1]
    assert not report.certified_stable.any()
    assert (report.error_bound == np.inf).all()
    assert any("unexplained" in note for note in gpi.compare(result).notes)
