"""The user's literature and the live services, as one place to search and to verify citations against."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from signsmith.boundary.gateway import Gateway
from signsmith.evidence.archive import archive, record_of
from signsmith.evidence.checks import RETRACTED, QuoteCheck, examine, is_same_work
from signsmith.evidence.corpus import Corpus, Once, corpus_for_signs
from signsmith.evidence.document import CouldNotCheck, Document, Retraction
from signsmith.evidence.identifiers import is_indexed, normalise_identifier
from signsmith.evidence.index import ExcerptIndex
from signsmith.evidence.readers import Folder, read_folder
from signsmith.evidence.retrieval import Quotable, diversify
from signsmith.evidence.settings import EvidenceSettings
from signsmith.evidence.sources.live import LiveSources
from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.lexicon import rules_digest
from signsmith.evidence.verdict import CHECKS, Outcome, SourceRecord, Verdict
from signsmith.programs.sign import Citation, Claim
from signsmith.storage import Record, sha256

SEARCHED = "literature_searched"
RESULTS_A_QUERY = 10
MAX_WORKS_TRIED = 6  # for one claim; each may cost requests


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
        checker: SupportChecker | None = None,  # by default, of clinical signs
    ) -> None:
        self._folder = read_folder(settings.literature) if settings.literature else Folder()
        documents = tuple(self._folder.documents)
        self._corpus = Corpus(documents, checker) if checker else corpus_for_signs(documents, task, tuple(classes))
        self._live = None if gateway.network.offline else LiveSources(settings.sources, gateway)
        self._ledger, self._checker, self._once = gateway.ledger, self._corpus.checker, Once()

    @property
    def notes(self) -> list[str]:
        """What was left out, in words that may be shared."""
        reasons = Counter(self._folder.skipped.values())
        notes = [f"{count} literature file(s) skipped. {reason}" for reason, count in sorted(reasons.items())]
        if without_text := sum(not document.sections for document in self._folder.documents):
            notes.append(f"{without_text} literature record(s) hold no text to quote.")
        if retracted := sum(map(self._corpus.is_retracted, self._folder.documents)):
            notes.append(f"{retracted} literature record(s) are marked as retracted and were not used.")
        return notes + [f"A literature service failed: {failure}" for failure in self.failures]

    @property
    def failures(self) -> list[str]:
        """What the services could not answer."""
        return sorted(self._live.failures) if self._live else []

    @property
    def skipped(self) -> dict[str, str]:
        """Why each file was skipped, by its path, for this machine only."""
        return {
            os.fsencode(path).decode(errors="backslashreplace"): reason  # a name need not be UTF-8
            for path, reason in self._folder.skipped.items()
        }

    @property
    def private_notes(self) -> list[str]:
        """A line for each of the `skipped`."""
        return [f"Skipped {path}. {reason}" for path, reason in self.skipped.items()]

    def search(self, queries: Sequence[str], limit: int = 24) -> list[Passage]:
        """Passages for all the queries, which take turns."""
        queries = [query for query in dict.fromkeys(" ".join(query.split()) for query in queries) if query]
        corpus = self._corpus
        rankings = [corpus.retriever.best_excerpts(query, [corpus.index(), self._found(query)]) for query in queries]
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
            for one in diversify(rankings, limit, is_citable)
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
        if source.origin == "file" and name not in self._corpus.copies:  # writing a notice into a file changes its id
            name = next((each.id for each in self._folder.documents if is_same_work(source, each)), name)
        return self._grade(claim, Citation(source=name, quote=quote))[0]

    def find_support(self, claim: Claim) -> Citation | None:
        """The best sentence that `verify` accepts, from the user's files and the results of searches so far."""
        measured = self._checker.measured(claim)
        queries = tuple(sorted(entry.data["query"] for entry in self._ledger.of_kind(SEARCHED)))
        pool = chain(self._corpus.quotable(), *map(self._quotable_in, queries))
        candidates = [one for one in pool if self._checker.supports(one.reading, measured)]
        candidates.sort(key=lambda one: (-self._checker.fit(one.reading, measured) * one.merit, one.document.id))
        failed_works: set[str] = set()
        for _, document, reading in candidates:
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
            return _unresolved("fail", "The sign cites nothing; give a source and a quote.")
        name = normalise_identifier(citation.source)
        if name is None:
            reason = "The source is not an identifier; give a passage's id, or a DOI, PMID, PMCID or URL."
            return _unresolved("fail", reason)
        best = self._corpus.best_copy(claim, citation, name)
        # The user's copy may be an abstract, or a bare reference, where the services have the whole text.
        if (live := self._live) and not name.startswith("file:") and not (best and best[0].quote):
            try:
                work = self._once(("work", name), lambda: live.resolve(name))
                if work and (work.sections or work.is_retracted or not best):
                    best = examine(claim, citation, work, self._checker), work
            except CouldNotCheck:
                if not (best and name.startswith("url:")):
                    return _unresolved("unchecked", "No service could confirm the source; cite a retrieved passage.")
        elif not best and not name.startswith("file:"):
            return _unresolved("unchecked", "The run is offline and has no such work; cite a retrieved passage.")
        if not best:
            return _unresolved("fail", "No such work exists; cite a retrieved passage.")
        check = self._with_retraction(*best)
        return _verdict(check, best[1]), best[1]

    def _with_retraction(self, check: QuoteCheck, document: Document) -> QuoteCheck:
        outcomes, reason, quote = check
        status: Retraction = "retracted" if self._corpus.is_retracted(document) else "unchecked"
        if status == "unchecked" and not reason and self._live and is_indexed(document):
            with suppress(CouldNotCheck):
                status = self._retraction(document)
            if status == "unchecked":
                reason = "No service could say whether the work is retracted; cite another, or try again later."
        if status == "retracted":
            return QuoteCheck(outcomes | {"retraction": "fail"}, RETRACTED, quote)
        return QuoteCheck(
            outcomes | {"retraction": "pass" if status == "not_retracted" else "unchecked"}, reason, quote
        )

    def _retraction(self, document: Document) -> Retraction:
        if (live := self._live) is None or document.retraction != "unchecked" or not is_indexed(document):
            return document.retraction
        return self._once(("retraction", document.id), lambda: live.retraction(document))

    def _found(self, query: str) -> ExcerptIndex:
        """Of what the services found for one query."""
        live, index_of = self._live, self._corpus.index_of
        return self._once(("found", query), lambda: index_of(live.search(query, RESULTS_A_QUERY) if live else ()))

    def _quotable_in(self, query: str) -> list[Quotable]:
        return self._once(("quotable", query), lambda: self._corpus.retriever.quotable(self._found(query)))


def _unresolved(outcome: Outcome, reason: str) -> tuple[Verdict, None]:
    return _verdict(QuoteCheck({"resolves": outcome}, reason)), None


def _verdict(check: QuoteCheck, document: Document | None = None) -> Verdict:
    checks: dict[str, Outcome] = {name: check.outcomes.get(name, "unchecked") for name in CHECKS}
    if document:
        checks["resolves"] = "pass"
    return Verdict(
        status="refused" if "fail" in checks.values() else "could_not_check" if check.reason else "verified",
        reason=check.reason,
        checks=checks,
        quote=check.quote,
        source=record_of(document) if document else None,
        rules=rules_digest(),
    )
