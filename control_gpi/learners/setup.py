"""The one choice of evaluator for each kind of plant.

| plant                      | windows                                            |
| -------------------------- | -------------------------------------------------- |
| model                      | closed forms in its A                              |
| logs, nonlinear system     | closed forms in the identified or linearized A     |
| Plant                      | runs from unit states                              |
| Plant with dt              | runs with a held input                             |
| Plant with integral action | closed forms in the A that held-input runs imply   |
| with an Experiment         | one trajectory                                     |
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import control as ct

from ..evaluators.black_box import BlackBoxEvaluator, ResetEvaluator
from ..evaluators.experiment import Experiment, TrajectoryEvaluator
from ..evaluators.held_input import HeldInputExperiment
from ..evaluators.linearization import FiniteDifferenceLinearizer
from ..evaluators.model_based import DiscreteModelEvaluator, ModelBasedEvaluator
from ..evaluators.plant import ActuatedPlant, LinearPlant
from ..linalg.arrays import Array
from ..problems import validation
from ..problems.arguments import validate_operating_point
from ..problems.design import Design, create_checked_design, create_digital_design
from ..problems.diagnosis import check_sample_period
from ..problems.labels import validate_control_indices
from ..problems.model import Model
from ..problems.problem import Problem
from ..problems.specification import Specification
from ..solver.diagnostics import check_window_error
from ..solver.window import Evaluator
from . import logs
from .logs import PlantModel
from .plants import describe_plant, infer_sizes, is_black_box


@dataclass(frozen=True, eq=False)
class LearningSetup:
    """An evaluator and its problem, with what the result says about the plant."""

    specification: Specification
    evaluator: Evaluator
    problem: Problem
    operating_point: ct.OperatingPoint
    model: Model | None = None
    """The plant without integrators; None for a Plant that is yet to be measured."""
    value_offset: Array | float = 0.0
    identified: Any = None
    """For logs, the fit that the model comes from."""

    @classmethod
    def from_design(
        cls,
        design: Design,
        model: Model,
        specification: Specification,
        operating_point: ct.OperatingPoint,
        data_duration: float | None = None,
        identified: Any = None,
    ) -> LearningSetup:
        """Compute the windows in closed form from the design's A."""
        A, problem, offset = design.A, design.problem, design.value_offset
        evaluator = (
            DiscreteModelEvaluator(A, problem.B, specification.dt, data_duration)
            if problem.is_discrete
            else ModelBasedEvaluator(A, problem.B, data_duration)
        )
        return cls(
            specification,
            evaluator,
            problem,
            operating_point,
            model,
            offset,
            identified,
        )


def create_specification(
    plant: Any,
    Q: Any,
    R: Any,
    N: Any,
    integral_action: Any,
    discount: Any,
    dt: Any,
    delay: Any,
    control_indices: Any,
) -> Specification:
    """Validate the design keywords against any kind of plant."""
    if not is_black_box(plant):
        signals = describe_plant(plant)
    elif dt or getattr(plant, "B", None) is not None:
        signals = describe_plant(plant, infer_sizes(Q, R, integral_action))
    else:
        raise ct.ControlArgument(
            "A Plant needs its input matrix B for continuous feedback. Give it one, or "
            "pass dt for a digital controller, which needs none."
        )
    indices = validate_control_indices(control_indices, signals.input_labels)
    specification = Specification.from_arguments(
        signals, indices, Q, R, N, integral_action, discount, dt, delay
    )
    timed = {
        "integral_action": integral_action is not None,
        "discount": discount,
        "dt": dt,
    }
    for keyword in filter(timed.get, timed):
        logs.check_time_unit(plant, keyword)
    return specification


