"""The arrays and labels of a run's convergence plot."""

from typing import Any

import control as ct
import numpy as np

from ..display.convergence import plot_run
from ..linalg.arrays import compute_frobenius_norm
lazy from .linear import LearningResult


def plot_convergence(
    result: LearningResult,
    optimum: Any,
    ax: Any,
    label: str | None,
    title: str | None,
    rcParams: Any,
) -> ct.ControlPlot:
    """Plot a run. `optimum` is the reference K, P, E, or None."""
    history, distances = result.history, {}
    for name in "KP" if optimum is not None else "":
        reference = getattr(optimum, name)
        with np.errstate(over="ignore"):
            errors = np.linalg.norm(getattr(history, name) - reference, axis=(1, 2))
        norm = compute_frobenius_norm(reference) or 1.0
        distances[f"‖{name} − {name}*‖ / ‖{name}*‖"] = errors / norm
    gain_labels = [
        f"{column} → {row}"
        for row in result.input_labels
        for column in result.state_labels
    ]
    return plot_run(
        history.step,
        history.horizon,
        history.index,
        history.K.reshape(len(history.K), -1),
        gain_labels,
        distances,
        label or result.method,
        ax,
        title or "Convergence" + " (not converged)" * (not result.converged),
        rcParams,
    )
