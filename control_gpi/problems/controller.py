"""A linear feedback law as plain arrays."""

from dataclasses import dataclass

from ..linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class LinearController:
    """z⁺ = Az + By and u = Cz + Dy, with the sign of the feedback included.

    y is the measured signal and u the commanded input, both as deviations from the
    operating point. A static gain has no states z, and D = −K. For dt = 0 the left
    side is dz/dt.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float
