"""The text of an output-feedback controller's summary."""

from typing import Any

import numpy as np

from ..display.tables import SummaryTable
from .summary import format_slowest_pole
lazy from .lqg import LQGResult


def create_lqg_summary(result: LQGResult) -> SummaryTable:
    """Return the model, the margins and the cost, and notes on the verification."""
    state = "converged" if result.converged else "REJECTED"
    title = (
        f"LQG controller: {state} after {result.regulator.iterations} iterations for "
        f"the regulator and {result.observer.iterations} for the observer"
    )
    identified, inputs = result.identified_model, result.input_labels
    rows: list[tuple[str, Any]] = [
        ("outputs", ", ".join(result.output_labels)),
        ("inputs", ", ".join(inputs)),
        ("order", identified.order if identified else len(result.model.A)),
    ]
    dead_time = np.zeros(len(inputs))
    if identified:
        dead_time = identified.delay[list(result.specification.control_indices)]
    extra = f", and a delay of {result.delay:.4g}" * bool(result.delay)
    rows.append(("dead time", _format_values(dead_time) + extra))
    period = "unspecified" if result.dt is True else result.dt or "continuous"
    rows.append(("period", period))
    if len(weight := np.asarray(result.specification.integrator_weight)):
        rows.append(("integrator weight", _format_values(weight.diagonal())))
    poles = np.append(result.E, np.asarray(result.observer.E))
    rows.append(("slowest pole", format_slowest_pole(poles, result.dt)))
    margins = result.margins
    rows += [
        (
            "stable gain factors",
            ", ".join(f"{a:.3g} to {b:.3g}" for a, b in margins.gain),
        ),
        ("phase margin", ", ".join(f"{value:.3g}°" for value in margins.phase)),
        ("delay margin", _format_values(margins.delay)),
    ]
    lower, upper = result.cost_range
    cost_range = f" (95% range {lower:.4g} to {upper:.4g})" * bool(identified)
    rows.append(("predicted cost", f"{result.predicted_cost:.4g}{cost_range}"))
    notes = [result.message, *_describe_detuning(result), *result.notes]
    if identified:
        notes.append(identified.diagnostics.verdict)
    point = result.operating_point
    values = [*point.outputs, *point.inputs[list(result.specification.control_indices)]]
    if any(values):
        pairs = zip([*result.output_labels, *inputs], values, strict=True)
        notes.append(
            "Operating point: " + ", ".join(f"{k} = {v:.5g}" for k, v in pairs)
        )
    return SummaryTable(title, rows, notes, has_header=False)


def _format_values(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in values)


def _describe_detuning(result: LQGResult) -> list[str]:
    factors = {
        "the assumed variance of the sensor noise": result.detuning.sensor_noise,
        "the assumed variance of the disturbance": result.detuning.input_disturbance,
        "the weight of the integrators": result.detuning.integrator_weight,
    }
    parts = [f"{name} by {value:.5g}" for name, value in factors.items() if value != 1]
    text = f"For robustness, the design multiplies {' and '.join(parts)}."
    return [text] * bool(parts)
