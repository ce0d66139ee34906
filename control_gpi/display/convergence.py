"""The figure of a run: its steps, its horizons and its gain."""

from collections.abc import Mapping, Sequence
from typing import Any

import control as ct
import numpy as np
from matplotlib.ticker import LogLocator

from ..linalg.arrays import EPS, Array
from .canvas import WIDE_FIGURE, Canvas, create_canvas

_MAX_GAIN_LINES = 8
_LINE_STYLES = "-", "--", ":", "-."
# The band of infinite horizons starts at this fraction of the height of its axes.
_BAND_START = 0.76
# Entries that overshoot their final size by this factor get a logarithmic scale.
_MAX_LINEAR_OVERSHOOT = 20


def plot_run(
    steps: Array,
    horizons: Array,
    iterations: Array,
    gains: Array,
    gain_labels: Sequence[str],
    distances: Mapping[str, Array],
    name: str,
    ax: Any,
    title: str,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot a run. `gains` and `distances` have a row for each of `iterations`."""
    ylabels = ["relative norm", "horizon kT", "entries of K"]
    with create_canvas(ax, ylabels, None, rcParams, width=WIDE_FIGURE) as canvas:
        color, step_numbers = canvas.color, np.arange(1, len(steps) + 1)
        options = _get_run_style(canvas)
        canvas.draw_log_line(0, step_numbers, steps, f"{name}: step", "o-", **options)
        for (key, values), style in zip(distances.items(), ("--", "x:"), strict=False):
            values = np.maximum(values, EPS)
            canvas.draw_log_line(0, iterations, values, key, style, color=color)
        _draw_horizons(canvas, step_numbers, horizons)
        _draw_gains(canvas, iterations, gains, gain_labels)
        canvas.move_legend_outside(0)
        canvas.move_legend_outside(2)
        canvas.label_iteration_axis()
        return canvas.finish_plot(title)


def _get_run_style(canvas: Canvas) -> dict[str, Any]:
    """Later runs are dashed, with open markers, so that they hide no earlier one."""
    if not canvas.overlay_index:
        return {"color": canvas.color}
    markers = {"markerfacecolor": "none", "markersize": 4 + 2 * canvas.overlay_index}
    return {"color": canvas.color, "dashes": (3, 3), **markers}


def _draw_horizons(canvas: Canvas, steps: Array, horizons: Array) -> None:
    """Draw finite horizons on a logarithmic scale, and infinite ones in a band."""
    axes, middle = canvas[1], (1 + _BAND_START) / 2
    canvas.draw_log_line(1, steps, horizons, "", "o-", **_get_run_style(canvas))
    if len(infinite := steps[np.isinf(horizons)]):
        options = {"transform": axes.get_xaxis_transform(), "color": canvas.color}
        height = middle + 0.05 * ((canvas.overlay_index + 1) % 3 - 1)
        canvas.draw_line(
            1, infinite, np.full(len(infinite), height), "", "o", **options
        )
    finite = [line for line in axes.lines if line.get_transform() == axes.transData]
    if len(finite) == len(axes.lines):
        return
    values = np.concatenate([line.get_ydata() for line in finite] or [[1.0]])
    low, high = np.nanmin(values) / 2, np.nanmax(values) * 2
    axes.set_yscale("log")
    axes.set_ylim(low, low * (high / low) ** (1 / _BAND_START))
    subs = (1, 2, 5) if high < 50 * low else (1,)
    ticks = LogLocator(subs=subs, numticks=5).tick_values(low, high)
    ticks = ticks[(ticks >= low) & (ticks <= high) & bool(finite)]
    infinity = low * (high / low) ** (middle / _BAND_START)
    axes.set_yticks([*ticks, infinity], [*(f"{tick:g}" for tick in ticks), "infinite"])
    axes.set_yticks([], minor=True)
    if not axes.patches:
        band = {"transform": axes.transAxes, "color": "0.92", "zorder": 0}
        axes.fill([0, 1, 1, 0], [_BAND_START, _BAND_START, 1, 1], **band)


def _draw_gains(
    canvas: Canvas, iterations: Array, gains: Array, labels: Sequence[str]
) -> None:
    """Draw the largest entries, each in its own colour. Runs differ in line style."""
    indices = np.sort(np.argsort(-np.abs(gains[-1]))[:_MAX_GAIN_LINES])
    style = "o" + _LINE_STYLES[canvas.overlay_index % len(_LINE_STYLES)]
    for number, i in enumerate(indices):
        name = "" if canvas.overlay_index else labels[i]
        values = np.where(np.abs(gains[:, i]) < 1e200, gains[:, i], np.nan)
        canvas.draw_line(2, iterations, values, name, style, color=f"C{number}")
    if len(indices) < len(labels):
        canvas[2].set_ylabel(f"{len(indices)} largest entries of K")
    final = np.abs(gains[-1]).max()
    if 0 < _MAX_LINEAR_OVERSHOOT * final < np.abs(gains).max():
        canvas[2].set_yscale("symlog", linthresh=10 ** np.floor(np.log10(final)))
