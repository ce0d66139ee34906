"""From standardized fits to an `IdentifiedModel` in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import control as ct
import numpy as np

from ..data.samples import StandardizedLogs
from ..linalg.arrays import Array, set_read_only
from . import reduction, residuals
from .diagnostics import LogDiagnostics
from .identified import IdentifiedModel, StateModel
from .innovations import CandidateModel, InnovationsModel
from .operating_point import check_equilibrium, find_nearest_equilibrium
from .predictor import Prediction
from .refinement import Fit
from .selection import StructureSearch
from .structure import Term, split_parameters

_MIN_NOTED_JITTER = 0.01


@dataclass(frozen=True, eq=False)
class CheckedFit:
    """A converged fit, its innovations on the samples of the search, and their test."""

    fit: Fit
    prediction: Prediction
    test: residuals.ResidualTest
    nonlinear_errors: Array


def assemble_model(
    data: StandardizedLogs,
    labels: Sequence[str],
    excitation: Array,
    search: StructureSearch,
    main: CheckedFit,
    design: CheckedFit | None,
    is_point_known: bool,
) -> IdentifiedModel:
    """Gather the fits. `design` is the one that the continuous model comes from."""
    p, inflation = len(main.fit.covariance), main.test.inflation_factor
    fits = [(main.fit, 1.0), *search.list_neighbors()]
    fits = [(_average_power_terms(fit, search), odds) for fit, odds in fits]
    total = sum(odds for _, odds in fits)
    candidates = tuple(
        _create_candidate(fit, data, inflation, odds / total) for fit, odds in fits
    )
    point = _find_operating_point(main, data, is_point_known)
    nominal = candidates[0].nominal
    delay = np.maximum(nominal.delay_samples - nominal.estimate_lead_fraction(), 0)
    state_model, failure = _create_state_model(design, data)
    return IdentifiedModel(
        candidates=candidates,
        delay=set_read_only(delay * data.period),
        operating_point=ct.OperatingPoint(point[:p], point[p:], outputs=point[:p]),
        diagnostics=_create_diagnostics(
            data,
            labels,
            excitation,
            search,
            main,
            _list_notes(data, labels, main.fit, delay),
        ),
        output_std=set_read_only(data.scale[:p]),
        input_std=set_read_only(data.scale[p:]),
        duration=float(
            data.samples.step @ data.samples.is_valid_interval * data.period
        ),
        state_model=state_model,
        state_model_failure=failure,
        has_ambiguous_time_unit=data.has_ambiguous_time_unit,
    )


def _average_power_terms(fit: Fit, search: StructureSearch) -> Fit:
    """Return the fit with its products replaced by their best linear approximation.

    That is the plant over the logged range (statistical linearization). Signs stay out,
    because friction cannot be relied on for damping.
    """
    n, m = fit.structure.order, len(fit.structure.timing)
    powers = [
        m + i for i, term in enumerate(fit.structure.terms) if term[0] == "product"
    ]
    if not powers:
        return fit
    data, theta = search.get_regression(fit.structure), fit.theta.copy()
    _, B, _, C, D = split_parameters(theta, n)
    signals = np.column_stack([data.y, data.v[:, :m], np.ones(len(data.y))])
    slopes = B[:, powers] @ np.linalg.lstsq(signals, data.v[:, powers])[0].T
    theta[:n, : n + m] += slopes[:, : len(C)] @ np.hstack([C, D[:, :m]])
    B[:, :m] += slopes[:, len(C) : -1]
    return replace(fit, theta=theta)


def _extract_plant(fit: Fit, inflation: float) -> tuple[Array, Array]:
    """Return the plant's [A B; C D], and the covariance factor of that matrix."""
    n, plant, m = (
        fit.structure.order,
        fit.structure.plant_order,
        len(fit.structure.timing),
    )
    rows, columns = np.r_[:plant, n : len(fit.theta)], np.r_[:plant, n : n + m]
    changes = fit.compute_covariance_factor(rows, columns)
    return fit.theta[np.ix_(rows, columns)], inflation * changes


