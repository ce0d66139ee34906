"""The record that `compare` returns, with its table and its plot."""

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
from ..linalg.margins import Margins
from ..problems import validation
from ..problems.diagnosis import format_pole
from ..reference.solutions import Solution
from .responses import LoopSet, create_time_points, simulate_responses
lazy from ..display.comparison import LoopCurves, plot_comparison

_MAX_PLOTTED_OUTPUTS, _MAX_PLOTTED_INPUTS = 4, 2


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SummaryMixin):
    """Controllers beside the analytic optimum. Each array has an entry per controller.

    Attributes
    ----------
    labels : list of str
        The names of the controllers.
    stable : ndarray of bool
        Whether each loop is stable, as it is applied.
    period : ndarray
        The period at which each is applied; 0 for continuous feedback.
    gain_error : ndarray
        ‖K − K*‖ / ‖K*‖, in the Frobenius norm; for LQG, the larger of that and the
        observer's. It is NaN for a controller with other states or another period.
    cost : ndarray
        The mean cost from the plant's unit initial states, with the controller at
        rest. For LQG, the stationary mean of y'Qy + u'Ru. It is inf if unstable.
    excess_cost : ndarray
        The cost over that of the optimum, minus 1.
    poles : ndarray, or list of ndarray if their numbers differ
        The closed-loop poles, slowest first. Those of a digital loop are in z.
    gain_margin : ndarray
        For each input, the lowest and the highest factor on its gain that keep
        the loop stable, with the other loops closed. 0 means that any reduction does.
    phase_margin : ndarray
        For each input, the phase margin in degrees.
    delay_margin : ndarray
        For each input, the further delay that destabilizes the loop, in time units.
    reference : tuple
        The analytic ``K, P, E``; for LQG, those of the regulator.
    reference_observer_gain : ndarray or None
        For LQG, the analytic L.
    reference_cost : float
        The cost of the optimum.
    reference_margins : object
        Its `gain`, `phase` and `delay` margins.
    estimated : bool
        Whether the plant is an estimate from data, and not the truth.
    notes : list of str
        What the figures rest on.
    loops : object
        The closed loops as plain arrays, for `plot`.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.compare(gpi.lqr_gpi(1, 1, 3, 1)).gain_margin.round(3)
    array([[[0.333,   inf]]])
    """

    labels: Sequence[str]
    stable: Array
    period: Array
    gain_error: Array
    cost: Array
    excess_cost: Array
    poles: Array | Sequence[Array]
    gain_margin: Array
    phase_margin: Array
    delay_margin: Array
    reference: Solution
    reference_observer_gain: Array | None
    reference_cost: float
    reference_margins: Margins
    estimated: bool
    notes: Sequence[str]
    loops: LoopSet

    def to_pandas(self) -> Any:
        """Return the table, with the margins of the worst input.

        Returns
        -------
        pandas.DataFrame
            A row for each controller, and a last one for the analytic optimum.
        """
        return create_data_frame(self._get_columns())

    def plot(
        self,
        x0: Any = None,
        timepts: Any = None,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
        *,
        step: str | None = None,
    ) -> ct.ControlPlot:
        """Plot the responses to an initial state and to a step, and the poles.

        One more panel has the difference of the first response from the optimum's.

        Parameters
        ----------
        x0 : array_like, optional
            The initial state or, where the plant has others too, the initial measured
            signals. By default every entry is 1.
        timepts : array_like, optional
            Evenly spaced times. By default they last until the loops settle.
        ax : array_like of matplotlib.axes.Axes, optional
            Two columns of axes, with a row for each of the first four outputs and the
            first two inputs, and one more. Given one axis for each of those signals,
            only the response to `x0` is drawn.
        label, title, rcParams : optional
            As for `LearningResult.plot`.
        step : str, optional
            The name of a signal, for a unit step of its set point, or of an input, for
            a unit load there. The default is the first output that can be held at 1.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.
        """
        loops, basis = self.loops, self.loops.initial_states
        x0 = np.ones(len(basis.T)) if x0 is None else x0
        state = basis @ validation.validate_vector(x0, "x0", len(basis.T))
        times = create_time_points(loops.closed, timepts)
        index, step_title = loops.find_step(step)
        outputs = loops.output_indices[:_MAX_PLOTTED_OUTPUTS]
        inputs = range(loops.signal_count, len(loops.labels))[:_MAX_PLOTTED_INPUTS]
        curves = []
        for name, loop, poles in zip(
            [*self.labels, "analytic"], loops.closed, self._get_poles(), strict=True
        ):
            own_times, values = simulate_responses(loop, state, index, times)
            is_stable = (abs(poles[0]) - 1 if loop.dt else poles[0].real) < 0
            values = values[:, [*outputs, *inputs]]
            curves.append(
                LoopCurves(name, own_times, values, poles, loop.dt, is_stable)
            )
        return plot_comparison(
            curves,
            [loops.labels[i] for i in outputs],
            [loops.labels[i] for i in inputs],
            step_title,
            ax,
            label,
            title or f"{'Estimated c' if self.estimated else 'C'}losed-loop responses",
            rcParams,
        )

    def _get_poles(self) -> list[Array]:
        return [*self.poles, self.loops.reference_poles]

    def _get_columns(self) -> dict[str, Any]:
        reference = self.reference_margins
        gain = np.array([*self.gain_margin, reference.gain])
        return {
            "gain": [*self.labels, "analytic"],
            "gain_error": np.append(self.gain_error, np.nan),
            "excess_cost": np.append(self.excess_cost, np.nan),
            "slowest_pole": [poles[0] for poles in self._get_poles()],
            "lowest_gain": gain[..., 0].max(axis=1),
            "highest_gain": gain[..., 1].min(axis=1),
            "phase_margin": np.min([*self.phase_margin, reference.phase], axis=1),
            "delay_margin": np.min([*self.delay_margin, reference.delay], axis=1),
            "cost": np.append(self.cost, self.reference_cost),
            "period": np.append(self.period, self.loops.reference_period),
        }

    def _create_summary(self) -> SummaryTable:
        columns = self._get_columns()
        columns["slowest_pole"] = [
            f"|z| = {abs(pole):.6g}" if loop.dt else format_pole(pole)
            for pole, loop in zip(
                columns["slowest_pole"], self.loops.closed, strict=True
            )
        ]
        if len(set(columns["period"])) == 1:
            del columns["period"]
        rows = convert_columns_to_rows(columns)
        return SummaryTable("Learned against analytic", rows, self.notes)
