"""The text of a learned gain's summary."""

from collections.abc import Sequence

import numpy as np

from ..display.tables import SummaryTable
from ..linalg.arrays import Array
from ..problems.diagnosis import format_pole
lazy from .linear import LearningResult

_MAX_ENTRIES = 8


def create_gain_summary(result: LearningResult) -> SummaryTable:
    """Return the gain with its signal names, and notes on how to apply it."""
    state = "converged" if result.converged else "NOT converged"
    title = f"{result.method}: {state} after {result.iterations} iterations"
    notes = [] if result.converged else [result.message]
    if result.dt:
        period = "each sample" if result.dt is True else f"dt = {result.dt:g}"
        delay = f", and a delay of {result.delay:g}" * bool(result.delay)
        notes.append(f"Digital controller, with the input held for {period}{delay}.")
    if result.E is not None:
        notes.append(f"Slowest pole: {format_slowest_pole(result.E, result.dt)}")
    if result.model is not None and result.model.is_estimated:
        notes.append("The poles and the closed loop are estimates from the data.")
    point, specification = result.operating_point, result.specification
    values = np.append(point.states, point.inputs[list(specification.control_indices)])
    if values.any():
        pairs = zip(
            [*specification.state_labels, *result.input_labels], values, strict=True
        )
        notes.append(
            "Operating point: " + ", ".join(f"{k} = {v:.5g}" for k, v in pairs)
        )
    if result.converged and result.sample_period and not result.dt:
        limit = result.max_sample_period
        periods = f"periods up to {limit:.3g}" if limit < np.inf else "any period"
        notes.append(f"Held between samples, the gain stabilizes for {periods}.")
    notes += result.notes
    if result.diagnostics is not None:
        notes.append(result.diagnostics.verdict)
    rows = format_gain_rows(
        "K", result.K, result.input_labels, result.state_labels, result.K_std
    )
    return SummaryTable(title, rows, notes)


def format_slowest_pole(poles: Array, dt: float) -> str:
    """Format the pole with the largest real part or, in discrete time, magnitude."""
    if not dt:
        return format_pole(poles[poles.real.argmax()])
    pole = poles[np.abs(poles).argmax()]
    return f"z = {format_pole(pole)}, of magnitude {abs(pole):.6g}"


def format_gain_rows(
    name: str,
    gain: Array,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    std: Array | None = None,
) -> list[list[str]]:
    """Return the leading block of a gain as a header and rows of text."""
    ellipsis = ["..."] * (len(column_labels) > _MAX_ENTRIES)
    rows = [[name, *column_labels[:_MAX_ENTRIES], *ellipsis]]
    for i, label in enumerate(row_labels[:_MAX_ENTRIES]):
        entries = [f"{value:.6g}" for value in gain[i, :_MAX_ENTRIES]]
        if std is not None:
            pairs = zip(entries, std[i], strict=False)
            entries = [f"{entry} ± {error:.2g}" for entry, error in pairs]
        rows.append([label, *entries, *ellipsis])
    return rows + [["..."] * len(rows[0])] * (len(row_labels) > _MAX_ENTRIES)
