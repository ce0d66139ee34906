"""Tell a loop that runs in real time from a simulation, by how it calls `update`."""

import sys
import time
from typing import NamedTuple
lazy import resource

# The times are compared with the wall clock over at least this many samples, against
# jitter. They follow it if the durations agree within this fraction.
_GROUP_SAMPLE_COUNT, _CLOCK_TOLERANCE = 16, 0.02
# A thread has waited if it was off the CPU for this fraction of an interval.
_MIN_IDLE_FRACTION = 0.2
# The waits must add up to this many seconds: three ticks of the CPU clock on Windows.
_MIN_IDLE_DURATION = 0.05
# Either test needs this many observations, of which this fraction pass.
_MIN_OBSERVATION_COUNT, _MIN_PASS_FRACTION = 4, 0.75


class ClockReading(NamedTuple):
    """The wall clock and the thread's CPU clock, in seconds."""

    wall: float
    cpu: float
    wait_count: int | None
    """The thread's voluntary context switches, where the system counts them."""


def read_clocks() -> ClockReading:
    """Read the clocks of the calling thread."""
    wait_count = None
    if sys.platform == "linux":
        wait_count = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return ClockReading(time.perf_counter(), time.thread_time(), wait_count)


class PacingDetector:
    """Detects a paced loop: its times follow the wall clock, or it waits between calls.

    A simulation does neither, though it may be preempted.
    """

    def __init__(self) -> None:
        self._previous: ClockReading | None = None
        self._call_count = self._wait_count = 0
        self._idle_duration = 0.0
        self._group_start = 0.0, 0.0
        self._group_size = self._group_count = self._synchronous_count = 0

    @property
    def is_paced(self) -> bool:
        """Whether the calls so far were paced."""
        return _is_majority(self._synchronous_count, self._group_count) or (
            _is_majority(self._wait_count, self._call_count)
            and self._idle_duration > _MIN_IDLE_DURATION
        )

    def record_call(self, t: float, sample_count: int, now: ClockReading) -> None:
        """Record a call with `sample_count` samples, of which the last is at t."""
        previous, self._previous = self._previous, now
        if previous is None:
            self._group_start = t, now.wall
            return
        wall = now.wall - previous.wall
        idle = wall - (now.cpu - previous.cpu)
        is_voluntary = now.wait_count is None or now.wait_count != previous.wait_count
        self._call_count += 1
        self._wait_count += is_voluntary and idle > _MIN_IDLE_FRACTION * wall
        self._idle_duration += idle
        self._group_size += sample_count
        if self._group_size >= _GROUP_SAMPLE_COUNT:
            ratio = (now.wall - self._group_start[1]) / (t - self._group_start[0])
            self._synchronous_count += abs(ratio - 1) < _CLOCK_TOLERANCE
            self._group_count += 1
            self._group_start, self._group_size = (t, now.wall), 0


def _is_majority(pass_count: int, count: int) -> bool:
    return count >= _MIN_OBSERVATION_COUNT and pass_count >= _MIN_PASS_FRACTION * count
