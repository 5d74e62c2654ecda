"""Web pages and PDFs at addresses that a search engine or an index gave."""

import re
from urllib.parse import urlsplit

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.evidence.document import CouldNotCheck, Document
from signsmith.evidence.identifiers import normalise_identifier
from signsmith.evidence.readers.pdf import read_pdf
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.markup import paragraphs, parse
from signsmith.evidence.sources.records import work
from signsmith.evidence.sources.service import Answer, Service, body
from signsmith.storage import decode_text

MAX_HTML_MB = 5
# Any page can call itself a guideline, so the word counts only on a public body's site.
_PUBLIC_BODY = re.compile(r"\.(?:gov|int|gov\.[a-z]{2}|nhs\.uk|nice\.org\.uk|sign\.ac\.uk|europa\.eu)$")
_GUIDANCE = re.compile(r"guideline|guidance|recommendation|consensus", re.IGNORECASE)


class Pages:
    """Each host is paced, and given up, on its own."""

    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        self._settings, self._fetcher = settings, fetcher
        self._hosts: dict[str, Service] = {}

    def read(self, url: str) -> Document | None:
        """None if the page is gone. Its `doi` is only what the page says of itself."""
        answer = self._host(url).ask(url, _read_page, accept="text/html, application/pdf")
        names = {"id": f"url:{url}", "url": url, "origin": "web"}
        return next((page.model_copy(update=names) for page in answer.documents), None)

    def was_read(self, url: str) -> bool:
        return self._host(url).recall(url) is not None

    def _host(self, url: str) -> Service:
        if not normalise_identifier(url):
            raise CouldNotCheck("web: only plain http and https addresses are fetched")
        service = Service("web", self._fetcher, self._settings, public_url="", interval=0.2)
        return self._hosts.setdefault(urlsplit(url).netloc, service)  # atomic, so threads get the same one


def _read_page(reply: HttpResponse) -> Answer:
    if reply.status in (404, 410):
        return Answer()
    content = body(reply)
    if content.startswith(b"%PDF-"):
        page = read_pdf(content)
    elif "html" in reply.headers.get("content-type", "").lower():
        page = _read_html(reply)
    else:
        raise CouldNotCheck("the page is neither HTML nor PDF")
    if not page.sections:
        raise CouldNotCheck("the page has no text without its scripts")
    host = urlsplit(reply.url).hostname or ""
    is_guideline = _PUBLIC_BODY.search(f".{host}") and _GUIDANCE.search(page.title)
    update = {"venue": host, "kind": "guideline" if is_guideline else "other"}
    return Answer(documents=(page.model_copy(update=update),))


def _read_html(reply: HttpResponse) -> Document:
    content = reply.content
    if len(content) > MAX_HTML_MB * 2**20:
        raise CouldNotCheck(f"the page is larger than {MAX_HTML_MB} MB")
    page = parse(content.decode(reply.charset, "replace") if reply.charset else decode_text(content) or "")

    def declared(name: str) -> list[str]:
        return [str(value) for value in page.xpath("//meta[@name=$name]/@content", name=name)]

    return work(
        "web",
        "".join(declared("citation_title")[:1]) or page.findtext(".//title") or "",
        paragraphs(page),
        authors=declared("citation_author"),
        date=" ".join(declared("citation_publication_date") + declared("citation_date")),
        identifiers=declared("citation_doi"),
    )
