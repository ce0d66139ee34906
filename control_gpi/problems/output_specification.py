"""What the user asks of an output-feedback controller: weights, tracking and timing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array, replace_zero_scales
from . import validation
from .cost import Cost
from .labels import align_labels, create_default_labels, validate_control_indices


@dataclass(frozen=True, eq=False)
class OutputSpecification:
    """The cost y'Qy + z'Q_z z + u'Ru, where z integrates S(y − y_d)."""

    Q: Array
    """The weight of the outputs alone, (p, p)."""
    R: Array
    output_labels: Sequence[str]
    input_labels: Sequence[str]
    """The names of the actuators."""
    control_indices: Sequence[int]
    """The indices of the actuators among the plant's inputs."""
    integrator_matrix: Array
    """S, of shape (r, p). It has no rows without integral action."""
    integrator_weight: Array | None
    """Q_z, of shape (r, r); None if it is yet to be chosen."""
    dt: float = 0
    """The controller's timebase: 0, its period, or True if that is unspecified."""
    delay: float = 0.0
    """The delay of the inputs that the plant, as given or logged, does not have."""

    @classmethod
    def from_arguments(
        cls,
        output_labels: Sequence[str],
        input_labels: Sequence[str],
        Q: Any,
        R: Any,
        integral_action: Any,
        control_indices: Any,
    ) -> OutputSpecification:
        """Validate the weights against the plant's signals. The timing is left at 0."""
        indices = validate_control_indices(control_indices, input_labels)
        actuators, p = [input_labels[j] for j in indices], len(output_labels)
        S = _validate_integrator_matrix(integral_action, output_labels, len(indices))
        Q, integrator_weight = _split_weight(Q, output_labels, len(S))
        R = align_labels(R, "R", actuators, actuators)
        R = Cost.from_arguments(Q, R, None, None, p, len(indices)).R
        return cls(Q, R, list(output_labels), actuators, indices, S, integrator_weight)

    @property
    def integrator_labels(self) -> list[str]:
        """The names of the integrators."""
        return create_default_labels("integral", len(self.integrator_matrix))

    @property
    def set_point_labels(self) -> list[str]:
        """The names of the set points, one for each output."""
        return create_default_labels("yd", len(self.Q))


def _split_weight(
    Q: Any, labels: Sequence[str], integrator_count: int
) -> tuple[Array, Array | None]:
    """Return the weight of the outputs, and of the integrators if Q covers them."""
    Q = validation.validate_real_array(align_labels(Q, "Q", labels, labels), "Q")
    p, size = len(labels), len(labels) + integrator_count
    if not integrator_count or Q.shape != (size, size):
        row = "output"
        if integrator_count:
            row += f" (or ({size}, {size}), with the integrators last)"
        Q = validation.validate_semidefinite_matrix(Q, "Q", p, row)
        return Q, None if integrator_count else np.zeros((0, 0))
    Q = validation.validate_semidefinite_matrix(Q, "Q", size, "output")
    if Q[:p, p:].any():
        raise ValueError(
            f"Q[:{p}, {p}:], the cross weight of the outputs and the integrators, must "
            "be zero. Pass a block-diagonal Q."
        )
    return Q[:p, :p], Q[p:, p:]


def _validate_integrator_matrix(
    value: Any, labels: Sequence[str], input_count: int
) -> Array:
    """Return S from a Boolean, the names of outputs, or a matrix."""
    name, p = "integral_action", len(labels)
    if value is None or isinstance(value, bool | np.bool_):
        S = np.eye(p if value else 0, p)
    elif isinstance(value, str) or _is_name_list(value):
        names = [value] if isinstance(value, str) else list(value)
        if not set(names) <= set(labels):
            raise ct.ControlArgument(
                f"{name} has the names {names}, but the outputs are {list(labels)}."
            )
        S = np.eye(p)[[list(labels).index(each) for each in names]]
    else:
        S = validation.validate_real_array(
            align_labels(value, name, None, labels), name
        )
        S = np.atleast_2d(S)
        if S.ndim > 2 or S.shape[1] != p:
            raise ct.ControlDimension(
                f"{name} must be True, names of outputs, or a matrix with {p} columns, "
                f"one per output, but has shape {np.shape(value)}."
            )
    if len(S) > input_count:
        raise ct.ControlDimension(
            f"{name} asks for {len(S)} independent set points, but the plant has "
            f"{input_count} input(s), and each input holds one. Name the outputs to "
            f"track, as in {name}={list(labels[:input_count])}."
        )
    rows = S / replace_zero_scales(np.abs(S).max(axis=1, initial=0))[:, None]
    if len(S) and np.linalg.matrix_rank(rows) < len(S):
        raise ct.ControlArgument(
            f"The rows of {name} must be independent, but are {S.tolist()}. List each "
            "output once."
        )
    return S


def _is_name_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple)
    return is_list and any(isinstance(item, str) for item in value)
