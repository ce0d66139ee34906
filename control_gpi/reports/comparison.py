"""Learned gains and other controllers beside the analytic optimum."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import control as ct
import numpy as np

from ..linalg.arrays import Array, set_read_only
from ..linalg.margins import Margins
from ..linalg.threads import limit_blas_threads
from ..problems.specification import Specification
from ..reference.solutions import Solution
from ..results.linear import LearningResult
from ..results.lqg import LQGResult
from .comparison_problem import create_regulator_problem
from .comparison_record import Comparison
from .controllers import Controller, create_controller, select_feedback
from .lqg_cost import LQGCriterion
from .margins import compute_feedback_margins
from .plants import MeasuredPlant, get_hold_period
from .regulator_cost import RegulatorCriterion, Score
from .responses import (
    ClosedLoop,
    Equilibria,
    LoopSet,
    close_feedback_loop,
    compute_equilibria,
)

# A controller this close to the optimum has its margins, to the digits that they have.
_MAX_OPTIMAL_GAIN_ERROR = 1e-10


@dataclass(frozen=True, eq=False)
class _Evaluation:
    """One row of a comparison."""

    score: Score
    margins: Margins
    period: float
    loop: ClosedLoop
    poles: Array


@limit_blas_threads()
def compare(
    result: Any,
    *args: Any,
    sys: Any = None,
    Q: Any = None,
    R: Any = None,
    N: Any = None,
    dt: float | None = None,
    delay: float | None = None,
    QN: Any = None,
    RN: Any = None,
) -> Comparison:
    """Compare controllers with the analytic optimum, on one plant and one cost.

    Parameters
    ----------
    result : controller, or a list or dict of them
        The keys of a dict are labels. Each is one of:

        - a result of a learner, converged or not, with any weights and period;
        - a gain K, for u = −Kx;
        - a `control.StateSpace` or `control.TransferFunction` C, in negative feedback:
          u = C(r − y), as in ``control.feedback(plant * C)``. Its inputs and outputs
          connect to the plant's signals by name, or else by position. One that has
          set-point inputs (`xd[i]`, `ud[i]`, `yd[i]`), as from ``result.controller()``,
          reads y itself, with no change of sign.
    *args
        More controllers, and last `sys`. A system in that position is the plant.
    sys : control.StateSpace, optional
        The true plant, without the `delay`. By default it is the one that the first
        learner was given, or else the model of its data. If it has other states than
        the first result, its outputs are the measured signals.
    Q, R, N : array_like, optional
        The cost; by default the first result's, with its discount and its integrators.
        A Q with a row for each measured signal alone leaves the integrators out.
    dt : float, optional
        The period of the optimum, and of every controller that has none of its own.
        Gains are held, and continuous systems are discretized by Tustin's method. The
        default is the first result's.
    delay : float, optional
        The delay at the plant's inputs, for all the controllers. The default is that of
        the first result with a delay, which then sets the default of `dt` too.
    QN, RN : array_like, optional
        If the first result is from `lqg_gpi`, the optimum is the analytic LQG
        controller, and these are the noise at the plant's inputs and outputs, as there.
        By default they are the result's own; for a log and a `sys`, estimates.

    Returns
    -------
    Comparison
        Gain errors, costs, poles and margins, as a table with a plot.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> sys = ct.ss(0, 1, 1, 0)
    >>> early = gpi.lqr_vi(sys, 1, 1, T=0.5, P0=0, iterations=1)
    >>> pi_controller = ct.tf([2, 1], [1, 0])
    >>> comparison = gpi.compare([early, gpi.lqr_pi(sys, 1, 1), pi_controller], sys)
    >>> comparison.excess_cost.round(6)
    array([0.25, 0.  , 0.5 ])
    """
    if args and sys is None and isinstance(args[-1], ct.InputOutputSystem | None):
        args, sys = args[:-1], args[-1]
    labels, values = _label_controllers(result, args)
    results = [each for each in values if isinstance(each, LearningResult | LQGResult)]
    keywords = {"Q": Q, "R": R, "N": N, "QN": QN, "RN": RN, "dt": dt, "delay": delay}
    criterion = (
        LQGCriterion(results, sys, keywords)
        if results and isinstance(results[0], LQGResult)
        else RegulatorCriterion(*create_regulator_problem(results, sys, keywords))
    )
    plant, specification = criterion.plant, criterion.specification
    gain_layout = specification
    if results and isinstance(results[0], LearningResult):
        # A plain gain has the first result's integrators, even if Q leaves them out.
        own = results[0].specification
        gain_layout = replace(
            specification, cost=own.cost, integrator_matrix=own.integrator_matrix
        )
    controllers = [
        create_controller(value, label, plant, gain_layout)
        for value, label in zip(values, labels, strict=True)
    ]
    # The cost of a continuous design stays continuous, but a log tells its real period.
    hold_period = specification.dt
    if results and dt is None and not hold_period:
        hold_period = get_hold_period(results[0])
    targets = compute_equilibria(plant)
    rows = [
        _evaluate_controller(x, criterion, hold_period, targets) for x in controllers
    ]
    optimal_loop = criterion.create_optimal_loop(targets)
    optimal_margins = next(
        (row.margins for row in rows if row.score.gain_error < _MAX_OPTIMAL_GAIN_ERROR),
        None,
    ) or criterion.compute_optimal_margins(hold_period)
    poles = [row.poles for row in rows]
    notes = _describe_basis(plant, specification, criterion.description, hold_period)
    return Comparison(
        labels=labels,
        stable=_stack_rows([row.margins.is_stable for row in rows]),
        period=_stack_rows([float(row.period) for row in rows]),
        gain_error=_stack_rows([row.score.gain_error for row in rows]),
        cost=_stack_rows([row.score.cost for row in rows]),
        excess_cost=_stack_rows([row.score.excess_cost for row in rows]),
        poles=_stack_rows(poles) if len(set(map(len, poles))) == 1 else poles,
        gain_margin=_stack_rows([row.margins.gain for row in rows]),
        phase_margin=_stack_rows([row.margins.phase for row in rows]),
        delay_margin=_stack_rows([row.margins.delay for row in rows]),
        reference=criterion.solution,
        reference_observer_gain=criterion.observer_gain,
        reference_cost=criterion.optimal_cost,
        reference_margins=optimal_margins,
        estimated=plant.model.is_estimated,
        notes=notes + _describe_results(labels, values, rows, sys),
        loops=LoopSet.from_plant(
            plant,
            targets,
            [*(row.loop for row in rows), optimal_loop],
            _sort_poles(criterion.poles, optimal_loop.dt),
            float(hold_period),
        ),
    )


def _label_controllers(
    given: Any, others: Sequence[Any]
) -> tuple[list[str], list[Any]]:
    named = given if isinstance(given, Mapping) else {}
    is_list = isinstance(given, list | tuple) and not isinstance(given, Solution)
    values = [*(named.values() if given is named else given if is_list else [given])]
    values = [x.K if isinstance(x, Solution) else x for x in (*values, *others)]
    if not values:
        raise ct.ControlArgument("Pass at least one result or controller to compare.")
    labels = [*map(str, named), *map(_get_default_label, values[len(named) :])]
    return [
        f"{name} ({i + 1})" if labels.count(name) > 1 else name
        for i, name in enumerate(labels)
    ], values


def _get_default_label(value: Any) -> str:
    if isinstance(value, ct.InputOutputSystem):
        return "controller" if value.name.startswith("sys[") else value.name
    if isinstance(value, LQGResult):
        return "LQG"
    return value.method if isinstance(value, LearningResult) else "gain"


def _evaluate_controller(
    controller: Controller,
    criterion: RegulatorCriterion | LQGCriterion,
    hold_period: float,
    targets: Equilibria,
) -> _Evaluation:
    plant, specification = criterion.plant, criterion.specification
    law, delay = controller.create_law(plant, specification.dt), specification.delay
    applied = select_feedback(controller.create_law(plant, hold_period))
    margins = compute_feedback_margins(plant, applied, delay)
    closed = close_feedback_loop(plant, law, delay, targets)
    with np.errstate(all="ignore"):
        score = criterion.score_controller(controller, law)
    if not margins.is_stable:
        score = replace(score, cost=math.inf, excess_cost=math.inf)
    poles = margins.poles if score.poles is None else score.poles
    if applied.dt != law.dt:
        poles = np.linalg.eigvals(closed.A) + bool(law.dt)
    return _Evaluation(score, margins, applied.dt, closed, _sort_poles(poles, law.dt))


def _sort_poles(poles: Array, dt: float) -> Array:
    poles = np.sort_complex(poles)[::-1]
    return poles[np.argsort(-np.abs(poles), kind="stable")] if dt else poles


def _stack_rows(rows: Sequence[Any]) -> Array:
    return set_read_only(np.array(rows))


def _describe_basis(
    plant: MeasuredPlant, specification: Specification, cost: str, hold_period: float
) -> list[str]:
    notes = [
        f"The cost is {cost}. The margins are the worst input's: factors on its gain, "
        "degrees, and time units."
    ]
    if specification.dt and specification.dt is not True:
        delay = f", and every input is delayed by {specification.delay:g}"
        notes.append(
            "The optimum and any continuous controller run at "
            f"dt = {specification.dt:g}{delay * bool(specification.delay)}."
        )
    elif hold_period != specification.dt:
        notes.append(
            f"Stability and margins are at the data's period of {hold_period:.4g}. "
            "The costs and the poles are those of continuous feedback."
        )
    if plant.identified is not None:
        notes.append(
            f"The plant is the identified model of order {len(plant.model.A)}, with "
            "its dead time."
        )
    if plant.model.is_estimated:
        notes.append(
            "These are estimates: with no sys, the plant is the one that the first "
            "result's data imply. The table does not include its uncertainty."
        )
    return notes


def _describe_results(
    labels: Sequence[str], values: Sequence[Any], rows: Sequence[_Evaluation], sys: Any
) -> list[str]:
    """Explain infinite costs, and what the first log does not support."""
    notes = []
    for label, value, row in zip(labels, values, rows, strict=True):
        if not row.margins.is_stable and isinstance(value, ct.InputOutputSystem):
            notes.append(f"'{label}' is unstable. Check its sign: u = C(r − y).")
        elif row.margins.is_stable and row.score.cost == math.inf:
            notes.append(f"'{label}' is stable, but {row.score.infinite_cost_cause}.")
    diagnostics = getattr(values[0], "diagnostics", None)
    if sys is None and getattr(diagnostics, "has_unexplained_dynamics", False):
        notes.append(
            "The residuals show unexplained dynamics, so the true margins may be less."
        )
    return notes
