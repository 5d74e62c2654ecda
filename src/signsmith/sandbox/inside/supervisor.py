"""The warm process in a sandbox. It runs no generated code: it forks a confined child for each job and watches it."""

import contextlib
import functools
import gc
import importlib
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from signsmith.sandbox.inside import confinement, frames, runner
from signsmith.sandbox.inside.child import Child, reply

LOAD_SECONDS = 5  # on top of the time for one image, since loading may import a library
# The approved libraries use these where they are installed. The Docker image lacks them, and both sandboxes must agree.
OPTIONAL_IMPORTS = ("matplotlib", "pandas", "sklearn", "dask", "pywt", "pooch", "torch", "jax", "cupy")


def serve(setup: dict[str, Any]) -> None:
    null, size = os.open(os.devnull, os.O_RDWR), os.open("/proc/self/statm", os.O_RDONLY)
    calls = confinement.call_filter()
    confinement.hide_from_children()
    if setup["readable"]:
        confinement.allow_reading_only(setup["readable"])
    setup["sources"] |= dict.fromkeys(OPTIONAL_IMPORTS, "raise ModuleNotFoundError(__name__, name=__name__)")
    runner.warm_up(setup["sources"])
    reply(frames.pack(frames.ANSWER))
    with contextlib.suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            job = json.loads(frames.receive(sys.stdin.buffer.read)[1])
            _warm(job["libraries"])
            gc.freeze()  # or the child's collector would touch, and so copy, every page of the libraries
            in_use = int(os.pread(size, 64, 0).split()[0]) * os.sysconf("SC_PAGESIZE")
            child = Child(
                functools.partial(_run, job, setup["sources"], calls, in_use + (job["memory_mb"] << 20)), null
            )
            try:
                reply(child.ask(frames.pack(frames.JOB), job["seconds"] + LOAD_SECONDS))
                while (frame := frames.receive(sys.stdin.buffer.read))[0] == frames.IMAGE:
                    reply(child.ask(frames.pack(*frame), job["seconds"]))
            finally:
                child.end()
            reply(frames.pack(frames.END))


def _run(job: dict[str, Any], sources: dict[str, str], calls: Any, address_space: int, pipe: int) -> None:
    confinement.confine(calls, address_space)
    runner.run(job, sources, pipe)


def _warm(libraries: Sequence[str]) -> None:
    """Import libraries here once, with the parts that they load lazily, so that no child pays for them."""
    for library in libraries:
        module = importlib.import_module(library)
        for name in module.__all__:
            getattr(module, name, None)
