"""Plain arrays and names as python-control systems."""

import warnings
from collections.abc import Sequence
from typing import Any

import control as ct

from ..linalg.arrays import Array
from .model import Model


def create_state_space(
    matrices: Sequence[Array],
    dt: float,
    states: Sequence[str],
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str | None = None,
) -> ct.StateSpace:
    """Return (A, B, C, D) as a StateSpace that keeps every state."""
    with warnings.catch_warnings():
        # control 0.10.2 assigns to ndarray.shape for a system without states.
        warnings.filterwarnings("ignore", "Setting the shape", DeprecationWarning)
        return ct.ss(
            *matrices,
            dt=dt,
            remove_useless_states=False,
            **create_signal_keywords(states, inputs, outputs, name),
        )


def create_signal_keywords(
    states: Sequence[str],
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str | None,
) -> dict[str, Any]:
    """Return names that python-control accepts: distinct, and with no dots."""
    keywords: dict[str, Any] = {"name": name}
    for kind, names in ("states", states), ("inputs", inputs), ("outputs", outputs):
        labels: dict[str, None] = {}
        for label in (text.replace(".", "_") for text in names):
            while label in labels:
                label += "_"
            labels[label] = None
        keywords[kind] = list(labels)
    return keywords


def create_model_system(model: Model) -> ct.StateSpace:
    """Return a model as a StateSpace from its actuators to its outputs."""
    outputs = model.outputs
    matrices = model.A, model.B, outputs.C, outputs.D
    return create_state_space(
        matrices, model.dt, model.state_labels, model.input_labels, outputs.labels
    )
