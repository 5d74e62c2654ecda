"""The listening socket, the names that it answers to, and its token."""

import ipaddress
import os
import re
import secrets
import socket
from urllib.parse import urlsplit

import uvicorn

from signsmith.errors import InputError
from signsmith.web.app import create_app
from signsmith.web.guard import SIGN_IN, Access
from signsmith.web.launcher import TOKEN_VARIABLE
from signsmith.web.rendering import link
from signsmith.web.state import AppState

LOOPBACK = "127.0.0.1"
SHUTDOWN_SECONDS = 3


class Server:
    """It listens at once, and answers from `run`. `url` is what users type, if not this machine's own address."""

    def __init__(self, port: int, host: str = LOOPBACK, url: str | None = None) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip() or secrets.token_urlsafe(24)
        if not re.fullmatch(r"[!-~]{16,}", token):
            raise InputError(f"{TOKEN_VARIABLE} must be at least 16 ASCII characters, with no spaces.")
        try:
            address = ipaddress.ip_address(LOOPBACK if host == "localhost" else host)
        except ValueError:
            raise InputError(f"--host takes an IP address of this machine, not {host!r}.") from None
        if not (address.is_loopback or url):
            raise InputError("Other machines will reach this one by a name. Give it, as in --url https://NAME.")
        public, family = [_origin(url)] if url else [], socket.AF_INET6 if address.version == 6 else socket.AF_INET
        try:
            self._socket = socket.create_server((str(address), port), family=family)
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try --port 0.") from None
        # asyncio does not set this on such a socket, and without it each reply waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        own = f"[{address}]" if address.version == 6 else address
        origins = public + [_origin(f"http://{name}:{self.port}") for name in (own, "localhost", LOOPBACK)]
        self.url, self.token, self._access = origins[0], token, Access(origins, token)
        self._server: uvicorn.Server | None = None

    @property
    def sign_in_url(self) -> str:
        return self.url + link(SIGN_IN, token=self.token)

    def run(self, state: AppState) -> None:
        """Until `stop`, or a signal."""
        config = uvicorn.Config(
            create_app(state, self._access),
            access_log=False,  # addresses hold the token, and the names of runs and files
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._server.run([self._socket])

    def stop(self) -> None:
        if self._server:
            self._server.should_exit = True


def _origin(url: str) -> str:
    """As a browser spells it."""
    parts = urlsplit(url.strip().lower().rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path or re.search("[@?#]", url):
        raise InputError("--url takes a scheme and a name with no path, as in https://signs.example.org.")
    return f"{parts.scheme}://{parts.netloc}".removesuffix(":443" if parts.scheme == "https" else ":80")
