"""A probing signal of random steps."""

import numpy as np

from ..linalg.arrays import Array

# The signal spends equal time in steps of each of these lengths, in samples.
_STEP_LENGTHS = 2 ** np.arange(2, 9)
_CUMULATIVE_PROBABILITIES = np.cumsum(1 / _STEP_LENGTHS) / np.sum(1 / _STEP_LENGTHS)


class StepProbe:
    """Independent random steps of ±amplitude, one sequence for each input."""

    def __init__(self, amplitude: Array, seed: int | None) -> None:
        self._amplitude, self._random = amplitude, np.random.default_rng(seed)
        self._signs = np.zeros(len(amplitude))
        self._remaining_counts = np.zeros(len(amplitude), int)

    def draw_sample(self, direction: Array | None = None) -> Array:
        """Return the next value of each sequence, with the signs of any `direction`."""
        for i in np.flatnonzero(self._remaining_counts <= 0):
            sign, quantile = self._random.random(2)
            self._signs[i] = 1.0 if sign < 0.5 else -1.0
            index = np.searchsorted(_CUMULATIVE_PROBABILITIES[:-1], quantile)
            self._remaining_counts[i] = _STEP_LENGTHS[index]
        self._remaining_counts -= 1
        signs = self._signs if direction is None else direction
        return np.copysign(self._amplitude, signs)
