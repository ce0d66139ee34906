"""Logs with coloured noise, lags, sensor faults and nonlinearity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import control_gpi as gpi
from control_gpi.data.faults import detect_faults
from tests.support.logs import (
    DEFECTS,
    SimulatedPlant,
    compute_standard_scores,
    learn_gain,
)
from tests.support.plants import compute_relative_error
from tests.support.servos import simulate_nonlinear_log

NOTES = {
    "colored_noise": "not white",
    "fractional_delay": "later than logged",
    "repeated_values": "readings of 'x[0]'",
    "friction": "the sign of 'x[0]'",
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_costs_little_accuracy_or_is_within_the_errors(defect):
    plant = SimulatedPlant(0)
    result = learn_gain(plant.create_log(defect))
    if defect == "load":
        assert compute_standard_scores(result, plant.K).max() < 4
    else:
        assert compute_relative_error(result.K, plant.K) < 0.005
    assert NOTES.get(defect, "") in result.diagnostics.verdict


@pytest.mark.parametrize("seed", range(2))
def test_friction_is_fitted(seed):
    def compute_rate(x, u):
        force = u - 0.3 * np.tanh(50 * x[1])
        return np.array([x[1], 13 * x[0] - 0.1 * x[1] + 4.2 * force])

    random, Q = np.random.default_rng(seed), np.diag([10, 1])
    log = simulate_nonlinear_log(compute_rate, np.array([5.2, 1]), random, 0.003)
    result = gpi.lqr_gpi(log, Q, 0.1)
    K = gpi.lqr_reference([[0, 1], [13, -0.1]], [[0], [4.2]], Q, 0.1).K
    assert compute_relative_error(result.K, K) < 0.03
    assert compute_standard_scores(result, K).max() < 3.5


@pytest.mark.parametrize("seed", range(2))
def test_the_errors_cover_the_nonlinearity_of_a_cart_pole(seed):
    def compute_rate(x, u):
        sine, cosine = np.sin(x[1]), np.cos(x[1])
        cart = (u + 0.2 * sine * (0.5 * x[3] ** 2 - 9.81 * cosine)) / (
            1 + 0.2 * sine**2
        )
        return np.array([x[2], x[3], cart, (9.81 * sine - cosine * cart) / 0.5])

    A = np.transpose([compute_rate(x, 0) for x in 1e-6 * np.eye(4)]) / 1e-6
    K = gpi.lqr_reference(A, compute_rate(np.zeros(4), 1.0)[:, None], 1, 1).K
    random = np.random.default_rng(seed)
    log = simulate_nonlinear_log(compute_rate, K[0], random, 0.001, amplitude=2)
    assert 6 < np.degrees(np.abs(log.x[1]).max()) < 14
    assert compute_standard_scores(gpi.lqr_gpi(log, 1, 1), K).max() < 3.5


@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([0, 0.02, 0.2]))
def test_a_dropout_is_marked_and_no_valid_value_is(seed, length, resolution):
    random = np.random.default_rng(seed)
    values = np.sin(np.arange(2000) / 20) + 0.01 * random.standard_normal(2000)
    if resolution:
        values = np.round(values / resolution) * resolution
    assert not detect_faults(values).any()
    rows = random.integers(10, 1900) + np.arange(length)
    values[rows] = -999
    assert np.flatnonzero(detect_faults(values)).tolist() == rows.tolist()
