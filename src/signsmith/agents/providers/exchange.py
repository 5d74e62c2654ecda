"""Requests and replies as files in a folder, for a person to read and carry."""

import threading
import time
from pathlib import Path

from signsmith.agents.providers.base import (
    MAX_REPLY_BYTES,
    Completion,
    Provider,
    estimate_tokens,
    pause,
    whole_text,
)
from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.gateway import EXCHANGE, Gateway
from signsmith.boundary.messages import ModelCall
from signsmith.errors import InputError, WaitingForReply
from signsmith.storage import decode_text, read_text, write_atomically

REPLY_SUFFIXES = (".reply.md", ".reply.txt", ".reply.md.txt")  # Notepad adds the last
POLL_SECONDS = 0.2
SETTLE_SECONDS = 1.0  # a reply unchanged for this long has been saved whole


class Exchange(Provider):
    destination = EXCHANGE
    model = EXCHANGE  # whoever answers is not known here
    paid = False

    def __init__(self, settings: AuthorSettings, gateway: Gateway, stop: threading.Event) -> None:
        super().__init__(settings, gateway, stop)
        self._folder = Path(settings.target).expanduser().absolute()
        self._lock = threading.Lock()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self._folder} cannot be the exchange folder ({error.strerror}). Name another."
            ) from None

    def complete(self, call: ModelCall, max_output_tokens: int, shortest: int = 0) -> Completion:
        if call.destination != EXCHANGE or Path(call.step).name != call.step:
            raise ValueError("A call to the exchange must name it as its destination, and a step that is a file name.")
        pause(self._stop, 0)
        try:
            with self._lock:
                self._post(call)
            reply = self._await_reply(call.step)
        except OSError as error:
            raise InputError(f"The exchange cannot use {error.filename or self._folder}: {error.strerror}.") from None
        text = read_text(reply, MAX_REPLY_BYTES)
        return Completion(
            text=text,
            stop="complete" if text.strip() else "malformed",
            input_tokens=estimate_tokens(whole_text(call)),
            output_tokens=estimate_tokens(text),
            tokens_estimated=True,
            model=self.model,
        )

    def _post(self, call: ModelCall) -> None:
        """Record the request once in this run, and write it unless it is there or is already answered."""
        request, text = self._folder / f"{call.step}.request.md", whole_text(call)
        recorded = [
            (entry.data["system"], entry.data["prompt"])
            for entry in self._gateway.ledger.of_kind("outbound")
            if entry.data["destination"] == EXCHANGE and entry.data.get("step") == call.step
        ]
        is_recorded = recorded[-1:] == [(call.system, call.prompt)]
        written, answered = request.exists(), self._find_reply(call.step) is not None
        if not _holds(request, text) if written else (answered and recorded and not is_recorded):
            raise InputError(
                f"{self._folder} was used for a different request named {call.step}, so a reply there would answer "
                f"the wrong question. Use an empty folder for each run, or delete {request.name} and its reply."
            )
        if not is_recorded:
            with self._gateway.sending(call):
                pass  # a file needs no connection: the record is all that must come first
        if not (written or answered):
            write_atomically(request, text)

    def _find_reply(self, step: str) -> Path | None:
        """An empty file is no reply yet: editors and downloads create it before they fill it."""
        paths = (self._folder / f"{step}{suffix}" for suffix in REPLY_SUFFIXES)
        found = [path for path in paths if _state(path)[0]]
        if len(found) > 1:
            raise InputError(f"{found[0]} and {found[1].name} both answer one request. Delete one of them.")
        return found[0] if found else None

    def _await_reply(self, step: str) -> Path:
        reply = self._find_reply(step)
        if reply and time.time() - _state(reply)[1] > SETTLE_SECONDS:
            return reply
        # From here the file's own time is not trusted: a shared drive has another clock.
        seen, since = None, time.monotonic()
        while True:
            if reply is None and not self.settings.wait:
                raise WaitingForReply(
                    f"Give {self._folder / step}.request.md to a language model, save its answer as "
                    f"{self._folder / step}.reply.md, and run the same command again."
                )
            state = reply and (reply, _state(reply))
            if state != seen:
                seen, since = state, time.monotonic()
            elif reply and time.monotonic() - since >= SETTLE_SECONDS:
                return reply
            pause(self._stop, POLL_SECONDS)
            reply = self._find_reply(step)


PROVIDER = Exchange


def _state(path: Path) -> tuple[int, float]:
    """A file's size and time of change; zeros while it is absent, as it is for a moment when some editors save."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0.0
    return status.st_size, status.st_mtime


def _holds(request: Path, text: str) -> bool:
    """Whether the file is this request, even if its reader's editor has saved it again."""
    with request.open("rb") as file:
        content = file.read(4 * len(text) + 1024)  # as UTF-16 with Windows line ends, it is no longer
    return (
        content == text.encode() or (decode_text(content) or "").strip() == (decode_text(text.encode()) or "").strip()
    )
