"""The LQG controller that does best on the models that fit a log.

LQG has no guaranteed margins (Doyle, IEEE TAC 23, 1978), but the noise that its
observer assumes is free. More sensor noise lowers the loop gain, which suits a stable
plant. More disturbance at the inputs recovers the margins of the regulator (Doyle and
Stein, IEEE TAC 24, 1979), which suits an unstable one.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from tqdm.auto import tqdm

from ..errors import LearningError
from ..identification.identified import IdentifiedModel
from ..identification.observer_noise import ObserverNoise, replace_model_noise
from ..linalg.arrays import Array
from ..problems.compensator import compute_loop_margins, extract_feedback
from ..results.lqg import Detuning
from ..verification.assessment import (
    MAX_UNSTABLE_FRACTION,
    Assessment,
    assess_controller,
    expand_inputs,
)
from .lqg_design import (
    LQGDesign,
    RegulatorDesign,
    combine_designs,
    learn_observer,
    learn_regulator,
)

# Each step doubles the standard deviation of a noise. The steps end where they make the
# sensor noise this many times its signal. By then the observer ignores what it can.
_VARIANCE_STEP, _MAX_NOISE_RATIO = 4.0, 16.0
# Each of these divides the rate of the integrators by 4.
_INTEGRATOR_FACTORS = (1.0, 1 / 16, 1 / 256, 1 / 4096)
# Detuning can save no more than the model error costs, so it starts only where that is
# this fraction of the cost. A step must save the second fraction, which is about the
# sampling error of the draws.
_NEGLIGIBLE_COST, _MIN_SAVING = 0.03, 0.005
# The distance of a Nyquist curve from −1. Below the first, 15° of phase or a third more
# gain destabilizes, which a real plant may have beyond any fit. The second is the usual
# design rule: 29° and a factor of 2.
_FRAGILE_MARGIN, _ROBUST_MARGIN = 0.25, 0.5
# A fragile design is replaced by a robust one that costs up to this many times as much.
_MAX_MARGIN_COST_RATIO = 1.25


@dataclass(frozen=True, eq=False)
class AssessedDesign:
    """A design, how far it was detuned, and how it performs on the drawn models."""

    design: LQGDesign
    detuning: Detuning
    noise: ObserverNoise
    assessment: Assessment

    @property
    def expected_cost(self) -> float:
        """The mean cost without the draws that may fail; inf if it is rejected."""
        if self.assessment.reason is not None:
            return math.inf
        costs = np.sort(self.assessment.costs)
        return float(costs[: round(len(costs) * (1 - MAX_UNSTABLE_FRACTION))].mean())

    def compute_margin(self) -> float:
        """Return the least distance from −1 at any crossover of any input."""
        margins = compute_loop_margins(
            self.design.regulator.plant.model, self.design.law
        )
        with np.errstate(divide="ignore"):
            gain_distance = np.abs(1 - 1 / margins.gain).min()
        angle = math.radians(min(margins.phase.min(), 180))
        return min(gain_distance, 2 * math.sin(angle / 2))


def search_detunings(
    model: IdentifiedModel,
    regulator: RegulatorDesign,
    noise: ObserverNoise,
    disturbance_level: Array,
    can_slow_integrators: bool,
    options: Mapping[str, Any],
) -> AssessedDesign:
    """Return the best accepted design, or else the nominal, rejected one."""
    is_shown = options["progress"]
    with tqdm(desc="Verification") if is_shown else contextlib.nullcontext() as bar:
        search = DetuningSearch(
            replace_model_noise(model, noise),
            noise,
            disturbance_level,
            {**options, "progress": False},
            (lambda: None) if bar is None else bar.update,
        )
        return search.select_design(regulator, can_slow_integrators)


@dataclass(frozen=True, eq=False)
class DetuningSearch:
    """A search over the observer's noise and the default weight of the integrators."""

    model: IdentifiedModel
    noise: ObserverNoise
    """The noise of the nominal design. Every design is judged under it."""
    disturbance_level: Array
    """The variance at each input that the nominal design is tuned for."""
    options: Mapping[str, Any]
    """Keywords of lqr_gpi."""
    report_progress: Callable[[], Any]

    def select_design(
        self, regulator: RegulatorDesign, can_slow_integrators: bool
    ) -> AssessedDesign:
        """Slow the integrators, if allowed, until an observer is accepted."""
        nominal = self._assess_design(regulator, Detuning())
        for factor in _INTEGRATOR_FACTORS[: None if can_slow_integrators else 1]:
            start = nominal
            if factor < 1:
                weight = factor * np.asarray(regulator.specification.integrator_weight)
                slower = replace(regulator.specification, integrator_weight=weight)
                start = self._assess_design(
                    learn_regulator(regulator.plant, slower, self.options),
                    Detuning(integrator_weight=factor),
                )
            best = self._select_observer(start)
            if best.assessment.reason is None:
                return best
        return nominal

    def _select_observer(self, start: AssessedDesign) -> AssessedDesign:
        """Return the design with the lowest expected cost, unless it is fragile."""
        best = start
        if (
            start.expected_cost
            >= (1 + _NEGLIGIBLE_COST) * start.assessment.nominal_cost
        ):
            for names in self._list_directions():
                lowest = start.expected_cost
                for current in self._generate_designs(start, names):
                    if current.expected_cost > (1 - _MIN_SAVING) * lowest:
                        break
                    lowest = current.expected_cost
                    best = min(best, current, key=lambda each: each.expected_cost)
        if best.assessment.reason or best.compute_margin() >= _FRAGILE_MARGIN:
            return best
        limit, robust = _MAX_MARGIN_COST_RATIO * best.expected_cost, None
        for names in self._list_directions():
            for current in self._generate_designs(best, names):
                if current.expected_cost > limit:
                    break
                if current.compute_margin() >= _ROBUST_MARGIN:
                    limit, robust = current.expected_cost, current
                    break
        return robust or best

    def _list_directions(self) -> list[list[str]]:
        """Return the noises to raise together. Raising both dilutes the innovations."""
        directions = [["sensor_noise"], ["input_disturbance"]]
        if self.noise.has_innovations:
            directions.append(["sensor_noise", "input_disturbance"])
        return directions

    def _generate_designs(
        self, start: AssessedDesign, names: list[str]
    ) -> Iterator[AssessedDesign]:
        """Yield designs with ever more of the named noises."""
        variances = self.noise.total_sensor_noise.diagonal()
        limit = np.max((_MAX_NOISE_RATIO * self.model.output_std) ** 2 / variances)
        step_count = max(math.ceil(math.log(limit, _VARIANCE_STEP)), 1)
        # An extreme noise may make the dual problem too ill-conditioned to solve.
        with contextlib.suppress(LearningError):
            for factor in (_VARIANCE_STEP**i for i in range(1, step_count + 1)):
                factors = {
                    name: factor * getattr(start.detuning, name) for name in names
                }
                detuning = replace(start.detuning, **factors)
                yield self._assess_design(start.design.regulator, detuning)

    def _assess_design(
        self, regulator: RegulatorDesign, detuning: Detuning
    ) -> AssessedDesign:
        specification, base = regulator.specification, self.noise
        noise = base.add_noise(
            (detuning.input_disturbance - 1) * np.diag(self.disturbance_level),
            (detuning.sensor_noise - 1) * base.total_sensor_noise,
        )
        covariances = noise.create_covariances(specification.dt)
        observer = learn_observer(regulator.plant, covariances, self.options)
        design = combine_designs(regulator, observer, covariances)
        feedback, R = expand_inputs(
            extract_feedback(design.law),
            specification.R,
            specification.control_indices,
            len(self.model.input_std),
        )
        assessment = assess_controller(
            self.model,
            feedback,
            specification.Q,
            R,
            delay=specification.delay,
            input_disturbance=base.input_disturbance,
        )
        self.report_progress()
        return AssessedDesign(design, detuning, noise, assessment)
