"""How far a log and its model can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import control as ct
import numpy as np

from ..display.tables import (
    SummaryMixin,
    SummaryTable,
    convert_columns_to_rows,
    create_data_frame,
)
from ..linalg.arrays import Array
from .sufficiency import ADD_PROBE, RECORD_MORE
lazy from ..display import identification as figures

# Below this excitation ratio, under 1% of an input's variance is its own.
_WEAK_INPUT_RATIO = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class LogDiagnostics(SummaryMixin):
    """The excitation of a log, its noise, and the fit of its model.

    Attributes
    ----------
    states, inputs : list of str
        The names of the measured signals and of the inputs.
    excitation : ndarray
        For each measured signal and then each input, the fraction of its standard
        deviation that the others do not explain. Near 0, its effect is not separable.
    sensor_noise : ndarray
        The estimated standard deviation of each sensor's noise, in its units.
    held_out_fit : ndarray
        For each measured signal, 1 − simulation error / standard deviation, on the
        last quarter of the log, which a refit left out. Noise lowers it too.
    horizon : float
        How far ahead those simulations reach, from the inputs alone.
    widening : float
        The factor on all standard errors, for residuals that correlate with past
        inputs or with nonlinear terms. It is 1 for a good fit.
    has_unexplained_dynamics : bool
        Whether past inputs predict the residuals. No stability is certified then.
    sample_period : float
        The usual time between values of the slowest measured signal.
    used : float
        The fraction of the intervals that were used. The rest are gaps.
    notes : list of str
        Anything else that was found in the data, and what was done about it.
    time, measured, predicted, applied : ndarray
        The held-out data and its inputs, with signals in rows. Gaps are closed up.
    autocorrelation, input_correlation : ndarray
        The correlation of each residual with its own past, (signals, lags), and with
        past inputs, (signals, inputs, lags), from a lag of one sample.
    correlation_band : float
        The size that 99% of those correlations stay below for white residuals.
    orders, order_criteria : ndarray
        The orders that were fitted, and the BIC of each above the lowest.

    Examples
    --------
    >>> import control as ct, numpy as np
    >>> import control_gpi as gpi
    >>> t = np.arange(400) * 0.05
    >>> response = ct.forced_response(ct.ss(-1, 1, 1, 0), t, np.sin(t**2 / 9))
    >>> log = gpi.Trajectory.from_response(response, inputs=["u[0]"])
    >>> gpi.identify_model(log).diagnostics.held_out_fit.round(6)
    array([1.])
    """

    states: Sequence[str]
    inputs: Sequence[str]
    excitation: Array
    sensor_noise: Array
    held_out_fit: Array
    horizon: float
    widening: float
    has_unexplained_dynamics: bool
    sample_period: float
    used: float
    notes: Sequence[str]
    time: Array
    measured: Array
    predicted: Array
    applied: Array
    autocorrelation: Array
    input_correlation: Array
    correlation_band: float
    orders: Array
    order_criteria: Array

    @property
    def verdict(self) -> str:
        """The fit, in a few sentences."""
        worst = int(self.held_out_fit.argmin())
        parts = [
            f"The model explains {max(0, self.held_out_fit[worst]):.1%} of the "
            f"held-out motion of '{self.states[worst]}', the worst signal."
        ]
        if self.widening > 1:
            cause = "dynamics" if self.has_unexplained_dynamics else "nonlinearity"
            parts.append(
                f"The residuals show unexplained {cause}, so the standard errors are "
                f"widened {self.widening:.3g} times."
            )
        if self.used < 0.99:
            parts.append(
                f"{1 - self.used:.0%} of the intervals are gaps, and not used."
            )
        return " ".join([*parts, *self.notes])

    @property
    def cure(self) -> str:
        """What to record to get a better model."""
        if self.excitation[len(self.states) :].min() < _WEAK_INPUT_RATIO:
            return f"The input is almost pure feedback. {ADD_PROBE}"
        if self.widening > 2:
            return (
                "No linear model explains the log: record smaller motions about one "
                "operating point, and check for friction, saturation and other inputs."
            )
        return RECORD_MORE

    def to_pandas(self) -> Any:
        """Return the table, with a row for each signal.

        Returns
        -------
        pandas.DataFrame
            Indexed by the signal's name.
        """
        return create_data_frame(self._get_columns())

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
    ) -> ct.ControlPlot:
        """Plot each measured signal with its held-out prediction, and the excitation.

        `IdentifiedModel.plot` adds the inputs, the residuals, the order and the
        frequency response.

        Parameters
        ----------
        ax, label, title, rcParams : optional
            As for `LearningResult.plot`. There is one axis for each of the first
            eight signals, and one more.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.
        """
        return figures.plot_log_fit(self, ax, label, title, rcParams)

    def _get_columns(self) -> dict[str, Any]:
        blank = np.full(len(self.inputs), np.nan)
        return {
            "signal": [*self.states, *self.inputs],
            "excitation": self.excitation,
            "sensor_noise": np.append(self.sensor_noise, blank),
            "held_out_fit": np.append(self.held_out_fit, blank),
        }

    def _create_summary(self) -> SummaryTable:
        return SummaryTable(self.verdict, convert_columns_to_rows(self._get_columns()))
