"""The measured signals and the inputs of a plant over time."""

from collections.abc import Sequence
from typing import Any, Literal

import control as ct
import numpy as np

from ..linalg.arrays import Array, set_read_only
from ..problems.arguments import validate_operating_point
from ..problems.labels import create_default_labels
from ..problems.validation import validate_real_array
from .columns import parse_numbers, select_columns
from .files import read_csv_table
from .responses import select_response_signals
from .rows import check_signals, merge_rows
from .timestamps import TimeColumn, parse_time_column

type Hold = Literal["zoh", "foh"]
type Names = str | Sequence[str]


class Trajectory:
    """A log: the measured signals of a plant, and its inputs, over time.

    Sampling may be uneven, and NaN marks a missing value. Empty rows are
    dropped, and rows with the same time are merged.

    Parameters
    ----------
    t : array_like
        The times: numbers, or dates and durations, which become seconds from
        the first.
    x : array_like
        The measured signals, states or outputs, of shape (signals, times).
    u : array_like
        The total input of the plant, feedback included, of shape
        (inputs, times). The last sample may be omitted.
    hold : {"zoh", "foh"}, optional
        Whether an input is constant or linear between its samples.
    states, outputs : list of str, optional
        The names of the measured signals. Pass `outputs` in place of `states`
        if they are not a full state.
    inputs : list of str, optional
        The names of the inputs.
    time_unit : {"ns", "us", "ms", "s", "min", "h", "D"}, optional
        The unit of numeric times, which are then converted to seconds. By
        default numbers are not converted.
    known_equilibrium : control.OperatingPoint or (array_like, array_like), optional
        Values of the measured signals and the inputs at which the plant is in
        equilibrium. A step test needs one, here or as the learner's
        `operating_point`, to separate the effect of the input from an offset.

    Attributes
    ----------
    t, x, u : ndarray
        Read-only copies of the data.
    hold : str
        The hold.
    state_labels, input_labels : list of str
        The names of the signals.
    has_ambiguous_time_unit : bool
        True if the times were numbers above 1e11 and `time_unit` was not given.
        Such epoch timestamps may be milliseconds, microseconds or nanoseconds.
    known_equilibrium : control.OperatingPoint or None
        The equilibrium that was passed.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.Trajectory([0, 1, 2], [[0.0, 0.6, 0.2]], [[1, 0, 0]])
    <Trajectory: 3 samples over 2, states ['x[0]'], inputs ['u[0]'], zoh>
    """

    def __init__(
        self,
        t: Any,
        x: Any,
        u: Any,
        hold: Hold = "zoh",
        *,
        states: Names | None = None,
        inputs: Names | None = None,
        outputs: Names | None = None,
        time_unit: str | None = None,
        known_equilibrium: Any = None,
    ) -> None:
        if hold not in ("zoh", "foh"):
            raise ValueError(f"hold must be 'zoh' or 'foh', but is {hold!r}.")
        time = t if isinstance(t, TimeColumn) else parse_time_column(t, "t", time_unit)
        row_count = len(time.values)
        x, u = (
            _validate_signals(x, "x", row_count),
            _validate_signals(u, "u", row_count),
        )
        state_labels = _validate_labels(_get_measured_names(states, outputs), "x", x)
        input_labels = _validate_labels(_normalize_names(inputs), "u", u)
        labels, n = [*state_labels, *input_labels], len(x)
        if not state_labels or not input_labels or len(set(labels)) < len(labels):
            raise ValueError(
                "A log needs at least one measured signal and one input, with unique "
                f"names, but has the signals {state_labels} and the inputs "
                f"{input_labels}."
            )
        signals = np.full((len(labels), row_count), np.nan)
        signals[:n], signals[n:, : u.shape[1]] = x, u
        times, signals = merge_rows(time.values.copy(), signals, labels, n, time.name)
        check_signals(signals, labels, n)

        self.t = set_read_only(times)
        self.x = set_read_only(signals[:n])
        self.u = set_read_only(signals[n:])
        self.hold = hold
        self.state_labels = state_labels
        self.input_labels = input_labels
        self.has_ambiguous_time_unit = time.has_ambiguous_unit
        self.known_equilibrium: ct.OperatingPoint | None = (
            None
            if known_equilibrium is None
            else validate_operating_point(known_equilibrium, n, len(u))
        )

    @property
    def y(self) -> Array:
        """The measured signals; the same array as `x`."""
        return self.x

    @property
    def output_labels(self) -> list[str]:
        """The names of the measured signals; the same list as `state_labels`."""
        return self.state_labels

    @classmethod
    def from_table(
        cls,
        table: Any,
        time: str | None,
        states: Names | None = None,
        inputs: Names | None = None,
        hold: Hold = "zoh",
        *,
        outputs: Names | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        known_equilibrium: Any = None,
    ) -> Trajectory:
        """Create a trajectory from named columns.

        Whitespace around names is ignored. So is letter case, unless a name has
        an exact match.

        Parameters
        ----------
        table : DataFrame, pyarrow.Table, mapping or structured array
            The columns, from pandas, polars, pyarrow or `scipy.io.loadmat`.
        time : str or None
            The column or index level with the times. None selects the index.
        states, inputs : list of str
            The columns of the states, in the order of Q, and of the inputs.
        hold : {"zoh", "foh"}, optional
            Whether an input is constant or linear between its samples.
        outputs : list of str, optional
            In place of `states`, if the measured signals are not a full state.
        time_unit : {"ns", "us", "ms", "s", "min", "h", "D"}, optional
            The unit of numeric times, which are then converted to seconds.
        time_format : str, optional
            The `strftime` format of the times. It is needed only if the text is
            ambiguous, as ``01/03/2026`` can be.
        known_equilibrium : control.OperatingPoint or tuple, optional
            An equilibrium of the plant, as for `Trajectory`.

        Returns
        -------
        Trajectory
            Its signals have the names that were passed.

        Examples
        --------
        >>> import control_gpi as gpi
        >>> table = {"t": [0, 1, 2], "level": [3.0, None, 3.4], "valve": [1, 1, 0]}
        >>> gpi.Trajectory.from_table(table, "t", ["level"], ["valve"]).x
        array([[3. , nan, 3.4]])
        """
        state_labels = _get_measured_names(states, outputs)
        input_labels = _normalize_names(inputs)
        if not state_labels or not input_labels:
            raise ValueError(
                "Name at least one measured column with states= or outputs=, and at "
                "least one input column with inputs=."
            )
        labels, n = [*state_labels, *input_labels], len(state_labels)
        time = None if time is None else str(time).strip()
        time_values, *columns = select_columns(table, [time, *labels])
        time_column = parse_time_column(
            time_values, "index" if time is None else time, time_unit, time_format
        )
        row_count = len(time_column.values)
        signals = np.full((len(labels), row_count), np.nan)
        for i, (label, column) in enumerate(zip(labels, columns, strict=True)):
            values = parse_numbers(column, label)
            if len(values) not in (row_count, row_count - (i >= n)):
                raise ct.ControlDimension(
                    f"Column '{label}' has {len(values)} rows, but "
                    f"'{time_column.name}' has {row_count}."
                )
            signals[i, : len(values)] = values
        return cls(
            time_column,
            signals[:n],
            signals[n:],
            hold,
            states=state_labels,
            inputs=input_labels,
            known_equilibrium=known_equilibrium,
        )

    @classmethod
    def from_csv(
        cls,
        path: Any,
        time: str | None,
        states: Names | None = None,
        inputs: Names | None = None,
        hold: Hold = "zoh",
        *,
        outputs: Names | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        known_equilibrium: Any = None,
        **read_csv_options: Any,
    ) -> Trajectory:
        """Read a delimited text file with `pandas.read_csv`, then call `from_table`.

        Parameters
        ----------
        path : str, path-like or file object
            The file.
        time : str or None
            The column with the times. None selects the index.
        states, inputs : list of str
            The columns of the states, in the order of Q, and of the inputs.
        hold : {"zoh", "foh"}, optional
            Whether an input is constant or linear between its samples.
        outputs : list of str, optional
            In place of `states`, if the measured signals are not a full state.
        time_unit : {"ns", "us", "ms", "s", "min", "h", "D"}, optional
            The unit of numeric times, which are then converted to seconds.
        time_format : str, optional
            The `strftime` format of the times, if the text is ambiguous.
        known_equilibrium : control.OperatingPoint or tuple, optional
            An equilibrium of the plant, as for `Trajectory`.
        **read_csv_options
            Keywords of `pandas.read_csv`, such as `decimal`, `skiprows` or
            `encoding`. By default pandas infers the separator from the header.
            Passing `sep` selects its C parser, which is faster.

        Returns
        -------
        Trajectory
            Its signals have the names that were passed.

        Examples
        --------
        >>> import io
        >>> import control_gpi as gpi
        >>> file = io.StringIO("ms;Angle;Volts\\n0;0,1;1\\n20;0,3;1\\n40;0,4;0\\n")
        >>> log = gpi.Trajectory.from_csv(
        ...     file, "ms", outputs="angle", inputs="volts", time_unit="ms", decimal=","
        ... )
        >>> log.t, log.y
        (array([0.  , 0.02, 0.04]), array([[0.1, 0.3, 0.4]]))
        """
        return cls.from_table(
            read_csv_table(path, read_csv_options),
            time,
            states,
            inputs,
            hold,
            outputs=outputs,
            time_unit=time_unit,
            time_format=time_format,
            known_equilibrium=known_equilibrium,
        )

    @classmethod
    def from_response(
        cls,
        response: ct.TimeResponseData,
        inputs: Names | None = None,
        states: Names | None = None,
        hold: Hold | None = None,
        *,
        outputs: Names | None = None,
        known_equilibrium: Any = None,
    ) -> Any:
        """Create a trajectory from a python-control simulation.

        Parameters
        ----------
        response : control.TimeResponseData
            The simulation.
        inputs : list of str
            The plant's inputs, among the response's inputs and outputs. They
            must be named: the inputs of a closed loop are only its probe, and
            the data do not show the difference.
        states : list of str, optional
            The plant's states, among the response's states and outputs. By
            default they are all of its states.
        hold : {"zoh", "foh"}, optional
            By default "foh", as python-control simulates a continuous system.
            A response does not record that its system was discrete; the learners
            detect that in the data, and then hold the inputs.
        outputs : list of str, optional
            In place of `states`, if the measured signals are not a full state.
        known_equilibrium : control.OperatingPoint or tuple, optional
            An equilibrium of the plant, as for `Trajectory`. None is assumed for
            a step response: `control.step_response` starts at x = 0 whether or
            not that is an equilibrium, and does not record the system's type.

        Returns
        -------
        Trajectory or list of Trajectory
            A list if the response has several traces. The learners take both.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> response = ct.forced_response(ct.ss(-1, 1, 1, 0), [0, 1, 2], [0, 1, 0])
        >>> gpi.Trajectory.from_response(response, inputs=["u[0]"]).hold
        'foh'
        """
        names = _get_measured_names(states, outputs)
        labels, x, u = select_response_signals(
            response,
            names,
            _normalize_names(inputs),
            prefer_outputs=outputs is not None,
        )
        logs = [
            cls(
                response.t,
                x[:, trace],
                u[:, trace],
                hold or "foh",
                states=labels,
                inputs=inputs,
                known_equilibrium=known_equilibrium,
            )
            for trace in range(x.shape[1])
        ]
        return logs if len(logs) > 1 else logs[0]

    def __repr__(self) -> str:
        return (
            f"<Trajectory: {len(self.t)} samples over {np.ptp(self.t):.6g}, states "
            f"{self.state_labels}, inputs {self.input_labels}, {self.hold}>"
        )


