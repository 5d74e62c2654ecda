"""How much of the machine this process may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SWITCH_SECONDS = 0.0005


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def working_in_threads() -> Iterator[None]:
    """For threads of our own that share the cores with sandboxes."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    # A thread that feeds a sandbox waits out the whole interval at every system call, and its core idles meanwhile.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        with threadpool_limits(1):  # which also keeps sums, and so models, the same on any machine
            yield
    finally:
        sys.setswitchinterval(usual)
