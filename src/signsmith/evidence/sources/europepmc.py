"""Europe PMC: abstracts, preprints and open full text, with no key."""

import html
import json
from typing import Any

from defusedxml import ElementTree

from signsmith.boundary.fetch import HttpResponse
from signsmith.evidence.document import Document
from signsmith.evidence.readers.jats import read_jats
from signsmith.evidence.sources.markup import abstract_paragraphs, plain_title
from signsmith.evidence.sources.records import matching, plain_words, work
from signsmith.evidence.sources.service import Answer, body, gather
from signsmith.evidence.sources.source import Source

PAGE_SIZE = 100


class EuropePmc(Source):
    public_url = "https://www.ebi.ac.uk/europepmc/webservices/rest"
    covers = ("doi", "pmid", "pmcid")
    lists_every = ("pmid", "pmcid")
    interval = 0.1
    precedence = 1

    def search(self, query: str, limit: int) -> list[Document]:
        return gather(lambda cursor: self._page(plain_words(query), min(limit, PAGE_SIZE), cursor), limit)

    def lookup(self, identifier: str) -> Document | None:
        return matching(identifier, self._find(identifier).documents)

    def full_text(self, document: Document) -> Document | None:
        if not document.pmcid or document.pmcid not in self._find(document.id).leads:
            return None
        answer = self.service.ask(self.service.url(f"{document.pmcid}/fullTextXML"), _read_full_text)
        return next(iter(answer.documents), None)

    def _find(self, identifier: str) -> Answer:
        scheme, _, value = identifier.partition(":")
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        query = {"doi": f'DOI:"{escaped}"', "pmid": f"EXT_ID:{value} AND SRC:MED", "pmcid": f"PMCID:{value}"}[scheme]
        return self._page(query, 5, "*")

    def _page(self, query: str, size: int, cursor: str) -> Answer:
        parameters = {"query": query, "format": "json", "resultType": "core", "pageSize": str(size)}
        return self.service.ask(self.service.url("search", parameters | {"cursorMark": cursor}), _read_search)


SOURCE = EuropePmc


def _read_search(reply: HttpResponse) -> Answer:
    page = json.loads(body(reply))
    records = page["resultList"]["result"]
    return Answer(
        documents=tuple(map(_document, records)),
        leads=tuple(record.get("pmcid", "") for record in records if record.get("isOpenAccess") == "Y"),
        cursor=page.get("nextCursorMark", ""),
    )


def _document(record: dict[str, Any]) -> Document:
    types = record.get("pubTypeList", {}).get("pubType") or record.get("pubType", "").split(";")
    notices = [note.get("type", "") for note in record.get("commentCorrectionList", {}).get("commentCorrection", [])]
    if any(notice.lower() == "retraction in" for notice in notices) or any("withdraw" in t.lower() for t in types):
        types = [*types, "retracted"]
    source, journal = record["source"], record.get("journalInfo", {}).get("journal", {}).get("title")
    address = f"https://europepmc.org/article/{source}/{record['id']}"
    return work(
        EuropePmc.name,
        plain_title(record.get("title", "")),
        abstract_paragraphs(record.get("abstractText", "")),
        authors=record.get("authorString", "").removesuffix(".").split(","),
        date=str(record.get("pubYear", "")),
        venue=html.unescape(journal or record.get("journalTitle", "")),
        identifiers=[*(record.get(scheme, "") for scheme in EuropePmc.covers), address],
        types=[*types, "preprint" if source == "PPR" else ""],
        in_journal=source in ("MED", "PMC"),
        screened=source == "MED",  # the retraction marks are MEDLINE's
    )


def _read_full_text(reply: HttpResponse) -> Answer:
    if reply.status == 404:
        return Answer()
    root = ElementTree.fromstring(body(reply))
    if root.tag == "errorBean" and "not open access" in root.findtext("errMsg", ""):
        return Answer()
    return Answer(documents=(read_jats(reply.content),))
