"""Figures of a nonlinear policy beside saturated LQR."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import control as ct
import numpy as np
from matplotlib import colormaps

from ..linalg.arrays import TINY, Array
from .canvas import Canvas, create_canvas, escape_label

_CONTOUR_COUNT = 8


class PlotOptions(NamedTuple):
    """The keywords that every plot of a policy takes."""

    ax: Any
    title: str | None
    rcParams: Any


def plot_convergence(
    iteration: Array,
    bellman_error: Array,
    stabilized_share: Array,
    cost_ratio: Array,
    options: PlotOptions,
) -> ct.ControlPlot:
    """Plot the Bellman error, and the training rollouts of the best policy."""
    labels = ["Bellman error", "stabilized, %", "mean cost / LQR's"]
    with create_canvas(options.ax, labels, None, options.rcParams) as canvas:
        color = canvas.color
        canvas.draw_log_line(0, iteration, bellman_error, "", "o-", color=color)
        for row, values in (1, 100 * stabilized_share), (2, cost_ratio):
            canvas.draw_line(
                row, iteration, values, color=color, drawstyle="steps-post"
            )
        canvas.label_iteration_axis()
        return canvas.finish_plot(options.title or "Convergence on the training states")


def plot_value(
    grid: Sequence[Array],
    values: Array,
    lqr_values: Array,
    labels: Sequence[str],
    options: PlotOptions,
) -> ct.ControlPlot:
    """Plot both value functions: curves for one state, equal contours for two."""
    with _create_plane(labels, "value", options) as canvas:
        if len(grid) == 1:
            canvas.draw_line(0, grid[0], values, "policy")
            canvas.draw_line(0, grid[0], lqr_values, "LQR", "k--")
        else:
            fractions = np.linspace(0, 1, _CONTOUR_COUNT + 1)
            levels = np.unique([0, *np.quantile(values, fractions[1:]) + TINY])
            colors = colormaps["YlGnBu"](0.65 * fractions[:-1])
            filled = canvas[0].contourf(*grid, values, levels, colors=colors)
            canvas[0].figure.colorbar(
                filled, label="value of the policy", format="%.3g"
            )
            canvas[0].contour(
                *grid,
                lqr_values,
                levels[1:],
                colors="k",
                linestyles="--",
                linewidths=0.7,
            )
            canvas.draw_line(0, [], [], "LQR, at the same levels", "k--", linewidth=0.7)
        return canvas.finish_plot(options.title or "Value function")


def plot_stabilized_set(
    states: Array,
    by_policy: Array,
    by_lqr: Array,
    labels: Sequence[str],
    options: PlotOptions,
) -> ct.ControlPlot:
    """Mark each column of `states`, which has one or two rows, by its outcome."""
    groups = [
        ("both", by_policy & by_lqr, "C0."),
        ("policy only", by_policy & ~by_lqr, "C2^"),
        ("LQR only", ~by_policy & by_lqr, "C1v"),
        ("neither", ~by_policy & ~by_lqr, "C3x"),
    ]
    ordinate = states[1] if len(states) == 2 else np.arange(states.shape[1])
    with _create_plane(labels, "rollout", options) as canvas:
        for name, members, style in groups:
            if members.any():
                legend = f"{name}: {members.mean():.1%}"
                canvas.draw_line(
                    0, states[0, members], ordinate[members], legend, style
                )
        canvas[0].margins(y=0.15)
        canvas[0].legend(loc="upper center", ncols=4, fontsize="small")
        return canvas.finish_plot(options.title or "Held-out initial states stabilized")


def plot_responses(
    responses: Sequence[tuple[Array, Array]],
    labels: Sequence[str],
    options: PlotOptions,
) -> ct.ControlPlot:
    """Overlay the (times, signals) of the policy and of saturated LQR."""
    styles = ("policy", "C0-"), ("saturated LQR", "k--")
    with create_canvas(options.ax, labels, None, options.rcParams) as canvas:
        for (times, signals), (name, style) in zip(responses, styles, strict=True):
            for row, signal in enumerate(signals):
                canvas.draw_line(row, times, signal, name * (row == 0), style)
        canvas[-1].set_xlabel("time")
        return canvas.finish_plot(options.title or "Response from an initial state")


@contextlib.contextmanager
def _create_plane(
    labels: Sequence[str], default_ylabel: str, options: PlotOptions
) -> Iterator[Canvas]:
    """Yield one axes, with the first state across it and any second state up it."""
    ylabel = labels[1] if len(labels) == 2 else default_ylabel
    with create_canvas(options.ax, [ylabel], None, options.rcParams) as canvas:
        if options.ax is None:
            canvas[0].figure.set_figheight(4.8)
        canvas[0].set_xlabel(escape_label(labels[0]))
        yield canvas
