"""What a run did: the history of its steps, and one iterate for a callback."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..display.tables import (
    SummaryMixin,
    SummaryTable,
    convert_columns_to_rows,
    create_data_frame,
)
from ..linalg.arrays import Array
from ..solver.recorder import SCALAR_NAMES


@dataclass(frozen=True, eq=False, repr=False)
class History(SummaryMixin):
    """What each iteration did.

    Entry i of a scalar describes the step from iterate i to iterate i + 1.

    Attributes
    ----------
    index : ndarray
        The iterates whose matrices are kept. 0 is the start, and the last
        iterate is always there. Past 128 MiB, every second one is dropped.
    P, K : ndarray
        The value matrices and the gains of those iterates, stacked.
    residual : ndarray
        The Bellman error of the window per unit time, in the Frobenius norm.
        It tends to the Riccati residual as the window gets short.
    step : ndarray
        The relative change of P or K, whichever is larger.
    error : ndarray
        The estimated relative error after the step; inf where it is unknown.
    k, T, horizon : ndarray
        The number of backups, the window length, and their product γ.
    condition, rank : ndarray
        The condition number and the rank of the scaled regression.
    accuracy : ndarray
        The relative accuracy of the step itself, as against the paper's (32).
        Automatic steps on 16 states or more are inexact until the end.
    plant_time : ndarray
        The time for which the plant has run, up to the end of the step. For a
        log it is the length of the log, which every step reuses.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> history = gpi.lqr_gpi(-1, 1, 1, 1, k=2, T=0.25, P0=0, iterations=3).history
    >>> history.horizon
    array([0.5, 0.5, 0.5])
    >>> history.P.shape
    (4, 1, 1)
    """

    index: Array
    P: Array
    K: Array
    residual: Array
    step: Array
    error: Array
    k: Array
    T: Array
    horizon: Array
    condition: Array
    rank: Array
    accuracy: Array
    plant_time: Array

    def to_pandas(self) -> Any:
        """Return the scalars, with a row for each iteration.

        Returns
        -------
        pandas.DataFrame
            Indexed by the iterate that the step leaves.
        """
        return create_data_frame(self._get_columns())

    def _get_columns(self) -> dict[str, Array]:
        scalars = {name: getattr(self, name) for name in SCALAR_NAMES}
        return {"iteration": np.arange(len(self.step)), **scalars}

    def _create_summary(self) -> SummaryTable:
        return SummaryTable(
            f"History of {len(self.step)} iterations",
            convert_columns_to_rows(self._get_columns()),
        )


@dataclass(frozen=True, eq=False)
class Iterate:
    """What a callback sees after each iteration.

    Attributes
    ----------
    iteration : int
        The number of iterations so far.
    P, K : ndarray
        The new value matrix and gain.
    step : float
        Their relative change.
    horizon : float
        The horizon kT of the step.
    error : float
        The estimated relative error; inf where it is unknown.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> iterates = []
    >>> _ = gpi.lqr_gpi(1, 1, 1, 1, iterations=2, callback=iterates.append)
    >>> [iterate.iteration for iterate in iterates]
    [1, 2]
    """

    iteration: int
    P: Array
    K: Array
    step: float
    horizon: float
    error: float
