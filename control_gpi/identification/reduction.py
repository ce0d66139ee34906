"""The continuous model dx/dt = Ax + Bu whose state is the measured signals."""

import math

import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from ..problems.diagnosis import format_pole
from .disturbances import sort_modes
from .intervals import compute_generator, differentiate_generator

# Discarded modes are at least this many times as fast as the fastest one that is kept.
_MIN_SEPARATION = 2.0
# Oscillations past this fraction of the Nyquist frequency cannot be told from aliases.
_MAX_NYQUIST_FRACTION = 0.7
# In e-foldings per sample. A faster mode leaves under 1% of itself in the next sample.
_MAX_DECAY = 5.0
# Derivatives are differences over this fraction of a standard error.
_DIFFERENCE_STEP = 1e-3


def compute_rates(A: Array) -> tuple[Array, Array]:
    """Return the discrete poles of A, and their logarithms."""
    poles = np.linalg.eigvals(A).astype(complex)
    return poles, np.log(poles + 1e-30)


def has_slow_subspace(A: Array, C: Array) -> bool:
    """Tell whether the slowest modes, one per output, are separate and observable."""
    (p, n), (poles, rates) = C.shape, compute_rates(A)
    if n <= p:
        return n == p
    speeds = np.sort(np.abs(rates))
    if speeds[p] < _MIN_SEPARATION * speeds[p - 1]:
        return False
    basis = sort_modes(A, poles, np.abs(rates) <= speeds[p - 1])[1]
    return bool(np.linalg.cond(C @ basis[:, :p]) < 1e6)


def reduce_to_outputs(system: Array, n: int) -> Array:
    """Return [F G] of y⁺ = Fy + Gu from system = [A B; C D], or from a stack.

    The p slowest modes are kept. The others and the feedthrough are replaced by their
    static gain S, which adds (I − F)S to G. This is exact for a lag, a dead time or a
    filter that all signals share.
    """
    p = system.shape[-2] - n
    if n > p and system.ndim > 2:
        return np.array([reduce_to_outputs(each, n) for each in system])
    A, B = system[..., :n, :n], system[..., :n, n:]
    C, static = system[..., n:, :n], system[..., n:, n:]
    if n > p:
        poles, rates = compute_rates(A)
        T, basis, _ = sort_modes(
            A, poles, np.abs(rates) <= np.sort(np.abs(rates))[p - 1]
        )
        X = scipy.linalg.solve_sylvester(T[:p, :p], -T[p:, p:], -T[:p, p:])
        B, C = basis.T @ B, C @ basis
        fast = np.linalg.solve(np.eye(n - p) - T[p:, p:], B[p:])
        static = static + (C[:, :p] @ X + C[:, p:]) @ fast
        A, B, C = T[:p, :p], B[:p] - X @ B[p:], C[:, :p]
    F = C @ A @ np.linalg.pinv(C)
    return np.concatenate([F, C @ B + static - F @ static], axis=-1)


def convert_to_continuous(system: Array, changes: Array, n: int) -> tuple[Array, Array]:
    """Return [A B] per period, and its change for each change of the system."""
    rows = reduce_to_outputs(system, n)
    # Steps that are neither lost in rounding nor outside the linear range.
    sizes = np.abs(changes).max(axis=(1, 2), keepdims=True) + 1e-300
    steps = np.clip(_DIFFERENCE_STEP, 1e-9 / sizes, 1e-6 / sizes)
    differences = (reduce_to_outputs(system + steps * changes, n) - rows) / steps
    return compute_generator(rows), differentiate_generator(rows, differences)


def describe_undersampling(F: Array, period: float) -> str | None:
    """Say which mode of y⁺ = Fy is too fast to have a continuous equivalent, if any."""
    _, rates = compute_rates(F)
    nyquist = math.pi / period
    if (fastest := rates[rates.real.argmin()]).real < -_MAX_DECAY:
        return (
            f"A mode at s = {format_pole(fastest.real / period)} or faster decays "
            f"within a sample (the Nyquist frequency is {nyquist:.4g}), or is only "
            "noise. Record at a higher sample rate, leave out the signal that follows "
            "the others at once, or use lqg_gpi."
        )
    if (fastest := rates[rates.imag.argmax()]).imag > _MAX_NYQUIST_FRACTION * math.pi:
        return (
            f"The data show poles at s = {format_pole(fastest / period)}, near or past "
            f"the Nyquist frequency {nyquist:.4g} (the limit is "
            f"{_MAX_NYQUIST_FRACTION:.0%} of it). A faster mode would look the same. "
            "Record at a higher sample rate, or use lqg_gpi."
        )
    return None
