"""How the error of an estimated model propagates to the gain, to first order."""

import math
from dataclasses import replace

import numpy as np

from ..linalg.arrays import Array
from ..linalg.lyapunov import solve_lyapunov_batch, solve_stein_batch
from .design import Design, create_design
from .model import Model
from .specification import Specification

# The relative perturbation of [A B] in a central difference: about EPS^(1/3).
_DIFFERENCE_STEP = 1e-5


def compute_gain_std(
    model: Model, specification: Specification, K: Array, P: Array
) -> Array:
    """Return the standard error of each entry of K; inf if K does not stabilize."""
    changes = compute_gain_changes(model, specification, K, P)
    if changes is None:
        return np.full(K.shape, math.inf)
    return np.sqrt((changes**2).sum(axis=0))


def compute_gain_changes(
    model: Model, specification: Specification, K: Array, P: Array
) -> Array | None:
    """Return the change of the optimal K along each covariance factor of the model.

    P changes by the solution of the Lyapunov equation of the closed loop, with the
    change of Ric_K(P) as its weight.
    """
    assert model.covariance_factor is not None
    design = create_design(model, specification)
    problem, n, P = design.problem, len(P), P - design.value_offset
    closed = problem.compute_closed_loop_matrix(design.A, K)
    if problem.is_discrete:
        changes = [
            _differentiate_design(model, specification, direction, K, P)
            for direction in model.covariance_factor
        ]
        residuals, gains = np.split(np.array(changes), [n], axis=1)
        P_changes = solve_stein_batch(closed, residuals)
    else:
        factor = model.append_integrators(
            specification.integrator_matrix
        ).covariance_factor
        assert factor is not None
        half = P @ (factor[..., :n] - factor[..., n:] @ K)
        gains = problem.divide_by_R(factor[..., n:].mT @ P)
        P_changes = solve_lyapunov_batch(closed, half + half.mT)
    return (
        None if P_changes is None else gains + problem.compute_gain_change(P, P_changes)
    )


def _differentiate_design(
    model: Model, specification: Specification, direction: Array, K: Array, P: Array
) -> Array:
    """Return the derivative of [Ric_K(P); greedy gain] along a change of [A B]."""
    rows, n = np.hstack([model.A, model.B]), len(model.A)
    if not direction.any():
        return np.zeros((len(P) + len(K), len(P)))
    # Each entry is perturbed by a small share of itself or of its standard error.
    assert model.covariance_factor is not None
    size = np.abs(rows) + np.abs(model.covariance_factor).max(axis=0)
    step = _DIFFERENCE_STEP / (np.abs(direction) / np.where(size > 0, size, 1)).max()

    def evaluate_design(sign: float) -> Array:
        A, B = np.hsplit(rows + sign * step * direction, [n])
        plant = replace(model, A=A, B=B, covariance_factor=None)
        design: Design = create_design(plant, specification)
        problem = design.problem
        closed = problem.compute_closed_loop_matrix(design.A, K)
        residual = problem.compute_lyapunov_residual(closed, K, P)
        return np.vstack([residual, problem.compute_greedy_gain(P)])

    return (evaluate_design(1) - evaluate_design(-1)) / (2 * step)
