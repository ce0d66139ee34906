"""The noise that an observer assumes: what a log shows, and a floor under it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..linalg.arrays import Array, symmetrize_matrix
from ..problems.output_feedback import NoiseCovariances
from .identified import IdentifiedModel
from .innovations import InnovationsModel
from .noise_spectrum import NoiseSpectrum

# Noise of this size, relative to its signal in the log, is always assumed. It is about
# the noise of a 12-bit converter, and keeps the observer of an exact log well posed.
_MIN_NOISE_RATIO = 1e-4
# The disturbance that is assumed at an input for which the log shows none, relative to
# that input in the log.
_DEFAULT_DISTURBANCE_RATIO = 0.1
# A log shows a disturbance that at least doubles the noise power in its input's band.
_MIN_POWER_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class ObserverNoise:
    """A model's innovations and white noise at its ports, per sample of its log."""

    nominal: InnovationsModel
    input_disturbance: Array
    """The covariance of a disturbance at the inputs, (m, m)."""
    sensor_noise: Array
    """The covariance of sensor noise, (p, p)."""

    @property
    def has_innovations(self) -> bool:
        """Whether any of the noise is not white noise at the ports."""
        return bool(self.nominal.innovation_covariance.any())

    @property
    def total_sensor_noise(self) -> Array:
        """The covariance of the innovations and the sensor noise together."""
        return self.nominal.innovation_covariance + self.sensor_noise

    def add_noise(
        self, input_disturbance: Array | float, sensor_noise: Array | float
    ) -> ObserverNoise:
        """Return this noise with more white noise of the given covariances."""
        return ObserverNoise(
            self.nominal,
            self.input_disturbance + input_disturbance,
            self.sensor_noise + sensor_noise,
        )

    def create_covariances(self, period: float) -> NoiseCovariances:
        """Return all the noise of the model's own states, sampled at `period`.

        It is exact for a whole multiple of the log's period. The process noise of any
        remainder is taken as proportional to time.
        """
        model, n = self.nominal, len(self.nominal.A)
        innovations = np.vstack([model.L, np.eye(len(model.C))])
        inputs = np.vstack([model.B, model.D])
        joint = innovations @ model.innovation_covariance @ innovations.T
        joint = symmetrize_matrix(joint + inputs @ self.input_disturbance @ inputs.T)
        ratio = period / model.period
        process, cross, count = joint[:n, :n], joint[:n, n:], max(round(ratio), 1)
        for _ in range(count - 1):
            process = model.A @ process @ model.A.T + joint[:n, :n]
            cross = model.A @ cross
        return NoiseCovariances(
            symmetrize_matrix(process) * (ratio / count),
            joint[n:, n:] + self.sensor_noise,
            cross * math.sqrt(ratio / count),
        )


@dataclass(frozen=True, eq=False)
class LogNoise:
    """What a log says about its noise. Inputs other than actuators count as noise."""

    estimate: ObserverNoise
    """The white noise if it explains the log, and otherwise the innovations."""
    white: ObserverNoise
    """The independent white noise at the ports that is nearest to the log's noise."""
    floor: Array
    """The variance to add at each input: 0 where the log shows a disturbance."""
    allowed: Array
    """The largest variance at each input that the noise of the log can contain."""


def analyze_log_noise(
    model: IdentifiedModel, control_indices: Sequence[int]
) -> LogNoise:
    """Estimate the noise of a log, and find the inputs that show no disturbance.

    White noise at the ports has m + p parameters, where the innovations have about n·p.
    It gives a far more accurate Kalman gain, so it is used if its BIC is lower.
    """
    nominal, (p, m) = model.nominal, model.nominal.D.shape
    least_sensor_noise = np.diag((_MIN_NOISE_RATIO * model.output_std) ** 2)
    innovation_covariance = nominal.innovation_covariance + least_sensor_noise
    spectrum = NoiseSpectrum.from_model(nominal, model.duration, least_sensor_noise)

    def compute_allowed_variance(density: Array) -> Array:
        peak = spectrum.compute_input_information(density).max(axis=0)
        return 1 / np.maximum(peak, model.input_std**-2)

    allowed = compute_allowed_variance(spectrum.density)
    variances, deviance = spectrum.fit_white_noise(
        np.append(allowed, innovation_covariance.diagonal())
    )
    sensor_variances = np.maximum(variances[m:], least_sensor_noise.diagonal())
    white = ObserverNoise(
        remove_innovations(nominal), np.diag(variances[:m]), np.diag(sensor_variances)
    )
    estimate = ObserverNoise(nominal, np.zeros((m, m)), least_sensor_noise)
    saved_count = nominal.L.size + p * (p - 1) // 2 - m
    if deviance < saved_count * math.log(model.duration / model.period):
        estimate = white
        allowed = compute_allowed_variance(spectrum.compute_white_density(variances))

    # The geometric mean of a spectrum is its innovation covariance.
    is_shown = allowed > _MIN_POWER_RATIO * compute_allowed_variance(
        innovation_covariance
    )
    floor = np.where(is_shown, 0.0, (_DEFAULT_DISTURBANCE_RATIO * model.input_std) ** 2)
    ratios = np.ones(m)
    ratios[list(control_indices)] = _MIN_NOISE_RATIO
    others = np.diag((ratios * model.input_std) ** 2)
    return LogNoise(
        estimate.add_noise(others, 0), white.add_noise(others, 0), floor, allowed
    )


def remove_innovations(model: InnovationsModel) -> InnovationsModel:
    """Return the model without noise."""
    return replace(
        model, L=0 * model.L, innovation_covariance=0 * model.innovation_covariance
    )


def replace_model_noise(
    model: IdentifiedModel, noise: ObserverNoise
) -> IdentifiedModel:
    """Return the model with the sensor noise as its innovations, if it is white."""
    if noise.has_innovations:
        return model
    candidates = tuple(
        replace(
            each,
            nominal=replace(
                remove_innovations(each.nominal),
                innovation_covariance=noise.sensor_noise,
            ),
        )
        for each in model.candidates
    )
    return replace(model, candidates=candidates)
