"""Runs the product's own torch functions in warm sandboxes, with no network, user's files or environment.

A task names a function under `signsmith.classifiers` or `signsmith.networks`, which may import the `LIBRARIES`, those
two packages, `programs.genome`, `storage` and `errors`:

    def fit(arrays: dict[str, np.ndarray], settings: dict) -> tuple[dict[str, np.ndarray], dict]: ...

`arrays` joins those of the task's `shared` with its own. Each task has a fresh process, one thread, and the budgets in
`TrainingSettings`. The host never imports torch. For a study, `open_trainers` gives these or a cluster's.

    tokens = Shared({"tokens": cached})   # sent to each worker once
    tasks = [Task("signsmith.classifiers.x:fit", {"seed": 0}, {"rows": rows}, [tokens]) for rows in folds]
    with Trainers(TrainingSettings(), "auto") as trainers:
        for result in trainers.each(trainers.run, tasks):   # an Outcome (.arrays, .facts), or a TaskFault (.kind)
            outcome = required(result, "Training")
"""

import os
import queue
import re
import threading
import weakref
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from packaging.requirements import Requirement

from signsmith.errors import RunFailure
from signsmith.sandbox.backend import ANSWER_SECONDS, ENVIRONMENT, Backend, Channel, Profile, inside_sources
from signsmith.sandbox.inside import frames, parcels
from signsmith.sandbox.pool import default_workers, open_backend
from signsmith.sandbox.settings import SandboxKind, TrainingSettings
from signsmith.sandbox.tasks import Outcome, Shared, Task, TaskFault, TaskRunner

OWN_FUNCTION = re.compile(r"signsmith\.(classifiers|networks)(\.\w+)+:[a-z]\w*")
LIBRARIES = ("numpy", "torch", "transformers", "pydantic", "platformdirs")
PROCESSOR_FACTS = ("/proc/cpuinfo", "/sys/devices/system/cpu", "/dev/urandom")
TORCH_ENVIRONMENT = {
    "MKL_NUM_THREADS": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # deterministic
    "TORCHINDUCTOR_CACHE_DIR": "/",  # nothing is compiled, but importing an optimiser wants the folder to exist
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
}


class Trainers(TaskRunner):
    def __init__(self, settings: TrainingSettings | None = None, kind: SandboxKind = "auto") -> None:
        self._settings, gpus = settings or TrainingSettings(), visible_gpus()
        self._backend = open_backend(kind, None, _profile(bool(gpus)))
        self.kind, self.workers = self._backend.kind, self._settings.workers or len(gpus) or default_workers()
        self._all = [_Trainer(self._backend, gpus[slot % len(gpus)] if gpus else "") for slot in range(self.workers)]
        self._idle: queue.LifoQueue[_Trainer] = queue.LifoQueue()  # the last one used is warm
        for trainer in self._all:
            self._idle.put(trainer)

    def run(self, task: Task) -> Outcome | TaskFault:
        if not OWN_FUNCTION.fullmatch(task.function):
            raise ValueError(f"{task.function} is not a public function of signsmith.classifiers or signsmith.networks")
        trainer = self._idle.get()
        try:
            return trainer.run(task, self._settings)
        finally:
            self._idle.put(trainer)

    def close(self) -> None:
        for trainer in self._all:
            trainer.close()


class _Trainer:
    """The host's end of one sandbox, which starts with its first task."""

    def __init__(self, backend: Backend, gpu: str) -> None:
        self._backend, self._gpu, self._lock, self._closed = backend, gpu, threading.Lock(), False
        self._channel: Channel | None = None
        self._held: weakref.WeakValueDictionary[str, Shared] = weakref.WeakValueDictionary()

    def run(self, task: Task, limits: TrainingSettings) -> Outcome | TaskFault:
        try:
            tag, payload = self._exchange(task, limits)
        except (EOFError, OSError):
            last_words = self._hang_up().strip().rpartition("\n")[2]
            raise RunFailure(f"The sandbox stopped answering. Run the same command to resume. {last_words}") from None
        if tag != frames.ANSWER:
            return TaskFault("timeout" if tag == frames.TIMEOUT else "crash")
        answer, arrays = parcels.decode(payload)
        return TaskFault(answer["fault"], answer["text"]) if "fault" in answer else Outcome(arrays, answer["facts"])

    def close(self) -> None:
        self._closed = True
        self._hang_up()

    def _exchange(self, task: Task, limits: TrainingSettings) -> tuple[bytes, bytes]:
        with self._lock:
            if self._closed:
                raise RunFailure("The sandbox was closed.")
            cold = self._channel is None
            channel = self._channel = self._channel or self._backend.start()

        def receive() -> tuple[bytes, bytes]:
            return frames.receive(
                lambda size: channel.read(min(size, 1 << 20), limits.seconds + ANSWER_SECONDS), 1 << 32
            )

        if cold:
            self._held.clear()
            receive()
        kept = dict(self._held)
        new = {each.key: each for each in task.shared if each.key not in kept}
        order: dict[str, object] = {"function": task.function, "settings": task.settings, "gpu": self._gpu}
        order |= {"seconds": limits.seconds, "memory_mb": limits.memory_mb}
        order |= {"keep": list(kept), "new": list(new), "shared": [each.key for each in task.shared]}
        for facts, arrays in [(order, task.arrays), *(({}, each.arrays) for each in new.values())]:
            for piece in parcels.pieces(facts, arrays):
                channel.send(piece)
        self._held.update(new)
        return receive()

    def _hang_up(self) -> str:
        with self._lock:
            channel, self._channel = self._channel, None
        return channel.close() if channel else ""


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, found without importing torch."""
    if metadata.version("torch").endswith("+cpu"):
        return []
    present = [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(present)).split(",")
    return [name for name in chosen if present and name not in ("", "-1")]


def _profile(gpu: bool) -> Profile:
    package = Path(str(resources.files("signsmith")))
    files = [*(package / "classifiers").rglob("*.py"), *(package / "networks").rglob("*.py")]
    files += [package / name for name in ("programs/genome.py", "storage.py", "failed_writes.py", "errors.py")]
    sources = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path.read_text("utf-8") for path in files
    }
    return Profile(
        libraries=LIBRARIES,
        distributions=tuple(sorted(set(_with_requirements([Requirement(name) for name in LIBRARIES])))),
        sources=sources | inside_sources("child", "confinement", "frames", "parcels", "trainer"),
        supervisor="trainer",
        environment=ENVIRONMENT | TORCH_ENVIRONMENT,
        readable=PROCESSOR_FACTS,
        gpu=gpu,
    )


def _with_requirements(wanted: list[Requirement]) -> Iterator[str]:
    """Which CUDA libraries torch needs depends on its build."""
    seen = set(wanted)
    while wanted:
        current = wanted.pop()
        yield current.name
        for needed in map(Requirement, metadata.requires(current.name) or ()):
            applies = not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in current.extras or [""])
            if applies and needed not in seen:
                seen.add(needed)
                wanted.append(needed)
