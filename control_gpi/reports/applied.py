"""The stability of controllers as they are applied: held, and on the fullest plant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from ..linalg.arrays import Array
from ..problems.controller import LinearController
from ..verification.assessment import Assessment
from .enclosures import create_probe_models, enclose_probes
from .plants import MeasuredPlant
from .sampling import connect_controller, sample_plant
from .stability import ClosedLoops

# Far below the resolution of a Monte Carlo test, so that one assessment serves both.
_MAX_GAIN_CHANGE = 1e-6


@dataclass(frozen=True, eq=False)
class AppliedStability:
    """An entry for each controller."""

    stable: Array
    certified_stable: Array
    message: str = ""
    """For a log, what the assessment of the last controller found."""


def certify_controllers(
    plant: MeasuredPlant, controllers: Sequence[LinearController], delay: float
) -> AppliedStability:
    """Find a Lyapunov function for each loop. The controllers share one period."""
    dt, outcomes = controllers[0].dt, []
    probes = [
        sample_plant(replace(plant, model=model), dt, delay)
        for model in create_probe_models(plant.model)
    ]
    for controller in controllers:
        loops = [connect_controller(probe, controller) for probe in probes]
        if not np.abs(loops[0].closed).max() < 1e100:
            outcomes.append((False, False))
            continue
        A, B, K = (enclose_probes([getattr(x, name) for x in loops]) for name in "ABK")
        closed = A + B @ (K * -1.0)
        _, (scale, _) = scipy.linalg.matrix_balance(
            closed.center[0], permute=False, separate=True
        )
        loop = ClosedLoops(closed * (scale / scale[:, None]), bool(dt), [scale**0])
        outcomes.append((bool(loop.is_stable[0]), bool(loop.certify_stability()[0])))
    stable, certified = np.transpose(outcomes)
    return AppliedStability(stable, certified)


def assess_gains(
    assess_gain: Callable[[Array], Assessment], gains: Array
) -> AppliedStability:
    """Assess each gain of a stack on the full-order model of a log and on its draws."""
    assessments, assessed = [assess_gain(gains[-1])], gains[-1]
    for K in gains[-2::-1]:
        if np.allclose(K, assessed, rtol=_MAX_GAIN_CHANGE, atol=0):
            assessments.append(assessments[-1])
        else:
            assessments.append(assess_gain(assessed := K))
    return AppliedStability(
        np.array([each.nominal_cost < np.inf for each in assessments[::-1]]),
        np.array([each.is_certified for each in assessments[::-1]]),
        assessments[0].message,
    )
