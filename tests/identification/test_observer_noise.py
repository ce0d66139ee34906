"""The noise that is read from a model, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from control_gpi.identification.innovations import InnovationsModel
from control_gpi.identification.noise_spectrum import NoiseSpectrum
from control_gpi.identification.observer_noise import ObserverNoise
from tests.support.rigs import create_rig_case


def create_exact_model(rig):
    """Return the innovations form of a rig."""
    (A, B, C), (W, V) = (rig.A, rig.B, rig.C), rig.noise_covariances
    X = scipy.linalg.solve_discrete_are(A.T, C.T, B @ W @ B.T, V)
    covariance, D = C @ X @ C.T + V, np.zeros((len(C), len(W)))
    L = np.linalg.solve(covariance, C @ X @ A.T).T
    return InnovationsModel(A, B, C, D, L, covariance, np.zeros(len(W), int), rig.dt)


@pytest.mark.parametrize("seed", range(5))
def test_white_noise_is_recovered_from_its_innovations(seed):
    rig = create_rig_case(seed).rig
    spectrum = NoiseSpectrum.from_model(create_exact_model(rig), 3000 * rig.dt, 0)
    expected = np.concatenate([each.diagonal() for each in rig.noise_covariances])
    start = expected * 10.0 ** np.random.default_rng(seed).uniform(-2, 2, len(expected))
    variances, deviance = spectrum.fit_white_noise(start)
    assert_allclose(variances, expected, rtol=1e-3)
    assert deviance == pytest.approx(0, abs=1e-3)


def test_the_deviance_of_coloured_noise_has_a_closed_form():
    # y = e + θe[k − 1] has 1 + θ² times the variance of its innovations.
    one, theta, sample_count = np.eye(1), 0.5, 100_000
    model = InnovationsModel(
        0 * one, one, one, 0 * one, theta * one, one, np.zeros(1), 1
    )
    spectrum = NoiseSpectrum.from_model(model, sample_count, 0)
    variances, deviance = spectrum.fit_white_noise(np.ones(2))
    assert variances.sum() == pytest.approx(1 + theta**2, rel=0.01)
    assert deviance == pytest.approx(sample_count * np.log(1 + theta**2), rel=0.02)


@pytest.mark.parametrize("ratio", [2, 5])
def test_decimated_noise_keeps_the_variance_and_the_autocovariance(ratio):
    model = create_exact_model(create_rig_case(3).rig)
    model = replace(model, D=np.ones((2, 2)))
    noise = ObserverNoise(model, np.diag([0.1, 0.2]), np.diag([0.3, 0.4]))

    def compute_autocovariances(step, lag):
        covariances = noise.create_covariances(step * model.period)
        A, C = np.linalg.matrix_power(model.A, step), model.C
        X = scipy.linalg.solve_discrete_lyapunov(A, covariances.process)
        first = A @ X @ C.T + covariances.cross
        return C @ X @ C.T + covariances.sensor, C @ np.linalg.matrix_power(
            A, lag - 1
        ) @ first

    assert_allclose(
        compute_autocovariances(ratio, 2), compute_autocovariances(1, 2 * ratio)
    )
