"""A check, at every sample, that a running loop behaves as its model predicts."""

import math

import numpy as np

from ..identification.identified import IdentifiedModel
from ..linalg.arrays import Array
from .oscillation import OscillationDetector
from .response import LoopResponse, compute_state_map, estimate_probe_std

# Gaussian noise exceeds this many standard deviations once in 5e8 samples.
NOISE_Z_THRESHOLD = 6.0
# A residual is abnormal beyond this many standard deviations of the signal's motion,
# which is just under the peak of that motion.
_MOTION_Z_THRESHOLD = 2.0
# The relative error of a predicted response: two standard errors of the least precise
# model that is accepted.
_RESPONSE_TOLERANCE = 0.5
# An outlier, or a dropout to a constant, lasts for at most this many samples.
_MAX_OUTLIER_COUNT = 4
# The weight of one sample in the running mean square of the residual's increments.
_INCREMENT_WEIGHT = 1 / 32
# A gap of up to this many samples is simulated under the last input.
_MAX_GAP_COUNT = 8
# The set point is taken to be the origin if that is within this many standard
# deviations of the data, and otherwise the model's operating point.
_ORIGIN_Z_THRESHOLD = 10.0


class StateGuard:
    """Detects that a loop under the gain K leaves what its model explains.

    The model runs in its own closed loop beside the plant, driven by r = u + Ky, which
    is the probe, the set points and any saturation:

        x⁺ = Ax + B(r − Kŷ),  ŷ = Cx + Du,  residual = y − ŷ.

    That is an observer with the gain BK, so the residual is independent of r. It stays
    bounded while the plant's loop is stable, and diverges with it. An outlier is
    replaced by ŷ, so that the model receives the same wrong input as the plant.

    If the loop filters or delays the feedback, the model explains the divergence
    through r. A second test therefore looks for a growing oscillation of u.

    `motion_std` is the usual standard deviation of each measured signal.
    """

    def __init__(
        self,
        model: IdentifiedModel,
        K: Array,
        response: LoopResponse,
        motion_std: Array,
    ) -> None:
        plant = model.nominal.remove_disturbance_states().absorb_delay()
        (m, p), point = K.shape, model.operating_point
        self._labels = model.output_labels, model.input_labels
        self._period, self._decay = model.period, response.radius
        self._center = np.append(point.outputs, point.inputs)
        self._system = np.block([[plant.C, plant.D], [plant.A, plant.B]])
        self._observer_gain = plant.B @ K @ np.linalg.inv(np.eye(p) + plant.D @ K)
        self._state_map = compute_state_map(plant, motion_std)
        noise = NOISE_Z_THRESHOLD * response.noise_std
        self._limit = _MOTION_Z_THRESHOLD * motion_std + noise[:p]
        self._switch_response = response.step_peak[:p] / motion_std[:, None]
        self._oscillation = OscillationDetector(
            noise[p:] + response.step_peak[p:] @ (2 * estimate_probe_std(model))
        )
        is_deviation = (np.abs(point.outputs) < _ORIGIN_Z_THRESHOLD * motion_std).all()
        self._K, self._setpoint = K, point.outputs * (not is_deviation)

        self._time, self._phase = -math.inf, 0.0
        self._state, self._input = np.zeros(len(plant.A)), np.zeros(m)
        self._output, self._residual, self._peak = np.zeros((3, p))
        self._increment_variance = 2 * model.nominal.innovation_covariance.diagonal()
        self._is_outlier, self._jump_count = np.zeros(p, bool), 0

    def predict_switch_transient(self, previous_K: Array, rows: Array) -> Array:
        """Return the peak response to a switch from `previous_K` at each row [t, y, u].

        It is that of the worst signal, in standard deviations of its motion.
        """
        errors = rows[:, 1 : 1 + len(self._limit)] - self._setpoint
        steps = errors @ (self._K - previous_K).T
        return (np.abs(steps) @ self._switch_response.T).max(axis=1)

    def compute_feedback(self, row: Array) -> Array:
        """Return the feedback of this gain at the row [t, y, u]."""
        return self._K @ (self._setpoint - row[1 : 1 + len(self._limit)])

    def check_sample(self, row: Array) -> str | None:
        """Process the row [t, y, u]. Return what is abnormal, or None."""
        p, signals = len(self._limit), row[1:] - self._center
        y, u = signals[:p], signals[p:]
        self._align_state(row[0], y)
        prediction = self._system @ np.concatenate([self._state, u])
        expected = prediction[:p]
        residual = self._remove_outliers(y, y - expected)
        self._state = prediction[p:] + self._observer_gain @ residual
        self._time, self._input, self._output = row[0], u, y
        self._peak = np.maximum(self._decay * self._peak, np.abs(expected))

        limit = self._limit + _RESPONSE_TOLERANCE * self._peak
        if (ratios := np.abs(residual) / limit).max() > 1:
            i = ratios.argmax()
            return (
                f"'{self._labels[0][i]}' is {abs(residual[i]):.3g} from the model's "
                f"prediction, and noise and model error explain {limit[i]:.3g}"
            )
        j = self._oscillation.find_growing_signal(u)
        if j is not None and (np.abs(y) > self._limit).any():
            return (
                f"'{self._labels[1][j]}' oscillates with a growing amplitude, as it "
                "does if the loop filters or delays the feedback"
            )
        return None

    def _align_state(self, t: float, y: Array) -> None:
        """Advance the model over lost samples, or restart it from y after a gap."""
        p, step = len(y), (t - self._time) / self._period
        if 0.5 < step < 1.5:
            return
        if step > _MAX_GAP_COUNT:
            self._state, self._residual = self._state_map @ y, np.zeros(p)
            return
        self._phase += step - 1
        while self._phase > 0.5:
            self._phase -= 1
            self._state = self._system[p:] @ np.append(self._state, self._input)
        self._phase = max(self._phase, -0.5)

    def _remove_outliers(self, y: Array, residual: Array) -> Array:
        """Return the residual, with its previous value wherever y is an outlier.

        An outlier is a jump of the residual after a sample without one, and the exact
        repetitions that follow it. A divergence jumps at every sample.
        """
        squares = (residual - self._residual) ** 2
        is_jump = squares > NOISE_Z_THRESHOLD**2 * self._increment_variance
        self._jump_count = self._jump_count + 1 if is_jump.any() else 0
        is_outlier = is_jump & (self._jump_count <= _MAX_OUTLIER_COUNT)
        if self._jump_count > 1:
            is_outlier &= self._is_outlier & (y == self._output)
        if is_outlier.any():
            residual = np.where(is_outlier, self._residual, residual)
            squares = np.where(is_outlier, self._increment_variance, squares)
        self._increment_variance += _INCREMENT_WEIGHT * (
            squares - self._increment_variance
        )
        self._is_outlier, self._residual = is_outlier, residual
        return residual
