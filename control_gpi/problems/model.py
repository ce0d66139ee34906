"""Linear dynamics as plain arrays, given or estimated, with signal names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from . import validation
from .labels import align_labels, create_default_labels, get_axis_labels

# Norms are computed through squares, which must not overflow.
MAX_ENTRY = 1e100


@dataclass(frozen=True, eq=False)
class OutputEquation:
    """y = Cx + Du."""

    C: Array
    D: Array
    labels: Sequence[str]


@dataclass(frozen=True, eq=False)
class DisturbanceInputs:
    """The columns of B and D of the inputs that are not actuators."""

    B: Array
    D: Array
    labels: Sequence[str]


@dataclass(frozen=True, eq=False)
class Model:
    """dx/dt = Ax + Bu, or x⁺ = Ax + Bu if dt is not 0. It can be pickled."""

    A: Array
    B: Array
    state_labels: Sequence[str]
    input_labels: Sequence[str]
    output_equation: OutputEquation | None = None
    """None if the outputs are the states."""
    is_estimated: bool = False
    covariance_factor: Array | None = None
    """The error of [A B] is Σ ξᵢ·covariance_factor[i], for standard normal ξᵢ."""
    entry_error_bound: Array | None = None
    """A bound on the error of each entry of [A B], if it was measured without noise."""
    dt: float = 0
    """As in python-control: 0, the sample period, or True if that is unspecified."""
    disturbances: DisturbanceInputs | None = None

    @classmethod
    def from_matrices(cls, A: Any, B: Any, dt: float = 0) -> Model:
        """Validate A and B. The labels of DataFrames name the signals."""
        states, inputs = get_axis_labels(A, 0), get_axis_labels(B, 1)
        A = validation.validate_real_array(align_labels(A, "A", None, states), "A")
        A = A.reshape(1, 1) if A.size == 1 else A
        if A.ndim != 2 or A.shape[0] != A.shape[1] or A.size == 0:
            raise ct.ControlDimension(
                f"A must be square, with at least one state, but has shape {A.shape}."
            )
        B = validation.validate_matrix(align_labels(B, "B", states), "B", len(A), None)
        if max(np.abs(A).max(), np.abs(B).max()) > MAX_ENTRY:
            raise ValueError(
                f"A or B has an entry beyond {MAX_ENTRY:g}. Change the units of the "
                "plant."
            )
        states = states or create_default_labels("x", len(A))
        inputs = inputs or create_default_labels("u", B.shape[1])
        return cls(A, B, states, inputs, dt=dt)

    @classmethod
    def from_system(cls, sys: Any) -> Model:
        """Validate a StateSpace. One with no timebase counts as continuous."""
        if not isinstance(sys, ct.StateSpace):
            advice = " Convert it with control.ss." if isinstance(sys, ct.LTI) else ""
            raise ct.ControlArgument(
                f"The plant must be a StateSpace, not a {type(sys).__name__}: Q and K "
                f"refer to states.{advice}"
            )
        model = cls.from_matrices(sys.A, sys.B)
        outputs = OutputEquation(np.array(sys.C), np.array(sys.D), sys.output_labels)
        labels = sys.state_labels, sys.input_labels
        return cls(model.A, model.B, *labels, outputs, dt=sys.dt or 0)

    @property
    def outputs(self) -> OutputEquation:
        """The output equation, which is y = x if none was given."""
        n, m = self.B.shape
        return self.output_equation or OutputEquation(
            np.eye(n), np.zeros((n, m)), self.state_labels
        )

    @property
    def measurement_labels(self) -> Sequence[str]:
        """The names of the outputs if they are the states, and else the states'."""
        outputs = self.outputs
        is_state = (
            np.array_equal(outputs.C, np.eye(len(self.A))) and not outputs.D.any()
        )
        return outputs.labels if is_state else self.state_labels

    def select_inputs(self, indices: Sequence[int]) -> Model:
        """Keep these inputs as actuators; the others become disturbances."""
        (n, m), indices = self.B.shape, list(indices)
        if indices == list(range(m)):
            return self
        others = [j for j in range(m) if j not in indices]
        outputs, columns = self.outputs, [*range(n), *(n + j for j in indices)]
        factor, bound = self.covariance_factor, self.entry_error_bound
        return replace(
            self,
            B=self.B[:, indices],
            input_labels=[self.input_labels[j] for j in indices],
            output_equation=replace(outputs, D=outputs.D[:, indices]),
            covariance_factor=None if factor is None else factor[..., columns],
            entry_error_bound=None if bound is None else bound[:, columns],
            disturbances=DisturbanceInputs(
                self.B[:, others],
                outputs.D[:, others],
                [self.input_labels[j] for j in others],
            ),
        )

    def append_integrators(self, C: Array | None) -> Model:
        """Append the states dz/dt = Cx, or z⁺ = z + Cx, as control.lqr does."""
        if C is None:
            return self
        n, count = len(self.A), len(C)
        A = np.pad(self.A, (0, count))
        A[n:] = np.hstack([C, np.eye(count) * bool(self.dt)])

        def pad_errors(errors: Array | None) -> Array | None:
            if errors is None:
                return None
            errors = np.insert(errors, [n] * count, 0.0, axis=-1)
            return np.insert(errors, [n] * count, 0.0, axis=-2)

        return replace(
            self,
            A=A,
            B=np.pad(self.B, ((0, count), (0, 0))),
            state_labels=[
                *self.state_labels,
                *create_default_labels("integral", count),
            ],
            output_equation=None,
            covariance_factor=pad_errors(self.covariance_factor),
            entry_error_bound=pad_errors(self.entry_error_bound),
            disturbances=None,
        )
