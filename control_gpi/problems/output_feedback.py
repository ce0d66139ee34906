"""The LQG problem as two LQR problems: the regulator, and the observer as its dual.

Åström and Wittenmark, "Computer-Controlled Systems", 3rd edition, chapter 11.
"""

from dataclasses import dataclass, replace

import control as ct
import numpy as np
import scipy.linalg

from ..linalg.arrays import Array, symmetrize_matrix
from .cost import Cost
from .design import create_checked_design, create_design
from .model import DisturbanceInputs, Model, OutputEquation
from .output_specification import OutputSpecification
from .sampled import discretize_zoh, integrate_held_cost
from .specification import Specification


@dataclass(frozen=True, eq=False)
class NoiseCovariances:
    """The white noise of x⁺ = Ax + Bu + w and y = Cx + Du + v, per sample.

    In continuous time the left side is dx/dt, and these are intensities.
    """

    process: Array
    """E[ww'], (n, n)."""
    sensor: Array
    """E[vv'], (p, p)."""
    cross: Array
    """E[wv'], (n, p)."""

    @property
    def joint(self) -> Array:
        """The covariance of [w; v]."""
        return np.block([[self.process, self.cross], [self.cross.T, self.sensor]])


@dataclass(frozen=True, eq=False)
class DesignPlant:
    """The plant in the controller's timebase, with the inputs in transit as states."""

    model: Model
    cost: Cost
    """The weights of its state and its input: per sample, unless it is continuous."""
    estimated_indices: Array
    """The states that noise acts on. The others are past inputs, which are known."""
    integrator_step: float = 1.0
    """h in z⁺ = z + h·S(y − y_d)."""
    cost_step: float = 1.0
    """The factor from a weight of the user to one of `cost`."""
    value_offset: Array | float = 0.0
    """The cost that accrues before the next input acts."""


def convert_system(sys: ct.StateSpace | ct.TransferFunction) -> Model:
    """Validate a linear system. Only its outputs count, so any realization serves."""
    return Model.from_system(
        ct.ss(sys) if isinstance(sys, ct.TransferFunction) else sys
    )


def create_output_cost(model: Model, specification: OutputSpecification) -> Cost:
    """Return y'Qy + u'Ru as a weight of the state and the input."""
    n, rows = len(model.A), np.hstack([model.outputs.C, model.outputs.D])
    weight = symmetrize_matrix(rows.T @ specification.Q @ rows)
    weight[n:, n:] += specification.R
    return Cost.from_joint_weight(weight, n, 0.0)


def create_design_plant(
    model: Model, specification: OutputSpecification, check_period: bool = False
) -> DesignPlant:
    """Sample a model at the controller's period, and append the delay.

    The cost of a continuous model stays exact. With `check_period`, raise if sampling
    makes a mode unreachable.
    """
    cost, (n, m) = create_output_cost(model, specification), model.B.shape
    dt, is_sampled = specification.dt, bool(specification.dt and not model.dt)
    if not is_sampled and not specification.delay:
        return DesignPlant(replace(model, dt=dt), cost, np.arange(n))
    labels = model.state_labels, model.input_labels
    timing = Specification(
        cost, *labels, range(m), None, dt, specification.delay, is_sampled
    )
    design = (create_checked_design if check_period else create_design)(model, timing)
    outputs, transit_count = model.outputs, len(design.A) - n
    if transit_count:
        # The input that acts at a sample instant is the oldest one in transit.
        C = np.hstack([outputs.C, outputs.D @ np.eye(m, transit_count)])
        outputs = OutputEquation(C, 0 * outputs.D, outputs.labels)
    if (other := model.disturbances) is not None:
        G = discretize_zoh(model.A, other.B, dt)[1] if is_sampled else other.B
        G = np.pad(G, ((0, transit_count), (0, 0)))
        other = DisturbanceInputs(G, other.D, other.labels)
    sampled = Model(
        design.A + np.eye(len(design.A)),
        design.problem.B,
        timing.gain_labels,
        model.input_labels,
        outputs,
        model.is_estimated,
        dt=dt,
        disturbances=other,
    )
    step = timing.integrator_step
    return DesignPlant(
        sampled, design.problem.cost, np.arange(n), step, step, design.value_offset
    )


def create_input_noise(
    model: Model, QN: Array, RN: Array, dt: float
) -> NoiseCovariances:
    """Return the noise of a model with QN at its inputs and RN at its outputs.

    A continuous model that is sampled at dt has the integral of its process noise over
    a period, and the mean of its sensor noise.
    """
    process = symmetrize_matrix(model.B @ QN @ model.B.T)
    n, C = len(process), model.outputs.C
    if dt and not model.dt:
        dual = Cost(process, RN, 0 * C.T)
        process, RN = integrate_held_cost(model.A.T, 0 * C.T, dual, dt)[:n, :n], RN / dt
    return NoiseCovariances(process, RN, np.zeros(C.T.shape))


def create_regulator_problem(
    plant: DesignPlant, specification: OutputSpecification
) -> tuple[Model, Cost]:
    """Return the plant and its cost with the integrators as last states."""
    S, model = plant.integrator_step * specification.integrator_matrix, plant.model
    if not len(S):
        return model, plant.cost
    assert specification.integrator_weight is not None
    augmented = replace(
        model.append_integrators(S @ model.outputs.C),
        B=np.vstack([model.B, S @ model.outputs.D]),
    )
    Q = scipy.linalg.block_diag(
        plant.cost.Q, plant.cost_step * specification.integrator_weight
    )
    return augmented, Cost(Q, plant.cost.R, np.pad(plant.cost.N, ((0, len(S)), (0, 0))))


def create_observer_problem(
    plant: DesignPlant, noise: NoiseCovariances
) -> tuple[Model, Cost]:
    """Return the dual problem, whose optimal gain is the transposed Kalman gain."""
    model, indices = plant.model, plant.estimated_indices
    dual = Model(
        model.A[np.ix_(indices, indices)].T,
        model.outputs.C[:, indices].T,
        [model.state_labels[i] for i in indices],
        model.outputs.labels,
        dt=model.dt,
    )
    return dual, Cost(noise.process, noise.sensor, noise.cross)
