"""PubMed and PubMed Central, through NCBI's E-utilities."""

import os
from collections.abc import Callable
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from signsmith.boundary.fetch import Fetcher, HttpResponse
from signsmith.evidence.document import CouldNotCheck, Document, Section
from signsmith.evidence.readers.fields import one_line
from signsmith.evidence.readers.jats import read_jats
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.records import matching, plain_words, work
from signsmith.evidence.sources.service import Answer, body, gather
from signsmith.evidence.sources.source import Source

PAGE_SIZE = 100  # from about 200 ids NCBI wants a POST
MAX_HITS = 10_000
_ID_PREFIXES = {"doi": "doi:", "pmc": "pmcid:"}


class PubMed(Source):
    public_url = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    covers = ("doi", "pmid", "pmcid")
    lists_every = ("pmid",)
    precedence = 2

    def __init__(self, settings: SourceSettings, fetcher: Fetcher) -> None:
        key = os.environ.get(settings.ncbi_key_variable)
        self.interval = 0.1 if key else 0.34
        super().__init__(settings, fetcher, api_key=key, email=settings.email)

    def search(self, query: str, limit: int) -> list[Document]:
        return gather(lambda cursor: self._page(plain_words(query), min(limit, PAGE_SIZE), cursor), limit)

    def lookup(self, identifier: str) -> Document | None:
        scheme, _, value = identifier.partition(":")
        if scheme == "pmid":
            return matching(identifier, self._articles((value,)))
        term = '"{}"[AID]'.format(value.replace('"', " ")) if scheme == "doi" else value
        return matching(identifier, self._page(term, 5, "*").documents)

    def full_text(self, document: Document) -> Document | None:
        if not document.pmcid:
            return None
        answer = self._ask("efetch", _read_full_text, db="pmc", id=document.pmcid.removeprefix("PMC"))
        return next(iter(answer.documents), None)

    def _page(self, term: str, size: int, cursor: str) -> Answer:
        start = "0" if cursor == "*" else cursor
        hits = self._ask("esearch", _read_hits, db="pubmed", term=term, sort="relevance", retstart=start, retmax=size)
        return Answer(documents=self._articles(hits.leads), cursor=hits.cursor)

    def _articles(self, pmids: tuple[str, ...]) -> tuple[Document, ...]:
        return self._ask("efetch", _read_articles, db="pubmed", id=",".join(pmids)).documents if pmids else ()

    def _ask(self, utility: str, read: Callable[[HttpResponse], Answer], **parameters: str | int) -> Answer:
        url = self.service.url(f"{utility}.fcgi", parameters | {"retmode": "xml", "tool": "signsmith"})
        return self.service.ask(url, read)


SOURCE = PubMed


def _root(reply: HttpResponse, expected: str) -> Element:
    root = ElementTree.fromstring(body(reply))
    if root.find("ERROR") is not None:
        raise CouldNotCheck("it reported an error")
    if root.tag != expected:
        raise CouldNotCheck("it answered another question")
    return root


def _read_hits(reply: HttpResponse) -> Answer:
    root = _root(reply, "eSearchResult")
    pmids = tuple(str(int(_text(pmid))) for pmid in root.findall("IdList/Id"))
    end = int(root.findtext("RetStart", "0")) + len(pmids)
    return Answer(leads=pmids, cursor=str(end) if end < min(int(root.findtext("Count", "")), MAX_HITS) else "")


def _read_articles(reply: HttpResponse) -> Answer:
    records = _root(reply, "PubmedArticleSet")
    return Answer(documents=tuple(_document(record) for record in records if record.tag.startswith("Pubmed")))


def _document(record: Element) -> Document:
    """A journal article or a book's chapter. Paths are exact, since references carry ids and titles too."""

    def first(*paths: str) -> str:
        return next(filter(None, (_text(record.find(path)) for path in paths)), "")

    pmid = first("*/PMID")
    types = [_text(kind) for kind in record.iter("PublicationType")]
    if record.find(".//CommentsCorrections[@RefType='RetractionIn']") is not None:
        types.append("retracted")
    return work(
        PubMed.name,
        first("*/Article/ArticleTitle", "*/ArticleTitle", ".//VernacularTitle", "*/Book/BookTitle"),
        (
            Section(text=_text(part), heading=part.get("Label", "Abstract"))
            for part in record.iterfind(".//Abstract/AbstractText")
        ),
        authors=(
            " ".join(_text(author.find(part)) for part in ("ForeName", "LastName", "CollectiveName"))
            for authors in record.iter("AuthorList")
            if authors.get("Type") != "editors"
            for author in authors
        ),
        date=first(".//PubDate/Year", ".//PubDate/MedlineDate"),
        venue=first(".//Journal/Title", "*/Book/BookTitle"),
        identifiers=[
            f"pmid:{pmid}",
            *(
                prefix + first(f"*/ArticleIdList/ArticleId[@IdType='{kind}']", f".//ELocationID[@EIdType='{kind}']")
                for kind, prefix in _ID_PREFIXES.items()
            ),
        ],
        types=types,
        in_journal=record.tag == "PubmedArticle",
        screened=True,
    )


def _read_full_text(reply: HttpResponse) -> Answer:
    """Outside the open-access subset an article comes without its body."""
    is_open = _root(reply, "pmc-articleset").find("article/body") is not None
    return Answer(documents=(read_jats(reply.content),) if is_open else ())


def _text(element: Element | None) -> str:
    return "" if element is None else one_line("".join(element.itertext()))
