"""A streamed reply as it arrives, held within its limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import httpx2

from signsmith.agents.providers.base import MAX_REPLY_BYTES, Completion, Stop, estimate_tokens, whole_text
from signsmith.boundary.messages import ModelCall

MAX_STREAM_BYTES = 64 * MAX_REPLY_BYTES  # each token comes wrapped in a few hundred bytes
MAX_LINE_BYTES = 2 * MAX_REPLY_BYTES


class TooLong(Exception):
    """The reply passed a limit of size."""


@dataclass
class StreamedReply:
    model: str
    stop: Stop = "malformed"  # until the server says why it ended
    input_tokens: object = None  # the SDKs do not validate what a server sends
    output_tokens: object = None
    _text: bytearray = field(default_factory=bytearray)

    def add(self, piece: str) -> None:
        self._text += piece.encode(errors="replace")
        if len(self._text) > MAX_REPLY_BYTES:
            del self._text[MAX_REPLY_BYTES:]
            raise TooLong

    def completion(self, call: ModelCall, redact: Callable[[str], str]) -> Completion:
        text = redact(self._text.decode(errors="ignore"))
        read, written = reported(self.input_tokens), reported(self.output_tokens)
        return Completion(
            text=text,
            stop="malformed" if self.stop == "complete" and not text.strip() else self.stop,
            input_tokens=read or estimate_tokens(whole_text(call)),
            output_tokens=written or estimate_tokens(text),
            tokens_estimated=not read or bool(text and not written),
            model=printable(redact(str(self.model)), 200),
        )


def reported(count: object) -> int:
    """A server's count of tokens, or 0 where it gave none that makes sense."""
    return count if isinstance(count, int) and 0 < count < 10**9 else 0


def printable(text: str, limit: int) -> str:
    """A server's words as one short line, with nothing that a terminal would act on."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text[:limit]).split())


class BoundedStream(httpx2.SyncByteStream):
    """Bounds what the SDKs buffer before they hand over any text, and calls `on_chunk` as each arrives."""

    def __init__(self, response: httpx2.Response, on_chunk: Callable[[], None]) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        self._stream, self._on_chunk, self._failed = response.stream, on_chunk, not response.is_success

    def __iter__(self) -> Iterator[bytes]:
        total = line = 0
        for chunk in self._stream:
            if not self._failed:
                self._on_chunk()
            total += len(chunk)
            line = len(chunk.rpartition(b"\n")[2]) + (0 if b"\n" in chunk else line)
            if self._failed and total > MAX_REPLY_BYTES:
                return  # the status has said what matters
            if total > MAX_STREAM_BYTES or line > MAX_LINE_BYTES:
                raise TooLong
            yield chunk

    def close(self) -> None:
        self._stream.close()
