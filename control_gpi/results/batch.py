"""What lqr_gpi_batch returns."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..display.tables import SummaryMixin, SummaryTable
from ..errors import FailureReason, LearningError
from ..linalg.arrays import Array
from ..problems.records import RecordMixin


@dataclass(frozen=True, eq=False, repr=False)
class BatchResult(SummaryMixin, RecordMixin):
    """The gains of many plants, on the leading axes of the batch.

    It unpacks as stacked ``K, P, E``. Unpacking raises `LearningError` if any
    plant failed; the attributes can still be read.

    Attributes
    ----------
    K, P, E : ndarray
        The gains, the value matrices and the closed-loop poles. The entries of
        a failed plant are NaN, so that they cannot pass for a gain.
    converged : ndarray of bool
        Whether each plant has a converged, stabilizing gain.
    reasons : ndarray of object
        The `FailureReason` of each plant, or None where it converged.
    messages : dict
        The cause and the remedy of each failure, by its index in C order.
    dt : float or True
        The timebase of the gains.

    Examples
    --------
    >>> import control_gpi as gpi
    >>> result = gpi.lqr_gpi_batch([[1.0]], [[[1.0]], [[0.0]]], 3, 1)
    >>> result.converged.tolist(), result.reasons[1].name
    ([True, False], 'NOT_STABILIZABLE')
    """

    K: Array
    P: Array
    E: Array
    converged: Array
    reasons: Array
    messages: Mapping[int, str]
    dt: float

    def __iter__(self) -> Iterator[Array]:
        if self.messages:
            reason: FailureReason = self.reasons.flat[min(self.messages)]
            raise LearningError(
                f"{len(self.messages)} of {self.converged.size} plants have no gain; "
                f"the others are in the attribute K. {self._describe_first_failure()}",
                self,
                reason=reason,
            )
        return iter((self.K.copy(), self.P.copy(), self.E.copy()))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 3

    def _describe_first_failure(self) -> str:
        first = min(self.messages)
        index = [int(i) for i in np.unravel_index(first, self.converged.shape)]
        return f"Plant {index}: {self.messages[first]}"

    def _create_summary(self) -> SummaryTable:
        counts = Counter(reason or "converged" for reason in self.reasons.flat)
        m, n = self.K.shape[-2:]
        title = (
            f"GPI on a batch of shape {self.converged.shape}: {n} states, {m} inputs"
        )
        notes = [self._describe_first_failure()] if self.messages else []
        return SummaryTable(title, [("outcome", "plants"), *counts.items()], notes)
