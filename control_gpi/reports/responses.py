"""Closed loops as plain arrays, and their responses to an initial state and a step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np
import scipy.linalg

from ..linalg.arrays import Array, replace_zero_scales
from ..linalg.exponential import compute_expm1
from ..problems import validation
from ..problems.controller import LinearController
from .controllers import select_feedback
from .plants import MeasuredPlant
from .sampling import BrokenLoop, connect_controller, sample_plant

_POINT_COUNT = 600
# A stable response has decayed to exp(−5), under 1%, after this many time constants.
_TIME_CONSTANT_COUNT = 5
# Slower loops extend the plot by at most this factor, so the optimum stays legible.
_MAX_DURATION_RATIO = 3
_ZERO_GAIN_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    """ds/dt = As + Bw, or s⁺ = s + As + Bw if dt is not 0, and [y; u] = Cs + Dw.

    w has a set-point step for each signal y, and then a load step at each input. The
    first states are the plant's.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float


@dataclass(frozen=True, eq=False)
class Equilibria:
    """Column i is an equilibrium at which signal i is 1.

    It is zero for a signal, such as a speed, that is zero at every equilibrium.
    """

    states: Array
    inputs: Array
    signals: Array


@dataclass(frozen=True, eq=False)
class LoopSet:
    """The loops of a comparison, the optimal one last, and their signals."""

    closed: Sequence[ClosedLoop]
    reference_poles: Array
    reference_period: float
    labels: Sequence[str]
    """The names of the signals, and then of the inputs."""
    signal_count: int
    output_indices: Sequence[int]
    can_step: Array
    """For each of `labels`, whether a step of it is defined."""
    initial_states: Array
    """The plant's state for each entry of x0, as columns."""

    @classmethod
    def from_plant(
        cls,
        plant: MeasuredPlant,
        targets: Equilibria,
        closed: Sequence[ClosedLoop],
        reference_poles: Array,
        reference_period: float,
    ) -> LoopSet:
        """Keep what a plot needs of the plant."""
        signals, inputs = plant.model.outputs.labels, plant.model.input_labels
        return cls(
            closed,
            reference_poles,
            reference_period,
            [*signals, *inputs],
            len(signals),
            list(plant.output_indices),
            np.append(targets.signals.any(axis=0), np.ones(len(inputs), bool)),
            plant.compute_initial_states(),
        )

    def find_step(self, name: str | None) -> tuple[int, str]:
        """Return the index and the description of a step. Outputs precede states."""
        order = [*self.output_indices, *range(len(self.labels))]
        valid = [i for i in order if self.can_step[i]]
        index = next((i for i in valid if name in (None, self.labels[i])), None)
        if index is None:
            names = list(dict.fromkeys(self.labels[i] for i in valid))
            raise ct.ControlArgument(
                f"step must name an input, or a signal that can be held at 1: one of "
                f"{names}. It is {name!r}."
            )
        kind = "Set-point step of" if index < self.signal_count else "Load step at"
        return index, f"{kind} {self.labels[index]}"


def compute_equilibria(plant: MeasuredPlant) -> Equilibria:
    """Return the targets of the set-point steps."""
    model, outputs = plant.model, plant.model.outputs
    n = len(model.A)
    rows = np.hstack([model.A - np.eye(n) * bool(model.dt), model.B])
    # Rows and columns are equilibrated, so that the units of the plant hide no signal.
    scale = 1 / replace_zero_scales(np.linalg.norm(rows, axis=0))
    norms = replace_zero_scales(np.linalg.norm(rows * scale, axis=1))
    basis = scale[:, None] * scipy.linalg.qr((rows * scale).T / norms)[0][:, n:]
    signals = np.hstack([outputs.C, outputs.D])
    gains = signals @ basis
    norms = np.linalg.norm(gains, axis=1)
    is_reachable = norms > _ZERO_GAIN_TOLERANCE * np.linalg.norm(
        signals * scale, axis=1
    )
    points = basis @ gains.T / np.where(is_reachable, norms**2, np.inf)
    return Equilibria(points[:n], points[n:], signals @ points)


