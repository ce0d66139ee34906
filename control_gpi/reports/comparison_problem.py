"""The one plant, cost and timing on which `compare` evaluates state feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import control as ct

from ..problems.model import Model
from ..problems.specification import Signals, Specification, validate_timing
from ..problems.validation import validate_real_array
from ..results.linear import LearningResult
from .plants import MeasuredPlant, get_hold_period, select_plant


def select_timing(
    results: Sequence[Any], plant: MeasuredPlant, dt: Any, delay: Any
) -> tuple[float, float]:
    """Return the period of the optimum, and the delay of the plant.

    By default they are those of the first result with a delay, or else of the first.
    """
    source = next(
        (each for each in results if each.delay), results[0] if results else None
    )
    if source is not None:
        delay = source.delay if delay is None else delay
        dt = (source.dt or None) if dt is None else dt
    if plant.identified is not None:
        # An identified model has no continuous form, but it can be resampled.
        dt = validate_timing(0, dt, None)[0] or get_hold_period(results[0])
        return validate_timing(0, dt or plant.model.dt, delay)
    if source is not None and dt is source.dt and plant.model.dt not in (0, True):
        dt = None
    if dt is True and not plant.model.dt:
        raise ct.ControlArgument(
            "The result has the timebase dt=True, but sys is continuous. Pass the "
            "discrete plant, or its period as dt."
        )
    return validate_timing(plant.model.dt, dt, delay)


def create_regulator_problem(
    results: Sequence[Any], sys: Any, keywords: Mapping[str, Any]
) -> tuple[MeasuredPlant, Specification]:
    """Return the plant and the specification. The first result gives the defaults."""
    Q, R, N, dt, delay = (keywords[name] for name in ("Q", "R", "N", "dt", "delay"))
    if keywords["QN"] is not None or keywords["RN"] is not None:
        raise ct.ControlArgument(
            "QN and RN are the noise of an LQG comparison. Put a result of lqg_gpi "
            "first, or leave them out."
        )
    if not results:
        if sys is None or Q is None or R is None:
            raise ct.ControlArgument(
                "Pass the LearningResult itself: write result = lqr_gpi(...), without "
                "unpacking it. To compare other controllers alone, pass sys, Q and R."
            )
        plant = MeasuredPlant.from_states(Model.from_system(sys))
        integrator_matrix, discount, is_sampled = None, None, True
    else:
        first: LearningResult = results[0]
        plant, own = select_plant(first, sys), first.specification
        integrator_matrix, discount = own.integrator_matrix, own.cost.discount
        is_sampled, p = own.is_sampled or not own.dt, plant.signal_count
        if Q is not None and validate_real_array(Q, "Q").size == p * p:
            integrator_matrix = None
        if N is None:
            N = own.cost.N[: p if integrator_matrix is None else None]
        Q, R = own.cost.Q if Q is None else Q, own.cost.R if R is None else R
    model = plant.model
    signals = Signals(model.outputs.labels[: plant.signal_count], model.input_labels)
    specification = Specification.from_arguments(
        signals, range(len(model.input_labels)), Q, R, N, integrator_matrix, discount
    )
    dt, delay = select_timing(results, plant, dt, delay)
    return plant, replace(
        specification, dt=dt, delay=delay, is_sampled=is_sampled and bool(dt)
    )
