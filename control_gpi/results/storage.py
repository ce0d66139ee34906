"""Results and identified models in one .npz file. docs/storage.md has the format."""

import json
import os
import typing
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import control as ct
import numpy as np

from ..errors import FailureReason
from ..identification.identified import IdentifiedModel
from ..linalg.arrays import Array, set_read_only
from ..problems.records import convert_to_text, get_fields, is_record
from .batch import BatchResult
from .linear import LearningResult
from .lqg import LQGResult
from .policy import PolicyResult

FORMAT_NAME = "control_gpi"
FORMAT_VERSION = 1
_STORED_TYPES = LearningResult, LQGResult, PolicyResult, BatchResult, IdentifiedModel
_READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError),
    *(AttributeError, KeyError, RuntimeError, TypeError, ValueError),
)


def save_result(result: Any, path: str | os.PathLike[str]) -> None:
    """Save a result or an identified model to one file.

    The file is written beside `path` and then renamed, so an interrupted save
    leaves an earlier file whole.

    Parameters
    ----------
    result : object
        The result of any learner, converged or not, or an `IdentifiedModel`.
    path : str or path-like
        The name of the file, used as given. By convention it ends in ".npz".

    Examples
    --------
    >>> import tempfile
    >>> import control_gpi as gpi
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gpi.save_result(gpi.lqr_gpi(0, 1, 4, 1), f"{directory}/gain.npz")
    ...     gpi.load_result(f"{directory}/gain.npz").K.round(6)
    array([[2.]])
    """
    if not isinstance(result, _STORED_TYPES):
        raise ct.ControlArgument(
            f"Cannot save a {type(result).__name__}. Call save_result(result, path) "
            "with a learner's result, not unpacked, or with an IdentifiedModel."
        )
    arrays: dict[str, Any] = {}
    structure = json.dumps(_encode_value(result, "", arrays))
    arrays |= {"format": FORMAT_NAME, "format_version": FORMAT_VERSION}
    arrays["structure"] = np.bytes_(structure)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"The directory of {path} does not exist. Create it first."
        )
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def load_result(path: str | os.PathLike[str]) -> Any:
    """Load what `save_result` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The name of the file.

    Returns
    -------
    object
        The result or the model, of the type that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, or from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> import control_gpi as gpi
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gpi.save_result(gpi.lqr_gpi(0, 1, 1, 1, dt=0.1), f"{directory}/gain.npz")
    ...     gpi.load_result(f"{directory}/gain.npz").controller().dt
    0.1
    """
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            is_own = "format" in archive and str(archive["format"]) == FORMAT_NAME
            version = int(archive["format_version"]) if is_own else None
            if version == FORMAT_VERSION:
                return _decode_value(json.loads(archive["structure"].item()), archive)
        except _READ_ERRORS as error:
            raise ValueError(
                f"{path} is truncated, damaged, or not a file from save_result "
                f"({type(error).__name__}: {error}). Restore it, or save it again."
            ) from error
    if version is None:
        raise ValueError(
            f"{path} is not a file from save_result. Read it with numpy.load."
        )
    raise ValueError(
        f"{path} has format version {version}, from a newer release; this one reads "
        f"version {FORMAT_VERSION}. Upgrade control_gpi."
    )


def _encode_value(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """Return the JSON form of a value, and put its arrays into `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, FailureReason):
        return {"reason": value.value}
    if isinstance(value, np.ndarray):
        is_reasons = value.dtype == object
        arrays[path] = convert_to_text(value) if is_reasons else value
        return {"reasons" if is_reasons else "array": path}
    prefix = f"{path}." if path else ""
    if is_record(value):
        fields = {
            name: _encode_value(item, prefix + name, arrays)
            for name, item in get_fields(value).items()
        }
        return {"record": type(value).__name__, "fields": fields}
    if isinstance(value, Mapping):
        return {"mapping": _encode_value(list(value.items()), path, arrays)}
    if isinstance(value, list | tuple | range):
        items = [
            _encode_value(item, f"{prefix}{i}", arrays) for i, item in enumerate(value)
        ]
        return {"tuple": items} if isinstance(value, tuple) else items
    return value


def _decode_value(node: Any, archive: Mapping[str, Array]) -> Any:
    match node:
        case list():
            return [_decode_value(item, archive) for item in node]
        case {"array": key}:
            return set_read_only(archive[key])
        case {"reason": name}:
            return FailureReason(name)
        case {"reasons": key}:
            convert = np.vectorize(
                lambda name: FailureReason(name) if name else None, [object]
            )
            return set_read_only(convert(archive[key]))
        case {"tuple": items}:
            return tuple(_decode_value(items, archive))
        case {"mapping": items}:
            return dict(_decode_value(items, archive))
        case {"record": name, "fields": fields}:
            values = {key: _decode_value(item, archive) for key, item in fields.items()}
            return _RECORD_TYPES[name](**values)
        case dict():
            raise KeyError(*node)
    return node


def _find_record_types(annotation: Any, found: dict[str, type]) -> None:
    """Collect the record types that a type's fields can hold, at any depth."""
    if (
        isinstance(annotation, type)
        and is_record(annotation)
        and annotation.__name__ not in found
    ):
        found[annotation.__name__] = annotation
        for hint in typing.get_type_hints(annotation).values():
            _find_record_types(hint, found)
    for argument in typing.get_args(annotation):
        _find_record_types(argument, found)


# A file can name only these types, whose constructors store their arguments.
_RECORD_TYPES: dict[str, type] = {"OperatingPoint": ct.OperatingPoint}
for _stored_type in _STORED_TYPES:
    _find_record_types(_stored_type, _RECORD_TYPES)
