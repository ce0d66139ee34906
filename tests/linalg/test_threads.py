"""The user's BLAS thread limits are restored on every path."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import OpenBLASController

from control_gpi.linalg.threads import get_blas_controller, limit_blas_threads


def get_thread_counts():
    return {pool["num_threads"] for pool in get_blas_controller().info()}


@pytest.fixture(autouse=True)
def set_two_threads():
    limiter = get_blas_controller().limit(limits=2)
    OpenBLASController.clear_controlling_thread()
    yield
    with limiter:
        pass


def test_the_limit_holds_inside_and_ends_with_an_error():
    with pytest.raises(KeyboardInterrupt), limit_blas_threads():
        with limit_blas_threads():
            pass
        assert get_thread_counts() == {1}
        raise KeyboardInterrupt
    assert get_thread_counts() == {2}


def test_the_first_thread_may_finish_before_the_second():
    barrier, first_has_left = threading.Barrier(2, timeout=30), threading.Event()
    first_has_entered = threading.Event()

    def run_first():
        with limit_blas_threads():
            first_has_entered.set()
            barrier.wait()
        first_has_left.set()

    def run_second():
        first_has_entered.wait(30)
        with limit_blas_threads():
            barrier.wait()
            first_has_left.wait(30)

    with ThreadPoolExecutor(2) as executor:
        for future in executor.submit(run_first), executor.submit(run_second):
            future.result()
    assert get_thread_counts() == {2}


def test_an_interrupt_while_the_limit_is_set_leaves_none_behind(monkeypatch):
    set_num_threads = OpenBLASController.set_num_threads

    def set_and_interrupt(controller, count):
        set_num_threads(controller, count)
        if count == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(OpenBLASController, "set_num_threads", set_and_interrupt)
    with pytest.raises(KeyboardInterrupt), limit_blas_threads():
        pass
    monkeypatch.undo()
    assert get_thread_counts() == {2}