def _validate_signals(values: Any, name: str, row_count: int) -> Array:
    """Return `values` with shape (signals, times); `u` may lack its last sample."""
    array = np.atleast_2d(validate_real_array(values, name, allow_nan=True, copy=None))
    lengths = (row_count, row_count - (name == "u"))
    if array.shape[1:] == (1,) and len(array) > 1 and len(array) in lengths:
        array = array.T
    if array.ndim > 2 or array.shape[1] not in lengths:
        hint = f" Pass {name}.T." if len(array) in lengths else ""
        raise ct.ControlDimension(
            f"{name} must have one row per signal and one column for each of the "
            f"{row_count} times, but has shape {array.shape}.{hint}"
        )
    return array


def _validate_labels(names: list[str] | None, prefix: str, signals: Array) -> list[str]:
    if names is None:
        return create_default_labels(prefix, len(signals))
    if len(names) != len(signals):
        raise ct.ControlDimension(
            f"{prefix} has {len(signals)} signals, but {len(names)} names: {names}."
        )
    return names


def _get_measured_names(
    states: Names | None, outputs: Names | None
) -> list[str] | None:
    if states is not None and outputs is not None:
        raise ct.ControlArgument(
            "Pass states= or outputs=, not both: each names all measured signals."
        )
    return _normalize_names(outputs if states is None else states)


def _normalize_names(names: Any) -> list[str] | None:
    if names is None:
        return None
    return [str(name).strip() for name in ([names] if np.isscalar(names) else names)]
