"""From an LQG design to its result, with the margins and the predicted cost."""

import math
from dataclasses import replace

import control as ct
import numpy as np
from scipy.special import ndtri

from ..identification.identified import IdentifiedModel
from ..identification.observer_noise import LogNoise, ObserverNoise
from ..linalg.arrays import Array, set_read_only
from ..problems.model import Model
from ..problems.stationary_cost import compute_stationary_cost
from ..results.lqg import LQGResult
from .lqg_design import LQGDesign
from .lqg_detuning import AssessedDesign
from .lqg_plants import create_identified_plant

# The range of the predicted cost leaves out this probability on each side.
_TAIL_PROBABILITY = 0.025


def create_given_result(
    design: LQGDesign, model: Model, QN: Array, RN: Array, point: ct.OperatingPoint
) -> LQGResult:
    """Return the result for a plant that is taken as exact."""
    regulator, compensator = design.regulator, design.compensator
    plant, specification, run = regulator.plant, regulator.specification, regulator.run
    n, P = len(plant.model.A), run.P.copy()
    P[:n, :n] += plant.value_offset
    assert run.E is not None
    cost = compute_stationary_cost(plant, specification, design.law, design.noise)[0]
    return LQGResult(
        K=run.K,
        P=set_read_only(P),
        E=run.E,
        L=set_read_only(compensator.L),
        innovation_gain=set_read_only(compensator.innovation_gain),
        feedforward=set_read_only(compensator.feedforward),
        regulator=run,
        observer=design.observer,
        reason=None,
        message="The regulator and the observer converged.",
        specification=specification,
        model=model,
        design_plant=plant,
        noise=design.noise,
        QN=set_read_only(QN),
        RN=set_read_only(RN),
        operating_point=point,
        predicted_cost=cost,
        cost_range=(cost, cost),
    )


def create_identified_result(
    selected: AssessedDesign,
    model: IdentifiedModel,
    logged: LogNoise,
    floor: Array,
) -> LQGResult:
    """Return the result for a log, failed if its assessment is.

    `floor` is the variance that was added at each input by default.
    """
    design, assessment, noise = selected.design, selected.assessment, selected.noise
    specification = design.regulator.specification
    undelayed = create_identified_plant(model, replace(specification, delay=0.0)).model
    QN, RN = noise.input_disturbance, noise.sensor_noise
    result = create_given_result(design, undelayed, QN, RN, model.operating_point)

    cost, cost_range = _predict_cost(selected, logged, model.duration)

    message = assessment.message
    if assessment.reason is not None:
        message = (
            "The data support no controller for these weights: the nominal one is "
            f"unstable on {assessment.unstable_fraction:.0%} of the models that fit "
            "the data, and neither it nor a detuned one is stable and useful on enough "
            f"of them. {model.diagnostics.cure} A larger R may help too."
        )
    notes = [
        f"The log shows no disturbance at '{label}', so a white one of standard "
        f"deviation {math.sqrt(variance):.3g} is assumed. QN replaces it."
        for label, variance in zip(model.input_labels, floor, strict=True)
        if variance and label in specification.input_labels
    ]
    return replace(
        result,
        reason=assessment.reason,
        message=message,
        predicted_cost=cost,
        cost_range=cost_range,
        identified_model=model,
        observer_noise=noise,
        detuning=selected.detuning,
        is_certified=assessment.is_certified,
        notes=notes,
    )


def _predict_cost(
    selected: AssessedDesign, logged: LogNoise, duration: float
) -> tuple[float, tuple[float, float]]:
    """Return the cost under the noise of the log, and its range.

    The cost is uncertain through the dynamics, and through the noise, which a log
    determines no worse than it would measure the cost itself. The two errors add as
    logarithms. The upper end includes any disturbance too weak for the log to show.
    """
    design, assessment = selected.design, selected.assessment
    plant, specification = design.regulator.plant, design.regulator.specification

    def compute_cost(noise: ObserverNoise) -> tuple[float, float]:
        covariances = noise.create_covariances(specification.dt)
        return compute_stationary_cost(plant, specification, design.law, covariances)

    cost, variance = compute_cost(logged.estimate)
    if not (math.isfinite(assessment.nominal_cost) and 0 < cost < math.inf):
        return cost, (cost, cost)
    hidden = np.diag(logged.allowed * (logged.floor > 0))
    ends = np.array([cost, compute_cost(logged.estimate.add_noise(hidden, 0))[0]])
    tails = [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY]
    drawn = np.quantile(assessment.costs, tails, method="nearest")
    noise_error = math.sqrt(variance * specification.dt / duration) / cost
    errors = np.hypot(
        np.log(drawn / assessment.nominal_cost), ndtri(tails[1]) * noise_error
    )
    lower, upper = (ends * np.exp([-1, 1] * errors)).tolist()
    return cost, (lower, upper)
