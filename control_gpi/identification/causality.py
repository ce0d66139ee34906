"""Guards against models that predict well because effect precedes cause in the log.

Under feedback, an input that leads the outputs can fit the inverse of the controller.
An unstable mode can fit errors that precede their cause, such as an ODE solver's or a
zero-phase filter's. The likelihood alone rejects neither.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..data.samples import Samples
from ..linalg.arrays import Array
from .predictor import Prediction
from .refinement import Fit
from .residuals import compute_input_dispersion
from .structure import Regression, Structure, split_parameters
from .subspace import has_feedback

_MAX_LEAD = 3
# A probe of steps changes in under this fraction of the samples; feedback, in all.
_MAX_STEP_RATE = 0.1
# Fed-back noise gains a lead these deviances per sample only if it is 25% and 90% of
# the input's innovation variance.
_MIN_ALIGNED_GAIN, _MIN_FEEDTHROUGH_GAIN = -math.log(0.75), -math.log(0.1)
# A mode that grows by more e-foldings within a segment needs feedback to stay bounded.
_MAX_BOUNDED_GROWTH = 3.0
# It then accounts for at least this fraction of some output's standard deviation.
_MIN_UNSTABLE_SHARE = 0.03
# exp(2π/10): a larger pole is faster than a tenth of the sample rate.
_MAX_HELD_POLE = 1.9


@dataclass(frozen=True)
class Causality:
    """What the log says about feedback from the outputs to the inputs."""

    has_feedback: bool
    """Whether past outputs predict the inputs. Noise can hide that they do."""
    free_lead: int
    """By how many samples the inputs may lead with no further evidence."""
    is_first_order_hold: bool

    @classmethod
    def from_data(cls, samples: Samples, data: Regression) -> Causality:
        """Test the samples, and their regression with no delay."""
        # A high gain fills u with fresh noise, which past outputs do not predict.
        # So only an input of sparse steps is known to be free of feedback.
        is_sparse = np.mean(np.diff(samples.u, axis=0) != 0) < _MAX_STEP_RATE
        lead = _MAX_LEAD if is_sparse else 0
        is_closed = has_feedback(data, samples.u.shape[1], lead + 1)
        return cls(is_closed, lead * (not is_closed), samples.is_first_order_hold[0])

    def is_lead_admissible(self, structure: Structure, p: int) -> bool:
        """Allow one sample of lead or, with hidden states, feedthrough alone."""
        if self.free_lead or structure.order <= p:
            return self._compute_lead(structure).max() <= 2 * max(self.free_lead, 1)
        is_ramp_added = structure.is_hold_swapped and not self.is_first_order_hold
        return min(structure.timing) >= -1 and not is_ramp_added

    def is_lead_supported(self, fit: Fit, parent: Fit) -> bool:
        """Tell whether any new lead belongs to the plant.

        Negative feedback opposes the plant's first response; true lead resembles it.
        """
        old, new = (self._compute_lead(each.structure) for each in (parent, fit))
        gain = (parent.deviance - fit.deviance) * len(fit.covariance)
        if self.free_lead or not (new > old).any():
            return True
        first, lead = (_get_first_response(x)[:, new > old] for x in (parent, fit))
        if np.vdot(first, lead) <= 0:
            return False
        if np.vdot(first, lead) < 3 * np.vdot(first, first):
            return gain > _MIN_ALIGNED_GAIN
        return gain > _MIN_FEEDTHROUGH_GAIN and not self.has_feedback

    def has_spurious_instability(
        self, prediction: Prediction, structure: Structure
    ) -> bool:
        """Tell whether the model has a fast unstable mode that no feedback has held."""
        A, _, _, C, _ = split_parameters(prediction.theta, prediction.n)
        n = structure.plant_order
        poles, modes = np.linalg.eig(A[:n, :n])
        limit = 1 + _MAX_BOUNDED_GROWTH / prediction.data.age.max()
        if (np.abs(np.linalg.eigvals(A[n:, n:])) > limit).any():
            return True
        # With a state per output, every mode is measured.
        if n <= len(C) or not (is_unstable := np.abs(poles) > limit).any():
            return False
        if self.free_lead or np.abs(poles).max() > _MAX_HELD_POLE:
            return True
        # A growing oscillation must show in the outputs, and in a model that fits.
        if not (is_oscillating := is_unstable & (np.angle(poles) != 0)).any():
            return False
        coordinates = np.linalg.pinv(modes)[is_oscillating] @ prediction.states.T[:n]
        gains = np.abs(C[:, :n] @ modes[:, is_oscillating]).max(axis=0)
        is_faint = np.min(gains * coordinates.std(axis=1)) < _MIN_UNSTABLE_SHARE
        m = len(structure.timing)
        return bool(is_faint or compute_input_dispersion(prediction, m) > 1)

    def _compute_lead(self, structure: Structure) -> Array:
        """Return how many half samples each input acts before it is declared to."""
        swap = structure.is_hold_swapped * (-1 if self.is_first_order_hold else 1)
        return np.maximum(swap - np.array(structure.timing), 0)


def _get_first_response(fit: Fit) -> Array:
    """Return the first Markov parameter of each input that may be nonzero, (p, m)."""
    _, B, _, C, D = split_parameters(fit.theta, fit.structure.order)
    m = len(fit.structure.timing)
    return np.where(np.array(fit.structure.timing) % 2, D[:, :m], C @ B[:, :m])
