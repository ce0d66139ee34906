"""Every table type gives the same log, and every invalid column a named cause."""

import io

import control as ct
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from tests.support.tables import TABLE, assert_matches_table, read_table, t, x

LISTS = TABLE.to_dict("list")


def round_trip_mat(variables, **options):
    scipy.io.savemat(file := io.BytesIO(), variables, oned_as="column")
    return scipy.io.loadmat(file, **options)


def replace_value(column, row, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table


STRUCT = {"rig": LISTS}
TABLES = {
    "dict of lists": LISTS,
    "record array": TABLE.to_records(),
    "polars": pl.DataFrame(LISTS),
    "polars with nulls": pl.from_pandas(TABLE.reindex(range(-1, 400))),
    "pyarrow table": pa.concat_tables([pa.table(TABLE[:9]), pa.table(TABLE[9:])]),
    "pyarrow record batch": pa.record_batch(LISTS),
    "pandas on pyarrow": TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "mat variables": round_trip_mat(LISTS),
    "mat struct": round_trip_mat(STRUCT)["rig"],
    "mat struct element": round_trip_mat(STRUCT)["rig"][0, 0],
    "squeezed mat struct": round_trip_mat(STRUCT, squeeze_me=True)["rig"],
    "mat_struct": round_trip_mat(STRUCT, squeeze_me=True, struct_as_record=False)[
        "rig"
    ],
    "mat struct array": round_trip_mat({"rig": TABLE.to_records(False)})["rig"],
    "numbers as text": TABLE.astype(str),
    "nullable floats": TABLE.convert_dtypes().reindex(range(-1, 400)),
    "spaces in names": TABLE.rename(columns=" {} ".format),
    "upper case": TABLE.rename(columns=str.upper),
    "exact match first": TABLE.assign(T=20.0, POS=0.0),
    "exact match in the index": TABLE.assign(T=20.0).set_index("t"),
    "index level": TABLE.assign(run=1).set_index(["run", "t"]),
    "empty rows": TABLE.reindex(np.arange(0, 400, 0.5)),
    "duplicate rows": TABLE.loc[np.repeat(TABLE.index, 2)],
    "one signal per row": pd.concat(
        [TABLE[["t", name]] for name in TABLE.columns[1:]]
    ).sort_values("t"),
}


@pytest.mark.parametrize("name", TABLES)
def test_table_types_give_the_same_log(name):
    assert_matches_table(read_table(TABLES[name]))


@pytest.mark.parametrize("index_name", [None, "t"])
def test_time_none_selects_the_index(index_name):
    table = TABLE.set_index("t").rename_axis(index_name)
    assert_matches_table(read_table(table, time=None))


@pytest.mark.parametrize("dtype", [int, float])
def test_masked_values_are_missing(dtype):
    values = np.ma.masked_equal(np.arange(400, dtype=dtype), 7)
    log = read_table(LISTS | {"pos": values})
    assert_array_equal(np.flatnonzero(np.isnan(log.x[0])), [7])
    assert values.data[7] == 7


@pytest.mark.parametrize(
    ("table", "options", "expected_text"),
    [
        (TABLE.rename(columns={"pos": "Pos."}), {}, "'pos'.*Did you mean 'Pos.'"),
        (pd.concat([TABLE, TABLE.pos], axis=1), {}, "2 columns 'pos'"),
        (TABLE.assign(Pos=0), {"states": "POS"}, r"\['pos', 'Pos'\]"),
        (TABLE, {"states": ["pos", "T"]}, "'t' and 'T'"),
        (TABLE, {"inputs": None}, "inputs="),
        (replace_value("vel", 7, "ERR"), {}, "'vel'.*'ERR' in row 7"),
        (replace_value("vel", 7, np.inf), {}, "'vel' is infinite in row 7"),
        (replace_value("t", 9, 0.02), {}, "column 't': row 9"),
        (TABLE.assign(t=t.round(1)), {}, "'t' has a duplicate timestamp: row 1"),
        (TABLE.assign(volts=np.nan), {}, "'volts' is empty"),
        (TABLE.assign(pos=1j), {}, "'pos'.*complex"),
        (TABLE[:0], {}, "it has 0"),
        (TABLE[:1], {}, "it has 1"),
        (LISTS | {"vel": [1, 2]}, {}, "'vel' has 2 rows"),
        (LISTS | {"vel": x}, {}, r"'vel'.*\(2, 400\)"),
        (round_trip_mat(STRUCT), {}, r"table\['rig'\]"),
        (round_trip_mat(STRUCT, simplify_cells=True), {}, r"table\['rig'\]"),
        (round_trip_mat(STRUCT | {"t": t}), {"states": "rig", "inputs": "t"}, "'rig'"),
        (LISTS, {"time": None}, "time=None"),
        (TABLE.set_index(["t", "pos"]), {"time": None}, r"\['t', 'pos'\]"),
        ("log.csv", {}, "from_csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_tables_get_a_short_message_with_the_cause(
    table, options, expected_text
):
    with pytest.raises((ValueError, ct.ControlArgument), match=expected_text) as error:
        read_table(table, **options)
    assert len(str(error.value)) < 300


def test_unused_entries_of_an_npz_file_are_not_loaded():
    np.savez(file := io.BytesIO(), settings={"gain": 2}, **LISTS)
    file.seek(0)
    assert_matches_table(read_table(np.load(file)))


@pytest.mark.parametrize("text", ["−1.5", "(1.5)", "1.5-", "1,5", "1 234.5"])
def test_other_number_notations_are_not_called_missing(text):
    with pytest.raises(ValueError, match=r"'vel'.*row 7") as error:
        read_table(replace_value("vel", 7, text))
    assert "na_values" not in str(error.value)
