"""The protocol of a black-box plant, and adapters to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..linalg.arrays import Array
from ..linalg.exponential import compute_expm1
from ..problems.sampled import discretize_zoh

_PROBE_STEPS = 64


@dataclass(frozen=True, eq=False)
class Policy:
    """The law u = −Kx + probe(t), to be called as policy(t, x)."""

    K: Array
    probe: Callable[[float], Any] | None = None

    def __call__(self, t: float, x: Array) -> Array:
        u = -self.K @ x
        return u if self.probe is None else u + self.probe(t)


@runtime_checkable
class Plant(Protocol):
    """A black box that can be run under feedback, and whose A is unknown.

    Any object with these two members is a plant; it need not inherit from this
    class. It must be linear about the origin. Attributes `state_labels` and
    `input_labels` name its signals, if it has them.

    Attributes
    ----------
    B : array_like
        The input matrix, of shape (states, inputs). With `dt` it is not used,
        and may be left out if Q and R are matrices or the signals have labels.

    See Also
    --------
    Experiment : Run a plant along one trajectory, with no resets.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> from scipy.integrate import solve_ivp
    >>> class Cart:
    ...     B = [[0.0], [1.0]]
    ...
    ...     def simulate(self, x0, policy, times):
    ...         def compute_rate(t, x):
    ...             return [x[1], policy(t, x)[0]]
    ...
    ...         span = times[0], times[-1]
    ...         tight = {"rtol": 1e-10, "atol": 1e-12}
    ...         return solve_ivp(compute_rate, span, x0, t_eval=times, **tight).y
    >>> gpi.lqr_gpi(Cart(), 1, 1).K.round(4)
    array([[1.    , 1.7321]])
    """

    B: Any

    def simulate(
        self, x0: Array, policy: Callable[[float, Array], Array], times: Array
    ) -> Any:
        """Run the plant from x0 under a feedback law.

        Parameters
        ----------
        x0 : ndarray
            The state at ``times[0]``.
        policy : callable
            ``policy(t, x)`` is the input to apply.
        times : ndarray
            Increasing times, from 0.

        Returns
        -------
        array_like
            The states at those times, of shape (states, times).
        """


def simulate_plant(plant: Plant, x0: Array, policy: Policy, times: Array) -> Array:
    """Run the user's plant, and check the shape of what it returns."""
    states = np.atleast_2d(np.asarray(plant.simulate(x0.copy(), policy, times.copy())))
    if states.shape != (len(x0), len(times)) or states.dtype.kind not in "fiu":
        raise ValueError(
            f"The plant's simulate() must return real states of shape "
            f"{(len(x0), len(times))}, one row per state and one column per time, but "
            f"returned {states.dtype} of shape {states.shape}."
        )
    return states


class ActuatedPlant:
    """A Plant of which only some inputs are driven; the others stay at zero."""

    def __init__(self, plant: Plant, indices: Sequence[int], input_count: int) -> None:
        self._plant, self._selection = plant, np.eye(input_count)[:, list(indices)]
        self.B = getattr(plant, "B", None)

    def simulate(self, x0: Array, policy: Any, times: Array) -> Any:
        selection, probe = self._selection, policy.probe
        expanded = Policy(
            selection @ policy.K, probe and (lambda t: selection @ probe(t))
        )
        return self._plant.simulate(x0, expanded, times)


class LinearPlant:
    """Simulates dx/dt = Ax + Bu as a Plant, so that an Experiment can run on it."""

    def __init__(self, A: Array, B: Array) -> None:
        self._A, self.B = A, B
        self._key: tuple[bytes, bytes, bool] | None = None

    def simulate(self, x0: Array, policy: Any, times: Array) -> Array:
        key = policy.K.tobytes(), times.tobytes(), policy.probe is None
        if key != self._key:
            self._key, closed = key, self._A - self.B @ policy.K
            if policy.probe is None:
                self._increments = compute_expm1(closed, times)
            else:
                lengths = np.diff(times) / _PROBE_STEPS
                self._steps = [(h, *discretize_zoh(closed, self.B, h)) for h in lengths]
        if policy.probe is not None:
            return self._simulate_probe(x0, policy.probe, times)
        return (x0 + self._increments @ x0).T

    def _simulate_probe(
        self, x: Array, probe: Callable[[float], Any], times: Array
    ) -> Array:
        """Hold the probe over short steps, which is exact for a constant one."""
        states = [x]
        for start, (h, D, G) in zip(times, self._steps, strict=False):
            for j in range(_PROBE_STEPS):
                x = x + D @ x + G @ probe(start + (j + 0.5) * h)
            states.append(x)
        return np.transpose(states)
