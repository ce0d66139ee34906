"""The figure of an output-feedback controller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from .canvas import create_canvas

_MAX_SIGNALS = 4
_AXIS_LABELS = (
    "relative step",
    "outputs after a\nset-point step",
    "inputs after a\nset-point step",
    "outputs after\na load step",
    "sensitivity\nat the inputs",
)


@dataclass(frozen=True, eq=False)
class LoopResponses:
    """The responses of one plant under the controller, with signals in rows."""

    outputs: Array
    inputs: Array
    load_outputs: Array
    sensitivity: Array


def plot_controller(
    steps: Mapping[str, Array],
    time: Array,
    frequencies: Array,
    loops: Sequence[LoopResponses],
    signal_labels: tuple[Sequence[str], Sequence[str]],
    ax: Any,
    label: str | None,
    title: str,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot each run's steps, and the loops of the model and of any true plant."""
    outputs, inputs = (labels[:_MAX_SIGNALS] for labels in signal_labels)
    with create_canvas(ax, _AXIS_LABELS, label, rcParams, False) as canvas:
        for name, values in steps.items():
            canvas.draw_log_line(0, np.arange(len(values)) + 1, values, name, "o-")
        canvas[0].set_xlabel("iteration")
        canvas[0].xaxis.get_major_locator().set_params(integer=True)
        rows = [
            (time, outputs, [loop.outputs for loop in loops]),
            (time, inputs, [loop.inputs for loop in loops]),
            (time, outputs, [loop.load_outputs for loop in loops]),
            (frequencies, inputs, [loop.sensitivity for loop in loops]),
        ]
        for row, (x, names, (designed, *true)) in enumerate(rows, 1):
            for i, name in enumerate(names):
                canvas.draw_line(row, x, designed[i], name)
                color = canvas[row].get_lines()[-1].get_color()
                for values in true:
                    legend = "true plant" * (row == 1 and i == len(names) - 1)
                    canvas.draw_line(row, x, values[i], legend, "--", color=color)
        canvas[3].set_xlabel("time")
        canvas[4].set(xscale="log", yscale="log", xlabel="frequency in rad/s")
        return canvas.finish_plot(title)
