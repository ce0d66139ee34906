"""Conversion of a time column of numbers, dates or durations to floats."""

import datetime
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np
lazy import pandas as pd

from ..linalg.arrays import Array
from .columns import flatten_column, is_missing, parse_numbers
from .dates import (
    SECONDS_PER_DAY,
    compute_elapsed_seconds,
    create_parse_error,
    is_timestamp_text,
    parse_timestamp_text,
)

NANOSECONDS_PER_UNIT = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "min": 60 * 10**9,
    "h": 3600 * 10**9,
    "D": SECONDS_PER_DAY * 10**9,
}
# Unix time is below this in seconds until the year 5138, and above it in
# milliseconds since 1973.
MAX_EPOCH_SECONDS = 1e11
# float64 represents every integer up to this exactly.
MAX_EXACT_INTEGER = 2**53


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """A parsed time column."""

    name: str
    values: Array
    """The time of each row, of shape (rows,); NaN where it is missing."""
    has_ambiguous_unit: bool = False


def parse_time_column(
    values: Any, name: str, time_unit: str | None = None, time_format: str | None = None
) -> TimeColumn:
    """Convert dates and durations to seconds from the first, and numbers by unit."""
    if time_unit is not None and time_unit not in list(NANOSECONDS_PER_UNIT):
        raise ValueError(
            f"time_unit must be one of {list(NANOSECONDS_PER_UNIT)}, but is "
            f"{time_unit!r}."
        )
    array = _convert_to_array(values, name)
    first = next((value for value in array if not is_missing(value)), None)
    is_text = isinstance(first, str | datetime.time)
    if array.dtype.kind in "mM":
        seconds = compute_elapsed_seconds(array)
    elif isinstance(first, datetime.date | np.datetime64):
        seconds = _convert_objects(array, name, pd.to_datetime, utc=True)
    elif isinstance(first, datetime.timedelta | np.timedelta64):
        seconds = _convert_objects(array, name, pd.to_timedelta)
    elif first is not None and (
        time_format or (is_text and is_timestamp_text(str(first)))
    ):
        seconds = parse_timestamp_text(array, name, time_format)
    else:
        return _convert_numbers(array, name, time_unit)
    if time_unit not in (None, "s"):
        raise ct.ControlArgument(
            f"time_unit={time_unit!r} applies to numbers, but column '{name}' holds "
            "dates or durations, which become seconds. Omit time_unit."
        )
    return TimeColumn(name, seconds)


def _convert_to_array(values: Any, name: str) -> Array:
    dtype: Any = getattr(values, "dtype", None)
    if hasattr(dtype, "na_value"):
        # NumPy would convert these pandas extension types to objects or to floats.
        if dtype.kind == "M":
            return np.asarray(
                pd.DatetimeIndex(pd.to_datetime(values, utc=True)).tz_convert(None)
            )
        if dtype.kind in "iu" and values.isna().any():
            return np.asarray(values.astype(object))
    return flatten_column(values, name)


def _convert_numbers(array: Array, name: str, time_unit: str | None) -> TimeColumn:
    numbers = parse_numbers(array, name)
    is_present = ~np.isnan(numbers)
    magnitude = np.abs(numbers[is_present]).max(initial=0)
    if magnitude > (MAX_EXACT_INTEGER if time_unit is None else MAX_EPOCH_SECONDS):
        # Subtract the origin before the conversion rounds. Values that were rounded
        # already keep their magnitude, from which the rounding error is known.
        if array.dtype.kind in "iu":
            numbers = (array - array.min()).astype(float)
        elif array.dtype.kind != "f" and all(
            str(value).strip().isdigit() for value in array[is_present]
        ):
            integers = np.array([int(value) for value in array[is_present]])
            numbers[is_present] = integers - integers.min()
        elif magnitude <= MAX_EXACT_INTEGER and not (numbers[is_present] % 1).any():
            numbers = numbers - numbers[is_present].min()
    if time_unit is None:
        return TimeColumn(name, numbers, bool(magnitude > MAX_EPOCH_SECONDS))
    nanoseconds = NANOSECONDS_PER_UNIT[time_unit]
    if nanoseconds < 10**9:
        return TimeColumn(name, numbers / (10**9 // nanoseconds))
    return TimeColumn(name, numbers * (nanoseconds // 10**9))


def _convert_objects(array: Array, name: str, convert: Any, **options: Any) -> Array:
    timestamps = convert(array, errors="coerce", **options)
    for row in np.flatnonzero(timestamps.isna()).tolist():
        if not is_missing(array[row]):
            raise create_parse_error(name, array[row], row)
    return compute_elapsed_seconds(timestamps)
