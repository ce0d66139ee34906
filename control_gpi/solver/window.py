"""What the solver requests from a policy evaluator, and what it receives."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..linalg.arrays import EPS, Array
from ..linalg.doubling import DoublingIteration
from ..linalg.logarithm import compute_log1p
from ..problems.problem import Problem


@dataclass(slots=True)
class Evaluation:
    """One policy evaluation: its backups, and the k and T that they amount to."""

    backups: DoublingIteration
    k: float
    T: float
    duration: float
    """The time that the backups covered, which is finite even where k is not."""
    has_converged: bool
    """Whether the transition matrix decayed, which proves that the gain stabilizes."""
    accuracy: float


@dataclass(slots=True)
class WindowRequest:
    """Apply the gain K, and measure the Bellman error of the value x'Px."""

    K: Array
    P: Array
    T: float | None = None
    """The length of the window, or None to leave it to the evaluator."""
    use_compensated_residual: bool = False
    """Whether the Bellman error is so small that ordinary rounding would hide it."""
    has_free_horizon: bool = False
    """Whether neither T nor a finite k is prescribed."""
    allow_inexact_step: bool = False
    """Whether a later Newton step will correct an approximate window."""
    previous: Evaluation | None = None
    previous_change: float = math.inf


@dataclass(slots=True)
class Window:
    """What a time T of closed-loop motion does to any state x.

    The state moves by Dx, and x'Mx is the cost of the window plus the change in
    x'Px, so one backup is P + M. The Bellman equation has F and W; carrying
    D = F − I and M = W + F'PF − P instead keeps slow modes and small corrections.
    Both have shape (n, n).
    """

    D: Array
    M: Array
    T: float
    rank: int
    condition: float = 1.0
    """The rank and the condition number of the regression that gave M."""
    error: float = 0.0
    """The relative error of the measured cost, as far as the evaluator can tell."""
    tolerance: float = EPS
    """The relative accuracy to which the window was computed."""
    is_cayley_step: bool = False
    """Whether only the sum of such windows over an infinite horizon is exact."""


@dataclass(frozen=True, slots=True, eq=False)
class StateTransition:
    """A short undiscounted window without its cost: x moves by Dx in time T."""

    D: Array
    T: float
    error: float = 0.0
    """The relative error of D, as far as the evaluator can tell."""

    def compute_system_matrix(self) -> Array:
        """Return log(I + D) / T, the continuous dynamics that the window implies."""
        return compute_log1p(self.D) / self.T


@dataclass(frozen=True, slots=True, eq=False)
class LoopMeasurement:
    """The undiscounted A − BK that the plant shows under a gain K."""

    K: Array
    matrix: Array
    error: float = 0.0
    """The relative error of the matrix."""

    def compute_eigenvalues(self) -> Array:
        """Return the eigenvalues, as complex numbers."""
        return np.linalg.eigvals(self.matrix).astype(complex, copy=False)

    def reconstruct_open_loop(self, B: Array) -> Array:
        """Return the A that the measurement implies."""
        return self.matrix + B @ self.K


class Evaluator(Protocol):
    """Anything that produces windows, in closed form or by experiment."""

    default_rtol: float
    """The accuracy to which its windows can be trusted by default."""
    is_measured: bool
    """Whether its windows come from runs of a plant, which can disagree with B."""
    can_reset: bool
    """Whether a measurement leaves the start state of later ones unchanged."""

    @property
    def plant_time(self) -> float:
        """The time for which the plant has run so far."""

    def set_state_scale(self, scale: Array) -> None:
        """Work on the states x / scale from now on."""

    def measure_loop(self, K: Array, relative_length: float = 1.0) -> LoopMeasurement:
        """Observe the plant under u = −Kx, briefly against its fastest mode.

        An evaluator that measures shortens its usual window by `relative_length`.
        """

    def compute_window(self, problem: Problem, request: WindowRequest) -> Window:
        """Return one window."""
