"""The stationary cost of an output-feedback loop under white noise."""

import math

import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from ..linalg.lyapunov import solve_lyapunov_batch, solve_stein_batch
from .compensator import connect_loop
from .controller import LinearController
from .output_feedback import DesignPlant, NoiseCovariances
from .output_specification import OutputSpecification


def compute_stationary_cost(
    plant: DesignPlant,
    specification: OutputSpecification,
    law: LinearController,
    noise: NoiseCovariances,
) -> tuple[float, float]:
    """Return the mean of y'Qy + u'Ru, and N times the variance of its N-sample mean.

    For an identified plant, y is the measured signal, since a log cannot tell all of
    its noise from motion. For a given plant, y is free of sensor noise. The variance,
    2Σ tr(WΓ(τ)WΓ(τ)') over the autocovariances Γ of [y; u], is 0 in continuous time.
    Both are inf for an unstable loop.
    """
    model, p = plant.model, len(specification.Q)
    to_state = np.eye(len(model.A))[:, plant.estimated_indices]
    loop = connect_loop(model, law, to_state, np.zeros((p, to_state.shape[1])))
    A, (scale, _) = scipy.linalg.matrix_balance(loop.A, permute=False, separate=True)
    B, C, D = loop.B[:, p:] / scale[:, None], loop.C * scale, loop.D[:, p:].copy()
    if model.is_estimated:
        D[:p, -p:] += np.eye(p)
    W = scipy.linalg.block_diag(specification.Q, specification.R)

    def solve_gramian(A: Array, weight: Array) -> Array | None:
        if model.dt:
            return solve_stein_batch(A - np.eye(len(A)), weight)
        return solve_lyapunov_batch(A, weight)

    if (X := solve_gramian(A.T, B @ noise.joint @ B.T)) is None:
        return math.inf, math.inf
    weighted = W @ (C @ X @ C.T + D @ noise.joint @ D.T)
    if not model.dt:
        return float(weighted.trace()), 0.0
    G, value = A @ X @ C.T + B @ noise.joint @ D.T, solve_gramian(A, C.T @ W @ C)
    assert value is not None
    variance = 2 * (weighted @ weighted).trace() + 4 * (W @ G.T @ value @ G).trace()
    return float(weighted.trace()), float(variance)