def close_feedback_loop(
    plant: MeasuredPlant, law: LinearController, delay: float, targets: Equilibria
) -> ClosedLoop:
    """Close the loop of a law with the inputs [r; u_d; y]."""
    loop = connect_controller(sample_plant(plant, law.dt, delay), select_feedback(law))
    set_points = np.vstack([targets.signals, targets.inputs])
    count, plant_order = len(set_points), len(loop.A) - len(law.A)
    update = np.pad(law.B[:, :count] @ set_points, ((plant_order, 0), (0, 0)))
    return _close_loop(loop, law.D[:, :count] @ set_points, update)


def close_state_loop(loop: BrokenLoop, targets: Equilibria) -> ClosedLoop:
    """Close the loop of a gain on every state, in deviations from each target."""
    n, m = len(targets.states), len(loop.K)
    # Of the other states, the inputs in transit decay and the integrators do not.
    transit = n + np.flatnonzero(loop.A.diagonal()[n:])
    settled = np.zeros_like(loop.B)
    settled[transit] = np.linalg.solve(
        loop.A[np.ix_(transit, transit)], -loop.B[transit]
    )
    states = np.pad(targets.states, ((0, len(loop.A) - n), (0, 0)))
    states += settled @ targets.inputs
    drift = loop.A @ states + loop.B @ targets.inputs
    closed = _close_loop(loop, targets.inputs + loop.K @ states, -drift)
    # A load bypasses the inputs in transit, or the gain would see it before it acts.
    closed.B[:, -m:] += loop.A @ settled
    closed.D[: len(loop.C), -m:] += loop.C @ settled
    return closed


def _close_loop(loop: BrokenLoop, command: Array, update: Array) -> ClosedLoop:
    m = len(loop.K)
    applied = np.hstack([command, np.eye(m)])
    return ClosedLoop(
        loop.closed,
        loop.B @ applied + np.pad(update, ((0, 0), (0, m))),
        np.vstack([loop.C - loop.D @ loop.K, -loop.K]),
        np.vstack([loop.D @ applied, np.pad(command, ((0, 0), (0, m)))]),
        loop.dt,
    )


def create_time_points(loops: Sequence[ClosedLoop], timepts: Any) -> Array:
    """Validate the times, or let the loops settle. The optimal loop is the last."""
    if timepts is None:
        durations = np.array([_estimate_settling_time(loop) for loop in loops])
        optimal = abs(durations[-1])
        duration = np.clip(durations.max(), optimal, _MAX_DURATION_RATIO * optimal)
        return np.linspace(0, duration, _POINT_COUNT)
    times = validation.validate_real_array(timepts, "timepts").ravel()
    steps = np.diff(times)
    if not len(steps) or steps[0] <= 0 or not np.allclose(steps, steps[0], atol=0):
        raise ValueError("timepts must be two or more increasing, evenly spaced times.")
    return times


def _estimate_settling_time(loop: ClosedLoop) -> float:
    """Return a multiple of the slowest time constant; negative if it is unstable."""
    rates = poles = np.linalg.eigvals(loop.A)
    if loop.dt:
        # A dead-beat loop settles in as many samples as it has states.
        radii = np.maximum(np.abs(1 + poles), math.exp(-2 / len(poles)))
        rates = np.log(radii) / loop.dt
    return -_TIME_CONSTANT_COUNT / (rates.real.max() or 1.0)


def simulate_responses(
    loop: ClosedLoop, initial_state: Array, step_index: int, times: Array
) -> tuple[Array, Array]:
    """Return the times, and [y; u] from the initial state and for one unit step.

    The responses have shape (2, signals, times). A digital loop is shown at the
    multiple of its period that is nearest to the spacing of `times`.
    """
    n, spacing = len(loop.A), times[1] - times[0]
    A = np.pad(np.hstack([loop.A, loop.B[:, [step_index]]]), ((0, 1), (0, 0)))
    states = np.zeros((n + 1, 2))
    states[: len(initial_state), 0], states[-1, 1] = initial_state, 1
    C, values = np.hstack([loop.C, loop.D[:, [step_index]]]), []
    with np.errstate(all="ignore"):
        if loop.dt:
            stride = max(round(spacing / loop.dt), 1)
            F = np.linalg.matrix_power(np.eye(n + 1) + A, stride)
            count = math.ceil(np.ptp(times) / (stride * loop.dt) - 1e-9)
            times = times[0] + stride * loop.dt * np.arange(count + 1)
        else:
            F = np.eye(n + 1) + compute_expm1(A, spacing)
        for _ in times:
            values.append(C @ states)
            states = F @ states
    return times, np.transpose(values)
