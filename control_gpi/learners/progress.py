"""A progress bar in front of the user's callback."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

lazy from tqdm.auto import tqdm


@contextlib.contextmanager
def create_observer(
    callback: Callable[[Any], Any] | None, progress: bool, total: int | None
) -> Iterator[Callable[[Any], Any] | None]:
    """Yield a function of an iterate, whose attribute `step` the bar shows."""
    if not progress:
        yield callback
        return
    with tqdm(total=total, desc="GPI") as bar:

        def observe_iterate(iterate: Any) -> None:
            bar.set_postfix(step=f"{iterate.step:.1e}", refresh=False)
            bar.update()
            if callback is not None:
                callback(iterate)

        yield observe_iterate
