"""One attempt's connection, which another thread can close: that ends a blocked read, and frees the server."""

import socket
from contextlib import suppress
from typing import Any


class Connection:
    def __init__(self) -> None:
        self.was_answered = False  # whether a reply began to arrive
        self._socket: socket.socket | None = None
        self._is_closed = False

    def trace(self, event: str, facts: dict[str, Any]) -> None:
        """For httpx's `trace` extension."""
        if event.endswith(".connect_tcp.complete"):
            self._socket = facts["return_value"].get_extra_info("socket").dup()  # TLS detaches the original
            if self._is_closed:
                self.close()

    def close(self) -> None:
        self._is_closed = True
        if self._socket:
            with self._socket, suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
