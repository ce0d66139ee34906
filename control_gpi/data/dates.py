"""Timestamp text to seconds: this module selects the format, and pandas parses."""

import re
from typing import Any

import numpy as np
lazy import pandas as pd

from ..linalg.arrays import Array
from .columns import MISSING_MARKERS, shorten_text

SECONDS_PER_DAY = 86400

# A date whose field order the text does not state, such as 01/03/2026 or 01-03-26.
_NUMERIC_DATE = r"(?<![\d:.])(\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2}))(?:T|,|\b)"
# A date with a leading four-digit year or with the name of a month.
_UNAMBIGUOUS_DATE = (
    r"^\d{4}[-/.]\d\d?[-/.]\d|^\d{8}[T ]\d"
    r"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/. ]*\d"
)
_MERIDIEM = r"(?i)\s*[AP]M$"
_REFERENCE_DATE = "2000-01-01"


def is_timestamp_text(text: str) -> bool:
    """Tell a date, a time of day or a duration from a number or a label."""
    pattern = rf"\d:\d|\d days?|{_NUMERIC_DATE}|{_UNAMBIGUOUS_DATE}"
    return bool(re.search(pattern, text.strip()))


def compute_elapsed_seconds(timestamps: Any) -> Array:
    """Return seconds from the first datetime or timedelta that is not NaT."""
    if getattr(timestamps.dtype, "tz", None) is not None:
        timestamps = pd.DatetimeIndex(timestamps).tz_convert(None)
    array = np.asarray(timestamps)
    if np.datetime_data(array.dtype)[0] in ("Y", "M"):
        array = array.astype("datetime64[D]")
    if np.isnat(array).all():
        return np.full(len(array), np.nan)
    return (array - array[np.isnat(array).argmin()]) / np.timedelta64(1, "s")


def create_parse_error(name: str, value: Any, row: int) -> ValueError:
    """Return the error for a `value` of column `name` that is not a timestamp."""
    return ValueError(
        f"Column '{name}' has the text '{shorten_text(value)}' in row {row}, where a "
        "timestamp is expected. Correct or remove that row, or state the format, as in "
        "time_format='%d/%m/%Y %H:%M:%S.%f'."
    )


def parse_timestamp_text(array: Array, name: str, time_format: str | None) -> Array:
    """Return seconds from the first timestamp, with NaN for missing values."""
    text = pd.Series(array).dropna().astype(str).str.strip()
    text = text[~text.isin(MISSING_MARKERS)]
    first = text.iloc[0]
    if not time_format and re.search(r":\d\d,\d", first):
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        first = text.iloc[0]
    if time_format:
        parsed = compute_elapsed_seconds(
            pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
        )
        if not re.search("%[djYycx]|ISO8601|mixed", time_format):
            parsed = _unwrap_midnight(parsed)
    elif re.search(_NUMERIC_DATE, first):
        parsed = _parse_numeric_dates(text, name)
    elif re.fullmatch(r"\d+:\d\d", first):
        raise ValueError(
            f"Column '{name}' has the time '{first}', which is either hours and "
            "minutes or minutes and seconds. Pass time_format='%H:%M' or '%M:%S'."
        )
    elif re.fullmatch(r"\d+:\d\d\.\d+", first):
        parsed = _parse_durations("00:" + text)
    elif re.match(r"-?\d+ days?\b", first):
        parsed = _parse_durations(text)
    elif re.fullmatch(r"\d+:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm]|Z|[+-][\d:]+)?", first):
        parsed = _parse_clock_times(text)
    elif re.search(_UNAMBIGUOUS_DATE, first):
        parsed = compute_elapsed_seconds(_parse_dates(text))
    else:
        parsed = np.full(len(text), np.nan)
    if np.isnan(parsed).any():
        row = text.index[np.isnan(parsed).argmax()]
        raise create_parse_error(name, text[row], row)
    seconds = np.full(len(array), np.nan)
    seconds[text.index] = parsed
    return seconds


def _parse_durations(text: pd.Series) -> Array:
    return compute_elapsed_seconds(pd.to_timedelta(text, errors="coerce"))


