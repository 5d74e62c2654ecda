"""The framing of every pipe in and out of a sandbox: a tag, a length, a payload."""

import struct
from collections.abc import Callable

HEADER = struct.Struct("<cI")
SHAPE = struct.Struct("<HH")
MAX_ANSWER_BYTES = 4 << 20

# Towards the program.
JOB, IMAGE, PING, END = b"J", b"I", b"?", b"E"
# From the supervisor: the program's answer, or why there is none.
ANSWER, TIMEOUT, CRASH, FLOOD = b"A", b"T", b"C", b"F"


def pack(tag: bytes, payload: bytes = b"") -> bytes:
    return HEADER.pack(tag, len(payload)) + payload


def receive(read: Callable[[int], bytes], limit: int = 1 << 30) -> tuple[bytes, bytes]:
    """The next frame. Raises EOFError where the pipe ends, and OverflowError past `limit`."""
    tag, size = HEADER.unpack(read_exactly(read, HEADER.size))
    if size > limit:
        raise OverflowError
    return tag, read_exactly(read, size)


def read_exactly(read: Callable[[int], bytes], size: int) -> bytes:
    parts = []
    while size:
        if not (part := read(size)):
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
