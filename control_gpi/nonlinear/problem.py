"""The validated statement of a nonlinear control problem, in the user's units."""

from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems import validation
from ..problems.arguments import validate_operating_point
from ..problems.cost import Cost
from ..problems.labels import align_labels

# The monomials of degree 3 and 4, the smallest useful basis, number 935 at 10 states.
MAX_STATES = 10
# Each input adds one window to every sample.
MAX_INPUTS = 20


@dataclass(frozen=True, eq=False)
class PolicyProblem:
    """Minimize ∫ x'Qx + u'Ru dt, in deviations from the operating point.

    `region` has shape (2, n) and `input_limits` has shape (2, m). Their rows are the
    lower and the upper bounds, in absolute units.
    """

    Q: Array
    R: Array
    region: Array
    input_limits: Array
    operating_point: ct.OperatingPoint
    state_labels: list[str]
    input_labels: list[str]


def validate_problem(
    sys: Any, Q: Any, R: Any, region: Any, input_limits: Any, operating_point: Any
) -> PolicyProblem:
    """Return the problem that the arguments of learn_policy state."""
    validate_system(sys)
    n, m = sys.nstates, sys.ninputs
    remedy = "Reduce the model, or use lqr_gpi for the local gain."
    validation.check_size_limit(n, MAX_STATES, "states in learn_policy", remedy)
    validation.check_size_limit(m, MAX_INPUTS, "inputs in learn_policy", remedy)
    states, inputs = list(sys.state_labels), list(sys.input_labels)
    Q, R = align_labels(Q, "Q", states, states), align_labels(R, "R", inputs, inputs)
    cost = Cost.from_arguments(Q, R, None, None, n, m)
    if not cost.Q.any():
        raise ValueError("Q is zero. Put a positive weight on at least one state.")
    point = validate_operating_point(operating_point, n, m)

    region = _validate_bounds(region, "region", states)
    validation.validate_real_array(region, "region")
    for label, value, lower, upper in zip(states, point.states, *region, strict=True):
        if not lower <= value <= upper:
            raise ValueError(
                f"region excludes the operating point: state '{label}' is {value:g} "
                f"there, outside [{lower:g}, {upper:g}]. region is in absolute units. "
                "Widen it, or pass the operating_point that it surrounds."
            )

    unlimited = -np.inf, np.inf
    limits = _validate_bounds(
        unlimited if input_limits is None else input_limits, "input_limits", inputs
    )
    for label, value, lower, upper in zip(inputs, point.inputs, *limits, strict=True):
        if not lower < value < upper:
            raise ValueError(
                f"input_limits exclude the operating point: input '{label}' is "
                f"{value:g} there, not strictly inside ({lower:g}, {upper:g}). "
                "input_limits are in absolute units. Widen them, or choose another "
                "operating_point."
            )
    return PolicyProblem(cost.Q, cost.R, region, limits, point, states, inputs)


def validate_system(sys: Any) -> None:
    """Reject anything but a continuous-time system with states and inputs."""
    if not isinstance(sys, ct.NonlinearIOSystem):
        raise ct.ControlArgument(
            f"sys must be a NonlinearIOSystem, not a {type(sys).__name__}. Wrap the "
            "update function with control.nlsys(update, states=..., inputs=...)."
        )
    if sys.isdtime(strict=True):
        raise ct.ControlArgument(
            f"sys must be a continuous-time system, but has dt={sys.dt}. Pass the "
            "differential equation of the plant."
        )
    if not sys.nstates or not sys.ninputs:
        raise ct.ControlArgument(
            "sys must declare its states and inputs: pass states= and inputs= to "
            "control.nlsys."
        )


def _validate_bounds(bounds: Any, name: str, labels: list[str]) -> Array:
    """Return (lower, upper) with shape (2, len(labels))."""
    if isinstance(bounds, tuple | list):
        bounds = [align_labels(bound, name, labels) for bound in bounds]
    return np.array(validation.validate_limits(bounds, name, len(labels)))
