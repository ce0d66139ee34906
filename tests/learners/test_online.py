"""The online learner: its gains, its arguments and its state."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import online_converter
import paper
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import control_gpi as gpi
from control_gpi.data.buffer import SampleBuffer
from control_gpi.learners import refit
from tests.support import streams
from tests.support.logs import create_log_case
from tests.support.plants import compute_relative_error, create_converter
from tests.support.streams import LoopPlant, Scenario, run_loop


def create_learner(K, **options):
    return gpi.OnlineLearner(*K.T.shape, 1, 1, **options)


def test_samples_and_blocks_both_give_the_exact_gain():
    *_, K, (t, x, u) = create_log_case(1, samples=1000)
    by_sample, by_block = create_learner(K), create_learner(K)
    for sample in zip(t, x.T + 20, u.T, strict=True):
        by_sample.update(*sample)
    for rows in np.split(np.arange(1000), [1, 333]):
        by_block.update(t[rows], x[:, rows], u[:, rows])
    for learner in by_sample, by_block:
        assert compute_relative_error(learner.K, K) < 1e-8
        assert_allclose(next(iter(learner.result())), learner.K)


def test_without_a_probe_the_gain_stays():
    scenario = streams.create_load_scenario(1, 600)
    scenario = replace(scenario, options=scenario.options | {"amplitude": 0})
    learner = run_loop(scenario).learner
    assert learner.switches == 0
    with pytest.raises(gpi.LearningError, match="probing") as error:
        learner.result()
    assert error.value.reason is gpi.FailureReason.INSUFFICIENT_EXCITATION


@pytest.mark.parametrize(("dt", "period"), [(200e-6, None), (20e-6, 200e-6)])
def test_the_sampled_data_gain_replaces_one_that_is_unstable_when_held(dt, period):
    A, B, Q, R = create_converter()
    options = {"Q": Q, "R": R, "amplitude": 0.01, "period": period}
    plant = LoopPlant.from_continuous(A, B, dt=dt)
    learner = run_loop(Scenario(plant, options, 500, noise=0, dt=dt)).learner
    held = LoopPlant.from_continuous(A, B, dt=200e-6)
    assert held.compute_radius(gpi.lqr_reference(A, B, Q, R).K) > 1
    assert_allclose(learner.K, gpi.lqr_reference(A, B, Q, R, dt=200e-6).K, rtol=1e-6)
    assert learner.result().dt == pytest.approx(200e-6)


def test_memory_follows_a_change_of_load():
    gains, _ = online_converter.run()
    final_gains = gains.reshape(2, -1, 2)[:, -1]
    for K, load in zip(final_gains, online_converter.LOADS, strict=True):
        optimum = gpi.lqr_reference(paper.converter(load=load), paper.Q, paper.R).K
        assert compute_relative_error(K, optimum) < 0.01


def test_the_probe_keeps_to_its_amplitude():
    learner = gpi.OnlineLearner(1, 2, 1, 1, amplitude=[0.5, 2])
    probe = np.array([learner.probe() for _ in range(3000)])
    assert (np.abs(probe) == [0.5, 2]).all()
    assert abs(np.corrcoef(probe.T)[0, 1]) < 0.4
    with pytest.raises(ValueError, match="amplitude"):
        gpi.OnlineLearner(1, 2, 1, 1).probe()


@pytest.fixture(scope="module")
def trained_learner():
    *_, K, data = create_log_case(0, samples=1000, sensor=0.01)
    learner = create_learner(K)
    learner.update(*data)
    assert learner.switches == 1
    return learner


@pytest.mark.parametrize(
    "sample",
    [
        (19.0, [1, np.nan], [0, 0]),
        (19.0, [1, 2, 3], [0, 0]),
        (19.0, [1e200, 0], [0, 0]),
        (0.5, [1, 2], [0, 0]),
        (np.inf, [1, 2], [0, 0]),
        ([], [], []),
        ([19.0, 18.0], np.eye(2), np.eye(2)),
        ([19.0, 20.0], np.eye(2), [[0, "x"], [0, 0]]),
    ],
)
def test_a_bad_sample_leaves_the_learner_unchanged(trained_learner, sample):
    state = pickle.dumps(trained_learner)
    with pytest.raises(ValueError):
        trained_learner.update(*sample)
    assert pickle.dumps(trained_learner) == state


def test_lost_samples_do_not_change_the_gain():
    *_, K, (t, x, u) = create_log_case(1, samples=2000)
    is_kept = np.random.default_rng(0).random(2000) > 0.03
    learner = create_learner(K)
    streams.feed_blocks(learner, t[is_kept], x[:, is_kept], u[:, is_kept], 4)
    assert compute_relative_error(learner.K, K) < 1e-8
    assert learner.fallbacks == 0


def test_memory_is_constant_and_a_copy_continues_identically():
    *_, K, (t, x, u) = create_log_case(0, samples=9000, sensor=0.01)
    learner = create_learner(K, buffer_size=2000)
    learner.update(t[:2000], x[:, :2000], u[:, :2000])
    state = pickle.dumps(learner)
    learners = learner, copy.deepcopy(learner), pickle.loads(state)
    for each in learners:
        each.update(t[2000:], x[:, 2000:], u[:, 2000:])
        assert each.switches == 2
        assert (each.K == learner.K).all()
    assert len(pickle.dumps(learner)) < 1.05 * len(state)


def test_an_interrupt_leaves_the_learner_usable_and_restores_blas(monkeypatch):
    def raise_interrupt(log):
        raise KeyboardInterrupt

    *_, K, (t, x, u) = create_log_case(0, samples=1000)
    learner = create_learner(K)
    with threadpool_limits(2), monkeypatch.context() as patch:
        limits = threadpool_info()
        patch.setattr(refit, "identify_model", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            learner.update(t[:600], x[:, :600], u[:, :600])
        assert threadpool_info() == limits
    learner.update(t[600:], x[:, 600:], u[:, 600:])
    assert compute_relative_error(learner.K, K) < 1e-8


@pytest.mark.parametrize(
    "options",
    [
        {"input_limits": (1, -1)},
        {"real_time": "yes"},
        {"buffer_size": 10},
        {"buffer_size": 10**9},
        {"memory": 0},
        {"period": -1},
        {"states": ["a", "a"]},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gpi.OnlineLearner(2, 1, 1, 1, **options)


@pytest.mark.parametrize("block_length", [1, 700, 5000])
def test_the_buffer_returns_the_latest_rows_and_never_changes_them(block_length):
    buffer, rows = SampleBuffer(1500, 1), np.arange(10_000.0)[:, None]
    buffer.append_rows(rows[:1100])
    snapshot = buffer.get_chunks(2000)
    for start in range(1100, len(rows), block_length):
        buffer.append_rows(rows[start : start + block_length])
    assert (np.concatenate(buffer.get_chunks(2000)) == rows[-1500:]).all()
    assert (np.concatenate(snapshot) == rows[:1100]).all()
    assert buffer.latest_time == 9999
