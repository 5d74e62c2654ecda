"""Sandboxes on a Ray cluster. Each worker runs the same `Sandbox` and `Trainers` as this machine would.

Workers are sent pixels, cached tokens, weights, programs, and the labels of the images that they train on. They are
never sent a file name, patient id, site or key, or the labels that a model is scored on.
"""

import contextlib
import functools
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np

from signsmith.errors import InputError, RunFailure, SignsmithError
from signsmith.extras import require_extra
from signsmith.programs.sign import Sign
from signsmith.sandbox.backend import library_versions
from signsmith.sandbox.cluster_address import checked_address, connect, own_machine
from signsmith.sandbox.pool import Item, Readings, Sandbox
from signsmith.sandbox.settings import ClusterSettings, SandboxKind, SandboxSettings, TrainingSettings
from signsmith.sandbox.tasks import Outcome, Shared, Task, TaskFault, TaskRunner
from signsmith.sandbox.worker import ProgramFault

IMAGES_A_CALL = 32
START_SECONDS = 300


class ClusterSandbox(Sandbox):
    """Measures on the cluster. Rehearsals and outlines, which take a few images, stay on this machine."""

    def __init__(self, cluster: "Cluster", settings: SandboxSettings, toolkit: dict[str, str] | None) -> None:
        self._cluster = cluster
        self._leave = weakref.finalize(self, self._cluster.leave)
        super().__init__(settings, toolkit)

    def measure(self, signs: Sequence[Sign], items: Sequence[Item], load: Callable[[Item], np.ndarray]) -> Readings:
        readings = Readings.empty(len(items), len(signs))

        def fill(start: int) -> None:
            self._require_open()
            rows = slice(start, start + IMAGES_A_CALL)
            work = (self.settings, self.toolkit, list(signs), [load(item) for item in items[rows]])
            part = self._cluster.call(lambda slot: slot.actor.measure.remote(*work))
            if isinstance(part, str):
                raise ProgramFault(part)  # type: ignore[arg-type]
            readings.values[rows], readings.errors[rows], readings.lines[rows] = part.values, part.errors, part.lines

        with ThreadPoolExecutor(self._cluster.size) as threads:
            list(threads.map(fill, range(0, len(items), IMAGES_A_CALL)))
        return readings

    def close(self) -> None:
        super().close()
        self._leave()


class ClusterTrainers(TaskRunner):
    def __init__(self, cluster: "Cluster", settings: TrainingSettings, kind: SandboxKind) -> None:
        self._cluster, self._settings = cluster, (settings, kind)
        self._leave = weakref.finalize(self, self._cluster.leave)
        self.workers = self._cluster.size
        self.kind = self._cluster.call(lambda slot: slot.actor.training_sandbox.remote(*self._settings))

    def run(self, task: Task) -> Outcome | TaskFault:
        def send(slot: _Slot) -> Any:
            kept = dict(slot.held)
            new = {each.key: each for each in task.shared if each.key not in kept}
            slot.held.update(new)
            keys = [each.key for each in task.shared]
            return slot.actor.train.remote(*self._settings, replace(task, shared=()), keys, list(kept), new)

        return self._cluster.call(send)

    def close(self) -> None:
        self._leave()


class _Worker:
    """A Ray actor with one sandbox of each kind. It runs no generated code itself."""

    def __init__(self) -> None:
        self._sandbox: Sandbox | None = None
        self._trainers: TaskRunner | None = None
        self._shared: dict[str, Shared] = {}

    def versions(self) -> dict[str, str]:
        return _versions()

    def measure(
        self, settings: SandboxSettings, toolkit: dict[str, str], signs: list[Sign], images: list[np.ndarray]
    ) -> Readings | str:
        if self._sandbox and self._sandbox.toolkit != toolkit:
            self._sandbox.close()
            self._sandbox = None
        self._sandbox = self._sandbox or Sandbox(settings.model_copy(update={"workers": 1}), toolkit)
        try:
            return self._sandbox.measure(signs, images, np.asarray)
        except ProgramFault as fault:
            return fault.kind

    def training_sandbox(self, settings: TrainingSettings, kind: SandboxKind) -> str:
        return self._opened(settings, kind).kind

    def train(
        self,
        settings: TrainingSettings,
        kind: SandboxKind,
        task: Task,
        keys: list[str],
        kept: list[str],
        new: dict[str, Shared],
    ) -> Outcome | TaskFault:
        self._shared = {key: self._shared[key] for key in kept} | new
        return self._opened(settings, kind).run(replace(task, shared=[self._shared[key] for key in keys]))

    def _opened(self, settings: TrainingSettings, kind: SandboxKind) -> TaskRunner:
        from signsmith.sandbox.training import Trainers

        require_extra("torch")
        self._trainers = self._trainers or Trainers(settings.model_copy(update={"workers": 1}), kind)
        return self._trainers


