"""Equilibria of an identified model."""

import numpy as np

from ..linalg.arrays import Array

# A given operating point may be this many standard deviations from an equilibrium.
EQUILIBRIUM_TOLERANCE = 0.25


def find_nearest_equilibrium(
    system: Array, n: int, offset: Array, start: Array
) -> Array:
    """Return the (y, u) at rest that is closest to `start`.

    `system` is [A B; C D] with n states, for standardized signals. At rest,
    [A − I; C]x + [0 B; −I D](y, u) + offset = 0 for some x.
    """
    rows = len(system)
    basis = np.linalg.svd(system[:, :n] - np.eye(rows, n))[0][:, n:].T
    constraint = basis @ np.hstack([-np.eye(rows, rows - n, -n), system[:, n:]])
    return start - np.linalg.lstsq(constraint, basis @ offset + constraint @ start)[0]


def check_equilibrium(
    point: Array, nearest: Array, scale: Array, p: int, inflation: float
) -> None:
    """Raise if the user's (y, u), with p outputs, is far from an equilibrium."""
    if np.linalg.norm((nearest - point) / scale) > EQUILIBRIUM_TOLERANCE * inflation:
        raise ValueError(
            "The operating_point is not an equilibrium of the logged plant. The "
            f"nearest one has the measured signals {nearest[:p]} and the inputs "
            f"{nearest[p:]}. Pass that, or leave operating_point out."
        )
