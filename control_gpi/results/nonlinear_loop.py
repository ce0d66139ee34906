"""A nonlinear plant under a linear state-feedback law."""

from collections.abc import Mapping
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems.specification import Specification
from ..problems.systems import create_signal_keywords
from .nonlinear_step import advance_plant
from .systems import create_control_law, create_reference_labels


def create_nonlinear_closed_loop(
    sys: ct.NonlinearIOSystem,
    specification: Specification,
    K: Array,
    point: ct.OperatingPoint,
    params: Mapping[str, Any] | None,
) -> ct.NonlinearIOSystem:
    """Return the loop. Its inputs are deviations from `point`; the rest is absolute.

    Under a digital controller the loop is discrete, and a continuous plant is
    integrated over each period with its input held.
    """
    law, n, m = create_control_law(specification, K), sys.nstates, len(K)
    actuators, dt = list(specification.control_indices), specification.dt
    others = [j for j in range(sys.ninputs) if j not in actuators]
    first_transit, (_, fraction) = (
        len(specification.cost.Q),
        specification.delay_samples,
    )

    def compute_signals(state: Array, inputs: Array) -> tuple[Array, Array, Array]:
        """Return the law's input, the command, and the plant's inputs, oldest first."""
        signals = np.append(inputs[: n + m], state[:n] - point.states)
        command = law.C @ state[n:] + law.D @ signals
        queue = np.append(state[first_transit:], command).reshape(-1, m)[:2]
        applied = np.tile(point.inputs, (len(queue), 1))
        applied[:, actuators] += queue
        applied[:, others] += inputs[n + m :]
        return signals, command + point.inputs[actuators], applied

    def compute_update(t: float, state: Array, inputs: Array, values: Any) -> Array:
        signals, _, applied = compute_signals(state, inputs)
        x = advance_plant(sys, t, state[:n], applied, dt, fraction, values)
        return np.append(x, law.A @ state[n:] + law.B @ signals)

    def compute_output(t: float, state: Array, inputs: Array, values: Any) -> Array:
        _, command, applied = compute_signals(state, inputs)
        return np.append(
            sys.output(t, np.array(state[:n], float), applied[0], values), command
        )

    keywords = create_signal_keywords(
        [*sys.state_labels, *specification.gain_labels[n:]],
        [
            *create_reference_labels(specification),
            *(sys.input_labels[j] for j in others),
        ],
        [
            *(sys.output_labels or sys.state_labels),
            *(sys.input_labels[j] for j in actuators),
        ],
        None,
    )
    return ct.nlsys(
        compute_update,
        compute_output,
        dt=dt,
        params=sys.params | dict(params or {}),
        **keywords,
    )
