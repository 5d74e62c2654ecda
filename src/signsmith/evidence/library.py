"""The user's literature and the live services, as one place to search and to verify citations against."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from signsmith.boundary.gateway import Gateway
from signsmith.evidence.archive import archive, record_of
from signsmith.evidence.checks import RETRACTED, Finding, examine, is_same_work
from signsmith.evidence.document import CouldNotCheck, Document, Retraction
from signsmith.evidence.identifiers import aliases, is_indexed, normalise_identifier
from signsmith.evidence.index import Excerpt, Index
from signsmith.evidence.readers import Folder, read_folder
from signsmith.evidence.retrieval import Retriever, Statement, share_out
from signsmith.evidence.settings import EvidenceSettings
from signsmith.evidence.sources import open_sources
from signsmith.evidence.support.judge import Judge
from signsmith.evidence.support.lexicon import rules_digest
from signsmith.evidence.verdict import CHECKS, Outcome, SourceRecord, Verdict
from signsmith.programs.contract import Citation, Claim
from signsmith.storage import Record, sha256

if TYPE_CHECKING:
    from signsmith.evidence.sources import LiveSources

SEARCHED = "literature_searched"
RESULTS_A_QUERY = 10
MAX_WORKS_TRIED = 6  # for one claim; each may cost requests
Value = TypeVar("Value")


class Passage(Record):
    source: str  # the id to cite
    title: str
    year: int | None = None
    text: str  # the source's exact words


class Library:
    """Safe to share between threads."""

    def __init__(
        self,
        settings: EvidenceSettings,
        gateway: Gateway,
        *,
        task: str,
        classes: Sequence[str],
        judge: Judge | None = None,  # by default, of clinical signs
    ) -> None:
        self._ledger, self._judge = gateway.ledger, judge or Judge(task, classes)
        self._retriever = Retriever(self._judge)
        self._folder = read_folder(settings.literature) if settings.literature else Folder()
        self._local: dict[str, list[Document]] = defaultdict(list)
        for document in self._folder.documents:
            for name in aliases(document):
                self._local[name].append(document)
        self._live = None if gateway.network.offline else open_sources(settings.sources, gateway)
        self._lock = threading.Lock()
        self._computing: dict[Any, threading.Lock] = defaultdict(threading.Lock)
        self._known: dict[Any, Any] = {}

    @property
    def notes(self) -> list[str]:
        """What was left out, in words that may be shared."""
        reasons = Counter(self._folder.skipped.values())
        notes = [f"{count} literature file(s) skipped. {reason}" for reason, count in sorted(reasons.items())]
        if without_text := sum(not document.sections for document in self._folder.documents):
            notes.append(f"{without_text} literature record(s) hold no text to quote.")
        if retracted := sum(map(self._is_known_retracted, self._folder.documents)):
            notes.append(f"{retracted} literature record(s) are marked as retracted and were not used.")
        return notes + [f"A literature service failed: {failure}" for failure in self.failures]

    @property
    def failures(self) -> list[str]:
        """What the services could not answer."""
        return sorted(self._live.failures) if self._live else []

    @property
    def private_notes(self) -> list[str]:
        """Each skipped file by its path, for this machine only."""
        return [f"Skipped {path}. {reason}" for path, reason in self._folder.skipped.items()]

    def search(self, queries: Sequence[str], limit: int = 24) -> list[Passage]:
        """Passages for all the queries, which take turns."""
        queries = [query for query in dict.fromkeys(" ".join(query.split()) for query in queries) if query]
        rankings = [self._ranking(query) for query in queries]
        for query in queries if self._live else ():  # so that `find_support` sees the same works after a resume
            self._ledger.append(SEARCHED, {"query": query}, key=sha256(query))
        can_check = self._live is not None

        def is_citable(document: Document) -> bool:
            nonlocal can_check
            try:
                return not can_check or self._retraction(document) != "retracted"
            except CouldNotCheck:  # `verify` will ask again; waiting on every passage would not help
                can_check = False
                return True

        return [
            Passage(source=one.document.id, title=one.document.title, year=one.document.year, text=one.text)
            for one in share_out(rankings, limit, is_citable)
        ]

    def verify(self, claim: Claim, citation: Citation | None) -> Verdict:
        """Grade a citation. The source of one that passes is archived."""
        verdict, document = self._grade(claim, citation)
        if verdict.status == "verified" and document:
            return verdict.model_copy(update={"source": archive(document, self._ledger)})
        return verdict

    def reverify(self, claim: Claim, quote: str, source: SourceRecord) -> Verdict:
        """Grade a citation that passed on an earlier day. Nothing is archived."""
        name = source.id
        if source.origin == "file" and name not in self._local:  # writing a notice into a file changes its id
            name = next((each.id for each in self._folder.documents if is_same_work(source, each)), name)
        return self._grade(claim, Citation(source=name, quote=quote))[0]

    def find_support(self, claim: Claim) -> Citation | None:
        """The best sentence that `verify` accepts, from the user's files and the results of searches so far."""
        measured = self._judge.measured(claim)
        queries = tuple(sorted(entry.data["query"] for entry in self._ledger.of_kind(SEARCHED)))

        def candidates() -> list[Statement]:
            pool = (statement for query in (None, *queries) for statement in self._statements(query))
            supporting = (one for one in pool if self._judge.supports(one.reading, measured))
            return sorted(
                supporting, key=lambda one: (-self._judge.fit(one.reading, measured) * one.merit, one.document.id)
            )

        failed_works: set[str] = set()
        for _, document, reading in self._once(("support", measured, queries), candidates):
            if document.id in failed_works:
                continue
            citation = Citation(source=document.id, quote=" ".join(reading.text.split()), title=document.title)
            verdict, _ = self._grade(claim, citation)
            if verdict.status == "verified":
                return citation
            if verdict.checks["support"] != "fail":
                failed_works.add(document.id)
            if len(failed_works) == MAX_WORKS_TRIED:
                break
        return None

    def _grade(self, claim: Claim, citation: Citation | None) -> tuple[Verdict, Document | None]:
        if citation is None:
            return _verdict(Finding({"resolves": "fail"}, "The sign cites nothing; give a source and a quote.")), None
        name = normalise_identifier(citation.source)
        if name is None:
            reason = "The source is not an identifier; give a passage's id, or a DOI, PMID, PMCID or URL."
            return _verdict(Finding({"resolves": "fail"}, reason)), None
        best = self._once(("examined", claim, citation), lambda: self._best_copy(claim, citation, name))
        # The user's copy may be an abstract, or a bare reference, where the services have the whole text.
        if self._live and not name.startswith("file:") and not (best and best[0].quote):
            try:
                work = self._resolve(name, self._live)
                if work and (work.sections or work.is_retracted or not best):
                    best = examine(claim, citation, work, self._judge), work
            except CouldNotCheck:
                if not (best and name.startswith("url:")):
                    return _verdict(Finding({}, "No service could confirm the source; cite a retrieved passage.")), None
        elif not best and not name.startswith("file:"):
            return _verdict(Finding({}, "The run is offline and has no such work; cite a retrieved passage.")), None
        if not best:
            return _verdict(Finding({"resolves": "fail"}, "No such work exists; cite a retrieved passage.")), None
        finding = self._with_retraction(*best)
        return _verdict(finding, best[1]), best[1]

    def _best_copy(self, claim: Claim, citation: Citation, name: str) -> tuple[Finding, Document] | None:
        copies = [(examine(claim, citation, copy, self._judge), copy) for copy in self._local.get(name, ())]
        return max(copies, key=lambda copy: (not copy[0].reason, bool(copy[0].quote)), default=None)

    def _with_retraction(self, finding: Finding, document: Document) -> Finding:
        outcomes, reason, quote = finding
        status: Retraction = "retracted" if self._is_known_retracted(document) else "unchecked"
        if status == "unchecked" and not reason and self._live and is_indexed(document):
            try:
                status = self._retraction(document)
            except CouldNotCheck:
                status = "unchecked"
            if status == "unchecked":
                reason = "No service could say whether the work is retracted; cite another, or try again later."
        if status == "retracted":
            return Finding(outcomes | {"retraction": "fail"}, RETRACTED, quote)
        return Finding(outcomes | {"retraction": "pass" if status == "not_retracted" else "unchecked"}, reason, quote)

    def _is_known_retracted(self, document: Document) -> bool:
        """A notice on one of the user's records covers every other copy of the work."""
        copies = (copy for name in aliases(document) for copy in self._local.get(name, ()))
        return document.is_retracted or any(copy.is_retracted for copy in copies)

    def _retraction(self, document: Document) -> Retraction:
        if (live := self._live) is None or document.retraction != "unchecked" or not is_indexed(document):
            return document.retraction
        return self._once(("retraction", document.id), lambda: live.retraction(document))

    def _resolve(self, name: str, live: "LiveSources") -> Document | None:
        return self._once(("work", name), lambda: live.resolve(name))

    def _index(self, query: str | None) -> Index:
        """Of the user's files, or of what the services found for one query."""

        def build() -> Index:
            if query is None:
                documents = self._folder.documents
            else:
                documents = self._live.search(query, RESULTS_A_QUERY) if self._live else []
            return Index(document for document in documents if not self._is_known_retracted(document))

        return self._once(("index", query), build)

    def _ranking(self, query: str) -> list[Excerpt]:
        indexes = [self._index(None), self._index(query)]
        return self._once(("ranking", query), lambda: self._retriever.best_excerpts(query, indexes))

    def _statements(self, query: str | None) -> list[Statement]:
        return self._once(("statements", query), lambda: self._retriever.quotable(self._index(query)))

    def _once(self, key: Any, compute: Callable[[], Value]) -> Value:
        """Threads that want the same thing wait for one answer. A failure is not remembered."""
        with self._lock:
            lock = self._computing[key]
        with lock:
            if key not in self._known:
                self._known[key] = compute()
            return self._known[key]


def _verdict(finding: Finding, document: Document | None = None) -> Verdict:
    checks: dict[str, Outcome] = {name: finding.outcomes.get(name, "unchecked") for name in CHECKS}
    if document:
        checks["resolves"] = "pass"
    return Verdict(
        status="refused" if "fail" in checks.values() else "could_not_check" if finding.reason else "verified",
        reason=finding.reason,
        checks=checks,
        quote=finding.quote,
        source=record_of(document) if document else None,
        rules=rules_digest(),
    )
