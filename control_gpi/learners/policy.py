"""The learner of nonlinear policies."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import control as ct
import numpy as np

from ..errors import FailureReason, LearningError
from ..linalg.threads import limit_blas_threads
from ..nonlinear.comparison import validate_policy
from ..nonlinear.history import PolicyIterate, create_history
from ..nonlinear.iteration import MIN_STABILIZED_SHARE, PolicyIteration
from ..nonlinear.plant import NonlinearPlant
from ..nonlinear.problem import validate_problem
from ..nonlinear.scaling import scale_plant
from ..nonlinear.simulation import Simulator
from ..problems import validation
from ..results.policy import PolicyResult
from ..solver.driver import run_iterations
from .lqr import lqr_gpi
from .progress import create_observer


def learn_policy(
    sys: ct.NonlinearIOSystem,
    Q: Any,
    R: Any,
    region: Any,
    input_limits: Any = None,
    *,
    operating_point: Any = None,
    params: dict[str, Any] | None = None,
    k: float | None = None,
    T: float | None = None,
    seed: Any = 0,
    vectorized: bool = False,
    callback: Callable[[PolicyIterate], Any] | None = None,
    progress: bool = False,
) -> PolicyResult:
    """Learn a nonlinear state feedback that improves on LQR over a region.

    The plant dx/dt = f(x) + g(x)u is known by simulation only. The policy
    minimizes ∫ x'Qx + u'Ru dt, in deviations from the operating point. Generalized
    policy iteration starts from the learned LQR solution, and the result is
    compared with saturated LQR on held-out rollouts.

    Parameters
    ----------
    sys : control.NonlinearIOSystem
        A continuous, time-invariant plant that is affine in its inputs, with at
        most 10 states and 20 inputs.
    Q, R : array_like
        The state and input weights. A scalar is a multiple of the identity.
    region : (lower, upper)
        The box of initial states, in absolute units. It contains the operating
        point. A scalar bounds every state.
    input_limits : (lower, upper), optional
        Bounds on the inputs, in absolute units. They may be infinite.
    operating_point : control.OperatingPoint or (states, inputs), optional
        The equilibrium to regulate about. The default is the origin.
    params : dict, optional
        Parameter values that override those of `sys`.
    k : int or inf, optional
        Backups per iteration: 1 is value iteration, and inf is policy iteration.
        By default the horizon is chosen as the run proceeds.
    T : float, optional
        The length of a window. By default it is the time constant of the cost for
        a finite `k`, and one Euler step otherwise.
    seed : int or numpy.random.Generator, optional
        Seeds the sampled states. The same seed gives the same policy.
    vectorized : bool, optional
        Whether the update function takes x with shape (n, N) and u with shape
        (m, N), and returns shape (n, N). This is several times faster.
    callback : callable, optional
        Called with a `~control_gpi.nonlinear.history.PolicyIterate` after each
        iteration. It can end the run by raising StopIteration.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    PolicyResult
        The policy and its validation. It holds saturated LQR if the learned policy
        is no better.

    Raises
    ------
    LearningError
        If there is no local LQR gain, or if neither policy stabilizes most of the
        region.
    ValueError, control.ControlArgument, control.ControlDimension
        If an argument is bad, or the plant is not affine in its inputs, depends on
        time, or returns NaN inside the region.

    Examples
    --------
    LQR stabilizes dx/dt = x³ + u for abs(x) < 1 only. The optimal input at x = 1.5 is
    −x³ − x√(1 + x⁴) = −7.068.

    >>> import control as ct
    >>> import control_gpi as gpi
    >>> sys = ct.nlsys(lambda t, x, u, params: x**3 + u, states=1, inputs=1)
    >>> result = gpi.learn_policy(sys, 1, 1, region=(-2, 2), vectorized=True)
    >>> result.compute_input([1.5]).round(3), result.validation.stabilized_share
    (array([-7.068]), 1.0)
    """
    problem = validate_problem(sys, Q, R, region, input_limits, operating_point)
    if k is not None and k != math.inf:
        k = validation.validate_count(k, "k")
    if T is not None:
        T = validation.validate_positive_number(T, "T")
    if callback is not None and not callable(callback):
        raise ct.ControlArgument("callback must be a function of one argument.")
    rng = np.random.default_rng(seed)
    plant = NonlinearPlant(sys, problem, params, vectorized)

    # Diverging rollouts overflow, in the user's update function too.
    with limit_blas_threads(), np.errstate(all="ignore"):
        plant.check_vectorization(rng)
        lqr = lqr_gpi(
            plant.create_system(),
            problem.Q,
            problem.R,
            operating_point=problem.operating_point,
        )
        assert lqr.model is not None
        scaled = scale_plant(plant, lqr.model.A, lqr.model.B, lqr.K, lqr.P)
        plant.check_affinity(scaled.convert_inputs(scaled.input_range.T).T, rng)
        simulator = Simulator(scaled)
        algorithm = PolicyIteration(scaled, simulator, k, T, rng)
        with create_observer(callback, progress, None) as observe:
            outcome = run_iterations(
                algorithm,
                algorithm.create_initial_state(),
                observer=observe and (lambda state: observe(state.iterates[-1])),
            )
        state = outcome.state
        policy, evidence = validate_policy(scaled, simulator, state.best.policy, rng)

    reason, message = None, state.termination
    if evidence.stabilized_share <= MIN_STABILIZED_SHARE:
        reason = FailureReason.REGION_NOT_STABILIZED
        message = (
            "No policy stabilizes most of the region: the best one converged from "
            f"{evidence.stabilized_share:.1%} of the held-out initial states, and "
            f"saturated LQR from {evidence.lqr_stabilized_share:.1%}. Shrink region, "
            "or widen input_limits."
        )
    elif message is None:
        reason = FailureReason.STOPPED
        message = "The callback stopped the run. This is the best policy until then."
    result = PolicyResult(
        problem=replace(problem, operating_point=scaled.equilibrium),
        K=lqr.K,
        P=lqr.P,
        policy=policy,
        state_scale=scaled.scale,
        measurement_labels=lqr.controller().input_labels[-len(lqr.P) :],
        reason=reason,
        message=message,
        history=create_history(state.iterates),
        validation=evidence,
        call_count=plant.call_count,
        plant=plant,
    )
    if reason is not None and not outcome.stop_requested:
        raise LearningError(message, result, reason=reason)
    return result
