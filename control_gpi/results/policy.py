"""What learn_policy returns."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, replace
from typing import Any

import control as ct
import numpy as np

from ..display.tables import SummaryMixin, SummaryTable
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..nonlinear.comparison import PolicyValidation
from ..nonlinear.history import PolicyHistory
from ..nonlinear.plant import NonlinearPlant
from ..nonlinear.policy import Policy
from ..nonlinear.problem import PolicyProblem, validate_system
from ..problems import validation
from ..problems.labels import create_default_labels
from ..problems.records import RecordMixin
from ..problems.systems import create_signal_keywords
lazy from ..display import policy as plots
lazy from ..nonlinear.response import simulate_response

# Scaled states are clipped here, so that their squares do not overflow.
_MAX_SCALED_STATE = 1e100
_GRID_SIZE = 101


@dataclass(frozen=True, eq=False, repr=False)
class PolicyResult(SummaryMixin, RecordMixin):
    """A nonlinear state feedback, with its comparison against saturated LQR.

    Attributes
    ----------
    problem : PolicyProblem
        `Q`, `R`, `region`, `input_limits`, `operating_point`, `state_labels` and
        `input_labels`. Each is also a property of the result.
    K, P : ndarray
        The LQR gain and value matrix. The policy has this gain at the operating
        point.
    policy : Policy
        The coefficients of the policy, in scaled deviations.
    state_scale : ndarray
        The unit of each scaled state.
    measurement_labels : list of str
        The inputs of `controller`: the plant's outputs if they are its states,
        and else its states.
    reason : FailureReason or None
        STOPPED or REGION_NOT_STABILIZED, if the run did not converge.
    message : str
        How the run ended.
    history : PolicyHistory
        The record of every iteration.
    validation : PolicyValidation
        The share of the region stabilized, the cost ratios and the Bellman error,
        as estimates from held-out rollouts.
    call_count : int
        The evaluations of the update function, counting each column.
    plant : NonlinearPlant or None
        The simulated plant. It is code, so it is not a field: a pickled or saved
        result lacks it, and its methods then need `sys`.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1), vectorized=True)
    >>> result.is_lqr, result.K.round(6)
    (True, array([[2.]]))
    """

    problem: PolicyProblem
    K: Array
    P: Array
    policy: Policy
    state_scale: Array
    measurement_labels: list[str]
    reason: FailureReason | None
    message: str
    history: PolicyHistory
    validation: PolicyValidation
    call_count: int
    plant: InitVar[NonlinearPlant | None] = None

    def __post_init__(self, plant: NonlinearPlant | None) -> None:
        object.__setattr__(self, "plant", plant)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"plant": None}

    @property
    def converged(self) -> bool:
        """Whether the run ended by itself, with most of the region stabilized."""
        return self.reason is None

    @property
    def is_lqr(self) -> bool:
        """Whether the policy is saturated LQR, because learning gained nothing."""
        return self.policy.is_lqr

    @property
    def iterations(self) -> int:
        """The number of policy updates."""
        return len(self.history)

    @property
    def Q(self) -> Array:
        """The state weight."""
        return self.problem.Q

    @property
    def R(self) -> Array:
        """The input weight."""
        return self.problem.R

    @property
    def region(self) -> Array:
        """The lower and upper bounds of the initial states, as two rows."""
        return self.problem.region

    @property
    def input_limits(self) -> Array:
        """The lower and upper bounds of the inputs, as two rows."""
        return self.problem.input_limits

    @property
    def operating_point(self) -> ct.OperatingPoint:
        """The equilibrium that the policy regulates about."""
        return self.problem.operating_point

    @property
    def state_labels(self) -> list[str]:
        """The names of the plant's states."""
        return self.problem.state_labels

    @property
    def input_labels(self) -> list[str]:
        """The names of the plant's inputs."""
        return self.problem.input_labels

    def compute_input(self, x: Any) -> Array:
        """Return the input that the policy applies.

        Parameters
        ----------
        x : array_like
            A state with shape (n,), or states with shape (n, ...), in absolute units.

        Returns
        -------
        ndarray
            The input with shape (m,) or (m, ...), in absolute units. It is finite
            and within `input_limits`, outside the region too.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1), (-3, 3))
        >>> result.compute_input([[0.1, 5]]).round(3)
        array([[-0.2, -3. ]])
        """
        columns, shape = self._scale_states(x)
        u = self.policy.compute_inputs(columns).T + self.operating_point.inputs
        return u.clip(*self.input_limits).T.reshape(len(self.R), *shape)

    def compute_value(self, x: Any) -> Any:
        """Return the learned cost to go, which is x'Px if `is_lqr`.

        Parameters
        ----------
        x : array_like
            A state with shape (n,), or states with shape (n, ...), in absolute units.

        Returns
        -------
        float or ndarray
            The value of each state. It estimates the cost inside the region only.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1))
        >>> print(round(result.compute_value([0.5]), 6))
        0.5
        """
        columns, shape = self._scale_states(x)
        return self.policy.value.compute_values(columns).clip(0).reshape(shape)[()]

    def controller(self, name: str | None = None) -> ct.NonlinearIOSystem:
        """Return the policy as a static system, which never calls the plant.

        Parameters
        ----------
        name : str, optional
            The name of the system.

        Returns
        -------
        control.NonlinearIOSystem
            Its inputs are the plant's states, and its outputs are the plant's
            inputs, all in absolute units.

        Raises
        ------
        LearningError
            If the policy does not stabilize most of the region.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1))
        >>> result.controller().output(0, [], [0.5]).round(6)
        array([-1.])
        """
        self._require_stabilized_region()
        keywords = create_signal_keywords(
            [], self.measurement_labels, self.input_labels, name
        )
        return ct.nlsys(
            None,
            lambda t, x, measured, params: self._compute_feedback(measured),
            **keywords | {"states": None},
        )

    def closed_loop(
        self, sys: ct.NonlinearIOSystem | None = None
    ) -> ct.NonlinearIOSystem:
        """Return the plant under the policy.

        Parameters
        ----------
        sys : control.NonlinearIOSystem, optional
            The plant. The default is the one that the learner was given, with the
            `params` of that call.

        Returns
        -------
        control.NonlinearIOSystem
            Its states are the plant's. Its inputs d are disturbances that add to
            the plant's inputs. Its outputs are the plant's outputs, then the
            policy's inputs. All are in absolute units.

        Raises
        ------
        LearningError
            If the policy does not stabilize most of the region.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1))
        >>> result.closed_loop().dynamics(0, [0.5], [0]).round(6)
        array([-1.])
        """
        self._require_stabilized_region()
        plant = self._get_plant(sys)

        def compute_derivative(t: float, x: Array, d: Array, params: Any) -> Array:
            u = self._compute_feedback(x) + d
            return plant.compute_derivative(t, x.copy(), u, params)

        def compute_output(t: float, x: Array, d: Array, params: Any) -> Array:
            u = self._compute_feedback(x)
            return np.append(plant.compute_output(t, x, u + d, params), u)

        inputs = create_default_labels("d", len(self.R))
        outputs = [*plant.output_labels, *self.input_labels]
        return ct.nlsys(
            compute_derivative,
            compute_output,
            params=plant.params,
            **create_signal_keywords(self.state_labels, inputs, outputs, None),
        )

    def plot(
        self, ax: Any = None, title: str | None = None, rcParams: Any = None
    ) -> ct.ControlPlot:
        """Plot the Bellman error, the share stabilized and the cost by iteration.

        Parameters
        ----------
        ax : array_like of matplotlib.axes.Axes, optional
            Three axes to draw on.
        title : str, optional
            The title of the figure.
        rcParams : dict, optional
            Matplotlib settings for this plot.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1)).plot().axes.shape
        (3, 1)
        """
        history = self.history
        return plots.plot_convergence(
            history.iteration,
            history.bellman_error,
            history.stabilized_share,
            history.mean_cost_ratio,
            plots.PlotOptions(ax, title, rcParams),
        )

    def plot_value(
        self,
        states: Sequence[int | str] | None = None,
        ax: Any = None,
        title: str | None = None,
        rcParams: Any = None,
    ) -> ct.ControlPlot:
        """Plot the value function against LQR's x'Px, over a slice of the region.

        Parameters
        ----------
        states : sequence of int or str, optional
            One or two states to vary, by default the first. The others stay at the
            operating point.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        title : str, optional
            The title of the figure.
        rcParams : dict, optional
            Matplotlib settings for this plot.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1)).plot_value().axes.shape
        (1, 1)
        """
        indices, origin = self._find_states(states), self.operating_point.states
        lower, upper = self.region[:, indices]
        grid = np.meshgrid(*np.linspace(lower, upper, _GRID_SIZE).T)
        x = np.tile(origin, (*grid[0].shape, 1))
        x[..., indices] = np.stack(grid, axis=-1)
        return plots.plot_value(
            grid,
            self.compute_value(np.moveaxis(x, -1, 0)),
            np.vecdot(x - origin, (x - origin) @ self.P),
            [self.state_labels[index] for index in indices],
            plots.PlotOptions(ax, title, rcParams),
        )

    def plot_stabilized_set(
        self,
        states: Sequence[int | str] | None = None,
        ax: Any = None,
        title: str | None = None,
        rcParams: Any = None,
    ) -> ct.ControlPlot:
        """Plot the held-out initial states, marked by the policies that stabilize them.

        Parameters
        ----------
        states : sequence of int or str, optional
            One or two states to project onto, by default the first.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        title : str, optional
            The title of the figure.
        rcParams : dict, optional
            Matplotlib settings for this plot.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1))
        >>> result.plot_stabilized_set().axes.shape
        (1, 1)
        """
        indices, evidence = self._find_states(states), self.validation
        return plots.plot_stabilized_set(
            evidence.initial_states[indices],
            np.isfinite(evidence.costs),
            np.isfinite(evidence.lqr_costs),
            [self.state_labels[index] for index in indices],
            plots.PlotOptions(ax, title, rcParams),
        )

    def plot_response(
        self,
        initial_state: Any = None,
        duration: float | None = None,
        sys: ct.NonlinearIOSystem | None = None,
        ax: Any = None,
        title: str | None = None,
        rcParams: Any = None,
    ) -> ct.ControlPlot:
        """Plot the states and inputs under the policy and under saturated LQR.

        Parameters
        ----------
        initial_state : array_like, optional
            In absolute units. The default is the held-out state from which the
            policy saves the most.
        duration : float, optional
            The default is the median duration of the held-out rollouts.
        sys : control.NonlinearIOSystem, optional
            The plant, as for `closed_loop`.
        ax : array_like of matplotlib.axes.Axes, optional
            One axes for each state and each input.
        title : str, optional
            The title of the figure.
        rcParams : dict, optional
            Matplotlib settings for this plot.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.learn_policy(ct.ss(0, 1, 1, 0), 4, 1, (-1, 1))
        >>> result.plot_response([1]).axes.shape
        (2, 1)
        """
        evidence, plant = self.validation, self._get_plant(sys)
        if initial_state is None:
            costs = np.nan_to_num(evidence.costs, posinf=0)
            savings = np.where(costs > 0, evidence.lqr_costs - costs, -np.inf)
            best = np.lexsort([costs, savings])[-1]
            initial_state = evidence.initial_states[:, best]
        x0 = validation.validate_vector(initial_state, "initial_state", len(self.P))
        if duration is None:
            duration = float(np.median(evidence.durations))
        duration = validation.validate_positive_number(duration, "duration")
        lqr = replace(self, policy=self.policy.remove_corrections())
        responses = [
            simulate_response(plant, each.compute_input, x0, duration, self.state_scale)
            for each in (self, lqr)
        ]
        labels = [*self.state_labels, *self.input_labels]
        return plots.plot_responses(
            responses, labels, plots.PlotOptions(ax, title, rcParams)
        )

    def _scale_states(self, x: Any) -> tuple[Array, tuple[int, ...]]:
        """Return scaled deviations as columns, and the shape of the batch."""
        x, n = np.atleast_1d(validation.validate_real_array(x, "x")), len(self.P)
        if len(x) != n:
            raise ct.ControlDimension(
                f"x must have shape ({n},) or ({n}, ...), one row per state, but has "
                f"shape {x.shape}."
            )
        bound = _MAX_SCALED_STATE * self.state_scale
        deviations = (x.reshape(n, -1).T - self.operating_point.states).clip(
            -bound, bound
        )
        return (deviations / self.state_scale).T, x.shape[1:]

    def _compute_feedback(self, x: Array) -> Array:
        """Pass NaN through, so that an ODE solver can reject a step that overflowed."""
        if np.isfinite(x).all():
            return self.compute_input(x)
        return np.full(len(self.R), np.nan)

    def _find_states(self, states: Sequence[int | str] | None) -> list[int]:
        labels = self.state_labels
        if states is None:
            return list(range(min(len(labels), 2)))
        known = {key: i for i, label in enumerate(labels) for key in (i, label)}
        indices = [known[state] for state in states if state in known]
        if len(set(indices)) != len(states) or len(indices) not in (1, 2):
            raise ValueError(
                f"states must list one or two of {labels}, by name or by index, but "
                f"is {states!r}."
            )
        return indices

    def _get_plant(self, sys: ct.NonlinearIOSystem | None) -> NonlinearPlant:
        if sys is None:
            if (plant := vars(self)["plant"]) is None:
                raise ValueError("A stored result does not hold its plant. Pass sys.")
            return plant
        validate_system(sys)
        if (sys.ninputs, sys.nstates) != self.K.shape:
            raise ct.ControlDimension(
                f"sys has (inputs, states) = {sys.ninputs, sys.nstates}, but the "
                f"policy was learned for {self.K.shape}."
            )
        return NonlinearPlant(sys, self.problem, None, False)

    def _require_stabilized_region(self) -> None:
        if self.reason is FailureReason.REGION_NOT_STABILIZED:
            raise LearningError(self.message, self, reason=self.reason)

    def _create_summary(self) -> SummaryTable:
        evidence = self.validation
        name = "saturated LQR" if self.is_lqr else "nonlinear policy"
        status = "converged" if self.converged else "NOT converged"
        shares = evidence.stabilized_share, evidence.lqr_stabilized_share
        rows: list[list[Any]] = [
            ["", "policy", "saturated LQR"],
            ["region stabilized", *(f"{share:.1%}" for share in shares)],
        ]
        if evidence.mean_cost_ratio is not None:
            rows.append(["mean cost ratio", evidence.mean_cost_ratio, 1])
            rows.append(["worst cost ratio", evidence.worst_cost_ratio, 1])
        rows.append(["Bellman error", evidence.bellman_error, ""])
        notes = [self.message]
        if self.is_lqr:
            notes.append("Learning gained nothing, so the policy is saturated LQR.")
        notes.append(
            f"These are estimates from {len(evidence.costs)} held-out rollouts, not a "
            "proof. At 95% confidence the policy stabilizes at least "
            f"{evidence.stabilized_share_bound:.1%} of the region. Cost ratios are "
            "over the initial states that both stabilize."
        )
        title = f"GPI, {name}: {status} after {self.iterations} iterations"
        return SummaryTable(title, rows, notes)
