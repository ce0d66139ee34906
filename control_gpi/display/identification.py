"""Figures of a log and of its identified model."""

import itertools
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array
from .canvas import Canvas, create_canvas, escape_label

_MAX_SIGNALS, _MAX_MODEL_SIGNALS = 8, 4


def plot_log_fit(
    diagnostics: Any, ax: Any, label: str | None, title: str | None, rcParams: Any
) -> ct.ControlPlot:
    """Plot the held-out predictions of a `LogDiagnostics`, and the excitation."""
    outputs = diagnostics.states[:_MAX_SIGNALS]
    labels = [escape_label(name) for name in (*diagnostics.states, *diagnostics.inputs)]
    with create_canvas(ax, [*outputs, "excitation"], label, rcParams, False) as canvas:
        _draw_predictions(canvas, diagnostics, range(len(outputs)))
        canvas.draw_log_line(-1, range(len(labels)), diagnostics.excitation, "", "o")
        canvas[-1].set_xticks(
            range(len(labels)), labels, rotation=90 * (len(labels) > 6)
        )
        lowest = min(0.01, diagnostics.excitation.min() / 2)
        canvas[-1].set(xlim=(-0.5, len(labels) - 0.5), ylim=(lowest, 1.5))
        return canvas.finish_plot(title or "Fit and excitation of the log")


def plot_model(
    diagnostics: Any,
    frequencies: Array,
    response: Array,
    band: Array,
    ax: Any,
    label: str | None,
    title: str | None,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot a `LogDiagnostics`, and a response (frequencies, p, m) with its band."""
    outputs = diagnostics.states[:_MAX_MODEL_SIGNALS]
    inputs = diagnostics.inputs[:_MAX_MODEL_SIGNALS]
    rows = (
        "residual\nautocorrelation",
        "residual–input\ncorrelation",
        "BIC − lowest",
        "gain",
    )
    with create_canvas(
        ax, ["inputs", *outputs, *rows], label, rcParams, False
    ) as canvas:
        for name, values in zip(inputs, diagnostics.applied, strict=False):
            canvas.draw_line(0, diagnostics.time, values, name, drawstyle="steps-post")
        _draw_predictions(canvas, diagnostics, range(1, len(outputs) + 1))

        lags = np.arange(diagnostics.autocorrelation.shape[1]) + 1
        for name, values in zip(outputs, diagnostics.autocorrelation, strict=False):
            canvas.draw_line(-4, lags, values, name, "o-")
        pairs = list(itertools.product(enumerate(outputs), enumerate(inputs)))
        for (i, output), (j, source) in pairs:
            name = f"{source} → {output}" if len(pairs) <= _MAX_MODEL_SIGNALS else ""
            canvas.draw_line(-3, lags, diagnostics.input_correlation[i, j], "", "o-")
            canvas.draw_log_line(-1, frequencies, np.abs(response[:, i, j]), name)
            color = canvas[-3].get_lines()[-1].get_color()
            canvas[-1].fill_between(
                frequencies, *band[..., i, j], color=color, alpha=0.3
            )
        for row in -4, -3:
            limit = diagnostics.correlation_band
            canvas[row].axhspan(-limit, limit, color="0.5", alpha=0.2)
            canvas[row].set_xlabel(
                "lag in samples, with the 99% band of white residuals"
            )

        canvas.draw_line(-2, diagnostics.orders, diagnostics.order_criteria, "", "o-")
        canvas[-2].set_yscale("symlog", linthresh=10)
        canvas[-2].set(
            xticks=diagnostics.orders, xlabel="states, with those of the noise"
        )
        canvas[-2].set_ylim(-3, 3 * diagnostics.order_criteria.max() + 10)
        canvas[-1].set(xscale="log", xlabel="frequency in rad/s, with the 95% band")
        return canvas.finish_plot(title or "The identified model")


def _draw_predictions(canvas: Canvas, diagnostics: Any, rows: range) -> None:
    for i, row in enumerate(rows):
        is_observed = ~np.isnan(diagnostics.measured[i])
        time, values = (
            diagnostics.time[is_observed],
            diagnostics.measured[i, is_observed],
        )
        canvas.draw_line(row, time, values, "measured" * (i == 0), color="0.6")
        name = "held-out prediction" * (i == 0)
        canvas.draw_line(row, diagnostics.time, diagnostics.predicted[i], name)
        fit = f"fit {diagnostics.held_out_fit[i]:.1%}"
        canvas[row].set_title(fit, loc="right", fontsize="small")
    canvas[rows[-1]].set_xlabel("time, with gaps closed")
