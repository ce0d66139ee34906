"""Results, gains and python-control systems as laws on the signals of one plant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import control as ct
import numpy as np
import scipy.signal

from ..linalg.arrays import Array
from ..problems import validation
from ..problems.controller import LinearController
from ..problems.labels import align_labels, create_default_labels
from ..problems.specification import Specification
from ..results.linear import LearningResult
from ..results.lqg import LQGResult
from ..results.systems import create_control_law
from .plants import MeasuredPlant


@dataclass(frozen=True, eq=False)
class GainController:
    """u = u_d − K(x − x_d), with the integrators and delay line of its design."""

    K: Array
    specification: Specification

    def create_law(self, plant: MeasuredPlant, dt: float) -> LinearController:
        """Return the law with the inputs [r; u_d; y]. A continuous gain is held."""
        specification, p = self.specification, plant.signal_count
        if not specification.dt and dt:
            specification = replace(specification, dt=dt, is_sampled=True)
        law = create_control_law(specification, self.K)
        padding = np.repeat([p, len(law.D.T)], len(plant.model.outputs.C) - p)
        B, D = (np.insert(X, padding, 0.0, axis=1) for X in (law.B, law.D))
        return replace(law, B=B, D=D, dt=_resolve_period(law.dt, dt))


@dataclass(frozen=True, eq=False)
class DynamicController:
    """Any linear controller, with the inputs [r; u_d; y] for the plant's signals y."""

    law: LinearController
    source: LQGResult | None = None

    def create_law(self, plant: MeasuredPlant, dt: float) -> LinearController:
        """Return the law. A continuous one is discretized by Tustin's method."""
        law = self.law
        if law.dt or not dt or not len(law.A):
            return replace(law, dt=_resolve_period(law.dt, dt))
        matrices = law.A, law.B, law.C, law.D
        A, B, C, D, _ = scipy.signal.cont2discrete(matrices, float(dt), "bilinear")
        return LinearController(A, B, C, D, dt)


type Controller = GainController | DynamicController


def select_feedback(law: LinearController) -> LinearController:
    """Keep the inputs y of a law whose inputs are [r; u_d; y]."""
    count = (len(law.D.T) - len(law.D)) // 2
    return replace(law, B=law.B[:, -count:], D=law.D[:, -count:])


def create_controller(
    value: Any, label: str, plant: MeasuredPlant, specification: Specification
) -> Controller:
    """Read one entry of `compare`. A plain gain follows `specification`."""
    p, m = plant.signal_count, len(plant.model.input_labels)
    if isinstance(value, LearningResult):
        sizes = len(value.specification.state_labels), len(value.K)
        if sizes != (p, m):
            raise ct.ControlDimension(
                f"'{label}' was learned for (states, inputs) = {sizes}, but the first "
                f"result for {p, m}. Compare controllers of one plant."
            )
        return GainController(value.K, value.specification)
    if isinstance(value, LQGResult):
        return DynamicController(connect_lqg_result(value, label, plant), value)
    if isinstance(value, ct.InputOutputSystem):
        law = _convert_system(value, label)
        names = value.input_labels, value.output_labels
        return DynamicController(_connect_law(law, *names, label, plant))
    name = f"The gain '{label}'"
    K = align_labels(
        value, name, specification.input_labels, specification.state_labels
    )
    K = validation.validate_matrix(K, name, m, None)
    # A gain may leave out the inputs in transit, and the integrators too.
    undelayed = replace(specification, delay=0.0)
    cost = specification.cost
    static_cost = replace(cost, Q=cost.Q[:p, :p], N=cost.N[:p])
    static = replace(undelayed, cost=static_cost, integrator_matrix=None)
    for each in specification, undelayed, static:
        if len(each.gain_labels) == len(K.T):
            return GainController(K, each)
    raise ct.ControlDimension(
        f"{name} has shape {K.shape}, but needs a column for each of "
        f"{specification.gain_labels}, or for the states alone. Pass a result itself, "
        "without unpacking it."
    )


def _resolve_period(own: float, dt: float) -> float:
    return dt or own if own is True or not own else own


