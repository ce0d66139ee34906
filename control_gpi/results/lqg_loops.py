"""A linear or nonlinear plant under an output-feedback controller."""

import math
from collections.abc import Mapping
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems.compensator import connect_loop
from ..problems.labels import create_default_labels
from ..problems.model import DisturbanceInputs, Model
from ..problems.output_feedback import convert_system, create_design_plant
from ..problems.specification import split_time
from ..problems.systems import create_signal_keywords, create_state_space
from .nonlinear_step import advance_plant
lazy from .lqg import LQGResult

# The period of a log with jitter or rounded timestamps is an estimate, good to this.
_PERIOD_TOLERANCE = 0.01


def sample_system(result: LQGResult, sys: Any) -> Model:
    """Return a linear system in the controller's timebase, with the delay as states."""
    model, specification = convert_system(sys), result.specification
    _check_plant(result, sys, [len(result.operating_point.inputs), len(result.K)])
    if sys.ninputs == len(result.operating_point.inputs):
        model = model.select_inputs(specification.control_indices)
    return create_design_plant(model, specification).model


def create_linear_loop(result: LQGResult, model: Model) -> ct.StateSpace:
    """Return the loop from y_d and any disturbances to the outputs and the inputs."""
    p = len(result.output_labels)
    other = model.disturbances or DisturbanceInputs(
        model.B[:, :0], model.outputs.D[:, :0], []
    )
    loop = connect_loop(model, result.create_control_law(), other.B, other.D)
    return create_state_space(
        (loop.A, loop.B[:, :-p], loop.C, loop.D[:, :-p]),
        result.dt,
        [*model.state_labels, *(f"controller_{name}" for name in result.state_labels)],
        [*result.specification.set_point_labels, *other.labels],
        [*model.outputs.labels, *model.input_labels],
        "estimated closed loop" if model.is_estimated else None,
    )


def create_nonlinear_loop(
    result: LQGResult, sys: ct.NonlinearIOSystem, params: Mapping[str, Any] | None
) -> ct.NonlinearIOSystem:
    """Return the loop. Its inputs are deviations; the plant's signals are absolute."""
    point, law = result.operating_point, result.create_control_law()
    _check_plant(result, sys, [len(point.inputs)])
    n, p, m = sys.nstates, len(point.outputs), len(result.K)
    actuators = list(result.specification.control_indices)
    others = [j for j in range(sys.ninputs) if j not in actuators]
    whole, fraction = split_time(result.delay, result.dt) if result.delay else (0, 0.0)
    first_transit, transit_count = n + len(law.A), whole + (fraction > 0)

    def compute_signals(t: float, state: Array, inputs: Array, values: Any) -> tuple:
        """Return y, the law's input, and the plant's inputs from oldest to newest."""
        z, applied = (
            state[n:first_transit],
            np.tile(point.inputs, (transit_count + 1, 1)),
        )
        applied[:, others] += inputs[p:]
        # A law acts on y at once only where its own command does not act on y at once.
        command = law.C @ z + law.D[:, :p] @ inputs[:p]
        applied[:, actuators] += np.append(state[first_transit:], command).reshape(
            -1, m
        )
        y = sys.output(t, np.array(state[:n], float), applied[0].copy(), values)
        applied[-1, actuators] += law.D[:, p:] @ (y - point.outputs)
        return y, np.append(inputs[:p], y - point.outputs), applied

    def compute_update(t: float, state: Array, inputs: Array, values: Any) -> Array:
        _, signals, applied = compute_signals(t, state, inputs, values)
        x = advance_plant(sys, t, state[:n], applied, result.dt, fraction, values)
        z = law.A @ state[n:first_transit] + law.B @ signals
        return np.concatenate([x, z, *(applied - point.inputs)[1:, actuators]])

    def compute_output(t: float, state: Array, inputs: Array, values: Any) -> Array:
        y, _, applied = compute_signals(t, state, inputs, values)
        return np.append(y, applied[-1, actuators])

    keywords = create_signal_keywords(
        [
            *sys.state_labels,
            *(f"controller_{name}" for name in result.state_labels),
            *create_default_labels("transit", transit_count * m),
        ],
        [
            *result.specification.set_point_labels,
            *(sys.input_labels[j] for j in others),
        ],
        [*sys.output_labels, *(sys.input_labels[j] for j in actuators)],
        None,
    )
    values = sys.params | dict(params or {})
    return ct.nlsys(
        compute_update, compute_output, dt=result.dt, params=values, **keywords
    )


def _check_plant(result: LQGResult, sys: Any, input_counts: list[int]) -> None:
    p = len(result.output_labels)
    if sys.noutputs != p or sys.ninputs not in input_counts:
        raise ct.ControlDimension(
            f"sys has (outputs, inputs) = {sys.noutputs, sys.ninputs}, but the "
            f"controller was learned for {p, input_counts[0]}."
        )
    dt, delay = result.dt, result.delay
    if not sys.dt:
        is_compatible = dt is not True
    else:
        is_same = sys.dt is True or dt is True
        is_same |= math.isclose(sys.dt, dt, rel_tol=_PERIOD_TOLERANCE)
        is_compatible = bool(dt) and is_same and not split_time(delay, dt)[1]
    if not is_compatible:
        raise ct.ControlArgument(
            f"sys has the timebase dt={sys.dt}, but the controller has dt={dt} and "
            f"delay={delay:g}. Pass the continuous plant, or one with that period if "
            "the delay is a whole multiple of it."
        )