def _parse_clock_times(text: pd.Series) -> Array:
    """Parse times of day, or elapsed times whose hours pass 24."""
    if text.str.match(r"2[4-9]:|[3-9]\d:|\d{3,}:").any():
        return _parse_durations(text)
    timestamps = _parse_dates(f"{_REFERENCE_DATE} " + text)
    return _unwrap_midnight(compute_elapsed_seconds(timestamps))


def _unwrap_midnight(seconds: Array) -> Array:
    """Add a day wherever the time of day decreases by more than half a day."""
    is_next_day = np.diff(seconds, prepend=seconds[0]) < -SECONDS_PER_DAY / 2
    return seconds + SECONDS_PER_DAY * np.cumsum(is_next_day)


def _parse_dates(text: pd.Series) -> pd.Series:
    """Parse dates whose field order is unambiguous, with NaT for invalid ones."""

    def parse_with_format(values: pd.Series, time_format: str) -> pd.Series:
        return pd.to_datetime(values, format=time_format, utc=True, errors="coerce")

    if parse_with_format(text.iloc[:1], "ISO8601").notna().all():
        return parse_with_format(text, "ISO8601")
    # One format for all rows is over ten times faster than format="mixed". pandas
    # infers none from a 12-hour clock, so that is inferred without its AM or PM.
    first, meridiem_count = re.subn(_MERIDIEM, "", text.iloc[0])
    if time_format := pd.tseries.api.guess_datetime_format(first):
        if meridiem_count:
            time_format = time_format.replace("%H", "%I") + " %p"
        timestamps = parse_with_format(text, time_format)
        remainder = parse_with_format(text[timestamps.isna()], "mixed")
        return pd.concat([timestamps.dropna(), remainder]).sort_index()
    return parse_with_format(text, "mixed")


def _parse_numeric_dates(text: pd.Series, name: str) -> Array:
    """Parse dates such as 01/03/26 in the one field order that fits every row.

    An order fits if every date exists and time does not decrease. Among several, one
    with no interval of a day or more is a log that runs through midnight.
    """
    dates = text.str.extract(_NUMERIC_DATE, expand=False)
    clock_times = text.str.replace(_NUMERIC_DATE, "", n=1, regex=True).str.strip()
    clock_seconds = compute_elapsed_seconds(
        _parse_dates((f"{_REFERENCE_DATE} " + clock_times).str.strip())
    )
    codes, unique_dates = pd.factorize(dates, use_na_sentinel=False)
    _, separator, _, _, last_field = re.split(r"(\D)", unique_dates[0])
    orders = ["dmY", "mdY"] if len(last_field) == 4 else ["dmy", "mdy", "ymd"]
    candidates = {}
    for order in orders:
        date_format = separator.join(f"%{field}" for field in order)
        days = pd.to_datetime(unique_dates, format=date_format, errors="coerce")
        candidates[date_format] = compute_elapsed_seconds(days)[codes] + clock_seconds
    # With no order left, the caller reports the invalid or decreasing row.
    default = min(candidates.values(), key=lambda seconds: np.isnan(seconds).sum())
    valid = {key: t for key, t in candidates.items() if (np.diff(t) >= 0).all()}
    contiguous = {
        key: t for key, t in valid.items() if (np.diff(t) < SECONDS_PER_DAY).all()
    }
    seconds, *alternatives = (contiguous or valid).values() or [default]
    if any(not np.array_equal(seconds, other) for other in alternatives):
        raise ValueError(
            f"Column '{name}' has ambiguous dates: '{unique_dates[0]}' to "
            f"'{unique_dates[-1]}' fit the day and month orders {list(valid)}. State "
            f"the format of '{text.iloc[0]}', as in "
            f"time_format='{next(iter(valid))}{_describe_clock(clock_times.iloc[0])}'."
        )
    return seconds


def _describe_clock(clock_time: str) -> str:
    """Return the strftime format of a time of day, with a leading space."""
    inferred = pd.tseries.api.guess_datetime_format(f"{_REFERENCE_DATE} {clock_time}")
    return (inferred or " %H:%M:%S").removeprefix("%Y-%m-%d").rstrip()
