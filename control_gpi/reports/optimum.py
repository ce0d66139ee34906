"""Exact answers from a model, to check learned gains against."""

import warnings
from typing import Any

from ..errors import FailureReason, UnsolvableProblemError
from ..learners.setup import create_model_setup
from ..linalg.arrays import Array
from ..problems.arguments import check_method, extract_gain_argument, split_call
from ..problems.design import create_checked_design, create_design
from ..problems.diagnosis import diagnose_instability
from ..problems.model import Model
from ..problems.specification import Specification
from ..reference.solutions import Solution, compute_cost_matrix, solve_optimum


def lqr_reference(
    *args: Any,
    N: Any = None,
    integral_action: Any = None,
    discount: float | None = None,
    dt: float | None = None,
    delay: float | None = None,
    control_indices: Any = None,
    operating_point: Any = None,
    params: Any = None,
    method: str | None = None,
) -> Solution:
    """Solve the LQR problem from the model, to full accuracy.

    It solves the continuous or the discrete Riccati equation with slycot in
    balanced units, then takes Newton steps on a residual of extended precision.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `lqr_gpi`. Logs
        and nonlinear systems stand for their identified or linearized model.
    N, integral_action, discount, dt, delay : optional
        As for `lqr_gpi`.
    control_indices, operating_point, params, method : optional
        As for `lqr_gpi`.

    Returns
    -------
    K, P, E : ndarray
        The gain, the Riccati solution and the closed-loop poles, as a named
        tuple.

    Raises
    ------
    ValueError
        If there is no stabilizing solution. Its `reason` is a `FailureReason`.

    Warns
    -----
    UserWarning
        If the exact optimum of a discounted cost does not stabilize the plant.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> K, P, E = gpi.lqr_reference([[0, 1], [0, 0]], [[0], [1]], 1e8, 1e8)
    >>> K.round(6)
    array([[1.      , 1.732051]])
    """
    check_method(method)
    keywords = integral_action, discount, dt, delay, control_indices
    model, specification = create_model_setup(
        *split_call(args, N), *keywords, operating_point, params
    )
    design = create_checked_design(model, specification)
    solution = solve_optimum(design, specification.gain_labels)
    eigenvalues = solution.E - design.problem.is_discrete
    if specification.cost.discount and (
        error := diagnose_instability(eigenvalues, design.problem)
    ):
        warnings.warn(str(error), stacklevel=2)
    return solution


def policy_cost(
    *args: Any,
    K: Any = None,
    N: Any = None,
    integral_action: Any = None,
    discount: float | None = None,
    dt: float | None = None,
    delay: float | None = None,
    control_indices: Any = None,
    operating_point: Any = None,
    params: Any = None,
) -> Array:
    """Return the cost matrix of a stabilizing gain: the cost from x is x'Px.

    It solves the Lyapunov equation of the closed loop with slycot in balanced
    units, and refines the solution.

    Parameters
    ----------
    *args
        ``(sys, K, Q, R[, N])`` or ``(A, B, K, Q, R[, N])``. Logs and nonlinear
        systems stand for their identified or linearized model.
    K : array_like, optional
        The gain, if it is not given by position. With `delay`, it has columns
        for the inputs in transit, as from `lqr_gpi`.
    N, integral_action, discount, dt, delay : optional
        As for `lqr_gpi`.
    control_indices, operating_point, params : optional
        As for `lqr_gpi`.

    Returns
    -------
    ndarray
        The cost matrix.

    Raises
    ------
    ValueError
        If the cost is infinite, because the gain does not stabilize.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.policy_cost(0, 1, 1, 1, K=2)
    array([[1.25]])
    """
    if K is None:
        args, K = extract_gain_argument(args)
    keywords = integral_action, discount, dt, delay, control_indices
    model, specification = create_model_setup(
        *split_call(args, N), *keywords, operating_point, params
    )
    K = specification.validate_gain(K, "K")
    P = compute_cost_matrix(create_design(model, specification), K)
    if P is None:
        raise UnsolvableProblemError(
            "K does not stabilize the plant, so its cost is infinite. Check its sign: "
            "the law is u = -Kx.",
            reason=FailureReason.UNSTABLE_SOLUTION,
        )
    return P


def solve_specification(model: Model, specification: Specification) -> Solution:
    """Return the optimum of a design on a model."""
    return solve_optimum(create_design(model, specification), specification.gain_labels)
