"""lqg_gpi on logs, judged on the true plant."""

import functools
import pickle
from dataclasses import replace

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi.identification.selection import StructureSearch
from tests.support import measured_rigs
from tests.support.rigs import Rig, create_rig_case, extract_feedback, simulate_rig

HEATER_SEED, TANK_SEED, LEVITATOR_SEED = 1, 3, 4
# x'' = −3x' − 9x + 9u, with a second input for a logged disturbance.
OSCILLATOR = ct.ss([[0, 1], [-9, -3]], [[0, 2], [9, 0]], [[1, 0]], 0)


@functools.cache
def identify_case(seed, **options):
    case = create_rig_case(seed, **options)
    return case, gpi.identify_model(case.log)


def create_oscillator(dt=0.02, delay_samples=0, input_count=1, **noise):
    A, B, C, _ = ct.ssdata(OSCILLATOR[:, :input_count])
    rig = Rig.from_continuous(A, B, C, dt, [delay_samples] * input_count, 25)
    return replace(rig, **noise)


def record_log(rig, gain=0, sample_count=2000, offsets=(0, 0), **names):
    """Return a log under u = −gain·y + a probe, about (output, input) offsets."""
    random, (p, m) = np.random.default_rng(0), (len(rig.C), rig.B.shape[1])
    feedback = (
        np.zeros((0, 0)),
        np.zeros((0, p)),
        np.zeros((m, 0)),
        -np.ones((m, p)) * gain,
    )
    probe = np.repeat(random.choice([-1.0, 1.0], (sample_count // 25, m)), 25, axis=0)
    y, u = simulate_rig(rig, feedback, probe, random)
    t = rig.dt * np.arange(sample_count)
    return gpi.Trajectory(t, y + offsets[0], u + offsets[1], **names)


@functools.cache
def identify_oscillator():
    rig = create_oscillator(disturbance_std=0.2, sensor_std=0.01)
    names = {"outputs": ["<angle>"], "inputs": ["$volts$"]}
    return gpi.identify_model(record_log(rig, offsets=(20, 3), **names))


def get_feedback(result):
    return extract_feedback(result.controller())


@pytest.mark.parametrize("seed", range(5))
def test_each_family_of_rigs_gets_nearly_its_optimum(seed):
    case, model = identify_case(seed)
    result = gpi.lqg_gpi(model, case.Q, case.R)
    assert result.dt == pytest.approx(case.rig.dt)
    assert 0 <= case.compute_excess_cost(get_feedback(result)) < 0.05
    cost = case.rig.compute_cost(get_feedback(result), case.Q, case.R)
    cost += np.trace(case.Q @ case.rig.noise_covariances[1])
    lower, upper = np.array(result.cost_range) / result.predicted_cost
    assert 0.6 < lower < 1 < upper < 1.6
    assert lower**2 < cost / result.predicted_cost < upper**2


def test_short_noisy_logs_give_no_unstable_controller():
    excess = []
    for seed in range(10):
        case = create_rig_case(seed, 400, 0.05, 2)
        try:
            result = gpi.lqg_gpi(case.log, case.Q, case.R)
        except gpi.LearningError:
            continue
        excess.append(case.compute_excess_cost(get_feedback(result)))
    assert np.isfinite(excess).all()
    assert np.sum(np.array(excess) < 0.5) >= 6


def create_hidden_dynamics_case(name):
    """Return a rig, the gain that it is logged under, Q and R."""
    Q, gain = np.diag([100, 1]), [[1, 0.5]]
    match name:
        case "resonance":
            A = scipy.linalg.block_diag([[0, 1], [0, -1]], [[0, 1], [-2500, -1]])
            C, B = np.hstack([np.eye(2), -0.1 * np.eye(2)]), [[0], [5], [0], [5]]
            return Rig.from_continuous(A, B, C, 0.01, [0], 25), gain, Q, 0.1
        case "dead time":
            A, B = [[0, 1], [0, -1.4]], [[0], [4.2]]
            return Rig.from_continuous(A, B, np.eye(2), 0.01, [2], 25), gain, Q, 0.006
        case "actuator":
            A = scipy.linalg.block_diag([[0, 1], [0, -0.73]], [[0, 1], [-3600, -84]])
            A[1, 2], B = 9.6, [[0], [0], [0], [3600]]
            return (
                Rig.from_continuous(A, B, np.eye(2, 4), 0.01, [0], 25),
                gain,
                Q,
                0.024,
            )
        case "differenced speed":
            A, B = [[0, 1], [0, -10]], [[0], [3.33]]
            rig = Rig.from_continuous(A, B, [[1, 0]], 0.005, [0], 25)
            F, identity = scipy.linalg.block_diag(rig.A, np.eye(14, k=-1)), np.eye(16)
            F[2, 0], G = 1, np.pad(rig.B, ((0, 14), (0, 0)))
            C = np.array([identity[0], (identity[0] - identity[-1]) / (14 * 0.005)])
            return replace(rig, A=F, B=G, C=C), 0, np.diag([100, 6.25]), 1 / 144
        case "late heater":
            rig = Rig.from_continuous([[-1 / 160]], [[0.7 / 160]], [[1]], 1, [1], 25)
            return rig, 0, 1e5, 1


@pytest.mark.parametrize(
    ("name", "noise"),
    [
        ("resonance", 0.002),
        ("resonance", 0.02),
        ("dead time", 0.01),
        ("actuator", 0.01),
        ("differenced speed", 0.01),
        ("late heater", 0.01),
    ],
)
def test_hidden_dynamics_that_defeat_state_feedback_are_stabilized(name, noise):
    rig, gain, Q, R = create_hidden_dynamics_case(name)
    rig = replace(rig, sensor_std=noise * record_log(rig, gain).y.std(axis=1))
    result = gpi.lqg_gpi(record_log(rig, gain, 3000), Q, R)
    assert rig.compute_spectral_radius(get_feedback(result)) < 1


@pytest.mark.parametrize("sensor_std", [0, 0.01])
def test_a_log_without_disturbance_gives_a_controller_that_rejects_one(sensor_std):
    rig = create_oscillator(sensor_std=sensor_std)
    result = gpi.lqg_gpi(record_log(rig), 100, 1)
    disturbed, Q = replace(rig, disturbance_std=0.3), np.eye(1)
    idle = [0 * matrix for matrix in get_feedback(result)]
    variances = [
        disturbed.compute_cost(x, Q, 0 * Q) for x in (get_feedback(result), idle)
    ]
    assert variances[0] < 0.5 * variances[1]
    assert "no disturbance at 'u[0]'" in repr(result)


def test_noise_arguments_tune_the_observer_of_a_log():
    model = identify_oscillator()
    slow, nominal, fast = (
        np.abs(gpi.lqg_gpi(model, 10, 1, **noise).observer.E).max()
        for noise in ({"RN": 0.01}, {}, {"QN": 4})
    )
    assert fast < nominal < slow


def test_new_weights_need_no_new_fit(monkeypatch):
    case, model = identify_case(HEATER_SEED)
    from_log = gpi.lqg_gpi(case.log, case.Q, case.R)
    monkeypatch.delattr(StructureSearch, "select_structure")
    same, other = (gpi.lqg_gpi(model, factor * case.Q, case.R) for factor in (1, 10))
    assert same.identified_model is other.identified_model is model
    assert_allclose(same.K, from_log.K)
    assert_allclose(same.L, from_log.L)
    assert np.linalg.norm(other.K) > 1.5 * np.linalg.norm(same.K)


def test_no_riccati_solver_is_called(monkeypatch):
    case, model = identify_case(HEATER_SEED)
    for name in "solve_continuous_are", "solve_discrete_are":
        monkeypatch.delattr(scipy.linalg, name)
    for name in "lqr", "dlqr", "lqe", "dlqe", "care", "dare":
        monkeypatch.delattr(ct, name)
    assert gpi.lqg_gpi(model, case.Q, case.R, integral_action=True).converged


def test_two_set_points_are_held_against_loads():
    case, model = identify_case(TANK_SEED)
    result = gpi.lqg_gpi(model, case.Q, case.R, integral_action=True)
    assert_allclose(
        result.closed_loop(case.rig.system).dcgain()[:2], np.eye(2), atol=1e-8
    )
    update, signals = case.rig.close_loop(get_feedback(result))
    n = len(update)
    loop = ct.ss(update[:, :n], update[:, n : n + 2], signals[:2, :n], 0, True)
    assert np.abs(loop.poles()).max() < 1
    assert_allclose(loop.dcgain(), 0, atol=1e-8)


def test_feedforward_is_exact_on_the_model_and_close_on_the_plant():
    case, model = identify_case(HEATER_SEED)
    result = gpi.lqg_gpi(model, case.Q, case.R)
    assert result.closed_loop(model.system).dcgain()[0, 0] == pytest.approx(1)
    assert result.closed_loop(case.rig.system).dcgain()[0, 0] == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize(
    ("dt", "delay"), [(0.02, 0.1), (0.06, 0), (0.01, 0.02), (0.05, 0.1)]
)
def test_another_period_or_delay_gets_nearly_its_own_optimum(dt, delay):
    Q, R = np.array([[100.0]]), np.eye(1)
    result = gpi.lqg_gpi(identify_oscillator(), Q, R, dt=dt, delay=delay)
    assert (result.controller().dt, result.delay) == (dt, delay)
    noise = {"disturbance_std": 0.2 * np.sqrt(0.02 / dt), "sensor_std": 0.01}
    rig = create_oscillator(dt, round(delay / dt), **noise)
    optimum = rig.compute_cost(rig.design_optimum(Q, R), Q, R)
    assert rig.compute_cost(get_feedback(result), Q, R) < 1.05 * optimum


def test_a_fractional_delay_lies_between_the_whole_ones():
    results = [
        gpi.lqg_gpi(identify_oscillator(), 100, 1, delay=x) for x in (0.02, 0.03, 0.04)
    ]
    assert np.diff([result.predicted_cost for result in results]).min() > 0
    loop = results[1].closed_loop(OSCILLATOR[:, 0])
    assert np.abs(loop.poles()).max() == pytest.approx(
        np.abs(results[1].closed_loop().poles()).max(), abs=0.02
    )


def test_a_logged_input_that_is_no_actuator_is_a_disturbance():
    rig = create_oscillator(input_count=2, sensor_std=0.01)
    log = record_log(rig, inputs=["volts", "wind"])
    result = gpi.lqg_gpi(log, 100, 1, control_indices=["volts"], integral_action=True)
    assert result.controller().output_labels == ["volts"]
    loop = result.closed_loop(rig.system)
    assert np.abs(loop.poles()).max() < 1
    assert_allclose(loop.dcgain()[0], [1, 0], atol=1e-8)
    assert ct.norm(loop[0, 1]) < 0.7 * ct.norm(rig.system[0, 1])


def test_the_saturated_controller_works_in_absolute_units():
    result = gpi.lqg_gpi(identify_oscillator(), 100, 1, integral_action=True)
    controller, rig = result.controller(input_limits=(0, 6)), create_oscillator()
    x, state, inputs = np.zeros(2), np.zeros(controller.nstates), []
    for _ in range(400):
        signals = np.append(22, 20 + rig.C @ x)
        inputs.append(controller.output(0, state, signals))
        x, state = (
            rig.A @ x + rig.B @ (inputs[-1] - 3),
            controller.dynamics(0, state, signals),
        )
    assert np.max(inputs) == 6
    assert_allclose([signals[1], inputs[-1][0]], [22, 5], atol=1e-3)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_given_operating_point_is_used(is_fitted):
    log = record_log(create_oscillator(sensor_std=0.01), offsets=(20, 3))
    source = gpi.identify_model(log) if is_fitted else log
    point = gpi.lqg_gpi(source, 1, 1, operating_point=(21, 4)).operating_point
    assert_allclose([point.outputs, point.inputs], [[21], [4]])
    with pytest.raises(ValueError, match="not an equilibrium"):
        gpi.lqg_gpi(source, 1, 1, operating_point=(25, 4))


def test_the_controller_does_not_depend_on_the_units_of_the_log():
    log = record_log(create_oscillator(disturbance_std=0.2, sensor_std=0.01))
    scaled = gpi.Trajectory(1e3 * log.t, 1e-5 * log.y, 1e4 * log.u)
    first = gpi.lqg_gpi(log, 100, 1, integral_action=True).controller()
    second = gpi.lqg_gpi(scaled, 100e10, 1e-8, integral_action=True).controller()
    assert_allclose(second(np.exp(0.1j)), 1e9 * first(np.exp(0.1j)), rtol=1e-3)


def widen_errors(model, factor):
    candidates = [
        replace(each, covariance_factor=factor * each.covariance_factor)
        for each in model.candidates
    ]
    return replace(model, candidates=tuple(candidates))


def test_an_uncertain_model_gets_a_detuned_observer():
    model = identify_oscillator()
    nominal = gpi.lqg_gpi(model, 1e4, 1)
    detuned = gpi.lqg_gpi(widen_errors(model, 12), 1e4, 1)
    assert nominal.detuning.sensor_noise == 1 < detuned.detuning.sensor_noise
    assert_allclose(detuned.K, nominal.K)
    assert detuned.margins.gain[0, 1] > nominal.margins.gain[0, 1]


def test_a_fragile_observer_is_replaced_where_that_costs_little():
    A = scipy.linalg.block_diag([[0, 1], [-9, -3]], [[0, 1], [-(200**2), -4]])
    B, C = [[0], [9], [0], [200**2]], [[1, 0, -1, 0]]
    rig = Rig.from_continuous(A, B, C, 0.01, [2], 25)
    rig = replace(rig, disturbance_std=0.1, sensor_std=0.002)
    optimum = gpi.lqg_gpi(rig.system, 1e3, 1, QN=0.1**2, RN=0.002**2)
    # Without uncertainty, only the margins can call for detuning.
    model = widen_errors(gpi.identify_model(record_log(rig), 4, 0.02), 0)
    result = gpi.lqg_gpi(model, 1e3, 1)
    assert optimum.margins.phase[0] < 16 < 29 < result.margins.phase[0]
    cost = rig.compute_cost(get_feedback(result), np.array([[1e3]]), np.eye(1))
    assert cost < 1.3 * optimum.predicted_cost


def test_a_slow_load_in_the_log_is_estimated_and_rejected():
    random, rig, pole = np.random.default_rng(0), create_oscillator(), 0.99
    A = np.block([[rig.A, rig.B], [np.array([[0, 0, pole]])]])
    sys = ct.ss(A, scipy.linalg.block_diag(rig.B, 1), [[1, 0, 0]], 0, rig.dt)
    t, u = rig.dt * np.arange(3000), np.repeat(random.choice([-1.0, 1.0], 120), 25)
    y = ct.forced_response(sys, t, [u, random.normal(0, 0.02, 3000)]).outputs[0]
    result = gpi.lqg_gpi(gpi.Trajectory(t, y + random.normal(0, 0.01, 3000), u), 100, 1)
    optimum = gpi.lqg_gpi(
        sys, 100, 1, QN=np.diag([0, 0.02**2]), RN=0.01**2, control_indices=[0]
    )
    A, B, C, D = get_feedback(result)
    feedback = ct.ss(A, B, np.vstack([C, 0 * C]), np.vstack([D, 0 * D]), rig.dt)
    loop = ct.feedback(sys, feedback, sign=1)
    assert ct.norm(loop[0, 1]) < 1.1 * ct.norm(optimum.closed_loop()[0, 1])


@pytest.mark.parametrize("seed", range(4))
def test_a_log_without_a_response_is_refused(seed):
    random = np.random.default_rng(seed)
    u = np.repeat(random.choice([-1.0, 1.0], 60), 10)
    y = scipy.signal.lfilter([1], [1, -0.9], random.standard_normal(600))
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqg_gpi(gpi.Trajectory(np.arange(600), y, u), 1, 1)
    assert caught.value.reason is gpi.FailureReason.INSUFFICIENT_EXCITATION


def test_a_refusal_keeps_the_design_and_gives_no_controller():
    # No controller stabilizes a levitator both without and with a long dead time.
    case, model = identify_case(LEVITATOR_SEED)
    best = model.candidates[0]
    late = replace(best.nominal, delay_samples=np.array([30]))
    candidates = (
        replace(best, probability=0.9),
        replace(best, nominal=late, probability=0.1),
    )
    with pytest.raises(gpi.LearningError) as caught:
        gpi.lqg_gpi(replace(model, candidates=candidates), case.Q, case.R)
    result = caught.value.result
    assert caught.value.reason is result.reason is gpi.FailureReason.UNCERTAIN_MODEL
    assert not result.converged and not result.is_certified
    assert len(result.regulator.history.step) and len(result.observer.history.step)
    assert "REJECTED" in repr(result)
    with pytest.raises(gpi.LearningError):
        result.controller()


def test_the_summary_states_the_model_the_margins_and_the_cost():
    case, model = identify_case(HEATER_SEED)
    result = gpi.lqg_gpi(model, case.Q, case.R)
    lines = {line[:21].strip(): line[21:].strip() for line in repr(result).splitlines()}
    assert int(lines["order"]) == model.order
    assert float(lines["dead time"]) == pytest.approx(model.delay[0], rel=1e-3)
    assert lines["phase margin"] == f"{result.margins.phase[0]:.3g}°"
    assert f"{result.cost_range[1]:.4g}" in lines["predicted cost"]


def test_a_result_pickles_and_shows_names_as_text():
    result = pickle.loads(pickle.dumps(gpi.lqg_gpi(identify_oscillator(), 1, 1)))
    assert "&lt;angle&gt;" in result._repr_html_()
    plot = result.plot()
    plot.figure.canvas.draw()
    assert plot.lines[2, 0][0].get_label() == r"\$volts\$"
    plt.close("all")


@pytest.mark.parametrize(
    "keywords", [{"dt": 20}, {"delay": 20}, {"Q": np.eye(2), "integral_action": True}]
)
def test_an_unknown_time_unit_is_an_error_where_it_matters(keywords):
    log = record_log(create_oscillator(sensor_std=0.01))
    log = gpi.Trajectory(1.8e12 + np.round(1e3 * log.t), log.y, log.u)
    with pytest.raises(ValueError, match="time_unit"):
        gpi.lqg_gpi(log, **{"Q": 1, "R": 1} | keywords)


def test_bad_arguments_are_found_before_the_fit(monkeypatch):
    log = create_rig_case(2, 400).log
    monkeypatch.delattr(StructureSearch, "select_structure")
    with pytest.raises(ct.ControlDimension, match="2 independent set points"):
        gpi.lqg_gpi(log, 1, 1, integral_action=True)
    with pytest.raises(ct.ControlArgument, match="dt"):
        gpi.lqg_gpi(log, 1, 1, dt=0)


@pytest.mark.skipif(not measured_rigs.DIRECTORY.exists(), reason="no measured logs")
@pytest.mark.parametrize("name", ["hair_dryer", "heating", "tclab_mimo"])
def test_a_controller_from_half_a_measured_log_stabilizes_the_other_half(name):
    (_, first, second), Q, R = measured_rigs.split_measured_rig(name)
    loop = gpi.lqg_gpi(first, Q, R).closed_loop(gpi.identify_model(second).system)
    assert np.abs(loop.poles()).max() < 1
