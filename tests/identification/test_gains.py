"""Gains from logs of the whole state: exact without noise, and efficient with it."""

import control as ct
import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from tests.support import rivals
from tests.support.logs import (
    NOISE_CASES,
    compute_standard_scores,
    create_log_case,
    learn_gain,
    simulate_uneven_log,
)
from tests.support.plants import (
    compute_geometric_mean,
    compute_relative_error,
    discretize_plant,
    simulate_log,
    simulate_recursion,
)


@pytest.mark.parametrize("hold", ["zoh", "foh"])
@pytest.mark.parametrize("seed", range(5))
def test_noise_free_logs_give_the_exact_gain(hold, seed):
    *_, K, data = create_log_case(seed, samples=1000, dt=0.05, hold=hold)
    model = gpi.identify_model(gpi.Trajectory(*data, hold))
    for learner in gpi.lqr_gpi, gpi.lqr_vi, gpi.lqr_pi:
        assert compute_relative_error(learner(model, 1, 1).K, K) < 1e-8


def test_a_log_gives_the_iterates_of_its_plant():
    A, B, _, data = create_log_case(1, samples=500)
    options = {"k": 2, "T": 0.123, "P0": 0, "iterations": 5}
    expected = gpi.lqr_gpi(A, B, 1, 1, **options).history.P
    assert (
        compute_relative_error(learn_gain(data, **options).history.P, expected) < 1e-9
    )


@pytest.mark.parametrize("jitter", [0.01, 0.3, 0.9])
def test_uneven_sampling_is_used_as_recorded(jitter):
    A, B, K, _ = create_log_case(2)
    random = np.random.default_rng(0)
    steps = 0.1 * random.uniform(1 - jitter, 1 + jitter, 400)
    result = learn_gain(simulate_uneven_log(random, A, B, steps))
    assert compute_relative_error(result.K, K) < 1e-8


def drop_values(t, x, u, random):
    return t, *(np.where(random.random(a.shape) < 0.05, np.nan, a) for a in (x, u))


def drop_samples(t, x, u, random):
    is_kept = random.random(len(t)) > 0.05
    is_kept[700:900] = False
    return t[is_kept], x[:, is_kept], u[:, is_kept]


def decimate_sensor(t, x, u, random):
    return t, np.vstack([np.where(np.arange(len(t)) % 5, np.nan, x[0]), x[1:]]), u


def stagger_sensors(t, x, u, random):
    is_read = np.arange(len(t)) % len(x) == np.arange(len(x))[:, None]
    return t, np.where(is_read, x, np.nan), u


def add_spikes(t, x, u, random):
    return t, np.where(np.isin(np.arange(len(t)), [300, 1234]), -999, x), u


@pytest.mark.parametrize(
    "degrade", [drop_values, drop_samples, decimate_sensor, stagger_sensors, add_spikes]
)
@pytest.mark.parametrize("slowest", [-0.3, 0.5])
def test_incomplete_logs_are_exact_or_within_their_errors(degrade, slowest):
    random, settings = np.random.default_rng(0), {"samples": 2000, "dt": 0.02}
    *_, K, data = create_log_case(1, 3, slowest, **settings)
    assert compute_relative_error(learn_gain(degrade(*data, random)).K, K) < 1e-8
    *_, K, data = create_log_case(1, 3, slowest, sensor=0.01, process=0.01, **settings)
    result = learn_gain(degrade(*data, random))
    assert compute_standard_scores(result, K).max() < 4
    assert compute_relative_error(result.K, K) < 0.04
    assert result.diagnostics.widening == 1


def test_an_input_that_is_logged_at_its_own_rate():
    *_, K, (t, x, u) = create_log_case(1, samples=2000)
    result = learn_gain((t, x, np.where(np.arange(2000) % 25, np.nan, u)))
    assert compute_relative_error(result.K, K) < 1e-8


@pytest.mark.parametrize("sensor", [0, 0.01])
def test_offsets_and_units_change_nothing(sensor):
    A, B, _, (t, x, u) = create_log_case(3, 3, samples=1500, sensor=sensor)
    scale, x0, u0 = np.array([1e-3, 1, 1e2]), np.array([20, 326, -5e3]), [50, 0]
    log = gpi.Trajectory(t + 1.7e9, (x.T * scale + x0).T, (u.T + u0).T)
    result = gpi.lqr_gpi(log, np.diag(scale**-2), 1)
    expected = learn_gain((t, x + 10, u)).K
    assert compute_relative_error(result.K * scale, expected) < (
        1e-5 if sensor else 1e-8
    )
    states, inputs = result.operating_point
    rate = A @ ((states - x0) / scale) + B @ (inputs - u0)
    assert_allclose(rate, 0, atol=sensor + 1e-8)


def test_weights_and_integral_action_work_on_logs():
    A, B, _, data = create_log_case(1, samples=2000, sensor=0.01)
    N = np.full((4, 2), 0.1)
    options = {"integral_action": [1, 0, 0], "discount": 0.05, "N": N}
    result = gpi.lqr_gpi(gpi.Trajectory(*data), 1, 2, **options)
    expected = gpi.lqr_reference(A, B, 1, 2, **options).K
    assert compute_standard_scores(result, expected).max() < 4


