"""OpenAlex: the widest index, which also knows where a work is open to read."""

import json
import os
from typing import Any
from urllib.parse import quote

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.evidence.document import Document
from signsmith.evidence.readers.fields import abstract
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.markup import plain_title
from signsmith.evidence.sources.pages import Pages
from signsmith.evidence.sources.records import matching, plain_words, work
from signsmith.evidence.sources.service import Answer, body, gather
from signsmith.evidence.sources.source import Source

PAGE_SIZE = 100


class OpenAlex(Source):
    public_url = "https://api.openalex.org"
    covers = ("doi", "pmid")
    interval = 0.1
    precedence = 3
    hosts_full_text = False

    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        key = os.environ.get(settings.openalex_key_variable)
        super().__init__(settings, fetcher, api_key=key, mailto=settings.email)
        self._pages = Pages(settings, fetcher)

    def search(self, query: str, limit: int) -> list[Document]:
        parameters = {"search": plain_words(query), "per-page": str(min(limit, PAGE_SIZE))}
        return gather(
            lambda cursor: self.service.ask(self.service.url("works", parameters | {"cursor": cursor}), _read_search),
            limit,
        )

    def lookup(self, identifier: str) -> Document | None:
        return matching(identifier, self._find(identifier).documents)

    def full_text(self, document: Document) -> Document | None:
        leads = self._find(document.id).leads if document.id.startswith(self.covers) else ()
        return self._pages.read(leads[0]) if leads else None

    def _find(self, identifier: str) -> Answer:
        scheme, _, value = identifier.partition(":")
        name = "https://doi.org/" + quote(value, safe="") if scheme == "doi" else identifier
        return self.service.ask(self.service.url(f"works/{name}"), _read_work)


SOURCE = OpenAlex


def _read_search(reply: HttpResponse) -> Answer:
    page = json.loads(body(reply))
    return Answer(documents=tuple(map(_document, page["results"])), cursor=page["meta"].get("next_cursor") or "")


def _read_work(reply: HttpResponse) -> Answer:
    if reply.status == 404:
        return Answer()
    record = json.loads(body(reply))
    open_url = (record.get("open_access") or {}).get("oa_url")
    return Answer(documents=(_document(record),), leads=(open_url,) if open_url else ())


def _document(record: dict[str, Any]) -> Document:
    ids = record.get("ids") or {}
    venue = (record.get("primary_location") or {}).get("source") or {}
    inverted = record.get("abstract_inverted_index") or {}
    words = sorted((at, word) for word, places in inverted.items() for at in places)
    return work(
        OpenAlex.name,
        plain_title(record.get("display_name") or ""),
        abstract(" ".join(word for _, word in words)),
        authors=(entry["author"].get("display_name") or "" for entry in record.get("authorships") or []),
        date=str(record.get("publication_year")),
        venue=venue.get("display_name") or "",
        identifiers=[record["doi"] or "", ids.get("pmid") or "", ids.get("pmcid") or ""],
        types=[record.get("type") or "", "retracted" if record.get("is_retracted") else ""],
        in_journal=venue.get("type") in ("journal", "conference"),
        screened=record.get("is_retracted") is False,
    )
