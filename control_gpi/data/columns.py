"""Column lookup in tables, and conversion of a column to floats."""

import difflib
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any

import control as ct
import numpy as np
lazy import pandas as pd

from ..linalg.arrays import Array

MISSING_MARKERS = ("", "None", "nan", "NaN", "NaT", "<NA>")
_MAT_METADATA_KEYS = ("__header__", "__version__", "__globals__")

type ColumnLoader = Callable[[], Any]


def select_columns(table: Any, names: Sequence[str | None]) -> list[Any]:
    """Return the named columns or index levels of `table`; None selects its index.

    Whitespace around names is ignored. So is letter case, unless a name has an
    exact match.
    """
    labels, loaders = _list_columns(table)
    selected = []
    name_by_index: dict[int, str] = {}
    for name in names:
        if name is None:
            selected.append(_get_index(table))
            continue
        index = _find_label(labels, name)
        if index is None:
            raise ValueError(_describe_missing_column(name, labels, loaders))
        if name_by_index.setdefault(index, name) != name:
            raise ValueError(
                f"The names '{name_by_index[index]}' and '{name}' both match the "
                f"column '{labels[index]}'. The table has {_format_labels(labels)}."
            )
        selected.append(loaders[index]())
    return selected


def flatten_column(values: Any, name: str) -> Array:
    """Return a column as a 1-D array, with NaN, NaT or None at masked entries."""
    array = np.asarray(values)
    if array.squeeze().ndim > 1:
        raise ct.ControlDimension(
            f"Column '{name}' must hold one signal, but has shape {array.shape}."
        )
    if np.ma.is_masked(values):
        array = array.copy() if array.dtype.kind in "fmM" else array.astype(object)
        array[values.mask] = None
    array = array.reshape(-1)
    if array.size and isinstance(array[0], np.ndarray):
        # loadmat wraps each field of a struct, and each entry of a cell, in an array.
        if array.size == 1:
            return flatten_column(array[0], name)
        if all(np.size(entry) == 1 for entry in array):
            return np.concatenate(list(array), axis=None)
    return array


def parse_numbers(values: Any, name: str) -> Array:
    """Return a column as floats, with NaN for its missing values."""
    array = flatten_column(values, name)
    if array.dtype.kind in "OUST":
        array = _parse_objects(array, name)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"Column '{name}' must hold real numbers, not {array.dtype}.")
    if np.isinf(array).any():
        raise ValueError(
            f"Column '{name}' is infinite in row {np.isinf(array).argmax()}. Replace "
            "that value with NaN, which marks it as missing."
        )
    return array.astype(float, copy=False)


def is_missing(value: Any) -> bool:
    """Tell whether `value` is blank text or a missing-value marker."""
    return str(value).strip() in MISSING_MARKERS


def shorten_text(value: Any) -> str:
    """Return `value` as one line that is short enough for an error message."""
    text = " ".join(str(value).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def _parse_objects(array: Array, name: str) -> Array:
    numbers = np.empty(len(array))
    for row, value in enumerate(array.tolist()):
        try:
            numbers[row] = float(value)
        except TypeError, ValueError:
            if not is_missing(value):
                raise ValueError(
                    f"Column '{name}' has the text '{shorten_text(value)}' in row "
                    f"{row}, where a number is expected. {_suggest_fix(value, row)}"
                ) from None
            numbers[row] = np.nan
    return numbers


def _suggest_fix(value: Any, row: int) -> str:
    """Return the `read_csv` keywords that may apply to a non-numeric value."""
    text = shorten_text(value)
    if re.fullmatch(r"[+-]?[0-9][0-9.,' ]*", text):
        return (
            "For a decimal comma or a thousands separator, read the file with "
            "decimal= and thousands=."
        )
    # A number in another notation, such as (1.5), must not be discarded as missing.
    if re.search(r"\d", text) and not text.startswith("#"):
        fix = "Write it as a plain number, such as -1.5."
    else:
        fix = f"If it marks a missing value, read the file with na_values=['{text}']."
    return fix if row else f"{fix} For a row of units, pass skiprows=[1]."


def _list_columns(table: Any) -> tuple[list[str], list[ColumnLoader]]:
    """Return the labels of the columns and index levels, and a loader for each.

    Loading is deferred because an .npz or HDF5 file reads a column on access.
    """
    if type(table).__name__ == "mat_struct":  # loadmat(struct_as_record=False)
        table = {key: value for key, value in vars(table).items() if key[0] != "_"}
    if hasattr(table, "keys"):  # pandas, mappings
        keys = table.keys()
    elif hasattr(table, "column_names"):  # pyarrow
        keys = table.column_names
    elif hasattr(table, "columns"):  # polars
        keys = table.columns
    elif not (keys := _get_field_names(table)):
        raise ct.ControlArgument(
            "table must be a pandas, polars or pyarrow table, a mapping of columns or "
            f"a structured array, but has the type {type(table).__name__}. For a file, "
            "use Trajectory.from_csv or scipy.io.loadmat; for arrays, "
            "Trajectory(t, x, u)."
        )
    keys = [key for key in keys if key not in _MAT_METADATA_KEYS]
    labels = [str(key).strip() for key in keys]
    loaders: list[ColumnLoader] = [partial(getitem, table, key) for key in keys]
    for key in getattr(getattr(table, "index", None), "names", ()):
        if key is not None and str(key).strip() not in labels:
            labels.append(str(key).strip())
            loaders.append(partial(table.index.get_level_values, key))
    return labels, loaders


def _get_field_names(value: Any) -> tuple[str, ...]:
    return getattr(getattr(value, "dtype", None), "names", None) or ()


def _get_index(table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        raise ct.ControlArgument(
            "time=None selects the index of a pandas DataFrame, but this "
            f"{type(table).__name__} has none. Pass the name of the time column."
        )
    if table.index.nlevels > 1:
        raise ct.ControlArgument(
            f"The index has the levels {list(table.index.names)}. Pass the name of "
            "the time level as time."
        )
    return table.index


def _find_label(labels: list[str], name: str) -> int | None:
    matches = [i for i, label in enumerate(labels) if label == name] or [
        i for i, label in enumerate(labels) if label.casefold() == name.casefold()
    ]
    if len(matches) > 1:
        raise ValueError(
            f"The table has {len(matches)} columns '{name}': "
            f"{[labels[i] for i in matches]}. Pass the exact name, or rename them."
        )
    return matches[0] if matches else None


def _format_labels(labels: list[str]) -> str:
    return textwrap.shorten(str([shorten_text(label) for label in labels]), 400)


def _describe_missing_column(
    name: str, labels: list[str], loaders: list[ColumnLoader]
) -> str:
    message = f"The table has no column '{name}'; it has {_format_labels(labels)}."
    for label, load_column in zip(labels, loaders, strict=True):
        column = load_column()
        fields = list(column) if isinstance(column, dict) else _get_field_names(column)
        if name.casefold() in (str(field).casefold() for field in fields):
            return f"{message} It is a field of '{label}', so pass table['{label}']."
    label_by_case = {label.casefold(): label for label in labels}
    if similar := difflib.get_close_matches(name.casefold(), label_by_case, 1):
        message += f" Did you mean '{shorten_text(label_by_case[similar[0]])}'?"
    return (
        f"{message} If these are not the column names of the file, set its separator "
        "with sep=, or skip the lines above its header with skiprows=."
    )
