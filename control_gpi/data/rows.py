"""Row validation for a log: one row per timestamp, in increasing order."""

from collections.abc import Sequence

import numpy as np

from ..linalg.arrays import Array


def merge_rows(
    t: Array, signals: Array, labels: Sequence[str], output_count: int, time_label: str
) -> tuple[Array, Array]:
    """Drop rows with no time or no data, and merge rows with equal timestamps.

    `t` has shape (rows,) and `signals` (signals, rows), with the `output_count`
    measured signals before the inputs. NaN marks a missing value.
    """
    row_indices = np.flatnonzero(~(np.isnan(t) | np.isnan(signals).all(axis=0)))
    if len(row_indices) < len(t):
        t, signals = t[row_indices], signals[:, row_indices]
    if len(t) < 2:
        raise ValueError(
            f"The log needs two rows with a time and data; it has {len(t)}."
        )
    intervals = np.diff(t)
    if (intervals < 0).any():
        i = int((intervals < 0).argmax())
        raise ValueError(
            f"Time goes backwards in column '{time_label}': row {row_indices[i + 1]} "
            f"is {-intervals[i]:.6g} earlier than the previous row. Sort the rows, or "
            "if the clock restarted, split the log there and pass a list of "
            "trajectories."
        )
    if intervals.all():
        return t, signals
    is_first = np.append(True, intervals > 0)
    t, merged_indices = t[is_first], np.cumsum(is_first) - 1
    merged = np.full((len(signals), len(t)), np.nan)
    for i, signal in enumerate(signals):
        is_present = ~np.isnan(signal)
        indices, values = merged_indices[is_present], signal[is_present]
        # An input can switch at a timestamp, so its last value there is used.
        is_conflict = (np.diff(indices) == 0) & (np.diff(values) != 0)
        if i < output_count and is_conflict.any():
            raise ValueError(
                f"Column '{time_label}' has a duplicate timestamp: row "
                f"{row_indices[is_present][is_conflict.argmax() + 1]} repeats a time "
                f"with another value of '{labels[i]}'. Log the time with more digits, "
                "or drop the duplicates."
            )
        is_last = np.diff(indices, append=len(t)) > 0
        merged[i, indices[is_last]] = values[is_last]
    return t, merged


def check_signals(signals: Array, labels: Sequence[str], output_count: int) -> None:
    """Raise ValueError for an empty signal, or for a measured angle that wraps."""
    for i, (label, signal) in enumerate(zip(labels, signals, strict=True)):
        values = signal[~np.isnan(signal)]
        if not len(values):
            raise ValueError(f"Column '{label}' is empty. Every signal needs values.")
        if i < output_count:
            _check_angle_wrap(values, label)


def _check_angle_wrap(values: Array, label: str) -> None:
    """Raise if a signal spans one period, jumps by it, and is smooth modulo it."""
    for period, period_text in ((2 * np.pi, "2π"), (360.0, "360")):
        min_jump = 0.8 * period
        if not min_jump < np.ptp(values) < 1.2 * period:
            continue
        values = _remove_dropouts(values, period / 2)
        steps = np.abs(np.diff(values))
        is_jump = steps > min_jump
        circular_steps = np.minimum(steps, period - steps)
        if is_jump.any() and np.quantile(circular_steps, 0.9) < period / 10:
            i = int(is_jump.argmax())
            raise ValueError(
                f"Column '{label}' is an angle that wraps: it jumps by about "
                f"{period_text}, from {values[i]:.4g} to {values[i + 1]:.4g}. Unwrap "
                f"it first, with numpy.unwrap(angle, period={period:.16g})."
            )


def _remove_dropouts(values: Array, min_jump: float) -> Array:
    """Remove each run of one constant value that lies between two opposite jumps."""
    run_starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    steps = np.diff(values[run_starts])
    jump_signs = np.sign(steps) * (np.abs(steps) > min_jump)
    is_dropout = np.append(0, jump_signs) * np.append(jump_signs, 0) < 0
    return values[~np.repeat(is_dropout, np.diff(run_starts, append=len(values)))]
