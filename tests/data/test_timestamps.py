"""Time columns become exact seconds, or raise an error that names the ambiguity."""

import datetime
import re

import control as ct
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import control_gpi as gpi
from tests.support.tables import TABLE, read_table

pytestmark = pytest.mark.filterwarnings("error")


def read_times(values, **options):
    table = {"t": values, "y": np.arange(len(values)), "u": np.ones(len(values))}
    return gpi.Trajectory.from_table(table, "t", "y", "u", **options)


def create_timestamps(start, period, count=60):
    return pd.date_range(start, periods=count, freq=pd.Timedelta(seconds=period))


@pytest.mark.parametrize("start", ["2026-03-26 11:59:59", "2026-03-01 23:59:59"])
@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y%m%dT%H%M%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d.%m.%y, %H:%M:%S.%f",
        "%y-%m-%d %H:%M:%S.%f+01:00",
        "%H:%M:%S.%f %d/%m/%Y",
        "%a %d/%m/%Y %H:%M:%S.%f",
        "%d-%b-%Y %H:%M:%S.%f",
        "%d-%b-%y %H:%M:%S.%f",
        "%B %d, %Y %I:%M:%S.%f %p",
        "%H:%M:%S.%f",
        "%H:%M:%S,%f",
        "%I:%M:%S.%f %p",
    ],
)
def test_text_is_read_through_noon_and_midnight(start, time_format):
    text = create_timestamps(start, 0.05).strftime(time_format)
    assert_allclose(read_times(text).t, 0.05 * np.arange(60), rtol=0, atol=1e-10)


FAST = create_timestamps("2026-03-26 12:00", 0.05)
ELAPSED = FAST - FAST[0]
NANOSECONDS = pd.date_range("2026-03-29 00:59:59.9999", periods=60, freq="2500ns")
ZONED = NANOSECONDS.tz_localize("UTC").tz_convert("Europe/Paris")
DAILY = create_timestamps("2026-03-01", 86400)
TIME_COLUMNS = {
    "timestamps": (FAST, 0.05),
    "datetime objects": (list(FAST.to_pydatetime()), 0.05),
    "time objects": (FAST.time, 0.05),
    "date objects": (DAILY.date, 86400),
    "timedeltas": (ELAPSED, 0.05),
    "timedelta objects": (list(ELAPSED.to_pytimedelta()), 0.05),
    "timedelta text": ([str(value) for value in ELAPSED], 0.05),
    "optional fraction": ([str(value) for value in FAST.to_pydatetime()], 0.05),
    "minutes and seconds": (FAST.strftime("%M:%S.%f"), 0.05),
    "hours past 24": ([f"{hour}:00:00" for hour in range(60)], 3600),
    "ISO dates": (DAILY.strftime("%Y-%m-%d"), 86400),
    "day-first dates": (DAILY.strftime("%d.%m.%Y"), 86400),
    "zoned": (pd.Series(ZONED), 2.5e-6),
    "zoned objects": (list(ZONED), 2.5e-6),
    "zoned text": (ZONED.astype(str), 2.5e-6),
    "zoned polars": (pl.Series(pd.Series(ZONED)), 2.5e-6),
    "zoned pyarrow": (pa.chunked_array([pa.array(ZONED)]), 2.5e-6),
    "zoned pandas on pyarrow": (
        pd.Series(ZONED).convert_dtypes(dtype_backend="pyarrow"),
        2.5e-6,
    ),
    "polars times": (pl.Series(list(FAST.time)), 0.05),
    "polars text": (pl.Series(list(FAST.astype(str))), 0.05),
}


@pytest.mark.parametrize("name", TIME_COLUMNS)
def test_dates_and_durations_become_exact_seconds(name):
    values, period = TIME_COLUMNS[name]
    log = read_times(values)
    assert_allclose(log.t, period * np.arange(60), rtol=1e-14)
    assert not log.has_ambiguous_time_unit


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_array(FAST.to_numpy("datetime64[ms]")[:4], [0, 0, 1, 0]),
        [*FAST[:2], None, FAST[3]],
        [" 12:00:00", "12:00:00.05 ", "", "12:00:00.15"],
    ],
)
def test_rows_with_a_missing_timestamp_are_dropped(values):
    log = read_times(values)
    assert_array_equal([log.t, log.y[0]], [[0, 0.05, 0.15], [0, 1, 3]])


@pytest.mark.parametrize(
    "time_format", ["%d-%m-%y %H:%M", "%m/%d/%y %H:%M", "%y.%m.%d %H:%M"]
)
@pytest.mark.parametrize("period", [12 * 3600, 86400, 7 * 86400])
def test_field_order_is_never_misread(time_format, period):
    random = np.random.default_rng(0)
    read_count = 0
    for day, count in random.integers([0, 2], [3000, 80], (12, 2)).tolist():
        start = datetime.datetime(2020, 1, 1, 12) + datetime.timedelta(day)
        text = create_timestamps(start, period, count).strftime(time_format)
        try:
            log = read_times(text)
            read_count += 1
        except ValueError as error:
            assert "time_format=" in str(error)
            log = read_times(text, time_format=time_format)
        assert_array_equal(log.t, period * np.arange(count))
    assert read_count >= 6


