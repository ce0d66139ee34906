"""The likelihood, its derivatives and the resampling, against direct computations."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import control_gpi as gpi
from control_gpi.data.samples import standardize_logs
from control_gpi.identification.innovations import InnovationsModel
from control_gpi.identification.intervals import compute_generator, has_generator
from control_gpi.identification.predictor import Prediction, compute_kalman_gain
from control_gpi.identification.reduction import reduce_to_outputs
from control_gpi.identification.refinement import select_free_entries
from control_gpi.identification.structure import Structure, create_regression
from control_gpi.identification.subspace import create_start, estimate_states
from tests.support.logs import create_log_case
from tests.support.plants import create_random_plant, discretize_plant


def create_prediction(kind):
    random = np.random.default_rng(0)
    t, x, u = create_log_case(1, samples=600, dt=0.05, sensor=0.02, process=0.1)[-1]
    t = t + (kind == "jitter") * random.uniform(-0.01, 0.01, len(t)) + 9 * (t > 20)
    x[random.random(x.shape) < 0.2 * (kind == "missing")] = np.nan
    log = gpi.Trajectory(t, x[:2], u, "foh" if kind == "ramp" else "zoh")
    structure = Structure(3, (1, 0), uses_timestamps=kind == "jitter")
    data = create_regression(
        standardize_logs([log], None).samples, structure, np.zeros(4)
    )
    start = create_start(
        estimate_states(data, structure), structure, replace(data, step=None)
    )
    # The gradient over uneven intervals is exact only with a continuous equivalent.
    assert has_generator(start.theta[:3, :3])

    def predict_with(change):
        return Prediction(start.theta + change, 3, data, start.covariance, True)

    is_free = select_free_entries(start.theta, structure)
    return predict_with, is_free, 1e-7 * is_free * random.standard_normal(is_free.shape)


@pytest.mark.parametrize("kind", ["regular", "missing", "jitter", "ramp"])
def test_the_gradient_is_that_of_the_deviance(kind):
    predict_with, _, change = create_prediction(kind)
    expected = (predict_with(change).deviance - predict_with(-change).deviance) / 4
    assert_allclose(np.vdot(predict_with(0).compute_gradient(), change), expected, 1e-4)


def test_the_information_is_the_squared_derivative_of_the_innovations():
    predict_with, is_free, change = create_prediction("regular")
    after, before = (predict_with(x).whiten_innovations() for x in (change, -change))
    information = predict_with(0).compute_information(is_free)
    actual = change[is_free] @ information @ change[is_free]
    assert_allclose(actual, np.sum((after - before) ** 2) / 4, rtol=0.01)


def test_the_kalman_gain_solves_the_riccati_equation():
    random = np.random.default_rng(0)
    A, C = random.standard_normal((4, 4)), random.standard_normal((2, 4))
    P = scipy.linalg.solve_discrete_are(A.T, C.T, np.eye(4), np.eye(2))
    expected = A @ P @ C.T @ np.linalg.inv(C @ P @ C.T + np.eye(2))
    assert_allclose(compute_kalman_gain(A, C, np.eye(4), np.eye(2)), expected, 1e-8)


def test_the_generator_of_a_double_integrator_is_exact():
    rows = np.array([[1, 0.1, 0.005], [0, 1, 0.1]])
    assert_allclose(compute_generator(rows), 0.1 * np.eye(2, 3, 1), atol=1e-15)


def test_a_filter_that_all_sensors_share_is_reduced_exactly():
    F, G, _ = discretize_plant(
        *create_random_plant(np.random.default_rng(0), 2, 1), 0.01
    )
    A = np.block([[F, np.zeros((2, 2))], [0.4 * F, 0.6 * np.eye(2)]])
    system = np.block([[A, np.vstack([G, 0.4 * G])], [np.eye(2, 5, 2)]])
    assert_allclose(reduce_to_outputs(system, 4), np.hstack([F, G]), atol=1e-10)


@pytest.mark.parametrize(("period", "extra"), [(0.1, 0), (0.25, 0.07), (0.04, 0.1)])
def test_a_resampled_step_response_is_that_of_the_continuous_plant(period, extra):
    A, B = create_random_plant(np.random.default_rng(0), 3, 2)
    F, G, _ = discretize_plant(A, B, 0.1)
    model = InnovationsModel(F, G, np.eye(3), 0 * G, 0 * F, np.eye(3), 0, 0.1)
    sampled = replace(model, delay_samples=np.array([0, 2])).absorb_delay(period, extra)
    x = sum(np.linalg.matrix_power(sampled.A, k) @ sampled.B for k in range(10))
    for j, delay in enumerate([extra, 0.2 + extra]):
        expected = discretize_plant(A, B, 10 * period - delay)[1][:, j]
        assert_allclose(sampled.C @ x[:, j], expected, rtol=1e-9)
