"""The figure of a sweep of horizons."""

from collections.abc import Mapping
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from .canvas import create_canvas

# Overshoots above this many percent get a logarithmic scale.
_MAX_LINEAR_OVERSHOOT = 300


def plot_sweep(
    columns: Mapping[str, Array],
    automatic: Mapping[str, float],
    ax: Any,
    label: str | None,
    title: str | None,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot each metric against the horizon, with that of the automatic schedule."""
    horizons, ylabels = (
        columns["horizon"],
        ["iterations", "overshoot of P, %", "plant time"],
    )
    with create_canvas(ax, ylabels, label, rcParams) as canvas:
        for row, (name, value) in enumerate(automatic.items()):
            is_percent = name == "overshoot"
            draw = canvas.draw_line if is_percent else canvas.draw_log_line
            factor = 100 if is_percent else 1
            draw(row, horizons, factor * columns[name], "fixed" * (row == 0), "o-")
            level = np.full(2, factor * value)
            draw(row, horizons[[0, -1]], level, "automatic" * (row == 0), "k--")
            canvas[row].set_xscale("log")
            canvas[row].margins(y=0.1)
        highest = np.nanmax(
            [1, *np.concatenate([x.get_ydata() for x in canvas[1].lines])]
        )
        if highest > _MAX_LINEAR_OVERSHOOT:
            canvas[1].set_yscale(
                "symlog", linthresh=100, linscale=max(1, np.log10(highest) / 5)
            )
            canvas[1].yaxis.get_major_locator().set_params(numticks=5)
            canvas[1].set_ylim(-30, 2 * highest * (highest / 100) ** 0.1)
        else:
            canvas[1].set_ylim(-0.1 * highest, 1.1 * highest)
        canvas[-1].set_xlabel("horizon γ = kT")
        return canvas.finish_plot(title or "Choosing the horizon")
