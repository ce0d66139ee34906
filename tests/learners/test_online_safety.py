"""The online learner in loops that can go wrong: its guard and its verification."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi.learners.schedule import FitSchedule
from control_gpi.verification.oscillation import OscillationDetector
from tests.support import streams
from tests.support.logs import SimulatedPlant
from tests.support.plants import compute_relative_error
from tests.support.streams import LoopPlant, Scenario, create_spring_scenario, run_loop

SPRING_K = gpi.lqr_reference(
    streams.SPRING_A, streams.SPRING_B, streams.SERVO_Q, 0.02
).K
INDICES = np.arange(1600)[:, None]


@pytest.mark.parametrize("kind", streams.HAZARDS)
def test_the_state_stays_near_its_peak_under_the_initial_gain(kind):
    scenario = streams.create_hazard_scenario(kind, 0)
    record = run_loop(scenario)
    assert streams.compute_peak_ratio(scenario, record) < 10
    assert record.count_unstable_switches() == 0


def test_a_sign_flip_restores_the_initial_gain_at_once_and_is_then_learned():
    scenario = streams.create_hazard_scenario("sign_flip", 2)
    record = run_loop(replace(scenario, sample_count=2300), 2)
    [index] = record.fallback_indices
    assert 1000 < index < 1020
    assert any("K0 again" in status for _, _, status, _ in record.switches)
    assert compute_relative_error(record.learner.K, -SPRING_K) < 0.05


def test_no_gain_rests_on_too_few_readings_of_a_slow_sensor():
    plant = LoopPlant.from_continuous(streams.SPRING_A, streams.SPRING_B)
    scenario = create_spring_scenario(plant=replace(plant, refresh=(1, 8)))
    learner = run_loop(replace(scenario, sample_count=700)).learner
    with pytest.raises(gpi.LearningError, match=r"'x\[1\]'") as error:
        learner.result()
    assert error.value.reason is gpi.FailureReason.INSUFFICIENT_DATA


def test_the_switch_from_the_initial_gain_is_prompt_and_bumpless():
    scenario = create_spring_scenario(sample_count=1000)
    record = run_loop(scenario)
    index = record.switches[0][0]
    assert np.abs(record.outputs[767, 0]) > 1 and index < 900
    assert record.peak < 2 * np.abs(record.outputs[:index]).max()


def test_a_fast_divergence_is_not_taken_for_outliers():
    plant = LoopPlant.from_continuous(streams.SPRING_A, streams.SPRING_B)
    changes = {1000: plant.scale_input(8)}
    scenario = create_spring_scenario(0.01, changes=changes, sample_count=1050)
    record = run_loop(scenario)
    [index] = record.fallback_indices
    assert (
        np.abs(record.outputs[1000:index]).max()
        < 2 * np.abs(record.outputs[:1000]).max()
    )


def test_a_fallback_names_the_signal_and_has_no_result():
    options = {"states": ["angle", "rate"], "inputs": ["volts"]}
    plant = LoopPlant.from_continuous(streams.SPRING_A, streams.SPRING_B)
    changes = {1200: plant.scale_input(4)}
    scenario = create_spring_scenario(
        options=options, changes=changes, sample_count=1250
    )
    learner = run_loop(scenario).learner
    assert learner.fallbacks == 1 and not learner.K.any()
    with pytest.raises(gpi.LearningError, match=r"'(rate|volts)'") as error:
        learner.result()
    assert error.value.reason is gpi.FailureReason.MODEL_MISMATCH


@pytest.mark.parametrize("timing", [{"command_delay": 3}, {"hold_count": 4}], ids=str)
def test_unstated_timing_is_caught_once_and_then_verified_for(timing):
    scenario = create_spring_scenario(**timing)
    record = run_loop(scenario)
    assert record.learner.fallbacks == 1
    assert record.final_result is None or record.final_result.dt
    assert streams.compute_peak_ratio(scenario, record) < 10


@pytest.mark.parametrize(
    "event",
    [
        {"setpoint": (INDICES > 1200) * [10, 0] - (INDICES > 1400) * [30, 0]},
        {"setpoint": (INDICES > 1200) * np.sin((INDICES - 1200) / 15) * [10, 0]},
        {"sensor_error": (INDICES == 1200) * [5, 0] + (INDICES == 1400) * [0, -50]},
        {"load": (INDICES > 1200) * 3.0},
    ],
    ids=["set-point steps", "set-point sinusoid", "outliers", "load step"],
)
def test_an_ordinary_event_keeps_the_gain(event):
    learner = run_loop(create_spring_scenario(**event, sample_count=1600)).learner
    assert learner.fallbacks == 0
    assert compute_relative_error(learner.K, SPRING_K) < 0.05


def test_after_an_unexplained_fallback_the_gain_needs_twice_the_evidence():
    load = (np.arange(4000)[:, None] == 1200) * 300.0
    record = run_loop(create_spring_scenario(load=load, sample_count=4000))
    indices = [index for index, *_ in record.switches]
    [fallback] = record.fallback_indices
    assert indices[indices.index(fallback) + 1] >= fallback + 2 * indices[0]
    assert compute_relative_error(record.learner.K, SPRING_K) < 0.05


def test_the_backoff_grows_until_a_gain_survives():
    schedule, delays = FitSchedule(), []
    for duration in 10, 10, 10**6:
        switch = max(schedule.retry_start, schedule.next_fit)
        schedule.record_switch(switch)
        schedule.start_epoch(switch + duration)
        delays.append(schedule.retry_start - schedule.epoch_start)
    assert delays == [512, 2048, 0]


@pytest.mark.parametrize(("growth", "expected"), [(1.0, False), (1.01, True)])
def test_only_a_growing_oscillation_is_detected(growth, expected):
    detector, k = OscillationDetector(np.ones(2)), np.arange(300)
    signals = np.column_stack([0 * k, 5 * growth**k * np.sin(k / 5)])
    found = {detector.find_growing_signal(values) for values in signals}
    assert found == ({None, 1} if expected else {None})


def test_input_limits_clip_the_command_and_the_reported_input():
    plant = LoopPlant.from_continuous(-1, 2)
    learner = gpi.OnlineLearner(1, 1, 9, 1, amplitude=1, input_limits=(-0.5, 0.8))
    x = np.zeros(1)
    for step in range(400):
        command = -learner.K @ x + learner.probe()
        learner.update(step * streams.PERIOD, x, command)
        x = plant.A @ x + plant.B @ command.clip(-0.5, 0.8)
    assert_allclose(learner.K, gpi.lqr_reference(-1, 2, 9, 1).K, rtol=1e-6)
    assert [learner.compute_input(x)[0] for x in (9, -9)] == [-0.5, 0.8]


@pytest.mark.parametrize(("limit", "expected"), [(0.4, False), (2, True)])
def test_a_gain_that_saturation_would_destabilize_is_not_adopted(limit, expected):
    options = {"Q": 0.01, "R": 1, "K0": 6, "amplitude": 0.5}
    options["input_limits"] = -limit, limit
    scenario = Scenario(LoopPlant.from_continuous(1, 1), options, 400, noise=0)
    assert bool(run_loop(scenario).learner.switches) == expected


def test_a_load_causes_no_misleading_gain():
    record = run_loop(streams.create_load_scenario(1), 1)
    plant = streams.PENDULUM_A, streams.PENDULUM_B
    assert not any(streams.is_misleading(each, *plant) for each in record.results)
    assert record.learner.fallbacks == 0


@pytest.mark.parametrize("defect", ["dropouts", "repeated_values", "late_input"])
def test_sensor_faults_are_handled_as_in_a_log(defect):
    plant = SimulatedPlant(4)
    learner = gpi.OnlineLearner(*plant.B.shape, 1, 1, real_time=False)
    results = streams.feed_blocks(learner, *plant.create_log(defect), 4)
    assert compute_relative_error(learner.K, plant.K) < 0.01
    assert not any(streams.is_misleading(each, plant.A, plant.B) for each in results)


def test_a_noisy_unstable_loop_ends_near_the_optimum():
    A, B, scenario = streams.create_clean_scenario(5, 3200)
    record, K = run_loop(scenario, 5), gpi.lqr_reference(A, B, 1, 1).K
    assert np.linalg.eigvals(A).real.max() > 0
    assert record.count_unstable_switches() == record.learner.fallbacks == 0
    assert compute_relative_error(record.learner.K, K) < 0.02
    assert (np.abs(record.learner.K - K) < 4 * record.final_result.K_std).all()
