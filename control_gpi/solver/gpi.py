"""Linear-quadratic GPI as an algorithm for the driver."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array, compute_frobenius_norm
from ..problems.diagnosis import LOOSE_RANK_TOLERANCE, STRICT_RANK_TOLERANCE
from ..problems.metric import RelativeChangeMetric
from ..problems.problem import Problem
from .diagnostics import RunDiagnostics
from .driver import run_iterations
from .horizon import Schedule
from .step import SolverState, take_gpi_step
from .termination import TerminationCriterion
from .window import Evaluator

DEFAULT_MAXITER = 300
# Few solvable problems take this many iterations, so PBH tests then pay off.
_SOLVABILITY_CHECK_ITERATION = 48


@dataclass(frozen=True, eq=False)
class GeneralizedPolicyIteration:
    """The step and the termination of one run, in balanced units."""

    evaluator: Evaluator
    problem: Problem
    schedule: Schedule
    metric: RelativeChangeMetric
    diagnostics: RunDiagnostics
    maxiter: int

    def take_step(self, state: SolverState) -> SolverState:
        """Return the next state, or raise a LearningError with the cause."""
        try:
            with np.errstate(all="ignore"):
                result = take_gpi_step(
                    state, self.evaluator, self.problem, self.schedule, self.metric
                )
            norms = compute_frobenius_norm(result.P) + compute_frobenius_norm(result.K)
            if math.isfinite(result.change + norms):
                return result
        except OverflowError, np.linalg.LinAlgError:
            pass
        except LearningError:
            if not self.evaluator.is_measured:
                self.diagnostics.check_solvability(state.K, STRICT_RANK_TOLERANCE)
            raise
        self.diagnostics.raise_overflow(state, self.schedule.T is not None)

    def has_converged(self, state: SolverState) -> bool:
        """Tell whether the estimated error is within rtol."""
        return state.termination.has_converged

    def check_progress(self, state: SolverState) -> None:
        """Raise if the run, which has not converged, is not going to."""
        self.check_solvability_if_slow(state)
        if state.termination.has_stalled:
            self.diagnostics.raise_stall(state)
        if state.iteration >= self.maxiter:
            self.diagnostics.raise_iteration_limit(state, self.schedule.T is not None)

    def check_solvability_if_slow(self, state: SolverState) -> None:
        """Run the PBH tests if the doubling diverged or the run is unusually long."""
        has_diverged = state.evaluation and state.evaluation.backups.has_diverged
        if has_diverged or state.iteration == _SOLVABILITY_CHECK_ITERATION:
            self.diagnostics.check_solvability(state.K, STRICT_RANK_TOLERANCE)


@dataclass(frozen=True, eq=False)
class _StabilizingSearch:
    """Automatic GPI until a gain is seen to stabilize. Its state is two iterates."""

    gpi: GeneralizedPolicyIteration

    def take_step(self, states: tuple[SolverState, ...]) -> tuple[SolverState, ...]:
        return states[-1], self.gpi.take_step(states[-1])

    def has_converged(self, states: tuple[SolverState, ...]) -> bool:
        return bool(states[-1].evaluation and states[-1].evaluation.has_converged)

    def check_progress(self, states: tuple[SolverState, ...]) -> None:
        self.gpi.check_solvability_if_slow(states[-1])
        if states[-1].iteration >= DEFAULT_MAXITER:
            self.gpi.diagnostics.check_solvability(states[-1].K, LOOSE_RANK_TOLERANCE)
            raise LearningError(
                "No stabilizing start was found. Give a stabilizing K0.",
                reason=FailureReason.UNSTABLE_INITIAL_GAIN,
            )


def create_initial_state(P: Array, K: Array, rtol: float) -> SolverState:
    """Return the state before the first step."""
    return SolverState(P, K, P, TerminationCriterion(rtol))


def find_stabilizing_state(
    gpi: GeneralizedPolicyIteration, state: SolverState
) -> SolverState:
    """Return a start whose gain stabilizes, as policy iteration needs."""
    search = _StabilizingSearch(replace(gpi, schedule=Schedule(T=gpi.schedule.T)))
    states: tuple[SolverState, ...] = (state,)
    outcome = run_iterations(search, states)
    if outcome.error:
        raise outcome.error
    found = outcome.state[0]
    return create_initial_state(found.P, found.K, state.termination.rtol)
