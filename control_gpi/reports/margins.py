"""The margins of a controller on a plant, as the loop is really sampled."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import scipy.optimize

from ..linalg.margins import Margins, compute_input_margins
from ..problems.controller import LinearController
from .plants import MeasuredPlant
from .sampling import BrokenLoop, connect_controller, sample_plant

# Phase lag over frequency is exact for whole samples of delay. Between them, the loop
# gain errs by about (ω·dt)²/8, which is under 1% for a lag of 90° in this many samples.
_MAX_REFINED_SAMPLES = 6
_SCAN_STEP_SAMPLES = 0.25
# Each refinement samples the plant up to 40 times, so only the worst inputs get one.
_MAX_REFINED_INPUTS = 3


def compute_loop_margins(loop: BrokenLoop) -> Margins:
    """Return the margins at the plant's inputs, from the frequency response."""
    return compute_input_margins(loop.A, loop.B, loop.K, float(loop.dt))


def compute_feedback_margins(
    plant: MeasuredPlant, feedback: LinearController, delay: float
) -> Margins:
    """Return the margins of a controller at its own period.

    A delay by a fraction of a sample is no phase shift of a sampled loop. So a short
    delay margin of a continuous plant is found by sampling the plant with that delay.
    """
    sampled = sample_plant(plant, feedback.dt, delay)
    margins = compute_loop_margins(connect_controller(sampled, feedback))
    if not feedback.dt or (plant.model.dt and plant.identified is None):
        return margins
    delays = margins.delay.copy()
    for j in np.argsort(delays)[:_MAX_REFINED_INPUTS].tolist():
        if delays[j] < _MAX_REFINED_SAMPLES * feedback.dt:
            delays[j] = _find_delay_margin(plant, feedback, delay, j, delays[j])
    return replace(margins, delay=delays)


def _find_delay_margin(
    plant: MeasuredPlant, feedback: LinearController, delay: float, j: int, guess: float
) -> float:
    """Return the least destabilizing delay of input j, or else `guess`."""
    dt, direction = feedback.dt, np.arange(len(feedback.D)) == j
    delays = np.maximum(delay, plant.included_delay)

    @cache
    def compute_growth(samples: float) -> float:
        sampled = sample_plant(plant, dt, delays + direction * samples * dt)
        poles = np.linalg.eigvals(connect_controller(sampled, feedback).closed)
        return float((poles.real + np.abs(poles) ** 2 / 2).max())

    scan = np.arange(0, guess / dt + 2, _SCAN_STEP_SAMPLES)
    for stable, unstable in pairwise(scan):
        if compute_growth(unstable) >= 0 > compute_growth(stable):
            return dt * scipy.optimize.brentq(
                compute_growth, stable, unstable, rtol=1e-5
            )
    return guess
