"""Short windows under held inputs, and the input matrix g(x) that they imply."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from .polynomial import Polynomial, count_monomials, create_basis, find_max_degree
from .scaling import ScaledPlant

_DEPENDENCE_SAMPLES = 32
# Changes of g below this fraction of its largest entry are taken for rounding.
_DEPENDENCE_RTOL = 1e-8


@dataclass(frozen=True, eq=False)
class ShortWindows:
    """The displacement per unit time of windows of one Euler step, from `states`.

    One window holds the operating input, and one pulses each input. The plant is
    affine, so under any held u the displacement rate is drift + input_matrix·u. The
    shapes are (n, N) for `states` and `drift`, and (m, n, N) for `input_matrix`.
    """

    states: Array
    drift: Array
    input_matrix: Array


def simulate_short_windows(plant: ScaledPlant, x: Array) -> ShortWindows:
    """Run m + 1 windows from each column of x. They are NaN where the model fails."""
    lower, upper = plant.input_range
    pulses = np.where(upper >= -lower, upper, lower)
    drift, *pulsed = (
        plant.compute_derivatives(x, np.tile(u[:, None], x.shape[1]))
        for u in (np.zeros(len(pulses)), *np.diag(pulses))
    )
    return ShortWindows(x, drift, (np.array(pulsed) - drift) / pulses[:, None, None])


def discard_failed_windows(windows: ShortWindows) -> ShortWindows:
    """Keep the states at which the model is defined."""
    keep = np.isfinite(windows.input_matrix).all(axis=(0, 1))
    return ShortWindows(
        windows.states[:, keep], windows.drift[:, keep], windows.input_matrix[..., keep]
    )


def fit_input_correction(
    plant: ScaledPlant, windows: ShortWindows
) -> Polynomial | None:
    """Fit g(x) − g(0), with coefficients (n, m, terms); None if g is constant.

    The polynomial has only the states that g depends on. Its degree minimizes the
    error on a held-out quarter of the windows.
    """
    indices = _find_input_dependence(plant, windows)
    if not len(indices):
        return None
    x, B = windows.states, plant.lqr_policy.B
    max_degree = find_max_degree(len(indices), 1)
    features = create_basis(x, indices, 1, max_degree).compute_features(x).T
    targets = (windows.input_matrix.T - B).reshape(len(features), -1)
    is_held_out = np.arange(len(features)) % 4 == 0
    # The bases are nested, so one factorization serves every degree.
    orthogonal, triangular = np.linalg.qr(features[~is_held_out])
    projected = orthogonal.T @ targets[~is_held_out]
    fits = []
    for degree in range(1, max_degree + 1):
        size = count_monomials(len(indices), 1, degree)
        if size > len(triangular):
            break
        solution = scipy.linalg.solve_triangular(
            triangular[:size, :size], projected[:size]
        )
        residual = features[is_held_out, :size] @ solution - targets[is_held_out]
        fits.append((np.abs(residual).mean(), degree, solution))
    _, degree, solution = min(fits)
    basis = create_basis(x, indices, 1, degree)
    return Polynomial(basis, solution.T.reshape(*B.shape, -1))


def _find_input_dependence(plant: ScaledPlant, windows: ShortWindows) -> Array:
    """Return the indices of the states whose change alters g."""
    columns = np.linspace(
        0, windows.states.shape[1] - 1, _DEPENDENCE_SAMPLES, dtype=int
    )
    x, expected = windows.states[:, columns], windows.input_matrix[..., columns]
    tolerance = _DEPENDENCE_RTOL * np.abs(expected).max(axis=(1, 2), keepdims=True)
    has_effect = []
    for index in range(len(x)):
        changed = x.copy()
        changed[index] = np.roll(x[index], 1)
        actual = simulate_short_windows(plant, changed).input_matrix
        has_effect.append((np.abs(actual - expected) > tolerance).any())
    return np.flatnonzero(has_effect)
