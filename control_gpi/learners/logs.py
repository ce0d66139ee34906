"""From logs to the model in their measured signals, for state feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct

from ..data.trajectory import Trajectory
from ..identification.identified import IdentifiedModel
from ..identification.identify import identify_model
from ..problems.model import Model
from ..problems.specification import Signals


@dataclass(frozen=True, eq=False)
class PlantModel:
    """A linear model of a plant, and the data that it rests on, if any."""

    model: Model
    """For logs, continuous dynamics in the measured signals, with all the inputs."""
    operating_point: ct.OperatingPoint
    duration: float
    identified: IdentifiedModel | None
    """The fit, for the acceptance checks."""


def is_logged(plant: Any) -> bool:
    """Tell whether the plant is given by logs, or by their identified model."""
    return bool(_get_sources(plant))


def get_log_signals(plant: Any) -> Signals:
    """Return the names of the signals, with no fit."""
    source = _get_sources(plant)[0]
    return Signals(source.output_labels, source.input_labels)


def check_time_unit(plant: Any, keyword: str) -> None:
    """Raise if the unit of a log's times, on which `keyword` depends, is unknown."""
    if any(source.has_ambiguous_time_unit for source in _get_sources(plant)):
        raise ValueError(
            "The log's times are numbers above 1e11, such as epoch milliseconds, and "
            f"with {keyword} the gain depends on their unit. Read the log with "
            'time_unit="ms", "us" or "ns".'
        )


def create_log_model(
    plant: Any, operating_point: ct.OperatingPoint | None
) -> PlantModel:
    """Identify the logs, about the user's operating point if there is one."""
    if not isinstance(plant, IdentifiedModel):
        plant = identify_model(plant, operating_point=operating_point)
    elif operating_point is not None:
        plant = plant.replace_operating_point(operating_point)
    model = plant.create_state_model()
    return PlantModel(model, plant.operating_point, plant.duration, plant)


def _get_sources(plant: Any) -> Sequence[Trajectory | IdentifiedModel]:
    if isinstance(plant, IdentifiedModel):
        return [plant]
    logs = plant if isinstance(plant, list | tuple) else [plant]
    return logs if all(isinstance(log, Trajectory) for log in logs) else []
