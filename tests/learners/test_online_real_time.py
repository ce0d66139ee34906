"""Fits beside a real-time loop: detection, the worker process, and its release."""

import copy
import gc
import os
import threading
import time

import numpy as np
import pytest

import control_gpi as gpi
from control_gpi.learners import refit
from control_gpi.learners.pacing import ClockReading, PacingDetector
from control_gpi.learners.worker import WorkerProcess
from tests.support.logs import create_log_case
from tests.support.plants import compute_relative_error

TIMEOUT = 60


def list_worker_threads():
    return [each for each in threading.enumerate() if "control_gpi" in each.name]


@pytest.mark.parametrize(
    ("wall_steps", "cpu_steps", "wait_step", "expected"),
    [
        pytest.param([1.2e-3], [1e-4], 1, True, id="sleeping rig"),
        pytest.param([0.9e-3, 1.1e-3], [0.9e-3, 1.1e-3], 0, True, id="spinning rig"),
        pytest.param([60e-3], [1e-4], None, True, id="rig with t in minutes"),
        pytest.param([1e-4], [1e-4], 0, False, id="fast simulation"),
        pytest.param([1.2e-3], [1.2e-3], 0, False, id="slow simulation"),
        pytest.param([1e-4] * 9 + [9e-3], [1e-4], None, False, id="rare preemption"),
        pytest.param([30e-3], [10e-3], 0, False, id="constant preemption"),
        pytest.param([1e-4], [0] * 155 + [0.0156], None, False, id="coarse CPU clock"),
    ],
)
def test_pacing_tells_a_rig_from_a_simulation(
    wall_steps, cpu_steps, wait_step, expected
):
    wall, cpu = (np.resize(x, 256).cumsum() for x in (wall_steps, cpu_steps))
    detector = PacingDetector()
    for k in range(256):
        now = ClockReading(wall[k], cpu[k], wait_step and k * wait_step)
        detector.record_call(k * 1e-3, 1, now)
    assert detector.is_paced == expected


def test_a_simulation_starts_no_worker():
    *_, K, (t, x, u) = create_log_case(0, samples=400)
    learner = gpi.OnlineLearner(*K.T.shape, 1, 1)
    for sample in zip(t, x.T, u.T, strict=True):
        learner.update(*sample)
    assert learner.switches and not learner.real_time
    assert not list_worker_threads()


def test_a_paced_loop_learns_without_fitting_in_its_own_process(monkeypatch):
    monkeypatch.setattr(refit, "identify_model", pytest.fail)
    x, dt, deadline = np.zeros(1), 0.002, time.monotonic() + TIMEOUT
    with gpi.OnlineLearner(1, 1, Q=4, R=1, amplitude=0.5) as learner:
        step, learner_copy = 0, None
        while not learner.switches and time.monotonic() < deadline:
            u = learner.compute_input(x)
            learner.update(step * dt, x, u)
            x, step = x + dt * u, step + 1
            if step == 260:
                learner_copy = copy.deepcopy(learner)
            time.sleep(dt)
        assert learner.real_time and learner_copy.real_time
        assert compute_relative_error(learner.K, np.array([[2]])) < 1e-6
        assert not learner.K.flags.writeable
        assert len(list_worker_threads()) == 1
    assert not list_worker_threads()


def test_a_worker_restarts_after_a_crash_and_ends_on_close():
    worker = WorkerProcess()
    assert isinstance(worker.submit_call(os._exit, 1).exception(TIMEOUT), EOFError)
    pid = worker.submit_call(os.getpgid, 0).result(TIMEOUT)
    future = worker.submit_call(time.sleep, TIMEOUT)
    worker.close()
    assert future.exception(0) is not None
    with pytest.raises(ProcessLookupError):
        os.getpgid(pid)


def test_garbage_collection_releases_the_worker():
    *_, K, data = create_log_case(0, samples=400)
    learner = gpi.OnlineLearner(*K.T.shape, 1, 1, real_time=True)
    learner.update(*data)
    assert learner.switches == 0 and list_worker_threads()
    del learner
    gc.collect()
    assert not list_worker_threads()
