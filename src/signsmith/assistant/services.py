"""The assistant's gateway, whose ledger lies in the index folder, and the paper's hosted services."""

import json
import os
import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import httpx2
from filelock import FileLock

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Outgoing, Permission
from signsmith.assistant.settings import CohereSettings, LlamaParseSettings, ServiceSettings
from signsmith.boundary.gateway import Gateway, NetworkSettings, is_loopback
from signsmith.boundary.ledger import Entry, Ledger
from signsmith.boundary.messages import ServiceCall, ServiceName
from signsmith.errors import InputError, RunFailure
from signsmith.evidence.document import Document
from signsmith.evidence.identifiers import file_id
from signsmith.evidence.readers.markdown import read_markdown
from signsmith.storage import sha256

TIMEOUT_SECONDS = 60
MAX_REPLY_BYTES = 100 * 2**20
JOBS = "/api/v2/parse"
POLL_SECONDS = 3.0
LONGEST_JOB_SECONDS = 3600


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


class Cohere(JsonService):
    """The reranker."""

    def __init__(self, settings: CohereSettings, gateway: Gateway) -> None:
        super().__init__("cohere", settings, "COHERE_API_KEY", gateway)
        self._model = settings.model
        self._order = lru_cache(maxsize=256)(self._ask)  # a call that stops for more consent is made again

    def rerank(self, question: str, passages: Sequence[IndexedPassage], permission: Permission) -> list[IndexedPassage]:
        url, model = self._url, self._model
        body = {"model": model, "query": question, "documents": [passage.with_heading for passage in passages]}
        text = json.dumps(body, indent=1, ensure_ascii=False)
        permission.require([Outgoing(destination=url, recipient=model, purpose="to rank the passages", text=text)])
        order = self._order(text)
        if sorted(order) != list(range(len(passages))):
            raise self.malformed()
        return [passages[position] for position in order]

    def _ask(self, text: str) -> list[int]:
        reply = self.request(text, "POST", "/v2/rerank", json=json.loads(text))
        try:
            return [int(hit["index"]) for hit in sorted(reply["results"], key=lambda hit: -hit["relevance_score"])]
        except (LookupError, TypeError, ValueError):
            raise self.malformed() from None


class LlamaParse(JsonService):
    """The PDF parser, which also reads scans and tables."""

    def __init__(self, settings: LlamaParseSettings, gateway: Gateway) -> None:
        super().__init__("llamaparse", settings, "LLAMA_CLOUD_API_KEY", gateway)
        self._tier = settings.tier

    def outgoing(self, name: str, digest: str) -> Outgoing:
        text = f"The whole PDF, with its pictures and metadata, whose SHA-256 is {digest}"
        return Outgoing(destination=self._url, recipient="LlamaParse", purpose=f"to read {name}", text=text)

    def read(self, content: bytes) -> Document:
        """The upload has a fixed name. A failed job is an `InputError` about this file."""
        options = {"configuration": json.dumps({"tier": self._tier, "version": "latest"})}
        upload = {"file": ("document.pdf", content, "application/pdf")}
        recorded = self.outgoing("", sha256(content)).text
        try:
            job = self.request(recorded, "POST", f"{JOBS}/upload", data=options, files=upload)
            reply = self._finished(job["id"])
            pages = {int(page["page_number"]): page.get("markdown") or "" for page in reply["markdown"]["pages"]}
            parts = {number: read_markdown(f"\n{text}", file_id(content))[0] for number, text in pages.items()}
        except (LookupError, TypeError, AttributeError):
            raise self.malformed() from None
        sections, heading = [], ""
        for number, part in parts.items():
            for section in part.sections:
                heading = section.heading or heading  # a section runs on over the page's end
                sections.append(section.model_copy(update={"page": number, "heading": heading}))
        if not sections:
            raise UnreadableFile("LlamaParse found no text in it.")
        opening = next(part for part in parts.values() if part.sections)
        return opening.model_copy(update={"sections": tuple(sections)})

    def _finished(self, job: str) -> Any:
        if not re.fullmatch(r"[\w-]+", job):
            raise self.malformed()
        deadline = time.monotonic() + LONGEST_JOB_SECONDS
        while time.monotonic() < deadline:
            reply = self.request(f"The state of job {job}", "GET", f"{JOBS}/{job}", params={"expand": "markdown"})
            if reply["job"]["status"] == "COMPLETED":
                return reply
            if reply["job"]["status"] in ("FAILED", "CANCELLED"):
                raise UnreadableFile("LlamaParse could not read it.")
            time.sleep(POLL_SECONDS)
        raise RunFailure("LlamaParse did not finish a file in an hour. The same command tries again.")


class UnreadableFile(InputError):
    """The fault is one file's, so the rest of the folder can still be indexed."""
