"""What each fixed horizon costs on one plant, beside the automatic schedule."""

import math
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
from ..errors import LearningError
from ..learners.lqr import lqr_gpi
from ..linalg.arrays import TINY, Array, compute_frobenius_norm, set_read_only
from ..problems import validation
from ..results.linear import LearningResult
lazy from ..display.sweep import plot_sweep

_METRIC_NAMES = "iterations", "overshoot", "plant_time"


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSweep(SummaryMixin):
    """The effort of GPI at each horizon; NaN where it did not converge.

    Attributes
    ----------
    horizon : ndarray
        The horizons γ = kT.
    iterations : ndarray
        The iterations to convergence.
    overshoot : ndarray
        The largest ‖Pᵢ‖ over ‖P*‖, minus 1.
    plant_time : ndarray
        The time for which the plant had to run.
    automatic : dict
        The same three figures for the automatic schedule.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> gpi.sweep_horizons(-1, 1, 1, 1, horizons=[0.1, 1]).horizon
    array([0.1, 1. ])
    """

    horizon: Array
    iterations: Array
    overshoot: Array
    plant_time: Array
    automatic: dict[str, float]

    def to_pandas(self) -> Any:
        """Return the figures of the fixed horizons.

        Returns
        -------
        pandas.DataFrame
            Indexed by the horizon.
        """
        return create_data_frame(self._get_columns())

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
    ) -> ct.ControlPlot:
        """Plot the three figures against γ, with the automatic schedule marked.

        Parameters
        ----------
        ax, label, title, rcParams : optional
            As for `LearningResult.plot`. There are three axes.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.
        """
        return plot_sweep(
            self._get_columns(), self.automatic, ax, label, title, rcParams
        )

    def _get_columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("horizon", *_METRIC_NAMES)}

    def _create_summary(self) -> SummaryTable:
        rows = [
            *convert_columns_to_rows(self._get_columns()),
            ["automatic", *self.automatic.values()],
        ]
        return SummaryTable(
            "Effort against the horizon; '-' means no convergence", rows
        )


def sweep_horizons(
    *args: Any, horizons: Any = None, T: float | None = None, **options: Any
) -> HorizonSweep:
    """Run GPI at several fixed horizons, and with the automatic schedule.

    Parameters
    ----------
    *args
        ``(sys, Q, R[, N])`` or ``(A, B, Q, R[, N])``, as for `lqr_gpi`.
    horizons : array_like, optional
        The values of γ = kT. By default they are spread about the slowest time
        constant of the optimal loop.
    T : float, optional
        The window length; each γ is rounded to a multiple of it. By default
        k = 1 and T = γ, which gives the same iterates for more plant time. For a
        digital controller, γ is rounded to whole samples.
    **options
        Other keywords of `lqr_gpi`, such as `P0` and `rtol`, for every run.

    Returns
    -------
    HorizonSweep
        Iterations, overshoot of P and plant time, as a table with a plot.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> sweep = gpi.sweep_horizons(-1, 1, 1, 1, P0=0)
    >>> bool(sweep.iterations[0] > 10 * sweep.automatic["iterations"])
    True
    """
    if "k" in options:
        raise ct.ControlArgument("sweep_horizons sets k. Give horizons and T instead.")
    if T is not None:
        T = validation.validate_positive_number(T, "T")
    automatic = lqr_gpi(*args, **options)
    if automatic.identified_model is not None:
        args = automatic.identified_model, *args[1:]
    dt = float(automatic.dt)
    if horizons is None:
        poles = automatic[2]
        rates = np.log(np.maximum(np.abs(poles), 1 / math.e)) / dt if dt else poles.real
        horizons = np.geomspace(0.03, 30, 13) / np.abs(rates).min()
    given = validation.validate_real_array(horizons, "horizons").ravel()
    horizons = np.unique(
        [validation.validate_positive_number(h, "Each horizon") for h in given]
    )
    if step := T or dt:
        horizons = np.unique(np.maximum(np.round(horizons / step), 1)) * step
    metrics = np.full((len(horizons), len(_METRIC_NAMES)), math.nan)
    for row, horizon in zip(metrics, horizons, strict=True):
        window = T or horizon
        try:
            row[:] = _compute_metrics(
                lqr_gpi(*args, k=round(horizon / window), T=window, **options)
            )
        except LearningError:
            continue
    iterations, overshoot, plant_time = set_read_only(metrics).T
    automatic_metrics = dict(
        zip(_METRIC_NAMES, _compute_metrics(automatic), strict=True)
    )
    return HorizonSweep(
        set_read_only(horizons), iterations, overshoot, plant_time, automatic_metrics
    )


def _compute_metrics(result: LearningResult) -> tuple[float, float, float]:
    overshoot = (
        max(map(compute_frobenius_norm, result.history.P[1:]))
        / (compute_frobenius_norm(result.P) + TINY)
        - 1
    )
    return (
        float(result.iterations),
        max(overshoot, 0.0),
        float(result.history.plant_time[-1]),
    )
