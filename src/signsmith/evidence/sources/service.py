"""What every client stands on: pacing, retries, giving up, and the run's cache."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlencode

from lxml.etree import LxmlError

from signsmith.boundary.fetch import Fetcher, HttpResponse, Refused, Unreachable, retry_after
from signsmith.boundary.messages import WebSearch
from signsmith.evidence.document import CouldNotCheck, Document
from signsmith.evidence.settings import SourceSettings
from signsmith.storage import Record, sha256, write_atomically

CACHE_VERSION = 1  # raise it when a client reads replies differently: other versions are asked afresh
ATTEMPTS = 3
MAX_WAIT_SECONDS = 30.0
GIVE_UP_UNREACHABLE = 2  # attempts in a row, across requests
GIVE_UP_FAILING = 3 * ATTEMPTS
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, LxmlError)


class Answer(Record):
    """A reply as it was understood. Only this is cached, so nothing that a service echoes is stored."""

    version: int = CACHE_VERSION
    documents: tuple[Document, ...] = ()
    leads: tuple[str, ...] = ()  # ids or addresses to ask for next
    cursor: str = ""  # of the next page; empty on the last


def body(reply: HttpResponse) -> bytes:
    """The content of a successful reply. An error's body is never quoted, since NCBI's repeats the key."""
    if reply.status != 200:
        raise CouldNotCheck(f"it answered HTTP {reply.status}")
    return reply.content


def gather(page: Callable[[str], Answer], limit: int) -> list[Document]:
    """Follow cursors from `*` until there are enough, or a page brings nothing new."""
    found: dict[str, Document] = {}
    cursor = "*"
    while len(found) < limit:
        answer, before = page(cursor), len(found)
        found |= {document.id: document for document in answer.documents if document.id}
        if len(found) == before or answer.cursor in ("", cursor):
            break
        cursor = answer.cursor
    return list(found.values())[:limit]


class RateLimiter:
    """When a service may next be asked: its own limit, or what its headers say."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._next_turn = 0.0

    def wait(self) -> None:
        seconds = self._next_turn - time.monotonic()
        if seconds > MAX_WAIT_SECONDS:
            raise CouldNotCheck("its rate limit is used up; try again later")
        if seconds > 0:
            time.sleep(seconds)

    def hold(self, seconds: float) -> None:
        self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def obey(self, reply: HttpResponse) -> None:
        headers = reply.headers
        limit, window = _number(headers.get("x-rate-limit-limit")), _number(headers.get("x-rate-limit-interval"))
        if limit and window:
            self._interval = window / limit
        self.hold(self._interval)
        for prefix in ("ratelimit", "x-ratelimit"):
            if _number(headers.get(f"{prefix}-remaining")) == 0:
                self.hold(_number(headers.get(f"{prefix}-reset")) or 0)
        self.hold(retry_after(headers) or 0)


def _number(header: str | None) -> float | None:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)s?", header or "")
    return float(match[1]) if match else None


class Service:
    """One server, asked one thing at a time."""

    def __init__(
        self,
        name: str,
        fetcher: Fetcher,
        settings: SourceSettings,
        public_url: str,
        interval: float,
        credentials: Mapping[str, str | None] = {},
    ) -> None:
        self._name, self._fetcher, self._limiter = name, fetcher, RateLimiter(interval)
        self._credentials = {key: value.strip() for key, value in credentials.items() if value and value.strip()}
        self._base = settings.endpoints.get(name) or public_url
        # Behind a proxy, names often resolve only there. That is safe for these hosts, which no retrieved text chose.
        self._trusted = self._base if name in settings.endpoints or fetcher.gateway.network.proxy else None
        self._lock = threading.Lock()
        self._failures = 0
        self._given_up = ""

    def url(self, path: str, parameters: Mapping[str, str | int] = {}) -> str:
        return f"{self._base.rstrip('/')}/{path}" + (f"?{urlencode(parameters)}" if parameters else "")

    def recall(self, url: str) -> Answer | None:
        try:
            answer = Answer.model_validate_json(self._cache_file(url).read_bytes())
        except (OSError, ValueError):
            return None
        return answer if answer.version == CACHE_VERSION else None

    def ask(
        self, url: str, read: Callable[[HttpResponse], Answer], *, accept: str = "*/*", search: WebSearch | None = None
    ) -> Answer:
        """What `read` makes of the reply, now or earlier in the run. Any failure is `CouldNotCheck`."""
        with self._lock:
            if answer := self.recall(url):
                return answer
            try:
                reply = self._fetch(url, accept, search)
                try:
                    answer = read(reply)
                    stored = answer.model_dump_json()
                except _UNREADABLE as error:
                    raise CouldNotCheck(f"its reply could not be read ({type(error).__name__})") from None
            except (CouldNotCheck, Refused) as error:
                raise CouldNotCheck(f"{self._name}: {error}") from None
            write_atomically(self._cache_file(url), stored)
            return answer

    def _fetch(self, url: str, accept: str, search: WebSearch | None) -> HttpResponse:
        gateway = self._fetcher.gateway
        if gateway.network.offline:
            raise CouldNotCheck("this run is offline")
        for attempt in range(ATTEMPTS):
            if self._given_up:
                break
            self._limiter.wait()
            try:
                with gateway.sending(search) if search else nullcontext():
                    reply = self._fetcher.get(
                        url, trusted=self._trusted or None, credentials=self._credentials, accept=accept
                    )
            except Unreachable as error:
                problem, patience = str(error), GIVE_UP_UNREACHABLE
            else:
                self._limiter.obey(reply)
                if reply.status != 429 and reply.status < 500:
                    self._failures = 0
                    return reply
                problem, patience = f"it answered HTTP {reply.status}", GIVE_UP_FAILING
            self._limiter.hold(0.5 * 2**attempt)
            self._failures += 1
            if self._failures >= patience:
                self._given_up = f"{problem}; it is not asked again until the run is resumed"
        raise CouldNotCheck(self._given_up or problem)

    def _cache_file(self, url: str) -> Path:
        return self._fetcher.gateway.ledger.folder / "private" / "literature-cache" / f"{sha256(url)}.json"
