"""The error of a failed run, and the reasons for it."""

from enum import StrEnum, auto
from typing import Any


class FailureReason(StrEnum):
    """Why a run has no usable controller. Match on this, not on message text.

    Attributes
    ----------
    NOT_STABILIZABLE
        No input reaches a mode that is not stable.
    NOT_DETECTABLE
        Q does not weight a mode on the stability boundary.
    UNSTABLE_SOLUTION
        The iteration converged to a gain that does not stabilize the plant.
    UNSTABLE_DISCOUNTED_OPTIMUM
        The optimum of the discounted cost does not stabilize the plant.
    UNSTABLE_INITIAL_GAIN
        Policy iteration has no stabilizing gain to start from.
    MAX_ITERATIONS
        The run reached `maxiter`.
    STALLED
        The steps stopped decreasing above `rtol`.
    OVERFLOW
        The value matrix or the state overflowed.
    STOPPED
        `iterations` or a callback ended the run before it converged.
    INACCURATE_WINDOWS
        The simulated or measured windows are less accurate than `rtol`.
    INPUT_MATRIX_MISMATCH
        A `Plant` does not respond as its B says.
    NOT_LINEARIZABLE
        A nonlinear system has no Jacobian at the operating point.
    INPUT_WITHOUT_EFFECT
        An input of a nonlinear system has no effect near the operating point.
    INSUFFICIENT_DATA
        There are too few usable samples.
    INSUFFICIENT_EXCITATION
        The data do not separate the effects of the signals.
    UNDERSAMPLED
        A mode is too fast for the sample period.
    MODEL_MISMATCH
        No linear time-invariant model explains the data.
    UNCERTAIN_MODEL
        The controller fails on too many of the models that fit the data.
    HIDDEN_DYNAMICS
        Unmeasured states or dead time make the gain unstable.
    UNSTABLE_WHEN_HELD
        The continuous gain is unstable when it is held between samples.
    REGION_NOT_STABILIZED
        No policy stabilizes most of the requested region.
    INVALID_PROBLEM
        One plant of a batch has matrices that `lqr_gpi` rejects.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.FailureReason("stopped").name
    'STOPPED'
    """

    NOT_STABILIZABLE = auto()
    NOT_DETECTABLE = auto()
    UNSTABLE_SOLUTION = auto()
    UNSTABLE_DISCOUNTED_OPTIMUM = auto()
    UNSTABLE_INITIAL_GAIN = auto()
    MAX_ITERATIONS = auto()
    STALLED = auto()
    OVERFLOW = auto()
    STOPPED = auto()
    INACCURATE_WINDOWS = auto()
    INPUT_MATRIX_MISMATCH = auto()
    NOT_LINEARIZABLE = auto()
    INPUT_WITHOUT_EFFECT = auto()
    INSUFFICIENT_DATA = auto()
    INSUFFICIENT_EXCITATION = auto()
    UNDERSAMPLED = auto()
    MODEL_MISMATCH = auto()
    UNCERTAIN_MODEL = auto()
    HIDDEN_DYNAMICS = auto()
    UNSTABLE_WHEN_HELD = auto()
    REGION_NOT_STABILIZED = auto()
    INVALID_PROBLEM = auto()


class LearningError(RuntimeError):
    """A run did not end in a converged, stabilizing controller.

    Parameters
    ----------
    message : str
        The cause and the remedy.
    result : LearningResult, optional
        The partial run.
    reason : FailureReason, optional
        The cause, for programs.

    Attributes
    ----------
    reason : FailureReason
        The cause.
    result : LearningResult or None
        The partial run, with its history. None if the data were rejected
        before the first iteration.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> try:
    ...     gpi.lqr_gpi([[1, 0], [0, 1]], [[0], [1]], 1, 1)
    ... except gpi.LearningError as error:
    ...     print(error.result.converged, error)
    False The plant is not stabilizable: ...
    """

    def __init__(
        self, message: str, result: Any = None, *, reason: FailureReason | None = None
    ) -> None:
        super().__init__(message)
        self.result, self.reason = result, reason


class UnsolvableProblemError(LearningError, ValueError):
    """The arguments state a problem that has no stabilizing solution."""
