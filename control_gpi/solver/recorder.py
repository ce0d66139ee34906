"""The record of a run: scalars for every step, and matrices within a budget."""

import numpy as np

from ..linalg.arrays import Array, compute_frobenius_norm
from .step import SolverState

MATRIX_BUDGET_BYTES = 128 * 2**20
_MIN_KEPT_ITERATES = 4
SCALAR_NAMES = (
    *("residual", "step", "error", "k", "T", "horizon"),
    *("condition", "rank", "accuracy", "plant_time"),
)


class Recorder:
    """Collects a run that works in balanced units, and reports in the user's."""

    def __init__(
        self,
        state: SolverState,
        scale: Array,
        value_offset: Array | float,
        time_unit: float,
    ) -> None:
        """`time_unit` is the user's time per unit of the solver's."""
        self._scale, self._value_factors = scale, 1 / (scale[:, None] * scale)
        self._value_offset, self._time_unit = value_offset, time_unit
        self._rows: list[tuple[float, ...]] = []
        self._latest = 0, state.P, state.K
        self._kept, self._interval = [self._latest], 1
        iterate_bytes = state.P.nbytes + state.K.nbytes
        self._capacity = max(_MIN_KEPT_ITERATES, MATRIX_BUDGET_BYTES // iterate_bytes)

    def add_state(self, state: SolverState, plant_time: float) -> None:
        """Record the step that led to this state."""
        window, evaluation = state.window, state.evaluation
        assert window is not None and evaluation is not None
        k, T = evaluation.k, evaluation.T * self._time_unit
        residual = compute_frobenius_norm(window.M * self._value_factors)
        residual /= window.T * self._time_unit
        quality = window.condition, window.rank, evaluation.accuracy, plant_time
        error = state.termination.error
        self._rows.append((residual, state.change, error, k, T, k * T, *quality))
        self._latest = state.iteration, state.P, state.K
        if state.iteration % self._interval == 0:
            self._kept.append(self._latest)
        if len(self._kept) > self._capacity:
            self._kept, self._interval = self._kept[::2], 2 * self._interval

    def get_latest_iterate(self) -> tuple[Array, Array]:
        """Return the last P and K."""
        _, P, K = self._latest
        return P * self._value_factors + self._value_offset, K / self._scale

    def get_columns(self) -> dict[str, Array]:
        """Return the fields of a History."""
        kept = self._kept + [self._latest] * (self._kept[-1] is not self._latest)
        index, P, K = (np.array(column) for column in zip(*kept, strict=True))
        P *= self._value_factors
        P += self._value_offset
        K /= self._scale
        scalars = np.array(self._rows).reshape(-1, len(SCALAR_NAMES)).T
        return {"index": index, "P": P, "K": K} | dict(
            zip(SCALAR_NAMES, scalars, strict=True)
        )
