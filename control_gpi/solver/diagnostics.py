"""Checks on a run that has ended or is failing, each with its FailureReason."""

from collections.abc import Sequence
from typing import NoReturn

from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array, compute_frobenius_norm
from ..problems import diagnosis
from ..problems.diagnosis import LOOSE_RANK_TOLERANCE, STRICT_RANK_TOLERANCE
from .initialization import BalancedProblem
from .step import SolverState
from .window import Evaluator, LoopMeasurement

# An integration error shrinks with the window, and an error of B does not.
_SHORT_WINDOW_RATIO = 1e-3


class RunDiagnostics:
    """Diagnoses from the A that measured windows imply. The steps never use it."""

    def __init__(
        self, evaluator: Evaluator, balanced: BalancedProblem, labels: Sequence[str]
    ) -> None:
        self._evaluator, self._balanced, self._labels = evaluator, balanced, labels
        self._problem = balanced.problem
        self._latest: tuple[LoopMeasurement, Array] | None = None

    def measure_final_loop(self, K: Array) -> tuple[LoopMeasurement, Array]:
        """Return the loop under K and its eigenvalues, measured once for each gain."""
        if self._latest is None or self._latest[0].K is not K:
            loop = self._evaluator.measure_loop(K)
            self._latest = loop, loop.compute_eigenvalues()
        return self._latest

    def get_measured_loop(self, K: Array) -> LoopMeasurement:
        """Return the first measurement of the run, or else that under K."""
        return self._balanced.initial_loop or self.measure_final_loop(K)[0]

    def check_solvability(self, K: Array, tolerance: float) -> None:
        """Raise if the measured dynamics rule out a stabilizing solution."""
        A = self.get_measured_loop(K).reconstruct_open_loop(self._problem.B)
        diagnosis.check_solvability(A, self._problem, self._labels, tolerance)

    def check_solution(self, state: SolverState) -> None:
        """Raise unless the converged gain stabilizes the undiscounted plant."""
        loop, eigenvalues = self.measure_final_loop(state.K)
        norm, rtol = self._balanced.plant_norm, state.termination.rtol
        if diagnosis.is_nearly_marginal(eigenvalues, self._problem, norm, rtol):
            self.check_solvability(state.K, max(STRICT_RANK_TOLERANCE, 10 * loop.error))
        if error := diagnosis.diagnose_instability(eigenvalues, self._problem):
            raise error
        if self._evaluator.is_measured:
            self._check_input_matrix(loop, rtol)

    def raise_overflow(self, state: SolverState, has_fixed_T: bool) -> NoReturn:
        """Raise the error for a step that overflowed."""
        self._check_window_accuracy(state)
        self.check_solvability(state.K, LOOSE_RANK_TOLERANCE)
        raise LearningError(
            "P overflowed: the horizon kT is too long for a gain that does not "
            "stabilize yet. Shorten it, leave k and T out, or give a stabilizing K0."
            if has_fixed_T
            else "P overflowed: the problem is too ill-conditioned for float64. Add "
            "actuators, reduce the model, or give a stabilizing K0.",
            reason=FailureReason.OVERFLOW,
        )

    def raise_iteration_limit(self, state: SolverState, has_fixed_T: bool) -> NoReturn:
        """Raise the error for a run that reached maxiter."""
        self._check_window_accuracy(state)
        self.check_solvability(state.K, STRICT_RANK_TOLERANCE)
        raise LearningError(
            f"No convergence in {state.iteration} iterations: the last step was "
            f"{state.change:.1g}, relatively. Raise maxiter"
            + (", or leave k and T out." if has_fixed_T else "."),
            reason=FailureReason.MAX_ITERATIONS,
        )

    def raise_stall(self, state: SolverState) -> NoReturn:
        """Raise the error for a run whose steps no longer decrease."""
        self._check_window_accuracy(state)
        self.check_solvability(state.K, LOOSE_RANK_TOLERANCE)
        rates = self._problem.compute_growth_rates(self.measure_final_loop(state.K)[1])
        if rates.max() >= self._problem.discount_margin:
            raise LearningError(
                "The iteration converged to a gain that does not stabilize the plant. "
                "From P0=0 it cannot find an unstable mode that Q does not detect. "
                "Leave P0 out, or weight that mode in Q.",
                reason=FailureReason.UNSTABLE_SOLUTION,
            )
        raise LearningError(
            f"The steps stopped decreasing at {state.change:.1g}, above rtol="
            f"{state.termination.rtol:g}: the problem is too ill-conditioned for the "
            "precision of the data. Add actuators, reduce the model, or pass a larger "
            "rtol.",
            reason=FailureReason.STALLED,
        )

    def _check_window_accuracy(self, state: SolverState) -> None:
        if state.window is not None:
            check_window_error(state.window.error, state.termination.rtol)

    def _check_input_matrix(self, final: LoopMeasurement, rtol: float) -> None:
        """Check that the gain moved the plant as B says, which GPI assumes."""
        initial, B = self._balanced.initial_loop, self._problem.B
        if initial is None:
            return
        norm = compute_frobenius_norm
        feedback_norm = norm(B @ final.K)
        mismatch = norm(
            initial.reconstruct_open_loop(B) - final.reconstruct_open_loop(B)
        )
        noise = 10 * (initial.error + final.error + 1e-9)
        noise *= norm(final.matrix) + self._balanced.plant_norm
        if mismatch <= 10 * rtol * feedback_norm + noise:
            return
        short = self._evaluator.measure_loop(final.K, _SHORT_WINDOW_RATIO)
        integration_error = norm(short.matrix - final.matrix)
        if integration_error > mismatch / 3:
            raise LearningError(
                "The plant's simulate() has an integration error of about "
                f"{integration_error / norm(final.matrix):.1g}, relatively, which is "
                f"above rtol={rtol:g}: short and long runs imply different dynamics. "
                "Integrate with smaller steps, or pass a larger rtol.",
                reason=FailureReason.INACCURATE_WINDOWS,
            )
        raise LearningError(
            "The plant does not respond to feedback as its B says: the effect of the "
            f"gain is off by {mismatch / feedback_norm:.1g}, relatively. Correct B, "
            "pass dt, or record a Trajectory and learn from it; neither needs B.",
            reason=FailureReason.INPUT_MATRIX_MISMATCH,
        )


def check_window_error(error: float, rtol: float) -> None:
    """Raise if measured windows have a relative error above rtol."""
    if not error <= rtol:
        raise LearningError(
            f"The measured costs are only accurate to about {error:.1g}, which is "
            f"above rtol={rtol:g}. The cause is sensor noise, coarse sampling, weak "
            "excitation, or a plant that is nonlinear or has an integration error. "
            "Correct that, pass a larger rtol, or record a Trajectory and learn from "
            "it, which averages noise out.",
            reason=FailureReason.INACCURATE_WINDOWS,
        )
