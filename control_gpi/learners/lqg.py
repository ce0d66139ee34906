"""The LQG learner: from logs or a model to a controller that reads only outputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import control as ct
import numpy as np

from ..errors import LearningError
from ..identification.observer_noise import analyze_log_noise
from ..linalg.threads import limit_blas_threads
from ..problems.output_feedback import (
    convert_system,
    create_design_plant,
    create_input_noise,
)
from ..problems.output_specification import OutputSpecification
from ..problems.specification import validate_timing
from ..results.lqg import LQGResult
from . import logs, lqg_plants
from .lqg_design import combine_designs, learn_observer, learn_regulator
from .lqg_detuning import search_detunings
from .lqg_outcome import create_given_result, create_identified_result


def lqg_gpi(
    plant: Any,
    Q: Any,
    R: Any,
    *,
    QN: Any = None,
    RN: Any = None,
    integral_action: Any = None,
    dt: float | None = None,
    delay: float | None = None,
    control_indices: Any = None,
    operating_point: Any = None,
    k: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    progress: bool = False,
) -> LQGResult:
    """Learn a controller that reads the outputs alone: a regulator and an observer.

    It minimizes the stationary mean of y'Qy + u'Ru. Both gains come from generalized
    policy iteration, the observer's as the dual problem, on windows that are computed
    in closed form from the given or identified model.

    From logs, the whole controller is verified on the models that fit the data. Where
    their spread makes it unsafe or costly, the observer is detuned.

    Parameters
    ----------
    plant : Trajectory, list of Trajectory, IdentifiedModel or control.LTI
        Logs of the inputs and the outputs; their model, which is not fitted again; or
        a continuous or discrete system, with `QN` and `RN`.
    Q : array_like
        The weight of the outputs. A scalar is a multiple of the identity. With
        integral action, a larger, block-diagonal Q also weights the integrators.
    R : array_like
        The weight of the inputs.
    QN, RN : array_like, optional
        The covariances of white noise at the plant's inputs and at its outputs, as in
        `control.lqe`. A system needs both. For logs they are per sample, and add to
        the noise that the log shows. There QN replaces the disturbance that is assumed
        at an input for which the log shows none.
    integral_action : bool, list of str or array_like, optional
        Integrate the error of every output (True), of the named outputs, or of Sy for
        a matrix S; at most one for each input. The default weight of the integrators
        makes them a few times slower than the rest of the loop. A discrete system
        sums z⁺ = z + S(y − y_d), and any other digital loop z⁺ = z + dt·S(y − y_d).
    dt : float, optional
        The period of the controller. The default is that of the log or the system.
        For a continuous system, the regulator then minimizes the continuous cost.
    delay : float, optional
        The time by which the inputs will act late, such as the computing time, beyond
        any dead time in the log or the system.
    control_indices : list of int or str, optional
        The inputs that are actuators. The others are disturbances, which the
        controller does not read.
    operating_point : control.OperatingPoint or (outputs, inputs), optional
        The equilibrium to regulate about. The default is the origin, or for logs the
        equilibrium nearest to their mean.
    k, rtol, maxiter : optional
        As for `lqr_gpi`, for the regulator and for the observer.
    progress : bool, optional
        Show progress bars.

    Returns
    -------
    LQGResult
        Its `controller()` takes the set points and then the measured outputs.

    Raises
    ------
    LearningError
        If no regulator or observer exists, or the data support no controller.
    ValueError, control.ControlArgument, control.ControlDimension
        If an argument is bad.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> sys = ct.ss([[0, 1], [0, 0]], [[0], [1]], [[1, 0]], 0)
    >>> result = gpi.lqg_gpi(sys, 1, 1, QN=16, RN=1)
    >>> result.K.round(4), result.L.T.round(4)
    (array([[1.    , 1.4142]]), array([[2.8284, 4.    ]]))
    >>> result.controller().input_labels
    ['yd[0]', 'y[0]']
    """
    options = {"k": k, "rtol": rtol, "maxiter": maxiter, "progress": progress}
    weights = Q, R, integral_action, control_indices
    if isinstance(plant, ct.StateSpace | ct.TransferFunction):
        learn = _learn_from_system
    elif logs.is_logged(plant):
        learn = _learn_from_logs
    else:
        raise ct.ControlArgument(
            f"lqg_gpi cannot learn from a {type(plant).__name__}. Pass a Trajectory, a "
            "list of them, an IdentifiedModel, or a StateSpace with QN and RN. For a "
            "table, use Trajectory.from_table, and for a nonlinear system, its "
            "linearize() or a simulated log."
        )
    result = learn(plant, weights, (QN, RN), (dt, delay), operating_point, options)
    if not result.converged:
        raise LearningError(result.message, result, reason=result.reason)
    return result


def _learn_from_system(
    source: Any,
    weights: tuple,
    noise: tuple,
    timing: tuple,
    operating_point: Any,
    options: Mapping[str, Any],
) -> LQGResult:
    model = convert_system(source)
    specification = OutputSpecification.from_arguments(
        model.outputs.labels, model.input_labels, *weights
    )
    dt, delay = validate_timing(model.dt, *timing)
    specification = replace(specification, dt=dt, delay=delay)
    QN, RN = lqg_plants.validate_given_noise(model, *noise)
    point = lqg_plants.validate_given_point(operating_point, model)

    actuated = model.select_inputs(specification.control_indices)
    plant = create_design_plant(actuated, specification, check_period=True)
    regulator = learn_regulator(plant, specification, options)
    covariances = create_input_noise(model, QN, RN, dt)
    observer = learn_observer(plant, covariances, options)
    design = combine_designs(regulator, observer, covariances)
    return create_given_result(design, actuated, QN, RN, point)


@limit_blas_threads()
def _learn_from_logs(
    source: Any,
    weights: tuple,
    noise: tuple,
    timing: tuple,
    operating_point: Any,
    options: Mapping[str, Any],
) -> LQGResult:
    # Every argument is checked before the fit, which takes the time.
    signals = logs.get_log_signals(source)
    outputs, inputs = signals.state_labels, signals.input_labels
    specification = OutputSpecification.from_arguments(outputs, inputs, *weights)
    dt, delay = lqg_plants.validate_log_timing(*timing)
    QN, RN = (
        value if value is None else lqg_plants.validate_covariance(value, *description)
        for value, description in zip(
            noise, [("QN", inputs, "input"), ("RN", outputs, "output")], strict=True
        )
    )
    weight = specification.integrator_weight
    timed = {"dt": dt, "delay": delay, "Q for the integrators": np.any(weight)}
    for keyword in filter(timed.get, timed):
        logs.check_time_unit(source, keyword)
    model = lqg_plants.get_identified_model(
        source, operating_point, options["progress"]
    )
    dt = dt or lqg_plants.get_default_period(model)
    specification = replace(specification, dt=dt, delay=delay)

    lqg_plants.check_input_response(model, specification)
    plant = lqg_plants.create_identified_plant(model, specification)
    regulator = learn_regulator(plant, specification, options)
    logged = analyze_log_noise(model, specification.control_indices)
    floor = logged.floor * (QN is None)
    assumed = logged.estimate.add_noise(
        np.diag(floor) if QN is None else QN, 0 if RN is None else RN
    )
    level = np.maximum(logged.allowed, assumed.input_disturbance.diagonal())
    selected = search_detunings(
        model, regulator, assumed, level, weight is None, options
    )
    return create_identified_result(selected, model, logged, floor)
