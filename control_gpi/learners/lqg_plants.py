"""The plants that lqg_gpi accepts, as plain arrays in the controller's timebase."""

import math
from typing import Any

import control as ct
import numpy as np

from ..errors import FailureReason, LearningError
from ..identification.identified import IdentifiedModel
from ..identification.identify import identify_model
from ..linalg.arrays import EPS, Array, is_positive_definite
from ..problems import validation
from ..problems.arguments import validate_operating_point
from ..problems.labels import align_labels, create_default_labels
from ..problems.model import Model, OutputEquation
from ..problems.output_feedback import DesignPlant, create_output_cost
from ..problems.output_specification import OutputSpecification
from ..problems.specification import validate_timing
from . import logs

# The numbers of frequencies and of drawn models on which a response is tested.
_RESPONSE_SAMPLE_COUNT = 36
# A response is clear at this many standard errors. The fit and the test both select the
# largest of many chance effects, so it is more than the usual 2 or 3.
_MIN_RESPONSE_RATIO = 4.0


def get_identified_model(source: Any, point: Any, progress: bool) -> IdentifiedModel:
    """Return the model of logs, with a fit only if there is none yet."""
    if point is not None:
        signals = logs.get_log_signals(source)
        point = validate_output_point(
            point, len(signals.state_labels), len(signals.input_labels)
        )
    if not isinstance(source, IdentifiedModel):
        return identify_model(source, operating_point=point, progress=progress)
    return source if point is None else source.replace_operating_point(point)


def validate_covariance(value: Any, name: str, labels: Any, signal: str) -> Array:
    """Return a positive semidefinite matrix with a row for each label."""
    value = align_labels(value, name, labels, labels)
    return validation.validate_semidefinite_matrix(value, name, len(labels), signal)


def validate_given_noise(model: Model, QN: Any, RN: Any) -> tuple[Array, Array]:
    """Return the covariances at all the inputs and at the outputs of a given model."""
    if QN is None or RN is None:
        raise ct.ControlArgument(
            "A StateSpace says nothing of its noise. Pass QN, the covariance of the "
            "disturbance at its inputs, and RN, that of the sensor noise, as for "
            "control.lqe."
        )
    QN = validate_covariance(QN, "QN", model.input_labels, "input")
    RN = validate_covariance(RN, "RN", model.outputs.labels, "output")
    if not is_positive_definite(RN - np.diag(8 * len(RN) * EPS * RN.diagonal())):
        raise ValueError(
            "RN must be positive definite, but its lowest eigenvalue is "
            f"{np.linalg.eigvalsh(RN)[0]:.4g}. Give every output some sensor noise."
        )
    return QN, RN


def validate_given_point(point: Any, model: Model) -> ct.OperatingPoint:
    """Return the outputs and the inputs of an equilibrium; None is the origin."""
    outputs, (p, m) = model.outputs, model.outputs.D.shape
    if point is None:
        point = np.zeros(p), np.zeros(m)
    elif isinstance(point, ct.OperatingPoint) and point.outputs is None:
        point = validate_operating_point(point, len(model.A), m)
        point = outputs.C @ point.states + outputs.D @ point.inputs, point.inputs
    return validate_output_point(point, p, m)


def validate_output_point(point: Any, p: int, m: int) -> ct.OperatingPoint:
    """Return (outputs, inputs) as an OperatingPoint. `states` repeats `outputs`."""
    if isinstance(point, ct.OperatingPoint):
        point = point.states if point.outputs is None else point.outputs, point.inputs
    if not isinstance(point, tuple | list) or len(point) != 2 or point[0] is None:
        raise ct.ControlArgument(
            "operating_point must be a pair (outputs, inputs), or a successful result "
            "of control.find_operating_point."
        )
    y = validation.validate_vector(point[0], "The operating_point's outputs", p)
    u = validation.validate_vector(point[1], "The operating_point's inputs", m)
    return ct.OperatingPoint(y, u, outputs=y)


def validate_log_timing(dt: Any, delay: Any) -> tuple[float | None, float]:
    """Return the period that the user chose for a log, if any, and the delay."""
    if dt is not None:
        dt = validation.validate_positive_number(dt, "dt", allow_zero=True)
        if not dt:
            raise ct.ControlArgument(
                "From a log, lqg_gpi designs a digital controller, so dt cannot be 0. "
                "Leave dt out, or pass the period at which the controller will run."
            )
    return dt, validate_timing(0, 1.0, delay)[1]


def get_default_period(model: IdentifiedModel) -> float:
    """Return the period of the log, or its multiple at which every sensor is new."""
    return model.period * max(round(model.diagnostics.sample_period / model.period), 1)


def check_input_response(
    model: IdentifiedModel, specification: OutputSpecification
) -> None:
    """Raise unless some output clearly responds to some actuator, at some frequency.

    A controller that does nothing would pass the verification, with a feedforward that
    divides by an estimate of zero.
    """
    ends = 1 / model.duration, 0.9 / model.period
    frequencies = math.pi * np.geomspace(*ends, _RESPONSE_SAMPLE_COUNT)
    nominal, *drawn = (
        each.compute_frequency_response(frequencies)[..., specification.control_indices]
        for each in (model.nominal, *model.draw_models(_RESPONSE_SAMPLE_COUNT))
    )
    # For normal errors this is the standard error. It ignores a few resonant draws.
    errors = np.quantile(np.abs(np.concatenate(drawn) - nominal), 2 / 3, axis=0)
    if not (np.abs(nominal) > _MIN_RESPONSE_RATIO * errors).any():
        raise LearningError(
            f"The log shows no clear response of {list(specification.output_labels)} "
            f"to {list(specification.input_labels)}. Check that these are the right "
            "signals, and record a longer log with a larger probing signal.",
            reason=FailureReason.INSUFFICIENT_EXCITATION,
        )


def create_identified_plant(
    model: IdentifiedModel, specification: OutputSpecification
) -> DesignPlant:
    """Return the nominal model at the controller's period, with delays as states."""
    plant = model.nominal.absorb_delay(specification.dt, specification.delay)
    transit_count = len(plant.A) - len(model.nominal.A)
    labels = [
        *create_default_labels("transit", transit_count),
        *create_default_labels("state", model.order),
        *create_default_labels("disturbance", plant.disturbance_order),
    ]
    actuated = Model(
        plant.A,
        plant.B,
        labels,
        model.input_labels,
        OutputEquation(plant.C, plant.D, model.output_labels),
        is_estimated=True,
        dt=specification.dt,
    ).select_inputs(specification.control_indices)
    return DesignPlant(
        actuated,
        create_output_cost(actuated, specification),
        np.arange(transit_count, len(labels)),
        integrator_step=specification.dt,
    )
