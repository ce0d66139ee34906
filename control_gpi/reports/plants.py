"""The plant on which a report evaluates controllers, and the signals that they read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import control as ct
import numpy as np
import scipy.linalg

from ..identification.identified import IdentifiedModel
from ..identification.innovations import InnovationsModel
from ..linalg.arrays import Array
from ..problems.labels import create_default_labels
from ..problems.model import Model, OutputEquation
from ..problems.output_feedback import convert_system
from ..results.linear import LearningResult
from ..results.lqg import LQGResult

_CONTROLLER_HINT = "If it is a controller for compare, pass [result, controller]."


@dataclass(frozen=True, eq=False)
class MeasuredPlant:
    """A plant whose outputs are every signal that a controller may read."""

    model: Model
    """Its inputs are the actuators. Q weights its first `signal_count` outputs."""
    signal_count: int
    is_state_measured: bool
    """Whether those outputs are the states. The outputs of sys then follow them."""
    identified: InnovationsModel | None = None
    """For a log, the same model with its dead time, which can be resampled."""
    included_delay: Array | float = 0.0
    """The part of each input's `delay` that the model has already."""

    @classmethod
    def from_states(cls, model: Model) -> MeasuredPlant:
        """Measure the states of a model, and its outputs if they differ."""
        (n, m), outputs = model.B.shape, model.outputs
        C, D, labels = np.eye(n), np.zeros((n, m)), list(model.state_labels)
        if model.output_equation is not None:
            C, D = np.vstack([C, outputs.C]), np.vstack([D, outputs.D])
            labels += outputs.labels
        return cls(
            replace(model, output_equation=OutputEquation(C, D, labels)), n, True
        )

    @classmethod
    def from_outputs(cls, model: Model, labels: Sequence[str]) -> MeasuredPlant:
        """Measure the signals with these names: by name, or else by position."""
        signals = cls.from_states(model).model.outputs
        n, names = len(model.A), list(model.outputs.labels)
        is_named = not has_default_labels(labels)
        if set(labels) <= set(names):
            rows = [n + names.index(label) for label in labels]
        elif is_named and set(labels) <= set(model.state_labels):
            rows = [list(model.state_labels).index(label) for label in labels]
        elif len(names) == len(labels):
            rows = list(range(len(signals.C)))[-len(names) :]
        else:
            raise ct.ControlDimension(
                f"sys has {n} states and the outputs {names}, but the controller reads "
                f"{list(labels)}. Give sys those outputs, in that order or by name. "
                f"{_CONTROLLER_HINT}"
            )
        outputs = OutputEquation(signals.C[rows], signals.D[rows], list(labels))
        return cls(replace(model, output_equation=outputs), len(labels), False)

    @classmethod
    def from_identified(
        cls, identified: IdentifiedModel, control_indices: Sequence[int]
    ) -> MeasuredPlant:
        """Use the full-order model of a log, without its disturbance states."""
        plant, indices = (
            identified.nominal.remove_disturbance_states(),
            [*control_indices],
        )
        plant = replace(
            plant,
            B=plant.B[:, indices],
            D=plant.D[:, indices],
            delay_samples=plant.delay_samples[indices],
        )
        model = Model(
            plant.A,
            plant.B,
            create_default_labels("x", len(plant.A)),
            [identified.input_labels[j] for j in indices],
            OutputEquation(plant.C, plant.D, identified.output_labels),
            is_estimated=True,
            dt=plant.period,
        )
        return cls(model, len(plant.C), False, plant)

    @property
    def output_indices(self) -> range:
        """The indices of the plant's own outputs among the signals."""
        count = len(self.model.outputs.C)
        return range(self.signal_count, count) or range(count)

    def compute_initial_states(self) -> Array:
        """Return states, as columns, in which one weighted signal is 1 and the rest 0.

        Those of sys have the least norm. The coordinates of an identified model are
        arbitrary, so its states lie in the invariant subspace of its slowest modes.
        """
        A, C = self.model.A, self.model.outputs.C[: self.signal_count]
        if self.is_state_measured:
            return C
        basis = np.eye(len(A))
        if self.identified is not None and len(A) > len(C):
            radii = np.sort(np.abs(np.linalg.eigvals(A)))[::-1]
            limit = (radii[len(C) - 1] + radii[len(C)]) / 2 * (1 - 1e-9)
            _, basis, count = scipy.linalg.schur(
                A, sort=lambda real, imaginary: np.hypot(real, imaginary) >= limit
            )
            basis = basis[:, :count]
        return basis @ np.linalg.pinv(C @ basis)


