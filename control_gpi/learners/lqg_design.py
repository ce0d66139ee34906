"""The two runs of the solver that make an LQG controller."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import FailureReason, LearningError
from ..problems.compensator import Compensator
from ..problems.controller import LinearController
from ..problems.output_feedback import (
    DesignPlant,
    NoiseCovariances,
    create_observer_problem,
    create_regulator_problem,
)
from ..problems.output_specification import OutputSpecification
from ..problems.tracking import (
    SteadyState,
    compute_steady_state,
    select_integrator_weight,
)
from ..results.linear import LearningResult
from .lqr import lqr_gpi

# The dual problem exchanges the two ways in which an LQR problem has no solution.
_OBSERVER_FAILURES = {
    FailureReason.NOT_STABILIZABLE: (
        FailureReason.NOT_DETECTABLE,
        "No observer exists: a mode that is not stable shows in none of the outputs. "
        "Add a sensor, or remove that mode from the model.",
    ),
    FailureReason.NOT_DETECTABLE: (
        FailureReason.NOT_STABILIZABLE,
        "No stable observer is optimal: the noise QN does not excite an undamped mode. "
        "Give QN a positive entry for an input that reaches it.",
    ),
}


@dataclass(frozen=True, eq=False)
class RegulatorDesign:
    """A converged regulator. Its specification has the weight of the integrators."""

    plant: DesignPlant
    specification: OutputSpecification
    steady_state: SteadyState
    run: LearningResult


@dataclass(frozen=True, eq=False)
class LQGDesign:
    """A regulator with an observer, and the noise that the observer assumes."""

    regulator: RegulatorDesign
    observer: LearningResult
    noise: NoiseCovariances
    compensator: Compensator
    law: LinearController


def learn_regulator(
    plant: DesignPlant, specification: OutputSpecification, options: Mapping[str, Any]
) -> RegulatorDesign:
    """Learn K. `options` are keywords of lqr_gpi."""

    def run_solver(problem: tuple) -> LearningResult:
        model, cost = problem
        return lqr_gpi(model, cost.Q, cost.R, cost.N, **options)

    if specification.integrator_weight is None:
        proportional = run_solver((plant.model, plant.cost))
        steady = compute_steady_state(plant, specification)
        weight = select_integrator_weight(plant, specification, steady, proportional.K)
        specification = replace(specification, integrator_weight=weight)
    else:
        steady = compute_steady_state(plant, specification)
    run = run_solver(create_regulator_problem(plant, specification))
    return RegulatorDesign(plant, specification, steady, run)


def learn_observer(
    plant: DesignPlant, noise: NoiseCovariances, options: Mapping[str, Any]
) -> LearningResult:
    """Learn the gain L' and the error covariance, as K and P of the dual problem."""
    model, cost = create_observer_problem(plant, noise)
    try:
        return lqr_gpi(model, cost.Q, cost.R, cost.N, **options)
    except LearningError as error:
        assert error.reason is not None
        reason, cause = _OBSERVER_FAILURES.get(
            error.reason, (error.reason, "The observer was not found.")
        )
        message = f"{cause} The solver reports, for the dual problem: {error}"
        raise type(error)(message, error.result, reason=reason) from None


def combine_designs(
    regulator: RegulatorDesign, observer: LearningResult, noise: NoiseCovariances
) -> LQGDesign:
    """Return the controller that a regulator and an observer make."""
    plant, specification = regulator.plant, regulator.specification
    compensator = Compensator.from_solutions(
        plant,
        specification,
        regulator.steady_state,
        noise,
        (regulator.run.K, regulator.run.P),
        (observer.K, observer.P),
    )
    law = compensator.create_control_law(plant, specification)
    return LQGDesign(regulator, observer, noise, compensator, law)
