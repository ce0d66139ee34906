"""Sensor faults: spikes, dropouts, and repeated or clipped values."""

import numpy as np

from ..linalg.arrays import Array

# The 97th percentile of the steps needs about this many of them.
_MIN_RUN_COUNT = 100
# A step of this many times the 97th percentile is 9 standard deviations of noise.
_JUMP_RATIO = 4.0
# Steps of up to this many quantization levels are ordinary next to a repeated value.
_MAX_QUANTIZED_STEP = 4.0
# A run is a fault if a working sensor produces it in under this fraction of logs.
_MIN_RUN_PROBABILITY = 0.1


def detect_faults(values: Array) -> Array:
    """Return a mask of the values, shape (samples,), that are not measurements.

    Equal consecutive values form a run. A run that is entered and left by opposite
    jumps is a spike or a dropout. A sensor with resolution q that moves by s per
    sample repeats a value with a probability of about q/s, so a run that is too long
    for its neighbouring steps is a frozen, forward-filled or clipped sensor.
    """
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(starts) < _MIN_RUN_COUNT:
        return np.zeros(len(values), bool)
    levels, lengths = values[starts], np.diff(starts, append=len(values))
    steps = np.diff(levels)
    sizes = np.abs(steps)
    jumps = np.sign(steps) * (sizes > _JUMP_RATIO * np.quantile(sizes, 0.97))
    is_invalid = np.append(0, jumps) * np.append(jumps, 0) < 0

    # Differenced signals reach one level with different rounding errors.
    spacings = np.diff(np.unique(levels[~is_invalid]))
    spacings = spacings[spacings > 1e-6 * np.median(sizes)]
    resolution = np.quantile(spacings, 0.1) if len(spacings) else np.inf
    is_valid_step = ~(is_invalid[1:] | is_invalid[:-1])
    sizes = np.pad(sizes * is_valid_step, 1)
    local_step = np.minimum(sizes[1:], sizes[:-1])
    repeat_probability = 1 / np.maximum(
        local_step / (_MAX_QUANTIZED_STEP * resolution), 1
    )
    # Rounded timestamps split the levels of a differenced signal, which hides q. The
    # observed rate of single repeats is a lower bound that needs no q.
    probability = np.maximum(repeat_probability, np.mean(lengths == 2))
    is_repeated = len(starts) * probability ** (lengths - 1) < _MIN_RUN_PROBABILITY
    # A sensor that is slower than the log repeats far more values than expected.
    if np.mean(lengths > 1) > 0.5 + repeat_probability.mean():
        is_repeated[:] = True
    for limit in levels.min(), levels.max():
        is_at_limit = levels == limit
        is_invalid |= is_at_limit & (is_at_limit & is_repeated).any()
    mask = np.repeat(is_invalid | is_repeated, lengths)
    mask[starts] = is_invalid
    return mask
