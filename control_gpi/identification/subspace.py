"""Initial estimates from long linear predictors: dead time, feedback and states."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from scipy.special import chdtri

from ..linalg.arrays import Array, replace_zero_scales
from .predictor import (
    Prediction,
    compute_kalman_gain,
    regularize_covariance,
)
from .refinement import SIGNIFICANCE, predict
from .structure import Regression, Structure, split_parameters

MAX_SEARCHED_DELAY = 100
MAX_ORDER = 50
_MAX_LAG_COUNT = 30
# The lags of a smoother input, such as a sweep, stand in for each other.
_MIN_INPUT_INNOVATION = 1e-4
_MAX_REGRESSOR_COUNT = 300
_MIN_SAMPLES_PER_REGRESSOR = 6
# Relative to the mean square of a regressor: noise-free data are rank deficient.
_RIDGE = 1e-11
# The prior variance of a predictor's coefficients, for standardized signals.
_COEFFICIENT_VARIANCE = 0.1


def stack_lags(signals: Array, lags: range) -> Array:
    """Return signals (N, r) at the given lags, as (r·lags, N), signal by signal."""
    count = len(signals)
    stacked = np.zeros((signals.shape[1], len(lags), count))
    for index, lag in enumerate(lags):
        stacked[:, index, lag:] = signals[: max(count - lag, 0)].T
    return stacked.reshape(-1, count)


def estimate_delays(data: Regression, m: int) -> Array:
    """Return how many leading lags of each input an ARX model omits, by AIC."""
    p = data.y.shape[1]
    output_lags = max(_get_lag_count(data, p + m) // 2, 1)
    budget = min(len(data.y) // (2 * _MIN_SAMPLES_PER_REGRESSOR), _MAX_REGRESSOR_COUNT)
    input_lags = min(budget // m, MAX_SEARCHED_DELAY, int(np.median(data.age)))
    if input_lags < 2:
        return np.zeros(m, int)
    regressors = np.vstack([
        stack_lags(data.v[:, :m], range(1, input_lags + 1)),
        stack_lags(data.y, range(1, output_lags + 1)),
        data.v[:, m:].T,
    ])  # fmt: skip
    rows = data.age >= max(input_lags, output_lags)
    coefficients, covariance, gram = _fit_ridge(regressors[:, rows], data.y[rows])
    white = np.linalg.solve(np.linalg.cholesky(covariance), coefficients).T
    factor = np.linalg.inv(np.linalg.cholesky(gram))
    delays = np.zeros(m, int)
    for j in range(m):
        block = slice(j * input_lags, (j + 1) * input_lags)
        lower = np.linalg.qr(factor[:, block], "r").T
        scores = np.sum(np.linalg.solve(lower, white[block]) ** 2, axis=1)
        # The diagonal is one over each lag's norm apart from the other regressors.
        if np.median(lower.diagonal() ** -2) > _MIN_INPUT_INNOVATION * rows.sum():
            delays[j] = np.argmin(np.append(0, np.cumsum(scores - 2 * p))) % input_lags
    return delays


def has_feedback(data: Regression, m: int, min_lag: int) -> bool:
    """Test whether outputs from `min_lag` samples ago predict inputs (Granger)."""
    lag_count = max(_get_lag_count(data, data.y.shape[1] + m) // 2, 1)
    rows, u = data.age > lag_count + min_lag, data.v[:, :m]
    own = np.vstack([stack_lags(u, range(1, lag_count + 1)), data.v[:, m:].T])
    # Differences keep the fine detail of a precise sensor above the ridge.
    changes = np.diff(data.y, axis=0, prepend=0) * (data.age > 0)[:, None]
    changes /= replace_zero_scales(changes.std(axis=0))
    lags = range(min_lag, min_lag + lag_count)
    outputs = np.vstack([stack_lags(data.y, lags[:1]), stack_lags(changes, lags)])
    if rows.sum() < 2 * (len(own) + len(outputs)):
        return True
    restricted, full = (
        np.linalg.slogdet(_fit_ridge(regressors[:, rows], u[rows])[1])[1]
        for regressors in (own, np.vstack([own, outputs]))
    )
    return bool(
        rows.sum() * (restricted - full) > chdtri(m * len(outputs), SIGNIFICANCE)
    )


@dataclass(frozen=True, eq=False)
class StateEstimates:
    """Candidate states, (k, N), by decreasing importance: any first n are a state."""

    states: Array
    first_valid_age: int
    """Earlier samples of a segment lack the past that the states are made from."""
    outputs: Array | None = None
    """The predicted outputs, (p, N), which are a state of order p too."""


def estimate_states(
    data: Regression, structure: Structure, has_inputs: bool = True
) -> StateEstimates:
    """Predictor-based subspace identification (PBSID; Chiuso, Automatica, 2007).

    The states are the principal components of the whitened future of a long ARX
    predictor, which is consistent under feedback.
    """
    p = data.y.shape[1]
    input_count = (data.v.shape[1] - structure.offset_count) * has_inputs
    signals = np.hstack([data.y, data.v[:, :input_count]])
    lag_count = _get_lag_count(data, signals.shape[1])
    rows, past = data.age >= lag_count, stack_lags(signals, range(1, lag_count + 1))
    is_direct = structure.create_mask(p)[-1, structure.order : -p]
    regressors = np.vstack([past, data.v.T[is_direct]])[:, rows]
    coefficients, covariance, gram = _fit_ridge(regressors, data.y[rows], True)
    markov = coefficients[:, : len(past)]
    white = np.linalg.solve(np.linalg.cholesky(covariance), markov)
    hankel = np.zeros((lag_count, p, signals.shape[1], lag_count))
    for i in range(lag_count):
        hankel[i, ..., : lag_count - i] = white.reshape(p, -1, lag_count)[..., i:]
    future = hankel.reshape(-1, len(past))
    mean = past @ rows / rows.sum() * bool(structure.offset_count)
    moments = gram[: len(past), : len(past)] - rows.sum() * np.outer(mean, mean)
    axes = np.linalg.eigh(future @ moments @ future.T)[1][:, ::-1][:, :MAX_ORDER]
    return StateEstimates(axes.T @ future @ past, lag_count, markov @ past)


def extend_states(
    prediction: Prediction, structure: Structure, is_noise: bool
) -> StateEstimates:
    """Return the states of a fit, followed by those of a model of its innovations.

    With `is_noise`, that model has no inputs.
    """
    errors = replace(prediction.data, y=prediction.whiten_innovations())
    added = estimate_states(errors, structure, not is_noise)
    states = np.vstack([prediction.states.T, added.states])
    return StateEstimates(states, added.first_valid_age)


def rank_states(prediction: Prediction) -> StateEstimates:
    """Return the states of a fit in the balanced coordinates of its predictor."""
    A, _, L, C, _ = split_parameters(prediction.theta, prediction.n)
    F = A - L * prediction.data.observed_fraction @ C
    gramian = C.T @ np.linalg.solve(prediction.covariance, C)
    for _ in range(_MAX_LAG_COUNT.bit_length()):
        gramian, F = gramian + F.T @ gramian @ F, F @ F
    values, axes = np.linalg.eigh(gramian)
    future = (axes * np.sqrt(np.abs(values))).T @ prediction.states.T
    return StateEstimates(np.linalg.eigh(np.cov(future))[1][:, ::-1].T @ future, 0)


def create_start(
    estimates: StateEstimates, structure: Structure, data: Regression
) -> Prediction | None:
    """Return the best initial estimate of a structure, or None if all diverge."""
    n, rows = structure.order, data.age >= estimates.first_valid_age
    starts = []
    # Uneven intervals spoil the long predictor, but not the outputs themselves.
    outputs = (
        data.y.T if data.step is not None and estimates.outputs is not None else None
    )
    for states in estimates.states[:n], estimates.outputs, outputs:
        if states is not None and len(states) == n:
            with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
                theta, covariance = _regress_states(states, structure, data, rows)
                starts.append(
                    create_stable_prediction(theta, structure, data, covariance)
                )
    return min(filter(None, starts), key=lambda each: each.deviance, default=None)


def _regress_states(
    states: Array, structure: Structure, data: Regression, rows: Array
) -> tuple[Array, Array]:
    """Return θ in whitened coordinates and the covariance of e, by least squares."""
    n = len(states)
    if structure.offset_count:
        states = states - (states @ rows / rows.sum())[:, None]
    states = states / (np.abs(states).max(axis=1, keepdims=True) + 1e-100)
    # An upper triangular factor keeps the last states independent of the first.
    moments = states * rows @ states.T / rows.sum() + 1e-14 * np.eye(n)
    states = np.linalg.inv(np.linalg.cholesky(moments[::-1, ::-1])[::-1, ::-1]) @ states
    mask = structure.create_mask(data.y.shape[1])
    theta, signals = np.zeros(mask.shape), np.vstack([states, data.v.T, data.y.T])
    theta[n:, mask[-1]], R, _ = _fit_ridge(signals[mask[-1]][:, rows], data.y[rows])
    signals[n + data.v.shape[1] :] -= theta[n:] @ signals
    signals[n : n + data.v.shape[1]], mask[:n, -len(R) :] = data.mean_v.T, True
    steps = np.flatnonzero(rows[:-1] & (data.age[1:] > 0))
    regressors, targets = signals[:, steps], states.T[steps + 1]
    if data.step is not None:
        targets += (targets - states.T[steps]) * (1 / data.step[steps, None] - 1)
    theta[:n], Q, _ = _fit_ridge(regressors, targets)
    if structure.disturbance_order:
        noise, theta[structure.plant_order : n] = slice(structure.plant_order, n), 0
        theta[noise, mask[n - 1]] = _fit_ridge(
            regressors[mask[n - 1]], targets[:, noise]
        )[0]
    # What the truncated states leave unexplained acts as process noise.
    A, _, L, C, _ = split_parameters(theta, n)
    L += compute_kalman_gain(A - L @ C, C, Q, R)
    return theta, R


def create_stable_prediction(
    theta: Array, structure: Structure, data: Regression, covariance: Array
) -> Prediction | None:
    """Predict with θ. A high gain L can diverge where values are missing, so try 0."""
    trials = [predict(theta, structure, data, covariance)]
    if data.observed_fraction.min() < 1:
        theta = theta.copy()
        split_parameters(theta, structure.order)[2][:] = 0
        trials.append(predict(theta, structure, data, covariance))
    return min(filter(None, trials), key=lambda each: each.deviance, default=None)


def _get_lag_count(data: Regression, signal_count: int) -> int:
    budget = min(len(data.y) // _MIN_SAMPLES_PER_REGRESSOR, _MAX_REGRESSOR_COUNT)
    return max(min(budget // signal_count, _MAX_LAG_COUNT, int(np.median(data.age))), 1)


def _fit_ridge(
    regressors: Array, targets: Array, is_regularized: bool = False
) -> tuple[Array, Array, Array]:
    """Regress targets (N, p) on regressors (k, N).

    Return the coefficients (p, k), the residual covariance and the Gram matrix.
    """
    gram, moments = regressors @ regressors.T, regressors @ targets
    ridge = _RIDGE * np.maximum(gram.diagonal(), len(targets))
    for _ in range(1 + is_regularized):
        gram.flat[:: len(gram) + 1] += ridge
        factor = scipy.linalg.cho_factor(gram, check_finite=False)
        coefficients = scipy.linalg.cho_solve(factor, moments, check_finite=False).T
        residuals = targets.T - coefficients @ regressors
        covariance = residuals @ residuals.T / max(len(targets) - len(gram), 1)
        ridge = covariance.diagonal().mean() / _COEFFICIENT_VARIANCE
    covariance += _RIDGE * np.eye(len(covariance))
    return coefficients, regularize_covariance(covariance), gram
