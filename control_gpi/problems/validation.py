"""Convert arguments to checked numbers, or raise an error that names the cause."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from control import ControlArgument, ControlDimension

from ..linalg.arrays import EPS, TINY, Array, is_positive_definite, symmetrize_matrix

# Relative slack for weights that are symmetric or semidefinite up to rounding.
ROUNDING_SLACK = 1e-9
MAX_STATES = MAX_INPUTS = 5000


def convert_real_array(value: Any, name: str, copy: bool | None = True) -> Array:
    """Return `value`, which must be real, as floats."""
    if type(value) is np.ndarray and value.dtype == float:
        return value.copy() if copy else value
    if scipy.sparse.issparse(value):
        check_size_limit(
            max(value.shape), MAX_STATES, f"rows or columns in {name}", "Reduce it."
        )
        value = value.toarray()
    try:
        if np.ma.isMaskedArray(value):
            value = np.ma.filled(value.astype(float), np.nan)
        array = np.asarray(value)
        if np.iscomplexobj(array) and not array.imag.any():
            array = array.real
        order: Any = "C" if copy else "K"
        is_complex = np.iscomplexobj(array)
        real = None if is_complex else np.array(array, float, order=order, copy=copy)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be an array of numbers with rows of equal length, "
            f"not this {type(value).__name__} ({error})."
        ) from None
    if real is None:
        raise ValueError(f"{name} has complex entries. Give a real {name}.")
    return real


def validate_real_array(
    value: Any, name: str, allow_nan: bool = False, copy: bool | None = True
) -> Array:
    """Return `value`, which must be real and finite, as floats."""
    real = convert_real_array(value, name, copy)
    bad = np.isinf(real) if allow_nan else ~np.isfinite(real)
    if np.count_nonzero(bad):
        where = np.argwhere(np.atleast_1d(bad))[0].tolist()
        raise ValueError(
            f"{name} must be finite, but its entry {where} is {real[bad][0]}. "
            + (
                "Mark a missing value with NaN."
                if allow_nan
                else "Replace NaN and inf."
            )
        )
    return real


def validate_matrix(
    value: Any, name: str, rows: int | None, columns: int | None
) -> Array:
    """Return a matrix of a given shape; a flat list may be its one row or column."""
    array = validate_real_array(value, name)
    given = array.shape
    if array.ndim == 0 and rows and columns and array == 0:
        return np.zeros((rows, columns))
    if array.ndim < 2:
        is_column = columns == 1 or (columns is None and rows != 1)
        array = array.reshape((-1, 1) if is_column else (1, -1))
    if (
        array.ndim > 2
        or array.size == 0
        or array.shape != (rows or array.shape[0], columns or array.shape[1])
    ):
        raise ControlDimension(
            f"{name} must have shape ({rows or 'any'}, {columns or 'any'}) to match "
            f"the plant's states and inputs, but has shape {given}."
        )
    return array


def validate_vector(value: Any, name: str, length: int) -> Array:
    """Return a flat vector of a given length."""
    array = validate_real_array(value, name)
    if array.size != length or array.squeeze().ndim > 1:
        raise ControlDimension(
            f"{name} must have {length} entries, but has shape {array.shape}."
        )
    return array.ravel()


def validate_per_signal(value: Any, name: str, length: int) -> Array:
    """Return one non-negative number for each signal; a scalar serves for all."""
    array = validate_vector(
        [value] * length if np.ndim(value) == 0 else value, name, length
    )
    if (array < 0).any():
        raise ValueError(f"{name} must not be negative, but is {value}.")
    return array


def validate_symmetric_matrix(value: Any, name: str, n: int, one_row_per: str) -> Array:
    """Return a symmetric matrix; a scalar is a multiple of the identity."""
    array = validate_real_array(value, name)
    if array.ndim == 0 or array.size == n == 1:
        return array.item() * np.eye(n)
    if array.shape != (n, n):
        hint = f" For a diagonal, pass np.diag({name})." if array.size == n else ""
        raise ControlDimension(
            f"{name} must be a scalar or have shape ({n}, {n}), one row per "
            f"{one_row_per}, but has shape {array.shape}.{hint}"
        )
    if not np.count_nonzero(array != array.T):
        return array
    slack = np.sqrt(_compute_diagonal_slack(array))
    is_asymmetric = np.abs(array - array.T) > np.outer(slack, slack)
    if is_asymmetric.any():
        i, j = np.argwhere(is_asymmetric)[0]
        raise ControlArgument(
            f"{name} must be symmetric, but {name}[{i}, {j}] = {array[i, j]:g} and "
            f"{name}[{j}, {i}] = {array[j, i]:g}. Pass ({name} + {name}.T) / 2."
        )
    return symmetrize_matrix(array)


def find_negative_eigenvalue(X: Array) -> float | None:
    """Return the lowest eigenvalue of X if it is negative beyond rounding."""
    if is_positive_definite(X + np.diag(_compute_diagonal_slack(X))):
        return None
    return float(np.linalg.eigvalsh(X)[0])


def validate_semidefinite_matrix(
    value: Any, name: str, n: int, one_row_per: str
) -> Array:
    """Return a symmetric positive semidefinite matrix."""
    array = validate_symmetric_matrix(value, name, n, one_row_per)
    lowest = find_negative_eigenvalue(array)
    if lowest is not None:
        raise ValueError(
            f"{name} is indefinite: it has the negative eigenvalue {lowest:.4g}. "
            f"If its entries were rounded, pass {name} + {-1.1 * lowest:.2g} * "
            f"np.eye({n}). Otherwise give a semidefinite {name}, such as C.T @ C."
        )
    return array


def _compute_diagonal_slack(X: Array) -> Array:
    diagonal = np.abs(X.diagonal())
    return ROUNDING_SLACK * diagonal + (4 * len(X) * EPS * diagonal.max() + TINY)


def validate_positive_number(value: Any, name: str, allow_zero: bool = False) -> float:
    """Return a finite float above zero."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < math.inf or (allow_zero and number == 0):
            return number
    kind = "non-negative" if allow_zero else "positive"
    raise ValueError(f"{name} must be a finite {kind} number, but is {value!r}.")


def validate_count(value: Any, name: str) -> int:
    """Return a whole number of at least one."""
    is_whole = isinstance(value, Integral) or (
        isinstance(value, float) and value.is_integer()
    )
    if is_whole and not isinstance(value, bool) and value >= 1:
        return int(value)
    raise ValueError(f"{name} must be a whole number of at least 1, but is {value!r}.")


def check_size_limit(amount: int, limit: int, what: str, remedy: str) -> None:
    """Reject a job that exceeds a documented limit of size."""
    if amount > limit:
        raise ValueError(
            f"The limit is {limit:,} {what}; this has {amount:,}. {remedy}"
        )


def validate_limits(limits: Any, name: str, length: int) -> tuple[Array, Array]:
    """Return (lower, upper) with `length` entries each; ±inf means no limit."""
    try:
        lower, upper = (
            np.broadcast_to(np.ravel(np.asarray(bound, float)), length).copy()
            for bound in limits
        )
    except TypeError, ValueError:
        raise ValueError(
            f"{name} must be a pair (lower, upper), each a scalar or {length} "
            f"values, but is {limits!r}."
        ) from None
    if not (lower < upper).all():
        raise ValueError(f"{name} needs lower < upper, but has {lower} and {upper}.")
    return lower, upper
