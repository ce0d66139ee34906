"""The entries of a bound report that each iterate gives by itself, over stacks."""

from dataclasses import dataclass, fields

import numpy as np

from ..linalg.arrays import EPS, Array
from ..problems.discrete import DiscreteProblem
from .balanced import UncertainProblem
from .certificates import bound_distances, compute_q_function
from .enclosures import compute_frobenius_norms, compute_symmetric_norms
from .stability import check_definiteness

# Stacks of about this many entries amortize the calls, and stay in the cache.
_CHUNK_ENTRIES = 20_000
# Products of four such matrices do not overflow.
_MAX_NORM = 1e70
# Relative changes of K and of P below this count as rounding.
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class IterateBounds:
    """An entry for each iterate. BoundReport describes the first six fields."""

    residual: Array
    stable: Array
    certified_stable: Array
    global_condition: Array
    error_bound: Array
    excess_cost_bound: Array
    is_greedy: Array
    lyapunov_norm: Array
    """‖Y‖ of the discounted loop; inf if that is unstable."""
    residual_rounding: Array
    """The residual that rounding alone can cause."""


def analyze_iterates(plant: UncertainProblem, P: Array, K: Array) -> IterateBounds:
    """Analyze stacks of P and K, which are in the user's units."""
    size = max(1, _CHUNK_ENTRIES // (P[0].size * (1 + len(plant.dynamics.terms))))
    with np.errstate(all="ignore"):
        chunks = [
            _analyze_chunk(plant, P[i : i + size], K[i : i + size])
            for i in range(0, len(P), size)
        ]
    return IterateBounds(
        *(
            np.concatenate([getattr(chunk, field.name) for chunk in chunks])
            for field in fields(IterateBounds)
        )
    )


def _analyze_chunk(plant: UncertainProblem, P: Array, K: Array) -> IterateBounds:
    problem, count, scale = plant.problem, len(P), plant.scale
    squares, discount = np.outer(scale, scale), problem.cost.discount
    value_rounding = 4 * EPS * compute_frobenius_norms(P) + plant.offset_error
    P, K = (P - plant.value_offset) * squares, K * scale
    has_gain = compute_frobenius_norms(K) < _MAX_NORM
    has_value = has_gain & (compute_frobenius_norms(P) < _MAX_NORM)
    if isinstance(problem, DiscreteProblem):
        has_value = check_definiteness(problem.compute_input_curvature(P), has_value)
    P[~has_value], K[~has_gain] = 0, 0

    # Where K is not the greedy gain of P, that gain is appended to the stack.
    greedy_K = problem.refine_greedy_gain(K, P, np.zeros_like(P))
    gain_error = compute_frobenius_norms(greedy_K - K)
    is_greedy = gain_error <= _ROUNDING_TOLERANCE * compute_frobenius_norms(K)
    is_greedy |= ~(compute_frobenius_norms(greedy_K) < _MAX_NORM)
    others = np.flatnonzero(~is_greedy)
    applied, greedy = slice(count), np.arange(count)
    greedy[others] = count + np.arange(len(others))
    if len(others):
        gains, values = greedy_K[others], P[others]
        refined = problem.refine_greedy_gain(gains, values, np.zeros_like(values))
        greedy_K = np.vstack([greedy_K, refined])
        P, K = np.vstack([P, values]), np.vstack([K, gains])

    loops = plant.close_loops(K, discount)
    undiscounted = plant.close_loops(K, 0.0) if discount else loops
    q_function = compute_q_function(plant, loops, P, K, greedy_K)
    bounds = bound_distances(plant, loops, q_function)
    below, step = bounds.below[greedy], bounds.newton_step[greedy]
    error = compute_symmetric_norms(step, below < np.inf) + below + value_rounding
    excess = compute_frobenius_norms(bounds.newton_step[applied] - step)
    excess = np.fmin(
        excess + bounds.above[applied] + below, bounds.excess_cost[applied]
    )

    # A residual within its rounding counts as zero only where that cannot move P.
    P, rounding = P[applied], q_function.rounding[greedy]
    riccati, Y = q_function.residual.center[greedy], loops.bounds[-1]
    sensitivity = compute_frobenius_norms(Y.Y[applied] / np.outer(Y.weights, Y.weights))
    effect = compute_frobenius_norms(rounding) * sensitivity
    sign = np.where(effect < _ROUNDING_TOLERANCE * compute_frobenius_norms(P), 1, -1)
    tolerance = (sign[:, None] * rounding.sum(axis=-1))[..., None] * np.eye(len(scale))
    is_greedy &= has_value
    is_monotone = check_definiteness(
        tolerance - riccati, is_greedy & loops.is_stable[applied]
    )
    return IterateBounds(
        residual=np.where(
            has_value, compute_symmetric_norms(riccati / squares), np.nan
        ),
        stable=has_gain & undiscounted.is_stable[applied],
        certified_stable=has_gain
        & undiscounted.certify_stability(np.vstack([P, P[others]]))[applied],
        global_condition=check_definiteness(P, is_monotone),
        error_bound=np.where(has_value & (error < np.inf), error, np.inf),
        excess_cost_bound=np.where(has_value & (excess < np.inf), excess, np.inf),
        is_greedy=is_greedy,
        lyapunov_norm=bounds.lyapunov_norm[applied],
        residual_rounding=compute_frobenius_norms(rounding / squares),
    )
