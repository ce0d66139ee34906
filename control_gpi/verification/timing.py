"""Measure when a loop applies its feedback, from the inputs that it reports."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ..linalg.arrays import Array

_MAX_DELAY_COUNT = 32
# The right delay explains an increment of the input up to single-precision rounding.
_MATCH_TOLERANCE = 1e-4
# This many consecutive matches occur by chance once in 1e10 samples.
_MATCH_COUNT = 3
# A loop that adds a varying signal of its own never matches, so the search ends.
_MAX_INCREMENT_COUNT = 256


class LoopTiming(NamedTuple):
    """u is −Ky of `delay_count` samples before, held for `hold_count` samples."""

    delay_count: int = 0
    hold_count: int = 1


class TimingEstimator:
    """Finds the delay d at which Δu[k] = −KΔy[k − d], between the changes of u.

    The probe and the set points drop out wherever they are constant.
    """

    def __init__(self, K: Array) -> None:
        self._K = K
        self._feedback: deque[Array] = deque(maxlen=_MAX_DELAY_COUNT + 1)
        self._input: Array | None = None
        self._offsets = np.zeros((0, len(K)))
        self._matches: list[LoopTiming] = []
        self._increment_count = self._interval = self._feedback_change_count = 0

    def estimate_timing(self, y: Array, u: Array) -> LoopTiming | None:
        """Process one sample. Return the timing once, when it is confirmed."""
        if self._increment_count > _MAX_INCREMENT_COUNT:
            return None
        feedback, previous = self._K @ y, self._input
        if self._feedback:
            self._feedback_change_count += (feedback != self._feedback[0]).any()
        self._feedback.appendleft(feedback)
        self._input, self._interval = u, self._interval + 1
        if previous is not None and (u == previous).all():
            return None
        offsets = u + np.array(self._feedback)
        if previous is not None:
            errors = np.abs(offsets[: len(self._offsets)] - self._offsets).sum(axis=1)
            self._record_match(errors / np.abs(u - previous).sum())
        self._offsets, self._interval, self._feedback_change_count = offsets, 0, 0
        self._increment_count += 1
        if len(self._matches) < _MATCH_COUNT:
            return None
        self._increment_count += _MAX_INCREMENT_COUNT
        return min(self._matches)

    def _record_match(self, errors: Array) -> None:
        delay = int(errors.argmin())
        if errors[delay] > _MATCH_TOLERANCE:
            self._matches = []
            return
        # With a quantized or slow sensor, u also rests while the feedback does.
        hold = self._interval if self._feedback_change_count > 1 else 1
        self._matches = [each for each in self._matches if each.delay_count == delay]
        self._matches.append(LoopTiming(delay, hold))
