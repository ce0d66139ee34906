"""What `lqg_gpi` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np
import scipy.linalg

from ..display.tables import SummaryMixin, SummaryTable
from ..errors import FailureReason, LearningError
from ..identification.diagnostics import LogDiagnostics
from ..identification.identified import IdentifiedModel
from ..identification.observer_noise import ObserverNoise
from ..linalg.arrays import Array
from ..linalg.margins import Margins
from ..problems.compensator import Compensator, compute_loop_margins, extract_feedback
from ..problems.controller import LinearController
from ..problems.model import Model
from ..problems.output_feedback import DesignPlant, NoiseCovariances
from ..problems.output_specification import OutputSpecification
from ..problems.records import RecordMixin
from ..problems.systems import create_model_system, create_state_space
from . import lqg_loops
from .linear import LearningResult
from .lqg_summary import create_lqg_summary
from .saturation import create_saturated_controller
lazy from .lqg_plotting import plot_lqg_result


@dataclass(frozen=True)
class Detuning:
    """The factors by which a design departs from the nominal one, for robustness.

    Attributes
    ----------
    sensor_noise, input_disturbance : float
        The factors on the variances that the observer assumes.
    integrator_weight : float
        The factor on the default weight of the integrators.
    """

    sensor_noise: float = 1.0
    input_disturbance: float = 1.0
    integrator_weight: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class LQGResult(SummaryMixin, RecordMixin):
    """An output-feedback controller, with the evidence for it.

    The law is u = F·y_d − K[x̂; z] − Ge, with the innovation e = y − Cx̂ − Du, the
    estimate x̂⁺ = Ax̂ + Bu + Le (or dx̂/dt likewise) and any integrators z. It unpacks as
    ``K, P, E``, like the result of `lqr_gpi`.

    Attributes
    ----------
    K, P, E : ndarray
        The regulator's gain, value matrix and poles. Its states are those of `system`
        with any more inputs in transit, and then any integrators: see `state_labels`.
    L : ndarray
        The observer gain, as from `control.lqe` or `control.dlqe`.
    innovation_gain : ndarray
        G, by which a digital controller acts on the newest measurement. It is zero in
        continuous time, and for a plant with feedthrough.
    feedforward : ndarray
        F, which gives the steady state nearest to the set points y_d.
    regulator, observer : LearningResult
        The two runs of the solver, each with its history. The observer's is of the
        dual problem: its P is the covariance of the estimation error, and its E are
        the other poles of the closed loop.
    reason : FailureReason or None
        Why the controller must not be used; None if it can be.
    message : str
        What the verification found.
    specification, model, design_plant : object
        The design, the plant, and the plant with its sampling and `delay`, as plain
        arrays. `Q`, `R`, `dt`, `delay`, the labels and `system` read them.
    noise : object
        All the noise that the observer assumes, as the covariances `process`, `sensor`
        and `cross`.
    QN, RN : ndarray
        The covariances of the noise at the inputs and at the outputs. For logs they
        are per sample, and leave out any noise of the log that is not of this form.
    operating_point : control.OperatingPoint
        The equilibrium that the controller acts about, with `outputs` and `inputs`.
    predicted_cost : float
        The stationary mean of y'Qy + u'Ru, at the samples. For logs it is under the
        noise of the log, and y includes the sensor noise.
    cost_range : (float, float)
        Its 95% range, from the uncertainty of the identified dynamics and noise.
    identified_model : IdentifiedModel or None
        For logs, the model on which the controller was designed and verified.
    observer_noise : object or None
        For logs, QN and RN together with that other noise, at the period of the log.
    detuning : object
        The factors `sensor_noise`, `input_disturbance` and `integrator_weight` that
        the uncertainty of that model called for. All are 1 for the nominal design.
    is_certified : bool
        Whether it stabilizes the given plant or, for logs, every drawn model, with no
        unexplained dynamics in the residuals.
    notes : list of str
        What the design adds to the summary.

    Examples
    --------
    >>> import control as ct
    >>> import control_gpi as gpi
    >>> result = gpi.lqg_gpi(ct.ss(0, 1, 1, 0), 4, 1, QN=9, RN=1)
    >>> result.K.round(6), result.L.round(6), round(result.predicted_cost, 6)
    (array([[2.]]), array([[3.]]), 30.0)
    """

    K: Array
    P: Array
    E: Array
    L: Array
    innovation_gain: Array
    feedforward: Array
    regulator: LearningResult
    observer: LearningResult
    reason: FailureReason | None
    message: str
    specification: OutputSpecification
    model: Model
    design_plant: DesignPlant
    noise: NoiseCovariances
    QN: Array
    RN: Array
    operating_point: ct.OperatingPoint
    predicted_cost: float
    cost_range: tuple[float, float]
    identified_model: IdentifiedModel | None = None
    observer_noise: ObserverNoise | None = None
    detuning: Detuning = Detuning()
    is_certified: bool = True
    notes: Sequence[str] = ()

    exported_properties = (
        *("converged", "Q", "R", "N", "dt", "delay"),
        *("state_labels", "input_labels", "output_labels", "system"),
    )

    def __iter__(self) -> Iterator[Array]:
        self._require_convergence()
        return iter((self.K.copy(), self.P.copy(), self.E.copy()))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 3

    @property
    def converged(self) -> bool:
        """Whether both runs converged and the controller passed its verification."""
        return self.reason is None

    @property
    def Q(self) -> Array:
        """The weight of the outputs and any integrators."""
        specification = self.specification
        return scipy.linalg.block_diag(specification.Q, specification.integrator_weight)

    @property
    def R(self) -> Array:
        """The weight of the inputs."""
        return self.specification.R.copy()

    @property
    def N(self) -> Array:
        """The cross weight of the outputs and the inputs, which is zero."""
        return np.zeros((len(self.Q), len(self.K)))

    @property
    def dt(self) -> float:
        """The timebase of the controller: 0 if it is continuous."""
        return self.specification.dt

    @property
    def delay(self) -> float:
        """The compensated delay of the inputs that `system` does not have."""
        return self.specification.delay

    @property
    def state_labels(self) -> list[str]:
        """The names of the columns of K."""
        return self.regulator.state_labels

    @property
    def input_labels(self) -> list[str]:
        """The names of the actuators."""
        return list(self.specification.input_labels)

    @property
    def output_labels(self) -> list[str]:
        """The names of the measured outputs."""
        return list(self.specification.output_labels)

    @property
    def system(self) -> ct.StateSpace:
        """The given plant, or the identified one with the states of its noise."""
        return create_model_system(self.model)

    @property
    def diagnostics(self) -> LogDiagnostics | None:
        """For logs, the excitation, the noise and the fit to held-out data."""
        return self.identified_model.diagnostics if self.identified_model else None

    @property
    def margins(self) -> Margins:
        """On the design model, for each input: the range of stable `gain` factors, the
        `phase` margin in degrees, and the `delay` margin in time units.
        """
        return compute_loop_margins(self.design_plant.model, self.create_control_law())

    def controller(
        self, name: str | None = None, input_limits: Any = None
    ) -> ct.NonlinearIOSystem:
        """Return the controller as a system.

        Parameters
        ----------
        name : str, optional
            The name of the system.
        input_limits : (lower, upper), optional
            The limits of the inputs, in absolute units. The controller then saturates,
            feeds its observer the saturated input, has anti-windup, and takes and
            returns absolute signals.

        Returns
        -------
        control.StateSpace or control.NonlinearIOSystem
            Its inputs are a set point `yd` for each output, and then the outputs. Its
            zero state is at rest at `operating_point`. Without limits it is a
            StateSpace, and all signals are deviations from that point.

        Raises
        ------
        LearningError
            If the controller failed its verification.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.lqg_gpi(ct.ss(0, 1, 1, 0), 4, 1, QN=9, RN=1, dt=0.1)
        >>> result.controller(input_limits=(-1, 1)).output(0, [0], [5, 0])
        array([1.])
        """
        self._require_convergence()
        law, specification = self.create_control_law(), self.specification
        linear = create_state_space(
            (law.A, law.B, law.C, law.D),
            law.dt,
            self.state_labels,
            [*specification.set_point_labels, *self.output_labels],
            self.input_labels,
            name,
        )
        if input_limits is None:
            return linear
        point = self.operating_point
        return create_saturated_controller(
            linear,
            input_limits,
            np.tile(point.outputs, 2),
            point.inputs[list(specification.control_indices)],
            self._create_compensator().create_command_matrix(self.design_plant.model),
            slice(len(self.L), None),
            self.E,
            name,
        )

    def closed_loop(
        self, sys: Any = None, params: Mapping[str, Any] | None = None
    ) -> ct.NonlinearIOSystem:
        """Return a plant under the controller, discrete if that is digital.

        Parameters
        ----------
        sys : control.LTI or control.NonlinearIOSystem, optional
            The plant, of any order, with its own dead time but without the `delay`,
            which the loop adds. The default is `system`.
        params : dict, optional
            The parameters of a nonlinear `sys`.

        Returns
        -------
        control.StateSpace or control.NonlinearIOSystem
            Its inputs are `yd` and any inputs outside `control_indices`, as deviations
            from `operating_point`. Its outputs are the plant's outputs, then the
            commanded inputs. For a nonlinear plant, the outputs are absolute.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> result = gpi.lqg_gpi(ct.ss(0, 1, 1, 0), 4, 1, QN=9, RN=1)
        >>> sorted(result.closed_loop().poles().real.round(4).tolist())
        [-3.0, -2.0]
        """
        if isinstance(sys, ct.NonlinearIOSystem) and not isinstance(sys, ct.StateSpace):
            return lqg_loops.create_nonlinear_loop(self, sys, params)
        return lqg_loops.create_linear_loop(self, self.sample_plant(sys))

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
        *,
        sys: Any = None,
    ) -> ct.ControlPlot:
        """Plot both runs' convergence, the responses to a set-point step and to a load
        step, and the sensitivity.

        Parameters
        ----------
        ax, label, title, rcParams : optional
            As for `LearningResult.plot`. There are five axes.
        sys : control.LTI, optional
            The true plant, whose responses are drawn beside those of `system`.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.

        Examples
        --------
        >>> import control as ct
        >>> import control_gpi as gpi
        >>> gpi.lqg_gpi(ct.ss(0, 1, 1, 0), 4, 1, QN=9, RN=1).plot().axes.shape
        (5, 1)
        """
        if isinstance(ax, ct.LTI):
            ax, sys = None, ax
        return plot_lqg_result(self, sys, ax, label, title, rcParams)

    def create_control_law(self) -> LinearController:
        """Return the law from [y_d; y] to the input, as plain arrays.

        Returns
        -------
        LinearController
            A, B, C, D and dt.
        """
        compensator = self._create_compensator()
        return compensator.create_control_law(self.design_plant, self.specification)

    def create_feedback(self) -> LinearController:
        """Return the law from the measured outputs to the input, as plain arrays.

        Returns
        -------
        LinearController
            A, B, C, D and dt, with the sign of the feedback included.
        """
        return extract_feedback(self.create_control_law())

    def sample_plant(self, sys: Any = None) -> Model:
        """Return a plant as the controller drives it, as plain arrays.

        Parameters
        ----------
        sys : control.LTI, optional
            The plant, as for `closed_loop`. The default is `system`.

        Returns
        -------
        Model
            From the actuators to the outputs, in the controller's timebase, with the
            `delay` as states.
        """
        if sys is None:
            return self.design_plant.model
        return lqg_loops.sample_system(self, sys)

    def _create_compensator(self) -> Compensator:
        return Compensator(self.K, self.L, self.innovation_gain, self.feedforward)

    def _require_convergence(self) -> None:
        if not self.converged:
            raise LearningError(self.message, self, reason=self.reason)

    def _create_summary(self) -> SummaryTable:
        return create_lqg_summary(self)