def connect_lqg_result(
    result: LQGResult, label: str, plant: MeasuredPlant
) -> LinearController:
    """Return the law of an LQG controller with the inputs [r; u_d; y]."""
    names = [name.replace(".", "_") for name in result.output_labels]
    inputs = [*result.specification.set_point_labels, *names]
    outputs = [name.replace(".", "_") for name in result.input_labels]
    return _connect_law(result.create_control_law(), inputs, outputs, label, plant)


def _convert_system(system: Any, label: str) -> LinearController:
    if not isinstance(system, ct.StateSpace | ct.TransferFunction):
        raise ct.ControlArgument(
            f"'{label}' is a {type(system).__name__}, but a controller must be a "
            "StateSpace or a TransferFunction. Linearize it, or leave out its limits."
        )
    try:
        realization = ct.ss(system) if system.nstates is None else system
    except ValueError as error:
        raise ct.ControlArgument(
            f"'{label}' has no state-space form ({error}). Filter its derivative, as "
            "in kd * s / (tau * s + 1)."
        ) from None
    A, B, C, D = (
        validation.validate_real_array(
            getattr(realization, name), f"{name} of '{label}'"
        )
        for name in "ABCD"
    )
    return LinearController(A, B, C, D, system.dt or 0)


def _connect_law(
    law: LinearController,
    input_names: Sequence[str],
    output_names: Sequence[str],
    label: str,
    plant: MeasuredPlant,
) -> LinearController:
    """Connect a named controller to the plant, by the convention of `compare`."""
    inputs = _match_inputs(input_names, label, plant)
    outputs = _match_outputs(output_names, label, plant.model.input_labels)
    B, C, D = law.B @ inputs, outputs @ law.C, outputs @ law.D @ inputs
    return replace(law, B=B, C=C, D=D)


def _match_inputs(names: Sequence[str], label: str, plant: MeasuredPlant) -> Array:
    """Return the matrix from [r; u_d; y] to the inputs of a controller."""
    labels, p = list(plant.model.outputs.labels), plant.signal_count
    count, m = len(labels), len(plant.model.input_labels)
    identity = np.eye(2 * count + m)
    references, inputs, signals = np.split(identity, [count, count + m])
    # python-control does not allow dots in names. Outputs take precedence over states.
    indices = {name.replace(".", "_"): i for i, name in enumerate(labels)}
    outputs = plant.output_indices
    set_points = dict(zip(create_default_labels("xd", p), references, strict=False))
    set_points |= zip(create_default_labels("ud", m), inputs, strict=True)
    tracked = create_default_labels("yd", count)
    measured = [
        name for name in names if name not in set_points and name not in tracked
    ]
    if set(measured) <= set(indices):
        rows = [indices[name] for name in measured]
    elif set(measured).isdisjoint(indices) and len(measured) in (len(outputs), p):
        rows = list(outputs if len(measured) == len(outputs) else range(p))
    else:
        raise ct.ControlDimension(
            f"'{label}' has the inputs {list(names)}, but the plant's signals are "
            f"{list(indices)}. Name the signals that it reads, as in "
            f"control.tf(num, den, inputs={next(iter(indices))!r})."
        )
    sources = signals if len(measured) < len(names) else references - signals
    connections = set_points | dict(zip(measured, sources[rows], strict=True))
    connections |= zip(tracked, references[rows], strict=False)
    if missing := [name for name in names if name not in connections]:
        raise ct.ControlDimension(
            f"'{label}' has the set points {missing}, but reads only {measured}. Give "
            "yd[i] for the i-th signal that it reads."
        )
    return np.array([connections[name] for name in names])


def _match_outputs(names: Sequence[str], label: str, actuators: Sequence[str]) -> Array:
    """Return the matrix from the outputs of a controller to the actuators."""
    actuators = [name.replace(".", "_") for name in actuators]
    identity = np.eye(len(actuators))
    if set(names) <= set(actuators):
        return identity[:, [actuators.index(name) for name in names]]
    if len(names) == len(actuators) and set(names).isdisjoint(actuators):
        return identity
    raise ct.ControlDimension(
        f"'{label}' has the outputs {list(names)}, but the plant's inputs are "
        f"{actuators}. Name the inputs that it drives, as in "
        f"control.tf(num, den, outputs={actuators[0]!r})."
    )
