"""Plain records as flat dictionaries, for other programs."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import control as ct
import numpy as np

OPERATING_POINT_FIELDS = "states", "inputs", "outputs"


class RecordMixin:
    """Gives a dataclass to_dict()."""

    exported_properties: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the contents as arrays, numbers and strings.

        Returns
        -------
        dict
            It is flat, so `scipy.io.savemat` takes it. Nested names are joined by
            underscores, as in ``history_P``, and what is None is left out. To
            read a result back, use `save_result` instead.
        """
        properties = {name: getattr(self, name) for name in self.exported_properties}
        return dict(_flatten_value("", properties | get_fields(self)))


def get_fields(record: Any) -> dict[str, Any]:
    """Return the constructor arguments of a dataclass or an OperatingPoint."""
    if isinstance(record, ct.OperatingPoint):
        return {name: getattr(record, name) for name in OPERATING_POINT_FIELDS}
    return {
        f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.init
    }


def is_record(value: Any) -> bool:
    """Tell whether get_fields takes the value."""
    return dataclasses.is_dataclass(value) or isinstance(value, ct.OperatingPoint)


def _flatten_value(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, ct.StateSpace):
        value = {name: getattr(value, name) for name in "ABCD"}
    elif is_record(value):
        value = get_fields(value)
    elif isinstance(value, list | tuple | range):
        is_flat = all(np.isscalar(item) for item in value)
        value = np.array(value) if is_flat else dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _flatten_value(f"{path}_{name}" if path else name, item)
    elif isinstance(value, np.ndarray):
        yield path, convert_to_text(value) if value.dtype == object else value.copy()
    elif value is not None:
        yield path, str(value) if isinstance(value, str) else value


def convert_to_text(values: np.ndarray) -> np.ndarray:
    """Return an array of reasons as strings, with "" for None."""
    return np.array([item or "" for item in values.flat], str).reshape(values.shape)
