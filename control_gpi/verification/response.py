"""How large the signals of a static feedback loop are on an identified model."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..identification.identified import IdentifiedModel
from ..identification.innovations import InnovationsModel
from ..linalg.arrays import Array
from ..problems.controller import LinearController
from .loops import close_loop

# A step response is evaluated at this many times, over this many time constants.
_STEP_TIME_COUNT, _STEP_DURATION = 100, 5.0


@dataclass(frozen=True, eq=False)
class LoopResponse:
    """The response of the signals [y, u] under u = −Ky + r, for p outputs, m inputs."""

    radius: float
    """The spectral radius of the loop."""
    noise_std: Array
    """The stationary standard deviation due to the innovations, (p + m,)."""
    step_peak: Array
    """The largest magnitude after a unit step of each entry of r, (p + m, m)."""


def create_static_controller(K: Array, period: float) -> LinearController:
    """Return u = −Ky, held for `period`."""
    m, p = K.shape
    return LinearController(
        np.zeros((0, 0)), np.zeros((0, p)), np.zeros((m, 0)), -K, period
    )


def compute_loop_response(model: InnovationsModel, K: Array) -> LoopResponse:
    """Return the response under a gain that stabilizes the model at its period."""
    (m, p), plant = K.shape, model.absorb_delay()
    update, signals = close_loop(plant, create_static_controller(K, model.period))
    n = len(update)
    F, _, noise_input = np.split(update, [n, n + m], axis=1)
    H, _, noise_feedthrough = np.split(signals, [n, n + m], axis=1)
    covariance = plant.innovation_covariance
    noise = _solve_covariance(F, noise_input @ covariance @ noise_input.T)
    variance = H @ noise @ H.T + noise_feedthrough @ covariance @ noise_feedthrough.T

    # r reaches no disturbance state. close_loop leaves it out of u, so it is added.
    kept = slice(n - plant.disturbance_order)
    F, G, H = F[kept, kept], update[kept, n : n + m], H[:, kept]
    J = signals[:, n : n + m] + np.eye(p + m, m, -p)
    radius = float(np.abs(np.linalg.eigvals(F)).max())
    final = np.linalg.solve(np.eye(len(F)) - F, G)
    times = np.geomspace(1, len(F) + _STEP_DURATION / (1 - radius), _STEP_TIME_COUNT)
    powers = [np.linalg.matrix_power(F, k) for k in {0, *map(math.ceil, times)}]
    steps = H @ (final - np.array(powers) @ final) + J
    noise_std = np.sqrt(np.abs(variance.diagonal()))
    return LoopResponse(radius, noise_std, np.abs(steps).max(axis=0))


def estimate_probe_std(model: IdentifiedModel) -> Array:
    """Return the part of each input that the other signals do not explain."""
    return model.diagnostics.excitation[len(model.output_std) :] * model.input_std


def compute_state_map(plant: InnovationsModel, output_std: Array) -> Array:
    """Return M, of shape (n, p), with E[x | y] = My under a white input.

    Slow and unstable modes are damped to the time constant of the longest probe step.
    """
    radius = max(np.abs(np.linalg.eigvals(plant.A)).max(), 1) * (1 + 1 / 256)
    X = _solve_covariance(plant.A / radius, plant.B @ plant.B.T)
    C = plant.C / output_std[:, None]
    return X @ C.T @ np.linalg.pinv(C @ X @ C.T, 1e-12) / output_std


def _solve_covariance(F: Array, W: Array) -> Array:
    """Return X = FXF' + W."""
    return scipy.linalg.solve_discrete_lyapunov(F, W, method="bilinear")
