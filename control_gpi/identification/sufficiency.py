"""Whether the logs can determine a model at all, and what to record if not."""

from collections.abc import Sequence

import numpy as np

from ..data.samples import StandardizedLogs
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array, compute_covariance_factor

# Below this excitation ratio, the independent part of a signal is rounding error.
_COLLINEAR_RATIO = 3e-7

ADD_PROBE = (
    "Add a probing signal to every input, independent of the states and of the other "
    "inputs, such as random steps, and record again."
)
RECORD_MORE = (
    "Record a longer log, with a larger probing signal on every input and steps as "
    "long as the plant's time constants, or use better sensors."
)


def compute_excitation_ratios(logs: StandardizedLogs, has_offset: bool) -> Array:
    """Return the fraction of each signal's scale that no other signal explains."""
    samples = logs.samples
    columns = samples.y, samples.u, np.ones((len(samples.y), int(has_offset)))
    signals = np.hstack(columns)[samples.is_valid_interval]
    factor = compute_covariance_factor(signals.T @ signals / len(signals))
    return np.minimum(1 / np.linalg.norm(factor, axis=1), 1)[: len(logs.scale)]


def check_sample_count(logs: StandardizedLogs, required: int) -> None:
    """Raise unless every output has `required` values after a valid interval."""
    samples = logs.samples
    is_usable = samples.is_observed[1:] & samples.is_valid_interval[:-1, None]
    if (count := is_usable.sum(axis=0).min()) < required:
        raise LearningError(
            f"The log is too short: it has {count} usable samples of some signal, and "
            f"needs at least {required}. {RECORD_MORE}",
            reason=FailureReason.INSUFFICIENT_DATA,
        )


def diagnose_excitation(
    logs: StandardizedLogs, labels: Sequence[str], ratios: Array, has_offset: bool
) -> str | None:
    """Name the signals that are constant or collinear, if there are any."""
    is_input = np.arange(len(labels)) >= logs.samples.y.shape[1]
    is_constant, is_collinear = logs.standard_deviation == 0, ratios < _COLLINEAR_RATIO

    def format_labels(mask: Array) -> str:
        return ", ".join(f"'{labels[i]}'" for i in np.flatnonzero(mask).tolist())

    if (constant := is_constant & is_input & (has_offset | is_collinear)).any():
        return (
            f"There is no excitation: {format_labels(constant)} never "
            f"{'varies' if constant.sum() == 1 else 'vary'}, and the effect of a "
            f"constant input cannot be told from an offset. {ADD_PROBE} For a single "
            "step from a known equilibrium, pass that as operating_point."
        )
    if (constant := is_constant & ~is_input).any():
        return (
            f"There is no excitation of {format_labels(constant)}: a signal must vary "
            "to be identified. Check its sensor, excite it, or leave it out."
        )
    if (inputs := is_collinear & is_input).any():
        is_feedback = (is_collinear & ~is_input).any()
        source = "the measured signals (pure feedback)" if is_feedback else "each other"
        return (
            f"There is too little excitation: the values of {format_labels(inputs)} "
            f"follow from {source}, so their effect cannot be told apart. {ADD_PROBE} "
            "For steps from a known equilibrium, pass that as operating_point."
        )
    if is_collinear.any():
        return (
            f"There is too little excitation: {format_labels(is_collinear)} follow "
            "from each other throughout the log. Leave out a redundant signal, or add "
            "logs with other initial states and a richer probing signal."
        )
    return None