def _create_candidate(
    fit: Fit, data: StandardizedLogs, inflation: float, probability: float
) -> CandidateModel:
    structure, p = fit.structure, len(fit.covariance)
    plant, m = structure.plant_order, len(structure.timing)
    A, B, L, C, D = split_parameters(fit.theta.copy(), structure.order)
    if structure.disturbance_order:
        # A drift or a periodic noise is known to persist for the log's length only.
        radius = np.abs(np.linalg.eigvals(A[plant:, plant:])).max()
        A[plant:, plant:] /= max(radius / (1 - 1 / len(data.samples.y)), 1)
    y_scale, u_scale = data.scale[:p, None], data.scale[p:]
    # An input cannot act before it is applied, so a lead is a fault of the log.
    matrices = (
        A,
        B[:, :m] / u_scale,
        C * y_scale,
        D[:, :m] * y_scale / u_scale,
        L / y_scale.T,
        fit.covariance * y_scale * y_scale.T,
        np.maximum(structure.delays, 0),
    )
    A, B, C, D, L, covariance, delays = map(set_read_only, matrices)
    nominal = InnovationsModel(
        A, B, C, D, L, covariance, delays, data.period, structure.disturbance_order
    )
    changes = _extract_plant(fit, inflation)[1]
    changes[:, plant:] *= y_scale
    changes[..., plant:] /= u_scale
    return CandidateModel(nominal, set_read_only(changes), probability)


def _create_state_model(
    design: CheckedFit | None, data: StandardizedLogs
) -> tuple[StateModel | None, str | None]:
    """Return the continuous model in the measured signals, or why there is none."""
    if design is None:
        return None, "No model has the measured signals as its state. Use lqg_gpi."
    system, changes = _extract_plant(design.fit, design.test.inflation_factor)
    n, p = design.fit.structure.plant_order, len(design.fit.covariance)
    errors, disturbances = design.nonlinear_errors, slice(n, design.fit.structure.order)
    errors = np.delete(np.delete(errors, disturbances, 1), disturbances, 2)
    changes = np.concatenate([changes, errors])
    F = reduction.reduce_to_outputs(system, n)[:, :p]
    if failure := reduction.describe_undersampling(F, data.period):
        return None, failure
    units = data.scale[:p, None] / data.scale / data.period
    rows, changes = (
        x * units for x in reduction.convert_to_continuous(system, changes, n)
    )
    return StateModel(*map(set_read_only, (rows[:, :p], rows[:, p:], changes))), None


def _find_operating_point(
    main: CheckedFit, data: StandardizedLogs, is_point_known: bool
) -> Array:
    """Return the center if it is at rest, and otherwise the nearest equilibrium."""
    structure, p = main.fit.structure, len(main.fit.covariance)
    if not structure.offset_count:
        return data.center
    n, plant, m = structure.order, structure.plant_order, len(structure.timing)
    # Disturbance states and offsets stay at their means, and nonlinear terms at zero.
    means = np.append(
        main.prediction.states.mean(axis=0), main.prediction.data.v.mean(axis=0)
    )
    means[:plant] = means[n : n + m + len(structure.terms)] = 0
    rows = main.fit.theta[np.r_[:plant, n : n + p], :-p]
    is_centered = is_point_known or bool(structure.terms)
    start = (data.mean - data.center) / data.scale * (not is_centered)
    system = rows[:, np.r_[:plant, n : n + m]]
    nearest = find_nearest_equilibrium(system, plant, rows @ means, start)
    nearest = data.center + data.scale * nearest
    if not is_point_known:
        return nearest
    check_equilibrium(data.center, nearest, data.scale, p, main.test.inflation_factor)
    return data.center


