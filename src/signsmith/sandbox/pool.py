"""The one interface to generated code: a pool of warm sandboxes."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from signsmith.boundary.feedback import ERROR_TYPES, NOT_FINITE
from signsmith.cores import usable_cores
from signsmith.errors import RunFailure
from signsmith.programs.linking import toolkit_sources
from signsmith.programs.sign import Sign
from signsmith.sandbox.backend import Backend, BrokenSandbox, Profile, Unavailable, program_profile
from signsmith.sandbox.docker_engine import DockerBackend
from signsmith.sandbox.kernel import KernelBackend
from signsmith.sandbox.settings import SandboxKind, SandboxSettings
from signsmith.sandbox.worker import FaultKind, LinkedSigns, ProgramFault, ProgramOutput, Worker
from signsmith.storage import canonical_json, sha256

Item = TypeVar("Item")

MAX_WORKERS = 8
IMAGES_PER_EXTRA_WORKER = 8
OUTLINE_SIDE = 128
LARGEST_VALUE = 1e30


@dataclass
class Readings:
    """One row an image and one column a sign."""

    values: np.ndarray  # float32; NaN where there is an error
    errors: np.ndarray  # 0 for none, or 1 + an index into ERROR_TYPES
    lines: np.ndarray  # in the sign's own code; 0 where unknown

    @classmethod
    def empty(cls, images: int, signs: int) -> Self:
        shape = (images, signs)
        return cls(np.full(shape, np.nan, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, np.uint16))


def default_workers() -> int:
    return min(usable_cores(), MAX_WORKERS)


def open_backend(kind: SandboxKind, memory_mb: int | None, profile: Profile) -> Backend:
    backends: dict[str, Callable[[], Backend]] = {
        "docker": lambda: DockerBackend(memory_mb, profile),
        "kernel": lambda: KernelBackend(profile),
    }
    reasons: list[Unavailable] = []
    for name in backends if kind == "auto" else [kind]:
        try:
            backend = backends[name]()
        except Unavailable as reason:
            reasons.append(reason)
        else:
            for broken in (each for each in reasons if isinstance(each, BrokenSandbox)):
                logging.getLogger(__name__).warning("The %s sandbox is used, because %s", name, broken)
            return backend
    raise Unavailable(
        f"No sandbox is available, and programs never run without one: {'; '.join(map(str, reasons))}. "
        "Start a local Docker engine, or use --sandbox kernel on Linux 5.13 or later."
    )


class Sandbox:
    """Thread-safe. Jobs get workers in the order they came, so small ones run side by side."""

    def __init__(self, settings: SandboxSettings | None = None, toolkit: dict[str, str] | None = None) -> None:
        """`toolkit` is the one that a model was written for; by default, the installed one."""
        self.settings, self.toolkit = settings or SandboxSettings(), toolkit or toolkit_sources()
        # Any other toolkit is a stranger's code, which only a confined process may run.
        trusted, self._sent = (self.toolkit, {}) if self.toolkit == toolkit_sources() else ({}, self.toolkit)
        self._backend = open_backend(self.settings.kind, self.settings.memory_mb, program_profile(trusted))
        self.kind = self._backend.kind
        # All that a value depends on, besides its sign, its image and the software.
        self.conditions = sha256(canonical_json([self.toolkit, self.kind, self.settings.memory_mb]))
        self._size = self.settings.workers or default_workers()
        self._workers: dict[int | str, Worker] = {}
        self._free = queue.PriorityQueue[int]()  # the lowest first, which is the likeliest to be warm
        for number in range(self._size):
            self._free.put(number)
        self._kept: LinkedSigns | None = None
        self._threads = ThreadPoolExecutor(self._size, "sandbox")
        self._turn, self._rehearsal_turn, self._closing = threading.Lock(), threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        with self._turn, self._rehearsal_turn:
            self._threads.shutdown()
            with ThreadPoolExecutor(self._size + 1) as threads:
                list(threads.map(Worker.close, self._workers.values()))

    def keep_loaded(self, signs: Sequence[Sign]) -> None:
        """For a model that is asked again and again: its signs stay loaded from call to call."""
        self._kept = LinkedSigns(signs, self._sent)

    def workers_for(self, images: int) -> int:
        return min(self._size, 1 + images // IMAGES_PER_EXTRA_WORKER)

    def measure(self, signs: Sequence[Sign], items: Sequence[Item], load: Callable[[Item], np.ndarray]) -> Readings:
        """Measure patient images, in the order given. No text that a program produces is kept.

        The first image on which the program gives out raises ProgramFault, which bounds what it can cost a search.
        """
        readings, job = Readings.empty(len(items), len(signs)), self._linked(signs)
        self._spread(job, items, load, lambda row, answer: _enter(readings, row, answer, job))
        return readings

    def measure_each(
        self, signs: Sequence[Sign], items: Sequence[Item], load: Callable[[Item], np.ndarray]
    ) -> tuple[np.ndarray, dict[int, FaultKind]]:
        """The values, and by row how the program gave out. It raises ProgramFault only if it does not load."""
        readings, job = Readings.empty(len(items), len(signs)), self._linked(signs)
        faults: dict[int, FaultKind] = {}
        self._spread(job, items, load, lambda row, answer: _enter(readings, row, answer, job), faults)
        return readings.values, faults

    def outline(self, signs: Sequence[Sign], items: Sequence[Item], load: Callable[[Item], np.ndarray]) -> np.ndarray:
        """Each sign's region as booleans, shaped (images, signs, 128, 128); empty where a sign has none."""
        masks = np.zeros((len(items), len(signs), OUTLINE_SIDE, OUTLINE_SIDE), bool)

        def enter(row: int, answer: ProgramOutput) -> None:
            for column, bits in enumerate(answer.results):
                with suppress(TypeError, ValueError):
                    flat = np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8))
                    masks[row, column] = flat.reshape(OUTLINE_SIDE, -1)

        self._spread(LinkedSigns(signs, self._sent, "outlines"), items, load, enter)
        return masks

    def rehearse(self, signs: Sequence[Sign], images: Sequence[np.ndarray]) -> tuple[np.ndarray, dict[int, str]]:
        """Measure generated images. Returns the values, and the text of each failing sign's first error."""
        texts: dict[int, str] = {}
        job, readings = LinkedSigns(signs, self._sent), Readings.empty(len(images), len(signs))
        for row, answer in enumerate(self._rehearse(job, images)):
            _enter(readings, row, answer, job)
            texts = {column: error.text for column, error in answer.errors.items()} | texts
        return readings.values, texts

    def outputs(self, extractor: Sign, image: np.ndarray) -> list[str]:
        """The keys that a user's `extract` returns for a generated image."""
        (answer,) = self._rehearse(LinkedSigns([extractor], self._sent, "outputs"), [image])
        if answer.errors or not isinstance(answer.results[0], list):
            raise ProgramFault("load_error", answer.errors[0].text if answer.errors else "")
        return [str(key)[:80] for key in answer.results[0]]

    def _linked(self, signs: Sequence[Sign]) -> LinkedSigns:
        return self._kept if self._kept and list(signs) == self._kept.signs else LinkedSigns(signs, self._sent)

    def _rehearse(self, job: LinkedSigns, images: Sequence[np.ndarray]) -> list[ProgramOutput]:
        # Text goes back to the author, so it comes from a sandbox of its own, in whose memory no patient ever was.
        with self._rehearsal_turn:
            worker = self._worker("rehearsal")
            with worker.running(job):
                return [self._ask(worker, job, image) for image in images]

    def _spread(
        self,
        job: LinkedSigns,
        items: Sequence[Item],
        load: Callable[[Item], np.ndarray],
        enter: Callable[[int, ProgramOutput], None],
        faults: dict[int, FaultKind] | None = None,
    ) -> None:
        count, failed = self.workers_for(len(items)), threading.Event()
        rows = itertools.count()  # whichever worker is free takes the next

        def answer(worker: Worker, row: int) -> None:
            try:
                enter(row, self._ask(worker, job, load(items[row])))
            except ProgramFault as fault:
                if faults is None:
                    raise
                faults[row] = fault.kind

        def share() -> None:
            number = self._free.get()
            try:
                if job is self._kept and number in self._workers:
                    self._workers[number].close_if_dead()  # it may have waited for days
                with (worker := self._worker(number)).running(job, keep=job is self._kept):
                    while not failed.is_set() and (row := next(rows)) < len(items):
                        answer(worker, row)
            except BaseException:
                failed.set()
                raise
            finally:
                self._free.put(number)

        with self._turn:
            self._require_open()
            shares = [self._threads.submit(share) for _ in range(count)]
        errors = [error for each in shares if (error := each.exception())]
        for error in sorted(errors, key=lambda error: isinstance(error, ProgramFault)):
            raise ProgramFault(error.kind) if isinstance(error, ProgramFault) else error

    def _ask(self, worker: Worker, job: LinkedSigns, image: np.ndarray) -> ProgramOutput:
        self._require_open()
        return worker.ask(job, image)

    def _worker(self, name: int | str) -> Worker:
        self._require_open()
        if name not in self._workers or not self._workers[name].alive:
            self._workers[name] = Worker(self._backend, self.settings)
        return self._workers[name]

    def _require_open(self) -> None:
        if self._closing.is_set():
            raise RunFailure("The sandbox was closed.")


def _enter(readings: Readings, row: int, answer: ProgramOutput, job: LinkedSigns) -> None:
    readings.values[row] = [_number(result) for result in answer.results]
    readings.errors[row] = np.isnan(readings.values[row]) * (ERROR_TYPES.index(NOT_FINITE) + 1)
    for column, error in answer.errors.items():
        readings.values[row, column] = np.nan
        readings.errors[row, column] = ERROR_TYPES.index(error.type if error.type in ERROR_TYPES else "Exception") + 1
        readings.lines[row, column] = job.line_in_sign(column, error.line)


def _number(result: Any) -> float:
    """Five significant digits: enough for any sign, and they leave processors' last bits out of every result."""
    return float(f"{result:.5g}") if isinstance(result, float) and abs(result) < LARGEST_VALUE else np.nan
