"""The stationary cost of any linear controller, against the analytic LQG controller."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import control as ct
import numpy as np

from ..identification.observer_noise import analyze_log_noise
from ..learners.lqg_plants import create_identified_plant, validate_covariance
from ..linalg.arrays import TINY, Array, is_positive_definite
from ..linalg.margins import Margins
from ..problems import output_feedback
from ..problems.compensator import Compensator
from ..problems.controller import LinearController
from ..problems.cost import Cost
from ..problems.design import create_design
from ..problems.labels import create_default_labels
from ..problems.model import Model
from ..problems.output_feedback import DesignPlant, NoiseCovariances
from ..problems.output_specification import OutputSpecification
from ..problems.specification import Specification
from ..problems.stationary_cost import compute_stationary_cost
from ..problems.tracking import compute_steady_state
from ..reference.solutions import Solution, solve_optimum
from ..results.lqg import Detuning, LQGResult
from .comparison_problem import select_timing
from .controllers import Controller, DynamicController, select_feedback
from .margins import compute_feedback_margins
from .plants import select_plant
from .regulator_cost import Score, compute_gain_error
from .responses import ClosedLoop, Equilibria, close_feedback_loop
from .sampling import sample_plant


class LQGCriterion:
    """The stationary mean of y'Qy + u'Ru at the samples, under white noise."""

    def __init__(
        self, results: Sequence[Any], sys: Any, keywords: Mapping[str, Any]
    ) -> None:
        """The first result gives the defaults of the `keywords` of `compare`."""
        first: LQGResult = results[0]
        self.plant = select_plant(first, sys)
        dt, delay = select_timing(
            results, self.plant, keywords["dt"], keywords["delay"]
        )
        output = replace(_select_weights(first, keywords), dt=dt, delay=delay)
        self._output_specification = output
        self._identified = first.identified_model if sys is None else None
        self._log_noise = first.observer_noise
        self._QN, self._RN, noise_source = _select_noise(first, sys, keywords)
        self.description = f"the stationary mean of y'Qy + u'Ru, under {noise_source}"
        if len(output.integrator_matrix):
            self.description += ". The optimum has the same integral action"
        cost = Cost(output.Q, output.R, np.zeros((len(output.Q), len(output.R))))
        labels = output.output_labels, output.input_labels, range(len(output.R))
        self.specification = Specification(cost, *labels, None, dt, delay, bool(dt))

        # This raises if the plant cannot run with that timing.
        sample_plant(self.plant, dt, delay)
        design, noise = self._create_design(dt)
        if first.dt and dt:
            # The integrators' weight is in the first result's units, whatever sys is.
            step = first.design_plant.integrator_step * dt / first.dt
            design = replace(design, integrator_step=step)
        regulator = _solve_problem(
            *output_feedback.create_regulator_problem(design, output)
        )
        observer = _solve_problem(
            *output_feedback.create_observer_problem(design, noise)
        )
        steady = compute_steady_state(design, output)
        compensator = Compensator.from_solutions(
            design, output, steady, noise, regulator[:2], observer[:2]
        )
        law = compensator.create_control_law(design, output)
        self._C, self.observer_gain = design.model.outputs.C, compensator.L
        n, P = len(design.model.A), regulator.P.copy()
        P[:n, :n] += design.value_offset
        self.solution = regulator._replace(P=P)
        self.poles = np.append(regulator.E, observer.E)
        self.optimal_cost = compute_stationary_cost(design, output, law, noise)[0]
        columns = [len(output.Q)] * len(output.R)
        B, D = (np.insert(X, columns, 0.0, axis=1) for X in (law.B, law.D))
        self._optimal_law = replace(law, B=B, D=D)

    def create_optimal_loop(self, targets: Equilibria) -> ClosedLoop:
        """Return the closed loop of the analytic controller."""
        law, delay = self._optimal_law, self.specification.delay
        return close_feedback_loop(self.plant, law, delay, targets)

    def compute_optimal_margins(self, hold_period: float) -> Margins:
        """Return the margins of the analytic controller, which has its own period."""
        feedback = select_feedback(self._optimal_law)
        return compute_feedback_margins(self.plant, feedback, self.specification.delay)

    def score_controller(self, controller: Controller, law: LinearController) -> Score:
        """Score a controller, whose `law` is at the period at which it runs."""
        if not law.dt and select_feedback(law).D.any():
            cause = (
                "its feedthrough passes white sensor noise to the input, at an "
                "infinite cost. Pass dt to compare the controllers as digital ones"
            )
            return Score(math.inf, math.inf, infinite_cost_cause=cause)
        design, noise = self._create_design(law.dt)
        output, p = self._output_specification, self.plant.signal_count
        B, D = (np.delete(X, np.s_[p:-p], axis=1) for X in (law.B, law.D))
        cost = compute_stationary_cost(design, output, replace(law, B=B, D=D), noise)[0]
        excess = cost / (self.optimal_cost + TINY) - 1
        source = (
            controller.source if isinstance(controller, DynamicController) else None
        )
        if source is None or not self._has_same_states(source):
            return Score(cost, excess)
        errors = map(
            compute_gain_error,
            (source.K, source.L),
            (self.solution.K, self.observer_gain),
            strict=True,
        )
        return Score(cost, excess, max(errors))

    def _has_same_states(self, result: LQGResult) -> bool:
        timing = self.specification.dt, self.specification.delay
        return (
            (result.dt, result.delay) == timing
            and result.K.shape == self.solution.K.shape
            and np.array_equal(result.design_plant.model.outputs.C, self._C)
        )

    def _create_design(self, dt: float) -> tuple[DesignPlant, NoiseCovariances]:
        """Return the plant and its noise at the period of a controller."""
        output, model = replace(self._output_specification, dt=dt), self.plant.model
        if self._identified is not None and self._log_noise is not None:
            assumed = replace(
                self._log_noise, input_disturbance=self._QN, sensor_noise=self._RN
            )
            design = create_identified_plant(self._identified, output)
            return design, assumed.create_covariances(dt)
        # QN has the actuators first, and then the other inputs.
        other = model.disturbances
        B = model.B if other is None else np.hstack([model.B, other.B])
        QN = self._QN[: len(B.T), : len(B.T)]
        noise = output_feedback.create_input_noise(
            replace(model, B=B), QN, self._RN, dt
        )
        return output_feedback.create_design_plant(model, output), noise


def _solve_problem(model: Model, cost: Cost) -> Solution:
    labels = model.state_labels, model.input_labels, range(len(cost.R))
    specification = Specification(cost, *labels, dt=model.dt)
    return solve_optimum(create_design(model, specification), model.state_labels)


def _select_weights(
    first: LQGResult, keywords: Mapping[str, Any]
) -> OutputSpecification:
    """Return the first result's specification, with the weights that the user gave."""
    if keywords["N"] is not None:
        raise ct.ControlArgument(
            "The cost of an LQG controller has no N. Leave it out."
        )
    own, S = first.specification, first.specification.integrator_matrix
    Q = first.Q if keywords["Q"] is None else keywords["Q"]
    R = first.R if keywords["R"] is None else keywords["R"]
    has_integrators = len(S) and np.shape(Q) == first.Q.shape
    stated = OutputSpecification.from_arguments(
        own.output_labels, own.input_labels, Q, R, S if has_integrators else None, None
    )
    return replace(stated, control_indices=own.control_indices)


