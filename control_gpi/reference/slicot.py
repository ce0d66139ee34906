"""The binding to slycot. No other module imports it, and no learner calls it."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import slycot
from slycot.exceptions import SlycotError, SlycotResultWarning

from ..linalg.arrays import Array, symmetrize_matrix
from ..problems.discrete import DiscreteProblem
from ..problems.problem import Problem


def generate_riccati_candidates(A: Array, problem: Problem) -> Iterator[Array]:
    """Yield solutions of the Riccati equation: the fast one, then more robust ones.

    They use Laub's Schur method (sb02md), and Van Dooren's extended pencil (sb02od).
    """
    n, m = problem.B.shape
    if isinstance(problem, DiscreteProblem):
        # The bilinear transform separates the poles that fast sampling puts near 1.
        # It fails if F has the eigenvalue −1, which the pencil can handle.
        with contextlib.suppress(np.linalg.LinAlgError):
            yield from generate_riccati_candidates(*problem.convert_to_continuous())
        F, cost = np.eye(n) + problem.discounted_D, problem.cost
        arguments = _copy_fortran(F, problem.discounted_B, cost.Q, cost.R, cost.N)
        yield from _try_solver(slycot.sb02od, n, m, *arguments[:4], "D", L=arguments[4])
        return
    A = problem.compute_closed_loop_matrix(A, problem.divide_by_R(problem.cost.N.T))
    B, Q = problem.normalized_B, problem.reduced_Q
    yield from _try_solver(
        slycot.sb02md, n, *_copy_fortran(A, B @ B.T, Q), "C", scal="G"
    )
    yield from _try_solver(slycot.sb02od, n, m, *_copy_fortran(A, B, Q), np.eye(m), "C")


class LyapunovSolver:
    """Solves A'X + XA = −C for many C, from one Schur form (Bartels and Stewart).

    If `is_discrete`, A stands for D = F − I and the equation is F'XF − X = −C. With
    S = (I + D/2)⁻¹, that is the continuous equation in SD and S'CS.
    """

    def __init__(self, A: Array, is_discrete: bool = False) -> None:
        self._transform: Array | None = None
        if is_discrete:
            try:
                self._transform = np.linalg.inv(np.eye(len(A)) + A / 2)
                A = self._transform @ A
            except np.linalg.LinAlgError:
                # F has the eigenvalue −1. A zero matrix is as singular an equation.
                A = np.zeros_like(A)
        (self._schur,), self._basis = _copy_fortran(A), None
        self.poles: Array | None = None
        """The eigenvalues of A or SD, once an equation has been solved."""

    @property
    def is_stable(self) -> bool:
        """Whether an equation has been solved, and the loop appears to be stable."""
        return self.poles is not None and bool(self.poles.real.max() < 0)

    def solve(self, C: Array) -> Array | None:
        """Return X, or None if the equation is singular."""
        if self._transform is not None:
            C = self._transform.T @ C @ self._transform
        is_first = self._basis is None
        try:
            # sb03md57 is documented to warn on a singular equation; 0.7.1 raises.
            with warnings.catch_warnings(action="error", category=SlycotResultWarning):
                self._schur, self._basis, X, scale, *_ = slycot.sb03md57(
                    self._schur,
                    self._basis,
                    *_copy_fortran(-C),
                    fact="N" if is_first else "F",
                )
        except SlycotError, SlycotResultWarning:
            return None
        if is_first:
            self.poles = _extract_schur_poles(self._schur)
        return symmetrize_matrix(X) / scale


def _try_solver(
    solver: Callable[..., Any], *args: Any, **options: Any
) -> Iterator[Array]:
    try:
        P = solver(*args, **options)[0]
    except SlycotError:
        return
    if np.isfinite(P).all():
        yield symmetrize_matrix(P)


def _extract_schur_poles(T: Array) -> Array:
    """Read the eigenvalues off a real Schur form; slycot rounds them to complex64."""
    pairs = np.sqrt(np.abs(T.diagonal(1))) * np.sqrt(np.abs(T.diagonal(-1)))
    return T.diagonal() + 1j * (np.append(pairs, 0) - np.append(0, pairs))


def _copy_fortran(*matrices: Array) -> list[Array]:
    """Copy arguments, because the routines overwrite Fortran-ordered ones."""
    return [np.array(X, order="F") for X in matrices]