def _create_diagnostics(
    data: StandardizedLogs,
    labels: Sequence[str],
    excitation: Array,
    search: StructureSearch,
    main: CheckedFit,
    notes: list[str],
) -> LogDiagnostics:
    fit, prediction, regression = main.fit, main.prediction, main.prediction.data
    p, m = len(fit.covariance), len(fit.structure.timing)
    rows, predicted, horizon = residuals.predict_held_out(fit, prediction)
    is_observed = regression.is_observed[rows]
    errors = np.sum(((regression.y[rows] - predicted) * is_observed) ** 2, axis=0)
    errors = np.sqrt(errors / np.maximum(is_observed.sum(axis=0), 1))
    measured = np.where(is_observed, regression.y[rows], np.nan)
    signals = data.center + data.scale * np.hstack([measured, regression.v[rows, :m]])
    own, cross, band = residuals.compute_correlations(prediction, m)
    criteria: dict[int, float] = {}
    for structure, each in search.fits.items():
        lowest = criteria.get(structure.order, np.inf)
        criteria[structure.order] = min(lowest, search.compute_criterion(each))
    orders, values = np.transpose(sorted(criteria.items()))
    arrays = {
        "excitation": excitation,
        "sensor_noise": np.sqrt(residuals.estimate_sensor_variance(fit))
        * data.scale[:p],
        "held_out_fit": 1 - errors,
        "time": rows * data.period,
        "measured": signals[:, :p].T,
        "predicted": (data.center[:p] + data.scale[:p] * predicted).T,
        "applied": signals[:, p:].T,
        "autocorrelation": own,
        "input_correlation": cross,
        "orders": orders.astype(int),
        "order_criteria": values - values.min(),
    }
    return LogDiagnostics(
        states=list(labels[:p]),
        inputs=list(labels[p:]),
        horizon=horizon * data.period,
        widening=main.test.inflation_factor,
        has_unexplained_dynamics=main.test.input_dispersion > 1,
        sample_period=data.sensor_period,
        used=data.used_fraction,
        notes=notes,
        correlation_band=float(band),
        **{name: set_read_only(array) for name, array in arrays.items()},
    )


def _list_notes(
    data: StandardizedLogs, labels: Sequence[str], fit: Fit, dead_times: Array
) -> list[str]:
    structure, p, notes = fit.structure, len(fit.covariance), []
    if structure.is_hold_swapped:
        hold = "zoh" if data.samples.is_first_order_hold[0] else "foh"
        notes.append(f"The data clearly show hold='{hold}', so that was used.")
    inputs = zip(labels[p:], structure.delays, dead_times, strict=True)
    for label, delay, dead_time in inputs:
        if delay < 0:
            notes.append(
                f"'{label}' acts {-delay} row(s) earlier than logged; it was shifted."
            )
        elif dead_time:
            notes.append(f"'{label}' acts {dead_time:.3g} row(s) later than logged.")
    if not structure.uses_timestamps and data.samples.step.std() > _MIN_NOTED_JITTER:
        notes.append(
            "The data fit a steady clock as well as their timestamps, or better."
        )
    if structure.disturbance_order:
        notes.append(
            f"The noise is not white: {structure.disturbance_order} more state(s) "
            "model its colour, a drift or a load."
        )
    if structure.offset_count > 1:
        notes.append("Each log has its own offset.")
    if structure.terms:
        names = ", ".join(_format_term(term, labels) for term in structure.terms)
        notes.append(f"The fit allows for {names}; the model is its linear part.")
    return notes + [
        f"{count} readings of '{label}' are spikes, dropouts, repeated or clipped, and "
        "were treated as missing."
        for label, count in zip(labels, data.fault_counts, strict=False)
        if count
    ]


def _format_term(term: Term, labels: Sequence[str]) -> str:
    kind, indices = term
    product = "·".join(f"'{labels[index]}'" for index in indices)
    return product if kind == "product" else f"the {kind} of {product}"
