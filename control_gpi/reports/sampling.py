"""A plant as a controller sees it, with hold and delay, and the loop of the two."""

import math
from dataclasses import dataclass, replace

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems import validation
from ..problems.controller import LinearController
from ..problems.cost import Cost
from ..problems.design import Design, create_design, create_digital_design
from ..problems.discrete import discount_increment
from ..problems.labels import create_default_labels
from ..problems.model import Model, OutputEquation
from ..problems.sampled import discretize_zoh
from ..problems.specification import Specification, split_time
from .plants import MeasuredPlant

# The period of a log with jitter or rounded timestamps is an estimate, good to this.
_PERIOD_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class SampledPlant:
    """ds/dt = As + Bu, or s⁺ = s + As + Bu if dt is not 0, and y = Cs + Du.

    The states s are the plant's own, any integrators of the cost, and the inputs in
    transit.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float


@dataclass(frozen=True, eq=False)
class BrokenLoop:
    """A plant and a controller, with the loop broken at the plant's input v.

    The states move by As + Bv, as in SampledPlant, and the command is u = −Ks. The
    plant's states come first, and the controller's last. The signals are Cs + Dv.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    K: Array
    dt: float

    @property
    def closed(self) -> Array:
        """The system matrix for v = u."""
        return self.A - self.B @ self.K


def sample_plant(
    plant: MeasuredPlant, dt: float, delays: Array | float
) -> SampledPlant:
    """Return the plant with its inputs held for dt, each after its own delay."""
    model, delays = _resample_model(plant, dt, delays)
    n, m = model.B.shape
    if not dt:
        return SampledPlant(model.A, model.B, model.outputs.C, model.outputs.D, 0)
    no_cost = Cost.from_joint_weight(np.zeros((n + m, n + m)), n, 0.0)

    def compute_window(h: float) -> tuple[Array, Array]:
        maps = (model.A - np.eye(n), model.B)
        maps = maps if model.dt else discretize_zoh(model.A, model.B, h)
        return np.hstack(maps), no_cost.joint_weight

    # The longest delay line is built first. Inputs with less delay tap it earlier.
    delays, system = np.broadcast_to(delays, m), None
    for delay in np.unique(delays)[::-1]:
        specification = _create_specification(model, no_cost, None, dt, delay, True)
        design = create_digital_design(compute_window, specification)
        rows = _append_outputs(design, model, specification)
        if system is None:
            system = rows
            continue
        outputs = np.r_[:n, -len(model.outputs.C) : 0]
        taps = np.pad(rows[outputs, n:], ((0, 0), (len(system.T) - len(rows.T), 0)))
        is_replaced = np.resize(delays == delay, len(taps.T))
        system[outputs, n:] = np.where(is_replaced, taps, system[outputs, n:])
    assert system is not None
    return _split_system(system, m, dt)


def create_cost_design(
    plant: MeasuredPlant, specification: Specification, dt: float, delay: float
) -> tuple[Design, SampledPlant]:
    """Return the LQR problem of a cost on the plant's signals, at this timing."""
    model, delay = _resample_model(plant, dt, delay)
    (n, m), p, cost = model.B.shape, plant.signal_count, specification.cost
    integrator_matrix, count = specification.integrator_matrix, len(cost.Q) - p
    feedthrough = np.zeros((count, m))
    if not plant.is_state_measured:
        C, D = model.outputs.C[:p], model.outputs.D[:p]
        signals = np.eye(p + count + m, n + count + m, n - p)
        signals[:p] = np.hstack([C, np.zeros((p, count)), D])
        # An identified model has no cost between samples, so each stands for dt.
        W = signals.T @ cost.joint_weight @ signals * (dt if plant.identified else 1)
        cost = Cost.from_joint_weight(W, n + count, cost.discount)
        if integrator_matrix is not None:
            feedthrough = integrator_matrix @ D
            integrator_matrix = integrator_matrix @ C
    is_sampled = specification.is_sampled or not specification.dt
    timed = _create_specification(model, cost, integrator_matrix, dt, delay, is_sampled)
    design = create_design(model, timed)
    if feedthrough.any():
        if delay:
            raise ct.ControlArgument(
                "With delay and integral action, the integrated outputs of sys must "
                "have no feedthrough. Model the sensor's lag, so that D = 0."
            )
        B = design.problem.B.copy()
        B[n:] += timed.integrator_step * feedthrough
        design = replace(design, problem=replace(design.problem, B=B))
    return design, _split_system(_append_outputs(design, model, timed), m, dt)


