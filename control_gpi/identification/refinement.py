"""Prediction-error refinement by Levenberg–Marquardt, and the parameter covariance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from scipy.special import chdtri

from ..linalg.arrays import Array, replace_zero_scales
from .predictor import (
    EXACT_VARIANCE,
    Prediction,
    compute_predictor_radius,
    mirror_poles,
)
from .structure import Regression, Structure, split_parameters

_MAX_ITERATIONS = 60
# Passes over a long log, which start close to the optimum.
_MAX_PASSES = 8
# A free response of the predictor may grow by this many e-foldings over the data.
_MAX_GROWTH = 8.0
# Damping, relative to an information matrix with a unit diagonal.
_MIN_DAMPING, _MAX_DAMPING = 1e-12, 1e2
# A step that gains less deviance than this is a third of a standard error.
_CONVERGED_DECREASE = 0.1
# A fit is abandoned when this many times its predicted gain cannot reach the target.
_GAIN_ALLOWANCE = 2.0
_MARGIN_REDUCTION = 8.0
# The level of every significance test.
SIGNIFICANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Fit:
    """A candidate model at the maximum of its likelihood."""

    structure: Structure
    theta: Array
    covariance: Array
    """The innovation covariance, (p, p)."""
    deviance: float
    """−2·log(likelihood) per observed value, so that it compares across delays."""
    is_free: Array
    """The entries of θ that were estimated."""
    information: Array | None
    """The inverse covariance of those entries; None if the fit was abandoned."""

    @property
    def is_exact(self) -> bool:
        """Whether the model explains the data to rounding error."""
        return bool(self.covariance.diagonal().max() < 2 * EXACT_VARIANCE)

    def compute_covariance_factor(self, rows: Array, columns: Array) -> Array:
        """Return k changes of θ[rows][:, columns] whose Gaussian sum is its error."""
        assert self.information is not None
        index = (np.cumsum(self.is_free) - 1).reshape(self.is_free.shape)
        is_free = self.is_free[np.ix_(rows, columns)]
        included = index[np.ix_(rows, columns)][is_free]
        # With these entries last, the last block of the factor marginalizes the others.
        order = np.append(np.setdiff1d(index[self.is_free], included), included)
        upper, scale = factor_information(self.information[np.ix_(order, order)], 0)
        last = slice(-len(included), None)
        changes = np.zeros((len(included), *is_free.shape))
        changes[:, is_free] = (
            scipy.linalg.lapack.dtrtri(upper[last, last])[0].T / scale[last]
        )
        return changes


def predict(
    theta: Array,
    structure: Structure,
    data: Regression,
    covariance: Array,
    max_radius: float = 1.0,
    is_fixed: bool = False,
) -> Prediction | None:
    """Return the prediction of a stabilized θ, or None where it diverges.

    The covariance is re-estimated unless `is_fixed`.
    """
    n = structure.order
    try:
        with np.errstate(all="ignore"):
            if not structure.has_kalman_gain:
                theta, max_radius = theta * structure.create_mask(len(covariance)), 1
            theta = mirror_poles(theta, n, data, covariance, max_radius)
            if compute_predictor_radius(theta, n, data) > 1 + _MAX_GROWTH / len(data.y):
                return None
            prediction = Prediction(theta, n, data, covariance, is_fixed)
    except np.linalg.LinAlgError:
        return None
    return prediction if math.isfinite(prediction.deviance) else None


def select_free_entries(theta: Array, structure: Structure) -> Array:
    """Return the entries of θ to estimate, after fixing the state coordinates.

    A change of coordinates x → (I + X)x + t leaves the likelihood alone. Pivoted QR
    of its effect picks the entries of A and C that determine it best, and they stay
    fixed. Entries of B would not do for a mode that only its initial state excites.
    """
    n, plant = structure.order, structure.plant_order
    A, _, _, C, _ = split_parameters(theta, n)
    is_free = structure.create_mask(len(C))
    offsets = slice(-len(C) - structure.offset_count, -len(C))
    if n == plant == len(C):
        is_free[n:, :n] = is_free[n:, offsets] = False
        return is_free
    generators = np.eye(n * n).reshape(-1, n, n)[is_free[:n, :n].ravel()]
    tangents = -theta[:, :n] @ generators
    tangents[:, :n] += generators @ A
    pivots = _select_pivots((tangents * is_free[:, :n]).reshape(len(tangents), -1))
    is_free[np.divmod(pivots, n)] = False
    is_free[_select_pivots(np.vstack([np.eye(n) - A, C]).T), offsets] = False
    return is_free


def factor_information(information: Array, damping: float) -> tuple[Array, Array]:
    """Return U and s with U'U = information/ss' + μI, for the least μ ≥ damping."""
    damping = max(damping, _MIN_DAMPING)
    scale = replace_zero_scales(np.sqrt(np.abs(information.diagonal())))
    while True:
        scaled = information / scale / scale[:, None]
        scaled.flat[:: len(scale) + 1] += damping
        upper, status = scipy.linalg.lapack.dpotrf(scaled.T, overwrite_a=1)
        if not status:
            return upper, scale
        if damping > _MAX_DAMPING:
            raise np.linalg.LinAlgError("The information matrix is not finite.")
        damping *= 10


def solve_information(information: Array, right: Array, damping: float = 0) -> Array:
    """Solve the damped normal equations for a vector, or for each row of a matrix."""
    upper, scale = factor_information(information, damping)
    return scipy.linalg.lapack.dpotrs(upper, (right / scale).T)[0].T / scale


@np.errstate(all="ignore")
def refine_model(
    structure: Structure,
    prediction: Prediction,
    target: float = math.inf,
    tolerance: float = _CONVERGED_DECREASE,
) -> Fit:
    """Maximize the likelihood, until a step gains less deviance than `tolerance`.

    The fit is abandoned once `target`, a deviance per value, is out of reach.
    """
    data = prediction.data
    value_count, damping = data.is_observed.sum(), _MIN_DAMPING
    information, decrease = None, math.inf
    # A decrease of 1% of the parameter count is a tenth of a standard error in each.
    tolerance = max(tolerance, 0.01 * structure.count_parameters(data.y.shape[1]))
    for iteration in range(_MAX_ITERATIONS):
        if not iteration % 5:
            is_free = select_free_entries(prediction.theta, structure)
        gradient = prediction.compute_gradient()[is_free]
        del information
        information = prediction.compute_information(is_free)
        if not np.isfinite(information.sum() + gradient.sum()):
            information = None
            break
        step = solve_information(information, -gradient)
        expected = -gradient @ step
        shortfall = prediction.deviance - target * value_count
        # The variance falls too, which makes a large gain logarithmic. In a flat valley
        # the Gauss–Newton prediction is too high, and recent progress counts.
        gain = -len(data.y) * math.log(max(1 - expected / len(data.y), 1e-30))
        is_slow = min(gain, decrease) < value_count / 2
        if is_slow and _GAIN_ALLOWANCE * min(gain, 3 * decrease) < shortfall:
            information = None
            break
        if min(expected, decrease) < tolerance:
            break
        # The likelihood is far from quadratic near the unit circle, so the predictor's
        # poles approach it in stages, as in an interior-point method.
        margin = (
            1 - compute_predictor_radius(prediction.theta, structure.order, data)
        ) / _MARGIN_REDUCTION
        trial, length, max_radius = (
            None,
            1.0,
            1 - margin if margin * len(data.y) > 1 else 1,
        )
        while damping <= _MAX_DAMPING:
            if damping > _MIN_DAMPING:
                step = solve_information(information, -gradient, damping)
            theta = prediction.theta.copy()
            theta[is_free] += length * step
            trial = predict(theta, structure, data, prediction.covariance, max_radius)
            if trial is not None and trial.deviance < prediction.deviance:
                break
            if -length * gradient @ step < tolerance:
                damping = math.inf
            trial, damping, length = (
                None,
                max(10 * damping, 1e-7),
                max(length / 2, 0.25),
            )
        if trial is None:
            break
        decrease, prediction = prediction.deviance - trial.deviance, trial
        damping = max(damping / (10 if length == 1 else 1), _MIN_DAMPING)
    deviance = prediction.deviance / value_count
    return Fit(
        structure,
        prediction.theta,
        prediction.covariance,
        deviance,
        is_free,
        information,
    )


def correct_feedback_bias(fit: Fit, prediction: Prediction) -> Fit:
    """Return the fit without the bias of continuous feedback on a first-order hold."""
    if prediction.data.input_change is None:
        return fit
    theta, gradient = fit.theta.copy(), prediction.compute_feedback_gradient()
    information = prediction.compute_information(fit.is_free)
    theta[fit.is_free] += solve_information(information, gradient[fit.is_free])
    return replace(fit, theta=theta)


def refine_on_batches(
    fit: Fit, generate_batches: Callable[[], Iterator[Regression]]
) -> Fit:
    """Continue a fit by Gauss–Newton steps on all batches, holding one at a time.

    Where the batches disagree by more than chance, their scatter is added to the
    covariance, as in a cluster-robust estimate (Liang and Zeger, 1986). That widens
    the errors only in the directions in which they disagree.
    """
    best, best_deviance, robust = fit, math.inf, fit.information
    is_free, step = fit.is_free, np.zeros(fit.is_free.sum())
    for _ in range(_MAX_PASSES):
        theta = best.theta.copy()
        theta[is_free] += step
        information, gradients, deviance = np.zeros((len(step), len(step))), [], 0.0
        for data in generate_batches():
            prediction = predict(
                theta, fit.structure, data, fit.covariance, is_fixed=True
            )
            if prediction is None:
                deviance = math.inf
                break
            deviance, theta = deviance + prediction.deviance, prediction.theta
            gradients.append(prediction.compute_gradient()[is_free])
            information += prediction.compute_information(is_free)
        if not deviance < best_deviance:
            step /= 4
            continue
        best = replace(fit, theta=theta, information=information)
        steps = solve_information(information, -np.array(gradients))
        best_deviance, step = deviance, steps.sum(axis=0)
        scatter, robust = -steps @ np.transpose(gradients), information
        if scatter.trace() > chdtri(len(step), SIGNIFICANCE):
            # The inverse of information⁻¹ + steps'steps, by the Woodbury identity.
            solved = np.linalg.solve(np.eye(len(steps)) + scatter, gradients)
            robust = information - np.transpose(gradients) @ solved
        if -np.sum(gradients, axis=0) @ step < _CONVERGED_DECREASE * len(step):
            break
    return replace(best, information=robust)


def _select_pivots(matrix: Array) -> Array:
    return scipy.linalg.qr(matrix, mode="r", pivoting=True)[1][: len(matrix)]
