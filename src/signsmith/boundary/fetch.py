"""A GET through the gateway that is capped in size and time, and cannot be steered to a private address.

A failure's message holds no credential and none of the server's words.
"""

import ipaddress
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from signsmith.boundary.gateway import Gateway
from signsmith.boundary.messages import WebRequest

MAX_BYTES = 25 * 2**20
MAX_SECONDS = 30.0
CONNECT_SECONDS = 5.0
MAX_REDIRECTS = 5

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_PINNED_ADDRESS = "signsmith.address"


class Refused(Exception):
    """The address or the reply broke a rule, so asking again would not help."""


class Unreachable(Exception):
    """The name, the connection or the time gave out."""


@dataclass(frozen=True)
class HttpResponse:
    url: str  # after redirects, without credentials
    status: int
    headers: httpx2.Headers
    content: bytes
    charset: str | None


def retry_after(headers: httpx2.Headers) -> float | None:
    """How many seconds a server asks to be left alone. It gives either seconds or a date."""
    asked = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    try:
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An exception and those that an SDK or the HTTP client wrapped in it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def is_public(address: str) -> bool:
    """Whether an IP address is one host on the internet. An IPv4 address inside an IPv6 one is judged as itself."""
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv4Address):
        return parsed.is_global and not parsed.is_multicast
    if parsed in _NAT64:
        return is_public(str(ipaddress.IPv4Address(parsed.packed[-4:])))
    if inner := parsed.ipv4_mapped or parsed.sixtofour:
        return is_public(str(inner))
    return parsed.is_global and parsed in _GLOBAL_UNICAST


class Fetcher:
    """Thread-safe. Each hop is recorded before it is sent; no cookie is ever sent."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        # The pool knows connections by address, so a kept one could serve a name that its certificate lacks.
        self._client = gateway.http_client(limits=httpx2.Limits(max_keepalive_connections=0))
        self._client.event_hooks["request"].append(_connect_to_pinned_address)  # after the gateway admits the name

    def get(
        self, url: str, *, trusted: str | None = None, credentials: Mapping[str, str] = {}, accept: str = "*/*"
    ) -> HttpResponse:
        """The reply, whatever its status.

        Only the origin of `trusted` may be private. `credentials` are query parameters that go to the origin of
        `url` alone, and are never recorded.
        """
        if self.gateway.network.offline:
            raise Refused("this run is offline")
        deadline = time.monotonic() + MAX_SECONDS
        try:
            first = hop = httpx2.URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                if not _is_plain(hop):
                    raise Refused("only plain http and https addresses are fetched")
                hop = hop.copy_with(fragment=None)
                is_trusted = trusted is not None and _origin(hop) == _origin(httpx2.URL(trusted))
                own = credentials if _origin(hop) == _origin(first) else {}
                reply = self._send(hop, is_trusted=is_trusted, credentials=own, accept=accept, deadline=deadline)
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                hop = _without(credentials, hop.join(reply.headers["location"]))
        except (httpx2.InvalidURL, ValueError) as error:
            raise Refused(f"the address is malformed ({type(error).__name__})") from None
        raise Refused(f"more than {MAX_REDIRECTS} redirects")

    def _send(
        self, url: httpx2.URL, *, is_trusted: bool, credentials: Mapping[str, str], accept: str, deadline: float
    ) -> HttpResponse:
        headers = {"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": "signsmith"}
        # The client logs each request's URL, but not this extension, which is what goes on the wire.
        target = (url.copy_merge_params(credentials) if credentials else url).raw_path
        # Looking a name up tells the outside something too, so it follows the record.
        with self.gateway.sending(WebRequest(destination=str(url))):
            problem = "ConnectError"
            for address in [None] if is_trusted else _public_addresses(url):
                request = httpx2.Request(
                    "GET", url, headers=headers, extensions={"target": target, _PINNED_ADDRESS: address}
                )
                try:
                    return self._exchange(request, deadline)
                except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                    is_untrusted = any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes(error))
                    problem = "its certificate is not trusted" if is_untrusted else type(error).__name__
                except httpx2.DecodingError:
                    raise Refused(f"the reply from {url.host} could not be decompressed") from None
                except httpx2.HTTPError as error:
                    raise Unreachable(f"no whole reply came from {url.host} ({type(error).__name__})") from None
            raise Unreachable(f"cannot connect to {url.host} ({problem}); check network.proxy and network.ca_bundle")

    def _exchange(self, request: httpx2.Request, deadline: float) -> HttpResponse:
        url, content = request.url, bytearray()
        late = Unreachable(f"{url.host} took more than {MAX_SECONDS:g} s")
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise late
        request.extensions["timeout"] = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)).as_dict()
        try:
            with (
                _hanging_up_after(seconds) as request.extensions["trace"],
                closing(self._client.send(request, stream=True)) as response,
            ):
                for chunk in () if response.has_redirect_location else response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_BYTES:
                        raise Refused(f"the reply from {url.host} is larger than {MAX_BYTES:,} bytes")
        except httpx2.HTTPError:
            if time.monotonic() < deadline:
                raise
        if time.monotonic() >= deadline:  # also where hanging up looked like the end of the body
            raise late
        return HttpResponse(str(url), response.status_code, response.headers, bytes(content), response.charset_encoding)


def _is_plain(url: httpx2.URL) -> bool:
    has_host = bool(re.fullmatch(rb"[\w.:-]+", url.raw_host)) and (url.port or 0) < 2**16
    return url.scheme in ("http", "https") and has_host and not url.userinfo


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _without(credentials: Mapping[str, str], url: httpx2.URL) -> httpx2.URL:
    """A redirect often repeats the query that it was given."""
    for name in credentials:
        if name in url.params:
            url = url.copy_remove_param(name)
    if any(value in str(url) or value in str(url.params.multi_items()) for value in credentials.values()):
        raise Refused("a redirect would pass on a key or an e-mail address")
    return url


def _public_addresses(url: httpx2.URL) -> list[str]:
    """One address of each family to try, if all of the host's addresses are public."""
    try:
        found = socket.getaddrinfo(url.raw_host.decode("ascii"), None, type=socket.SOCK_STREAM)
    except OSError:
        raise Unreachable(f"the name {url.host} does not resolve; check the network, or set network.proxy") from None
    by_family: dict[int, str] = {}
    for family, *_, (address, *_) in found:
        if not is_public(str(address)):
            raise Refused(f"{url.host} is a private or local address")
        by_family.setdefault(family, str(address))
    return list(by_family.values())


def _connect_to_pinned_address(request: httpx2.Request) -> None:
    """Connect to the address that was checked: a second look-up of the name could answer differently."""
    if address := request.extensions[_PINNED_ADDRESS]:
        request.extensions["sni_hostname"] = request.url.raw_host.decode("ascii")
        request.url = request.url.copy_with(host=address)


@contextmanager
def _hanging_up_after(seconds: float) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """A trace callback that ends the connection on time. Time-outs start afresh with each byte, so they cannot."""
    connections: list[socket.socket] = []

    def watch(event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            connections.append(details["return_value"].get_extra_info("socket").dup())  # TLS takes over the original

    def hang_up() -> None:
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.start()
    try:
        yield watch
    finally:
        timer.cancel()
        timer.join()
        for connection in connections:
            connection.close()
