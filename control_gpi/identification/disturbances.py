"""Modes that no input reaches: coloured noise, drift, periodic noise and loads."""

from dataclasses import replace

import numpy as np
import scipy.linalg
from scipy.special import chdtri

from ..linalg.arrays import Array
from .refinement import SIGNIFICANCE, Fit
from .structure import split_parameters, transform_states


def sort_modes(A: Array, poles: Array, is_leading: Array) -> tuple[Array, Array, int]:
    """Return a real Schur form of A, its basis, and the count of its leading poles:
    those whose nearest of `poles` is marked.
    """
    return scipy.linalg.schur(
        A, sort=lambda re, im: is_leading[np.abs(poles - complex(re, im)).argmin()]
    )


def separate_disturbance_modes(fit: Fit) -> Fit | None:
    """Return an unrefined fit in which the inputs reach as few modes as possible.

    Modes are added while a Wald test accepts that their rows of the modal B are zero.
    At least one mode per output remains. Return None if no mode qualifies.
    """
    n, m = fit.structure.order, len(fit.structure.timing)
    A, B, _, C, _ = split_parameters(fit.theta, n)
    if fit.structure.plant_order <= len(C) or fit.is_exact:
        return None
    poles, modes = np.linalg.eig(A)
    inverse = np.linalg.pinv(modes)
    factor = fit.compute_covariance_factor(*map(np.arange, fit.theta.shape))
    B, dB = inverse @ B[:, :m], inverse @ factor[:, :n, n : n + m]
    dA = inverse @ factor[:, :n, :n] @ modes

    def find_correction(is_noise: Array) -> Array:
        """Return the least error, in standard normals, that explains some modes' B."""
        gaps = poles[is_noise, None] - poles[~is_noise] + 1e-100
        changes = (
            dB[:, is_noise] + dA[:, is_noise][..., ~is_noise] / gaps @ B[~is_noise]
        )
        # Conjugate rows carry the real and the imaginary part between them.
        changes, rows = (x.real + x.imag for x in (changes, B[is_noise]))
        return np.linalg.lstsq(changes.reshape(len(dB), -1).T, rows.ravel(), 1e-9)[0]

    def compute_test_ratio(is_noise: Array) -> float:
        """Return the Wald statistic of some modes over its critical value."""
        freedom = m * (is_noise.sum() - len(known))
        return np.sum(find_correction(is_noise) ** 2) / chdtri(freedom, SIGNIFICANCE)

    known = np.linalg.eigvals(
        A[fit.structure.plant_order :, fit.structure.plant_order :]
    )
    is_noise = np.isin(np.arange(n), np.abs(poles - known[:, None]).argmin(axis=1))
    while True:
        trials = [
            is_noise | (poles == pole) | (poles == pole.conjugate())
            for pole in poles[~is_noise & (poles.imag >= 0)]
        ]
        trials = [trial for trial in trials if n - trial.sum() >= len(C)]
        ratios = list(map(compute_test_ratio, trials))
        if min(ratios, default=1) >= 1:
            break
        is_noise = trials[int(np.argmin(ratios))]
    if is_noise.sum() <= len(known):
        return None
    theta = fit.theta - np.tensordot(find_correction(is_noise), factor, 1)
    basis, count = sort_modes(theta[:n, :n], poles, ~is_noise)[1:]
    if count != n - is_noise.sum():
        theta, basis = fit.theta, sort_modes(A, poles, ~is_noise)[1]
    structure = replace(fit.structure, disturbance_order=int(is_noise.sum()))
    return replace(fit, structure=structure, theta=transform_states(theta, basis))
