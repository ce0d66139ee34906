"""The paper's Theorem 2 for each iterate: Φ, the bounds C, D and E, and their tests."""

import math
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array, compute_frobenius_norm, set_read_only
from .phi import compute_phi

# Φ changes by about ‖ΔA‖‖Y‖, relatively. Below this, the last value is reused.
_MAX_LOOP_CHANGE = 1e-8
_MAX_PHI = 1e150


@dataclass(frozen=True, eq=False)
class TheoremPremises:
    """A continuous-time run in the user's units. The last four are per iterate."""

    A: Array
    """The system matrix, minus half the discount."""
    B: Array
    g: float
    """‖BR⁻¹B'‖."""
    K: Array
    is_greedy: Array
    lyapunov_norm: Array
    step_error: Array
    """How far the next residual can be from that of an exact step."""


@dataclass(frozen=True, eq=False)
class TheoremBounds:
    """An entry for each iterate. BoundReport describes the fields."""

    Phi: Array
    C: Array
    D: Array
    E: Array
    keeps_stability: Array
    lowers_residual: Array
    squares_residual: Array


def evaluate_theorem(
    premises: TheoremPremises | None, horizon: Array, r: Array
) -> TheoremBounds:
    """Return the bounds for the residuals r. Without premises, none applies."""
    if premises is None:
        unknown = set_read_only(np.full(len(r), np.nan))
        never = set_read_only(np.zeros(len(r), bool))
        return TheoremBounds(unknown, unknown, unknown, unknown, never, never, never)
    g, y, slack = premises.g, premises.lyapunov_norm, premises.step_error
    with np.errstate(all="ignore"):
        Phi, decay = _integrate_loops(premises, np.where(np.isnan(r), np.nan, horizon))
        is_applicable = premises.is_greedy & (Phi < _MAX_PHI) & (g > 0)
        quadratic = np.where(is_applicable, g * Phi**2, np.nan)
        C = np.where(is_applicable & (y < np.inf), 1 / (2 * g * y * Phi), np.nan)
        E = np.where(quadratic < 1, decay / (1 - quadratic), np.nan)
        next_residual = (decay + quadratic * r) * r + slack
        tests = r + slack <= C, next_residual < r, (r > E) & (next_residual < r * r)
        columns = Phi, C, (1 - decay) / quadratic, E, *tests
    return TheoremBounds(*map(set_read_only, columns))


def _integrate_loops(premises: TheoremPremises, horizons: Array) -> Array:
    """Return Φ and ‖exp(Aᵢγ)‖² for each iterate, as (2, count)."""
    values = np.full((len(horizons), 2), np.nan)
    last_index, last_closed = -1, premises.A
    for i, (horizon, y) in enumerate(
        zip(horizons, premises.lyapunov_norm, strict=True)
    ):
        if math.isnan(horizon) or horizon == y == math.inf:
            continue
        closed = premises.A - premises.B @ premises.K[i]
        is_unchanged = (
            last_index >= 0
            and horizon == horizons[last_index]
            and compute_frobenius_norm(closed - last_closed) * y < _MAX_LOOP_CHANGE
        )
        if is_unchanged:
            values[i] = values[last_index]
            continue
        values[i] = compute_phi(closed, horizon, y if horizon == math.inf else 0.0)
        last_index, last_closed = i, closed
    return values.T
