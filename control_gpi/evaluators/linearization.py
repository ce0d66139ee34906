"""A and B of a nonlinear system at an equilibrium, by finite differences.

The update function is only called, never read. scipy.differentiate.jacobian takes
one-sided differences of increasing accuracy, and the two sides must agree.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import control as ct
import numpy as np
lazy from scipy.differentiate import jacobian

from ..errors import FailureReason, LearningError
from ..linalg.arrays import EPS, Array
from ..problems.model import Model, OutputEquation

_FIRST_STEP = 1e-2
_STEP_RATIO = 1e-3
# The relative errors at which an entry of the Jacobian is final, and is usable.
_TARGET_ERROR, _MAX_ERROR = 1e-9, 1e-5
# An entry this small against its row is zero for the design.
_NEGLIGIBLE_ENTRY = 1e-2
# An equilibrium that is typed to four digits is off by this much, relatively.
_EQUILIBRIUM_TOLERANCE = 1e-3
# Incommensurate, so that no periodic input has the same value at all of them.
_TEST_TIMES = np.e ** np.arange(-7.0, 15.0, 3.0)


class FiniteDifferenceLinearizer:
    """Differentiates f(z) at z = [x; u]. For a discrete system, f is x⁺ − x."""

    def __init__(
        self,
        sys: ct.NonlinearIOSystem,
        point: ct.OperatingPoint,
        params: Mapping[str, Any] | None,
    ) -> None:
        self._sys, self._params, self._n = sys, params, sys.nstates
        self._z = np.append(point.states, point.inputs)
        self._magnitude = np.maximum(np.abs(self._z), 1.0)

    def create_model(self, control_indices: Sequence[int]) -> Model:
        """Return the linearization, or raise if it cannot stand for the system."""
        sys, n = self._sys, self._n
        with np.errstate(all="ignore"):
            drift = self._evaluate_update(self._z)
            self._check_time_invariance()
            J, error, steps = self._compute_jacobian()
            if not self._is_accurate(J, error, _MAX_ERROR).all():
                raise _create_nonsmooth_error()
            self._check_equilibrium(drift, J, steps)
            self._check_input_effects(drift, J, error, control_indices)
            outputs = self._find_state_outputs(steps)
        A = J[:, :n] + np.eye(n) * bool(sys.dt)
        labels = sys.state_labels, sys.input_labels
        return Model(
            A, J[:, n:], *labels, outputs, True, error[None], error, sys.dt or 0
        )

    def _evaluate_update(self, z: Array, t: float = 0.0) -> Array:
        # python-control passes x and u on without a copy, and users write to them.
        x, u = z[: self._n].copy(), z[self._n :].copy()
        value = np.array(self._sys.dynamics(t, x, u, self._params), float)
        if value.shape != (self._n,):
            raise ct.ControlDimension(
                f"The update function must return {self._n} values, one for each "
                f"state, but returned {value.size}."
            )
        return value - z[: self._n] if self._sys.dt else value

    def _compute_jacobian(self) -> tuple[Array, Array, Array]:
        """Return the Jacobian, a bound on each entry's error, and the steps used."""
        magnitude = np.abs(self._z)
        steps = _FIRST_STEP * self._magnitude
        J, error = self._compute_differences(steps)
        # A value far below 1, such as an air gap in metres, sets its own scale.
        is_small = (magnitude < _STEP_RATIO) & (magnitude > 0)
        second = _STEP_RATIO * steps
        third = np.where(is_small, _FIRST_STEP * magnitude, _STEP_RATIO * second)
        for smaller in second, third:
            if self._is_accurate(J, error, _TARGET_ERROR).all():
                break
            new_J, new_error = self._compute_differences(smaller)
            is_usable = self._is_accurate(J, error, _MAX_ERROR)
            # Below the resolution of f, a difference is exactly zero with no error.
            is_better = (new_error < error) & ~(is_usable & (new_J == 0))
            J, error = np.where(is_better, [new_J, new_error], [J, error])
            steps = np.where((is_better & ~is_usable).any(axis=0), smaller, steps)
        return J, error, steps

    def _compute_differences(self, steps: Array) -> tuple[Array, Array]:
        forward, backward = (
            jacobian(
                lambda z: np.apply_along_axis(self._evaluate_update, 0, z),
                self._z,
                initial_step=steps,
                step_direction=direction,
                order=6,
                step_factor=4.0,
                maxiter=2,
            )
            for direction in (1, -1)
        )
        J = (forward.df + backward.df) / 2
        error = np.abs(forward.df - backward.df) + (forward.error + backward.error) / 2
        error += 4 * EPS * np.abs(J)
        return np.nan_to_num(J), np.where(np.isfinite(error), error, np.inf)

    def _is_accurate(self, J: Array, error: Array, rtol: float) -> Array:
        """Mark the entries whose error is small against themselves or their row."""
        effects = np.abs(J) * self._magnitude
        rows = effects.max(axis=1, keepdims=True)
        floor = _NEGLIGIBLE_ENTRY * np.maximum(rows, _NEGLIGIBLE_ENTRY * rows.max())
        return error * self._magnitude <= rtol * np.maximum(effects, floor)

    def _check_time_invariance(self) -> None:
        offset = np.cos(np.arange(len(self._z)) ** 2.0)
        z = self._z + _STEP_RATIO * offset * np.where(self._z == 0, 1, self._z)
        value = self._evaluate_update(z)
        if not np.allclose(self._evaluate_update(z), value, rtol=1e-9, atol=0):
            raise _create_nonsmooth_error()
        for t in _TEST_TIMES:
            is_equal = np.isclose(self._evaluate_update(z, t), value, rtol=1e-9, atol=0)
            if not is_equal.all():
                name = self._sys.state_labels[is_equal.argmin()]
                raise ValueError(
                    f"The update function depends on the time t: the update of "
                    f"'{name}' differs between t = 0 and t = {t:.3g}. LQR needs "
                    "a time-invariant plant. Fix t, or make the signal an input and "
                    "leave it out of control_indices."
                )

    def _check_equilibrium(self, drift: Array, J: Array, steps: Array) -> None:
        """Require f(z) to be no more than the rounding of the typed point explains."""
        slack = _EQUILIBRIUM_TOLERANCE * np.abs(self._z) + 1e-4 * steps
        is_balanced = np.abs(drift) <= np.abs(J) @ slack
        if not is_balanced.all():
            i = int(is_balanced.argmin())
            raise ValueError(
                "The operating point is not an equilibrium: state "
                f"'{self._sys.state_labels[i]}' moves away from it at the rate "
                f"{drift[i]:.3g}. Pass "
                "operating_point=control.find_operating_point(sys, x0, u0)."
            )

    def _check_input_effects(
        self, drift: Array, J: Array, error: Array, control_indices: Sequence[int]
    ) -> None:
        """Reject an actuator that acts only in large steps, or a plant with none."""
        columns = self._n + np.asarray(control_indices)
        inert = columns[(np.abs(J) <= error)[:, columns].all(axis=0)]
        for column in inert:
            direction = self._magnitude * (np.arange(len(self._z)) == column)
            if len(inert) == len(columns) or any(
                (self._evaluate_update(self._z + step * direction) != drift).any()
                for step in (1e-2, -1.0, 1.0, -1e3, 1e3)
            ):
                name = self._sys.input_labels[column - self._n]
                raise LearningError(
                    f"The input '{name}' has no effect for small changes about the "
                    "operating point, as with a dead zone, a quantizer or saturation. "
                    "Remove that element from the model, choose another point, or omit "
                    "the input from control_indices.",
                    reason=FailureReason.INPUT_WITHOUT_EFFECT,
                )

    def _find_state_outputs(self, steps: Array) -> OutputEquation | None:
        """Return y = x under the outputs' names, if the outputs are the states."""
        sys, n = self._sys, self._n
        z = self._z + steps * np.linspace(0.5, 1, len(steps))
        if sys.noutputs != n:
            return None
        if not np.array_equal(
            sys.output(0, z[:n].copy(), z[n:].copy(), self._params), z[:n]
        ):
            return None
        return OutputEquation(np.eye(n), np.zeros((n, sys.ninputs)), sys.output_labels)


def _create_nonsmooth_error() -> LearningError:
    return LearningError(
        "The update function has no derivative at the operating point, so there is no "
        "local LQR gain. It has a jump, a kink, noise or NaN there. Smooth it, or "
        "choose another point.",
        reason=FailureReason.NOT_LINEARIZABLE,
    )
