"""How much of the machine this process may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def working_in_threads() -> Iterator[None]:
    """For threads of our own that share the cores with sandboxes."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # which also keeps sums, and so models, the same on any machine
        yield
