"""One fit of the online learner: from buffered samples to a verified gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.trajectory import Trajectory
from ..errors import FailureReason, LearningError
from ..identification.identified import IdentifiedModel
from ..identification.identify import identify_model
from ..linalg.arrays import TINY, Array, compute_frobenius_norm, set_read_only
from ..linalg.threads import limit_blas_threads
from ..problems.cost import Cost
from ..results.linear import LearningResult
from ..verification.assessment import DRAW_SCALE, Assessment, assess_controller
from ..verification.guard import NOISE_Z_THRESHOLD, StateGuard
from ..verification.loops import compute_spectral_radius
from ..verification.response import (
    LoopResponse,
    compute_loop_response,
    create_static_controller,
    estimate_probe_std,
)
from ..verification.timing import TimingEstimator
from .lqr import lqr_gpi
from .schedule import MIN_NOISY_SAMPLE_COUNT

# The standard error of a gain must be below this fraction of its size. Standard errors
# are asymptotic, and a stream is tested repeatedly, so the limit is lower until there
# are this many samples, about 100 probe steps.
_MAX_RELATIVE_STD, _ASYMPTOTIC_SAMPLE_COUNT = 0.5, 3000
# A relative standard error below this is due to rounding, not to noise.
_ROUNDING_STD = 1e-6
# With fewer changes of a sensor, its repeated values cannot be told from a fault.
_MIN_READING_COUNT = 100
# Held, the continuous gain may cost this many times as much as the sampled-data gain.
_MAX_HOLD_COST_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class LoopSettings:
    """What the user stated about the loop, and what was measured of its timing."""

    cost: Cost
    state_labels: Sequence[str]
    input_labels: Sequence[str]
    K0: Array
    period: float
    """The time for which an input is held; 0 for one sample."""
    input_limits: tuple[Array, Array] | None
    amplitude: Array
    """That of the learner's own probe; 0 if it has none."""
    command_delay: float = 0.0
    """The time from a measurement to the reported input that it causes."""


@dataclass(frozen=True, eq=False)
class FitRequest:
    """The samples of one fit, and the learner's state at that time."""

    settings: LoopSettings
    chunks: list[Array]
    """Consecutive blocks of rows [t, x, u]."""
    sample_count: int
    """The number of samples since the start or the last fallback."""
    rejected_K: Array | None
    """A gain that the guard rejected, while its fallback needs an explanation."""
    motion_std: Array | None
    """The standard deviation of the states under K0, if a fit has measured it."""


@dataclass(frozen=True, eq=False)
class VerifiedGain:
    """A result, the settings that it was verified for, and the checks of its loop."""

    result: LearningResult
    settings: LoopSettings
    guard: StateGuard
    timing_estimator: TimingEstimator
    motion_std: Array
    relative_std: float
    sample_period: float


@dataclass(frozen=True, eq=False)
class FitOutcome:
    """A verified gain, or why there is none."""

    message: str
    reason: FailureReason | None = None
    gain: VerifiedGain | None = None


@limit_blas_threads()
def fit_gain(request: FitRequest) -> FitOutcome:
    """Identify the samples as a log, and learn and verify the gain for the loop."""
    settings, rows = request.settings, np.concatenate(request.chunks)
    t, x, u = np.split(rows.T, [1, 1 + len(settings.state_labels)])
    states, inputs = settings.state_labels, settings.input_labels
    try:
        with np.errstate(all="ignore"):
            _check_reading_counts(x, states)
            log = Trajectory(t[0], x, u, states=states, inputs=inputs, time_unit="s")
            gain = _create_verified_gain(identify_model(log), request)
    except (LearningError, ValueError) as error:
        # No content of the buffer may raise in the user's control loop.
        reason = getattr(error, "reason", FailureReason.MODEL_MISMATCH)
        return FitOutcome(str(error), reason)
    kind = "sampled-data gain" if gain.result.dt else "gain"
    return FitOutcome(f"The data support the current {kind}.", None, gain)


def _check_reading_counts(x: Array, labels: Sequence[str]) -> None:
    for label, count in zip(labels, np.count_nonzero(np.diff(x), axis=1), strict=True):
        if 0 < count < _MIN_READING_COUNT:
            raise LearningError(
                f"'{label}' changed {count} times in {x.shape[1]} samples, and a fit "
                f"needs {_MIN_READING_COUNT}. Keep calling update(). If this persists, "
                "use a larger amplitude or memory.",
                reason=FailureReason.INSUFFICIENT_DATA,
            )


def _create_verified_gain(model: IdentifiedModel, request: FitRequest) -> VerifiedGain:
    settings, rejected_K = request.settings, request.rejected_K
    result = _widen_standard_errors(model, _select_design(model, settings))
    relative_std = _check_precision(model, result, request.sample_count)
    if rejected_K is not None and _compute_radius(model, rejected_K, settings) < 1:
        raise LearningError(
            "The samples since then do not show why that gain failed, so it returns "
            "only when more of them support it.",
            reason=FailureReason.INSUFFICIENT_DATA,
        )
    response = compute_loop_response(model.nominal, result.K)
    if settings.input_limits is not None:
        _check_saturation(model, result.K, response, settings)
    motion_std = model.output_std if request.motion_std is None else request.motion_std
    scale = np.maximum(motion_std, model.output_std)
    guard = StateGuard(model, result.K, response, scale)
    return VerifiedGain(
        result,
        settings,
        guard,
        TimingEstimator(result.K),
        motion_std,
        relative_std,
        model.period,
    )


