"""The one-step predictor of an innovations model: its likelihood and derivatives.

The predictor is x⁺ = Fx + (B − LD)v + Ly with F = A − LC. A missing value has a zero
innovation. The initial state of each segment has a wide Gaussian prior and is
integrated out, which makes the likelihood smooth across predictor poles on the unit
circle, where integrators without process noise put them.
"""

from functools import cached_property

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtbtrs
from scipy.signal import lfilter

from ..linalg.arrays import Array
from .intervals import IntervalMaps
from .structure import Regression, split_parameters

# The prior variance of an initial state. States start with a variance of 1.
_INITIAL_VARIANCE = 10.0
# Free responses decay to this and not to subnormal numbers, which are slow.
_UNDERFLOW_GUARD = 1e-100
# Standardized signals whose innovations are below this variance are noise-free.
EXACT_VARIANCE = 1e-20
# No output counts as more precise than this times the noisiest, in variance. A smaller
# ratio would lose the noisiest output to rounding in the information matrix.
_MIN_VARIANCE_RATIO = 1e-6
# Model errors are perfectly correlated across outputs. Shrinking the correlations keeps
# the likelihood from a narrow valley, and widens standard errors by half of this.
_SHRINKAGE = 0.01
# Process noise that moves a pole by 1e-5 at most, and a horizon 10 times as long.
_MIRROR_NOISE_RATIO, _MAX_DOUBLINGS = 1e-10, 20


def compute_predictor_radius(theta: Array, n: int, data: Regression) -> float:
    """Return the spectral radius of the mean of F over the missing values."""
    A, _, L, C, _ = split_parameters(theta, n)
    return float(np.abs(np.linalg.eigvals(A - L * data.observed_fraction @ C)).max())


def mirror_poles(
    theta: Array, n: int, data: Regression, covariance: Array, radius: float
) -> Array:
    """Return θ with an L that mirrors the predictor's poles into a circle.

    For a radius of 1, that leaves the spectrum of the noise alone.
    """
    if compute_predictor_radius(theta, n, data) <= radius + 1 / len(data.y):
        return theta
    A, _, L, C, _ = split_parameters(theta := theta.copy(), n)
    F = (A - L * data.observed_fraction @ C) / radius
    noise = _MIRROR_NOISE_RATIO * np.trace(covariance) * np.eye(n)
    L += radius * compute_kalman_gain(F, C, noise, covariance) / data.observed_fraction
    return theta


def compute_kalman_gain(A: Array, C: Array, Q: Array, R: Array) -> Array:
    """Return the gain of the Kalman predictor for process noise Q and sensor noise R.

    Each step doubles the horizon (Anderson and Moore, Optimal Filtering, 1979).
    """
    F, G, P = A.T, C.T @ np.linalg.solve(R, C), Q
    for _ in range(_MAX_DOUBLINGS):
        inverse = np.linalg.inv(np.eye(len(A)) + G @ P)
        F, G, P = F @ inverse @ F, G + F @ inverse @ G @ F.T, P + F.T @ P @ inverse @ F
        if np.abs(F).max() < 1e-6:
            break
    return A @ np.linalg.solve(C @ P @ C.T + R, C @ P).T


def regularize_covariance(covariance: Array) -> Array:
    """Add the floors of the innovation covariance."""
    variances = covariance.diagonal()
    floor = _MIN_VARIANCE_RATIO * variances.max() + EXACT_VARIANCE
    return covariance + np.diag(_SHRINKAGE * variances + floor)


def _create_band(F: Array, count: int, starts: Array) -> Array:
    """Store x[k + 1] − F[k]x[k] as a band matrix that restarts at `starts`."""
    n = F.shape[-1]
    blocks = np.zeros((*F.shape[:-2], n, 2 * n))
    for j in range(n):
        blocks[..., j, n - j : 2 * n - j] = -F[..., j]
    band = blocks if F.ndim == 3 else np.tile(blocks, (count, 1, 1))
    band[starts - 1] = 0
    return band.reshape(-1, 2 * n).T


def _solve_recursion(band: Array, drive: Array, transposed: bool = False) -> Array:
    """Run the recursion, or its adjoint, in LAPACK on drive[..., sample, state]."""
    columns = drive.reshape(-1, band.shape[1]).T
    states, _ = dtbtrs(band, columns, "L", "NT"[transposed], "U", overwrite_b=1)
    return states.T.reshape(drive.shape)


