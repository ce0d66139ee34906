"""The columns of a bound report, for one run on one model of its states."""

from collections.abc import Mapping

import numpy as np

from ..linalg.arrays import (
    EPS,
    Array,
    compute_squared_spectral_norms,
    set_read_only,
)
from ..problems.model import Model
from ..problems.scaling import scale_system_matrix
from ..results.linear import LearningResult
from .applied import AppliedStability
from .balanced import UncertainProblem
from .bound_record import COLUMN_NAMES, BoundReport
from .iterates import IterateBounds, analyze_iterates
from .theorem import TheoremPremises

_BASIS_NOTES = {
    "model": "The iterations and horizons come from the run, and the rest from the "
    "model.",
    "data": "Every entry rests on data alone, through the dynamics that they imply. "
    "The certificates and bounds allow for their errors; the rest are estimates.",
}


def report_run(
    result: LearningResult,
    model: Model,
    applied: AppliedStability | None = None,
    has_optimum: bool = True,
) -> BoundReport:
    """Return the report of a run on a model of its states, with no verdict yet."""
    history = result.history
    problem = UncertainProblem.from_model(model, result.specification)
    bounds = analyze_iterates(problem, history.P, history.K)
    steps = np.minimum(history.index, len(history.horizon) - 1)
    horizon, accuracy = (
        np.append(x, np.nan)[steps] for x in (history.horizon, history.accuracy)
    )
    stability = applied or bounds
    columns = {
        "iteration": history.index.copy(),
        "horizon": horizon,
        "residual": bounds.residual,
        "stable": stability.stable,
        "certified_stable": stability.certified_stable,
        "global_condition": bounds.global_condition & has_optimum,
        "error_bound": np.where(has_optimum, bounds.error_bound, np.inf),
        "excess_cost_bound": np.where(has_optimum, bounds.excess_cost_bound, np.inf),
    }
    columns |= _compute_outcomes(columns, bounds.residual_rounding)
    source = "data" if model.is_estimated else "model"
    basis = dict.fromkeys(COLUMN_NAMES, source) | {
        "iteration": "data",
        "horizon": "data",
    }
    return BoundReport(
        verdict="",
        basis=basis,
        notes=[_BASIS_NOTES[source]],
        theorem_premises=_create_premises(problem, history.K, bounds, accuracy),
        observer=None,
        **{name: set_read_only(values) for name, values in columns.items()},
    )


def _create_premises(
    plant: UncertainProblem, K: Array, bounds: IterateBounds, accuracy: Array
) -> TheoremPremises | None:
    problem, column = plant.problem, plant.scale[:, None]
    if problem.is_discrete:
        return None
    A = problem.compute_closed_loop_matrix(plant.A, np.zeros_like(problem.B.T))
    # The error of a measured window is relative to the terms of the residual.
    is_measured = plant.dynamics.radius.any() and not plant.is_exact
    magnitude = bounds.residual_rounding / EPS if is_measured else bounds.residual
    return TheoremPremises(
        scale_system_matrix(A, 1 / plant.scale),
        column * problem.B,
        float(compute_squared_spectral_norms(column * problem.normalized_B)),
        K,
        bounds.is_greedy,
        bounds.lyapunov_norm,
        bounds.residual_rounding + 10 * accuracy * magnitude,
    )


def _compute_outcomes(
    columns: Mapping[str, Array], rounding: Array
) -> dict[str, Array]:
    """Return what each step led to."""
    gaps, residual = np.diff(columns["iteration"]), columns["residual"]
    with np.errstate(all="ignore"):
        # Ratios of rounding errors say nothing about convergence.
        slopes = np.diff(np.log(np.where(residual > rounding, residual, np.nan))) / gaps
        decreases = np.where(slopes < 0, slopes, np.nan)
        outcomes = {
            "next_stable": np.where(gaps == 1, columns["stable"][1:], np.nan),
            "next_residual": np.where(gaps == 1, residual[1:], np.nan),
            "rate": np.exp(slopes),
            "order": decreases / np.append(np.nan, decreases)[:-1],
        }
    return {name: np.append(values, np.nan) for name, values in outcomes.items()}
