"""The result of `identify_model`."""

import math
from dataclasses import dataclass, replace
from typing import Any

import control as ct
import numpy as np

from ..display.tables import SummaryMixin, SummaryTable
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..problems.labels import create_default_labels
from ..problems.model import Model
from ..problems.records import RecordMixin
from ..problems.systems import create_state_space
from .coprime import convert_to_coprime_draws
from .diagnostics import LogDiagnostics
from .innovations import CandidateModel, InnovationsModel
from .operating_point import check_equilibrium, find_nearest_equilibrium
from .reduction import compute_rates
lazy from ..display import identification as figures

_PLOT_DRAW_COUNT = 100


@dataclass(frozen=True, eq=False)
class StateModel:
    """dx/dt = Ax + Bu, where x is the measured signals.

    Attributes
    ----------
    A, B : ndarray
        The slowest dynamics, with faster modes and dead time taken as instantaneous.
    covariance_factor : ndarray
        The error of [A B] is the sum of these times independent standard normals.
    """

    A: Array
    B: Array
    covariance_factor: Array


@dataclass(frozen=True, eq=False, repr=False)
class IdentifiedModel(SummaryMixin, RecordMixin):
    """A model of a log, with its uncertainty. Every learner takes it for its logs.

    Attributes
    ----------
    system : control.StateSpace
        The discrete model at the log's period, from the inputs to the measured
        signals, in deviations from `operating_point`. Dead time is included as states.
    order : int
        The number of states of the plant, without dead time.
    delay : ndarray
        The dead time of each input, in time units.
    period : float
        The time between the samples of the log.
    operating_point : control.OperatingPoint
        An equilibrium, with `inputs` and `outputs`. `states` repeats `outputs`.
    diagnostics : LogDiagnostics
        The excitation, the noise and the residuals.
    nominal : InnovationsModel
        The matrices of the estimate, with its Kalman gain and noise covariance.
    candidates : tuple of CandidateModel
        The estimate, and then the other orders and dead times that fit the data.
    output_std, input_std : ndarray
        The root mean square of each signal about its mean. For a constant input, its
        distance from the operating point.
    duration : float
        The time that the used samples cover.
    state_model : StateModel or None
        The continuous model that `lqr_gpi` designs on.
    state_model_failure : str or None
        Why there is no such model.
    has_ambiguous_time_unit : bool
        Whether a log's times look like epoch counts in a unit below seconds.

    Examples
    --------
    >>> import control as ct, numpy as np
    >>> import control_gpi as gpi
    >>> u = np.repeat(np.random.default_rng(0).choice([-1.0, 1.0], 50), 10)
    >>> response = ct.forced_response(ct.tf(1, [1, 1, 4]).sample(0.1), inputs=u)
    >>> model = gpi.identify_model(gpi.Trajectory(response.t, response.y, u))
    >>> model.order, round(float(model.system.dcgain()), 6)
    (2, 0.25)
    """

    exported_properties = "system", "order", "period", "input_labels", "output_labels"

    candidates: tuple[CandidateModel, ...]
    delay: Array
    operating_point: ct.OperatingPoint
    diagnostics: LogDiagnostics
    output_std: Array
    input_std: Array
    duration: float
    state_model: StateModel | None
    state_model_failure: str | None
    has_ambiguous_time_unit: bool

    @property
    def nominal(self) -> InnovationsModel:
        """The estimate."""
        return self.candidates[0].nominal

    @property
    def order(self) -> int:
        """The number of states of the plant, without dead time."""
        return len(self.nominal.A) - self.nominal.disturbance_order

    @property
    def period(self) -> float:
        """The time between the samples of the log."""
        return self.nominal.period

    @property
    def output_labels(self) -> list[str]:
        """The names of the measured signals."""
        return list(self.diagnostics.states)

    @property
    def input_labels(self) -> list[str]:
        """The names of the inputs."""
        return list(self.diagnostics.inputs)

    @property
    def system(self) -> ct.StateSpace:
        """The discrete model from the inputs to the measured signals."""
        plant = self.nominal.remove_disturbance_states().absorb_delay()
        return create_state_space(
            (plant.A, plant.B, plant.C, plant.D),
            self.period,
            create_default_labels("x", len(plant.A)),
            self.input_labels,
            self.output_labels,
        )

    def replace_operating_point(self, point: ct.OperatingPoint) -> IdentifiedModel:
        """Return the same model about another equilibrium.

        Parameters
        ----------
        point : control.OperatingPoint
            Its `states` are the measured signals.

        Returns
        -------
        IdentifiedModel
            A copy with that operating point.

        Raises
        ------
        ValueError
            If the point is not an equilibrium of the model.
        """
        plant, p = self.nominal.remove_disturbance_states(), len(self.output_std)
        n, scale = len(plant.A), np.append(self.output_std, self.input_std)
        system = np.block([[plant.A, plant.B], [plant.C, plant.D]])
        system[n:] /= scale[:p, None]
        system[:, n:] *= scale[p:]
        old, new = (
            np.append(x.states, x.inputs) for x in (self.operating_point, point)
        )
        shift = find_nearest_equilibrium(
            system, n, np.zeros(n + p), (new - old) / scale
        )
        check_equilibrium(new, old + scale * shift, scale, p, self.diagnostics.widening)
        point = ct.OperatingPoint(new[:p], new[p:], outputs=new[:p])
        return replace(self, operating_point=point)

    def draw_models(
        self, count: int, seed: int = 0, scale: float = 1.0
    ) -> list[InnovationsModel]:
        """Draw models that fit the data.

        Parameters
        ----------
        count : int
            The number of models, which the candidates share by their probability.
        seed : int, optional
            The seed of the random numbers.
        scale : float, optional
            A factor on the standard errors.

        Returns
        -------
        list of InnovationsModel
            One stack of models for each candidate that is drawn.
        """
        random = np.random.default_rng(seed)
        totals = np.cumsum([each.probability for each in self.candidates])
        counts = np.diff(np.round(count * totals).astype(int), prepend=0)
        return [
            convert_to_coprime_draws(
                each.nominal,
                each.perturb(
                    random.normal(0, scale, (size, len(each.covariance_factor)))
                ),
                self.output_std,
                self.input_std,
            )
            for each, size in zip(self.candidates, counts, strict=True)
            if size
        ]

    def create_state_model(self) -> Model:
        """Return `state_model` as the plant of an LQR problem.

        Returns
        -------
        Model
            The continuous dynamics, with their covariance factor and signal names.

        Raises
        ------
        LearningError
            If the samples are too slow for a continuous model.
        """
        if (model := self.state_model) is None:
            message = str(self.state_model_failure)
            raise LearningError(message, reason=FailureReason.UNDERSAMPLED)
        return Model(
            model.A,
            model.B,
            self.output_labels,
            self.input_labels,
            is_estimated=True,
            covariance_factor=model.covariance_factor,
        )

    def describe_hidden_dynamics(self) -> str | None:
        """Name the dynamics for which the measured signals are not a state.

        Returns
        -------
        str or None
            A phrase such as "a mode at 50 rad/s and a dead time of 0.02", or None.
        """
        plant = self.nominal.remove_disturbance_states()
        rates = compute_rates(plant.A)[1] / self.period
        hidden = rates[np.argsort(np.abs(rates))][len(plant.C) :]
        # A mode past the Nyquist frequency acts as part of a sample of dead time.
        speeds = np.minimum(np.abs(hidden), math.pi / self.period)
        parts = list(dict.fromkeys(f"a mode at {speed:.3g} rad/s" for speed in speeds))
        for label, delay, column in zip(
            self.input_labels, self.delay, plant.D.T, strict=True
        ):
            if delay:
                parts.append(f"a dead time of {delay:.3g} on '{label}'")
            elif column.any():
                parts.append(f"feedthrough from '{label}'")
        return " and ".join(parts) or None

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
    ) -> ct.ControlPlot:
        """Plot the inputs, the held-out prediction, the residual correlation, the
        choice of order, and the frequency response with its 95% band.

        Parameters
        ----------
        ax, label, title, rcParams : optional
            As for `LearningResult.plot`. There is one axis for each of the first
            four measured signals, and five more.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.
        """
        frequencies = np.geomspace(2 / self.duration, 1 / self.period, 300) * math.pi
        draws = [
            np.abs(
                stack.remove_disturbance_states().compute_frequency_response(
                    frequencies
                )
            )
            for stack in self.draw_models(_PLOT_DRAW_COUNT)
        ]
        band = np.quantile(np.concatenate(draws), [0.025, 0.975], axis=0)
        response = (
            frequencies,
            self.nominal.compute_frequency_response(frequencies),
            band,
        )
        return figures.plot_model(
            self.diagnostics, *response, ax, label, title, rcParams
        )

    def _create_summary(self) -> SummaryTable:
        rows = [
            ("order", self.order),
            ("dead time", ", ".join(f"{delay:.4g}" for delay in self.delay)),
            ("period", self.period),
            ("inputs", ", ".join(self.input_labels)),
            ("outputs", ", ".join(self.output_labels)),
        ]
        title = "A model that was identified from data"
        return SummaryTable(title, rows, [self.diagnostics.verdict], has_header=False)
