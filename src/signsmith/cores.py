"""How much of the machine this process may use, and how its threads keep that busy."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

SWITCH_SECONDS = 0.0005
_SWITCHING = threading.Lock()
_intervals: list[float] = []


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def working_in_threads() -> Iterator[None]:
    """For threads of our own that share the cores with sandboxes."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    with _switching_often(), threadpool_limits(1):  # which also keeps sums, and so models, the same on any machine
        yield


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` beside the block, which ends when both have."""
    with _switching_often(), ThreadPoolExecutor(1) as thread:
        doing = thread.submit(work)
        yield
        doing.result()


@contextmanager
def _switching_often() -> Iterator[None]:
    """A thread that feeds a sandbox or a decoder waits out Python's interval at every call, while a core idles."""
    with _SWITCHING:
        _intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        with _SWITCHING:
            sys.setswitchinterval(_intervals.pop())  # whichever thread is last out restores the first