def compute_stage_weight(design: Design) -> Array:
    """Return the weight of [s; u] in the present period, before any time shift."""
    W, offset = design.problem.cost.joint_weight, design.value_offset
    if not isinstance(offset, np.ndarray):
        return W
    discount, (n, m) = design.problem.cost.discount, design.problem.B.shape
    D, B = discount_increment(design.A, discount), design.problem.B
    change = np.hstack([D, B * math.exp(-discount / 2)])
    half = (np.eye(n, n + m) + change / 2).T @ offset @ change
    return W - half - half.T


def connect_controller(plant: SampledPlant, controller: LinearController) -> BrokenLoop:
    """Connect a controller that reads all the plant's signals, at the same period."""
    A, B, C, D = plant.A, plant.B, plant.C, plant.D
    m, k = len(B.T), len(controller.A)
    if (controller.D @ D).any():
        if not plant.dt:
            raise ct.ControlArgument(
                "The plant and the controller both have feedthrough, which is an "
                "algebraic loop. Add the lag of the sensor or the actuator, or pass dt."
            )
        # A digital controller reads the signals before it changes the input.
        A = np.block([[A, 0 * B], [0 * B.T, -np.eye(m)]])
        B, C, D = np.vstack([B, np.eye(m)]), np.hstack([C, D]), 0 * D
    increment = controller.A - np.eye(k) * bool(plant.dt)
    return BrokenLoop(
        np.block([[A, np.zeros((len(A), k))], [controller.B @ C, increment]]),
        np.vstack([B, controller.B @ D]),
        np.hstack([C, np.zeros((len(C), k))]),
        D,
        -np.hstack([controller.D @ C, controller.C]),
        plant.dt,
    )


def is_same_period(first: float, second: float) -> bool:
    """Tell whether two timebases agree. True agrees with any discrete one."""
    if not first or not second:
        return not first and not second
    is_unspecified = first is True or second is True
    return is_unspecified or math.isclose(first, second, rel_tol=_PERIOD_TOLERANCE)


def _resample_model[T: (float, Array | float)](
    plant: MeasuredPlant, dt: float, delay: T
) -> tuple[Model, T | float]:
    """Return a model that can run at dt, and the delay that it does not include."""
    model = plant.model
    if plant.identified is None:
        if model.dt and not is_same_period(model.dt, dt):
            raise ct.ControlArgument(
                f"The plant is discrete with dt={model.dt}, but a controller runs at "
                f"dt={dt}. Pass the continuous plant as sys."
            )
        if dt is True and not model.dt:
            raise ct.ControlArgument(
                "A controller has the timebase dt=True, but the plant is continuous. "
                "Give the controller its period."
            )
        if model.dt and any(split_time(each, dt)[1] for each in np.ravel(delay)):
            raise ct.ControlArgument(
                f"delay={delay} is not a whole multiple of the discrete plant's "
                f"dt={model.dt}. Pass the continuous plant as sys."
            )
        return model, delay
    extra_delay = np.maximum(delay - plant.included_delay, 0)
    held = plant.identified.absorb_delay(dt, extra_delay)
    order = np.roll(np.arange(len(held.A)), len(model.A))
    labels = create_default_labels("x", len(order))
    outputs = OutputEquation(held.C[:, order], held.D, model.outputs.labels)
    A, B = held.A[np.ix_(order, order)], held.B[order]
    return Model(A, B, labels, model.input_labels, outputs, dt=dt), 0.0


def _create_specification(
    model: Model,
    cost: Cost,
    integrator_matrix: Array | None,
    dt: float,
    delay: float,
    is_sampled: bool,
) -> Specification:
    labels = model.state_labels, model.input_labels, range(len(cost.R))
    is_sampled = is_sampled and bool(dt)
    timed = Specification(cost, *labels, integrator_matrix, dt, delay, is_sampled)
    validation.check_size_limit(
        len(cost.Q) + timed.transit_count * len(cost.R),
        validation.MAX_STATES,
        "states and inputs in transit",
        f"A controller with dt={dt} is too fast for delay={delay:g}.",
    )
    return timed


def _append_outputs(design: Design, model: Model, timed: Specification) -> Array:
    """Return [A B; C D]. Feedthrough acts on the oldest input in transit."""
    rows, outputs = np.hstack([design.A, design.problem.B]), model.outputs
    signals, first = np.zeros((len(outputs.C), len(rows.T))), len(timed.cost.Q)
    signals[:, : len(model.A)] = outputs.C
    signals[:, first : first + len(timed.cost.R)] = outputs.D
    return np.vstack([rows, signals])


def _split_system(system: Array, m: int, dt: float) -> SampledPlant:
    n = len(system.T) - m
    top, bottom = system[:n], system[n:]
    return SampledPlant(top[:, :n], top[:, n:], bottom[:, :n], bottom[:, n:], dt)
