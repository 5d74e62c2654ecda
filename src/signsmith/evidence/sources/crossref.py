"""Crossref: publishers' records of DOIs, with Retraction Watch's notices."""

import json
from typing import Any
from urllib.parse import quote

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.evidence.document import Document
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.markup import abstract_paragraphs, plain_title
from signsmith.evidence.sources.records import matching, plain_words, work
from signsmith.evidence.sources.service import Answer, body, gather
from signsmith.evidence.sources.source import Source

PAGE_SIZE = 20
_TAKEN_BACK = {"retraction", "partial_retraction", "withdrawal", "removal"}


class Crossref(Source):
    public_url = "https://api.crossref.org"
    covers = ("doi",)
    lists_every = ()  # other agencies' DOIs are "not found" too
    interval = 0.2
    precedence = 20  # it has little text

    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        super().__init__(settings, fetcher, mailto=settings.email)

    def search(self, query: str, limit: int) -> list[Document]:
        parameters = {"query.bibliographic": plain_words(query), "rows": str(min(limit, PAGE_SIZE))}

        def page(cursor: str) -> Answer:
            # Crossref's own cursors expire and may repeat from page to page, so they could not key a cache.
            offset = "0" if cursor == "*" else cursor
            answer = self.service.ask(self.service.url("works", parameters | {"offset": offset}), _read_search)
            is_full = len(answer.documents) >= PAGE_SIZE
            return Answer(documents=answer.documents, cursor=str(int(offset) + PAGE_SIZE) if is_full else "")

        return gather(page, limit)

    def lookup(self, identifier: str) -> Document | None:
        url = self.service.url("works/" + quote(identifier.removeprefix("doi:"), safe=""))
        return matching(identifier, self.service.ask(url, _read_work).documents)


SOURCE = Crossref


def _message(reply: HttpResponse, kind: str) -> Any:
    envelope = json.loads(body(reply))
    if envelope["message-type"] != kind:
        raise ValueError(kind)
    return envelope["message"]


def _read_search(reply: HttpResponse) -> Answer:
    return Answer(documents=tuple(map(_document, _message(reply, "work-list")["items"])))


def _read_work(reply: HttpResponse) -> Answer:
    if reply.status == 404 and reply.content.strip() == b"Resource not found.":
        return Answer()
    return Answer(documents=(_document(_message(reply, "work")),))


def _document(record: dict[str, Any]) -> Document:
    is_retracted = any(update.get("type") in _TAKEN_BACK for update in record.get("updated-by", []))
    return work(
        Crossref.name,
        plain_title(": ".join(record.get("title", [])[:1] + record.get("subtitle", [])[:1])),
        abstract_paragraphs(record.get("abstract", "")),
        authors=(
            " ".join(author.get(part, "") for part in ("given", "family", "name"))
            for author in record.get("author", [])
        ),
        date=str(record.get("issued", {}).get("date-parts", "")),
        venue=plain_title("".join(record.get("container-title", [])[:1])),
        identifiers=[record["DOI"]],
        types=[record.get("subtype", ""), "retracted" if is_retracted else ""],
        in_journal=record.get("type") in ("journal-article", "proceedings-article"),
        screened="deposited" in record,  # a whole record, from which `updated-by` was not trimmed
    )
