"""The host's end of one sandbox. Whatever a program answers is parsed here as untrusted input."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from signsmith.errors import RunFailure
from signsmith.programs.catalogue import is_built_in
from signsmith.programs.linking import link
from signsmith.programs.sign import Sign
from signsmith.sandbox.backend import ANSWER_SECONDS, Backend, toolkit_modules
from signsmith.sandbox.inside import frames
from signsmith.sandbox.settings import SandboxSettings
from signsmith.storage import Record

# The supervisor imports these when a program uses them. The list is fixed, so no program chooses what runs there.
WARM = {
    "scipy": "cluster fft integrate interpolate linalg ndimage optimize signal sparse spatial special stats",
    "skimage": "color draw exposure feature filters graph measure metrics morphology registration restoration "
    "segmentation transform util",
    "PIL": "ImageChops ImageDraw ImageEnhance ImageFilter ImageStat",
    "numpy": "polynomial",
}
BUILT_IN_IMAGES = 200  # for one process. Any other code gets a new one for each, which doubles the catalogue's time
BUSIEST = 20  # how many times longer than a program's own time the host waits, before it takes the sandbox for dead

Wanted = Literal["values", "outputs", "outlines"]
FaultKind = Literal["load_error", "timeout", "crash", "flood"]
_FAULTS: dict[bytes, FaultKind] = {frames.TIMEOUT: "timeout", frames.CRASH: "crash", frames.FLOOD: "flood"}


class ProgramFault(Exception):
    """The program as a whole gave out. This costs the program alone: the sandbox goes on."""

    def __init__(self, kind: FaultKind, text: str = "") -> None:
        super().__init__(kind)
        self.kind, self.text = kind, text


class RaisedError(Record):
    type: str
    line: Annotated[int, Field(ge=0)]
    text: Annotated[str, Field(max_length=2000)]


class ProgramOutput(Record):
    results: list[Any]
    errors: dict[int, RaisedError]


class LinkedSigns:
    """Signs, linked and ready to send. `toolkit` is empty for the one that the sandbox already holds."""

    def __init__(self, signs: Sequence[Sign], toolkit: dict[str, str], wanted: Wanted = "values") -> None:
        self.signs = list(signs)
        modules, self._homes = link(signs)
        self._sources = [module.source for module in modules]
        statements = [each for module in modules for each in module.statements.values()]
        imported = {name for each in statements for name in each.imports}
        self.description = {
            "toolkit": toolkit_modules(toolkit),
            "modules": self._sources,
            "libraries": _libraries(imported, "\n".join(self._sources)),
            "wanted": wanted,
            "images": BUILT_IN_IMAGES if not toolkit and is_built_in(each.text for each in statements) else 1,
            "signs": [
                {"module": home, "function": sign.function, "output": sign.output, "region": sign.region}
                for sign, home in zip(signs, self._homes, strict=True)
            ],
        }

    def line_in_sign(self, index: int, line: int) -> int:
        """A line of the linked module as a line of the sign's own code; 0 if it is not one."""
        linked, own = self._sources[self._homes[index]].split("\n"), self.signs[index].code.split("\n")
        return own.index(linked[line - 1]) + 1 if 0 < line <= len(linked) and linked[line - 1] in own else 0


def _libraries(imported: set[str], source: str) -> list[str]:
    """Imported by name, or reached through their package. Any other is imported again for every image."""
    return [
        f"{package}.{part}"
        for package, parts in WARM.items()
        for part in parts.split()
        if any(f"{name}.".startswith(f"{package}.{part}.") for name in imported)
        or (package in imported and f".{part}" in source)
    ]


class Worker:
    def __init__(self, backend: Backend, settings: SandboxSettings) -> None:
        self._settings, self._channel = settings, backend.start()
        self.alive = True
        self._loaded: LinkedSigns | None = None
        self._has_greeted = False

    @contextmanager
    def running(self, job: LinkedSigns, keep: bool = False) -> Iterator[None]:
        """Load `job`, which `ask` then reaches. With `keep`, it stays loaded until another job comes."""
        try:
            if self._loaded is not job:
                self._unload()
                self._load(job)
            yield
        except BaseException:
            keep = False
            raise
        finally:
            if not keep:
                self._unload()

    def ask(self, job: LinkedSigns, image: np.ndarray) -> ProgramOutput:
        """A ProgramFault does not touch the next image, which gets a fresh process."""
        return self._answer(
            frames.pack(frames.IMAGE, frames.SHAPE.pack(*image.shape[:2]) + image.tobytes()), len(job.signs)
        )

    def close_if_dead(self) -> None:
        if self._loaded and self.alive:
            with suppress(RunFailure):
                self._exchange(frames.pack(frames.PING))

    def close(self) -> str:
        was_alive, self.alive = self.alive, False
        return self._channel.close() if was_alive else ""

    def _load(self, job: LinkedSigns) -> None:
        if not self._has_greeted:  # until now it was starting in the background
            self._exchange(b"")
            self._has_greeted = True
        self._loaded = job
        limits = {"seconds": self._settings.seconds_per_image, "memory_mb": self._settings.memory_mb}
        loaded = self._answer(frames.pack(frames.JOB, json.dumps(job.description | limits).encode()), 0)
        if loaded.errors:
            raise ProgramFault("load_error", next(iter(loaded.errors.values())).text)

    def _unload(self) -> None:
        if self._loaded and self.alive:
            self._loaded = None
            self._exchange(frames.pack(frames.END))

    def _answer(self, frame: bytes, length: int) -> ProgramOutput:
        tag, payload = self._exchange(frame)
        if tag != frames.ANSWER:
            raise ProgramFault(_FAULTS[tag])
        try:
            answer = ProgramOutput.model_validate_json(payload)
        except ValidationError:
            raise ProgramFault("crash") from None
        if len(answer.results) != length or not all(0 <= index < max(length, 1) for index in answer.errors):
            raise ProgramFault("crash")
        return answer

    def _exchange(self, frame: bytes) -> tuple[bytes, bytes]:
        seconds = BUSIEST * self._settings.seconds_per_image + ANSWER_SECONDS
        try:
            self._channel.send(frame)
            return frames.receive(lambda size: self._channel.read(size, seconds), frames.MAX_ANSWER_BYTES)
        except (EOFError, OSError, OverflowError):
            # The supervisor is out of a program's reach, so this is never the program's fault.
            last_words = self.close().strip().rpartition("\n")[2]
            raise RunFailure(f"The sandbox stopped answering. Run the same command to resume. {last_words}") from None
