"""Where the online learner's fits run: in the caller, or in a worker process."""

from concurrent.futures import Future
from typing import Any

from .pacing import PacingDetector, read_clocks
from .refit import FitOutcome, FitRequest, fit_gain
from .worker import WorkerProcess


class FitExecutor:
    """Runs one fit at a time. `real_time` selects where; None detects it.

    A loop that was paced at one fit stays in real time. A copy has no worker and no
    fit in progress.
    """

    def __init__(self, real_time: bool | None) -> None:
        self._real_time = real_time
        self._pacing = PacingDetector()
        self._worker: WorkerProcess | None = None
        self._future: Future | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a fit was submitted and its outcome has not been collected."""
        return self._future is not None

    @property
    def is_real_time(self) -> bool:
        """Whether the next fit would run in the worker process."""
        return self._pacing.is_paced if self._real_time is None else self._real_time

    def record_call(self, t: float, sample_count: int) -> None:
        """Record the timing of one call of `update`."""
        if self._real_time is None:
            self._pacing.record_call(t, sample_count, read_clocks())

    def submit_fit(self, request: FitRequest) -> None:
        """Start a fit. Outside real time, it is finished when this returns."""
        if self.is_real_time:
            self._real_time = True
            self._worker = self._worker or WorkerProcess()
            self._future = self._worker.submit_call(fit_gain, request)
        else:
            self._pacing = PacingDetector()
            future: Future = Future()
            future.set_result(fit_gain(request))
            self._future = future

    def collect_outcome(self) -> FitOutcome | None:
        """Return the outcome of the submitted fit, once, if it has finished."""
        if (future := self._future) is None or not future.done():
            return None
        self._future = None
        if error := future.exception():
            return FitOutcome(
                f"The worker process failed ({error!r}), so the gain is unchanged. "
                "It restarts with the next fit."
            )
        return future.result()

    def close(self) -> None:
        """Release the worker, and discard a fit in progress."""
        worker, self._worker, self._future = self._worker, None, None
        if worker is not None:
            worker.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_worker": None, "_future": None}