def _select_noise(
    first: LQGResult, sys: Any, keywords: Mapping[str, Any]
) -> tuple[Array, Array, str]:
    """Return QN, RN and where they come from."""
    QN, RN, source = first.QN, first.RN, "the noise that the first result assumes"
    identified, indices = (
        first.identified_model,
        list(first.specification.control_indices),
    )
    if identified is not None and sys is not None:
        # The innovations of the log's model mean nothing for another plant.
        analysis = analyze_log_noise(identified, indices)
        QN = analysis.white.input_disturbance + np.diag(analysis.floor)
        RN = analysis.white.sensor_noise
        if not sys.dt:
            QN, RN = QN * identified.period, RN * identified.period
        source = "white noise that is estimated from the log, for lack of QN and RN"
    elif first.detuning != Detuning():
        source += " after its detuning"
    others = [j for j in range(len(QN)) if j not in indices]
    if keywords["QN"] is not None:
        labels = create_default_labels("u", len(QN)) if others else first.input_labels
        QN = validate_covariance(keywords["QN"], "QN", labels, "input")
    if keywords["RN"] is not None:
        RN = validate_covariance(keywords["RN"], "RN", first.output_labels, "output")
        if not is_positive_definite(RN):
            raise ValueError(
                "RN must be positive definite. Give every output some noise."
            )
    if identified is None or sys is not None:
        QN = QN[np.ix_(indices + others, indices + others)]
    if keywords["QN"] is not None and keywords["RN"] is not None:
        source = "QN and RN" + " and any other noise of the log" * (
            sys is None and bool(identified)
        )
    return QN, RN, source
