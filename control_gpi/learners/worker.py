"""A process that runs fits beside a real-time loop.

A thread would hold the GIL against the loop for milliseconds. `multiprocessing` would
import the user's script again, and so start a second control loop if it has no
`__main__` test. So this is a plain subprocess, with pickles on its standard streams.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_NICENESS = 10


class WorkerProcess:
    """Runs calls one at a time. A thread does all the waiting, so no method blocks.

    The process starts with the first call. It ends with `close`, when this object is
    collected, or when the parent ends.
    """

    def __init__(self) -> None:
        connection = _Connection()
        self._jobs = connection.jobs
        self._finalizer = weakref.finalize(self, connection.close)
        connection.thread.start()

    def submit_call(self, function: Callable[[Any], Any], argument: Any) -> Future:
        """Return the future of function(argument). Both must be picklable."""
        future: Future = Future()
        self._jobs.put((future, function, argument))
        return future

    def close(self) -> None:
        """End the process and the thread, and wait for both."""
        self._finalizer()


class _Connection:
    """The process, and the thread that exchanges pickles with it."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue = queue.SimpleQueue()
        self.thread = threading.Thread(
            target=self._run_jobs, name="control_gpi worker", daemon=True
        )
        self._process: subprocess.Popen | None = None
        self._lock, self._is_closed = threading.Lock(), False
        self._owner_pid = os.getpid()

    def close(self) -> None:
        if os.getpid() != self._owner_pid:
            return
        self._is_closed = True
        self.jobs.put(None)
        # The garbage collector may call this in the thread itself.
        if threading.current_thread() is not self.thread:
            with self._lock:
                if self._process is not None:
                    self._process.kill()
            self.thread.join()

    def _run_jobs(self) -> None:
        while job := self.jobs.get():
            future, *call = job
            try:
                future.set_result(self._exchange_pickles(call))
            except Exception as error:
                self._stop_process()
                future.set_exception(error)
            del job, future, call
        self._stop_process()

    def _exchange_pickles(self, call: list) -> Any:
        with self._lock:
            if self._is_closed:
                raise ChildProcessError("The worker process was closed.")
            process = self._process = self._process or _start_process()
        assert process.stdin is not None and process.stdout is not None
        pickle.dump(call, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    def _stop_process(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


def _start_process() -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-Pc", f"from {__name__} import serve_calls; serve_calls()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        # Ctrl-C in the terminal is for the parent alone.
        start_new_session=True,
    )


def serve_calls() -> None:
    """Answer pickled calls from standard input until the parent closes it."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            function, argument = pickle.load(sys.stdin.buffer)
            pickle.dump(function(argument), replies)
            replies.flush()
