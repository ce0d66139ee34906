"""Logs as one set of standardized samples, with their gaps and faults marked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from ..linalg.arrays import Array, replace_zero_scales
from .faults import detect_faults
from .trajectory import Trajectory

# An interval of more sample periods than this is a gap, whatever the clock.
_MAX_INTERVAL = 6.5
# An interval within this many periods of a whole number of them is on the clock.
_CLOCK_TOLERANCE = 0.25
# The origin is the center if it is within this many standard deviations of the mean.
_MAX_ORIGIN_DISTANCE = 2.0


@dataclass(frozen=True, eq=False)
class Samples:
    """N samples of p outputs and m inputs. Interval k starts at sample k."""

    y: Array
    """(N, p), interpolated where it is not observed."""
    is_observed: Array
    u: Array
    step: Array
    """The length of each interval, in periods."""
    is_valid_interval: Array
    """Whether the input is known up to the next sample of the same log."""
    is_first_order_hold: Array
    log_index: Array

    def select_rows(self, rows: Array) -> Samples:
        """Return the samples at increasing indices; skipped rows become gaps."""
        part = Samples(**{name: value[rows] for name, value in vars(self).items()})
        is_adjacent = np.diff(rows, append=-1) == 1
        return replace(part, is_valid_interval=part.is_valid_interval & is_adjacent)


@dataclass(frozen=True, eq=False)
class StandardizedLogs:
    """Samples of (signal − center)/scale. Vectors list the outputs, then the inputs."""

    samples: Samples
    center: Array
    scale: Array
    mean: Array
    standard_deviation: Array
    """Zero for a signal that is constant."""
    period: float
    """The usual time between samples."""
    sensor_period: float
    """The usual time between values of the slowest output."""
    fault_counts: Array
    used_fraction: float
    """The fraction of the intervals that are not gaps."""
    has_ambiguous_time_unit: bool


def standardize_logs(
    logs: Sequence[Trajectory], center: Array | None
) -> StandardizedLogs:
    """Concatenate the logs. The default center is the origin, or else the mean."""
    period = _estimate_period(np.concatenate([_get_intervals(log.t) for log in logs]))
    parts, sensor_periods, fault_counts = zip(
        *(_convert_log(log, index, period) for index, log in enumerate(logs)),
        strict=True,
    )
    samples = parts[0]
    if len(parts) > 1:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        samples = Samples(*map(np.concatenate, columns))
    is_valid = samples.is_valid_interval
    # The held input of a last sample never acts.
    is_applied = is_valid | np.roll(is_valid & samples.is_first_order_hold, 1)
    inputs = samples.u[is_applied] if is_applied.any() else samples.u
    mean, deviation, extent = np.transpose(
        [(each.mean(), each.std(), np.ptp(each)) for each in (*samples.y.T, *inputs.T)]
    )
    deviation *= extent > 1e-14 * np.abs(mean)
    if center is None:
        is_central = (np.abs(mean) <= _MAX_ORIGIN_DISTANCE * deviation).all()
        center = mean * (not is_central)
    scale = replace_zero_scales(np.where(deviation, deviation, np.abs(mean - center)))
    p = samples.y.shape[1]
    for values, part in (samples.y, slice(p)), (samples.u, slice(p, None)):
        values -= center[part]
        values /= scale[part]
    return StandardizedLogs(
        samples,
        center,
        scale,
        mean,
        deviation,
        period,
        period * _round_to_clock(max(sensor_periods) / period),
        np.sum(fault_counts, axis=0),
        float(is_valid.sum() / (len(is_valid) - len(logs))),
        any(log.has_ambiguous_time_unit for log in logs),
    )


def _convert_log(
    log: Trajectory, index: int, period: float
) -> tuple[Samples, float, Array]:
    """Return the samples, the period of the slowest output, and the fault counts."""
    is_observed = ~np.isnan(log.x)
    fault_counts = np.zeros(len(log.x), int)
    for i, values in enumerate(log.x):
        is_fault = detect_faults(values[is_observed[i]])
        is_observed[i, np.flatnonzero(is_observed[i])[is_fault]] = False
        fault_counts[i] = is_fault.sum()
    sensor_period = max(_get_median_interval(log.t[row], period) for row in is_observed)
    intervals = _get_intervals(log.t)
    is_valid = intervals <= _MAX_INTERVAL * sensor_period
    inputs = []
    for values in log.u:
        filled, is_known = _fill_input(log.t, values, log.hold)
        inputs.append(filled)
        is_valid &= is_known

    # Dropped samples return as unobserved ones, so a delay is a number of rows.
    step, is_valid = np.append(intervals / period, 1), np.append(is_valid, False)
    tick_count = np.round(step)
    is_split = is_valid & (np.abs(step - tick_count) < _CLOCK_TOLERANCE)
    counts = np.where(is_split, np.maximum(tick_count, 1), 1).astype(int)
    source = np.repeat(np.arange(len(step)), counts)
    tick = np.arange(len(source)) - (np.cumsum(counts) - counts)[source]
    step = np.where(is_valid, step / counts, 1)[source]
    elapsed = log.t - log.t[0]
    t = elapsed[source] + tick * step * period
    y = [
        np.interp(t, elapsed[row], values[row])
        for row, values in zip(is_observed, log.x, strict=True)
    ]
    is_ramp = log.hold == "foh"
    u = [np.interp(t, elapsed, each) if is_ramp else each[source] for each in inputs]
    samples = Samples(
        np.column_stack(y),
        is_observed.T[source] & (tick == 0)[:, None],
        np.column_stack(u),
        step,
        is_valid[source],
        np.full(len(t), is_ramp),
        np.full(len(t), index, np.int32),
    )
    return samples, sensor_period, fault_counts


def _get_intervals(t: Array) -> Array:
    """Return the time steps, without the jitter of floating-point timestamps."""
    intervals = np.diff(t)
    is_even = np.abs(intervals - np.median(intervals)) <= 4 * np.spacing(abs(t).max())
    if is_even.any():
        intervals[is_even] = intervals[is_even].mean()
    return intervals


def _estimate_period(intervals: Array) -> float:
    """Return the mean of the intervals that span one tick of the clock."""
    median = np.quantile(intervals, 0.5, method="lower")
    is_single = np.abs(intervals / median - 1) < 2 * _CLOCK_TOLERANCE
    return float(median + np.mean(intervals[is_single] - median))


def _round_to_clock(step: float) -> float:
    """Return a number of periods, at least 1, rounded if it is on the clock."""
    is_on_clock = abs(step - round(step)) < _CLOCK_TOLERANCE
    return max(round(step) if is_on_clock else step, 1)


def _get_median_interval(t: Array, default: float) -> float:
    return float(np.median(np.diff(t))) if len(t) > 1 else default


def _fill_input(t: Array, values: Array, hold: str) -> tuple[Array, Array]:
    """Return an input at every time, and whether it is known over each interval.

    Each input has its own clock. Where it skips a tick, it may have changed unlogged.
    """
    is_logged = ~np.isnan(values)
    times, levels = t[is_logged], values[is_logged]
    spacing, period = np.diff(times), _get_median_interval(times, np.inf)
    is_covered = spacing <= 1.5 * period
    if not is_covered.all():
        is_regular = np.mean(np.abs(spacing / period - 1) < _CLOCK_TOLERANCE) > 0.6
        local_period = np.maximum(period, median_filter(spacing, 25, mode="mirror"))
        is_covered = spacing <= (1.5 if is_regular else _MAX_INTERVAL) * local_period
        # It cannot have changed and returned in less than its shortest dwell time.
        dwell_times = np.diff(times[1:][np.diff(levels) != 0])
        is_short = spacing <= dwell_times.min(initial=np.inf)
        is_covered |= (np.diff(levels) == 0) & is_short
    latest = np.cumsum(is_logged) - 1
    is_known = np.append(is_covered, False)[latest[:-1]]
    if hold == "foh":
        return np.interp(t, times, levels), is_known
    is_recent = t[1:] - times[latest[:-1]] <= (1 + _CLOCK_TOLERANCE) * period
    return levels[np.maximum(latest, 0)], is_known | ((latest[:-1] >= 0) & is_recent)
