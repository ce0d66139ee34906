"""The responses that the plot of an output-feedback controller shows."""

import math
from typing import Any

import control as ct
import numpy as np

from ..display.lqg import LoopResponses, plot_controller
from ..linalg.arrays import Array
from ..problems.compensator import connect_loop
from ..problems.model import Model
from ..problems.sampled import discretize_zoh
lazy from .lqg import LQGResult

_POINT_COUNT = 400
# The time axis ends where every response stays within this fraction of its range.
_SETTLING_TOLERANCE = 0.02


def plot_lqg_result(
    result: LQGResult, sys: Any, ax: Any, label: Any, title: Any, rcParams: Any
) -> ct.ControlPlot:
    """Plot the loop of the design model, and that of `sys` if it is given."""
    period = float(result.dt)
    poles = np.append(result.E, np.asarray(result.observer.E)).astype(complex)
    rates = np.log(poles[np.abs(poles) > 1e-3]) / period if period else poles
    duration = 8 / np.min(-rates.real, initial=1 / period if period else math.inf)
    # A slow pole may hardly show, so shorten the time axis to the settling time.
    for _ in range(2):
        time, responses = _simulate_steps(result, result.sample_plant(), duration)
        errors = np.abs(responses - responses[-1])
        is_moving = (errors > _SETTLING_TOLERANCE * errors.max(axis=0)).any(axis=(1, 2))
        duration = 1.3 * time[np.flatnonzero(is_moving).max(initial=0) + 1]
    highest = math.pi / period if period else 30 * np.abs(poles).max()
    frequencies = np.geomspace(
        min(0.3 / duration, highest / 100), highest, _POINT_COUNT
    )

    loops, p = [], len(result.output_labels)
    for model in map(result.sample_plant, [None] if sys is None else [None, sys]):
        time, responses = _simulate_steps(result, model, duration)
        tracking, load = responses.T
        sensitivity = _compute_sensitivity(result, model, frequencies)
        loops.append(LoopResponses(tracking[:p], tracking[p:], load[:p], sensitivity))
    steps = {
        "regulator": result.regulator.history.step,
        "observer": result.observer.history.step,
    }
    title = title or "LQG controller" + " (rejected)" * (not result.converged)
    labels = result.output_labels, result.input_labels
    return plot_controller(
        steps, time, frequencies, loops, labels, ax, label, title, rcParams
    )


def _simulate_steps(
    result: LQGResult, model: Model, duration: float
) -> tuple[Array, Array]:
    """Return [y; u] as (time, signals, 2): after a unit step of the first set point
    that the controller follows, and after a unit load at every input.
    """
    loop = connect_loop(model, result.create_control_law(), model.B, model.outputs.D)
    (p, m), period = model.outputs.D.shape, float(result.dt)
    steps = np.zeros((2 * p + m, 2))
    weights = np.abs(result.specification.integrator_matrix).sum(axis=0)
    steps[np.argmax((weights if weights.any() else result.Q.diagonal()) > 0), 0] = 1
    steps[p : p + m, 1] = 1
    n, drive = len(loop.A), loop.B @ steps
    if period:
        stride = math.ceil(duration / period / _POINT_COUNT)
        generator = np.block([[loop.A, drive], [np.eye(2, n + 2, n)]])
        maps, interval = np.linalg.matrix_power(generator, stride)[:n], stride * period
    else:
        interval = duration / _POINT_COUNT
        maps = np.hstack(discretize_zoh(loop.A, drive, interval)) + np.eye(n, n + 2)
    states = np.zeros((max(round(duration / interval), 10) + 1, n, 2))
    with np.errstate(all="ignore"):
        for i in range(1, len(states)):
            states[i] = maps[:, :n] @ states[i - 1] + maps[:, n:]
        return interval * np.arange(len(states)), loop.C @ states + loop.D @ steps


def _compute_sensitivity(result: LQGResult, model: Model, frequencies: Array) -> Array:
    """Return |S_jj|, from a load at each input to its total, (m, frequencies)."""
    loop = connect_loop(model, result.create_control_law(), model.B, model.outputs.D)
    p, m = model.outputs.D.shape
    loads, s = slice(p, p + m), 1j * frequencies
    system = ct.ss(loop.A, loop.B[:, loads], loop.C[p:], loop.D[p:, loads] + np.eye(m))
    response = system(np.exp(s * result.dt) if result.dt else s, squeeze=False)
    return np.abs(response.diagonal()).T
