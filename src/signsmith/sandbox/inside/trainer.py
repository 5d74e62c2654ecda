"""The warm process in a training sandbox. It holds torch and the shared arrays, and forks a child for each task."""

import contextlib
import functools
import gc
import importlib
import os
import resource
import sys
from typing import Any

import numpy as np

from signsmith.sandbox.inside import confinement, frames, parcels
from signsmith.sandbox.inside.child import Child, reply

MAX_OUTCOME_BYTES = (1 << 32) - 1
STATM_DATA = 5


def serve(setup: dict[str, Any]) -> None:
    null, size = os.open(os.devnull, os.O_RDWR), os.open("/proc/self/statm", os.O_RDONLY)
    calls = confinement.training_filter()
    if setup["readable"]:
        confinement.allow_reading_only(setup["readable"], setup["devices"])
    gc.disable()  # it would take a third of the imports' time, and this process keeps all that they make
    _warm()
    shared: dict[str, dict[str, np.ndarray]] = {}
    reply(frames.pack(frames.ANSWER))
    with contextlib.suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            task, arrays = parcels.read(sys.stdin.buffer)
            shared = {key: shared[key] for key in task["keep"]}
            shared |= {key: parcels.read(sys.stdin.buffer)[1] for key in task["new"]}
            arrays = {name: array for key in task["shared"] for name, array in shared[key].items()} | arrays
            with contextlib.suppress(Exception):  # the child will meet the error again, and report it
                importlib.import_module(task["function"].partition(":")[0])
            # Not the address space, of which CUDA reserves far more than it uses.
            in_use = int(os.pread(size, 128, 0).split()[STATM_DATA]) * os.sysconf("SC_PAGESIZE")
            child = Child(functools.partial(_perform, task, arrays, calls, in_use), null)
            try:
                reply(child.ask(b"", task["seconds"], MAX_OUTCOME_BYTES))
            finally:
                child.end()


def _warm() -> None:
    """Import once what every task would. Nothing here may touch the GPU, which a forked child could not then use."""
    importlib.import_module("torch")
    importlib.import_module("signsmith.programs.genome").Genome.model_rebuild()


def _perform(task: dict[str, Any], arrays: dict[str, np.ndarray], calls: Any, in_use: int, pipe: int) -> None:
    confinement.confine(calls, in_use + (task["memory_mb"] << 20), resource.RLIMIT_DATA, open_files=1024)
    gc.freeze()
    gc.enable()
    os.environ["CUDA_VISIBLE_DEVICES"] = task["gpu"]
    try:
        module, _, name = task["function"].partition(":")
        results, facts = getattr(importlib.import_module(module), name)(arrays, task["settings"])
        answer = parcels.encode({"facts": facts}, results)
    except Exception as error:
        text = f"{type(error).__name__}: {error}"[:1000]
        exhausted = any(words in text for words in ("MemoryError", "allocate memory", "out of memory", "bad_alloc"))
        answer = parcels.encode({"fault": "memory" if exhausted else "error", "text": text}, {})
    with os.fdopen(pipe, "wb") as stream:
        stream.write(frames.HEADER.pack(frames.ANSWER, len(answer)))
        stream.write(answer)
