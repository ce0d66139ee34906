"""Bounds on the distance to the optimum, in continuous and in discrete time.

With S the Newton step from P, the Riccati solution satisfies
S − tY ⪯ P* − P ⪯ S + μY. docs/theory.md defines μ and t, and has the proof.
"""

from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import EPS, Array
from .balanced import UncertainProblem
from .enclosures import Enclosure, compute_frobenius_norms, compute_symmetric_norms
from .stability import ClosedLoops, check_definiteness

# Compensated products carry about 20 more bits, so this fraction of the rounding stays.
_COMPENSATED_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class QFunction:
    """The blocks of the Bellman residual of P, in x and v = u + Kx, over a stack."""

    residual: Enclosure
    """Ric_K(P), of shape (n, n)."""
    gradient: Enclosure
    """J = H_ux − H_uu·K, of shape (m, n). It is zero for the greedy gain."""
    curvature: Enclosure
    """H_uu, of shape (m, m): R, plus B'PB in discrete time."""
    rounding: Array
    """How much rounding A, B and Q can change each entry of the residual."""


@dataclass(frozen=True, eq=False)
class DistanceBounds:
    """Bounds for each pair (P, K) of a stack, in the user's norm; inf if unknown."""

    newton_step: Array
    """S, in the user's units."""
    above: Array
    """P_K ⪯ P + S + above·I, where P_K is the cost matrix of K."""
    below: Array
    """P* ⪰ P + S − below·I. It is at least `above`."""
    excess_cost: Array
    """P_K ⪯ P* + excess_cost·I, of second order in the error of K."""
    lyapunov_norm: Array
    """The paper's ‖Y‖."""


def compute_q_function(
    plant: UncertainProblem, loops: ClosedLoops, P: Array, K: Array, greedy_K: Array
) -> QFunction:
    """Return the Q-function of each P, about the gains K that close the loops."""
    problem, n = plant.problem, len(plant.A)
    closed_bound = np.abs(plant.A) + np.abs(problem.B) @ np.abs(K)
    half = np.abs(P) @ closed_bound
    if problem.is_discrete:
        half += np.abs(loops.closed.center).mT @ half
    rounding = half + half.mT + np.abs(problem.cost.Q)
    rounding = 4 * EPS * (rounding + problem.cost.discount * np.abs(P))

    gradient, curvature = _compute_input_blocks(plant, loops, P)
    weight = plant.weight[..., :n] + plant.weight[..., n:] @ -K
    gradient += weight[:, n:]
    curvature = (curvature * problem.is_discrete) + plant.weight[:, n:, n:]
    if not plant.is_exact:
        residual = loops.apply_operator(P) + weight[:, :n] + -K.mT @ weight[:, n:]
        return QFunction(residual, gradient, curvature, rounding)
    center = problem.compute_compensated_residual(plant.A, K, P)
    radius = _COMPENSATED_ROUNDING * rounding + EPS * np.abs(center)
    residual = Enclosure(center, radius, np.zeros((0, *P.shape)))
    refined = curvature @ (greedy_K - K)
    radius = refined.radius + _COMPENSATED_ROUNDING * gradient.radius
    radius += EPS * np.abs(curvature.center) @ np.abs(greedy_K)
    gradient = Enclosure(refined.center, radius, refined.terms)
    return QFunction(residual, gradient, curvature, rounding)


def bound_distances(
    plant: UncertainProblem, loops: ClosedLoops, q_function: QFunction
) -> DistanceBounds:
    """Bound the optimum from both sides in each norm, and keep the best bounds."""
    is_discrete, squares = loops.is_discrete, np.outer(plant.scale, plant.scale)
    step = loops.solve_lyapunov(q_function.residual.center)
    residual = q_function.residual + loops.apply_operator(step)
    gradient, curvature = _compute_input_blocks(plant, loops, step)
    curvature = q_function.curvature + curvature * is_discrete

    # The inputs are scaled to unit curvature.
    identity = np.eye(len(plant.problem.cost.R))
    is_convex = check_definiteness(curvature.center)
    factor = np.where(is_convex[:, None, None], curvature.center, identity)
    normalizer = np.linalg.inv(np.linalg.cholesky(factor))
    gradient = normalizer @ (q_function.gradient + gradient)
    h = 1 - (normalizer @ curvature @ normalizer.mT + -identity).bound_residual_norms()

    results, norms = [], []
    for bound in loops.bounds:
        weights, inflation = bound.weights, bound.inflation
        scaling = 1 / np.outer(weights, weights)
        norms.append(compute_symmetric_norms(bound.Y / squares, loops.is_stable))
        Y_gradient, Y_curvature = _compute_input_blocks(plant, loops, bound.Y)
        mu = (residual * scaling).bound_residual_norms()
        alpha = (gradient * (1 / weights)).bound_norms()
        beta = inflation * (normalizer @ Y_gradient * (1 / weights)).bound_norms()
        c = inflation * (normalizer @ Y_curvature @ normalizer.mT).bound_norms()
        t = _solve_margin(mu, alpha, beta, h, c * is_discrete)
        # The same argument at P_K, whose residual is zero, bounds the excess cost.
        y = inflation * compute_frobenius_norms(bound.Y * scaling)
        alpha += mu * np.sqrt(c * y)
        h_K = h - mu * c * is_discrete
        excess = _solve_margin(0 * mu, alpha, beta, h_K, c * is_discrete)
        rounding = compute_frobenius_norms(q_function.rounding * scaling)
        results.append((np.array([mu, t, excess]) + rounding) * inflation * norms[-1])
    above, below, excess = np.fmin.reduce(results, initial=np.inf)
    return DistanceBounds(step / squares, above, below, excess, norms[0])


def _compute_input_blocks(
    plant: UncertainProblem, loops: ClosedLoops, X: Array
) -> tuple[Enclosure, Enclosure]:
    """Return B'XF_K, which is B'X in continuous time, and B'XB."""
    B = plant.discounted_B
    product = B.mT @ X
    gradient = product + product @ loops.closed if loops.is_discrete else product
    return gradient, product @ B


def _solve_margin(mu: Array, alpha: Array, beta: Array, h: Array, c: Array) -> Array:
    """Return the least t with (t − μ)(h − ct) ≥ (α + βt)² and ct < h, or inf."""
    linear, constant = h + mu * c - 2 * alpha * beta, mu * h + alpha**2
    discriminant = linear**2 - 4 * (beta**2 + c) * constant
    t = 2 * constant / (linear + np.sqrt(discriminant))
    return np.where((linear > 0) & (discriminant > 0) & (c * t < h), t, np.inf)
