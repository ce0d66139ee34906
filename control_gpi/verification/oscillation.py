"""Detect an oscillation whose amplitude grows, with no model."""

from collections import deque

import numpy as np

from ..linalg.arrays import Array

# A new extreme counts if it extends the signal's range by this fraction.
_MIN_RANGE_GROWTH = 0.1
# A transient or a sinusoid sets at most two alternating extremes.
_MAX_ALTERNATION_COUNT = 2
# An unstable mode has a constant period. Where it does not pass the last extreme in
# every half period, the intervals still differ by at most this factor.
_MAX_INTERVAL_RATIO = 3
# A step is this many times the range of that many samples before it, in which there
# was no alternation.
_STEP_RATIO, _RECENT_COUNT = 6.0, 4


class OscillationDetector:
    """Counts how often each signal has set a new maximum and minimum in alternation.

    The range starts at ±`amplitude`. A step, such as a set point causes, restarts the
    count, and so does an irregular interval. A held value counts as one sample.
    """

    def __init__(self, amplitude: Array) -> None:
        self._lower, self._upper = -amplitude, amplitude.copy()
        self._sides, self._counts = np.zeros((2, len(amplitude)), int)
        self._alternation_indices, self._intervals = np.zeros((2, len(amplitude)), int)
        self._recent = deque([np.zeros(len(amplitude))], _RECENT_COUNT)
        self._index = self._expiry_index = self._growing_signal = 0

    def find_growing_signal(self, values: Array) -> int | None:
        """Process one sample. Return the index of a growing oscillation, or None."""
        if (values != self._recent[-1]).any():
            self._index += 1
            for i in np.flatnonzero((values > self._upper) | (values < self._lower)):
                self._extend_range(int(i), values[i])
            self._recent.append(values)
        return self._growing_signal if self._index < self._expiry_index else None

    def _extend_range(self, i: int, value: float) -> None:
        side = 1 if value > self._upper[i] else -1
        margin = _MIN_RANGE_GROWTH * (self._upper[i] - self._lower[i])
        (self._upper if side > 0 else self._lower)[i] = value + side * margin
        recent = [each[i] for each in self._recent]
        interval = self._index - self._alternation_indices[i]
        is_jump = abs(value - recent[-1]) > _STEP_RATIO * (max(recent) - min(recent))
        is_step = is_jump and interval > _RECENT_COUNT
        if side == self._sides[i] and not is_step:
            return
        if is_step:
            self._counts[i] = 0
        elif interval > _MAX_INTERVAL_RATIO * self._intervals[i]:
            self._counts[i] = min(self._counts[i], 1)
        self._counts[i] += 1
        self._sides[i], self._intervals[i] = side, interval
        self._alternation_indices[i] = self._index
        if self._counts[i] > _MAX_ALTERNATION_COUNT:
            self._growing_signal = i
            self._expiry_index = self._index + _MAX_INTERVAL_RATIO * int(interval)
