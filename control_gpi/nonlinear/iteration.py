"""Generalized policy iteration for a nonlinear plant, as steps of the shared driver.

A step is one policy update. Steps come in rounds: a round samples windows near the
current rollouts, updates the policy on them, and rolls the result out.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from . import comparison
from .evaluation import WindowFeatures, solve_bellman_equations
from .history import PolicyIterate
from .policy import Policy
from .polynomial import count_monomials, create_basis, find_max_degree
from .sampling import sample_training_states, sample_window_states
from .scaling import ScaledPlant
from .simulation import COST_RTOL, Simulator, Trajectories
from .windows import (
    discard_failed_windows,
    fit_input_correction,
    simulate_short_windows,
)

# Short windows serve a whole round. Long ones are simulated again for each update.
_MIN_SHORT_WINDOWS, _MIN_LONG_WINDOWS, _WINDOWS_PER_TERM = 4000, 1000, 8
_UPDATES_PER_ROUND = 5
# A round with a given kT covers _INITIAL_HORIZON, within this many updates.
_MAX_UPDATES_PER_ROUND = 100
# In cost time constants, V over the running cost: four cover 98% of the cost.
_INITIAL_HORIZON = 4.0
_MAX_EVALUATION_STEPS, _EVALUATION_TOLERANCE = 8, 1e-3
# The iteration continues from a policy whose relative loss to the best is below this.
_MAX_ACCEPTED_LOSS = 0.05
_MIN_ROUNDS, _MAX_STALLED_ROUNDS, _MAX_ROUNDS = 4, 6, 20
_BELLMAN_TOLERANCE = 1e-7
_CALL_BUDGET = 1_000_000
MIN_STABILIZED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A policy with its training rollouts, and the plant calls that they took."""

    policy: Policy
    rollouts: Trajectories
    call_count: int


@dataclass(frozen=True, eq=False)
class Round:
    """The windows of a round, and the policy that is being updated on them."""

    features: WindowFeatures
    policy: Policy
    horizon: float
    remaining_updates: int
    window_simulator: Simulator | None
    """For on-policy windows of a given length. None uses the short windows."""
    first_call: int
    residuals: Array | None = None


@dataclass(frozen=True, eq=False)
class PolicyState:
    """The state of the iteration. `round` is None between rounds."""

    lqr: Candidate
    best: Candidate
    current: Candidate
    round: Round | None = None
    iterates: tuple[PolicyIterate, ...] = ()
    round_count: int = 0
    stalled_round_count: int = 0
    horizon_factor: float = _INITIAL_HORIZON
    bellman_error: float = math.inf
    """At the end of the last round that made progress."""
    termination: str | None = None


