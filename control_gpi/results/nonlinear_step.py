"""The update of a nonlinear plant's state in a continuous or a digital loop."""

from typing import Any

import control as ct
import numpy as np
lazy from scipy.integrate import solve_ivp

from ..linalg.arrays import Array


def advance_plant(
    sys: ct.NonlinearIOSystem,
    t: float,
    x: Array,
    applied: Array,
    dt: float,
    fraction: float,
    params: Any,
) -> Array:
    """Return the state after one period dt, or its rate if dt is 0.

    The input is applied[0] throughout, or only for `fraction` of the period if that is
    not 0, and then applied[1].
    """
    x = np.array(x, float)
    if not dt or sys.dt:
        return sys.dynamics(t, x, applied[0].copy(), params)

    def compute_rate(time: float, state: Array, u: Array) -> Array:
        return sys.dynamics(time, state.copy(), u.copy(), params)

    times = t + dt * np.unique([0, fraction, 1])
    for start, end, u in zip(times, times[1:], applied, strict=False):
        run = solve_ivp(compute_rate, (start, end), x, args=(u,), rtol=1e-9, atol=1e-12)
        x = run.y[:, -1]
    return x
