"""Signal names: defaults, selection of inputs, and alignment of labelled matrices."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import control as ct
import numpy as np


def create_default_labels(prefix: str, count: int) -> list[str]:
    """Return python-control's default signal names."""
    return [f"{prefix}[{i}]" for i in range(count)]


def get_axis_labels(value: Any, axis: int) -> list[str] | None:
    """Return the names on an axis of a DataFrame or Series; None if it has none."""
    axes = getattr(value, "axes", ())
    if axis >= len(axes) or not all(isinstance(label, str) for label in axes[axis]):
        return None
    return list(axes[axis])


def align_labels(value: Any, name: str, *axis_labels: Sequence[str] | None) -> Any:
    """Reorder each labelled axis of a pandas object to match the given names.

    Other labels, such as those of integrators, follow in their own order. An axis
    that has none of the names is used by position.
    """
    if not hasattr(value, "axes"):
        return value
    if value.ndim == 1:
        # A Series is the one row or column that has several entries.
        axis_labels = (max(axis_labels, key=lambda labels: len(labels or ())),)
    for axis, expected in enumerate(axis_labels):
        given = get_axis_labels(value, axis)
        if not given or not expected or set(given).isdisjoint(expected):
            continue
        if len(set(given)) < len(given) or not set(expected) <= set(given):
            raise ValueError(
                f"{name} has the labels {given}, but the signals are {list(expected)}. "
                f"Give each name once, or pass {name}.to_numpy() to go by position."
            )
        order = [*expected, *(label for label in given if label not in expected)]
        value = value.reindex(order, axis=axis)
    return value


def validate_control_indices(selection: Any, labels: Sequence[str]) -> list[int]:
    """Return the indices of the actuators, read as create_statefbk_iosystem does."""
    indices = list(range(len(labels)))
    if selection is None:
        return indices
    if isinstance(selection, Integral):
        count = int(selection)
        selection = slice(count) if count > 0 else slice(count, None)
    if isinstance(selection, slice):
        selection = indices[selection]
    items: Any = [selection] if np.isscalar(selection) else selection
    try:
        selected = [
            list(labels).index(item) if isinstance(item, str) else indices[item]
            for item in items
        ]
    except IndexError, TypeError, ValueError:
        selected = []
    if not selected or len(set(selected)) < len(selected):
        raise ct.ControlArgument(
            "control_indices must list distinct indices or names among the inputs "
            f"{list(labels)}, but is {selection!r}."
        )
    return selected
