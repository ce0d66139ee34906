"""A grid of axes that becomes a control.ControlPlot."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import control as ct
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator

_MAX_MARKERS = 60
# A figure with its legends beside the axes, in inches.
WIDE_FIGURE = 8.4


class Canvas:
    """A grid of axes, indexed row by row, and the lines drawn on each."""

    def __init__(
        self,
        ax: Any,
        ylabels: Sequence[str],
        label: str | None,
        share_x: bool,
        column_count: int = 1,
    ) -> None:
        shape = len(ylabels) // column_count, column_count
        if ax is None:
            size = 2.8 + 3.6 * column_count, 1.2 + 1.5 * shape[0]
            _, ax = plt.subplots(
                *shape, sharex=share_x, figsize=size, layout="constrained"
            )
        axes = np.array(ax, dtype=object)
        if axes.size != len(ylabels):
            raise ValueError(f"ax must hold {len(ylabels)} axes, but has {axes.size}.")
        self.axes, self.lines = axes.reshape(shape), np.empty(shape, dtype=object)
        self._label = label
        for index, ylabel in enumerate(ylabels):
            self.lines.flat[index] = []
            self[index].set_ylabel(escape_label(ylabel))
            self[index].grid(True, alpha=0.3)
        colors = {str(line.get_color()) for line in self[0].get_lines()}
        self.overlay_index = sum(color.startswith("C") for color in colors)
        """How many colours of the cycle earlier plots have used on the first axes."""

    def __getitem__(self, index: int) -> Any:
        return self.axes.flat[index]

    @property
    def color(self) -> str:
        """A colour that earlier plots on these axes have not used."""
        return f"C{self.overlay_index}"

    def draw_line(
        self, row: int, x: Any, y: Any, name: str = "", style: str = "-", **options: Any
    ) -> None:
        """Draw one line, leaving out what is not finite; a name goes in the legend."""
        if len(x) > _MAX_MARKERS and "-" in style:
            style = style.replace("o", "")
        shown = np.where(np.isfinite(y), y, np.nan)
        (line,) = self[row].plot(x, shown, style, **{"markersize": 4, **options})
        self.lines.flat[row].append(line)
        if name:
            line.set_label(
                escape_label(f"{self._label}: {name}" if self._label else name)
            )
            self[row].legend(fontsize="small")

    def draw_log_line(
        self, row: int, x: Any, y: Any, *args: Any, **options: Any
    ) -> None:
        """Draw the positive part of a line on a logarithmic scale, if it has one."""
        is_shown = (np.asarray(y) > 0) & (np.asarray(y) < 1e200)
        if is_shown.any():
            self.draw_line(row, x, np.where(is_shown, y, np.nan), *args, **options)
            self[row].set_yscale("log")

    def move_legend_outside(self, row: int) -> None:
        """Put a legend to the right of its axes, where it covers no data."""
        if self[row].get_legend() is not None:
            self[row].legend(
                fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
            )

    def label_iteration_axis(self) -> None:
        """Label the last axis with whole iterations."""
        self[-1].set_xlabel("iteration")
        self[-1].xaxis.set_major_locator(MaxNLocator(integer=True))

    def finish_plot(self, title: str) -> ct.ControlPlot:
        """Add the title."""
        figure = self[0].figure
        figure.suptitle(escape_label(title))
        return ct.ControlPlot(self.lines, self.axes, figure)


@contextlib.contextmanager
def create_canvas(
    ax: Any,
    ylabels: Sequence[str],
    label: str | None,
    rcParams: Any,
    share_x: bool = True,
    column_count: int = 1,
    width: float | None = None,
) -> Iterator[Canvas]:
    """Yield a canvas on new or given axes, with rcParams in force.

    `width` is that of a new figure, in inches.
    """
    with plt.rc_context(rcParams):
        canvas = Canvas(ax, ylabels, label, share_x, column_count)
        if ax is None and width:
            canvas[0].figure.set_figwidth(width)
        yield canvas


def escape_label(text: str) -> str:
    """Keep matplotlib from reading a name as a formula, or hiding it from a legend."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
