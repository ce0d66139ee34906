"""The standard errors and the verification of a gain on estimated dynamics."""

from dataclasses import replace

import numpy as np

from ..errors import FailureReason
from ..identification.identified import IdentifiedModel
from ..linalg.arrays import Array, set_read_only
from ..problems.controller import LinearController
from ..problems.sensitivity import compute_gain_std
from ..results.linear import LearningResult
from ..verification.assessment import Assessment, assess_controller, expand_inputs
from ..verification.loops import (
    find_max_hold_period,
    hold_controller,
    sample_controller,
)
from .setup import LearningSetup


def verify_result(result: LearningResult, setup: LearningSetup) -> LearningResult:
    """Add K_std, and mark the result as failed if the data do not support it."""
    model, specification = result.model, result.specification
    if model is None or model.covariance_factor is None:
        return result
    K_std = set_read_only(compute_gain_std(model, specification, result.K, result.P))
    if (identified := setup.identified) is None:
        return replace(result, K_std=K_std)
    period = identified.diagnostics.sample_period
    result = replace(
        result,
        K_std=K_std,
        diagnostics=identified.diagnostics,
        sample_period=period,
        identified_model=identified,
    )
    if not result.converged:
        return result

    p = len(identified.output_std)
    units = (
        identified.output_std
        / identified.input_std[specification.control_indices, None]
    )
    gain, error = (np.linalg.norm(x[:, :p] * units) for x in (result.K, K_std))
    if identified.order < p and not error < gain:
        # The verified model lacks a direction, so its draws do not cover this error.
        message = (
            f"The {p} measured signals move as {identified.order} state(s), so the "
            "standard error of the gain exceeds the gain. Use lqg_gpi, or leave out a "
            f"signal that follows the others. {identified.diagnostics.cure}"
        )
        return replace(result, reason=FailureReason.UNCERTAIN_MODEL, message=message)

    feedback, _, delay = create_applied_feedback(result, identified)
    is_held = not (specification.dt or specification.is_continuous_stated)
    assessment = assess_result(result, identified, period if is_held else None)
    if assessment.reason is not None:
        reason, message = assessment.reason, assessment.message
        if is_held and period >= result.max_sample_period:
            reason, message = _diagnose_hold(result, identified, assessment)
        return replace(result, reason=reason, message=message)
    notes = [assessment.message]
    if hidden := identified.describe_hidden_dynamics():
        notes.append(f"The log also shows {hidden}, which those models include.")
    if specification.dt:
        return replace(result, notes=notes)
    start = (
        period
        if is_held
        else sample_controller(feedback, [identified.nominal], delay).dt
    )
    limit = find_max_hold_period(identified.nominal, feedback, start)
    return replace(result, notes=notes, verified_sample_period=limit)


def create_applied_feedback(
    result: LearningResult, identified: IdentifiedModel
) -> tuple[LinearController, Array, Array]:
    """Return the law and R for all the logged inputs, and the delay that the log lacks.

    `delay=` is the whole dead time, so what the log shows counts toward it.
    """
    indices, count = result.specification.control_indices, len(identified.delay)
    feedback, R = expand_inputs(result.create_feedback(), result.R, indices, count)
    is_controlled = np.bincount(indices, minlength=count)
    return feedback, R, np.maximum(result.delay - identified.delay, 0) * is_controlled


def assess_result(
    result: LearningResult, identified: IdentifiedModel, period: float | None
) -> Assessment:
    """Assess a gain as it was designed, or a continuous one as held for `period`."""
    feedback, R, delay = create_applied_feedback(result, identified)
    p = len(identified.output_std)
    controller = hold_controller(feedback, period) if period else feedback
    return assess_controller(identified, controller, result.Q[:p, :p], R, delay=delay)


def _diagnose_hold(
    result: LearningResult, identified: IdentifiedModel, assessment: Assessment
) -> tuple[FailureReason, str]:
    """Explain a gain that the hold destabilizes even on the model of its design."""
    period = identified.diagnostics.sample_period
    message = (
        f"Held for the log's period of {period:.4g}, the continuous gain is unstable: "
        f"it needs a period below {result.max_sample_period:.3g}. Pass dt={period:.4g} "
        "to design for that period, the dt at which it will run, or dt=0 for "
        "continuous feedback."
    )
    if assess_result(result, identified, None).reason is FailureReason.HIDDEN_DYNAMICS:
        return FailureReason.HIDDEN_DYNAMICS, f"{assessment.message} {message}"
    return FailureReason.UNSTABLE_WHEN_HELD, message
