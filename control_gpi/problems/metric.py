"""The size of a change of P and K, and the typical size of P."""

import numpy as np

from ..linalg.arrays import TINY, Array, compute_frobenius_norm
from .problem import Problem


class RelativeChangeMetric:
    """Measures a change of P and K relatively, even where the optimum is zero."""

    def __init__(self, problem: Problem, scale: Array, typical_P: Array) -> None:
        self._problem = problem
        self._column_weights = scale.max() / scale[None]
        self._min_value = 1e-30 * compute_frobenius_norm(typical_P) + TINY

    def __call__(self, P_change: Array, K_change: Array, P: Array, K: Array) -> float:
        norm = compute_frobenius_norm
        value, weights = max(norm(P), self._min_value), self._column_weights
        min_gain = self._problem.estimate_gain_resolution(value) + TINY
        # The gain is judged in the user's units as well as in the balanced ones.
        return max(
            norm(P_change) / value,
            norm(K_change) / max(norm(K), min_gain),
            norm(K_change * weights) / max(norm(K * weights), min_gain),
        )


def create_default_value_matrix(problem: Problem, plant_norm: float) -> Array:
    """Return a small P₀ ≻ 0. From P₀ = 0, undetectable unstable modes stay unstable."""
    g, q = problem.max_input_weight, max(float(problem.cost.Q.diagonal().max()), 0.0)
    return compute_default_value_level(g, q, plant_norm) * np.eye(len(problem.B))


def compute_default_value_level(
    g: Array | float, q: Array | float, plant_norm: Array | float
) -> Array | float:
    """Return the diagonal of P₀ from the largest diagonal entries of G and Q."""
    # Adding a comparison with zero replaces a zero by 1, for scalars and for stacks.
    rate = plant_norm + (g * q) ** 0.5
    rate = rate + (rate == 0)
    return 0.5 * (q / rate + (q == 0) * 1e-2 * rate / (g + (g == 0)))