def test_the_error_is_that_of_maximum_likelihood():
    ratios = []
    for seed in range(8):
        A, B, K, data = create_log_case(
            seed, 2 + seed % 2, samples=1500, dt=0.05, sensor=0.01
        )
        gains = (
            learn_gain(data).K,
            rivals.fit_output_error(*data, A, B, data[1].std(axis=1)),
        )
        ratios.append(np.divide(*(compute_relative_error(x, K) for x in gains)))
    assert compute_geometric_mean(ratios) < 1.1


@pytest.mark.parametrize("name", NOISE_CASES)
def test_standard_errors_are_the_size_of_the_errors(name):
    (slowest, noise), scores = NOISE_CASES[name], []
    for seed in range(12):
        *_, K, data = create_log_case(seed, 2, slowest, samples=1500, dt=0.05, **noise)
        scores.append(compute_standard_scores(learn_gain(data), K))
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.3


@pytest.mark.parametrize("name", NOISE_CASES)
def test_every_batch_of_a_long_log_is_used(name):
    slowest, noise = NOISE_CASES[name]
    *_, K, (t, x, u) = create_log_case(0, 2, slowest, samples=100_000, **noise)
    whole, start = (
        learn_gain((t, x, u)),
        learn_gain((t[:4000], x[:, :4000], u[:, :4000])),
    )
    assert compute_standard_scores(whole, K).max() < 4
    assert np.linalg.norm(whole.K_std) < np.linalg.norm(start.K_std) / 3.5


def test_an_input_that_acts_only_briefly_in_a_long_log():
    A, B, K, _ = create_log_case(0)
    random = np.random.default_rng(0)
    t, x, u = simulate_log(random, A, B[:, :1], 40_000, sensor=0.01)
    long = gpi.Trajectory(t, x, np.vstack([u, 0 * u]))
    brief = gpi.Trajectory(*simulate_log(random, A, B, 1000, sensor=0.01))
    assert compute_standard_scores(gpi.lqr_gpi([long, brief, long], 1, 1), K).max() < 4


def test_a_sensor_shift_late_in_a_long_log_is_within_the_errors():
    *_, K, (t, x, u) = create_log_case(0, samples=60_000, sensor=0.01)
    result = learn_gain((t, x + 0.1 * (t > 0.85 * t[-1]), u))
    assert compute_standard_scores(result, K).max() < 4


@pytest.mark.parametrize(("true", "stated"), [("zoh", "foh"), ("foh", "zoh")])
@pytest.mark.parametrize("sensor", [0, 0.01])
def test_a_wrong_hold_is_corrected(true, stated, sensor):
    *_, K, data = create_log_case(0, samples=1500, dt=0.05, sensor=sensor, hold=true)
    result = learn_gain(data, stated)
    assert (np.abs(result.K - K) < 4 * result.K_std + 1e-9).all()
    assert f"hold='{true}'" in result.diagnostics.verdict


@pytest.mark.parametrize("shift", [-1, 1, 2])
def test_an_input_that_is_logged_early_or_late_is_shifted(shift):
    *_, K, (t, x, u) = create_log_case(1, samples=2000)
    result = learn_gain((t[2:-2], x[:, 2:-2], np.roll(u, shift, axis=1)[:, 2:-2]))
    assert compute_relative_error(result.K, K) < 1e-8
    assert_allclose(result.identified_model.delay, 0.01 * max(-shift, 0))
    assert f"{abs(shift)} row(s)" in result.diagnostics.verdict


def test_rounded_timestamps_of_a_steady_clock_do_no_harm():
    *_, K, (t, x, u) = create_log_case(0, samples=3001, dt=1 / 300)
    result = learn_gain((t.round(3), x, u))
    assert compute_relative_error(result.K, K) < 1e-8
    assert "steady clock" in result.diagnostics.verdict


def test_sensors_of_very_different_quality():
    *_, K, (t, x, u) = create_log_case(2, samples=3000)
    noise = np.random.default_rng(0).normal(0, [[0], [0.01], [0.05], [1e-5]], x.shape)
    result = learn_gain((t, x + noise, u))
    assert compute_standard_scores(result, K).max() < 4
    assert compute_relative_error(result.K, K) < 0.02


def test_many_short_segments():
    *_, K, (t, x, u) = create_log_case(0, samples=30_000, sensor=0.02)
    is_kept = np.arange(len(t)) % 40 < 6
    result = learn_gain((t[is_kept], x[:, is_kept], u[:, is_kept]))
    assert compute_standard_scores(result, K).max() < 4


def test_continuous_feedback_on_process_noise_is_within_the_errors():
    random, a, K0, count = np.random.default_rng(0), 0.5, 3.0, 50_000
    probe = np.repeat(random.choice([-1.0, 1.0], count // 25), 25)[:, None]
    F, G, ramp = discretize_plant(np.array([[a - K0]]), np.eye(1), 0.01)
    drive = G * probe + ramp * np.diff(probe, axis=0, append=0)
    x = simulate_recursion(F, drive + 0.02 * random.standard_normal(probe.shape))
    result = learn_gain((np.arange(count) / 100, x.T, (probe - K0 * x).T), "foh")
    assert compute_standard_scores(result, a + np.hypot(a, 1)).max() < 4


@pytest.mark.parametrize("seed", range(4))
def test_a_noise_free_log_of_one_output_gives_the_minimal_order(seed):
    u = np.repeat(np.random.default_rng(seed).choice([-1.0, 1.0], 50), 10)
    response = ct.forced_response(ct.tf(1, [1, 1, 4]).sample(0.1), inputs=u)
    assert gpi.identify_model(gpi.Trajectory(response.t, response.y, u)).order == 2
