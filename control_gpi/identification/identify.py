"""From logs to an `IdentifiedModel`."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import control as ct
import numpy as np
lazy from tqdm.auto import tqdm

from ..data.samples import StandardizedLogs, standardize_logs
from ..data.trajectory import Trajectory
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..linalg.threads import limit_blas_threads
from ..problems import validation
from ..problems.arguments import validate_operating_point
from . import assembly, sufficiency
from .batches import MAX_SEARCH_SAMPLES, list_batch_rows, select_search_rows
from .identified import IdentifiedModel
from .innovations import MAX_DELAY_STATES
from .nonlinearity import estimate_nonlinear_errors
from .operating_point import EQUILIBRIUM_TOLERANCE
from .refinement import Fit, correct_feedback_bias, refine_on_batches
from .residuals import check_residuals
from .selection import StructureSearch
from .structure import Structure, create_regression
from .subspace import MAX_ORDER

MAX_SIGNALS = 40
MAX_VALUES = 500_000_000


@limit_blas_threads()
@np.errstate(over="ignore", invalid="ignore")
def identify_model(
    logs: Trajectory | Sequence[Trajectory],
    order: int | None = None,
    delay: Any = None,
    *,
    operating_point: Any = None,
    progress: bool = False,
) -> IdentifiedModel:
    """Identify a linear model, with its uncertainty, from logs.

    The model is x⁺ = Ax + Bu + Le and y = Cx + Du + e, with dead time on each input
    and an offset. A subspace estimate is refined by the prediction-error method
    (Ljung, System Identification, 1999). The plant may be unstable or under feedback.

    Parameters
    ----------
    logs : Trajectory or list of Trajectory
        The inputs and the measured signals, which need not be a full state.
    order : int, optional
        The number of states. By default it is chosen from the data.
    delay : float or array_like, optional
        The dead time of all inputs or of each, in time units. By default it is chosen
        from the data.
    operating_point : control.OperatingPoint or (array_like, array_like), optional
        A known equilibrium, as (measured signals, inputs). It is checked against the
        data, and it makes a single step test usable.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    IdentifiedModel
        Every learner takes it in place of the logs.

    Raises
    ------
    LearningError
        If the logs are too short or too weakly excited to determine a model.

    Examples
    --------
    >>> import numpy as np
    >>> import control_gpi as gpi
    >>> from scipy.signal import lfilter
    >>> random = np.random.default_rng(0)
    >>> u = np.repeat(random.choice([-1.0, 1.0], 100), 10)
    >>> y = lfilter([0, 0, 0, 0.1], [1, -0.9], u) + random.normal(0, 0.01, 1000)
    >>> model = gpi.identify_model(gpi.Trajectory(0.5 * np.arange(1000), y, u))
    >>> model.order, model.delay
    (1, array([1.]))
    """
    logs = _validate_logs(logs)
    p, m = len(logs[0].x), len(logs[0].u)
    labels = [*logs[0].state_labels, *logs[0].input_labels]
    if order is not None:
        order = validation.validate_count(order, "order")
        validation.check_size_limit(order, MAX_ORDER, "states", "Use a lower order.")
    point = _get_known_point(logs, operating_point)
    data = standardize_logs(logs, point)
    timing = None if delay is None else _convert_delay(delay, m, data.period)
    parameter_count = Structure(order or p, timing or (0,) * m).count_parameters(p)
    required = 2 * parameter_count // p + 1 + max(timing or [0]) // 2
    sufficiency.check_sample_count(data, required)
    excitation, has_offset = _check_excitation(data, labels, point is not None)

    # Constant inputs separate B from the initial state only if that is known.
    first_outputs = data.samples.y[np.diff(data.samples.log_index, prepend=-1) > 0]
    starts_at_rest = (
        not has_offset and np.abs(first_outputs).max() < EQUILIBRIUM_TOLERANCE
    )
    starts_at_rest &= len(data.samples.y) <= MAX_SEARCH_SAMPLES

    rows, origin = select_search_rows(data.samples), -data.center / data.scale
    with _create_progress_bar(progress) as report_progress:
        search = StructureSearch(
            data.samples.select_rows(rows), origin, order, timing, report_progress
        )
        if (best := search.select_structure(has_offset, starts_at_rest)) is None:
            raise LearningError(
                f"No model of order {order or p} has a stable predictor for the data. "
                f"{sufficiency.RECORD_MORE}",
                reason=FailureReason.MODEL_MISMATCH,
            )

        def finish_fit(fit: Fit) -> assembly.CheckedFit:
            """Restrict a fit, test its residuals, and extend it to all samples."""
            fit = search.restrict_fit(fit, point is not None or not data.center.any())
            prediction = search.create_prediction(fit)
            test = check_residuals(prediction, m, origin)
            errors = estimate_nonlinear_errors(fit, search.test_terms(fit))
            if len(rows) < len(data.samples.y):
                fit = _extend_fit(fit, data, origin, report_progress)
            return assembly.CheckedFit(
                correct_feedback_bias(fit, prediction), prediction, test, errors
            )

        main = design = finish_fit(best)
        if not search.has_state_model(main.fit):
            fit = search.fit_state_model(best.structure)
            design = fit and finish_fit(fit)  # type: ignore[assignment]
    is_known = point is not None
    return assembly.assemble_model(
        data, labels, excitation, search, main, design, is_known
    )


def _validate_logs(logs: Any) -> Sequence[Trajectory]:
    logs = logs if isinstance(logs, list | tuple) else [logs]
    if not logs or not all(isinstance(log, Trajectory) for log in logs):
        raise ct.ControlArgument(
            "logs must be a Trajectory or a non-empty list of them. For a table, use "
            "Trajectory.from_table, and for a simulation, Trajectory.from_response."
        )
    first = logs[0]
    labels = [*first.state_labels, *first.input_labels]
    for log in logs:
        pairs = zip(labels, [*log.state_labels, *log.input_labels], strict=False)
        has_same_size = (len(log.x), len(log.u)) == (len(first.x), len(first.u))
        if not has_same_size or any(a != b and b in labels for a, b in pairs):
            raise ct.ControlDimension(
                "All logs must have the same signals and inputs, in one order, but "
                f"one has {first.state_labels}, {first.input_labels} and another "
                f"{log.state_labels}, {log.input_labels}."
            )
    validation.check_size_limit(
        len(labels), MAX_SIGNALS, "measured signals and inputs in a log", "Use fewer."
    )
    value_count = len(labels) * sum(len(log.t) for log in logs)
    validation.check_size_limit(
        value_count, MAX_VALUES, "values in the logs", "Use a part of them."
    )
    return logs


def _get_known_point(logs: Sequence[Trajectory], point: Any) -> Array | None:
    """Return the user's equilibrium, or else a log's, as (outputs, inputs)."""
    points = [point, *(log.known_equilibrium for log in logs)]
    if (point := next((each for each in points if each is not None), None)) is None:
        return None
    p, m = len(logs[0].x), len(logs[0].u)
    if isinstance(point, ct.OperatingPoint) and np.size(point.states) != p:
        point = point.outputs, point.inputs
    point = validate_operating_point(point, p, m)
    return np.append(point.states, point.inputs)


def _convert_delay(delay: Any, m: int, period: float) -> tuple[int, ...]:
    """Return the timing of each input. A fractional dead time gets feedthrough."""
    samples = validation.validate_per_signal(delay, "delay", m) / period
    validation.check_size_limit(
        int(samples.sum()), MAX_DELAY_STATES, "samples of delay", "Decimate the log."
    )
    # The period of a log with jitter is itself an estimate.
    is_whole = np.abs(samples - np.round(samples)) < 0.01
    timing = np.where(is_whole, 2 * np.round(samples), 2 * np.ceil(samples) - 1)
    return tuple(timing.astype(int).tolist())


def _check_excitation(
    data: StandardizedLogs, labels: Sequence[str], is_point_known: bool
) -> tuple[Array, bool]:
    """Return the excitation ratios, and whether the data can determine an offset."""
    for has_offset in [True, False] if is_point_known else [True]:
        ratios = sufficiency.compute_excitation_ratios(data, has_offset)
        message = sufficiency.diagnose_excitation(data, labels, ratios, has_offset)
        if message is None:
            return ratios, has_offset
    raise LearningError(str(message), reason=FailureReason.INSUFFICIENT_EXCITATION)


def _extend_fit(
    fit: Fit, data: StandardizedLogs, origin: Array, report_progress: Callable[[], Any]
) -> Fit:
    batch_rows = list_batch_rows(data.samples, fit.theta.size)

    def generate_batches() -> Iterator:
        for rows in batch_rows:
            report_progress()
            batch = create_regression(
                data.samples.select_rows(rows), fit.structure, origin
            )
            if len(batch.y):
                yield batch

    return refine_on_batches(fit, generate_batches)


@contextlib.contextmanager
def _create_progress_bar(is_shown: bool) -> Iterator[Callable[[], Any]]:
    if is_shown:
        with tqdm(desc="Identification", unit=" fits") as bar:
            yield bar.update
    else:
        yield lambda: None
