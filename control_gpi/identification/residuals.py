"""Checks of a fit: what its innovations correlate with, and held-out prediction."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from ..linalg.arrays import Array
from .predictor import Prediction
from .refinement import SIGNIFICANCE, Fit, predict, solve_information
from .structure import Regression, evaluate_terms, list_terms, split_parameters
from .subspace import stack_lags

CORRELATION_LAG_COUNT = 25
_SAMPLES_PER_TEST_REGRESSOR = 10
_MAX_HORIZON = 500


@dataclass(frozen=True)
class ResidualTest:
    """χ² over its degrees of freedom for two sets of regressors; 1 if insignificant."""

    input_dispersion: float
    """Against past inputs. Above 1, there are unexplained dynamics."""
    term_dispersion: float
    """Against signs and powers of the signals. Above 1, there is nonlinearity."""

    @property
    def inflation_factor(self) -> float:
        """The factor on standard errors, as in quasi-likelihood (Wedderburn, 1974)."""
        return float(np.sqrt(max(vars(self).values())))


def check_residuals(prediction: Prediction, m: int, origin: Array) -> ResidualTest:
    """Regress the whitened innovations on past inputs, and on nonlinear terms."""
    data = prediction.data
    budget = max(len(data.y) // _SAMPLES_PER_TEST_REGRESSOR, 2)
    terms = list_terms(data.y.shape[1], m)[:budget]
    values = evaluate_terms(terms, data.y, data.is_observed, data.v[:, :m], origin)
    term_dispersion = _compute_dispersion(
        stack_lags(np.transpose(values), range(1, 2)), prediction
    )
    return ResidualTest(compute_input_dispersion(prediction, m), term_dispersion)


def compute_input_dispersion(prediction: Prediction, m: int) -> float:
    """Return χ² against past inputs over its mean, or 1 if it is insignificant."""
    u = prediction.data.v[:, :m]
    # Sums over windows that double in length reach slow dynamics with few regressors.
    lags = 2 ** np.arange(1, max(int(np.log2(len(u))) - 1, 2))
    sums = np.cumsum(u, axis=0)
    windows = [stack_lags(sums, range(lag, lag + 1)) for lag in lags]
    budget = len(u) // (_SAMPLES_PER_TEST_REGRESSOR * m) - len(lags)
    recent = stack_lags(u, range(1, np.clip(budget, 1, CORRELATION_LAG_COUNT) + 1))
    return _compute_dispersion(np.vstack([recent, *windows]), prediction)


def is_white(prediction: Prediction) -> bool:
    """Test that the innovations do not correlate with those of the sample before."""
    past = stack_lags(prediction.innovations, range(1, 2))
    return _compute_dispersion(past, prediction) == 1


def compute_correlations(prediction: Prediction, m: int) -> tuple[Array, Array, Array]:
    """Return correlations of the innovations at lags from 1: with their own past
    (p, lags), with past inputs (p, m, lags), and the 99% band of a white sequence.
    """
    errors, u = prediction.innovations, prediction.data.v[:, :m]
    errors, u = (
        x / (np.linalg.norm(x, axis=0) + 1e-300) for x in (errors, u - u.mean(axis=0))
    )
    lags = range(1, min(CORRELATION_LAG_COUNT, len(u) - 1) + 1)
    own = np.transpose([np.einsum("ki,ki->i", errors[k:], errors[:-k]) for k in lags])
    cross = np.stack([errors[k:].T @ u[:-k] for k in lags], axis=-1)
    return own, cross, np.sqrt(chdtri(1, 0.01) / len(u))


def predict_held_out(fit: Fit, prediction: Prediction) -> tuple[Array, Array, int]:
    """Refit without the last quarter of the samples, and simulate that quarter.

    The refit is one Gauss–Newton step, which is accurate to second order. The
    simulation restarts from the predictor's state after each horizon. Return the
    held-out rows, the simulated outputs there, and the horizon.
    """
    data, n = prediction.data, prediction.n
    first = 3 * len(data.y) // 4
    training = Prediction(
        prediction.theta, n, _truncate(data, first), fit.covariance, True
    )
    theta, gradient = prediction.theta.copy(), training.compute_gradient()[fit.is_free]
    information = training.compute_information(fit.is_free)
    theta[fit.is_free] -= solve_information(information, gradient)
    refit = predict(theta, fit.structure, data, fit.covariance) or prediction
    A = refit.theta[:n, :n]
    # An unstable plant is simulated while its errors grow by a factor of e.
    growth = np.log(max(np.abs(np.linalg.eigvals(A)).max(), 1)) + 1 / _MAX_HORIZON
    horizon = int(np.clip(1 / growth, 1, len(data.y) - first))
    starts = np.union1d(data.starts, np.arange(first % horizon, len(data.y), horizon))
    return (
        np.arange(first, len(data.y)),
        refit.simulate_outputs(starts)[first:],
        horizon,
    )


def estimate_sensor_variance(fit: Fit) -> Array:
    """Return the part of each innovation variance that is white sensor noise.

    For uncorrelated process and sensor noise, L = APC'Σ⁻¹ and Σ = CPC' + R.
    """
    A, _, L, C, _ = split_parameters(fit.theta, fit.structure.order)
    variance = fit.covariance.diagonal()
    predicted = C @ np.linalg.lstsq(A, L @ fit.covariance, rcond=1e-3)[0]
    return np.clip(variance - predicted.diagonal(), 0, variance)


def _compute_dispersion(regressors: Array, prediction: Prediction) -> float:
    # Missing values are zeros, so the variance of the others is the reference.
    white = prediction.whiten_innovations() / np.sqrt(prediction.data.observed_fraction)
    moments = white.T @ regressors.T
    solved = solve_information(regressors @ regressors.T, moments, 1e-9)
    statistic = np.vdot(moments, solved)
    is_significant = statistic > chdtri(moments.size, SIGNIFICANCE)
    return float(statistic / moments.size) if is_significant else 1.0


def _truncate(data: Regression, count: int) -> Regression:
    names = "y", "is_observed", "v", "input_change", "step"
    arrays = {name: getattr(data, name) for name in names}
    heads = {name: x[:count] for name, x in arrays.items() if x is not None}
    is_kept = data.starts < count
    return replace(
        data, starts=data.starts[is_kept], is_at_rest=data.is_at_rest[is_kept], **heads
    )
