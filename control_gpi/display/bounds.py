"""The figure of a bound report."""

from collections.abc import Mapping
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from .canvas import WIDE_FIGURE, create_canvas

_THEOREM_LABELS = {
    "C": "C: below it, the next loop is stable",
    "D": "D: below it, the residual falls",
    "E": "E: above it, the residual is squared",
}
_BOUND_LABELS = {
    "error_bound": "on ‖P − P*‖",
    "excess_cost_bound": "on the excess cost",
}


def plot_bounds(
    columns: Mapping[str, Array],
    ax: Any,
    label: str | None,
    title: str | None,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot the columns of a report against the iteration."""
    iterations, residual = columns["iteration"], columns["residual"]
    is_stable, is_certified = columns["stable"], columns["certified_stable"]
    markers: list[tuple[Array, str, str, dict[str, Any]]] = [
        (is_certified, "certified stable", "o", {"color": "tab:green"}),
        (
            is_stable & ~is_certified,
            "stable, not certified",
            "s",
            {"color": "orange", "mfc": "w"},
        ),
        (~is_stable, "unstable", "X", {"color": "tab:red", "markersize": 8, "mew": 0}),
    ]
    ylabels = ["residual ‖Ric(P)‖", "upper bound"]
    with create_canvas(ax, ylabels, label, rcParams, width=WIDE_FIGURE) as canvas:
        # An iterate whose residual is zero or has overflowed keeps its marker.
        positive = residual[residual > 0]
        limits = (
            (positive.min(), min(positive.max(), 1e199)) if len(positive) else (1, 1)
        )
        heights = np.clip(np.nan_to_num(residual, nan=np.inf), *limits)
        canvas.draw_log_line(0, iterations, residual, "residual", color=canvas.color)
        for is_selected, name, style, options in markers:
            points = iterations[is_selected], heights[is_selected]
            options = {"markersize": 5, "zorder": 3, **options}
            canvas.draw_log_line(0, *points, name, style, **options)
        styles = ("--", "tab:purple"), ("-.", "tab:brown"), (":", "tab:gray")
        for (key, name), (style, color) in zip(
            _THEOREM_LABELS.items(), styles, strict=True
        ):
            canvas.draw_log_line(
                0, iterations, columns[key], name, f".{style}", color=color
            )
        for (key, name), style in zip(
            _BOUND_LABELS.items(), ("o-", "o--"), strict=True
        ):
            canvas.draw_log_line(1, iterations, columns[key], name, style)
        if not canvas[1].lines:
            canvas[1].set_yticks([])
            center = {"ha": "center", "va": "center", "transform": canvas[1].transAxes}
            canvas[1].text(0.5, 0.5, "no bound is known", color="0.4", **center)
        canvas[0].margins(y=0.1)
        canvas.move_legend_outside(0)
        canvas.move_legend_outside(1)
        canvas.label_iteration_axis()
        return canvas.finish_plot(title or "Bound report")
