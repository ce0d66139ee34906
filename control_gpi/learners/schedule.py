"""When the online learner fits, on which samples, and when it may retry a gain."""

import math
from dataclasses import dataclass

# The first fit has this many samples, which is the probe's longest step.
FIRST_FIT_COUNT = 256
# A noisy fit needs this many. With fewer, noise masked a lightly damped mode in 3 of 42
# simulated servos.
MIN_NOISY_SAMPLE_COUNT = 768
# Each fit has this many times the samples of the last. Twice keeps the total work
# linear, and the error within √2 of that of all the samples. Until there is a gain,
# the fits are closer.
_GROWTH_WITH_GAIN, _GROWTH_WITHOUT_GAIN = 2.0, 1.5
# A gain that ran for this many times the samples that supported it was not unstable
# from the start, so its fallback does not count against the verification.
_SURVIVAL_RATIO = 16


@dataclass
class FitSchedule:
    """All attributes are sample counts. An epoch is the samples since a fallback."""

    epoch_start: int = 0
    next_fit: int = FIRST_FIT_COUNT
    retry_start: int = 0
    """From here on, a rejected gain may return though its fallback is unexplained."""
    first_switch: int | None = None
    """When the gain left K0 in this epoch."""
    failure_count: int = 0
    """The number of consecutive epochs that ended soon after their first switch."""

    def plan_next_fit(self, count: int, window_length: int, has_gain: bool) -> None:
        """Schedule the fit after one on the `window_length` samples up to `count`."""
        growth = _GROWTH_WITH_GAIN if has_gain else _GROWTH_WITHOUT_GAIN
        self.next_fit = count + math.ceil((growth - 1) * window_length)
        for start in self.retry_start, self.epoch_start + MIN_NOISY_SAMPLE_COUNT:
            if count < start and not has_gain:
                self.next_fit = min(self.next_fit, start)

    def record_switch(self, count: int) -> None:
        """Record that a learned gain was adopted."""
        if self.first_switch is None:
            self.first_switch = count

    def start_epoch(self, count: int) -> None:
        """Discard the samples so far after a fallback, and back off exponentially."""
        assert self.first_switch is not None
        evidence = self.first_switch - self.epoch_start
        has_survived = count - self.first_switch > _SURVIVAL_RATIO * evidence
        self.failure_count = 0 if has_survived else self.failure_count + 1
        self.retry_start = count + (not has_survived) * evidence * 2**self.failure_count
        self.epoch_start, self.first_switch = count, None
        self.next_fit = count + FIRST_FIT_COUNT
