"""The structure, the operating point, the record and the errors of identify_model."""

import pickle

import control as ct
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import control_gpi as gpi
from control_gpi import FailureReason
from tests.support.held_out import SIPPY_FITS, compute_held_out_fit
from tests.support.logs import compute_standard_scores, create_log_case, learn_gain
from tests.support.measured_rigs import DIRECTORY
from tests.support.plants import (
    compute_relative_error,
    create_shared_cases,
    discretize_plant,
    simulate_log,
)
from tests.support.servos import create_resonant_servo, create_rigid_servo

FREQUENCIES = np.geomspace(0.3, 100, 20)
OSCILLATOR = np.array([[0, 1], [-4, -0.8]]), np.array([[0], [2.0]])


def create_steps(random, m=1, count=1500):
    return np.repeat(random.choice([-1.0, 1.0], (m, count // 10)), 10, axis=1)


def assert_failure(reason, function, *arguments, match=None):
    with pytest.raises(gpi.LearningError, match=match) as caught:
        function(*arguments)
    assert caught.value.reason is reason


@pytest.fixture(scope="module")
def resonant_case():
    plant = create_resonant_servo(1, 5, 50, 0.01, -0.1).delay_input(2)
    log = plant.simulate_log(np.random.default_rng(0), [1, 0.3], 0.002)
    return plant, log, gpi.identify_model(log)


def test_hidden_states_and_dead_time_are_found_under_feedback(resonant_case):
    plant, _, model = resonant_case
    assert model.order == 4
    assert_allclose(model.delay, 0.02, atol=1e-3)
    z, expected = np.exp(0.01j * FREQUENCIES), ct.ss(plant.A, plant.B, plant.C, 0, 0.01)
    assert model.system.dt == pytest.approx(0.01)
    assert_allclose(model.system(z)[1], expected(z)[1], rtol=0.02)
    assert "a mode at 50 rad/s" in model.describe_hidden_dynamics()


def test_draws_cover_the_true_response_and_are_seeded(resonant_case):
    plant, _, model = resonant_case
    expected = ct.ss(plant.A, plant.B, plant.C, 0, 0.01)(np.exp(0.01j * FREQUENCIES))
    first, second = (model.draw_models(200, seed=1)[0] for _ in range(2))
    assert_array_equal(first.A, second.A)
    deviations = first.compute_frequency_response(FREQUENCIES).std(axis=0)
    nominal = model.nominal.compute_frequency_response(FREQUENCIES)
    scores = np.abs(nominal - np.moveaxis(expected, -1, 0)) / deviations
    assert 0.2 < scores.max() < 4


def test_a_model_stands_for_its_logs_and_pickles(resonant_case):
    _, log, model = resonant_case
    expected = gpi.lqr_gpi(log, 1, 10)
    result = gpi.lqr_gpi(pickle.loads(pickle.dumps(model)), 1, 10)
    assert_array_equal(result.K, expected.K)
    assert_array_equal(result.K_std, expected.K_std)
    assert gpi.lqr_gpi(model, 1, 10).identified_model is model


def test_plots_and_tables_show_every_signal(resonant_case):
    model = resonant_case[2]
    assert model.plot().axes.shape == (7, 1)
    assert model.diagnostics.plot().axes.shape == (3, 1)
    plt.close("all")
    assert list(model.diagnostics.to_pandas().index) == ["x[0]", "x[1]", "u[0]"]
    assert model.diagnostics.orders[model.diagnostics.order_criteria.argmin()] == 4


def test_each_input_has_its_own_dead_time():
    random = np.random.default_rng(0)
    u = create_steps(random, 2)
    drive = np.pad(u[0], (1, 0))[:-1] - np.pad(u[1], (40, 0))[:-40]
    y = lfilter([0, 0.1], [1, -0.9], drive) + random.normal(0, 0.01, len(drive))
    model = gpi.identify_model(gpi.Trajectory(np.arange(len(y)), y, u))
    assert model.order == 1
    assert_allclose(model.delay, [1, 40], atol=0.05)


@pytest.mark.parametrize(("dwell", "zero"), [(1, 0.4), (20, 0.4), (20, 1)])
def test_feedthrough_is_found_in_open_loop(dwell, zero):
    random = np.random.default_rng(0)
    u = np.repeat(random.standard_normal(1500 // dwell), dwell)
    y = lfilter([1, -zero], [1, -0.9], u) + random.normal(0, 0.01, len(u))
    model = gpi.identify_model(gpi.Trajectory(np.arange(len(y)), y, u))
    assert model.order == 1
    assert_allclose(model.system.D, 1, atol=0.01)


def test_fed_back_noise_is_not_taken_for_feedthrough():
    random = np.random.default_rng(0)
    log = create_rigid_servo(3, 7).simulate_log(random, [70, 8], 0.3, 1000)
    model = gpi.identify_model(log)
    assert model.order == 2
    assert not model.system.D.any()


def test_a_given_order_and_delay_are_kept_and_misfit_is_reported(resonant_case, capsys):
    model = gpi.identify_model(resonant_case[1], order=2, delay=0.03, progress=True)
    assert (model.order, model.nominal.delay_samples.tolist()) == (2, [3])
    assert model.diagnostics.has_unexplained_dynamics
    assert model.diagnostics.widening > 2
    assert "Identification" in capsys.readouterr().err


def test_the_diagnostics_find_the_noise():
    *_, (t, x, u) = create_log_case(1, samples=3000, sensor=0.02)
    diagnostics = gpi.identify_model(gpi.Trajectory(t, x, u)).diagnostics
    assert_allclose(diagnostics.sensor_noise, 0.02 * x.std(axis=1), rtol=0.05)
    assert_allclose(diagnostics.held_out_fit, 0.98, atol=0.005)
    assert (diagnostics.widening, diagnostics.notes) == (1, [])
    assert (
        np.mean(np.abs(diagnostics.autocorrelation) > diagnostics.correlation_band)
        < 0.06
    )


def test_each_log_may_have_its_own_offset():
    *_, K, data = create_log_case(0, samples=3000, sensor=0.01)
    parts = zip(*(np.split(x, 3, axis=-1) for x in data), strict=True)
    logs = [
        gpi.Trajectory(t, x - x.mean(axis=1, keepdims=True), u) for t, x, u in parts
    ]
    result = gpi.lqr_gpi(logs, 1, 1)
    assert compute_relative_error(result.K, K) < 0.005
    assert compute_standard_scores(result, K).max() < 4


def test_logs_that_are_too_poor_alone_are_enough_together():
    A, B, K, _ = create_log_case(1)
    logs = []
    for j in range(2):
        t, x, u = simulate_log(np.random.default_rng(j), A, B[:, [j]], 300)
        logs.append(gpi.Trajectory(t, x, np.eye(2)[:, [j]] * u))
    reason = FailureReason.INSUFFICIENT_EXCITATION
    assert_failure(reason, gpi.identify_model, logs[0], match=r"'u\[1\]'")
    assert compute_relative_error(gpi.lqr_gpi(logs, 1, 1).K, K) < 1e-8


def test_the_operating_point_is_the_origin_or_a_given_equilibrium():
    A, B, _, data = create_log_case(0, samples=2000, sensor=0.01)
    log, states = gpi.Trajectory(*data), -np.linalg.solve(A, B @ [1, 2])
    model = gpi.identify_model(log)
    assert not model.operating_point.outputs.any()
    for plant in log, model:
        result = gpi.lqr_gpi(plant, 1, 1, operating_point=(states, [1, 2]))
        assert_allclose(result.operating_point.states, states)
        with pytest.raises(ValueError, match="operating_point"):
            gpi.lqr_gpi(plant, 1, 1, operating_point=(states, [-3, 2]))


@pytest.mark.parametrize("output_count", [1, 2])
def test_a_step_needs_an_operating_point_and_gets_no_added_samples(output_count):
    random = np.random.default_rng(0)
    t, x, u = simulate_log(random, *OSCILLATOR, 500, 0.02, sensor=0.01, dwell=500)
    log = gpi.Trajectory(t, x[:output_count] + 20, u + 5)
    reason = FailureReason.INSUFFICIENT_EXCITATION
    assert_failure(reason, gpi.identify_model, log, match="operating_point")
    model = gpi.identify_model(log, operating_point=([20] * output_count, [5]))
    assert model.duration == pytest.approx(t[-1])
    expected = ct.ss(*OSCILLATOR, [1, 0], 0).sample(0.02)
    z = np.exp(0.02j * np.array([0.5, 2, 4]))
    assert_allclose(model.system(z, squeeze=False)[0, 0], expected(z), rtol=0.05)


@pytest.mark.parametrize("kind", ["steps", "chirp"])
def test_the_errors_of_an_ode_solver_are_no_unstable_modes(kind):
    A, B = OSCILLATOR
    system = ct.nlsys(lambda t, x, u, params: A @ x + B @ u, states=2, inputs=1)
    t = 0.02 * np.arange(1000)
    steps = np.repeat(np.random.default_rng(0).choice([-1.0, 1.0], 40), 25)
    u = steps if kind == "steps" else np.sin(t**2 / 9)
    log = gpi.Trajectory.from_response(ct.input_output_response(system, t, u), "u[0]")
    result, K = gpi.lqr_gpi(log, 1, 1), ct.lqr(A, B, np.eye(2), 1)[0]
    assert (np.abs(result.K - K) < 0.01 + 3 * result.K_std).all()


@pytest.mark.parametrize("sensor", [0, 0.01])
def test_pure_feedback_asks_for_a_probe(sensor):
    A, B, K, _ = create_log_case(0, 2, 0.5)
    F, G, _ = discretize_plant(A, B, 0.01)
    x = np.transpose(
        [np.linalg.matrix_power(F - G @ K, k) @ [1, -1] for k in range(500)]
    )
    noise = np.random.default_rng(0).normal(0, sensor, x.shape)
    with pytest.raises(gpi.LearningError, match="probing signal"):
        learn_gain((np.arange(500) / 100, x + noise, -K @ x))


def test_a_log_that_is_too_short_is_rejected():
    data = create_log_case(0, samples=8, dwell=1)[-1]
    assert_failure(FailureReason.INSUFFICIENT_DATA, learn_gain, data)


@pytest.mark.parametrize("fraction", [0.8, 0.99, 1.15])
def test_poles_near_the_nyquist_frequency_have_no_continuous_model(fraction):
    A = np.array([[-0.1, fraction * np.pi], [-fraction * np.pi, -0.1]])
    data = simulate_log(
        np.random.default_rng(0), A, np.eye(2, 1), 500, 1.0, 0.01, dwell=1
    )
    model = gpi.identify_model(gpi.Trajectory(*data))
    assert model.order == 2
    assert_failure(FailureReason.UNDERSAMPLED, gpi.lqr_gpi, model, 1, 1)


@pytest.mark.parametrize("sensor", [0, 0.01])
def test_a_mode_that_decays_within_a_sample_is_rejected(sensor):
    A, B = np.array([[-1, 10], [-1, -5000]]), np.array([[0], [5000]])
    data = simulate_log(np.random.default_rng(0), A, B, 2000, sensor=sensor)
    with pytest.raises(gpi.LearningError, match="lqg_gpi") as caught:
        learn_gain(data)
    assert caught.value.reason in (
        FailureReason.UNDERSAMPLED,
        FailureReason.UNCERTAIN_MODEL,
    )


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"order": 0}, ValueError),
        ({"order": 51}, ValueError),
        ({"delay": -1}, ValueError),
        ({"delay": [0, 0, 0]}, ct.ControlDimension),
        ({"delay": 100}, ValueError),
        ({"logs": []}, ct.ControlArgument),
        ({"logs": np.eye(3)}, ct.ControlArgument),
    ],
)
def test_bad_arguments_are_rejected(options, error):
    log = gpi.Trajectory(*create_log_case(0, samples=200)[-1])
    with pytest.raises(
        error, match=next(iter(options)).replace("order", "order|states")
    ):
        gpi.identify_model(**{"logs": log} | options)


@pytest.mark.parametrize(
    "name",
    create_shared_cases(
        ["hair_dryer", "glass_furnace", "heating"] * DIRECTORY.exists()
    ),
)
def test_measured_logs_are_simulated_as_well_as_by_sippy(name):
    assert compute_held_out_fit(name)[1] > SIPPY_FITS[name] - 3
