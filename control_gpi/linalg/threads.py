"""One BLAS thread, for work that alternates between numpy, scipy and slycot.

Each bundles its own OpenBLAS, whose idle threads spin and starve the others.
"""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit is process-wide, and only the thread that set it can restore it.
_owner_lock = threading.Lock()


@cache
def get_blas_controller() -> ThreadpoolController:
    """Find the BLAS libraries that are loaded, once."""
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. Nested and concurrent calls change nothing."""
    if not _owner_lock.acquire(blocking=False):
        yield
        return
    try:
        controller = get_blas_controller()
        # The outer context sets no limit. It restores the user's limits if an
        # interrupt arrives while the inner one sets or restores them.
        with controller.limit(), controller.limit(limits=1):
            yield
    finally:
        _owner_lock.release()
