"""The assistant's gateway, whose ledger lies in the index folder, and its calls to hosted services."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import httpx2
from filelock import FileLock

from signsmith.assistant.settings import ServiceSettings
from signsmith.boundary.gateway import Gateway, NetworkSettings, is_loopback
from signsmith.boundary.ledger import Entry, Ledger
from signsmith.boundary.messages import ServiceCall, ServiceName
from signsmith.errors import InputError, RunFailure

TIMEOUT_SECONDS = 60
MAX_REPLY_BYTES = 100 * 2**20


class SharedLedger(Ledger):
    """A web app and a command may use one index at once, so each entry is chained to what is on disk."""

    def __init__(self, folder: Path) -> None:
        self._turn = FileLock(folder / "ledger.lock")
        with self._turn:
            super().__init__(folder)
            self._size = self.path.stat().st_size

    def append(self, kind: str, data: dict[str, Any], *, key: str = "", files: Iterable[Path] = ()) -> Entry:
        with self._lock, self._turn:
            if self.path.stat().st_size != self._size:
                self.entries = Ledger(self.folder).entries
            entry = super().append(kind, data, key=key, files=files)
            self._size = self.path.stat().st_size
            return entry


def open_gateway(index: Path, network: NetworkSettings) -> Gateway:
    return Gateway(SharedLedger(index), network)


def gateway_to(service: ServiceSettings, gateway: Gateway) -> Gateway:
    """A server on this machine is reached directly, and also offline."""
    gateway.check_destination(service.url)
    if is_loopback(service.url):
        return Gateway(gateway.ledger, NetworkSettings(ca_bundle=gateway.network.ca_bundle))
    return gateway


def service_key(service: ServiceSettings, vendor_variable: str | None = None) -> str:
    """A vendor's own key goes to that vendor alone, unless the user names it."""
    at_vendor = service.url == type(service).model_fields["url"].default
    variable = service.key_variable or (vendor_variable if at_vendor else None)
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{service.url} needs a key, but {variable} does not hold one. Set it, or drop the setting.")
    return key


def status_error(url: str, status: int) -> InputError | RunFailure:
    if status in (401, 403):
        return InputError(f"{url} refused the key (HTTP {status}). Check key_variable and the variable's value.")
    if status == 429 or status >= 500:
        return RunFailure(f"{url} is busy or failing (HTTP {status}). Try again later.")
    return InputError(f"{url} rejected the request (HTTP {status}). Check the address and the service's settings.")


class JsonService:
    def __init__(self, name: ServiceName, service: ServiceSettings, vendor_variable: str, gateway: Gateway) -> None:
        self._name, self._url, self._gateway = name, service.url, gateway_to(service, gateway)
        key = service_key(service, vendor_variable)
        self._headers = {"user-agent": "signsmith"} | ({"authorization": f"Bearer {key}"} if key else {})

    def request(self, recorded: str, method: str, path: str, **body: Any) -> Any:
        """`recorded` is what the ledger says was sent."""
        content = bytearray()
        try:
            with (
                self._gateway.sending(ServiceCall(destination=self._url, service=self._name, content=recorded)),
                self._gateway.http_client(headers=self._headers, timeout=TIMEOUT_SECONDS) as client,
                client.stream(method, self._url + path, **body) as reply,
            ):
                if not reply.is_success:
                    raise status_error(self._url, reply.status_code)
                for piece in reply.iter_bytes():
                    content += piece
                    if len(content) > MAX_REPLY_BYTES:
                        raise self.malformed()
            return json.loads(content)
        except httpx2.HTTPError as error:
            raise RunFailure(f"No reply came from {self._url} ({type(error).__name__}). Check the address.") from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise self.malformed() from None

    def malformed(self) -> RunFailure:
        return RunFailure(f"{self._url} gave a reply that is not in its documented form. Check the address.")