def select_plant(result: LearningResult | LQGResult, sys: Any) -> MeasuredPlant:
    """Return sys, or else the fullest model that the result has."""
    if isinstance(result, LQGResult):
        return _select_output_plant(result, sys)
    specification, identified = result.specification, result.identified_model
    labels, indices = specification.state_labels, specification.control_indices
    if sys is None:
        if identified is not None and identified.describe_hidden_dynamics():
            plant = MeasuredPlant.from_identified(identified, indices)
            return replace(plant, included_delay=identified.delay[list(indices)])
        return MeasuredPlant.from_states(result.select_model())
    if isinstance(sys, ct.TransferFunction):
        raise ct.ControlArgument(
            "The plant must be a StateSpace, not a TransferFunction: Q and K refer to "
            f"states. Convert it with control.ss. {_CONTROLLER_HINT}"
        )
    model = _select_actuators(result, Model.from_system(sys))
    if not _has_gain_states(model, labels):
        return MeasuredPlant.from_outputs(model, labels)
    if has_default_labels(model.state_labels) and not has_default_labels(labels):
        outputs = model.outputs
        is_state = model.measurement_labels is outputs.labels
        if is_state and has_default_labels(outputs.labels):
            outputs = replace(outputs, labels=labels)
        model = replace(model, state_labels=labels, output_equation=outputs)
    return MeasuredPlant.from_states(model)


def _has_gain_states(model: Model, labels: Sequence[str]) -> bool:
    """Tell whether the states are the gain's, by their number and by any names."""
    states, outputs, n = list(model.state_labels), model.outputs, len(model.A)
    if n != len(labels):
        return False
    if set(states) == set(labels) and not has_default_labels(states):
        return states == list(labels)
    if not set(labels) <= set(outputs.labels):
        return True
    rows = [list(outputs.labels).index(label) for label in labels]
    return np.array_equal(outputs.C[rows], np.eye(n)) and not outputs.D[rows].any()


def _select_output_plant(result: LQGResult, sys: Any) -> MeasuredPlant:
    if sys is None and result.identified_model is not None:
        indices = result.specification.control_indices
        return MeasuredPlant.from_identified(result.identified_model, indices)
    model = (
        result.model if sys is None else _select_actuators(result, convert_system(sys))
    )
    return MeasuredPlant.from_outputs(model, result.output_labels)


def _select_actuators(result: LearningResult | LQGResult, model: Model) -> Model:
    """Keep the actuators as the inputs, with the result's names if they have none."""
    indices, count = result.specification.control_indices, len(model.input_labels)
    is_unnamed = has_default_labels(model.input_labels)
    if count == len(result.operating_point.inputs):
        model = model.select_inputs(indices)
    elif count != len(indices):
        raise ct.ControlDimension(
            f"sys has {count} inputs, but the controller was learned for "
            f"{len(result.operating_point.inputs)}. {_CONTROLLER_HINT}"
        )
    return replace(model, input_labels=result.input_labels) if is_unnamed else model


def has_default_labels(labels: Sequence[str]) -> bool:
    """Tell whether these are names that python-control generates."""
    return any(
        list(labels) == create_default_labels(prefix, len(labels)) for prefix in "xuy"
    )


def get_hold_period(result: LearningResult | LQGResult) -> float:
    """Return the period at which a controller will run; 0 for continuous feedback."""
    if isinstance(result, LQGResult):
        return result.dt
    if result.dt or result.specification.is_continuous_stated:
        return result.dt
    return result.sample_period or 0.0
