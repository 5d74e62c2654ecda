"""What is asked of a training sandbox and what comes back. `training` explains their use."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np

from signsmith.errors import RunFailure
from signsmith.sandbox.inside import parcels
from signsmith.storage import canonical_json, sha256, write_atomically

Item = TypeVar("Item")
Result = TypeVar("Result")
FaultKind = Literal["timeout", "memory", "crash", "error"]
_ADVICE: dict[FaultKind, str] = {
    "timeout": "ran out of time. Raise `seconds` under [training]",
    "memory": "ran out of memory. Raise `memory_mb` under [training]",
    "crash": "crashed, most likely for lack of memory. Raise `memory_mb` under [training]",
    "error": "failed",
}


class Shared:
    """Large arrays that many tasks read. Each worker is sent them once, and drops them when this object is gone."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)
        digest = hashlib.sha256()
        for piece in parcels.pieces({}, self.arrays):
            digest.update(piece)
        self.key = digest.hexdigest()


@dataclass(frozen=True, repr=False)
class Task:
    function: str  # "signsmith.classifiers.<module>:<name>"
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    shared: Sequence[Shared] = ()


@dataclass(frozen=True, repr=False)
class Outcome:
    arrays: dict[str, np.ndarray]
    facts: dict[str, Any]


@dataclass(frozen=True)
class TaskFault:
    """The task gave out, which costs it alone."""

    kind: FaultKind
    text: str = ""  # for the user on this machine, never for an author


class TaskRunner(ABC):
    """Sandboxes on this machine, or on a cluster. Thread-safe."""

    kind: str  # docker or kernel
    workers: int

    @abstractmethod
    def run(self, task: Task) -> Outcome | TaskFault:
        """Waits for a free worker. Raises RunFailure if the sandbox itself dies."""

    @abstractmethod
    def close(self) -> None: ...

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """On every worker at once, with results in the order given. `work` builds its task and calls `run`."""
        threads = ThreadPoolExecutor(self.workers, "training")
        try:
            yield from threads.map(work, items)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def required(result: Outcome | TaskFault, doing: str) -> Outcome:
    """For a task without which the job cannot go on."""
    if isinstance(result, TaskFault):
        raise RunFailure(f"{doing} {_ADVICE[result.kind]}. {result.text}".strip())
    return result


def checkpointed(
    folder: Path | None, inputs: Any, run: Callable[[], Outcome | TaskFault], limits: str | None = None
) -> Outcome | TaskFault:
    """What `run` gives, kept in `folder` for a resumed job. `inputs` is JSON: a format version, and all that it reads.

    A fault is kept only where `limits` names the task's budgets, and is not tried again until they change.
    """
    if not folder:
        return run()
    key = sha256(canonical_json(inputs))
    finished, failed = folder / key, folder / sha256(key + (limits or ""))
    if failed.exists():
        return TaskFault(**parcels.decode(failed.read_bytes())[0])
    if finished.exists():
        with finished.open("rb") as file:
            facts, arrays = parcels.read(file)
        return Outcome(arrays, facts)
    if isinstance(result := run(), Outcome):
        write_atomically(finished, parcels.encode(result.facts, result.arrays))
    elif limits is not None:
        write_atomically(failed, parcels.encode(vars(result), {}))
    return result
