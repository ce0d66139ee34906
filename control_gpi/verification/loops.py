"""Loops of a controller with discrete models: stability, cost and hold period."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from ..identification.innovations import InnovationsModel
from ..linalg.arrays import Array
from ..problems.controller import LinearController

# 2⁴⁰ samples: a pole within 1e-12 of the unit circle counts as unstable.
_MAX_DOUBLINGS = 40
# Continuous feedback is sampled so that the hold costs this phase, in radians, at the
# loop's bandwidth, unless the dead time would then span more samples than this.
_CONTINUOUS_PHASE_ERROR, _MAX_DELAY_SAMPLES = 0.005, 32
# A scan for the longest period grows by this factor, and ends at this many log periods.
_SCAN_RATIO, _MAX_PERIOD_RATIO = 1.15, 1e4


def hold_controller(controller: LinearController, period: float) -> LinearController:
    """Return a continuous controller with its measurement held for `period`."""
    k, p = controller.B.shape
    generator = np.pad(np.hstack([controller.A, controller.B]), ((0, p), (0, 0)))
    maps = scipy.linalg.expm(generator * period)[:k]
    return LinearController(
        maps[:, :k], maps[:, k:], controller.C, controller.D, period
    )


def sample_controller(
    controller: LinearController,
    plants: Sequence[InnovationsModel],
    delay: float | Array,
) -> LinearController:
    """Return a discrete controller as it is, and a continuous one sampled fast."""
    if controller.dt:
        return controller
    plant = plants[0]
    loop_gain = controller.D @ plant.C @ plant.B / plant.period
    bandwidth = np.abs(
        np.linalg.eigvals(scipy.linalg.block_diag(loop_gain, controller.A))
    )
    period = 2 * _CONTINUOUS_PHASE_ERROR / max(bandwidth.max(), 0.1 / plant.period)
    dead_time = max(np.sum(x.delay_samples * x.period + delay) for x in plants)
    return hold_controller(controller, max(period, dead_time / _MAX_DELAY_SAMPLES))


def close_loop(
    plant: InnovationsModel, controller: LinearController
) -> tuple[Array, Array]:
    """Return the maps from [x, z, w, e] to [x⁺, z⁺] and to [y, u].

    The plant has no delay, and may be a stack. w is a disturbance at its input.
    """
    (n, m), p, k = plant.B.shape[-2:], plant.C.shape[-2], len(controller.A)
    x, z, w, e = np.split(np.eye(n + k + m + p), np.cumsum([n, k, m]))
    open_output = plant.C @ x + plant.D @ w + e
    u = controller.C @ z + controller.D @ open_output
    if plant.D.any():
        u = np.linalg.solve(np.eye(m) - controller.D @ plant.D, u)
    y = open_output + plant.D @ u
    updates = (
        plant.A @ x + plant.B @ (u + w) + plant.L @ e,
        controller.A @ z + controller.B @ y,
    )
    return np.concatenate(updates, axis=-2), np.concatenate([y, u], axis=-2)


def compute_loop_costs(
    plant: InnovationsModel,
    controller: LinearController,
    Q: Array,
    R: Array,
    input_disturbance: Array,
) -> Array:
    """Return the stationary mean of y'Qy + u'Ru, as (2, *stack); inf where unstable.

    Row 0 is due to the input disturbance and row 1 to the innovations. The cost-to-go
    is summed by the squared Smith iteration.
    """
    update, signals = close_loop(plant, controller)
    n, m = update.shape[-2], len(R)
    stage = signals.mT @ scipy.linalg.block_diag(Q, R) @ signals
    F, P = update[..., :n], stage[..., :n, :n]
    with np.errstate(all="ignore"):
        for _ in range(_MAX_DOUBLINGS):
            P, F = P + F.mT @ P @ F, F @ F
            norms = np.einsum("...ij,...ij->...", F, F)
            if not ((norms > 1e-24) & (norms < np.inf)).any():
                break
            # Converged matrices would go on to subnormal numbers, which are slow.
            F[norms <= 1e-24] = 0
        drive = update[..., n:]
        value = stage[..., n:, n:] + drive.mT @ P @ drive
        costs = [
            np.tensordot(value[..., :m, :m], input_disturbance),
            np.tensordot(value[..., m:, m:], plant.innovation_covariance),
        ]
    is_stable = norms <= 1e-24
    if plant.D.any() and controller.D.any():
        is_stable &= _compute_causal_radius(plant, controller) < 1
    return np.where(is_stable, costs, np.inf)


def compute_spectral_radius(
    plant: InnovationsModel, controller: LinearController, delay: float | Array = 0.0
) -> float:
    """Return the spectral radius of one model under a controller, at its period."""
    held = sample_controller(controller, [plant], delay)
    sampled = plant.remove_disturbance_states().absorb_delay(held.dt, delay)
    update = close_loop(sampled, held)[0]
    return float(np.abs(np.linalg.eigvals(update[:, : len(update)])).max())


def find_max_hold_period(
    plant: InnovationsModel,
    controller: LinearController,
    start: float,
    delay: float | Array = 0.0,
) -> float:
    """Return the period up to which a continuous controller, held, stabilizes a model.

    The scan goes up from `start`, since stability can be lost and regained. It returns
    0 if the loop is unstable there.
    """

    def is_stable(period: float) -> bool:
        return (
            compute_spectral_radius(plant, hold_controller(controller, period), delay)
            < 1
        )

    stable, period = 0.0, start
    while is_stable(period):
        if period > _MAX_PERIOD_RATIO * plant.period:
            return math.inf
        stable, period = period, _SCAN_RATIO * period
    while stable and period - stable > 1e-3 * period:
        middle = (stable + period) / 2
        stable, period = (middle, period) if is_stable(middle) else (stable, middle)
    return stable


def _compute_causal_radius(
    plant: InnovationsModel, controller: LinearController
) -> Array:
    """Return the spectral radius where y is read before the new input is applied.

    With feedthrough in both, no digital controller solves the algebraic loop.
    """
    (n, m), k = plant.B.shape[-2:], len(controller.A)
    x, z, previous = np.split(np.eye(n + k + m), np.cumsum([n, k]))
    y = plant.C @ x + plant.D @ previous
    u = controller.C @ z + controller.D @ y
    updates = plant.A @ x + plant.B @ u, controller.A @ z + controller.B @ y, u
    return np.abs(np.linalg.eigvals(np.concatenate(updates, axis=-2))).max(axis=-1)
