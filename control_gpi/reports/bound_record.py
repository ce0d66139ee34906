"""The record that `bound_report` returns, with its table and its plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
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
from .theorem import TheoremBounds, TheoremPremises, evaluate_theorem
lazy from ..display.bounds import plot_bounds

COLUMN_NAMES = (
    *("iteration", "horizon", "residual", "Phi", "C", "D", "E"),
    *("keeps_stability", "lowers_residual", "squares_residual"),
    *("stable", "next_stable", "next_residual", "rate", "order"),
    *("certified_stable", "global_condition", "error_bound", "excess_cost_bound"),
)


@dataclass(frozen=True, eq=False, repr=False)
class BoundReport(SummaryMixin):
    """Bounds and certificates for each kept iterate of a run.

    Entry i belongs to ``history.P[i]``, ``history.K[i]`` and the step that leaves
    them. The last iterate is given the horizon of the step before it. Norms are
    spectral, in the units of the plant, and r is the residual.

    Attributes
    ----------
    verdict : str
        The finding on the last iterate, and what it covers.
    iteration, horizon : ndarray
        The number of the iterate, and γ = kT.
    residual : ndarray
        r = ‖Ric(P)‖.
    Phi : ndarray
        Φ, the integral of ‖exp(Aᵢτ)‖² up to γ. It is computed when it is first read,
        as are the six entries below, which depend on it.
    C, D, E : ndarray
        The bounds of the paper's Theorem 2; NaN where one does not apply, as for
        every digital controller.
    keeps_stability, lowers_residual, squares_residual : ndarray of bool
        Whether its conditions hold by more than the error of the step: r ≤ C for
        a stable next loop, r < D for a lower residual, and r > E for one below r².
    stable, next_stable, next_residual : ndarray
        Whether the gain, as it is applied, stabilizes the undiscounted plant, and the
        outcome of the step (1, 0, or NaN where the next iterate was not kept).
    rate, order : ndarray
        The observed ratio of residuals per step, and order of convergence.
    certified_stable : ndarray of bool
        Whether a Lyapunov function proves `stable`, allowing for rounding and for the
        errors of data. For logs without `sys`, whether the gain passes the
        verification on the full-order model and stabilizes every draw of it.
    global_condition : ndarray of bool
        Whether Aᵢ is stable, P ≻ 0 and Ric(P) ⪯ 0, so that any horizons from
        here on keep stability and lower P to the optimum.
    error_bound : ndarray
        A bound on ‖P − P*‖; inf where none is known.
    excess_cost_bound : ndarray
        A bound on how much more than the optimum the gain costs from a unit state.
    basis : dict
        For each entry, "data" if it rests on data alone, or "model".
    notes : list of str
        What the entries rest on.
    theorem_premises : object or None
        The arrays from which Φ is computed; None for a digital controller.
    observer : BoundReport or None
        For `lqg_gpi`, the report on the observer's run, which solves the dual problem.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> report = gpi.bound_report(gpi.lqr_gpi(1, 1, 1, 1))
    >>> print(report.verdict)
    The last gain is certified to stabilize the plant, and P is within ...
    """

    verdict: str
    basis: Mapping[str, str]
    notes: Sequence[str]
    iteration: Array
    horizon: Array
    residual: Array
    stable: Array
    next_stable: Array
    next_residual: Array
    rate: Array
    order: Array
    certified_stable: Array
    global_condition: Array
    error_bound: Array
    excess_cost_bound: Array
    theorem_premises: TheoremPremises | None
    observer: BoundReport | None = None

    @cached_property
    def _theorem(self) -> TheoremBounds:
        return evaluate_theorem(self.theorem_premises, self.horizon, self.residual)

    @property
    def Phi(self) -> Array:
        """Φ, the integral of ‖exp(Aᵢτ)‖² up to γ."""
        return self._theorem.Phi

    @property
    def C(self) -> Array:
        """The residual up to which the next loop is stable."""
        return self._theorem.C

    @property
    def D(self) -> Array:
        """The residual below which the next one is lower."""
        return self._theorem.D

    @property
    def E(self) -> Array:
        """The residual above which the next one is below its square."""
        return self._theorem.E

    @property
    def keeps_stability(self) -> Array:
        """Whether r ≤ C by more than the error of the step."""
        return self._theorem.keeps_stability

    @property
    def lowers_residual(self) -> Array:
        """Whether r < D by more than the error of the step."""
        return self._theorem.lowers_residual

    @property
    def squares_residual(self) -> Array:
        """Whether r > E by more than the error of the step."""
        return self._theorem.squares_residual

    def to_pandas(self) -> Any:
        """Return every entry, with a row for each kept iterate.

        Returns
        -------
        pandas.DataFrame
            Indexed by the iteration.
        """
        return create_data_frame({name: getattr(self, name) for name in COLUMN_NAMES})

    def plot(
        self,
        ax: Any = None,
        label: str | None = None,
        title: str | None = None,
        rcParams: dict[str, Any] | None = None,
    ) -> ct.ControlPlot:
        """Plot the residual against C, D and E, and the error bounds.

        The marker of each residual shows whether that iterate is certified stable,
        stable without a certificate, or unstable.

        Parameters
        ----------
        ax, label, title, rcParams : optional
            As for `LearningResult.plot`. There are two axes.

        Returns
        -------
        control.ControlPlot
            The lines, the axes and the figure.
        """
        columns = {name: getattr(self, name) for name in COLUMN_NAMES}
        return plot_bounds(columns, ax, label, title, rcParams)

    def _create_summary(self) -> SummaryTable:
        has_theorem = self.theorem_premises is not None
        names = ["iteration", "horizon", "residual", *["Phi", *"CDE"] * has_theorem]
        names += ["stable", "certified_stable", "error_bound"]
        columns = {name: getattr(self, name) for name in names}
        note = "to_pandas() has every entry."
        if has_theorem:
            parts = self.keeps_stability, self.lowers_residual, self.squares_residual
            columns["Theorem 2"] = [
                ",".join(map(str, np.flatnonzero(row) + 1)) or "-"
                for row in np.transpose(parts)
            ]
            note = f"Theorem 2 lists the parts whose condition holds. {note}"
        columns["order"] = self.order.round(2)
        rows = convert_columns_to_rows(columns)
        return SummaryTable(self.verdict, rows, [note, *self.notes])
