"""Many LQR problems of one size, stacked on leading axes that broadcast."""

import math
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import (
    EPS,
    Array,
    get_diagonals,
    replace_zero_scales,
    symmetrize_matrix,
)
from . import validation
from .cost import Cost
from .discrete import DiscreteProblem
from .model import MAX_ENTRY
from .problem import Problem
from .sampled import discretize_zoh, integrate_held_cost

# The results of a batch, K, P and E, then take at most 8 GB.
MAX_RESULT_ENTRIES = 10**9


@dataclass(frozen=True, eq=False)
class ProblemStack:
    """A, B, Q, R and N as views with the common leading shape."""

    matrices: tuple[Array, ...]
    shape: tuple[int, ...]

    @classmethod
    def from_arguments(cls, A: Any, B: Any, Q: Any, R: Any, N: Any) -> ProblemStack:
        """Check the shapes, and the values of the weights that all plants share."""
        A, B = _convert_stack(A, "A"), _convert_stack(B, "B")
        if A.ndim < 2 or not A.shape[-1] == A.shape[-2] > 0:
            raise ct.ControlDimension(f"A must have shape (..., n, n), not {A.shape}.")
        n = A.shape[-1]
        B = validation.validate_matrix(B, "B", n, None) if B.ndim < 3 else B
        m = B.shape[-1]
        weights = [
            _convert_stack(X, name)
            for X, name in ((Q, "Q"), (R, "R"), (0 if N is None else N, "N"))
        ]
        is_shared = [X.ndim < 3 for X in weights]
        Q, R, N = (
            X if shared else neutral
            for X, shared, neutral in zip(weights, is_shared, (1, 1, 0), strict=True)
        )
        cost = Cost.from_arguments(Q, R, N if all(is_shared) else None, None, n, m)
        shared_weights = cost.Q, cost.R, validation.validate_matrix(N, "N", n, m)
        matrices = [A, B] + [
            valid if X.ndim < 3 else X
            for X, valid in zip(weights, shared_weights, strict=True)
        ]
        expected_shapes = (n, n), (n, m), (n, n), (m, m), (n, m)
        for name, X, expected in zip("ABQRN", matrices, expected_shapes, strict=True):
            if X.shape[-2:] != expected:
                raise ct.ControlDimension(
                    f"{name} must have shape (..., {expected[0]}, {expected[1]}) to "
                    f"match A and B, but has shape {X.shape}."
                )
        try:
            shape = np.broadcast_shapes(*(X.shape[:-2] for X in matrices))
        except ValueError:
            shapes = ", ".join(str(X.shape[:-2]) for X in matrices)
            raise ct.ControlDimension(
                f"The leading axes of A, B, Q, R and N do not broadcast: {shapes}."
            ) from None
        entry_count = math.prod(shape) * n * (n + m + 2)
        validation.check_size_limit(
            entry_count, MAX_RESULT_ENTRIES, "entries of K, P and E", "Split the batch."
        )
        views = (np.broadcast_to(X, (1, *shape, *X.shape[-2:])) for X in matrices)
        return cls(tuple(views), shape)

    def get_members(self, flat_indices: Array | int) -> list[Array]:
        """Return A, B, Q, R and N of some plants, counted in C order."""
        indices = np.unravel_index(flat_indices, (1, *self.shape))
        return [X[indices] for X in self.matrices]


def find_valid_members(A: Array, B: Array, Q: Array, R: Array, N: Array) -> Array:
    """Mark the clearly valid problems. The others need their own validation."""
    W = Cost(Q, R, N).joint_weight
    entries = np.concatenate([X.reshape(len(A), -1) for X in (A, B, W)], axis=1)
    is_valid = (np.abs(entries) < MAX_ENTRY).all(axis=1)
    root = np.sqrt(replace_zero_scales(get_diagonals(W)))
    W = np.where(is_valid[:, None, None], W / root[:, :, None] / root[:, None, :], 0)
    n, slack = A.shape[-1], 100 * EPS * W.shape[-1]
    is_valid &= (np.abs(W - W.mT) <= slack).all(axis=(1, 2))
    is_valid &= (get_diagonals(R) > 0).all(axis=1) & (
        (get_diagonals(W) > 0) | ~W.any(axis=2)
    ).all(axis=1)
    # A diagonally dominant weight is definite, by Gershgorin's theorem.
    unsure = np.flatnonzero(is_valid & (np.abs(W).sum(axis=2) > 2 - 1e-6).any(axis=1))
    is_valid[unsure] = (np.linalg.eigvalsh(W[unsure])[:, 0] > -slack) & (
        np.linalg.eigvalsh(W[unsure, n:, n:])[:, 0] > slack
    )
    return is_valid


def create_stacked_problem(matrices: list[Array], dt: float) -> tuple[Array, Problem]:
    """Return A and the problem; dt=True is a discrete plant, and a period is a hold."""
    A, B, Q, R, N = matrices
    cost, n = Cost(symmetrize_matrix(Q), symmetrize_matrix(R), N), A.shape[-1]
    if not dt:
        return A, Problem(B, cost)
    if dt is True:
        D = A - np.eye(n)
    else:
        cost = Cost.from_joint_weight(integrate_held_cost(A, B, cost, dt), n, 0.0)
        D, B = discretize_zoh(A, B, dt)
    return D, DiscreteProblem(B, cost, D)


def _convert_stack(value: Any, name: str) -> Array:
    """Return real numbers. A value that is not finite fails only its own plant."""
    if isinstance(value, list | tuple) and value and np.ndim(value[0]) > 1:
        shapes = {np.shape(member) for member in value}
        if len(shapes) > 1:
            raise ct.ControlDimension(
                f"Every {name} must have one shape, but there are {sorted(shapes)}."
            )
    return validation.convert_real_array(value, name, copy=None)
