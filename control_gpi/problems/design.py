"""A plant and a specification as one standard LQR problem.

Sampling and delay follow Åström and Wittenmark, "Computer-Controlled Systems",
3rd edition, sections 2.3 and 11.1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array, symmetrize_matrix
from .cost import Cost
from .diagnosis import check_sample_period
from .discrete import DiscreteProblem
from .model import MAX_ENTRY, Model
from .problem import Problem
from .sampled import discretize_zoh, integrate_held_cost
from .specification import Specification

# Maps a duration h to ([D G], W). With u and the integrators held for h, the state
# s = [x; integrators] moves by Ds + Gu at the cost [s; u]'W[s; u].
type HeldWindowFunction = Callable[[float], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Design:
    """The problem in the states [x, integrators, inputs in transit]."""

    A: Array
    """The system matrix; for a DiscreteProblem, F − I."""
    problem: Problem
    value_offset: Array | float = 0.0
    """The cost that accrues before the next input acts. The user's P includes it."""


def create_design(model: Model, specification: Specification) -> Design:
    """Return the problem that a model poses, with its windows in closed form."""
    cost, C = specification.cost, specification.integrator_matrix
    if not specification.dt:
        augmented = model.append_integrators(C)
        return Design(augmented.A, Problem(augmented.B, cost))
    held = model.append_integrators(None if C is None else 0 * C)

    def compute_window(h: float) -> tuple[Array, Array]:
        if model.dt:
            return np.hstack([held.A - np.eye(len(held.A)), held.B]), cost.joint_weight
        maps = np.hstack(discretize_zoh(held.A, held.B, h))
        return maps, integrate_held_cost(held.A, held.B, cost, h)

    return create_digital_design(compute_window, specification)


def create_checked_design(model: Model, specification: Specification) -> Design:
    """Return the design, or raise if sampling alone makes it unsolvable."""
    design = create_design(model, specification)
    if specification.is_sampled:
        check_sample_period(model.A, model.B, specification.dt)
    return design


def create_digital_design(
    get_window: HeldWindowFunction, specification: Specification
) -> Design:
    """Assemble one sample period from held-input windows of the plant."""
    (n, m), C = specification.cost.N.shape, specification.integrator_matrix
    whole_delay, _ = specification.delay_samples
    discount = specification.cost.discount * specification.dt
    state_count = n + specification.transit_count * m
    with np.errstate(all="ignore"):
        maps, W = _join_windows(get_window, specification)
        # Each input in transit is replaced by the next newer one.
        rows = np.eye(state_count, state_count + m, m)
        rows -= np.eye(state_count, state_count + m)
        rows[:n] = np.pad(maps, ((0, 0), (0, whole_delay * m)))
        if C is not None:
            rows[n - len(C) : n, : n - len(C)] = specification.integrator_step * C
        W, offset = _advance_cost(rows, W, whole_delay, math.exp(-discount))
    if not max(np.abs(rows).max(), np.abs(W).max()) < MAX_ENTRY**2:
        raise ValueError(
            f"The plant's state overflows within dt={specification.dt:g} and "
            f"delay={specification.delay:g}. Shorten them, or check their unit."
        )
    D, B = rows[:, :state_count].copy(), rows[:, state_count:].copy()
    cost = Cost.from_joint_weight(symmetrize_matrix(W), state_count, discount)
    return Design(D, DiscreteProblem(B, cost, D), offset)


def _join_windows(
    get_window: HeldWindowFunction, specification: Specification
) -> tuple[Array, Array]:
    """Return one period as a window in [s; u], or in [s; previous u; u].

    A delay of a fraction of dt splits the period: the previous input acts first.
    """
    dt, (_, fraction) = float(specification.dt), specification.delay_samples
    if not fraction:
        return get_window(dt)
    n, m = specification.cost.N.shape
    first_maps, first_W = get_window(fraction * dt)
    second_maps, second_W = get_window((1 - fraction) * dt)
    first_maps = np.pad(first_maps, ((0, 0), (0, m)))
    to_second = np.delete(np.eye(n + 2 * m), np.s_[n : n + m], axis=0)
    to_second[:n] += first_maps
    weight = math.exp(-specification.cost.discount * fraction * dt)
    W = np.pad(first_W, (0, m)) + weight * to_second.T @ second_W @ to_second
    return first_maps + second_maps @ to_second, W


def _advance_cost(
    rows: Array, W: Array, sample_count: int, weight: float
) -> tuple[Array, Array | float]:
    """Charge each input, when it is commanded, for the period in which it acts.

    That keeps R positive definite and leaves the optimal gain unchanged. Return the
    new weight, and the cost of the `sample_count` periods before.
    """
    if not sample_count:
        return W, 0.0
    n = len(rows)
    transition = rows + np.eye(*rows.shape)
    prediction, offset = np.eye(len(W), rows.shape[1]), np.zeros((n, n))
    for _ in range(sample_count):
        offset += prediction[:, :n].T @ W @ prediction[:, :n]
        prediction, W = prediction[:, :n] @ transition, weight * W
    return prediction.T @ W @ prediction, symmetrize_matrix(offset)
