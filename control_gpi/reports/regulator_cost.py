"""The cost of any linear controller from an initial state, against the LQR optimum."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..linalg.arrays import TINY, Array, compute_frobenius_norm
from ..linalg.margins import Margins
from ..problems.controller import LinearController
from ..problems.discrete import DiscreteProblem, discount_increment
from ..problems.labels import create_default_labels
from ..problems.specification import Specification
from ..reference.slicot import LyapunovSolver
from ..reference.solutions import compute_cost_matrix, solve_optimum
from .controllers import Controller, GainController, select_feedback
from .margins import compute_feedback_margins, compute_loop_margins
from .plants import MeasuredPlant
from .responses import ClosedLoop, Equilibria, close_feedback_loop, close_state_loop
from .sampling import (
    BrokenLoop,
    compute_stage_weight,
    connect_controller,
    create_cost_design,
)

# Relative to its gains, an integral whose limit is below this returns to zero.
_ZERO_LIMIT_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Score:
    """How one controller does on a criterion."""

    cost: float
    excess_cost: float
    gain_error: float = math.nan
    poles: Array | None = None
    """The poles without those of a second delay line, where the loop has one."""
    infinite_cost_cause: str = (
        "it does not return the cost's integrators to zero. A Q without them states a "
        "cost that is finite"
    )


def compute_gain_error(gain: Array, optimum: Array) -> float:
    """Return the error in the Frobenius norm, relative unless the optimum is zero."""
    return compute_frobenius_norm(gain - optimum) / (
        compute_frobenius_norm(optimum) or 1.0
    )


class RegulatorCriterion:
    """The mean cost from the unit initial states, with the controller at rest."""

    observer_gain = None

    def __init__(self, plant: MeasuredPlant, specification: Specification) -> None:
        """`specification` has the cost, and the timing of the optimum."""
        self.plant, self.specification = plant, specification
        timing = specification.dt, specification.delay
        self._design, self._sampled = create_cost_design(plant, specification, *timing)
        labels = specification.gain_labels
        if not plant.is_state_measured:
            labels = create_default_labels("x", len(self._design.A))
        self.solution = solve_optimum(self._design, labels)
        self.poles = self.solution.E
        self.description = "the mean from unit initial states"
        if not plant.is_state_measured:
            self.description = (
                "the mean from unit initial measured signals. The optimum feeds back "
                "every state, measured or not"
            )
        self._initial_states = plant.compute_initial_states()
        self.optimal_cost = self._average_cost(self.solution.P)

    def create_optimal_loop(self, targets: Equilibria) -> ClosedLoop:
        """Return the closed loop of the optimal gain."""
        if not self.plant.is_state_measured:
            return close_state_loop(self._create_state_loop(), targets)
        law = self._create_optimal_law(self.specification.dt)
        return close_feedback_loop(self.plant, law, self.specification.delay, targets)

    def compute_optimal_margins(self, hold_period: float) -> Margins:
        """Return the margins of the optimal gain, as it is applied."""
        if not self.plant.is_state_measured:
            return compute_loop_margins(self._create_state_loop())
        feedback = select_feedback(self._create_optimal_law(hold_period))
        return compute_feedback_margins(self.plant, feedback, self.specification.delay)

    def score_controller(self, controller: Controller, law: LinearController) -> Score:
        """Score a controller, whose `law` is at the period at which it runs."""
        K = self._align_gain(controller, law)
        if K is None:
            cost = self._compute_loop_cost(law)
            return Score(cost, cost / (self.optimal_cost + TINY) - 1)
        # P_K − P* has the running cost (K − K*)'H_uu(K − K*), so nothing cancels.
        design, (optimal_K, P, _) = self._design, self.solution
        problem, error, curvature = design.problem, K - optimal_K, design.problem.cost.R
        if isinstance(problem, DiscreteProblem):
            curvature = problem.compute_input_curvature(P - design.value_offset)
        matrix = compute_cost_matrix(design, K, error.T @ curvature @ error)
        excess = math.inf if matrix is None else abs(self._average_cost(matrix))
        poles = None
        if self.specification.delay:
            poles = 1 + np.linalg.eigvals(design.A - problem.B @ K).astype(complex)
        return Score(
            self.optimal_cost + excess,
            excess / (self.optimal_cost + TINY),
            compute_gain_error(K, optimal_K),
            poles,
        )

    def _create_optimal_law(self, dt: float) -> LinearController:
        return GainController(self.solution.K, self.specification).create_law(
            self.plant, dt
        )

    def _create_state_loop(self) -> BrokenLoop:
        plant = self._sampled
        return BrokenLoop(plant.A, plant.B, plant.C, plant.D, self.solution.K, plant.dt)

    def _align_gain(
        self, controller: Controller, law: LinearController
    ) -> Array | None:
        """Return a controller as a gain on the states of the optimum, if it is one."""
        if not (
            isinstance(controller, GainController) and self.plant.is_state_measured
        ):
            return None
        own, common = controller.specification, self.specification
        matrices: list = [own.integrator_matrix, common.integrator_matrix]
        is_aligned = (
            law.dt == common.dt
            and own.delay in (0, common.delay)
            and np.array_equal(*matrices)
            and (
                matrices[0] is None or not own.dt or own.is_sampled == common.is_sampled
            )
        )
        padding = (0, 0), (0, len(self._design.A) - len(controller.K.T))
        return np.pad(controller.K, padding) if is_aligned else None

    def _average_cost(self, P: Array) -> float:
        X = self._initial_states
        return float(np.vdot(X, P[: len(X), : len(X)] @ X)) / len(X.T)

    def _compute_loop_cost(self, law: LinearController) -> float:
        """Solve the Lyapunov equation of the plant, the controller and the cost."""
        specification, X = self.specification, self._initial_states
        design, sampled = create_cost_design(
            self.plant, specification, law.dt, specification.delay
        )
        loop = connect_controller(sampled, select_feedback(law))
        closed, discount = loop.closed, design.problem.cost.discount
        to_stage = np.vstack([np.eye(len(design.A), len(closed)), -loop.K])
        weight = to_stage.T @ compute_stage_weight(design) @ to_stage
        count = len(specification.cost.Q) - self.plant.signal_count
        if discount and law.dt:
            closed = discount_increment(closed, discount)
        elif discount:
            closed = closed - discount / 2 * np.eye(len(closed))
        elif count:
            # No controller reads the cost's own integrators z, so z − Γs is constant.
            # Their cost is finite only if that constant is zero.
            z = self._get_integrator_start(sampled.A) + np.arange(count)
            s = np.delete(np.arange(len(closed)), z)
            basis = np.eye(len(closed))[:, s]
            try:
                basis[z] = np.linalg.solve(closed[s][:, s].T, closed[z][:, s].T).T
            except np.linalg.LinAlgError:
                return math.inf
            limits = np.abs(basis[z, : len(X)] @ X).max(axis=1)
            tolerance = _ZERO_LIMIT_TOLERANCE * np.abs(basis[z]).max(axis=1)
            if (weight[z, z] * (limits > tolerance * np.abs(X).max())).any():
                return math.inf
            closed, weight = closed[s][:, s], basis.T @ weight @ basis
        closed, (scale, _) = scipy.linalg.matrix_balance(
            closed, permute=False, separate=True
        )
        squares = np.outer(scale, scale)
        solver = LyapunovSolver(closed, bool(law.dt))
        P = solver.solve(weight * squares)
        is_finite = P is not None and solver.is_stable
        return self._average_cost(P / squares) if is_finite else math.inf

    def _get_integrator_start(self, A: Array) -> int:
        """An identified model has its inputs in transit before the integrators."""
        if self.plant.identified is None:
            return len(self.plant.model.A)
        return len(A) - len(self.specification.cost.Q) + self.plant.signal_count
