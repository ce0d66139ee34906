"""The quadratic running cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..linalg.arrays import EPS, Array, is_positive_definite
from . import validation


@dataclass(frozen=True, eq=False)
class Cost:
    """exp(−discount·t)(x'Qx + u'Ru + 2x'Nu), with N of shape (n, m)."""

    Q: Array
    R: Array
    N: Array
    discount: float = 0.0

    @classmethod
    def from_arguments(
        cls,
        Q: Any,
        R: Any,
        N: Any,
        discount: Any,
        n: int,
        m: int,
        integrator_count: int = 0,
    ) -> Cost:
        """Validate the weights for n states, m inputs and the added integrators."""
        remedy = "Reduce the model first."
        validation.check_size_limit(n, validation.MAX_STATES, "states", remedy)
        validation.check_size_limit(m, validation.MAX_INPUTS, "inputs", remedy)
        n += integrator_count
        row = "state and per integrator" if integrator_count else "state"
        Q = validation.validate_semidefinite_matrix(Q, "Q", n, row)
        R = validation.validate_symmetric_matrix(R, "R", m, "input")
        if not is_positive_definite(R - np.diag(8 * m * EPS * R.diagonal())):
            raise ValueError(
                "R must be positive definite, but it is singular or indefinite: its "
                f"lowest eigenvalue is {np.linalg.eigvalsh(R)[0]:.4g}. Put a positive "
                "weight on every input."
            )
        N = np.zeros((n, m)) if N is None else validation.validate_matrix(N, "N", n, m)
        if discount is not None:
            discount = validation.validate_positive_number(discount, "discount", True)
        cost = cls(Q, R, N, discount or 0.0)
        if np.count_nonzero(N) and validation.find_negative_eigenvalue(
            cost.joint_weight
        ):
            lowest = np.linalg.eigvalsh(Q - N @ np.linalg.solve(R, N.T))[0]
            raise ValueError(
                "The cost with N is indefinite: Q - N R^-1 N' has the negative "
                f"eigenvalue {lowest:.4g}. Make N smaller, or Q or R larger."
            )
        return cost

    @classmethod
    def from_joint_weight(cls, W: Array, n: int, discount: float) -> Cost:
        """Split the weight of [x; u], where x has n entries."""
        return cls(W[..., :n, :n], W[..., n:, n:], W[..., :n, n:], discount)

    @property
    def joint_weight(self) -> Array:
        """[Q N; N' R], the weight of [x; u]."""
        return np.block([[self.Q, self.N], [self.N.mT, self.R]])

    def compute_state_weight(self, K: Array) -> Array:
        """Return Q_K = Q + K'RK − NK − K'N', the weight of x under u = −Kx."""
        half = K.mT @ (0.5 * self.R @ K - self.N.mT)
        return self.Q + half + half.mT
