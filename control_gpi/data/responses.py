"""Extraction of named signals from a python-control simulation."""

import control as ct
import numpy as np

from ..linalg.arrays import Array
from ..problems.labels import create_default_labels


def select_response_signals(
    response: ct.TimeResponseData,
    measured: list[str] | None,
    inputs: list[str] | None,
    prefer_outputs: bool,
) -> tuple[list[str], Array, Array]:
    """Return the labels of the measured signals, those signals, and the inputs.

    Both arrays have shape (signals, traces, times). `measured` defaults to all states.
    `prefer_outputs` decides between a state and an output that have the same name.
    """
    if not isinstance(response, ct.TimeResponseData):
        raise ct.ControlArgument(
            "response must be one control.TimeResponseData, but has the type "
            f"{type(response).__name__}."
        )
    if response.x is None and measured is None:
        raise ct.ControlArgument(
            "The response has no states. Simulate a StateSpace or a "
            "NonlinearIOSystem, or name the measured signals with outputs=[...]."
        )
    x = _label_signals(response.x, response.state_labels, "x")
    y = _label_signals(response.y, response.output_labels, "y")
    u = _label_signals(response.u, response.input_labels, "u")
    if inputs is None:
        raise ct.ControlArgument(
            "Name the plant's inputs with inputs=[...]: the inputs of a closed loop "
            f"are only its probe. This response has the inputs {list(u)} and the "
            f"outputs {list(y)}."
        )
    for name in set(inputs) & set(u) & set(y):
        if not np.allclose(u[name], y[name], rtol=1e-9, atol=0):
            raise ct.ControlArgument(
                f"'{name}' names both an input and a different output of the response. "
                "Rename one of them."
            )
    labels = list(x) if measured is None else measured
    shape = (max(response.ntraces, 1), len(response.t))
    return (
        labels,
        _stack_signals(x | y if prefer_outputs else y | x, labels, shape),
        _stack_signals(y | u, inputs, shape),
    )


def _label_signals(
    signals: Array | None, labels: list[str] | None, prefix: str
) -> dict[str, Array]:
    if signals is None:
        return {}
    labels = labels or create_default_labels(prefix, len(signals))
    return dict(zip(labels, signals, strict=True))


def _stack_signals(
    signals: dict[str, Array], names: list[str], shape: tuple[int, int]
) -> Array:
    for name in names:
        if name not in signals:
            raise ValueError(
                f"The response has no signal '{name}'; it has {list(signals)}."
            )
    return np.reshape([signals[name] for name in names], (len(names), *shape))
