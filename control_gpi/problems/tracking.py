"""Set points: the steady state to aim at, and a default weight for the integrators."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..errors import FailureReason, UnsolvableProblemError
from ..linalg.arrays import Array, replace_zero_scales, symmetrize_matrix
from ..linalg.lyapunov import solve_lyapunov_batch, solve_stein_batch
from .output_feedback import DesignPlant
from .output_specification import OutputSpecification
from .problem import Problem
from .scaling import compute_balancing_scale

# In balanced units, a steady gain below this is the rounding error of a zero gain.
_ZERO_GAIN_TOLERANCE = 1e-11
# The integrators' time constant, over the integrated squared error of a unit step.
# That error is θ + τ/2 for a loop with the dead time θ and the lag τ, and an integral
# time of 4θ is the shortest that does not oscillate on a pure delay (e·θ), rounded up.
_INTEGRAL_TIME_RATIO = 4.0


@dataclass(frozen=True, eq=False)
class SteadyState:
    """The equilibrium for the set points y_d, as matrices that multiply y_d."""

    states: Array
    inputs: Array
    outputs: Array


def compute_steady_state(
    plant: DesignPlant, specification: OutputSpecification
) -> SteadyState:
    """Return the equilibrium nearest to y_d.

    It is a lexicographic least-squares solution: first the integrated outputs, then
    the norm of Q, then the outputs without weight, and last the norm of R.
    """
    model, S = plant.model, specification.integrator_matrix
    (n, m), p = model.B.shape, len(specification.Q)
    A = model.A - np.eye(n) * bool(model.dt)
    scale = np.append(
        compute_balancing_scale(A, Problem(model.B, plant.cost)),
        plant.cost.R.diagonal() ** -0.5,
    )
    basis = _find_null_space(np.hstack([A, model.B]) * scale)
    rows = np.hstack([model.outputs.C, model.outputs.D]) * scale
    norms = replace_zero_scales(np.linalg.norm(rows, axis=1))
    gain, inputs = rows @ basis / norms[:, None], (scale[:, None] * basis)[n:]

    weights, vectors = np.linalg.eigh(specification.Q * np.outer(norms, norms))
    is_weighted = weights > _ZERO_GAIN_TOLERANCE * weights.max()
    weighted = (vectors * np.sqrt(np.abs(weights)))[:, is_weighted].T
    tracked = S * norms / np.linalg.norm(S * norms, axis=1, keepdims=True)
    if len(S) and np.linalg.matrix_rank(tracked @ gain, _ZERO_GAIN_TOLERANCE) < len(S):
        raise UnsolvableProblemError(
            f"integral_action cannot remove the steady error: the {len(S)} integrated "
            "output(s) have a singular steady-state gain from the inputs, as a speed "
            "or an acceleration may. Leave such outputs out of integral_action.",
            reason=FailureReason.NOT_STABILIZABLE,
        )
    stages = [(T @ gain, T / norms, T) for T in (tracked, weighted, np.eye(p))]
    effort = np.linalg.cholesky(specification.R).T @ inputs
    stages.append((effort, np.zeros((m, p)), effort))

    solution, free = np.zeros((m, p)), np.eye(m)
    for matrix, target, magnitude in stages:
        left, values, right = np.linalg.svd(matrix @ free)
        rank = np.sum(values > _ZERO_GAIN_TOLERANCE * np.linalg.norm(magnitude))
        residual = left[:, :rank].T @ (target - matrix @ solution)
        solution += free @ (right[:rank].T / values[:rank]) @ residual
        free = free @ right[rank:].T
    point = scale[:, None] * (basis @ solution)
    return SteadyState(point[:n], point[n:], rows @ basis @ solution)


def select_integrator_weight(
    plant: DesignPlant,
    specification: OutputSpecification,
    steady: SteadyState,
    K: Array,
) -> Array:
    """Return Q_z = T⁻¹WT⁻¹, which gives the integrators about the time constants T.

    W is the running cost of a constant tracking error. T is a multiple of the
    integrated squared error of a unit step under K, the gain without integrators. So
    the weight depends on no unit, and slows down for dead time and light damping.
    """
    model, S = plant.model, specification.integrator_matrix
    steps = np.linalg.pinv(S)
    X, U, Y = (each @ steps for each in (steady.states, steady.inputs, steady.outputs))
    closed, errors = model.A - model.B @ K, S @ (model.outputs.C - model.outputs.D @ K)
    squares = errors[:, :, None] * errors[:, None, :]
    if model.dt:
        gramians = solve_stein_batch(closed - np.eye(len(closed)), squares)
    else:
        gramians = solve_lyapunov_batch(closed, squares)
    assert gramians is not None
    times = np.einsum("ki,ikl,li->i", X, gramians, X)
    if model.dt:
        # An integrator acts a sample late, however fast the plant is.
        times = plant.integrator_step * np.maximum(times, 1)
    else:
        # With feedthrough the error can vanish at once; the weight must stay finite.
        times = np.maximum(times, 0.05 / np.abs(np.linalg.eigvals(closed)).max())
    times = _INTEGRAL_TIME_RATIO * times
    offset_cost = Y.T @ specification.Q @ Y + U.T @ specification.R @ U
    return symmetrize_matrix(offset_cost) / np.outer(times, times)


def _find_null_space(rows: Array) -> Array:
    """Return an orthonormal basis for the null space of a wide matrix of full rank."""
    rows = rows / replace_zero_scales(np.linalg.norm(rows, axis=1))[:, None]
    return scipy.linalg.qr(rows.T)[0][:, len(rows) :]
