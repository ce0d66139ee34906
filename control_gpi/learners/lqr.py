"""The LQR learners: one solver under three horizon schedules."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import control as ct

from ..evaluators.experiment import Experiment
from ..problems import validation
from ..problems.arguments import check_method, split_call
from ..problems.model import Model
from ..results.history import Iterate
from ..results.linear import LearningResult
from . import logs
from .progress import create_observer
from .run import RunOptions, solve_setup
from .setup import create_learning_setup, create_specification


class Options(TypedDict, total=False):
    """The keywords that the other learners share with lqr_gpi."""

    T: float | None
    P0: Any
    K0: Any
    N: Any
    integral_action: Any
    discount: float | None
    dt: float | None
    delay: float | None
    control_indices: Any
    params: Mapping[str, Any] | None
    method: str | None
    operating_point: Any
    experiment: Experiment | None
    rtol: float | None
    maxiter: int | None
    iterations: int | None
    callback: Callable[[Iterate], Any] | None
    progress: bool


def lqr_gpi(
    *args: Any,
    k: float | None = None,
    T: float | None = None,
    P0: Any = None,
    K0: Any = None,
    N: Any = None,
    integral_action: Any = None,
    discount: float | None = None,
    dt: float | None = None,
    delay: float | None = None,
    control_indices: Any = None,
    params: Mapping[str, Any] | None = None,
    method: str | None = None,
    operating_point: Any = None,
    experiment: Experiment | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    iterations: int | None = None,
    callback: Callable[[Iterate], Any] | None = None,
    progress: bool = False,
) -> LearningResult:
    """Learn the LQR gain by integral generalized policy iteration.

    The gain of u = −Kx minimizes ∫ x'Qx + u'Ru + 2x'Nu dt. Each iteration
    backs the value x'Px up k times over windows of length T under the current
    gain, and then sets K = R⁻¹(B'P + N'). For a discrete plant the cost is a
    sum, as in `control.dlqr`.

    The iteration sees only windows. For a `~control.StateSpace` they are
    computed from A in closed form, mostly by Cayley steps. For logs and
    nonlinear systems, A is identified first. Only a `Plant` and an
    `Experiment` learn from trajectories alone.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `control.lqr`.
        `sys` is a continuous or discrete `~control.StateSpace` or
        `~control.NonlinearIOSystem`, a `Plant`, a `Trajectory`, a list of
        trajectories, or an `IdentifiedModel`. A scalar Q or R is a multiple of
        the identity. A DataFrame is aligned by its labels.
    k : int or inf, optional
        Backups per iteration. By default it is chosen at each iteration.
    T : float, optional
        The length of a window. By default it is chosen at each iteration. For a
        digital controller it is a multiple of `dt`.
    P0 : array_like, optional
        The first value matrix. Alone, it gives K₀ = R⁻¹(B'P₀ + N'). The default
        is small and positive definite, which leads to the stabilizing solution.
    K0 : array_like, optional
        The first gain to apply. It need not stabilize unless k is infinite.
    N : array_like, optional
        The cross weight, if it is not given by position.
    integral_action : array_like, optional
        A matrix C. The integrals of Cx are appended to the state, and Q covers
        them too. A discrete plant sums z⁺ = z + Cx, as in `control.dlqr`, and
        a digital controller of a continuous one sums z⁺ = z + dt·Cx.
    discount : float, optional
        Weights the running cost by exp(−discount·t).
    dt : float, optional
        The period of a digital controller for a continuous plant. The gain then
        minimizes the continuous cost exactly, with the input held for `dt`.
        0 states that feedback is continuous.
    delay : float, optional
        The time by which the input acts late, in any multiple or fraction of
        `dt`. K gains last columns for the inputs in transit, the oldest first.
    control_indices : list of int or str, optional
        The inputs that are actuators; R and K refer to these. The others are
        disturbances. An int or a slice works as in python-control.
    params : dict, optional
        The parameters of a nonlinear system.
    method : {"slycot", "scipy"}, optional
        Accepted as in `control.lqr`. It has no effect: neither is called.
    operating_point : control.OperatingPoint or (states, inputs), optional
        The equilibrium to regulate about. The default is the origin, or for
        logs the equilibrium nearest to their mean.
    experiment : Experiment, optional
        Learn along one trajectory from scalar costs, as the paper does.
    rtol : float, optional
        The relative error in P and K at which to stop. The default is 1e-10,
        or 1e-6 for a `Plant` or an `Experiment`.
    maxiter : int, optional
        The iterations after which to raise: 300, or 20,000 if T is given.
    iterations : int, optional
        Run exactly this many iterations, converged or not.
    callback : callable, optional
        Called with an `Iterate` after each iteration. It
        can end the run by raising StopIteration.
    progress : bool, optional
        Show a progress bar.

    Returns
    -------
    LearningResult
        It unpacks as ``K, P, E``.

    Raises
    ------
    LearningError
        If a run that was to converge does not end in a converged, stabilizing
        gain, or the data do not allow a step.
    ValueError, control.ControlArgument, control.ControlDimension
        If an argument is bad.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> sys = ct.ss([[0, 1], [4, 0]], [[0], [1]], [[1, 0]], 0)
    >>> K, P, E = gpi.lqr_gpi(sys, 1, 1)
    >>> K.round(3)
    array([[8.123, 4.153]])
    """
    if k is not None and k != math.inf:
        k = validation.validate_count(k, "k")
    if rtol is not None and validation.validate_positive_number(rtol, "rtol") >= 1:
        raise ValueError(
            f"rtol is a relative error and must be below 1, but is {rtol}."
        )
    if iterations is not None:
        iterations = validation.validate_count(iterations, "iterations")
    if maxiter is not None:
        maxiter = validation.validate_count(maxiter, "maxiter")
    if callback is not None and not callable(callback):
        raise ct.ControlArgument("callback must be a function of one argument.")
    check_method(method)

    plant, Q, R, N = split_call(args, N)
    specification = create_specification(
        plant, Q, R, N, integral_action, discount, dt, delay, control_indices
    )
    if T is not None:
        T = validation.validate_positive_number(T, "T")
        logs.check_time_unit(plant, "T")
    if P0 is not None:
        P0 = specification.validate_value_matrix(P0, "P0")
    if K0 is not None:
        K0 = specification.validate_gain(K0, "K0")
    setup = create_learning_setup(
        plant, specification, operating_point, params, experiment, rtol
    )
    with create_observer(callback, progress, iterations) as observer:
        options = RunOptions(k, T, P0, K0, rtol, maxiter, iterations, observer)
        return solve_setup(setup, options)


def dlqr_gpi(
    *args: Any, k: float | None = None, **options: Unpack[Options]
) -> LearningResult:
    """Learn the LQR gain of a discrete-time plant, in place of `control.dlqr`.

    The gain of u = −Kx minimizes Σ x'Qx + u'Ru + 2x'Nu for x⁺ = Ax + Bu. A may be
    singular, and no stabilizing start is needed.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `control.dlqr`.
        Matrices, and a system with no timebase, count as discrete.
    k : int or inf, optional
        As for `lqr_gpi`.
    **options
        Any other keyword of `lqr_gpi`. Here `dt` names the sample period of
        matrices; without it, times count in samples.

    Returns
    -------
    LearningResult
        It unpacks as ``K, P, E``.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> K, P, E = gpi.dlqr_gpi([[0, 1], [0, 0]], [[0], [1]], 1, 1)
    >>> P.round(6)
    array([[1., 0.],
           [0., 2.]])
    """
    plant, Q, R, N = split_call(args, options.pop("N", None))
    if isinstance(plant, Model) and not plant.dt and getattr(args[0], "dt", None) != 0:
        plant = replace(plant, dt=True)
    if not (isinstance(plant, Model | ct.NonlinearIOSystem) and plant.dt):
        raise ct.ControlArgument(
            "dlqr_gpi needs a discrete-time plant (dt != 0). For a digital controller "
            "of a continuous plant or a log, pass dt to lqr_gpi."
        )
    return lqr_gpi(plant, Q, R, N, k=k, **options)


def lqr_vi(*args: Any, **options: Unpack[Options]) -> LearningResult:
    """Learn the LQR gain by integral value iteration: GPI with k = 1.

    It needs no stabilizing start. With a short, given T it converges linearly;
    with T left out, the windows lengthen as the loop becomes stable.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `lqr_gpi`.
    **options
        Any keyword of `lqr_gpi` except `k`.

    Returns
    -------
    LearningResult
        It unpacks as ``K, P, E``.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.lqr_vi(0, 1, 4, 1, T=0.1).K.round(6)
    array([[2.]])
    """
    _reject_k(options, "lqr_vi")
    return lqr_gpi(*args, k=1, **options)


def lqr_pi(*args: Any, **options: Unpack[Options]) -> LearningResult:
    """Learn the LQR gain by integral policy iteration: GPI with k = ∞.

    This is Kleinman's iteration, and every gain in it must stabilize. Given
    neither `K0` nor `P0`, it first finds such a gain by automatic GPI; the
    history starts from there.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `lqr_gpi`.
    **options
        Any keyword of `lqr_gpi` except `k`.

    Returns
    -------
    LearningResult
        It unpacks as ``K, P, E``.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.lqr_pi(1, 1, 3, 1, K0=5).K.round(6)
    array([[3.]])
    """
    _reject_k(options, "lqr_pi")
    return lqr_gpi(*args, k=math.inf, **options)


def _reject_k(options: Options, name: str) -> None:
    if "k" in options:
        raise ct.ControlArgument(f"{name} fixes k. To choose it, use lqr_gpi.")
