"""Closed-loop simulation of many initial states at once, each with its own step."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..linalg.arrays import TINY, Array
from .policy import Policy, compute_quadratic_form
from .scaling import ScaledPlant

# Bounds the second-order error estimate of a step. The fourth-order result gives
# costs to between 1e-4 and 2e-3, so smaller differences than COST_RTOL are ties.
_STEP_RTOL = 5e-3
COST_RTOL = 1e-4
# In scaled states. Below the first, x'Px is the remaining cost.
CONVERGENCE_RADIUS = 1e-3
_DIVERGENCE_RADIUS = 1e3
# A rollout fails if neither |x| nor ρ falls by a tenth in this many steps, which
# is about eight periods of an oscillation.
_MAX_STALLED_STEPS = 100
_MAX_STEPS = 2000
# Step sizes range over this many octaves on each side of the base step.
_OCTAVES = 24


@dataclass(frozen=True, eq=False)
class Trajectories:
    """N simulated trajectories. A failed one has an infinite cost."""

    initial_states: Array
    final_states: Array
    costs: Array
    durations: Array
    visited_states: Array
    """The states at the steps of all trajectories, as columns."""
    is_visit_successful: Array
    """Whether the trajectory of each visited state succeeded."""

    @property
    def succeeded(self) -> Array:
        """Whether each trajectory converged, or reached the end of its window."""
        return np.isfinite(self.costs)


class Simulator:
    """Integrates the closed loop and its cost, to convergence or for `duration`.

    The method is exponential Runge–Kutta (Krogstad, 2005), with the trapezoidal rule
    as its error estimate. Its linear part is the closed-loop Jacobian at the operating
    point, or the open-loop one while an input saturates, so stiff poles and the
    linear tail take few steps. scipy's solvers share one step size across a batch,
    and stop for all of it when one trajectory escapes.
    """

    def __init__(self, plant: ScaledPlant, duration: float = math.inf) -> None:
        self._plant, self.duration = plant, duration
        # Whole octaves add up to a finite duration without rounding.
        self._levels_per_octave = 2 if duration == math.inf else 1
        top = _OCTAVES * self._levels_per_octave
        base = plant.fastest_time_constant if duration == math.inf else duration
        self._base = base
        self._steps = 2.0 ** (np.arange(-top, top + 1) / self._levels_per_octave)
        policy = plant.lqr_policy
        self._jacobians = np.array([plant.A - policy.B @ policy.K, plant.A])
        self._weights = _compute_step_weights(self._jacobians, base * self._steps)

    def simulate_policy(self, policy: Policy, initial_states: Array) -> Trajectories:
        """Simulate from each column of `initial_states`.

        A rollout's cost includes x'Px at its end. A window's cost does not.
        """
        P, count = policy.value.P, initial_states.shape[1]
        is_window = self.duration < math.inf
        x, elapsed = initial_states.copy(), np.zeros(count)
        # The cost so far plus x'Px. Its rate is zero in the linear regime.
        total = compute_quadratic_form(P, x)
        rates, is_saturated = self._compute_rates(policy, x)
        first_step = self._plant.fastest_time_constant / 4 / self._base
        levels = np.full(count, np.searchsorted(self._steps[:-1], first_step))
        minima, stalled = np.full((2, count), np.inf), np.zeros(count, int)
        succeeded, active, visits = np.zeros(count, bool), np.arange(count), []
        for _ in range(_MAX_STEPS):
            if is_window:
                fitting = np.searchsorted(self._steps, 1 - elapsed[active], "right")
                levels[active] = np.minimum(levels[active], fitting - 1)
            moved, cost, error = self._take_step(
                policy,
                x[:, active],
                rates[:, active],
                total[active],
                is_saturated[active],
                levels[active],
            )
            accepted = active[error <= 1]
            visits.append((accepted, x[:, accepted]))
            x[:, accepted], total[accepted] = moved[:, error <= 1], cost[error <= 1]
            elapsed[accepted] += self._steps[levels[accepted]]
            rates[:, accepted], is_saturated[accepted] = self._compute_rates(
                policy, x[:, accepted]
            )
            # The error grows as the cube of the step; aim at 0.7 of the tolerance.
            octaves = np.clip(np.log2(0.7 / (error + TINY)) / 3, -2, 1.5)
            levels[active] += np.floor(self._levels_per_octave * octaves).astype(int)
            np.minimum(levels, len(self._steps) - 1, out=levels)

            radius = np.abs(x).max(axis=0)
            sizes = np.array([radius, np.sqrt(policy.value.compute_reference(x))])
            has_decreased = sizes < 0.9 * minima
            minima[has_decreased] = sizes[has_decreased]
            stalled = np.where(has_decreased.any(axis=0) | is_window, 0, stalled + 1)
            succeeded = elapsed >= 1 if is_window else radius < CONVERGENCE_RADIUS
            is_running = (radius < _DIVERGENCE_RADIUS) & (stalled < _MAX_STALLED_STEPS)
            active = active[(is_running & (levels >= 0) & ~succeeded)[active]]
            if not len(active):
                break
        if is_window:
            total -= compute_quadratic_form(P, x)
        owners, visited = map(np.hstack, zip(*visits, strict=True))
        costs = np.where(succeeded, total, np.inf)
        return Trajectories(
            initial_states, x, costs, self._base * elapsed, visited, succeeded[owners]
        )

    def _compute_rates(self, policy: Policy, x: Array) -> tuple[Array, Array]:
        """Return the rates of x and of the total (n + 1, N), and where u saturates."""
        u = policy.compute_inputs(x)
        derivatives = self._plant.compute_derivatives(x, u)
        rate = self._plant.compute_running_cost(x, u)
        rate += 2 * np.vecdot(policy.value.P @ x, derivatives, axis=0)
        is_saturated = (u == policy.limits[:, :, None]).any(axis=(0, 1))
        return np.vstack([derivatives, rate]), is_saturated

    def _take_step(
        self,
        policy: Policy,
        x: Array,
        rates: Array,
        total: Array,
        is_saturated: Array,
        levels: Array,
    ) -> tuple[Array, Array, Array]:
        """Return the next states and totals, and the errors over their tolerance."""
        regime = is_saturated.astype(int)
        jacobians, step = self._jacobians[regime], self._base * self._steps[levels]
        weights = self._weights[regime, levels].swapaxes(0, 1)
        half_first, half_second, first, second, curvature = weights
        slope = rates[:-1].T

        def compute_stage(move: Array) -> tuple[Array, Array]:
            stage = self._compute_rates(policy, x + move.T)[0]
            return stage[:-1].T - slope - np.matvec(jacobians, move), stage[-1]

        half_move, move = np.matvec(half_first, slope), np.matvec(first, slope)
        early, early_rate = compute_stage(half_move)
        late, late_rate = compute_stage(half_move + np.matvec(half_second, early))
        end, end_rate = compute_stage(move + 2 * np.matvec(second, late))
        correction = np.matvec(curvature, end - early - late)
        move += np.matvec(second, end) + correction
        middle_rate = (early_rate + late_rate) / 2
        cost = step * (rates[-1] + 4 * middle_rate + end_rate) / 6
        cost_error = step * np.abs(rates[-1] - 2 * middle_rate + end_rate) / 3
        error = np.maximum(
            np.linalg.norm(correction, axis=1) / (np.linalg.norm(x, axis=0) + TINY),
            cost_error / np.maximum(total, policy.value.compute_reference(x)),
        )
        error = np.where(np.isnan(error), np.inf, error / _STEP_RTOL)
        return x + move.T, total + cost, error


def _compute_step_weights(jacobians: Array, steps: Array) -> Array:
    """Return (h/2)φ₁(hL/2), hφ₂(hL/2), hφ₁(hL), hφ₂(hL) and h(4φ₃ − 2φ₂)(hL).

    The shape is (jacobians, steps, 5, n, n). The φ functions are the first block row
    of the exponential of an augmented matrix.
    """
    n, h = jacobians.shape[-1], steps[:, None, None]
    augmented = np.tile(np.eye(4 * n, k=n), (2, len(jacobians), len(steps), 1, 1))
    augmented[0, ..., :n, :n] = h * jacobians[:, None]
    augmented[1, ..., :n, :n] = h * jacobians[:, None] / 2
    whole, half = h * scipy.linalg.expm(augmented)[..., :n, n:]
    first, second, third = np.split(whole, 3, axis=-1)
    half_first, half_second, _ = np.split(half, 3, axis=-1)
    curvature = 4 * third - 2 * second
    return np.stack([half_first / 2, half_second, first, second, curvature], axis=2)
