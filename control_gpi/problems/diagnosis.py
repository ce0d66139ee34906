"""Why a problem has no stabilizing solution, by Popov–Belevitch–Hautus (PBH) tests.

Hautus, "Controllability and observability conditions of linear autonomous systems",
Indag. Math. 31 (1969).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..errors import FailureReason, UnsolvableProblemError
from ..linalg.arrays import EPS, Array, compute_frobenius_norm, replace_zero_scales
from .problem import Problem
from .sampled import discretize_zoh

# For a run that may yet succeed, only a defect at rounding level counts.
STRICT_RANK_TOLERANCE = 32 * EPS
# For a run that has failed, a near defect is the likely cause.
LOOSE_RANK_TOLERANCE = 1e-7
_MAX_CANDIDATES = 6
_MAX_LISTED_STATES = 6


@dataclass(frozen=True, eq=False)
class _Defect:
    """An eigenvalue at which [A − λI; C] loses rank."""

    eigenvalue: complex
    participation: Array
    """The magnitude of each state in the null space."""
    multiplicity: int
    """The geometric multiplicity of the eigenvalue."""


def check_solvability(
    A: Array, problem: Problem, labels: Sequence[str], tolerance: float
) -> None:
    """Raise if a mode rules out a stabilizing solution. Use balanced units."""
    if not np.isfinite(A).all():
        return
    A = problem.compute_closed_loop_matrix(A, problem.divide_by_R(problem.cost.N.T))
    norm, m = compute_frobenius_norm(A) or 1.0, problem.B.shape[1]

    def describe_mode(defect: _Defect) -> str:
        if problem.is_discrete:
            pole = (1 + defect.eigenvalue) * math.exp(problem.cost.discount / 2)
            location = f"z = {format_pole(pole, 1.0)}"
        else:
            pole = defect.eigenvalue + problem.cost.discount / 2
            location = f"s = {format_pole(pole, norm)}"
        order = np.argsort(-defect.participation)[:_MAX_LISTED_STATES]
        order = order[defect.participation[order] > 0.1 * defect.participation.max()]
        names = ", ".join(f"'{labels[i]}'" for i in sorted(order))
        return f"mode at {location}, in the state{'s' * (len(order) > 1)} {names}"

    if defect := _find_pbh_defect(
        A.T, problem.normalized_B.T, problem, tolerance, False
    ):
        counts = (
            f" It has {defect.multiplicity} independent modes there, integrators "
            f"included, which need {defect.multiplicity} inputs; it has {m}."
        )
        raise UnsolvableProblemError(
            f"The plant is not stabilizable: no input reaches its "
            f"{describe_mode(defect)}.{counts * (defect.multiplicity > m)} Check B and "
            "any integral_action, add an actuator, or remove that mode from the model.",
            reason=FailureReason.NOT_STABILIZABLE,
        )
    if defect := _find_pbh_defect(A, problem.reduced_Q, problem, tolerance, True):
        raise UnsolvableProblemError(
            "There is no stabilizing solution: Q does not detect the undamped "
            f"{describe_mode(defect)}, so the optimum leaves it undamped. Give it some "
            "weight in Q.",
            reason=FailureReason.NOT_DETECTABLE,
        )


def check_sample_period(A: Array, B: Array, dt: float) -> None:
    """Raise if holding the input for dt makes an undamped oscillation unreachable.

    That needs two poles that differ by a multiple of 2πj/dt (Kalman, Ho and
    Narendra, "Controllability of linear dynamical systems", 1963).
    """
    if np.abs(A).sum(axis=1).max() * dt < 3:
        return
    A, (scale, _) = scipy.linalg.matrix_balance(A, permute=False, separate=True)
    poles = np.linalg.eigvals(A)
    poles = poles[poles.real * dt > -LOOSE_RANK_TOLERANCE]
    turns = (poles[:, None] - poles) * dt / (2j * np.pi)
    multiples = np.round(turns.real)
    is_aliased = (multiples > 0) & (np.abs(turns - multiples) < LOOSE_RANK_TOLERANCE)
    for pole in poles[is_aliased.any(axis=1)][:_MAX_CANDIDATES]:
        columns = B / scale[:, None]
        columns /= replace_zero_scales(np.linalg.norm(columns, axis=0)) * dt
        D, G = discretize_zoh(A, columns, dt)
        pencil = np.hstack([D - np.expm1(pole * dt) * np.eye(len(A)), G])
        values = np.linalg.svd(pencil, compute_uv=False)
        if values[-1] < LOOSE_RANK_TOLERANCE * max(values[0], 1):
            raise UnsolvableProblemError(
                f"With the input held for the sample period dt={dt:g}, the oscillating "
                f"mode at s = {format_pole(pole, abs(pole))} is unreachable, so the "
                f"plant is not stabilizable. Use a dt below {np.pi / abs(pole):.4g}.",
                reason=FailureReason.NOT_STABILIZABLE,
            )


def diagnose_instability(
    eigenvalues: Array, problem: Problem
) -> UnsolvableProblemError | None:
    """Return the error for eigenvalues of the undiscounted A − BK, if unstable."""
    rates = problem.compute_growth_rates(eigenvalues)
    if rates.max() < 0:
        return None
    pole = problem.convert_to_poles(eigenvalues)[rates.argmax()]
    finding = (
        f"leaves a pole at {'z' if problem.is_discrete else 's'} = {format_pole(pole)}"
    )
    if rates.max() < problem.discount_margin:
        return UnsolvableProblemError(
            f"The optimum with this discount does not stabilize the real plant: it "
            f"{finding}. Use a smaller discount, or a larger Q.",
            reason=FailureReason.UNSTABLE_DISCOUNTED_OPTIMUM,
        )
    return UnsolvableProblemError(
        f"No stabilizing solution was found: the gain {finding}. The plant is barely "
        "stabilizable, or Q barely detects an undamped mode. Check B, and weight every "
        "state in Q.",
        reason=FailureReason.UNSTABLE_SOLUTION,
    )


def is_nearly_marginal(
    eigenvalues: Array, problem: Problem, norm: Array | float, rtol: float
) -> Array:
    """Tell whether an error of size rtol could be all that damps a discounted pole."""
    norm = np.maximum(norm, np.abs(eigenvalues).max(axis=-1))
    rate = problem.compute_growth_rates(eigenvalues).max(axis=-1)
    return rate - problem.discount_margin > -max(1e-6, 100 * rtol) * norm


def format_pole(pole: complex, scale: float = 0.0) -> str:
    """Format a pole or its conjugate pair. Parts negligible against `scale` are 0."""
    real, imaginary = (
        part if abs(part) > 1e-7 * scale else 0.0 for part in (pole.real, pole.imag)
    )
    return f"{real:.4g} ± {abs(imaginary):.4g}j" if imaginary else f"{real:.4g}"


def _find_pbh_defect(
    A: Array, C: Array, problem: Problem, tolerance: float, on_boundary: bool
) -> _Defect | None:
    """Find an eigenvalue of A, on or past the stability boundary, unobservable by C."""
    norm, identity = compute_frobenius_norm(A) or 1.0, np.eye(len(A))
    A, C = A / norm, C / (compute_frobenius_norm(C) or 1.0)
    values, vectors = np.linalg.eig(A)
    gaps = np.abs(values[:, None] - values) + identity
    # An observable eigenvector clears its mode, unless the eigenvalue is repeated.
    evidence = np.minimum(np.linalg.norm(C @ vectors, axis=0), gaps.min(axis=0))
    rates = problem.compute_growth_rates(values * norm) / norm
    margin = np.abs(rates) if on_boundary else -rates
    is_candidate = (margin < 1e-4) & (values.imag >= 0) & (evidence < 1e-3)
    is_candidate &= margin * norm < 0.25 if problem.is_discrete else True
    ranking = np.argsort((evidence + np.maximum(margin, 0))[is_candidate])
    chosen = np.flatnonzero(is_candidate)[ranking[:_MAX_CANDIDATES]]
    if not len(chosen):
        return None
    values, rates = values[chosen], rates[chosen]
    if problem.is_discrete:
        projected = np.expm1(1j * np.angle(1 + values * norm)) / norm
    else:
        projected = 1j * values.imag
    # Rounding scatters a repeated zero eigenvalue far more than the tolerance.
    for point in *np.where(on_boundary | (rates < 0), projected, values), 0:
        pencil = np.vstack([A - point * identity, C])
        if np.linalg.svd(pencil, compute_uv=False)[-1] <= tolerance:
            _, singular_values, rows = np.linalg.svd(pencil, full_matrices=False)
            null_space = rows[
                singular_values <= 2 * max(tolerance, singular_values[-1])
            ]
            rank = np.linalg.matrix_rank(pencil[: len(A)], tol=tolerance)
            participation = np.linalg.norm(null_space, axis=0)
            return _Defect(complex(point) * norm, participation, len(A) - int(rank))
    return None