def filter_orthogonal_basis(signals: Array, poles: Array, out: Array) -> None:
    """Filter signals (r, N) through a basis of the strictly proper transfer functions
    with the given n poles, into out (n, r, N).

    All-pass sections in cascade (the Takenaka–Malmquist basis) stay independent where
    poles are repeated, as modal filters do not.
    """
    row, max_radius = 0, 1 - 1 / signals.shape[1]
    out[..., 0] = 0
    for pole in poles[poles.imag >= 0]:
        zero = pole * min(1, max_radius / (abs(pole) + _UNDERFLOW_GUARD))
        if pole.imag:
            state = lfilter([1.0], [1, -2 * pole.real, abs(pole) ** 2], signals)
            out[row : row + 2, :, 1:] = state[:, :-1]
            out[row, :, 2:] -= state[:, :-2]
            out[row + 1, :, 2:] += state[:, :-2]
            signals = abs(zero) ** 2 * state
            signals[:, 1:] -= 2 * zero.real * state[:, :-1]
            signals[:, 2:] += state[:, :-2]
            row += 2
        else:
            state = lfilter([1.0], [1, -pole.real], signals) if pole else signals
            out[row, :, 1:] = state[:, :-1]
            signals = out[row] - zero.real * state
            row += 1


class Prediction:
    """The innovations of θ on the data, and the deviance −2·log(likelihood).

    The innovation covariance is re-estimated, starting from `covariance`, unless
    `is_covariance_fixed`.
    """

    def __init__(
        self,
        theta: Array,
        n: int,
        data: Regression,
        covariance: Array,
        is_covariance_fixed: bool = False,
    ) -> None:
        self.theta, self.n, self.data = theta, n, data
        self._prior = np.where(data.is_at_rest, EXACT_VARIANCE**2, _INITIAL_VARIANCE)[
            :, None
        ]
        A, B, L, C, D = split_parameters(theta, n)
        count, self._is_complete = len(data.y), data.observed_fraction.min() == 1
        self._v, self._intervals = data.v, None
        if data.step is not None or data.input_change is not None:
            step = np.ones(1) if data.step is None else data.step
            if data.input_change is not None:
                self._v = np.hstack([data.v, data.input_change / step[:, None]])
            ramp_count = self._v.shape[1] - B.shape[1]
            self._intervals = IntervalMaps(np.hstack([A, B]), step, ramp_count)
            maps = (
                self._intervals.maps[0] if data.step is None else self._intervals.maps
            )
            A, B = maps[..., :n], maps[..., n:]
        effect = self._v @ B.T if B.ndim == 2 else np.matvec(B, self._v)
        self._transition = A, effect
        target = data.y - data.v @ D.T
        if self._is_complete:
            correction = L @ C
        else:
            patterns, index = data.patterns
            correction = (L * patterns[:, None] @ C)[index]
            target *= data.is_observed
        self._band = _create_band(A - correction, count, data.starts)

        # Run 0 starts from rest, and run j is the free response of state j.
        drive = np.full((n + 1, count, n), _UNDERFLOW_GUARD)
        drive[0, 1:] += (effect + target @ L.T)[:-1]
        drive[:, data.starts] = np.eye(n + 1, n, -1)[:, None]
        self._states = _solve_recursion(self._band, drive)
        self._errors = self._states @ np.ascontiguousarray(-C.T)
        self._errors[0] += target
        if not self._is_complete:
            self._errors *= data.is_observed
        self._estimate_initial_states(covariance)
        if not is_covariance_fixed:
            self._estimate_initial_states(self.estimate_covariance())

    def estimate_covariance(self) -> Array:
        """Return the innovation covariance, corrected for the initial states."""
        counts = self.data.observed_fraction * len(self.data.y)
        fitted_count = np.sum(1 - self._posterior.diagonal(0, 1, 2) / self._prior)
        root = np.sqrt(np.maximum(counts * (1 - fitted_count / counts.sum()), 1))
        moments = self.innovations.T @ self.innovations
        return regularize_covariance(moments / np.outer(root, root))

    @cached_property
    def states(self) -> Array:
        """The predicted states, (N, n)."""
        return self._combine_runs(self._states, self._weights[:, None])[0]

    def compute_gradient(self, v: Array | None = None) -> Array:
        """Return the gradient of half the deviance in θ, by the adjoint recursion.

        `v` takes the place of the regressors in the rows of B.
        The log-determinant of the initial states' information has the gradient of a
        sum of squares, over free responses that start from its inverse factor.
        """
        data, n = self.data, self.n
        _, _, L, C, _ = split_parameters(self.theta, n)
        mixing = np.zeros((len(data.starts), n + 1, n + 1))
        mixing[:, 0] = self._weights
        mixing[:, 1:, 1:] = np.linalg.cholesky(self._posterior).mT
        states = self._combine_runs(self._states, mixing)
        errors = self._combine_runs(self._errors, mixing)
        forces = self._apply_patterns(errors, self._whitener @ self._whitener.mT)
        adjoint = _solve_recursion(self._band, forces @ -C, transposed=True)
        adjoint[:, :-1] = adjoint[:, 1:]
        adjoint[:, data.starts - 1] = 0
        gain_forces = adjoint @ L
        forces += gain_forces if self._is_complete else gain_forces * data.is_observed

        gradient = np.zeros_like(self.theta)
        _, _, dL, dC, dD = split_parameters(gradient, n)
        v = self._v if v is None else v
        dL[:], dC[:] = _sum_products(adjoint, errors), -_sum_products(forces, states)
        dD[:] = -forces[0].T @ data.v
        if data.step is None:
            maps = np.hstack([_sum_products(adjoint, states), adjoint[0].T @ v])[None]
        else:
            dA = adjoint.transpose(1, 2, 0) @ states.swapaxes(0, 1)
            maps = np.concatenate([dA, adjoint[0, :, :, None] * v[:, None]], axis=-1)
        gradient[:n, : -len(C)] = (
            self._intervals.pull_back(maps) if self._intervals else maps
        )
        return gradient

    def compute_feedback_gradient(self) -> Array:
        """Return the part of the gradient that is due to feedback within an interval.

        Under continuous feedback, an interpolated input ends each interval with a
        response to that interval's noise. Instrumental variables remove that part.
        """
        v, errors = self._v.copy(), np.roll(self.innovations, -1, axis=0)
        slopes = v[:, self.data.v.shape[1] :]
        slopes -= errors @ np.linalg.lstsq(errors, slopes)[0]
        return self.compute_gradient() - self.compute_gradient(v)

    def simulate_outputs(self, starts: Array) -> Array:
        """Return the outputs with L = 0, from the predicted states at `starts`."""
        (A, effect), (*_, C, D) = self._transition, split_parameters(self.theta, self.n)
        drive = np.roll(effect, 1, axis=0)
        drive[starts] = self.states[starts]
        states = _solve_recursion(_create_band(A, len(drive), starts), drive)
        return states @ C.T + self.data.v @ D.T

    def compute_information(self, mask: Array) -> Array:
        """Return the Gauss–Newton matrix of the entries of θ in `mask`.

        A change of θ moves the innovations by −Σ_j M_j·δθ·φ_j(z)[x, v, e], for the
        basis filters φ_j of the predictor's poles and φ_0 = 1. So J'J needs only the
        Gram matrix of the filtered signals, and J is never formed. With missing
        values or uneven intervals, this is the matrix of the mean predictor.
        """
        data, n, count = self.data, self.n, len(self.data.y)
        A, _, L, C, _ = split_parameters(self.theta, n)
        L = L * data.observed_fraction
        F = A - L @ C
        rows, columns = mask.any(axis=1), mask.any(axis=0)
        signals = np.vstack([self.states.T, data.mean_v.T, self.innovations.T])
        if data.step is not None:
            signals[: -len(C)] *= data.step
        r = columns.sum()
        filtered = np.empty((n + 1, r + 1, count))
        filtered[0, :r], filtered[0, r] = signals[columns], np.eye(1, count)
        filtered[0] += _UNDERFLOW_GUARD
        filter_orthogonal_basis(filtered[0], np.linalg.eigvals(F), filtered[1:])
        impulses = filtered[1:, r, 1:].copy()
        filtered = filtered.reshape(-1, count)

        # The residues M_j expand the whitened impulse response C·F^k in the basis.
        fractions = np.bincount(data.patterns[1]) / count
        precision = np.tensordot(fractions, self._whitener @ self._whitener.mT, 1)
        whitener = np.linalg.cholesky(precision).T
        # Repeated squaring is stable in Schur coordinates.
        power, rotation = scipy.linalg.schur(F)
        response = whitener @ C @ rotation
        while len(response) < count * len(C) and np.abs(power).max() > 1e-17:
            response, power = np.vstack([response, response @ power]), power @ power
        response = response.reshape(-1, C.size)[: count - 1]
        norms = np.linalg.norm(impulses, axis=1, keepdims=True)
        basis = impulses / norms
        moments = basis @ basis.T + 1e-14 * np.eye(n)
        residues = (
            np.linalg.solve(moments, basis[:, : len(response)] @ response) / norms
        )
        residues = residues.reshape(n, *C.shape) @ rotation.T
        M = np.zeros((n + 1, len(C), len(mask)))
        M[0, :, n:], M[1:] = whitener, residues @ np.hstack([np.eye(n), -L])
        M = M[..., rows]

        gram = (filtered @ filtered.T).reshape(n + 1, r + 1, n + 1, r + 1)[:, :r, :, :r]
        information = np.tensordot(np.tensordot(M, M, (1, 1)), gram, ([0, 2], [0, 2]))
        del gram
        a, b = np.nonzero(mask[rows][:, columns])
        information = information[a[:, None], a, b[:, None], b]

        # The Schur complement removes what the initial states can explain.
        impulses = np.pad(impulses, ((0, 0), (0, 1)))[:, data.age]
        cross = np.array([impulses[:, s] @ filtered[:, s].T for s in data.segments])
        own = np.array([impulses[:, s] @ impulses[:, s].T for s in data.segments])
        cross = cross.reshape(-1, n, n + 1, r + 1)
        cross = np.tensordot(cross, np.tensordot(residues, M, (1, 1)), ([1, 2], [0, 2]))
        own = np.tensordot(
            own, np.tensordot(residues, residues, (1, 1)), ([1, 2], [0, 2])
        )
        factor = _invert_factor(own + np.eye(n) / self._prior[:, None])
        explained = (factor @ cross.transpose(0, 2, 3, 1)[..., a, b]).reshape(
            -1, len(a)
        )
        information -= explained.T @ explained
        return information

    def whiten_innovations(self) -> Array:
        """Return the innovations with unit covariance, and zero where missing."""
        return self._apply_patterns(self.innovations, self._whitener)

    def _estimate_initial_states(self, covariance: Array) -> None:
        data, n, identity = self.data, self.n, np.eye(len(covariance))
        patterns, index = data.patterns
        is_pair = patterns[:, None] & patterns[..., None]
        factors = np.linalg.cholesky(np.where(is_pair, covariance, identity))
        self.covariance, self._whitener = (
            covariance,
            np.linalg.inv(factors).mT * is_pair,
        )
        white = self._apply_patterns(self._errors, self._whitener)
        parts = (white[:, s].reshape(n + 1, -1) for s in data.segments)
        moments = np.array([part @ part.T for part in parts])
        factor = _invert_factor(moments[:, 1:, 1:] + np.eye(n) / self._prior[:, None])
        self._posterior = factor.mT @ factor
        initial = -(factor.mT @ (factor @ moments[:, 1:, :1]))[..., 0]
        self._weights = np.hstack([np.ones((len(initial), 1)), initial])
        self.innovations = self._combine_runs(self._errors, self._weights[:, None])[0]
        white = self.whiten_innovations()
        self.deviance = float(
            np.vdot(white, white)
            + np.sum(initial**2 / self._prior)
            - 2 * np.log(factor.diagonal(0, 1, 2) / np.sqrt(self._prior)).sum()
            + 2 * np.bincount(index) @ np.log(factors.diagonal(0, 1, 2)).sum(axis=1)
        )

    def _apply_patterns(self, errors: Array, matrices: Array) -> Array:
        """Multiply errors[..., sample, output] by each sample's pattern matrix."""
        if len(matrices) == 1:
            return errors @ matrices[0]
        by_sample = errors.reshape(-1, *errors.shape[-2:]).swapaxes(0, 1)
        product = by_sample @ matrices[self.data.patterns[1]]
        return np.ascontiguousarray(product.swapaxes(0, 1)).reshape(errors.shape)

    def _combine_runs(self, runs: Array, mixing: Array) -> Array:
        """Combine runs[run, sample, column] by each segment's mixing matrix."""
        combined = [
            (matrix @ runs[:, s].reshape(len(runs), -1))
            for matrix, s in zip(mixing, self.data.segments, strict=True)
        ]
        joined = combined[0] if len(combined) == 1 else np.hstack(combined)
        return joined.reshape(-1, *runs.shape[1:])


def _invert_factor(information: Array) -> Array:
    """Return the inverse Cholesky factor of each matrix, with a ridge for rounding."""
    ridge = 1 + 1e-13 * np.eye(information.shape[-1])
    return np.linalg.inv(np.linalg.cholesky(information * ridge))


def _sum_products(left: Array, right: Array) -> Array:
    """Return Σ left·right' over the runs and the samples."""
    return left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1])
