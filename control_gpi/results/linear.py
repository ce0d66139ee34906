"""What an LQR learner returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import control as ct
import numpy as np

from ..display.tables import SummaryMixin, SummaryTable
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..problems.controller import LinearController
from ..problems.model import Model
from ..problems.records import RecordMixin
from ..problems.sampled import find_max_sample_period
from ..problems.specification import Specification, split_time
from ..problems.systems import create_model_system, create_state_space
from . import systems
from .history import History
from .nonlinear_loop import create_nonlinear_closed_loop
from .saturation import create_saturated_controller
from .summary import create_gain_summary
lazy from ..identification.diagnostics import LogDiagnostics
lazy from ..identification.identified import IdentifiedModel
lazy from .plotting import plot_convergence


@dataclass(frozen=True, eq=False, repr=False)
class LearningResult(SummaryMixin, RecordMixin):
    """A learned gain, with the evidence for it.

    It unpacks as ``K, P, E``, like the result of `control.lqr`. Unpacking an
    unconverged run raises `LearningError`; its attributes can still be read.

    Attributes
    ----------
    K : ndarray
        The gain, for u = −Kx. Its columns are the plant's states, any
        integrators, and any inputs in transit: see `state_labels`.
    P : ndarray
        The value matrix: the cost from the state x is x'Px.
    E : ndarray or None
        The closed-loop poles, in z for a digital controller. None only if a
        failed run left a `Plant` that could not be measured.
    iterations : int
        The number of policy updates.
    reason : FailureReason or None
        Why the run has no usable gain; None if it converged.
    message : str
        How the run ended.
    method : str
        The name of the horizon schedule.
    history : History
        The record of every iteration.
    specification, model : object
        The design and the plant as plain arrays. `Q`, `R`, `N`, `dt`, `delay`,
        the labels and `system` read them.
    operating_point : control.OperatingPoint
        The equilibrium ``(states, inputs)`` that the gain acts about: apply
        ``u = inputs - K @ (x - states)``.
    K_std : ndarray or None
        The standard error of each entry of K, where the dynamics were estimated
        from logs, a stream or a nonlinear system.
    diagnostics : LogDiagnostics or None
        For logs, the excitation, the noise and the fit to held-out data.
    sample_period : float or None
        The sample period of the log or the stream.
    identified_model : IdentifiedModel or None
        For logs, the full-order model on which the gain was verified.
    verified_sample_period : float or None
        For logs, `max_sample_period` as found on that model.
    notes : list of str
        What the verification adds to the summary.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> result = gpi.lqr_gpi([[0, 1], [0, 0]], [[0], [1]], 1, 1)
    >>> K, P, E = result
    >>> K.round(4), result.converged
    (array([[1.    , 1.7321]]), True)
    """

    K: Array
    P: Array
    E: Array | None
    iterations: int
    reason: FailureReason | None
    message: str
    method: str
    history: History
    specification: Specification
    model: Model | None
    operating_point: ct.OperatingPoint
    K_std: Array | None = None
    diagnostics: LogDiagnostics | None = None
    sample_period: float | None = None
    identified_model: IdentifiedModel | None = None
    verified_sample_period: float | None = None
    notes: Sequence[str] = ()

    exported_properties = (
        *("converged", "Q", "R", "N", "dt", "delay"),
        *("state_labels", "input_labels", "system"),
    )
    # Results do not import the reference solver, so the package supplies it to plot().
    solve_reference: ClassVar[Callable[[Model, Specification], Any]]

    def __iter__(self) -> Iterator[Array]:
        self._require_convergence()
        assert self.E is not None
        return iter((self.K.copy(), self.P.copy(), self.E.copy()))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 3

    @property
    def converged(self) -> bool:
        """Whether the run ended within its tolerance, on a stabilizing gain."""
        return self.reason is None

    @property
    def Q(self) -> Array:
        """The weight of the states and any integrators."""
        return self.specification.cost.Q.copy()

    @property
    def R(self) -> Array:
        """The weight of the inputs."""
        return self.specification.cost.R.copy()

    @property
    def N(self) -> Array:
        """The cross weight."""
        return self.specification.cost.N.copy()

    @property
    def dt(self) -> float:
        """The timebase of the controller: 0 if it is continuous."""
        return self.specification.dt

    @property
    def delay(self) -> float:
        """The delay of the input that the gain compensates."""
        return self.specification.delay

    @property
    def state_labels(self) -> list[str]:
        """The names of the columns of K."""
        return self.specification.gain_labels

    @property
    def input_labels(self) -> list[str]:
        """The names of the rows of K."""
        return list(self.specification.input_labels)

    @property
    def system(self) -> ct.StateSpace | None:
        """The given or identified plant that the gain was designed on, if any."""
        return self.model and create_model_system(self.model)

    @cached_property
    def max_sample_period(self) -> float:
        """The period up to which the gain, held between samples, stabilizes.

        A digital controller is designed for one period, so for it this is `dt`.
        """
        if self.dt:
            return float(self.dt)
        if self.verified_sample_period is not None:
            return self.verified_sample_period
        model = self.select_model().append_integrators(
            self.specification.integrator_matrix
        )
        return find_max_sample_period(model.A, model.B, self.K)

    def controller(
        self, name: str | None = None, input_limits: Any = None
    ) -> ct.NonlinearIOSystem:
        """Return the law u = u_d − K(x − x_d) as a system.

        Parameters
        ----------
        name : str, optional
            The name of the system.
        input_limits : (lower, upper), optional
            The limits of the inputs, in absolute units. The controller then
            saturates, has anti-windup, and takes and returns absolute signals.

        Returns
        -------
        control.StateSpace or control.NonlinearIOSystem
            Its inputs are x_d, u_d and x, named as by
            `control.create_statefbk_iosystem`. Its states are the integrators
            and the inputs in transit. Without limits it is a StateSpace, and all
            signals are deviations from `operating_point`.

        Raises
        ------
        LearningError
            If the run has not converged.

        Examples
        --------
        >>> import control_gpi as gpi
        >>> gpi.lqr_gpi(1, 1, 1, 1).controller().input_labels
        ['xd[0]', 'ud[0]', 'x[0]']
        """
        self._require_convergence()
        specification, n = self.specification, len(self.specification.state_labels)
        law = systems.create_control_law(specification, self.K)
        linear = create_state_space(
            (law.A, law.B, law.C, law.D),
            law.dt,
            self.state_labels[n:],
            [
                *systems.create_reference_labels(specification),
                *self.select_model().measurement_labels,
            ],
            self.input_labels,
            name,
        )
        if input_limits is None:
            return linear
        x0 = self.operating_point.states
        u0 = self.operating_point.inputs[list(specification.control_indices)]
        return create_saturated_controller(
            linear,
            input_limits,
            np.concatenate([x0, u0, x0]),
            u0,
            systems.create_transit_input_matrix(specification),
            slice(len(specification.cost.Q) - n),
            self[2],
            name,
        )

    def closed_loop(
        self, sys: Any = None, params: Mapping[str, Any] | None = None
    ) -> ct.NonlinearIOSystem:
        """Return the plant under the controller, discrete if that is digital.

        Parameters
        ----------
        sys : control.StateSpace or control.NonlinearIOSystem, optional
            The plant, without the `delay`, which the loop adds. By default it is
            the one that the learner was given, or else the dynamics that the
            data imply; then the system is named "estimated closed loop".
        params : dict, optional
            The parameters of a nonlinear `sys`.

        Returns
        -------
        control.StateSpace or control.NonlinearIOSystem
            Its inputs are x_d, u_d and any inputs outside `control_indices`, as
            deviations from `operating_point`. Its outputs are the plant's
            outputs, then the commanded inputs. For a nonlinear plant, the states
            and the outputs are absolute.

        Examples
        --------
        >>> import control_gpi as gpi
        >>> gpi.lqr_gpi(0, 1, 4, 1).closed_loop().poles().real.round(4)
        array([-2.])
        """
        if isinstance(sys, ct.NonlinearIOSystem) and not isinstance(sys, ct.StateSpace):
            self._check_plant(sys, [len(self.operating_point.inputs)])
            return create_nonlinear_closed_loop(
                sys, self.specification, self.K, self.operating_point, params
            )
        return systems.create_closed_loop(
            self.select_model(sys), self.specification, self.K
        )

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
        *,
        sys: ct.StateSpace | None = None,
    ) -> ct.ControlPlot:
        """Plot the step size, the horizon and the gain against the iteration.

        Parameters
        ----------
        ax : array_like of matplotlib.axes.Axes, optional
            Three axes to draw on, such as those of an earlier plot.
        label : str, optional
            The name of this run in the legend.
        title : str, optional
            The title of the figure.
        rcParams : dict, optional
            Matplotlib settings for this plot.
        sys : control.StateSpace, optional
            The true plant. The first axes then also show the distance to its
            optimum.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control_gpi as gpi
        >>> gpi.lqr_gpi(1, 1, 1, 1).plot().axes.shape
        (3, 1)
        """
        if isinstance(ax, ct.StateSpace):
            ax, sys = None, ax
        optimum = None
        if sys is not None:
            optimum = LearningResult.solve_reference(
                self.select_model(sys), self.specification
            )
        return plot_convergence(self, optimum, ax, label, title, rcParams)

    def create_feedback(self) -> LinearController:
        """Return the law from the measured state to the input, as plain arrays.

        Returns
        -------
        LinearController
            A, B, C, D and dt, with the sign of the feedback included.
        """
        law = systems.create_control_law(self.specification, self.K)
        n = len(self.specification.state_labels)
        return LinearController(law.A, law.B[:, -n:], law.C, law.D[:, -n:], law.dt)

    def select_model(self, sys: Any = None) -> Model:
        """Return the plant to evaluate the gain on, as plain arrays.

        Parameters
        ----------
        sys : control.StateSpace, optional
            The plant. By default it is the run's own.

        Returns
        -------
        Model
            Its inputs are the actuators.
        """
        if sys is None:
            if self.model is None:
                raise ValueError(
                    "The run ended before its data implied a plant: pass sys."
                )
            return self.model
        model, input_count = Model.from_system(sys), len(self.operating_point.inputs)
        self._check_plant(sys, [input_count, len(self.K)])
        if sys.ninputs != input_count:
            return model
        return model.select_inputs(self.specification.control_indices)

    def _check_plant(self, sys: ct.NonlinearIOSystem, input_counts: list[int]) -> None:
        specification, n = self.specification, len(self.specification.state_labels)
        if sys.nstates != n or sys.ninputs not in input_counts:
            raise ct.ControlDimension(
                f"sys has (states, inputs) = {sys.nstates, sys.ninputs}, but the gain "
                f"was learned for {n, input_counts[0]}. Pass the plant without its "
                "integrators and its delay."
            )
        if not sys.dt:
            is_compatible = not self.dt or specification.is_sampled
        else:
            is_unspecified = sys.dt is True or self.dt is True
            is_compatible = bool(
                self.dt
                and not specification.delay_samples[1]
                and (is_unspecified or split_time(sys.dt, self.dt) == (1, 0))
            )
        if not is_compatible:
            raise ct.ControlArgument(
                f"sys has the timebase dt={sys.dt}, but the gain was learned with "
                f"dt={self.dt} and delay={self.delay:g}. Pass the plant with the "
                "timebase that the learner had."
            )

    def _require_convergence(self) -> None:
        if not self.converged:
            raise LearningError(
                f"This run has no converged gain. {self.message} Its last iterate is "
                "in the attributes K and P.",
                self,
                reason=self.reason,
            )

    def _create_summary(self) -> SummaryTable:
        return create_gain_summary(self)


def require_result(value: Any) -> None:
    """Reject anything that is not a whole result."""
    if not isinstance(value, LearningResult):
        raise ct.ControlArgument(
            f"Pass the LearningResult itself, not a {type(value).__name__}: write "
            "result = lqr_gpi(...), without unpacking it."
        )