def create_learning_setup(
    plant: Any,
    specification: Specification,
    operating_point: Any = None,
    params: Any = None,
    experiment: Experiment | None = None,
    rtol: float | None = None,
) -> LearningSetup:
    """Choose the evaluator that suits the plant."""
    if experiment is not None:
        _check_experiment(plant, specification, experiment)
    if is_black_box(plant):
        if operating_point is not None or params is not None:
            raise ct.ControlArgument(
                "A Plant works in deviations from its own operating point, with its "
                "own parameters. Leave operating_point and params out."
            )
        return _create_black_box_setup(plant, specification, experiment, rtol)
    linear = _create_linear_model(plant, specification, operating_point, params)
    design = create_checked_design(linear.model, specification)
    setup = LearningSetup.from_design(
        design,
        linear.model,
        specification,
        linear.operating_point,
        linear.duration,
        linear.identified,
    )
    if experiment is None:
        return setup
    B, max_length = design.problem.B, design.problem.cost_time_scale
    evaluator = TrajectoryEvaluator(LinearPlant(design.A, B), B, max_length, experiment)
    return replace(setup, evaluator=evaluator)


def create_model_setup(plant: Any, *arguments: Any) -> tuple[Model, Specification]:
    """Return the linear model of a plant and the design, for analyses that read A.

    The arguments are those of create_specification, then operating_point and params.
    """
    if is_black_box(plant):
        raise ct.ControlArgument(
            "A Plant has no model to solve. Learn from it, and pass result.system."
        )
    specification = create_specification(plant, *arguments[:-2])
    return _create_linear_model(
        plant, specification, *arguments[-2:]
    ).model, specification


def _create_linear_model(
    plant: Any, specification: Specification, operating_point: Any, params: Any
) -> PlantModel:
    is_nonlinear = isinstance(plant, ct.NonlinearIOSystem)
    if params is not None and not (isinstance(params, Mapping) and is_nonlinear):
        raise ct.ControlArgument("params must be a dict, for a NonlinearIOSystem.")
    signals = describe_plant(plant)
    sizes = len(signals.state_labels), len(signals.input_labels)
    point = validate_operating_point(operating_point, *sizes)
    indices = specification.control_indices
    if isinstance(plant, Model):
        linear = PlantModel(plant, point, 0.0, None)
    elif is_nonlinear:
        model = FiniteDifferenceLinearizer(plant, point, params).create_model(indices)
        linear = PlantModel(model, point, 0.0, None)
    else:
        linear = logs.create_log_model(
            plant, None if operating_point is None else point
        )
    model = linear.model.select_inputs(indices)
    return linear if model is linear.model else replace(linear, model=model)


def _create_black_box_setup(
    plant: Any,
    specification: Specification,
    experiment: Experiment | None,
    rtol: float | None,
) -> LearningSetup:
    states, indices = specification.state_labels, specification.control_indices
    input_count = len(describe_plant(plant, (len(states), len(indices))).input_labels)
    point = validate_operating_point(None, len(states), input_count)
    actuated = plant
    if list(indices) != list(range(input_count)):
        actuated = ActuatedPlant(plant, indices, input_count)
    if not specification.dt and specification.integrator_matrix is None:
        B = validation.validate_matrix(plant.B, "The plant's B", None, None)[:, indices]
        problem = Problem(B, specification.cost)
        evaluator = (
            TrajectoryEvaluator(actuated, B, problem.cost_time_scale, experiment)
            if experiment
            else ResetEvaluator(actuated, B, problem.cost_time_scale)
        )
        return LearningSetup(specification, evaluator, problem, point)
    # A black box cannot feed back integrators or a delay line that it does not have.
    runs = HeldInputExperiment(actuated, specification)
    model = runs.create_model(states, specification.input_labels)
    if specification.dt:
        check_sample_period(model.A, model.B, specification.dt)
        design = create_digital_design(runs.measure_window, specification)
    else:
        design = create_checked_design(model, specification)
    check_window_error(runs.error, rtol or BlackBoxEvaluator.default_rtol)
    return LearningSetup.from_design(
        design, model, specification, point, runs.plant_time
    )


def _check_experiment(
    plant: Any, specification: Specification, experiment: Any
) -> None:
    if not isinstance(experiment, Experiment):
        raise ct.ControlArgument("experiment must be a control_gpi.Experiment.")
    is_plain_plant = is_black_box(plant) and specification.integrator_matrix is None
    if specification.dt or not (isinstance(plant, Model) or is_plain_plant):
        raise ct.ControlArgument(
            "An Experiment needs continuous feedback, and a StateSpace or a Plant "
            "without integral action. Leave experiment out."
        )
