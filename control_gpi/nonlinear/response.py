"""One finely sampled closed-loop response, for plots."""

from collections.abc import Callable

import numpy as np
from scipy.integrate import solve_ivp

from ..linalg.arrays import Array
from .plant import NonlinearPlant

_SAMPLE_COUNT = 500
# A response ends this many state scales from its start, so that a divergence does
# not flatten the other curves of a plot.
_MAX_EXCURSION = 5.0


def simulate_response(
    plant: NonlinearPlant,
    compute_input: Callable[[Array], Array],
    initial_state: Array,
    duration: float,
    scale: Array,
) -> tuple[Array, Array]:
    """Return the times (N,), and the states over the inputs with shape (n + m, N)."""

    def compute_derivative(t: float, x: Array) -> Array:
        if not np.isfinite(x).all():
            return x
        return plant.compute_derivative(t, x.copy(), compute_input(x), plant.params)

    def compute_margin(t: float, x: Array) -> float:
        return _MAX_EXCURSION - np.abs((x - initial_state) / scale).max()

    compute_margin.terminal = True  # type: ignore[attr-defined]
    with np.errstate(all="ignore"):
        solution = solve_ivp(
            compute_derivative,
            (0, duration),
            initial_state,
            t_eval=np.linspace(0, duration, _SAMPLE_COUNT),
            events=compute_margin,
            rtol=1e-5,
            atol=1e-7 * scale,
        )
    return solution.t, np.vstack([solution.y, compute_input(solution.y)])
