"""The only caller of the user's update function, and the checks of its output."""

from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems.systems import create_signal_keywords
from .problem import PolicyProblem

# Differences below this fraction of a derivative's range are taken for rounding.
_COMPARISON_RTOL = 1e-6
_PROBE_COUNT = 64


class NonlinearPlant:
    """Evaluates dx/dt on columns of states and inputs, in absolute units."""

    def __init__(
        self,
        sys: ct.NonlinearIOSystem,
        problem: PolicyProblem,
        params: dict[str, Any] | None,
        vectorized: bool,
    ) -> None:
        self.sys, self.problem = sys, problem
        self.params = sys.params | (params or {})
        self.vectorized = vectorized
        self.call_count = 0
        self.output_labels = sys.output_labels or sys.state_labels

    def compute_derivatives(self, x: Array, u: Array, t: float = 0.0) -> Array:
        """Return dx/dt with shape (n, N), for x (n, N) and u (m, N).

        A model need not be defined outside the region. There, a column is NaN where
        the update function fails. Inside the region a failure is an error.
        """
        lower, upper = self.problem.region[:, :, None]
        is_inside = ((lower <= x) & (x <= upper)).all(axis=0)
        is_finite = np.isfinite(x).all(axis=0) & np.isfinite(u).all(axis=0)
        derivatives = np.full(x.shape, np.nan)
        columns = np.flatnonzero(is_finite)
        self.call_count += len(columns)
        if len(columns):
            derivatives[:, columns] = self._call_update(
                t, x[:, columns], u[:, columns], is_inside[columns]
            )
        is_invalid = is_inside & is_finite & ~np.isfinite(derivatives).all(axis=0)
        if is_invalid.any():
            i = is_invalid.argmax()
            raise ValueError(
                f"The update function returns NaN or inf inside the region: dx/dt = "
                f"{derivatives[:, i]} at x = {x[:, i]}, u = {u[:, i]}. Correct the "
                "model, or restrict region and input_limits to where it is defined."
            )
        return derivatives

    def compute_derivative(
        self, t: float, x: Array, u: Array, params: dict[str, Any]
    ) -> Array:
        """Return dx/dt for one state, unchecked. The call may overwrite x and u."""
        if self.vectorized:
            return self._call_on_columns(t, x[:, None], u[:, None], params)[:, 0]
        # A StateSpace warns about any params but None.
        return self.sys.dynamics(t, x, u, params or None)

    def compute_output(
        self, t: float, x: Array, u: Array, params: dict[str, Any]
    ) -> Array:
        """Return the outputs for one state."""
        return self.sys.output(t, x.copy(), u.copy(), params or None)

    def create_system(self) -> ct.NonlinearIOSystem:
        """Return the plant with its parameters bound and its calls counted."""
        return ct.nlsys(
            lambda t, x, u, _: self.compute_derivatives(x[:, None], u[:, None], t),
            lambda t, x, u, _: self.compute_output(t, x, u, self.params),
            **create_signal_keywords(
                self.sys.state_labels, self.sys.input_labels, self.output_labels, None
            ),
        )

    def check_vectorization(self, rng: np.random.Generator) -> None:
        """Sample the region, and reject a derivative that depends on other columns."""
        x = _sample_box(self.problem.region, rng)
        u = np.tile(self.problem.operating_point.inputs[:, None], _PROBE_COUNT)
        expected = self.compute_derivatives(x, u)
        if self.vectorized:
            columns = zip(x.T[:, :, None], u.T[:, :, None], strict=True)
            separate = np.hstack([self.compute_derivatives(*pair) for pair in columns])
            if _find_mismatch(separate, expected):
                raise ValueError(
                    "With vectorized=True, the update function returns different "
                    "values for a column alone and in a batch. Reduce along axis 0 "
                    "only, or pass vectorized=False."
                )

    def check_affinity(self, input_range: Array, rng: np.random.Generator) -> None:
        """Reject a derivative that is not affine in u over `input_range` (2, m)."""
        x = _sample_box(self.problem.region, rng)
        first, second = _sample_box(input_range, rng), _sample_box(input_range, rng)
        start, end = (self.compute_derivatives(x, u) for u in (first, second))
        between = self.compute_derivatives(x, (first + second) / 2)
        if index := _find_mismatch(between, (start + end) / 2):
            row, column = index
            raise ValueError(
                "The plant is not affine in its inputs: the derivative of state "
                f"'{self.problem.state_labels[row]}' is not linear between u = "
                f"{first[:, column]} and u = {second[:, column]}. If the model "
                "saturates its inputs, pass those bounds as input_limits. Otherwise "
                "make the input a state, and use its rate as the new input."
            )

    def _call_update(self, t: float, x: Array, u: Array, is_inside: Array) -> Array:
        if self.vectorized:
            try:
                return self._call_on_columns(t, x, u, self.params)
            except ArithmeticError, ValueError:
                if is_inside.all():
                    raise
        derivatives = np.full(x.shape[::-1], np.nan)
        # The update function may write to its arguments.
        for i, (state, control) in enumerate(zip(x.T.copy(), u.T.copy(), strict=True)):
            try:
                value = self.compute_derivative(t, state, control, self.params)
            except ArithmeticError, ValueError:
                if is_inside[i]:
                    raise
                continue
            if value.size != len(x):
                raise ct.ControlDimension(
                    f"The update function must return {len(x)} derivatives, one per "
                    f"state, but returned {value.size}."
                )
            if value.dtype.kind != "c":
                derivatives[i] = value
        return derivatives.T

    def _call_on_columns(
        self, t: float, x: Array, u: Array, params: dict[str, Any]
    ) -> Array:
        try:
            value = np.array(self.sys.updfcn(t, x.copy(), u.copy(), params), float)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"With vectorized=True, the update function gets x with shape "
                f"{x.shape} and u with shape {u.shape}. If it cannot take columns, "
                "pass vectorized=False."
            )
            raise
        if np.atleast_2d(value).shape != x.shape:
            raise ct.ControlDimension(
                "With vectorized=True, the update function must return the shape of "
                f"x, {x.shape}, but returned {value.shape}. Return one column per "
                "state vector, or pass vectorized=False."
            )
        return np.atleast_2d(value)


def _sample_box(bounds: Array, rng: np.random.Generator) -> Array:
    return rng.uniform(bounds[0], bounds[1], (_PROBE_COUNT, bounds.shape[1])).T


def _find_mismatch(actual: Array, expected: Array) -> tuple[int, int] | None:
    """Return the row and column of the first difference beyond rounding."""
    tolerance = _COMPARISON_RTOL * np.abs(expected).max(axis=1, keepdims=True)
    indices = np.argwhere(np.abs(actual - expected) > tolerance)
    return (int(indices[0, 0]), int(indices[0, 1])) if len(indices) else None
