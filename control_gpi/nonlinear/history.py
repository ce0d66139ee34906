"""The record of a run of learn_policy."""

from dataclasses import dataclass, fields

import numpy as np

from ..linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class PolicyIterate:
    """One policy update, as a callback sees it.

    Attributes
    ----------
    iteration : int
        The number of policy updates so far.
    step : float
        The median of abs(Δ log V) over the windows.
    horizon : float
        The horizon kT of the update.
    bellman_error : float
        The median of abs(dV/dt + running cost) / running cost over the windows, before
        the update.
    degree : int
        The degree of the polynomial in the value function.
    stabilized_share : float
        The share of the training rollouts that the best policy so far stabilizes.
    mean_cost_ratio : float
        Its mean cost over saturated LQR's, where both stabilize; 1 if nowhere.
    call_count : int
        The evaluations of the update function so far, counting each column.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> seen = []
    >>> _ = gpi.learn_policy(ct.ss(1, 1, 1, 0), 1, 1, (-1, 1), callback=seen.append)
    >>> seen[0].iteration, seen[0].stabilized_share
    (1, 1.0)
    """

    iteration: int
    step: float
    horizon: float
    bellman_error: float
    degree: int
    stabilized_share: float
    mean_cost_ratio: float
    call_count: int


@dataclass(frozen=True, eq=False)
class PolicyHistory:
    """The attributes of `PolicyIterate`, as arrays with one entry per update.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> result = gpi.learn_policy(ct.ss(1, 1, 1, 0), 1, 1, (-1, 1))
    >>> len(result.history) == result.iterations
    True
    """

    iteration: Array
    step: Array
    horizon: Array
    bellman_error: Array
    degree: Array
    stabilized_share: Array
    mean_cost_ratio: Array
    call_count: Array

    def __len__(self) -> int:
        return len(self.iteration)


def create_history(iterates: tuple[PolicyIterate, ...]) -> PolicyHistory:
    """Collect the iterates into columns."""
    return PolicyHistory(
        *(
            np.array([getattr(iterate, field.name) for iterate in iterates])
            for field in fields(PolicyHistory)
        )
    )
