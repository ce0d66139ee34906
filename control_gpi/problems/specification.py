"""What the user asks for: signals, weights, integral action and timing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from . import validation
from .cost import Cost
from .labels import align_labels, create_default_labels

# A ratio of times within this of a whole number is that number, as in 0.3 / 0.1.
_TIME_RATIO_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Signals:
    """The names and the timebase of a plant of any kind."""

    state_labels: Sequence[str]
    input_labels: Sequence[str]
    dt: float = 0


@dataclass(frozen=True, eq=False)
class Specification:
    """A state-feedback design, whatever the dynamics are.

    The gain acts on [x, integrators, inputs in transit], the oldest input first.
    """

    cost: Cost
    """The user's weights, on [x, integrators] and u."""
    state_labels: Sequence[str]
    input_labels: Sequence[str]
    """The names of the actuators."""
    control_indices: Sequence[int]
    """The indices of the actuators among the plant's inputs."""
    integrator_matrix: Array | None = None
    dt: float = 0
    """The controller's timebase: 0, its period, or True if that is unspecified."""
    delay: float = 0.0
    is_sampled: bool = False
    """Whether the cost is that of a continuous plant with its input held for dt."""
    is_continuous_stated: bool = False
    """Whether the user passed dt=0, to say that the gain will not be held."""

    @classmethod
    def from_arguments(
        cls,
        signals: Signals,
        control_indices: Sequence[int],
        Q: Any,
        R: Any,
        N: Any = None,
        integral_action: Any = None,
        discount: Any = None,
        dt: Any = None,
        delay: Any = None,
    ) -> Specification:
        """Validate the keywords of a learner against the plant's signals."""
        states = signals.state_labels
        inputs = [signals.input_labels[j] for j in control_indices]
        C = _validate_integrator_matrix(integral_action, states)
        cost = Cost.from_arguments(
            align_labels(Q, "Q", states, states),
            align_labels(R, "R", inputs, inputs),
            align_labels(N, "N", states, inputs),
            discount,
            len(states),
            len(inputs),
            0 if C is None else len(C),
        )
        period, delay = validate_timing(signals.dt, dt, delay)
        timing = (
            period,
            delay,
            bool(period and not signals.dt),
            dt is not None and not dt,
        )
        specification = cls(cost, states, inputs, control_indices, C, *timing)
        validation.check_size_limit(
            len(states) + specification.transit_count * len(inputs),
            validation.MAX_STATES,
            "states and inputs in transit",
            "Use a larger dt, or check the unit of delay.",
        )
        return specification

    @property
    def delay_samples(self) -> tuple[int, float]:
        """The delay as whole samples, and the remaining fraction of one."""
        return split_time(self.delay, self.dt) if self.delay else (0, 0.0)

    @property
    def transit_count(self) -> int:
        """How many past values of the input have yet to act, wholly or in part."""
        whole, fraction = self.delay_samples
        return whole + (fraction > 0)

    @property
    def integrator_step(self) -> float:
        """h in z⁺ = z + h·Cx. For a discrete plant it is 1, as in control.dlqr."""
        return self.dt if self.is_sampled else 1.0

    @property
    def gain_labels(self) -> list[str]:
        """The names of the columns of K."""
        integrator_count = len(self.cost.Q) - len(self.state_labels)
        return [
            *self.state_labels,
            *create_default_labels("integral", integrator_count),
            *(
                f"{name}(k-{age})"
                for age in range(self.transit_count, 0, -1)
                for name in self.input_labels
            ),
        ]

    def validate_gain(self, K: Any, name: str) -> Array:
        """Return a gain with a row for each actuator and a column for each state."""
        K = align_labels(K, name, self.input_labels, self.state_labels)
        shape = len(self.input_labels), len(self.gain_labels)
        return validation.validate_matrix(K, name, *shape)

    def validate_value_matrix(self, P: Any, name: str) -> Array:
        """Return a positive semidefinite matrix with a row for each state."""
        P = align_labels(P, name, self.state_labels, self.state_labels)
        n = len(self.gain_labels)
        return validation.validate_semidefinite_matrix(P, name, n, "column of K")


def split_time(duration: float, dt: float) -> tuple[int, float]:
    """Return duration / dt as a whole number and a fraction in [0, 1)."""
    ratio = min(duration / dt, 1e18)
    if abs(ratio - round(ratio)) <= _TIME_RATIO_TOLERANCE * max(ratio, 1):
        return round(ratio), 0.0
    return math.floor(ratio), ratio % 1


def validate_timing(plant_dt: float, dt: Any, delay: Any) -> tuple[float, float]:
    """Return the controller's timebase and delay, for a plant with that timebase."""
    if dt is not None and not (dt is True and plant_dt):
        dt = validation.validate_positive_number(dt, "dt", allow_zero=True)
        is_compatible = dt and (
            plant_dt is True or split_time(dt, plant_dt or dt) == (1, 0)
        )
        if plant_dt and not is_compatible:
            raise ct.ControlArgument(
                f"dt={dt:g} conflicts with the discrete plant's own dt={plant_dt}. "
                "Leave dt out, or pass the continuous plant."
            )
    if dt is None or dt is True or (plant_dt and plant_dt is not True):
        dt = plant_dt
    if delay is None:
        return dt, 0.0
    delay = validation.validate_positive_number(delay, "delay", allow_zero=True)
    if delay and not dt:
        raise ct.ControlArgument(
            f"delay={delay:g} needs a digital controller. Pass its period as dt."
        )
    if plant_dt and split_time(delay, dt)[1]:
        raise ValueError(
            f"delay={delay:g} is not a whole multiple of the discrete plant's "
            f"dt={dt}. For a fraction of a sample, pass the continuous plant and dt."
        )
    return dt, delay


def _validate_integrator_matrix(value: Any, states: Sequence[str]) -> Array | None:
    if value is None:
        return None
    name = "integral_action"
    try:
        C = validation.validate_real_array(
            align_labels(value, name, None, states), name
        )
        return validation.validate_matrix(np.atleast_2d(C), name, None, len(states))
    except ValueError as error:
        # control.lqr raises this type for a bad integral_action.
        raise ct.ControlArgument(str(error)) from None
