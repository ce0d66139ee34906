"""Horizon schedules: value iteration, policy iteration, and all between."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.arrays import EPS, Array
from ..linalg.doubling import DoublingIteration
from ..problems.problem import Problem
from .window import Evaluation, Window, WindowRequest

# An automatic step may change the gain by this much, squared, relative to the
# running cost. Longer steps overshoot P, and Newton's method must then halve it back.
MAX_GAIN_GROWTH = 1.0
# With a finite k and no T, a discrete window is one sample, as in the textbook
# recursion, for this many iterations. It then grows, or fast sampling would stall.
_SINGLE_SAMPLE_ITERATIONS = 32


@dataclass(frozen=True)
class Schedule:
    """k backups of length T; what is None is chosen at each iteration."""

    k: float | None = None
    T: float | None = None

    @property
    def name(self) -> str:
        """The name of the method, without its window length."""
        names = {1: "Value iteration", math.inf: "Policy iteration", None: "GPI"}
        return names.get(self.k, f"GPI with k = {self.k}")

    @property
    def has_free_horizon(self) -> bool:
        """Whether neither T nor a finite k is prescribed."""
        return self.T is None and self.k in (None, math.inf)

    def evaluate_policy(
        self, problem: Problem, request: WindowRequest, window: Window, iteration: int
    ) -> Evaluation:
        """Back up the window over this iteration's horizon."""
        backups, k = DoublingIteration(window.D, window.M), self.k
        is_stabilizing = request.previous is not None and request.previous.has_converged
        is_single_sample = problem.is_discrete and iteration < _SINGLE_SAMPLE_ITERATIONS
        if k == math.inf:
            if not backups.iterate_until_converged(EPS):
                raise LearningError(
                    "Policy iteration needs a stabilizing gain, and the one applied "
                    "does not stabilize the plant. Leave K0 and P0 out to have a "
                    "stabilizing start found, or use lqr_gpi, which needs none.",
                    reason=FailureReason.UNSTABLE_INITIAL_GAIN,
                )
        elif k is not None:
            backups.multiply_count(int(k))
            if self.T is None and not is_single_sample:
                _extend_horizon(backups, problem, request, window)
        # Once a gain has stabilized, all later ones do, and none overshoots.
        elif not (is_stabilizing and backups.iterate_until_converged(window.tolerance)):
            if is_stabilizing:
                backups = DoublingIteration(window.D, window.M)
            _extend_horizon(backups, problem, request, window)

        has_converged = backups.squared_transition_norm <= window.tolerance
        duration, T = backups.count * window.T, window.T
        accuracy = max(window.tolerance, window.error)
        if window.is_cayley_step and not has_converged:
            accuracy = 1.0
        if k is None or k == math.inf:
            k = math.inf if has_converged else float(backups.count)
        else:
            # By the paper's Remark 1, consecutive windows are one longer window.
            T = self.T or duration / k
        return Evaluation(backups, k, T, duration, has_converged, accuracy)


def compute_max_gain_change(problem: Problem, K: Array) -> Array:
    """Return the bound on ‖ΔK‖² in the norm of R, over any leading axes."""
    cost = problem.cost
    input_cost = (K * (cost.R @ K - 2 * cost.N.mT)).sum(axis=(-2, -1))
    return MAX_GAIN_GROWTH * (cost.Q.trace(axis1=-2, axis2=-1) + input_cost)


def _extend_horizon(
    backups: DoublingIteration, problem: Problem, request: WindowRequest, window: Window
) -> None:
    """Double the horizon until the transition matrix decays or P would overshoot."""
    B = problem.normalize_input_matrix(request.P).astype(backups.M.dtype, copy=False)
    max_gain_change = compute_max_gain_change(problem, request.K)
    while (
        backups.squared_transition_norm > window.tolerance and not backups.has_diverged
    ):
        M, F = backups.M, backups.F
        gain_change = M.dot(B) + F.T.dot(M.dot(F.dot(B)))
        if not np.vdot(gain_change, gain_change) <= max_gain_change:
            # A change of the poles that is slow against the horizon is harmless.
            pole_change = abs(np.vdot(B, gain_change))
            if not pole_change * 2 * backups.count * window.T <= 1:
                return
        backups.double_count()