@pytest.mark.parametrize("count", [10, 400])
@pytest.mark.parametrize("time_format", ["%d-%m-%y %H:%M", "%d/%m/%Y %H:%M"])
def test_day_first_timestamps_every_12_hours(time_format, count):
    text = create_timestamps("2026-03-01 12:00", 43200, count).strftime(time_format)
    assert_array_equal(read_times(text).t, 43200 * np.arange(count))


@pytest.mark.parametrize(
    ("text", "period"),
    [
        (["01/03/2026 12:00", "02/03/2026 12:00", "03/03/2026 12:00"], 86400),
        (["12:00", "12:01", "12:02"], 60),
    ],
)
def test_ambiguous_text_suggests_a_working_format(text, period):
    with pytest.raises(ValueError, match=text[0]) as error:
        read_times(text)
    time_format = re.search("time_format='(.*?)'", str(error.value))[1]
    assert_array_equal(
        read_times(text, time_format=time_format).t, period * np.arange(3)
    )


@pytest.mark.parametrize(
    ("values", "expected_text"),
    [
        (["2026-03-01 12:00", "2026-03-01 12:01", "Total"], "'Total' in row 2"),
        (["26/03/2026 12:00", None, "Total"], "'Total' in row 2"),
        (["26/03/2026 12:00", "32/03/2026 12:00"], "'32/03/2026 12:00' in row 1"),
        (["27/03/2026 12:00", "26/03/2026 12:00"], "row 1 is 86400 earlier"),
        (["12:00:05", "12:00:06", "12:00:01"], "row 2 is 5 earlier"),
        (["01/03 12:00", "02/03 12:00"], "'01/03 12:00' in row 0"),
        ([FAST[0], "later"], "'later' in row 1"),
        (["s", "0", "1"], "'s' in row 0"),
        ([None, None], "it has 0"),
    ],
)
def test_invalid_timestamps_are_named(values, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        read_times(values)


EPOCH_NANOSECONDS = 1_774_526_400_000_000_001 + 2500 * np.arange(4)


@pytest.mark.parametrize(
    ("values", "time_unit", "expected"),
    [
        ([1_774_526_400_000, 1_774_526_400_010], "ms", [0, 0.01]),
        ([1_774_526_400_000, np.nan, 1_774_526_400_010], "ms", [0, 0.01]),
        ([1_774_526_400_000_000, 1_774_526_400_000_003], "us", [0, 3e-6]),
        (EPOCH_NANOSECONDS[:2], "ns", [0, 2.5e-6]),
        (EPOCH_NANOSECONDS[:2].astype(str), "ns", [0, 2.5e-6]),
        (pd.Series([None, *EPOCH_NANOSECONDS[:2]], dtype="Int64"), "ns", [0, 2.5e-6]),
        ([1.7e9, 1.7e9 + 1], "s", [1.7e9, 1.7e9 + 1]),
        ([10, 30], "ms", [0.01, 0.03]),
        ([0, 1.5], "min", [0, 90]),
        (np.array([0, 100], np.int8), "h", [0, 360000]),
        ([0, 0.25], "D", [0, 21600]),
    ],
)
def test_time_unit_converts_numbers_to_seconds(values, time_unit, expected):
    log = read_times(values, time_unit=time_unit)
    assert_array_equal(log.t, expected)
    assert not log.has_ambiguous_time_unit


@pytest.mark.parametrize(
    ("origin", "expected"),
    [(0, False), (1.7e9, False), (17 * 10**11, True), (17 * 10**17, True)],
)
def test_large_numbers_without_a_unit_are_flagged(origin, expected):
    times = origin + np.arange(3)
    for log in read_times(times), gpi.Trajectory(times, [0, 1, 2], [1, 1, 1]):
        assert log.has_ambiguous_time_unit is expected
        assert_array_equal(np.diff(log.t), [1, 1])


def test_time_unit_is_rejected_for_dates():
    with pytest.raises(ct.ControlArgument, match="time_unit='ms'"):
        read_times(FAST, time_unit="ms")


def test_epoch_milliseconds_give_the_integral_gain_of_seconds():
    log = read_table(TABLE.assign(t=17 * 10**11 + 10 * TABLE.index), time_unit="ms")
    system = ct.ss([[0, 1], [4, 0]], [[0], [1]], np.eye(2), 0)
    expected, _, _ = ct.lqr(system, np.eye(3), 1, integral_action=np.eye(1, 2))
    result = gpi.lqr_gpi(log, np.eye(3), 1, integral_action=np.eye(1, 2))
    assert_allclose(result.K, expected, rtol=1e-7)
