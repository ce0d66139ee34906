"""The positional call forms of control.lqr, and keywords that several calls share."""

from typing import Any

import control as ct
import numpy as np

from . import validation
from .model import Model


def split_call(args: tuple[Any, ...], N: Any) -> tuple[Any, Any, Any, Any]:
    """Return the plant, Q, R and N. A StateSpace or a pair A, B becomes a Model."""
    has_matrices = _starts_with_matrices(args, 4)
    weights = args[2:] if has_matrices else args[1:]
    if len(weights) not in (2, 3):
        raise ct.ControlArgument(
            "Call with (sys, Q, R[, N]) or (A, B, Q, R[, N]); this call has "
            f"{len(args)} positional arguments"
            + (", and the first is a matrix." if has_matrices else ".")
        )
    if len(weights) == 3 and N is not None:
        raise ct.ControlArgument("N is given twice: by position and by keyword.")
    plant = Model.from_matrices(*args[:2]) if has_matrices else args[0]
    if isinstance(plant, ct.LTI):
        plant = Model.from_system(plant)
    return plant, weights[0], weights[1], weights[2] if len(weights) == 3 else N


def extract_gain_argument(args: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
    """Take K out of (sys, K, Q, R[, N]) or (A, B, K, Q, R[, N])."""
    index = 2 if _starts_with_matrices(args, 5) else 1
    if len(args) < index + 3:
        raise ct.ControlArgument(
            "Call with (sys, K, Q, R[, N]) or (A, B, K, Q, R[, N]), or pass K=."
        )
    return args[:index] + args[index + 1 :], args[index]


def validate_operating_point(point: Any, n: int, m: int) -> ct.OperatingPoint:
    """Return the user's (states, inputs) as an OperatingPoint; None is the origin."""
    if point is None:
        return ct.OperatingPoint(np.zeros(n), np.zeros(m))
    if isinstance(point, ct.OperatingPoint):
        point = point.states, point.inputs
    if not isinstance(point, tuple | list) or len(point) != 2 or point[0] is None:
        raise ct.ControlArgument(
            "operating_point must be a pair (states, inputs), or a successful result "
            "of control.find_operating_point."
        )
    return ct.OperatingPoint(
        validation.validate_vector(point[0], "The operating_point's states", n),
        validation.validate_vector(point[1], "The operating_point's inputs", m),
    )


def check_method(method: Any) -> None:
    """Accept the back ends that control.lqr names. The result is the same for each."""
    if method not in (None, "slycot", "scipy"):
        raise ct.ControlArgument(
            f"Unknown method {method!r}. Pass 'slycot' or 'scipy', or leave it out."
        )


def _starts_with_matrices(args: tuple[Any, ...], required_count: int) -> bool:
    """Tell A, B from a plant. A DataFrame in a short call is a log, not a matrix."""
    if not args or hasattr(args[0], "to_numpy"):
        return len(args) >= required_count
    value = args[0]
    while isinstance(value, list | tuple) and value:
        value = value[0]
    is_array = isinstance(value, np.ndarray | list | tuple) or hasattr(value, "nnz")
    return is_array or (np.isscalar(value) and not isinstance(value, str))
