"""Many Bellman backups from one window, by the squared Smith iteration.

Smith, "Matrix equation XA + BX = C", SIAM J. Appl. Math. 16 (1968).
"""

import math
from collections.abc import Callable

import numpy as np

from .arrays import Array, get_identity, get_product, symmetrize_matrix

# 2⁸⁰ windows outlast any decay that float64 can distinguish from none.
MAX_DOUBLINGS = 80
DIVERGENCE_THRESHOLD = 1e30
# Below this ‖F‖², no mode is near 1, so F itself has all the digits of F − I.
_DECAYED_NORM = 0.9


def _join_costs(F: Array, M: Array, next_M: Array) -> Array:
    """Return the M of a window with the transition F, followed by the next window."""
    multiply = get_product(F, M)
    return M + multiply(F.mT, multiply(next_M, F))


def double_stack(
    D: Array,
    M: Array,
    tolerance: Array,
    accept_step: Callable[[Array, Array, int], Array],
) -> tuple[Array, Array]:
    """Double each window of a stack until ‖F‖² is below its tolerance, or diverges.

    `accept_step(indices, M, count)` can reject the next M of each window, which then
    stops. Return the last M, and whether the transition decayed.
    """
    identity, indices = np.eye(D.shape[-1]), np.arange(len(D))
    sums, has_converged = np.empty_like(M), np.zeros(len(D), bool)
    for doubling_count in range(1, MAX_DOUBLINGS + 1):
        F = D + identity
        norms = np.einsum("kij,kij->k", F, F)
        next_M = _join_costs(F, M, M)
        has_decayed = norms * norms <= tolerance[indices]
        is_accepted = accept_step(indices, next_M, 2**doubling_count)
        is_accepted &= (norms < DIVERGENCE_THRESHOLD) & (doubling_count < MAX_DOUBLINGS)
        is_active = is_accepted & ~has_decayed
        if not is_active.all():
            has_converged[indices] = is_accepted & has_decayed
            sums[indices[~is_accepted]] = M[~is_accepted]
            sums[indices[is_accepted & has_decayed]] = next_M[is_accepted & has_decayed]
            indices, D, F, next_M = (X[is_active] for X in (indices, D, F, next_M))
        if not len(indices):
            break
        D, M = D + F @ D, next_M
    return symmetrize_matrix(sums), has_converged


class DoublingIteration:
    """The effect of `count` backups: P becomes P + M, and x becomes Fx = x + Dx.

    D and M have shape (..., n, n). A stack is doubled as a whole.
    """

    D: Array
    F: Array
    squared_transition_norm: float

    def __init__(self, D: Array, M: Array) -> None:
        self._identity = get_identity(D)
        self._multiply = get_product(D, D)
        self.M, self.count = M, 1
        self._doubling_count = 0
        self._set_transition(D)

    def double_count(self) -> None:
        """Back up as often again: (M, F) becomes (M + F'MF, F²)."""
        self.append_backups(self.D, self.M, self.count)
        self._doubling_count += 1

    def append_backups(self, D: Array, M: Array, count: int) -> None:
        """Follow these backups with `count` more, whose effect is D and M."""
        self.M = _join_costs(self.F, self.M, M)
        self.count += count
        self._set_transition(self.D + self._multiply(self.F, D))

    def multiply_count(self, k: int) -> None:
        """Make these backups k times in all, by binary exponentiation."""
        single = self.D, self.M, self.count
        for digit in bin(k)[3:]:
            self.append_backups(self.D, self.M, self.count)
            if digit == "1":
                self.append_backups(*single)

    def iterate_until_converged(self, tolerance: float) -> bool:
        """Double until ‖F‖² ≤ tolerance; return whether that was reached.

        After success only M, `count` and `squared_transition_norm` are current.
        """
        D, F, M, norm = self.D, self.F, self.M, self.squared_transition_norm
        multiply, identity, step_count = self._multiply, self._identity, 0
        max_step_count = MAX_DOUBLINGS - self._doubling_count
        while tolerance < norm < DIVERGENCE_THRESHOLD and step_count < max_step_count:
            M = _join_costs(F, M, M)
            step_count += 1
            if norm * norm <= tolerance:
                norm *= norm
                break
            if norm < _DECAYED_NORM:
                F = multiply(F, F)
            else:
                D = D + multiply(F, D)
                F = D + identity
            norm = float(np.vdot(F, F))
        self.D, self.F, self.M, self.squared_transition_norm = D, F, M, norm
        self.count <<= step_count
        self._doubling_count += step_count
        return norm <= tolerance

    @property
    def has_diverged(self) -> bool:
        """Whether F has overflowed, or has not decayed in MAX_DOUBLINGS."""
        return (
            self._doubling_count >= MAX_DOUBLINGS
            or not self.squared_transition_norm < DIVERGENCE_THRESHOLD
        )

    def get_correction(self) -> Array:
        """Return M as a symmetric float64 matrix."""
        return symmetrize_matrix(self.M).astype(float, copy=False)

    def _set_transition(self, D: Array) -> None:
        self.D, self.F = D, D + self._identity
        # A Frobenius norm below 1 proves that the loop is stable.
        norm = float(np.vdot(self.F, self.F))
        self.squared_transition_norm = math.inf if math.isnan(norm) else norm
