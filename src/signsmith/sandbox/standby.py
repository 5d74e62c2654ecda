"""Processes that are loaded before their image arrives. Each sees one patient and ends, so nothing passes on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

import numpy as np

from signsmith.errors import RunFailure
from signsmith.programs.phantoms import Spot, draw
from signsmith.sandbox.worker import LinkedSigns, ProgramFault, ProgramOutput, Worker

SPARE_SECONDS = 0.03


class _NotRehearsed(Exception):
    """The program gave out on the drawn image, which must not cost a patient's."""


@dataclass
class _Request:
    image: np.ndarray
    answer: Future[ProgramOutput] = field(default_factory=Future)


class Standby:
    def __init__(self, job: LinkedSigns, start: Callable[[], Worker], workers: int) -> None:
        self.job, self._start = job, start
        self._drawn, self._rehearses = draw(Spot(), 1), True
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()  # None ends a thread
        self._admitting, self._is_open = threading.Lock(), True
        self._threads = [threading.Thread(target=self._serve, name="standby", daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def ask(self, image: np.ndarray) -> ProgramOutput:
        with self._admitting:
            if not self._is_open:
                raise RunFailure("The sandbox was closed.")
            self._requests.put(request := _Request(image))
        return request.answer.result()

    def close(self) -> None:
        """After the images that are waiting."""
        with self._admitting:
            self._is_open = False
        for _ in self._threads:
            self._requests.put(None)
        for thread in self._threads:
            thread.join()

    def _next_request(self, worker: Worker) -> _Request | None:
        """A new process is half as fast on its first image, so with time to spare it is given a drawn one."""
        try:
            return self._requests.get(timeout=SPARE_SECONDS if self._rehearses else None)
        except Empty:
            try:
                worker.ask(self.job, self._drawn)
            except ProgramFault:
                self._rehearses = False
                raise _NotRehearsed from None
            return self._requests.get()

    def _serve(self) -> None:
        worker: Worker | None = None
        retried: _Request | None = None
        while True:
            request, has_taken = retried, retried is not None
            try:
                worker = worker if worker and worker.alive else self._start()
                with worker.running(self.job):
                    request, has_taken = request or self._next_request(worker), True
                    if request:
                        request.answer.set_result(worker.ask(self.job, request.image))
            except _NotRehearsed:
                continue
            except Exception as error:
                request = request if has_taken else self._requests.get()
                if request and not request.answer.done():
                    if request is not retried and not isinstance(error, ProgramFault):
                        retried = request  # the sandbox may have died while it waited, so a new one gets a try
                        continue
                    request.answer.set_exception(ProgramFault(error.kind) if isinstance(error, ProgramFault) else error)
            if request is None:
                break
            retried = None
        if worker:
            worker.close()
