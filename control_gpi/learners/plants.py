"""The kinds of plant that a learner accepts, and their signals."""

from typing import Any

import control as ct
import numpy as np

from ..problems import validation
from ..problems.labels import create_default_labels
from ..problems.model import Model
from ..problems.specification import Signals
from . import logs


def is_black_box(plant: Any) -> bool:
    """Tell whether the object can be run as a Plant."""
    return callable(getattr(plant, "simulate", None))


def infer_sizes(Q: Any, R: Any, integral_action: Any) -> tuple[int | None, int]:
    """Return the numbers of states and inputs that the weights imply."""
    shape = np.shape(Q if integral_action is None else integral_action)
    return shape[-1] if shape else None, len(np.atleast_2d(R))


def describe_plant(plant: Any, sizes: tuple[int | None, int] = (None, 1)) -> Signals:
    """Return the signals of any kind of plant, or raise if it is none.

    `sizes` are the numbers of states and inputs of a Plant with no B and no labels.
    """
    if isinstance(plant, Model):
        return Signals(plant.state_labels, plant.input_labels, plant.dt)
    if isinstance(plant, ct.NonlinearIOSystem):
        if not plant.nstates or not plant.ninputs:
            raise ct.ControlArgument(
                "The nonlinear system must declare states and inputs."
            )
        return Signals(plant.state_labels, plant.input_labels, plant.dt or 0)
    if logs.is_logged(plant):
        return logs.get_log_signals(plant)
    if is_black_box(plant):
        return _describe_black_box(plant, *sizes)
    first = plant[0] if isinstance(plant, list | tuple) else plant
    if isinstance(first, ct.TimeResponseData):
        raise ct.ControlArgument(
            "A bare response does not say which signals reached the plant: in a closed "
            "loop its inputs are only the probe. Name the plant's inputs with "
            "Trajectory.from_response(response, inputs=[...])."
        )
    raise ct.ControlArgument(
        f"Cannot learn from a {type(plant).__name__}. Pass a StateSpace, the matrices "
        "A and B, a NonlinearIOSystem, a Plant with B and simulate(), a Trajectory, or "
        "a list of them. For a table, use Trajectory.from_table."
    )


def _describe_black_box(plant: Any, n: int | None, m: int) -> Signals:
    states, inputs = (
        getattr(plant, f"{kind}_labels", None) for kind in ("state", "input")
    )
    if getattr(plant, "B", None) is not None:
        n, m = validation.validate_matrix(plant.B, "The plant's B", None, None).shape
    else:
        n, m = (
            n if states is None else len(states),
            m if inputs is None else len(inputs),
        )
    if n is None:
        raise ct.ControlArgument(
            "The number of states of a Plant without B is unknown. Pass Q as a matrix, "
            "or give the Plant state_labels."
        )
    states = create_default_labels("x", n) if states is None else list(map(str, states))
    inputs = create_default_labels("u", m) if inputs is None else list(map(str, inputs))
    if (len(states), len(inputs)) != (n, m):
        raise ct.ControlDimension("The plant needs one label for each state and input.")
    return Signals(states, inputs)
