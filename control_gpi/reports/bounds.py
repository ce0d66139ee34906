"""The bound report: what can be proved about each iterate of a run."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..learners.acceptance import assess_result
from ..linalg.arrays import (
    Array,
    compute_symmetric_norm,
)
from ..linalg.threads import limit_blas_threads
from ..results.linear import LearningResult, require_result
from ..results.lqg import LQGResult
from ..verification.assessment import Assessment, assess_controller, expand_inputs
from .applied import AppliedStability, assess_gains, certify_controllers
from .bound_record import BoundReport
from .controllers import GainController, connect_lqg_result, select_feedback
from .plants import MeasuredPlant, get_hold_period, select_plant
from .run_report import report_run

_STABILITY_NAMES = "stable", "next_stable", "certified_stable"
_LOGGED_TARGET = "the linear dynamics that the data show"


@limit_blas_threads()
def bound_report(result: Any, sys: Any = None) -> BoundReport:
    """Report what can be proved about each iterate of a run.

    Stability is that of the loop as it runs: a digital controller with its period and
    delay, and a continuous gain from a log or a stream held at their period.

    Parameters
    ----------
    result : LearningResult or LQGResult
        Any run, converged or not.
    sys : control.StateSpace, optional
        The plant, without the `delay`. By default it is the one that the learner was
        given, or else the dynamics that the data imply, with their errors. If it has
        other states than the gain, its outputs are the measured signals.

    Returns
    -------
    BoundReport
        The paper's bounds, sharper certificates, and what actually happened.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> result = gpi.lqr_gpi(1, 1, 1, 1, k=1, T=0.3, P0=0)
    >>> gpi.bound_report(result).certified_stable[[0, -1]]
    array([False,  True])
    """
    if isinstance(result, LQGResult):
        return _report_lqg_result(result, sys)
    require_result(result)
    return _report_regulator(result, sys)


def _report_regulator(result: LearningResult, sys: Any) -> BoundReport:
    plant, identified = select_plant(result, sys), result.identified_model
    # A continuous gain has no Riccati equation on a discrete plant.
    has_optimum = plant.is_state_measured and bool(result.dt or not plant.model.dt)
    model = result.select_model(sys if has_optimum else None)
    period = get_hold_period(result) or plant.model.dt * (sys is not None)
    subject = _describe_timing("The last gain", period, result.delay)
    target = "the plant"
    if plant.model.is_estimated:
        target = "every linear plant with these states that fits the data"

    applied = None
    if sys is None and identified is not None:
        hold = None if result.dt else period
        applied = assess_gains(
            lambda K: assess_result(replace(result, K=K), identified, hold),
            result.history.K,
        )
        target = _LOGGED_TARGET
        has_optimum &= not identified.diagnostics.has_unexplained_dynamics
    elif not has_optimum or period != result.dt:
        applied = _certify_gains(result, plant, period)

    report = report_run(result, model, applied, has_optimum)
    verdict = _describe_stability(report, subject, target, plant.model.is_estimated)
    if report.stable[-1]:
        verdict += f", and {_describe_error(report, result.P)}"
    verdict = f"{verdict}. {applied.message if applied else ''}".strip()
    notes = list(report.notes)
    if not has_optimum:
        notes.append(
            "Only stability is evaluated on the whole plant. The residuals and Theorem "
            "2 are those of the model of the design, whose optimum is not the plant's."
        )
    basis = {
        **report.basis,
        **dict.fromkeys(_STABILITY_NAMES * (sys is not None), "model"),
    }
    return replace(report, verdict=verdict, notes=notes, basis=basis)


def _report_lqg_result(result: LQGResult, sys: Any) -> BoundReport:
    """Report both runs. Stability is that of each regulator with the last observer."""
    plant, identified = select_plant(result, sys), result.identified_model
    regulator, gains, target = result.regulator, result.regulator.history.K, "the plant"
    if sys is None and identified is not None:
        applied = assess_gains(lambda K: _assess_lqg_gain(replace(result, K=K)), gains)
        applied.certified_stable[-1] &= result.is_certified
        target = _LOGGED_TARGET
    else:
        laws = [connect_lqg_result(replace(result, K=K), "LQG", plant) for K in gains]
        with np.errstate(all="ignore"):
            feedbacks = [select_feedback(law) for law in laws]
            applied = certify_controllers(plant, feedbacks, result.delay)
    report = report_run(regulator, regulator.select_model(), applied)
    subject = _describe_timing("The controller", result.dt, result.delay)
    verdict = _describe_stability(report, subject, target, plant.model.is_estimated)
    observer = _report_regulator(result.observer, None)
    verdict = (
        f"{verdict}. {applied.message}".strip()
        + " On the model of the design, for the "
        f"regulator {_describe_error(report, regulator.P)}, and for the observer "
        f"{_describe_error(observer, result.observer.P)}."
    )
    note = (
        "The rows are the regulator's iterates, each with the last observer. Only "
        "stability allows for the errors of data and for sys. The attribute observer "
        "has the report of the observer's run."
    )
    basis = dict(report.basis)
    if identified is not None:
        basis = dict.fromkeys(basis, "data")
    basis |= dict.fromkeys(_STABILITY_NAMES * (sys is not None), "model")
    return replace(
        report, verdict=verdict, notes=[note], basis=basis, observer=observer
    )


def _assess_lqg_gain(result: LQGResult) -> Assessment:
    assert result.identified_model is not None
    specification = result.specification
    feedback, R = expand_inputs(
        result.create_feedback(),
        specification.R,
        specification.control_indices,
        len(result.QN),
    )
    return assess_controller(
        result.identified_model,
        feedback,
        specification.Q,
        R,
        delay=result.delay,
        input_disturbance=result.QN,
    )


def _describe_timing(subject: str, period: float, delay: float) -> str:
    if not period or period is True:
        return subject
    late = f" with a delay of {delay:g}" * bool(delay)
    return f"{subject}, held for {period:.4g}{late},"


def _describe_stability(
    report: BoundReport, subject: str, target: str, is_estimated: bool
) -> str:
    """Return the clause of a verdict on the stability of the last iterate."""
    if not report.stable[-1]:
        return f"{subject} does not stabilize the {'estimated ' * is_estimated}plant"
    if report.certified_stable[-1]:
        return f"{subject} is certified to stabilize {target}"
    return f"{subject} appears to stabilize, but is not certified for {target}"


def _describe_error(report: BoundReport, P: Array) -> str:
    """Return the clause of a verdict on the error of the last P."""
    bound = report.error_bound[-1]
    if bound == np.inf:
        return "no bound on the error of P is known"
    if bound >= (norm := compute_symmetric_norm(P)):
        return f"P is within {bound:.2g} of the optimum"
    return f"P is within {bound / norm:.2g} of the optimum, relatively"


def _certify_gains(
    result: LearningResult, plant: MeasuredPlant, period: float
) -> AppliedStability:
    gains = (GainController(K, result.specification) for K in result.history.K)
    with np.errstate(all="ignore"):
        laws = [select_feedback(gain.create_law(plant, period)) for gain in gains]
        return certify_controllers(plant, laws, result.delay)
