"""The figure of a comparison: responses, their errors, and the poles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np
from matplotlib.patches import Circle

from ..linalg.arrays import EPS, Array, replace_zero_scales
from .canvas import Canvas, create_canvas, escape_label

_MARKERS = "osD^vP<>"
_MARKERS_PER_LINE = 8
_MAX_LEGEND_ENTRIES = 12
_LAST_ROW_HEIGHT = 1.7
# In characters; the sample of a line takes about seven.
_LEGEND_WIDTH = 130
# Poles that span more than this ratio get a logarithmic scale.
_MAX_LINEAR_POLE_RATIO = 200


@dataclass(frozen=True, eq=False)
class LoopCurves:
    """What the figure shows of one controller."""

    name: str
    times: Array
    responses: Array
    """From the initial state and for the step, as (2, signals, times)."""
    poles: Array
    dt: float
    is_stable: bool


def plot_comparison(
    curves: Sequence[LoopCurves],
    outputs: Sequence[str],
    inputs: Sequence[str],
    step_title: str,
    ax: Any,
    label: str | None,
    title: str,
    rcParams: Any,
) -> ct.ControlPlot:
    """Overlay the loops, of which the last is the reference.

    Given one axis for each signal, only the response to the initial state is drawn.
    """
    signals = [*outputs, *inputs]
    count = 1 if ax is not None and np.size(ax) == len(signals) else 2
    ylabels = [name * (column == 0) for name in signals for column in range(count)]
    ylabels += ["output error,\nrelative to peak", "imaginary part"] * (count - 1)
    with create_canvas(ax, ylabels, label, rcParams, False, count) as canvas:
        styles = _create_styles(len(curves), canvas.overlay_index)
        for row, column in np.ndindex(len(signals), count):
            index, is_input = count * row + column, row >= len(outputs)
            _draw_responses(canvas, index, curves, styles, (column, row), is_input)
            is_last = row == len(signals) - 1 and column == count - 1
            canvas[index].set_xlabel("time" * is_last)
        if count == 2:
            if ax is None:
                heights = [1] * len(signals) + [_LAST_ROW_HEIGHT]
                canvas[0].get_gridspec().set_height_ratios(heights)
                canvas[0].figure.set_figheight(1.4 + 1.5 * sum(heights))
            _place_legend(canvas, "From the initial state")
            canvas[1].set_title(escape_label(step_title), fontsize="medium")
            _draw_errors(canvas, curves, styles, len(outputs))
            _draw_poles(canvas, curves, styles)
        for axes in canvas.axes.flat:
            if axes.get_xscale() == "linear":
                axes.locator_params(axis="x", nbins=5)
        return canvas.finish_plot(title)


def _place_legend(canvas: Canvas, title: str) -> None:
    """Put the legend above both columns, in space that a padded title reserves."""
    labels = canvas[0].get_legend_handles_labels()[1]
    column_count = max(_LEGEND_WIDTH // (max(map(len, labels)) + 7), 1)
    row_count = -(-len(labels) // column_count)
    axes = canvas[0]
    legend = axes.legend(
        fontsize="small",
        loc="lower left",
        bbox_to_anchor=(0, 1.16),
        ncols=column_count,
        frameon=False,
        borderpad=0,
    )
    legend.set_in_layout(False)
    axes.set_title(title, fontsize="medium")
    axes.set_title(" \n" * (row_count + 1) + " ", loc="left", fontsize="medium")


def _create_styles(count: int, first_color: int) -> list[dict[str, Any]]:
    """Give each loop its own markers at its own times, so that equal curves show."""
    spacing = 1 / _MARKERS_PER_LINE
    styles: list[dict[str, Any]] = [
        {
            "color": f"C{first_color + i}",
            "marker": _MARKERS[i % len(_MARKERS)],
            "markevery": (spacing * (i + 0.5) / (count - 1), spacing),
            "markerfacecolor": "white",
            "markersize": 5,
        }
        for i in range(count - 1)
    ]
    return [*styles, {"color": "0.78", "linewidth": 5, "zorder": 1.8}]


def _draw_responses(
    canvas: Canvas,
    index: int,
    curves: Sequence[LoopCurves],
    styles: Sequence[dict[str, Any]],
    key: tuple[int, int],
    is_input: bool,
) -> None:
    """Draw one signal of every loop, within the range of the stable ones."""
    shown = np.concatenate(
        [each.responses[key][: None if each.is_stable else 2] for each in curves]
    )
    shown = shown[np.isfinite(shown)]
    span = np.ptp(shown) or np.abs(shown).max() or 1.0
    low, high = shown.min() - span / 2, shown.max() + span / 2
    for i, (loop, style) in enumerate(zip(curves, styles, strict=True)):
        is_named = index == 0 and (i < _MAX_LEGEND_ENTRIES or i == len(curves) - 1)
        name = (loop.name + " (unstable)" * (not loop.is_stable)) * is_named
        values = loop.responses[key]
        is_inside = np.logical_and.accumulate((values >= low) & (values <= high))
        # An unstable response ends at its first point outside the axes.
        count = min(is_inside.sum() + 1, len(values))
        values = np.clip(values[:count], low - 1e3 * span, high + 1e3 * span)
        drawstyle = "steps-post" if is_input and loop.dt else "default"
        if drawstyle != "default" or count < len(loop.times):
            style = _index_markers(style, len(loop.times))
        canvas.draw_line(
            index, loop.times[:count], values, name, drawstyle=drawstyle, **style
        )
    if not all(each.is_stable for each in curves):
        canvas[index].set_ylim(low, high)


def _index_markers(style: dict[str, Any], count: int) -> dict[str, Any]:
    """Space the markers by index, where the length of the path is no good measure."""
    if "markevery" not in style:
        return style
    offset, spacing = style["markevery"]
    return style | {"markevery": (int(offset * count), max(int(spacing * count), 1))}


def _draw_errors(
    canvas: Canvas,
    curves: Sequence[LoopCurves],
    styles: Sequence[dict[str, Any]],
    output_count: int,
) -> None:
    """Draw the largest difference of an output from that of the reference."""
    reference = curves[-1]
    peaks = replace_zero_scales(
        np.abs(reference.responses[0, :output_count]).max(axis=1)
    )
    for loop, style in zip(curves[:-1], styles, strict=False):
        times = min(loop.times, reference.times, key=len)
        own, expected = (
            np.array(
                [np.interp(times, x.times, y) for y in x.responses[0, :output_count]]
            )
            for x in (loop, reference)
        )
        with np.errstate(invalid="ignore", over="ignore"):
            errors = (np.abs(own - expected) / peaks[:, None]).max(axis=0)
            errors = np.where(errors < 1e3, np.maximum(errors, EPS), np.nan)
        style = _index_markers(style, len(times) - 1)
        canvas.draw_log_line(-2, times[1:], errors[1:], **style)
    canvas[-2].set(xlabel="time", xlim=canvas[0].get_xlim())


def _draw_poles(
    canvas: Canvas, curves: Sequence[LoopCurves], styles: Sequence[dict[str, Any]]
) -> None:
    """Draw the z-plane if all the loops have one period, and otherwise the s-plane."""
    axes, periods = canvas[-1], {each.dt for each in curves}
    is_z_plane, drawn = len(periods) == 1 and all(periods), []
    for i, (loop, style) in enumerate(zip(curves, styles, strict=True)):
        poles = loop.poles
        if loop.dt and not is_z_plane:
            # Poles that decay within a sample, such as a delay line's, are left out.
            poles = np.log(poles[np.abs(poles) > np.exp(-np.pi)]) / loop.dt
            poles = np.union1d(poles, poles.conj())
        options = {"color": style["color"], "marker": style.get("marker", "o")}
        if i < len(curves) - 1:
            size = 11 - 6 * i / max(len(curves) - 2, 1)
            options |= {"markerfacecolor": "none", "markersize": size}
        else:
            options |= {"markersize": 14, "zorder": 1.8}
        canvas.draw_line(-1, poles.real, poles.imag, "", " ", **options)
        drawn.append(poles)
    if is_z_plane:
        # The axes fit the poles and z = 1, so fast sampling shows an arc of the circle.
        axes.add_artist(Circle((0, 0), 1, fill=False, color="k", linewidth=0.8))
        axes.update_datalim([(1, 0)])
        axes.set_aspect("equal", adjustable="datalim")
    else:
        axes.axvline(0, color="k", linewidth=0.8)
        magnitudes = np.abs(np.concatenate(drawn))
        magnitudes = magnitudes[magnitudes > EPS * magnitudes.max(initial=0)]
        if (
            len(magnitudes)
            and magnitudes.max() > _MAX_LINEAR_POLE_RATIO * magnitudes.min()
        ):
            threshold = 10 ** np.floor(np.log10(magnitudes.min()))
            axes.set_xscale("symlog", linthresh=threshold)
    axes.margins(0.08, 0.12)
    plane = "z" if is_z_plane else "s = ln(z)/dt" if any(periods) else "s"
    axes.set_xlabel(f"real part of the poles {plane}")
