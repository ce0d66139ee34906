"""Accept or reject a controller on the models that fit the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import FailureReason
from ..identification.identified import IdentifiedModel
from ..linalg.arrays import Array, set_read_only
from ..problems.controller import LinearController
from .loops import compute_loop_costs, sample_controller

DRAW_COUNT = 200
# The standard errors are estimates too, so the draws are this much wider. With 1% of
# them allowed to fail, the stability boundary is at least 3.5 standard errors away.
DRAW_SCALE = 1.5
MAX_UNSTABLE_FRACTION = 0.01
# A controller is harmful on a model where it costs this many times its nominal cost
# and more than no control. That is allowed on this fraction of the draws.
_HARMFUL_COST_RATIO, _MAX_HARMFUL_FRACTION = 2.0, 0.1
# The default disturbance at each input, relative to its standard deviation in the log.
_DISTURBANCE_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Assessment:
    """How a controller performs on the models that fit the data.

    Attributes
    ----------
    reason : FailureReason or None
        Why the controller must not be used, or None if it is accepted.
    message : str
        What was found. After a rejection, the cause and the remedy.
    unstable_fraction : float
        The fraction of the drawn models that the controller does not stabilize.
    nominal_cost : float
        The stationary mean of y'Qy + u'Ru on the nominal model; inf if unstable.
    costs : ndarray
        The same on each drawn model.
    is_certified : bool
        Whether it is accepted, stabilizes every draw, and the residuals show no
        unexplained dynamics.
    """

    reason: FailureReason | None
    message: str
    unstable_fraction: float
    nominal_cost: float
    costs: Array
    is_certified: bool


def assess_controller(
    model: IdentifiedModel,
    controller: LinearController,
    Q: Array,
    R: Array,
    *,
    delay: float | Array = 0.0,
    input_disturbance: Array | None = None,
) -> Assessment:
    """Assess a controller on the full-order model and on seeded draws of its error.

    The input is held for `controller.dt`; 0 is continuous feedback. Q (p, p) weights
    the measured signals and R (m, m) the inputs. `delay` is dead time that the log did
    not have. Costs are under the identified noise and a white disturbance at the
    inputs, whose covariance per sample is `input_disturbance`.
    """
    held = sample_controller(controller, [x.nominal for x in model.candidates], delay)
    if input_disturbance is None:
        input_disturbance = np.diag((_DISTURBANCE_RATIO * model.input_std) ** 2)
    weights = Q, R, input_disturbance
    nominal = compute_loop_costs(
        model.nominal.absorb_delay(held.dt, delay), held, *weights
    )
    stacks = model.draw_models(DRAW_COUNT, scale=DRAW_SCALE)
    plants = [stack.absorb_delay(held.dt, delay) for stack in stacks]
    costs = np.hstack([compute_loop_costs(plant, held, *weights) for plant in plants])
    unstable_fraction = float(np.isinf(costs[0]).mean())

    # Harm is judged on the input disturbance, which every model has in common.
    is_harmful = costs[0] > _HARMFUL_COST_RATIO * nominal[0]
    if unstable_fraction <= MAX_UNSTABLE_FRACTION < is_harmful.mean():
        m, p = held.D.shape
        idle = LinearController(
            held.A[:0, :0], held.B[:0], held.C[:, :0], np.zeros((m, p)), held.dt
        )
        idle_costs = np.hstack(
            [compute_loop_costs(plant, idle, *weights) for plant in plants]
        )
        is_harmful &= costs[0] > idle_costs[0]

    reason, message = _judge_outcome(
        model,
        controller.dt,
        math.isinf(nominal[0]),
        unstable_fraction,
        is_harmful.mean(),
    )
    is_explained = not model.diagnostics.has_unexplained_dynamics
    return Assessment(
        reason,
        message,
        unstable_fraction,
        float(nominal.sum()),
        set_read_only(costs.sum(axis=0)),
        reason is None and unstable_fraction == 0 and is_explained,
    )


def _judge_outcome(
    model: IdentifiedModel,
    period: float,
    is_nominal_unstable: bool,
    unstable_fraction: float,
    harmful_fraction: float,
) -> tuple[FailureReason | None, str]:
    hidden, remedy = model.describe_hidden_dynamics(), model.diagnostics.cure
    hold = f"held for {period:.4g}" if period else "applied continuously"
    if is_nominal_unstable and hidden:
        return FailureReason.HIDDEN_DYNAMICS, (
            f"The controller, {hold}, is unstable on the identified model. The "
            "measured signals are not a sufficient state: the log also shows "
            f"{hidden}. Use lqg_gpi, which accounts for that, or a larger R."
        )
    if is_nominal_unstable:
        return FailureReason.UNSTABLE_WHEN_HELD, (
            f"The controller is unstable on the identified model when it is {hold}. "
            f"Pass dt={period:.4g} to design for that period, the dt at which it will "
            "run, or dt=0 for continuous feedback."
        )
    models = "of the models that fit the data"
    if hidden:
        remedy += f" They have {hidden}, so a larger R or lqg_gpi may help too."
    if unstable_fraction > MAX_UNSTABLE_FRACTION:
        return FailureReason.UNCERTAIN_MODEL, (
            f"The data do not support this controller: {hold}, it is unstable on "
            f"{unstable_fraction:.0%} {models}. {remedy}"
        )
    if harmful_fraction > _MAX_HARMFUL_FRACTION:
        return FailureReason.UNCERTAIN_MODEL, (
            f"The data do not support this controller: on {harmful_fraction:.0%} "
            f"{models}, it costs over {_HARMFUL_COST_RATIO:g} times the predicted cost "
            f"and more than no control. {remedy}"
        )
    stable_count = round(DRAW_COUNT * (1 - unstable_fraction))
    message = (
        f"The controller, {hold}, stabilizes {stable_count} of {DRAW_COUNT} linear "
        f"models of order {model.order} that fit the data, drawn at {DRAW_SCALE:g} "
        "times their standard errors."
    )
    if model.diagnostics.has_unexplained_dynamics:
        message += (
            " The residuals show unexplained dynamics, so this is no certificate."
        )
    return None, message


def expand_inputs(
    feedback: LinearController,
    R: Array,
    control_indices: Sequence[int],
    input_count: int,
) -> tuple[LinearController, Array]:
    """Return the feedback and R for all logged inputs; the others are held at zero."""
    T = np.eye(input_count)[:, control_indices]
    return replace(feedback, C=T @ feedback.C, D=T @ feedback.D), T @ R @ T.T