class _Slot:
    def __init__(self, actor: Any) -> None:
        self.actor = actor
        self.held: weakref.WeakValueDictionary[str, Shared] = weakref.WeakValueDictionary()


class Cluster:
    """This process's workers, one for each free GPU or else each free core. Programs and training share them."""

    _lock = threading.RLock()
    _current: "Cluster | None" = None

    @classmethod
    def join(cls, settings: ClusterSettings, offline: bool) -> "Cluster":
        """Each call is matched by a `leave`."""
        address = checked_address(settings.address or "", offline)
        with cls._lock:
            cluster = cls._current = cls._current or cls(address, settings.workers, offline)
            if cluster._address != address:
                raise InputError(f"This process is already working on the cluster at {cluster._address}.")
            cluster._users += 1
            return cluster

    def __init__(self, address: str, workers: int | None, offline: bool) -> None:
        self._address, self._users, self._last_loss = address, 0, ""
        self._idle: queue.Queue[_Slot | None] = queue.Queue()
        with contextlib.ExitStack() as undo:
            undo.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its news, which would spoil --json
            self._ray = connect(address)
            undo.callback(self._ray.shutdown)  # which ends this process's actors, and so their sandboxes
            for node in filter(lambda node: node["Alive"], self._ray.nodes()):
                own_machine(node["NodeManagerAddress"], offline)
            self._slots = self._start(workers)
            self._undo = undo.pop_all()
        self.size = len(self._slots)
        for slot in self._slots:
            self._idle.put(slot)

    def _start(self, most: int | None) -> list[_Slot]:
        ray, free = self._ray, self._ray.available_resources()
        kind = ray.remote(num_cpus=1, num_gpus=int("GPU" in free), scheduling_strategy="SPREAD")(_Worker)
        actors = [kind.remote() for _ in range(int(free.get("GPU", free.get("CPU", 0))))[:most]]
        asked = {actor.versions.remote(): actor for actor in actors}
        slots = []
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=START_SECONDS)[0] if asked else ():
            try:
                theirs = ray.get(answer)
            except ray.exceptions.RayError:
                continue
            if differing := [f"{name} {ours}" for name, ours in _versions().items() if theirs.get(name) != ours]:
                raise InputError(f"A worker would give other results. Install {', '.join(differing)} on every node.")
            slots.append(_Slot(asked[answer]))
        if not slots:
            raise RunFailure(f"No worker started at {self._address}. Each needs a free core, and signsmith installed.")
        return slots

    def call(self, send: Callable[[_Slot], Any]) -> Any:
        """On the next free worker; and if that one is lost, on another."""
        errors = self._ray.exceptions
        while self._slots and (slot := self._idle.get()):
            try:
                return self._ray.get(send(slot))
            except errors.RayTaskError as error:
                slot.held.clear()
                if not isinstance(error.cause, RunFailure):
                    raise (error.cause if isinstance(error.cause, SignsmithError) else error) from None
                self._lose(slot, str(error.cause))  # its sandbox died, as it may just before its node does
            except errors.RayError as error:
                self._lose(slot, type(error).__name__)
            finally:
                if slot in self._slots:
                    self._idle.put(slot)
        self._idle.put(None)  # for the next caller
        raise RunFailure(f"Every worker at {self._address} is lost. Run the same command to resume. {self._last_loss}")

    def _lose(self, slot: _Slot, cause: str) -> None:
        with self._lock:
            self._slots, self._last_loss = [other for other in self._slots if other is not slot], cause

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Cluster._current, self._slots = None, []
                self._idle.put(None)
                self._undo.close()


@functools.cache
def _versions() -> dict[str, str]:
    return {"signsmith": metadata.version("signsmith"), **library_versions()}
