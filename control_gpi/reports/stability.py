"""Lyapunov certificates of stability that hold despite rounding and noise.

No Lyapunov solution is trusted: each is substituted into its equation, and its
residual goes into the test. docs/theory.md has the proofs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from ..linalg.arrays import EPS, Array
from ..reference.slicot import LyapunovSolver
from .enclosures import Enclosure, bound_random_norms


@dataclass(frozen=True, eq=False)
class LyapunovBound:
    """Y with 𝓛(Y) ≈ −diag(weights²), for each loop of a stack."""

    weights: Array
    Y: Array
    inflation: Array
    """For every plant that fits, 𝓛(inflation·Y) ⪯ −diag(weights²); or inf."""


class ClosedLoops:
    """A stack of uncertain loops A_K, which stands for F_K − I in discrete time.

    Their Lyapunov operator is 𝓛(X) = A_K'X + XA_K, plus A_K'XA_K in discrete time.
    """

    def __init__(
        self, closed: Enclosure, is_discrete: bool, norm_weights: Sequence[Array]
    ) -> None:
        """Each of `norm_weights`, of shape (n,), defines a norm ‖X / ww'‖."""
        self.closed, self.is_discrete = closed, is_discrete
        self._solvers = [LyapunovSolver(A, is_discrete) for A in closed.center]
        self.bounds = [self._bound_lyapunov_matrix(w) for w in norm_weights]
        self.is_stable = np.array([solver.is_stable for solver in self._solvers])

    def solve_lyapunov(self, weights: Array) -> Array:
        """Solve 𝓛(X) = −weights for each stable loop. X is zero for the others."""
        solutions = np.zeros_like(self.closed.center)
        weights = np.broadcast_to(weights, solutions.shape)
        for i, solver in enumerate(self._solvers):
            if solver.poles is None or solver.is_stable:
                X = solver.solve(weights[i])
                solutions[i] = X if X is not None and solver.is_stable else 0
        return solutions

    def apply_operator(self, X: Array, index: slice = slice(None)) -> Enclosure:
        """Return 𝓛(X) for the loops at `index`, where X is symmetric."""
        closed = self.closed[index]
        half = X @ closed
        if self.is_discrete:
            half += closed.mT @ half * 0.5
        return half + half.mT

    def certify_stability(self, P: Array | None = None) -> Array:
        """Tell for each loop whether a Y, or else P, is a Lyapunov matrix."""
        is_certified = np.any([bound.inflation < np.inf for bound in self.bounds], 0)
        candidates = [bound.Y for bound in self.bounds] + ([] if P is None else [P])
        for i in np.flatnonzero(self.is_stable & ~is_certified):
            index = slice(i, i + 1)
            is_certified[i] = any(
                self._is_lyapunov_matrix(X[index], index) for X in candidates
            )
        return is_certified

    def _bound_lyapunov_matrix(self, weights: Array) -> LyapunovBound:
        Y = self.solve_lyapunov(np.diag(weights**2))
        scaled = self.apply_operator(Y) * (1 / np.outer(weights, weights))
        residual = (scaled + np.eye(len(weights))).bound_residual_norms()
        is_valid = check_definiteness(Y, residual < 1)
        return LyapunovBound(weights, Y, np.where(is_valid, 1 / (1 - residual), np.inf))

    def _is_lyapunov_matrix(self, X: Array, index: slice) -> bool:
        """Test X ≻ 0 and 𝓛(X) ≺ 0, with the errors measured against 𝓛(X) itself."""
        rate = self.apply_operator(X, index)
        if not (rate.center[0].diagonal() < 0).all():
            return False
        root = np.sqrt(-rate.center[0].diagonal())
        # Gershgorin's theorem bounds the errors by a diagonal matrix.
        decay = -rate.center - np.diag(root * (rate.radius[0] @ (1 / root)))
        if not check_definiteness(np.vstack([decay, X])).all():
            return False
        inverse_factor = np.linalg.inv(np.linalg.cholesky(decay))
        terms = inverse_factor @ rate.terms @ inverse_factor.mT
        return bool(bound_random_norms(terms) < 1)


def check_definiteness(X: Array, is_required: Array | bool = True) -> Array:
    """Tell which matrices of a stack are positive definite by more than rounding.

    A Cholesky factorization that succeeds after this shift of the diagonal proves it
    (Rump, "Verification of positive definiteness", BIT 46, 2006).
    """
    n = X.shape[-1]
    shifted = X * (1 - n * (n + 2) * EPS * np.eye(n))
    is_definite = np.isfinite(X).all(axis=(-2, -1)) & is_required
    for i in np.flatnonzero(is_definite):
        is_definite[i] = not dpotrf(shifted[i].T, overwrite_a=True, clean=False)[1]
    return is_definite
