"""A linear controller with input limits and anti-windup, in absolute units."""

from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems import validation


def create_saturated_controller(
    linear: ct.StateSpace,
    input_limits: Any,
    input_offset: Array,
    output_offset: Array,
    command_matrix: Array,
    integrators: slice,
    poles: Array,
    name: str | None = None,
) -> ct.NonlinearIOSystem:
    """Return the controller with its output clipped to `input_limits`.

    `linear` works in deviations from the two offsets. `command_matrix` is the part
    of its state update that is a multiple of its own output, as in a delay line or
    an observer; that part gets the clipped value.

    The states `integrators` use conditional integration (Åström and Hägglund,
    "Advanced PID Control", 2006, section 3.5): they stop where they would drive an
    input further past its limit. In continuous time the stop is spread over the
    time constant of the fastest of `poles`, so that a simulation does not chatter.
    """
    lower, upper = validation.validate_limits(
        input_limits, "input_limits", len(output_offset)
    )
    if not ((lower <= output_offset) & (output_offset <= upper)).all():
        raise ValueError(
            f"input_limits, {lower} to {upper}, exclude the operating point's inputs "
            f"{output_offset}. Give the limits in absolute units."
        )
    A, B, C, D = linear.A, linear.B, linear.C, linear.D
    integral_gain = C[:, integrators]
    inverse_gain = np.linalg.pinv(integral_gain)
    rate = 1.0 if linear.dt else float(np.abs(poles).max())

    def compute_command(state: Array, signals: Array) -> Array:
        return output_offset + C @ state + D @ (signals - input_offset)

    def compute_output(t: float, state: Array, signals: Array, params: Any) -> Array:
        return np.clip(compute_command(state, signals), lower, upper)

    def compute_update(t: float, state: Array, signals: Array, params: Any) -> Array:
        command = compute_command(state, signals)
        excess = command - np.clip(command, lower, upper)
        update = A @ state + B @ (signals - input_offset) - command_matrix @ excess
        windup = integral_gain @ (update - bool(linear.dt) * state)[integrators]
        bound = rate * excess
        update[integrators] -= inverse_gain @ np.clip(
            windup, np.minimum(bound, 0), np.maximum(bound, 0)
        )
        return update

    return ct.nlsys(
        compute_update if linear.nstates else None,
        compute_output,
        inputs=linear.input_labels,
        outputs=linear.output_labels,
        states=linear.state_labels or None,
        dt=linear.dt,
        name=name,
    )
