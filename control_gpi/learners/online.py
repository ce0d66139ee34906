"""A learner that is fed one sample at a time."""

import math
from collections.abc import Sequence
from typing import Any, Self

import control as ct
import numpy as np

from ..data.buffer import SampleBuffer
from ..data.probe import StepProbe
from ..errors import FailureReason, LearningError
from ..identification.identify import MAX_SIGNALS
from ..linalg.arrays import Array, set_read_only
from ..problems import validation
from ..problems.cost import Cost
from ..problems.labels import create_default_labels
from ..results.linear import LearningResult
from .executor import FitExecutor
from .refit import LoopSettings
from .schedule import FIRST_FIT_COUNT
from .supervisor import GainSupervisor

MAX_BUFFER_SIZE = 10_000_000
# Squares of larger values would overflow.
_MAX_MAGNITUDE = 1e100


class OnlineLearner:
    """Learn the LQR gain inside your own control loop, with A and B unknown.

    At each sample, apply ``u = -learner.K @ x + learner.probe()`` and pass both to
    `update`. The latest samples are identified as a log, and the windows of the
    iteration come from that model. The gain changes only when it is verified as held
    for the update period. A guard checks every sample against the model, and restores
    `K0` if the state leaves what the model explains. Memory is constant.

    Parameters
    ----------
    nstates, ninputs : int
        The size of the plant.
    Q, R : array_like
        The weights. A scalar is a multiple of the identity.
    N, discount : optional
        As for `lqr_gpi`.
    K0 : array_like, optional
        The gain until a better one is supported, and after a fallback. It must
        stabilize the plant. The default is zero.
    amplitude : float or array_like, optional
        The size of the probing signal, for all inputs or for each. `probe` needs it.
    memory : float, optional
        The mean age of the samples in a fit, which covers the last ``2 * memory``, so
        that the gain follows a drifting plant. By default a fit covers the buffer.
    period : float, optional
        The time for which you hold each input, if it is longer than the time
        between samples.
    states, inputs : list of str, optional
        The names of the signals.
    seed : int, optional
        Seeds the probing signal.
    input_limits : (lower, upper), optional
        The limits of the actuators, in the units of `u`. `compute_input` and `update`
        clip to them, and a gain that they would destabilize is not adopted.
    real_time : bool, optional
        True runs fits in a worker process, so that `update` never waits. False runs
        them inside `update`, so that a simulation is reproducible. By default it is
        True once the times follow the wall clock or the loop waits at every sample.
    buffer_size : int, optional
        The largest number of samples in a fit.

    Attributes
    ----------
    K : ndarray
        The current gain.
    switches : int
        How often the gain has changed, fallbacks included.
    fallbacks : int
        How often a learned gain was replaced by `K0`.
    status : str
        Why the gain is what it is.
    real_time : bool
        Whether fits run in the worker process.

    Examples
    --------
    >>> import numpy as np
    >>> import control_gpi as gpi
    >>> learner = gpi.OnlineLearner(1, 1, Q=4, R=1, amplitude=0.5)
    >>> x, dt = np.zeros(1), 0.01
    >>> for step in range(500):
    ...     u = -learner.K @ x + learner.probe()
    ...     learner.update(step * dt, x, u)
    ...     x = x + dt * u  # the plant is an integrator
    >>> learner.K.round(6)
    array([[2.]])
    """

    def __init__(
        self,
        nstates: int,
        ninputs: int,
        Q: Any,
        R: Any,
        N: Any = None,
        *,
        discount: float | None = None,
        K0: Any = None,
        amplitude: Any = None,
        memory: float | None = None,
        period: float | None = None,
        states: Sequence[str] | None = None,
        inputs: Sequence[str] | None = None,
        seed: int | None = 0,
        input_limits: Any = None,
        real_time: bool | None = None,
        buffer_size: int = 65_536,
    ) -> None:
        n = validation.validate_count(nstates, "nstates")
        m = validation.validate_count(ninputs, "ninputs")
        validation.check_size_limit(
            n + m, MAX_SIGNALS, "states and inputs", "Use fewer."
        )
        if input_limits is not None:
            input_limits = validation.validate_limits(input_limits, "input_limits", m)
        if real_time not in (None, True, False):
            raise ValueError(
                f"real_time must be True, False or None, but is {real_time!r}."
            )
        if memory is not None:
            memory = validation.validate_positive_number(memory, "memory")
        K0 = validation.validate_matrix(0 if K0 is None else K0, "K0", m, n)
        if period is not None:
            period = validation.validate_positive_number(period, "period")
        self._limits, self._probe = input_limits, None
        if amplitude is not None:
            amplitude = validation.validate_per_signal(amplitude, "amplitude", m)
            self._probe = StepProbe(amplitude, seed)
        settings = LoopSettings(
            Cost.from_arguments(Q, R, N, discount, n, m),
            *_validate_labels(states, inputs, n, m),
            set_read_only(K0),
            period or 0.0,
            input_limits,
            np.zeros(m) if amplitude is None else amplitude,
        )
        self._buffer = SampleBuffer(_validate_buffer_size(buffer_size), 1 + n + m)
        self._executor = FitExecutor(real_time)
        self._supervisor = GainSupervisor(
            settings, self._buffer, self._executor, 2 * (memory or math.inf)
        )

    @property
    def K(self) -> Array:
        """The current gain."""
        return self._supervisor.K

    @property
    def switches(self) -> int:
        """How often the gain has changed, fallbacks included."""
        return self._supervisor.switch_count

    @property
    def fallbacks(self) -> int:
        """How often a learned gain was replaced by `K0`."""
        return self._supervisor.fallback_count

    @property
    def status(self) -> str:
        """Why the gain is what it is."""
        return self._supervisor.status

    @property
    def real_time(self) -> bool:
        """Whether fits run in the worker process."""
        return self._executor.is_real_time

    def probe(self) -> Array:
        """Return the probing signal for the next sample: random steps of ±amplitude.

        While a new gain waits for a bumpless switch, their signs steer the state to
        the set point.

        Returns
        -------
        ndarray
            One value for each input, to be added to the feedback.
        """
        if self._probe is None:
            raise ValueError(
                "amplitude is not set, and no default is safe for every plant. Pass "
                "amplitude to OnlineLearner, or add a probing signal of your own."
            )
        return self._probe.draw_sample(self._supervisor.probe_direction)

    def compute_input(self, x: Any, feedforward: Any = 0.0) -> Array:
        """Return feedforward − Kx + probe, clipped to `input_limits`.

        Parameters
        ----------
        x : array_like
            The deviation of the measured state from its set point.
        feedforward : float or array_like, optional
            The input at the set point, and your own probe if there is no `amplitude`.

        Returns
        -------
        ndarray
            The input to apply, and to pass to `update`.
        """
        m, n = self.K.shape
        if np.ndim(feedforward) == 0:
            feedforward = np.full(m, feedforward)
        u = validation.validate_vector(feedforward, "feedforward", m)
        u -= self.K @ validation.validate_vector(x, "x", n)
        if self._probe is not None:
            u += self.probe()
        return u if self._limits is None else u.clip(*self._limits)

    def update(self, t: Any, x: Any, u: Any) -> None:
        """Process one sample, or a block of them.

        Parameters
        ----------
        t : float or array_like
            The time, or increasing times.
        x : array_like
            The measured state at t; for a block, of shape (states, times).
        u : array_like
            The whole input that is held from t until the next sample.

        Raises
        ------
        ValueError
            If the sample is bad. The learner is then as it was before the call.
        """
        rows = self._validate_rows(t, x, u)
        self._executor.record_call(float(rows[-1, 0]), len(rows))
        self._buffer.append_rows(rows)
        self._supervisor.process_rows(rows)

    def result(self) -> LearningResult:
        """Return the run that gave the current gain.

        Returns
        -------
        LearningResult
            With `K_std`, the operating point, and the identified model.

        Raises
        ------
        LearningError
            If the gain is `K0`.
        """
        if (gain := self._supervisor.gain) is None:
            reason = self._supervisor.reason or FailureReason.INSUFFICIENT_DATA
            message = f"The data support no gain yet, so K is K0. {self.status}"
            raise LearningError(message, reason=reason)
        return gain.result

    def close(self) -> None:
        """End the worker process, if there is one. A later fit starts another."""
        self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<OnlineLearner: {self.switches} switches. {self.status}>"

    def _validate_rows(self, t: Any, x: Any, u: Any) -> Array:
        """Return the samples as rows [t, x, u]."""
        t, (m, n) = validation.validate_real_array(t, "t").reshape(-1), self.K.shape
        if not len(t):
            raise ValueError("The block is empty. Give at least one sample.")
        rows = np.empty((len(t), 1 + n + m))
        rows[:, 0], signals, inputs = t, rows[:, 1:], rows[:, 1 + n :]
        if len(t) == 1:
            signals[0, :n] = validation.validate_vector(x, "x", n)
            inputs[0] = validation.validate_vector(u, "u", m)
        else:
            signals[:, :n] = validation.validate_matrix(x, "x", n, len(t)).T
            inputs[:] = validation.validate_matrix(u, "u", m, len(t)).T
        latest = self._buffer.latest_time
        if t[0] <= latest or (t[1:] <= t[:-1]).any():
            raise ValueError(
                f"t must increase, but repeats or decreases after {latest:.12g}. "
                "Pass each sample once, in order."
            )
        if np.abs(signals).max() > _MAX_MAGNITUDE:
            raise ValueError(
                f"x or u exceeds {_MAX_MAGNITUDE:g}. Check the sensors and the loop."
            )
        if self._limits is not None:
            inputs.clip(*self._limits, out=inputs)
        return rows


def _validate_labels(
    states: Sequence[str] | None, inputs: Sequence[str] | None, n: int, m: int
) -> tuple[list[str], list[str]]:
    states = create_default_labels("x", n) if states is None else list(map(str, states))
    inputs = create_default_labels("u", m) if inputs is None else list(map(str, inputs))
    if (len(states), len(inputs), len({*states, *inputs})) != (n, m, n + m):
        raise ct.ControlDimension(
            f"states needs {n} names and inputs {m}, all different, but they are "
            f"{states} and {inputs}."
        )
    return states, inputs


def _validate_buffer_size(value: Any) -> int:
    size = validation.validate_count(value, "buffer_size")
    if not FIRST_FIT_COUNT <= size <= MAX_BUFFER_SIZE:
        raise ValueError(
            f"buffer_size must be from {FIRST_FIT_COUNT} to {MAX_BUFFER_SIZE:,} "
            f"samples, but is {size:,}."
        )
    return size
