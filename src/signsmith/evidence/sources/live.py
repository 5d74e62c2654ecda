"""The services together: what they find, and what may be concluded when some of them fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module

from signsmith.boundary.fetch import Fetcher
from signsmith.boundary.gateway import Gateway
from signsmith.evidence.document import CouldNotCheck, Document, Retraction
from signsmith.evidence.identifiers import aliases, normalise_identifier
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.doi import DoiOrg
from signsmith.evidence.sources.merging import combine, merge, with_full_text, worst_retraction
from signsmith.evidence.sources.pages import Pages
from signsmith.evidence.sources.records import plain_words
from signsmith.evidence.sources.source import Source
from signsmith.evidence.sources.web import WebEngine

MAX_WEB_RESULTS = 5
ALWAYS_ASKED = "crossref"  # about each cited DOI, since it often knows of a retraction first


class LiveSources:
    """Thread-safe. `failures` holds what could not be checked."""

    def __init__(self, settings: SourceSettings, gateway: Gateway) -> None:
        fetcher = Fetcher(gateway)
        self.failures: set[str] = set()
        self._use = settings.use
        kinds = [import_module(f"{__package__}.{name}").SOURCE for name in {*settings.use, ALWAYS_ASKED} - {"web"}]
        kinds.sort(key=lambda kind: (kind.precedence, kind.name))
        self._indexes: list[Source] = [kind(settings, fetcher) for kind in kinds]
        self._doi_org = DoiOrg(settings, fetcher)
        self._engine = WebEngine(settings, fetcher) if "web" in settings.use else None
        self._pages = Pages(settings, fetcher)

    def search(self, query: str, limit: int) -> list[Document]:
        """Up to `limit` works with their abstracts, guidelines and peer-reviewed ones first, retracted ones last."""
        if limit < 1 or not plain_words(query):
            return []
        rankings = []
        for index in self._indexes:
            if index.name in self._use:
                with self._noting([]):
                    rankings.append(index.search(query, limit))
        if self._engine:
            pages = []
            with self._noting([]):
                for name in self._engine.search(query)[: min(limit, MAX_WEB_RESULTS)]:
                    with self._noting([]):
                        pages.append(self.resolve(name, any_page=True))
            rankings.append([page for page in pages if page])
        return merge(rankings, limit)

    def resolve(self, identifier: str, *, any_page: bool = False) -> Document | None:
        """The work, with its open full text; None only if it certainly does not exist.

        A web page is fetched only if this run's search found it, so that no model or document chooses a destination.
        `any_page` lifts that for an auditor who checks a finished run's sources.
        """
        name = normalise_identifier(identifier)
        if name is None:
            return None
        scheme, _, value = name.partition(":")
        if scheme != "url":
            return self._work(name)
        if records := self._records([name], [])[0]:
            return reduce(combine, records)  # an index that knows its works by their addresses
        if not any_page and not self._pages.was_read(value):
            raise CouldNotCheck("web: only pages that this run's web search found are fetched")
        return self._page(value)

    def retraction(self, document: Document) -> Retraction:
        """Retracted if any service says so. One clean record is enough where the other services fail."""
        problems: list[str] = []
        records = [document] if document.retraction == "retracted" else self._records(aliases(document), problems)[0]
        found = worst_retraction(records)
        if found == "unchecked" and problems:
            raise CouldNotCheck("; ".join(problems))
        return found

    def _page(self, url: str) -> Document | None:
        page = self._pages.read(url)
        if page is None or not page.doi:
            return page
        # A page can claim any DOI. That may count against it, but must not lend it the article's name.
        is_retracted = self.retraction(page) == "retracted"
        return page.model_copy(update={"doi": "", "retraction": "retracted" if is_retracted else "unchecked"})

    def _work(self, name: str) -> Document | None:
        problems: list[str] = []
        records, is_absent = self._records([name], problems)
        if not records and name.startswith("doi:"):
            is_absent = not self._doi_org.exists(name)
            records = [] if is_absent else [self._doi_org.describe(name)]
        if not records:
            if is_absent:
                return None
            raise CouldNotCheck("; ".join(problems) or f"no service in use lists every {name.partition(':')[0]}")
        document = reduce(combine, records)
        archive_problems: list[str] = []
        if full_text := self._full_text(records, archive_problems):
            document, archive_problems = with_full_text(document, full_text), []
        # Text that failed to arrive must not make a true quote look invented, nor a silence look like a clean record.
        is_doubtful = archive_problems or (problems and (not document.sections or document.retraction == "unchecked"))
        if is_doubtful and document.retraction != "retracted":
            raise CouldNotCheck("; ".join(problems + archive_problems))
        return document

    def _records(self, names: list[str], problems: list[str]) -> tuple[list[Document], bool]:
        """Each index's record of a work, and whether an index that would have to list it does not."""
        records: list[Document] = []
        is_absent = False
        for index in self._indexes:
            known = names + [name for record in records for name in aliases(record)]
            name = next((name for name in known if name.partition(":")[0] in index.covers), None)
            if name is None:
                continue
            with self._noting(problems):
                if record := index.lookup(name):
                    records.append(record)
                elif name.partition(":")[0] in index.lists_every:
                    is_absent = True
        return records, is_absent

    def _full_text(self, records: list[Document], problems: list[str]) -> Document | None:
        indexes = {index.name: index for index in self._indexes}
        for record in records:
            if index := indexes.get(record.origin):
                with self._noting(problems if index.hosts_full_text else []):
                    if full_text := index.full_text(record):
                        return full_text
        return None

    @contextmanager
    def _noting(self, problems: list[str]) -> Iterator[None]:
        try:
            yield
        except CouldNotCheck as error:
            problems.append(str(error))
            self.failures.add(str(error))
