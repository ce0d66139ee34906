"""Which gain the online learner applies: switches to verified gains, and fallbacks."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..data.buffer import SampleBuffer
from ..errors import FailureReason
from ..linalg.arrays import TINY, Array, set_read_only
from ..verification.timing import LoopTiming
from .executor import FitExecutor
from .refit import FitOutcome, FitRequest, LoopSettings, VerifiedGain
from .schedule import FIRST_FIT_COUNT, FitSchedule

# A switch waits until its predicted transient is under one standard deviation of the
# usual motion. That bound doubles with each wait as long as the first verified fit, so
# that a state which stays away from the set point cannot block the switch.
# Once old samples are dropped, a gain is kept against one that is this many times less
# precise, unless they differ by this many of the new standard errors.
_MAX_STD_RATIO = 2.0


@dataclass(frozen=True)
class _Submission:
    """The counts when a fit was submitted. A later fallback invalidates the fit."""

    count: int
    fallback_count: int
    window_length: int


class GainSupervisor:
    """The state machine: K0 → a verified gain that waits → that gain → K0.

    A fit covers the samples since the last fallback, for at most `window_duration`.
    """

    def __init__(
        self,
        settings: LoopSettings,
        buffer: SampleBuffer,
        executor: FitExecutor,
        window_duration: float,
    ) -> None:
        self._settings, self._buffer, self._executor = settings, buffer, executor
        self._window_duration, self._schedule = window_duration, FitSchedule()
        self._submission = _Submission(0, 0, 0)
        self._pending: FitOutcome | None = None
        self._pending_feedback: Array | None = None
        self._wait_start = self._doubling_count = 0
        self._rejected_K: Array | None = None
        self._fallback_message = ""
        self._message = "There are too few samples so far. Keep calling update()."
        self.gain: VerifiedGain | None = None
        self.reason: FailureReason | None = None
        self.switch_count = self.fallback_count = 0

    @property
    def K(self) -> Array:
        """The gain to apply."""
        return self._settings.K0 if self.gain is None else self.gain.result.K

    @property
    def status(self) -> str:
        """The cause of a fallback that is still in effect, and the latest outcome."""
        return f"{self._fallback_message} {self._message}".strip()

    @property
    def probe_direction(self) -> Array | None:
        """While a switch waits, an input that moves the state to the set point."""
        return None if self._pending is None else self._pending_feedback

    def process_rows(self, rows: Array) -> None:
        """Guard, fit and switch, after `rows` were appended to the buffer."""
        count = self._buffer.count
        if self.gain is not None:
            self._guard_rows(self.gain, rows)
        if count >= self._schedule.next_fit and not self._executor.is_busy:
            self._submit_fit()
        if outcome := self._executor.collect_outcome():
            self._process_outcome(outcome)
        if self._pending is not None:
            self._switch_if_bumpless(self._pending, rows)

    def _guard_rows(self, gain: VerifiedGain, rows: Array) -> None:
        p = self.K.shape[1]
        for index, row in enumerate(rows, self._buffer.count - len(rows) + 1):
            if cause := gain.guard.check_sample(row):
                self._rejected_K = self.K
                self._restore_initial_gain(f"at t = {row[0]:.6g}, {cause}.")
                self._schedule.start_epoch(index)
                return
            timing = gain.timing_estimator.estimate_timing(row[1 : 1 + p], row[1 + p :])
            if timing is not None and self._correct_timing(gain, timing):
                return

    def _correct_timing(self, gain: VerifiedGain, timing: LoopTiming) -> bool:
        """Fall back and fit again if the loop is slower than was verified."""
        delay, hold = np.multiply(timing, gain.sample_period).tolist()
        verified, tolerance = gain.settings, gain.sample_period / 2
        if (
            delay < verified.command_delay + tolerance
            and hold < max(verified.period, gain.sample_period) + tolerance
        ):
            return False
        period = max(verified.period, hold if timing.hold_count > 1 else 0)
        self._settings = replace(verified, period=period, command_delay=delay)
        self._restore_initial_gain(
            f"the loop applies the feedback {delay:.3g} late and holds it for "
            f"{hold:.3g}, which the gain was not verified for."
        )
        self._schedule.next_fit = self._buffer.count
        return True

    def _submit_fit(self) -> None:
        count, schedule, gain = self._buffer.count, self._schedule, self.gain
        chunks = self._buffer.get_chunks(count - schedule.epoch_start)
        start_time = self._buffer.latest_time - self._window_duration
        length = sum(len(x) - x[:, 0].searchsorted(start_time) for x in chunks)
        chunks = self._buffer.get_chunks(max(int(length), FIRST_FIT_COUNT))
        self._submission = _Submission(
            count, self.fallback_count, sum(map(len, chunks))
        )
        request = FitRequest(
            self._settings,
            chunks,
            count - schedule.epoch_start,
            self._rejected_K if count < schedule.retry_start else None,
            gain.motion_std if gain else None,
        )
        self._executor.submit_fit(request)

    def _process_outcome(self, outcome: FitOutcome) -> None:
        submission, schedule = self._submission, self._schedule
        if submission.fallback_count != self.fallback_count:
            return
        schedule.plan_next_fit(
            submission.count, submission.window_length, outcome.gain is not None
        )
        if outcome.gain is None:
            self._pending = None
            prefix = "The latest fit left K unchanged. " if self.gain else ""
            self._message, self.reason = prefix + outcome.message, outcome.reason
            return
        has_all_samples = (
            submission.window_length == submission.count - schedule.epoch_start
        )
        if has_all_samples or not self._is_less_informative(outcome.gain):
            if self._pending is None:
                self._wait_start = self._buffer.count
                self._doubling_count = submission.window_length
            self._pending = outcome
            self._message = "A new gain is verified, and waits for a bumpless switch."

    def _is_less_informative(self, new: VerifiedGain) -> bool:
        """Tell whether a gain only confirms the current one, with less precision."""
        assert new.result.K_std is not None
        return bool(
            self.gain is not None
            and new.relative_std > _MAX_STD_RATIO * self.gain.relative_std
            and np.all(abs(new.result.K - self.K) <= _MAX_STD_RATIO * new.result.K_std)
        )

    def _switch_if_bumpless(self, outcome: FitOutcome, rows: Array) -> None:
        gain, count = outcome.gain, self._buffer.count
        assert gain is not None
        self._pending_feedback = gain.guard.compute_feedback(rows[-1])
        transient = gain.guard.predict_switch_transient(self.K, rows).min()
        if (
            math.log2(transient + TINY) * self._doubling_count
            > count - self._wait_start
        ):
            return
        self._schedule.record_switch(count)
        set_read_only(gain.result.K)
        self.gain, self._pending = gain, None
        self._fallback_message, self._message, self.reason = "", outcome.message, None
        self.switch_count += 1

    def _restore_initial_gain(self, cause: str) -> None:
        self.gain = self._pending = None
        self._fallback_message = f"K is K0 again: {cause}"
        self._message, self.reason = "", FailureReason.MODEL_MISMATCH
        self.switch_count += 1
        self.fallback_count += 1
