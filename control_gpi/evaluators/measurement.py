"""What every measured window needs: a length, and a quadrature rule."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..solver.window import StateTransition

# The first search starts this short and grows, so no fast mode can alias.
INITIAL_WINDOW_LENGTH = 1e-9
_MAX_WINDOW_LENGTH = 1e9
_MAX_SEARCH_STEPS = 40
_TARGET_INCREMENT = 0.4


def select_window_length(
    measure_transition: Callable[[float], StateTransition], T: float, max_length: float
) -> StateTransition:
    """Adjust T until ‖D‖ is near _TARGET_INCREMENT, and return that transition."""
    max_length, target = min(max_length, _MAX_WINDOW_LENGTH), _TARGET_INCREMENT
    for _ in range(_MAX_SEARCH_STEPS):
        transition = measure_transition(T)
        if not np.isfinite(transition.D).all():
            T /= 100
            continue
        # The Perron root is the norm of D in the best units.
        norm = float(np.abs(np.linalg.eigvals(np.abs(transition.D))).max())
        is_at_bound = transition.T > 1.01 * T if norm > target else max_length <= T
        if is_at_bound or target / 3 <= norm <= 2 * target:
            return transition
        factor = target / max(norm, target / 1e4) if norm < 1 else 0.2 / norm**0.1
        T = min(transition.T * factor, max_length)
    raise LearningError(
        "No window length gives a moderate, finite change of the state. Check that the "
        "plant returns finite states, starts from x0, and has little sensor noise.",
        reason=FailureReason.INACCURATE_WINDOWS,
    )


@cache
def get_clenshaw_curtis_rule(interval_count: int) -> tuple[Array, Array, Array]:
    """Return nodes on [0, 1], their weights, and weights that estimate the error.

    Clenshaw and Curtis, Numer. Math. 2 (1960). The error is the difference from the
    rule on every second node.
    """
    nodes = (1 - np.cos(np.linspace(0, np.pi, interval_count + 1))) / 2
    weights = _compute_weights(interval_count)
    error_weights = weights.copy()
    error_weights[::2] -= _compute_weights(interval_count // 2)
    return nodes, weights, error_weights


def _compute_weights(interval_count: int) -> Array:
    degrees = np.arange(0, interval_count + 1, 2)
    moments = 2 / (1 - degrees**2)
    moments[[0, -1]] /= 2
    angles = np.linspace(0, np.pi, interval_count + 1)
    weights = np.cos(np.outer(angles, degrees)) @ moments / interval_count
    weights[[0, -1]] /= 2
    return weights
