"""The problem in scaled deviations, which makes learning independent of units."""

from dataclasses import dataclass

import control as ct
import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from .plant import NonlinearPlant
from .policy import Policy, ValueFunction, compute_quadratic_form

# Bounds the condition number of ρ, and with it the range of the features W/ρ.
_MIN_EIGENVALUE_RATIO = 1e-3
# Each step gains the three digits to which lqr_gpi checks the equilibrium.
_REFINEMENT_STEPS = 3


@dataclass(frozen=True, eq=False)
class ScaledPlant:
    """The plant in deviations from `equilibrium`, with the states divided by `scale`.

    A is the Jacobian that lqr_gpi measured. It sets the scales and the step sizes
    of the simulation, and enters no Bellman equation.
    """

    plant: NonlinearPlant
    equilibrium: ct.OperatingPoint
    scale: Array
    A: Array
    Q: Array
    region: Array
    lqr_policy: Policy
    fastest_time_constant: float

    @property
    def input_range(self) -> Array:
        """The inputs that LQR applies over the unit box, as bounds of shape (2, m)."""
        policy = self.lqr_policy
        amplitude = np.abs(policy.K).sum(axis=1)
        # For an input that LQR does not use: the amplitude that costs as much as x.
        equal_cost = np.sqrt(self.Q.trace() / policy.R.diagonal())
        amplitude = np.maximum(amplitude, 1e-3 * equal_cost)
        return np.clip([-amplitude, amplitude], *policy.limits)

    def convert_states(self, x: Array) -> Array:
        """Return columns of states in absolute units."""
        return self.equilibrium.states[:, None] + self.scale[:, None] * x

    def convert_inputs(self, u: Array) -> Array:
        """Return columns of inputs in absolute units."""
        return self.equilibrium.inputs[:, None] + u

    def compute_derivatives(self, x: Array, u: Array) -> Array:
        """Return dx/dt with shape (n, N)."""
        states, inputs = self.convert_states(x), self.convert_inputs(u)
        return self.plant.compute_derivatives(states, inputs) / self.scale[:, None]

    def compute_running_cost(self, x: Array, u: Array) -> Array:
        """Return x'Qx + u'Ru with shape (N,)."""
        input_cost = compute_quadratic_form(self.lqr_policy.R, u)
        return compute_quadratic_form(self.Q, x) + input_cost


def scale_plant(
    plant: NonlinearPlant, A: Array, B: Array, K: Array, P: Array
) -> ScaledPlant:
    """Scale each state by its peak in the linear LQR response from the region."""
    problem = plant.problem
    closed = A - B @ K
    point = _refine_equilibrium(plant, closed, K)
    region = problem.region - point.states
    poles = np.linalg.eigvals(closed)
    fastest, slowest = 1 / np.abs(poles).max(), 1 / np.abs(poles.real).min()
    times = np.append(0, np.geomspace(fastest / 4, 4 * slowest, 32))
    transitions = scipy.linalg.expm(times[:, None, None] * closed)
    scale = (np.abs(transitions) @ np.abs(region).max(axis=0)).max(axis=0)
    weights = np.outer(scale, scale)
    eigenvalues, vectors = np.linalg.eigh(P * weights)
    deficit = np.maximum(_MIN_EIGENVALUE_RATIO * eigenvalues[-1] - eigenvalues, 0)
    value = ValueFunction(P * weights, (vectors * deficit) @ vectors.T)
    limits = problem.input_limits - point.inputs
    policy = Policy(value, K * scale, problem.R, limits, B / scale[:, None])
    scaled_A = A * scale / scale[:, None]
    return ScaledPlant(
        plant,
        point,
        scale,
        scaled_A,
        problem.Q * weights,
        region / scale,
        policy,
        fastest,
    )


def _refine_equilibrium(
    plant: NonlinearPlant, closed: Array, K: Array
) -> ct.OperatingPoint:
    """Return the point at which LQR settles, by the chord method.

    An operating point that is typed to a few digits can be further from it than the
    radius within which a rollout counts as converged.
    """
    point = plant.problem.operating_point
    x, u = point.states, point.inputs
    for _ in range(_REFINEMENT_STEPS):
        drift = plant.compute_derivatives(x[:, None], u[:, None])[:, 0]
        step = -np.linalg.solve(closed, drift)
        x, u = x + step, u - K @ step
    return ct.OperatingPoint(x, u)
