"""The warm process in a sandbox. It runs no generated code: it forks a confined child for each image and watches it.

No generated code sees two images, so nothing that it keeps, leaks or breaks can change another image's values.
"""

import contextlib
import functools
import gc
import importlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from signsmith.sandbox.inside import confinement, frames, runner
from signsmith.sandbox.inside.child import MeteredChild, reply

LOAD_SECONDS = 5  # on top of the time for one image, since the first loading compiles
MAX_CODE_BYTES = 256 << 20
# The approved libraries use these where they are installed. The Docker image lacks them, and both sandboxes must agree.
OPTIONAL_IMPORTS = ("matplotlib", "pandas", "sklearn", "dask", "pywt", "pooch", "torch", "jax", "cupy")


def serve(setup: dict[str, Any]) -> None:
    null, size = os.open(os.devnull, os.O_RDWR), os.open("/proc/self/statm", os.O_RDONLY)
    calls = confinement.call_filter()
    confinement.hide_from_children()
    if setup["readable"]:
        confinement.allow_reading_only([*setup["readable"], "/proc"])  # for its children's clocks
    setup["sources"] |= dict.fromkeys(OPTIONAL_IMPORTS, "raise ModuleNotFoundError(__name__, name=__name__)")
    runner.warm_up(setup["sources"])
    reply(frames.pack(frames.ANSWER))
    with contextlib.suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            job = json.loads(frames.receive(sys.stdin.buffer.read)[1])
            _warm(job["libraries"])
            gc.freeze()  # or the child's collector would touch, and so copy, every page of the libraries
            in_use = int(os.pread(size, 64, 0).split()[0]) * os.sysconf("SC_PAGESIZE")
            confine = functools.partial(_confine, setup["readable"], calls, in_use + (job["memory_mb"] << 20))
            _serve_job(job, setup["sources"], functools.partial(_fork, confine, null))
            reply(frames.pack(frames.END))


def _serve_job(job: dict[str, Any], sources: dict[str, str], fork: Callable[..., MeteredChild]) -> None:
    with fork(runner.compile_and_load, job, sources) as child:
        code = child.ask(b"", job["seconds"] + LOAD_SECONDS, MAX_CODE_BYTES)
        is_compiled = code.startswith(frames.ANSWER)
        reply(child.ask(frames.pack(frames.JOB), job["seconds"] + LOAD_SECONDS) if is_compiled else code)
    while True:
        # It loads while the host prepares the image.
        with fork(runner.answer_images, job, sources, code[frames.HEADER.size :]) as child:
            for _ in range(job["images"]):
                while (frame := frames.receive(sys.stdin.buffer.read))[0] == frames.PING:
                    reply(frames.pack(frames.PING))
                if frame[0] != frames.IMAGE:
                    return
                reply(answer := child.ask(frames.pack(*frame), job["seconds"]))
                if not answer.startswith(frames.ANSWER):
                    break


def _fork(confine: Callable[[], None], null: int, work: Callable[..., None], *arguments: Any) -> MeteredChild:
    def confined(pipe: int) -> None:
        confine()
        work(*arguments, pipe)

    return MeteredChild(confined, null)


def _confine(readable: Sequence[str], calls: Any, address_space: int) -> None:
    if readable:
        confinement.allow_reading_only(readable)
    confinement.confine(calls, address_space)


def _warm(libraries: Sequence[str]) -> None:
    """Import libraries here once, with the parts that they load lazily, so that no child pays for them."""
    for library in libraries:
        with contextlib.suppress(ImportError):  # a program that needs it will meet the error again
            module = importlib.import_module(library)
            for name in getattr(module, "__all__", ()):
                getattr(module, name, None)
