"""Gain, phase and delay margins at each input, with the other loops closed.

The frequency response comes from one Schur form (Laub, "Efficient multivariable
frequency response computations", IEEE Trans. Automat. Control 26, 1981).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from .arrays import EPS, Array

_POINTS_PER_DECADE = 16
_MAX_CHUNK_ENTRIES = 1_000_000
_ILLINOIS_STEP_COUNT = 7
# Below this, the sign of a response is rounding; it would mean a margin over 1e7.
_MIN_RESPONSE = 1e-7


@dataclass(frozen=True, eq=False)
class Margins:
    """The margins of each of m inputs. They are NaN if the loop is unstable."""

    poles: Array
    """The closed-loop poles, in s or z, slowest first."""
    is_stable: bool
    gain: Array
    """The lowest and the highest stable factor on each input, (m, 2)."""
    phase: Array
    """In degrees, (m,); inf if the loop gain never crosses 1."""
    delay: Array
    """The least phase lag over frequency at a crossover, in time units, (m,)."""


def compute_input_margins(A: Array, B: Array, K: Array, dt: float = 0) -> Margins:
    """Return the margins of u = −Kx on dx/dt = Ax + Bu, or on x⁺ = x + Ax + Bu.

    For dt > 0, A is F − I. The states include those of any controller and delay.
    With T = K(sI − A + BK)⁻¹B, a factor f on input j puts a pole at s where
    f = 1 − 1/Tⱼⱼ(s). So real T gives the gain margins, and Re T = ½ the crossovers.
    """
    m = len(K)
    closed, (scale, _) = scipy.linalg.matrix_balance(
        A - B @ K, permute=False, separate=True
    )
    schur, basis = scipy.linalg.rsf2csf(*scipy.linalg.schur(closed))
    eigenvalues = schur.diagonal()
    growth = eigenvalues.real + 0.5 * bool(dt) * np.abs(eigenvalues) ** 2
    poles = eigenvalues[np.argsort(-growth, kind="stable")] + bool(dt)
    if not growth.max() < 0:
        unknown = np.full((m, 4), np.nan)
        return Margins(poles, False, unknown[:, :2], unknown[:, 2], unknown[:, 3])
    left, right = K * scale @ basis, basis.conj().T @ (B / scale[:, None])

    def compute_response(inputs: Array, frequencies: Array) -> Array:
        states, s = right[:, inputs], 1j * frequencies
        _solve_shifted_triangular(schur, np.expm1(s) if dt else s, states)
        return np.einsum("ki,ik->k", left[inputs], states)

    grid = _create_frequency_grid(eigenvalues, bool(dt))
    pairs = np.indices((m, len(grid))).reshape(2, -1)
    chunks = np.array_split(pairs, 1 + pairs.size * len(A) // _MAX_CHUNK_ENTRIES, 1)
    on_grid = np.concatenate([compute_response(i, grid[k]) for i, k in chunks])
    arguments = compute_response, grid, on_grid.reshape(m, -1)

    inputs, frequencies, T = _find_crossings(lambda T: T.real - 0.5, *arguments)
    angles, (phase, delay) = np.angle(1 - 1 / T), np.full((2, m), np.inf)
    np.minimum.at(phase, inputs, np.degrees(np.abs(angles)))
    np.minimum.at(delay, inputs, -angles % math.tau / frequencies * (dt or 1))

    inputs, _, T = _find_crossings(np.imag, *arguments)
    for frequency in (0.0, math.pi) if dt else (0.0,):
        inputs = np.append(inputs, range(m))
        T = np.append(T, compute_response(np.arange(m), np.full(m, frequency)))
    is_resolved = np.abs(T.real) > _MIN_RESPONSE
    inputs, factors = inputs[is_resolved], 1 - 1 / T.real[is_resolved]
    gain = np.tile([0, np.inf], (m, 1))
    is_lower = (factors > _MIN_RESPONSE) & (factors < 1)
    np.maximum.at(gain[:, 0], inputs[is_lower], factors[is_lower])
    np.minimum.at(gain[:, 1], inputs[factors > 1], factors[factors > 1])
    return Margins(poles, True, gain, phase, delay)


def _find_crossings(
    function: Callable[[Array], Array],
    compute_response: Callable[[Array, Array], Array],
    grid: Array,
    on_grid: Array,
) -> tuple[Array, Array, Array]:
    """Return the inputs, frequencies and values of T where function(T) changes sign.

    Each bracket of the grid is refined by the Illinois variant of regula falsi.
    """
    values, is_resolved = function(on_grid), np.abs(on_grid[:, 1:]) > _MIN_RESPONSE
    inputs, k = np.nonzero((values[:, 1:] * values[:, :-1] <= 0) & is_resolved)
    a, b, T = grid[k], grid[k + 1], on_grid[inputs, k]
    at_a, at_b = values[inputs, k], values[inputs, k + 1]
    for _ in range(_ILLINOIS_STEP_COUNT if len(k) else 0):
        c = b - at_b * (b - a) / np.where(at_b == at_a, np.inf, at_b - at_a)
        T = compute_response(inputs, c)
        has_crossed = function(T) * at_b < 0
        a, at_a = np.where(has_crossed, b, a), np.where(has_crossed, at_b, at_a / 2)
        b, at_b = c, function(T)
    return inputs, b, T


def _solve_shifted_triangular(schur: Array, s: Array, X: Array) -> None:
    """Divide column k of X by s[k]·I − schur, in place, by block back substitution."""
    half = len(schur) // 2
    if not half:
        X /= s - schur[0, 0]
        return
    _solve_shifted_triangular(schur[half:, half:], s, X[half:])
    X[:half] += schur[:half, half:] @ X[half:]
    _solve_shifted_triangular(schur[:half, :half], s, X[:half])


def _create_frequency_grid(eigenvalues: Array, is_discrete: bool) -> Array:
    """Return a logarithmic grid, with more points across each resonance.

    In discrete time it is in radians per sample, and ends at the Nyquist frequency.
    """
    poles = eigenvalues
    if is_discrete:
        poles = np.log(1 + np.where(eigenvalues == -1, EPS - 1, eigenvalues))
        poles = np.where(np.abs(eigenvalues) < EPS**0.5, eigenvalues, poles)
    low = min(np.abs(poles).min(), 1 if is_discrete else np.inf) / 1e3
    high = math.pi if is_discrete else np.abs(poles).max() * 1e3
    grid = np.geomspace(low, high, int(_POINTS_PER_DECADE * math.log10(high / low)))
    peaks = poles[poles.imag > -3 * poles.real, None]
    grid = np.union1d(grid, peaks.imag + peaks.real * [-3, -1, -0.3, 0.3, 1, 3])
    if not is_discrete:
        return grid
    # A delay line of n samples turns the phase by π/4 between these points.
    return np.union1d(grid[grid < high], np.linspace(0, high, 4 * len(poles) + 1)[1:])