class PolicyIteration:
    """Backs the value up k times over windows of length T, then improves the policy.

    Without k and T, the horizon acts as a trust region: it doubles after an accepted
    round, and a rejected one restarts from the best policy with a short horizon.
    """

    def __init__(
        self,
        plant: ScaledPlant,
        simulator: Simulator,
        k: float | None,
        T: float | None,
        rng: np.random.Generator,
    ) -> None:
        self._plant, self._simulator, self._rng = plant, simulator, rng
        self._k, self._T = k, T
        self._initial_states = sample_training_states(plant.region, rng)

    def create_initial_state(self) -> PolicyState:
        """Roll out saturated LQR."""
        lqr = self._create_candidate(self._plant.lqr_policy)
        return PolicyState(lqr, lqr, lqr)

    def take_step(self, state: PolicyState) -> PolicyState:
        """Update the policy once, and roll it out if that ends the round."""
        old = state.round or self._start_round(state)
        new, step, error = self._update_policy(old)
        if new.remaining_updates:
            state = replace(state, round=new)
        else:
            state = self._finish_round(state, new, error)
        ratios = comparison.compute_cost_ratios(state.best.rollouts, state.lqr.rollouts)
        iterate = PolicyIterate(
            len(state.iterates) + 1,
            step,
            new.horizon,
            error,
            new.features.basis.degree,
            float(state.best.rollouts.succeeded.mean()),
            float(ratios.mean()) if len(ratios) else 1.0,
            self._plant.plant.call_count,
        )
        return replace(state, iterates=(*state.iterates, iterate))

    def has_converged(self, state: PolicyState) -> bool:
        """Tell whether the run has ended with most of the region stabilized."""
        share = state.best.rollouts.succeeded.mean()
        return state.termination is not None and share > MIN_STABILIZED_SHARE

    def check_progress(self, state: PolicyState) -> None:
        """Raise if the run has ended with most of the region not stabilized."""
        if state.termination is not None:
            raise LearningError(
                state.termination, reason=FailureReason.REGION_NOT_STABILIZED
            )

    def _create_candidate(self, policy: Policy) -> Candidate:
        first_call = self._plant.plant.call_count
        rollouts = self._simulator.simulate_policy(policy, self._initial_states)
        return Candidate(policy, rollouts, self._plant.plant.call_count - first_call)

    def _start_round(self, state: PolicyState) -> Round:
        plant, policy, n = self._plant, state.current.policy, len(self._plant.scale)
        first_call = plant.plant.call_count
        # Low degrees extrapolate better while the stabilized set is growing.
        degree = min(4 + 2 * state.round_count, find_max_degree(n, 3))
        k, T, updates = self._k, self._T, _UPDATES_PER_ROUND
        is_short = T is None and k in (None, math.inf)
        count = max(
            _MIN_SHORT_WINDOWS if is_short else _MIN_LONG_WINDOWS,
            _WINDOWS_PER_TERM * count_monomials(n, 3, degree),
        )
        x = sample_window_states(plant.region, state.current.rollouts, count, self._rng)
        windows = discard_failed_windows(simulate_short_windows(plant, x))
        x = windows.states
        basis = create_basis(x, np.arange(n), 3, degree)
        features = WindowFeatures(windows, basis, policy.value)
        policy = replace(policy, input_correction=fit_input_correction(plant, windows))

        running_cost = plant.compute_running_cost(x, policy.compute_inputs(x))
        time_constant = np.median(policy.value.compute_reference(x) / running_cost)
        if k is None or k == math.inf:
            horizon, length = k or state.horizon_factor * time_constant, T
        else:
            horizon = length = k * (T or time_constant)
            needed = math.ceil(_INITIAL_HORIZON * time_constant / horizon)
            updates = min(max(updates, needed), _MAX_UPDATES_PER_ROUND)
        simulator = None if length is None else Simulator(plant, length)
        return Round(features, policy, float(horizon), updates, simulator, first_call)

    def _update_policy(self, current: Round) -> tuple[Round, float, float]:
        """Return the round after one update, the step and the prior Bellman error."""
        features, policy = current.features, current.policy
        short, residuals = features.windows, current.residuals
        x, u = short.states, policy.compute_inputs(short.states)
        running_cost = self._plant.compute_running_cost(x, u)
        velocity = short.drift + np.einsum("jik,jk->ik", short.input_matrix, u)
        error = comparison.compute_bellman_error(policy, x, velocity, running_cost)
        simulator = current.window_simulator
        # k windows in succession are one window of length kT.
        windows = simulator.simulate_policy(policy, x) if simulator else None
        is_finite = self._k not in (None, math.inf)
        first = exponent = policy.value.compute_exponent(x)
        for _ in range(_MAX_EVALUATION_STEPS if self._k == math.inf else 1):
            if windows is None:
                equations = features.create_differential_equations(
                    policy.value, u, running_cost, current.horizon
                )
            else:
                equations = features.create_integral_equations(
                    policy.value, windows, not is_finite
                )
            policy, residuals = solve_bellman_equations(
                policy, features.basis, equations, residuals
            )
            previous, exponent = exponent, policy.value.compute_exponent(x)
            if np.median(np.abs(exponent - previous)) < _EVALUATION_TOLERANCE:
                break
        remaining = current.remaining_updates - 1
        updated = replace(
            current, policy=policy, residuals=residuals, remaining_updates=remaining
        )
        return updated, float(np.median(np.abs(exponent - first))), error

    def _finish_round(
        self, state: PolicyState, finished: Round, error: float
    ) -> PolicyState:
        candidate, best = self._create_candidate(finished.policy), state.best
        rollouts = candidate.rollouts
        loss = comparison.compute_selection_loss(
            rollouts, best.rollouts, state.lqr.rollouts
        )
        is_accepted = (
            comparison.compute_relative_loss(rollouts, best.rollouts)
            < _MAX_ACCEPTED_LOSS
        )
        # Costs are flat at the optimum, so the Bellman error shows the last digits.
        has_improved = loss < -COST_RTOL or (
            loss < COST_RTOL and error < state.bellman_error / 2
        )
        factor = state.horizon_factor
        state = replace(
            state,
            round=None,
            best=candidate if loss < COST_RTOL else best,
            current=candidate if is_accepted or loss < COST_RTOL else best,
            round_count=state.round_count + 1,
            stalled_round_count=0 if has_improved else state.stalled_round_count + 1,
            horizon_factor=2 * factor
            if is_accepted
            else min(factor, _INITIAL_HORIZON) / 4,
            bellman_error=error if has_improved else state.bellman_error,
        )
        round_calls = self._plant.plant.call_count - finished.first_call
        return replace(state, termination=self._find_termination(state, round_calls))

    def _find_termination(self, state: PolicyState, round_calls: int) -> str | None:
        """Return why the run ends after this round, if it does."""
        is_complete = state.best.rollouts.succeeded.all()
        if is_complete and state.bellman_error < _BELLMAN_TOLERANCE:
            return "The value function satisfies the Bellman equation."
        if state.stalled_round_count >= _MAX_STALLED_ROUNDS:
            return f"The rollouts did not improve in {_MAX_STALLED_ROUNDS} rounds."
        if state.round_count >= _MAX_ROUNDS:
            return f"The run reached its limit of {_MAX_ROUNDS} rounds."
        # Reserve the validation, and a round whose rollouts fail as often as LQR's.
        lqr_calls = state.lqr.call_count
        repeats = comparison.VALIDATION_ROLLOUTS / self._initial_states.shape[1]
        reserve = (
            repeats * (lqr_calls + state.best.call_count) + lqr_calls + round_calls
        )
        if (
            self._k is None
            and self._T is None
            and state.round_count >= _MIN_ROUNDS
            and self._plant.plant.call_count + reserve > _CALL_BUDGET
        ):
            return f"Another round could exceed {_CALL_BUDGET:,} calls of the plant."
        return None
