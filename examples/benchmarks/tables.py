"""CPU time of Trajectory.from_csv on a log with a time column and three signals.

Usage: python -m examples.benchmarks.tables [ROW_COUNT]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import control_gpi as gpi


def measure_cpu_time(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def main(row_count):
    signals = np.random.default_rng(0).standard_normal((row_count, 3)).round(5)
    table = pd.DataFrame(signals, columns=["angle", "rate", "volts"])
    timestamps = pd.date_range("2026-03-26 23:00", periods=row_count, freq="10ms")
    iso_text = timestamps.astype(str)
    clock_text = iso_text.str.slice(11)
    day_first_text = iso_text.str.slice(8, 10) + "/03/2026 " + clock_text
    time_columns = {
        "numbers": np.arange(row_count) / 100,
        "ISO 8601": iso_text,
        "day first": day_first_text,
        "time of day": clock_text,
    }
    print('| Time column | `from_csv` | with `sep=","` | `pandas.read_csv` alone |')
    print("| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "log.csv"
        arguments = (path, "time", ["angle", "rate"], ["volts"])
        for name, values in time_columns.items():
            table.assign(time=values).to_csv(path, index=False)
            cpu_times = [
                measure_cpu_time(gpi.Trajectory.from_csv, *arguments),
                measure_cpu_time(gpi.Trajectory.from_csv, *arguments, sep=","),
                measure_cpu_time(pd.read_csv, path),
            ]
            print(f"| {name} |", *(f"{seconds:.1f} s |" for seconds in cpu_times))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