def _select_design(model: IdentifiedModel, settings: LoopSettings) -> LearningResult:
    """Return the continuous design if it is safe when held, or the sampled-data one."""
    period = _list_timings(model, settings)[-1][0]
    Q, R, N = settings.cost.Q, settings.cost.R, settings.cost.N
    designs: list[tuple[LearningResult, float]] = []
    errors = []
    for dt in None, period:
        try:
            result = lqr_gpi(model, Q, R, N, discount=settings.cost.discount, dt=dt)
            assessment = _assess_gain(model, result.K, settings)
            if assessment.reason:
                raise LearningError(assessment.message, reason=assessment.reason)
            designs.append((result, assessment.nominal_cost))
        except LearningError as error:
            errors.append(error)
    if not designs:
        if errors[-1].reason is FailureReason.UNSTABLE_WHEN_HELD:
            raise LearningError(
                f"Held for {period:.3g} and applied {settings.command_delay:.3g} late, "
                "neither the continuous nor the sampled-data gain stabilizes the "
                "identified model. Apply the feedback sooner, or use a larger R.",
                reason=errors[-1].reason,
            )
        raise errors[-1]
    is_costly = designs[0][1] > _MAX_HOLD_COST_RATIO * designs[-1][1]
    return replace(designs[is_costly][0], sample_period=period)


def _list_timings(
    model: IdentifiedModel, settings: LoopSettings
) -> list[tuple[float, float]]:
    """Return each (period, delay) at which a gain must be safe, ascending.

    They are those of the guard's model, of the hold, and of the slowest sensor.
    """
    hold, delay = max(settings.period, model.period), settings.command_delay
    slowest = max(hold, model.diagnostics.sample_period)
    return sorted({(model.period, 0.0), (hold, delay), (slowest, delay)})


def _assess_gain(
    model: IdentifiedModel, K: Array, settings: LoopSettings
) -> Assessment:
    """Return the first rejection at any timing, or the assessment at the slowest."""
    for period, delay in _list_timings(model, settings):
        controller = create_static_controller(K, period)
        assessment = assess_controller(
            model, controller, settings.cost.Q, settings.cost.R, delay=delay
        )
        if assessment.reason:
            break
    return assessment


def _compute_radius(model: IdentifiedModel, K: Array, settings: LoopSettings) -> float:
    """Return the worst growth per sample of the nominal loop, over the timings."""
    return max(
        compute_spectral_radius(
            model.nominal, create_static_controller(K, period), delay
        )
        ** (model.period / period)
        for period, delay in _list_timings(model, settings)
    )


def _widen_standard_errors(
    model: IdentifiedModel, result: LearningResult
) -> LearningResult:
    """Give K_std the width of the verification's draws if the model has extra states.

    Those were selected from the same samples, and a stream adopts the first fit that
    passes. Under a slow load, that understates the error by about this factor.
    """
    assert result.K_std is not None
    if len(model.nominal.A) <= len(model.output_std):
        return result
    return replace(result, K_std=set_read_only(DRAW_SCALE * result.K_std))


def _check_precision(
    model: IdentifiedModel, result: LearningResult, sample_count: int
) -> float:
    """Return the relative standard error of K, weighted by its effect on u'Ru."""
    assert result.K_std is not None
    if not result.Q.any() and not result.K_std.any():
        return 0.0
    weights = np.outer(np.sqrt(result.R.diagonal()), model.output_std)
    size = compute_frobenius_norm(result.K * weights)
    error = compute_frobenius_norm(result.K_std * weights) / (size + TINY)
    if sample_count < MIN_NOISY_SAMPLE_COUNT and not error < _ROUNDING_STD:
        raise LearningError(
            f"In {sample_count} samples, noise can mask a mode that the gain would "
            f"destabilize. It needs {MIN_NOISY_SAMPLE_COUNT}: keep calling update().",
            reason=FailureReason.INSUFFICIENT_DATA,
        )
    limit = _MAX_RELATIVE_STD * min(sample_count / _ASYMPTOTIC_SAMPLE_COUNT, 1) ** 2
    if not error < limit:
        raise LearningError(
            f"The standard error of the new gain is {error:.1%} of its size, and after "
            f"{sample_count} samples the limit is {limit:.1%}. "
            f"{model.diagnostics.cure}",
            reason=FailureReason.UNCERTAIN_MODEL,
        )
    return error


def _check_saturation(
    model: IdentifiedModel, K: Array, response: LoopResponse, settings: LoopSettings
) -> None:
    """Raise unless the loop is stable at the gain that is left at the peak command.

    A command that is clipped to a fraction of itself sees that fraction of the gain.
    """
    assert settings.input_limits is not None
    (lower, upper), center = settings.input_limits, model.operating_point.inputs
    p = K.shape[1]
    amplitude = np.maximum(settings.amplitude, estimate_probe_std(model))
    peak = response.step_peak[p:] @ (2 * amplitude)
    peak += NOISE_Z_THRESHOLD * response.noise_std[p:]
    fraction = np.clip(np.minimum(upper - center, center - lower) / peak, 0, 1)
    if _compute_radius(model, fraction[:, None] * K, settings) >= 1:
        raise LearningError(
            f"Under the optimal gain, the probe and the noise command inputs of {peak} "
            "from the operating point. Clipped to input_limits, they do not stabilize "
            "the plant. Use a smaller amplitude, other weights or wider limits.",
            reason=FailureReason.REGION_NOT_STABILIZED,
        )
