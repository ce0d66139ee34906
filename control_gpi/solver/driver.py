"""The one iteration loop. An algorithm supplies its step and its termination."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import LearningError


class Algorithm[State](Protocol):
    """An iteration on explicit state."""

    def take_step(self, state: State, /) -> State:
        """Return the next state, or raise LearningError if there is none."""

    def has_converged(self, state: State, /) -> bool:
        """Tell whether the state is final."""

    def check_progress(self, state: State, /) -> None:
        """Raise LearningError if an unconverged iteration is not going to converge."""


@dataclass(frozen=True)
class Outcome[State]:
    """The last state of a run, and how the run ended."""

    state: State
    error: LearningError | None = None
    stop_requested: bool = False
    """Whether `iterations` or the observer ended the run, converged or not."""


def run_iterations[State](
    algorithm: Algorithm[State],
    state: State,
    iterations: int | None = None,
    observer: Callable[[State], Any] | None = None,
) -> Outcome[State]:
    """Iterate until convergence, or for exactly `iterations` steps.

    The observer sees each new state, and may raise StopIteration to end the run.
    A LearningError is returned, not raised, so that the last state is kept.
    """
    try:
        for count in itertools.count(1):
            state = algorithm.take_step(state)
            try:
                if observer is not None:
                    observer(state)
            except StopIteration:
                break
            if count == iterations:
                break
            if iterations is None:
                if algorithm.has_converged(state):
                    return Outcome(state)
                algorithm.check_progress(state)
    except LearningError as error:
        return Outcome(state, error)
    return Outcome(state, stop_requested=True)
