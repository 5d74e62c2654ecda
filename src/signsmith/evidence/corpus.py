"""The user's own literature, as read for one task. It depends on no run, so runs in one process share it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from signsmith.evidence.checks import QuoteCheck, examine
from signsmith.evidence.document import Document
from signsmith.evidence.identifiers import aliases
from signsmith.evidence.index import ExcerptIndex
from signsmith.evidence.retrieval import Quotable, Retriever
from signsmith.evidence.support.checker import SupportChecker
from signsmith.programs.sign import Citation, Claim

Value = TypeVar("Value")


class Once:
    """Threads that want the same thing wait for one answer. A failure is not remembered."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._computing: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._known: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            lock = self._computing[key]
        with lock:
            if key not in self._known:
                self._known[key] = compute()
            return self._known[key]


class Corpus:
    """Safe to share between threads."""

    def __init__(self, documents: tuple[Document, ...], checker: SupportChecker) -> None:
        self.documents, self.checker, self.retriever, self._once = documents, checker, Retriever(checker), Once()
        self.copies: dict[str, list[Document]] = {}  # by each id under which they may be cited
        for document in documents:
            for name in aliases(document):
                self.copies.setdefault(name, []).append(document)

    def is_retracted(self, document: Document) -> bool:
        """A notice on one of the user's records covers every other copy of the work."""
        copies = (copy for name in aliases(document) for copy in self.copies.get(name, ()))
        return document.is_retracted or any(copy.is_retracted for copy in copies)

    def index_of(self, documents: Iterable[Document]) -> ExcerptIndex:
        return ExcerptIndex(document for document in documents if not self.is_retracted(document))

    def index(self) -> ExcerptIndex:
        return self._once("index", lambda: self.index_of(self.documents))

    def quotable(self) -> list[Quotable]:
        return self._once("quotable", lambda: self.retriever.quotable(self.index()))

    def best_copy(self, claim: Claim, citation: Citation, name: str) -> tuple[QuoteCheck, Document] | None:
        """Of the work that `name` identifies, the copy that does most for the citation."""
        copies = [(examine(claim, citation, copy, self.checker), copy) for copy in self.copies.get(name, ())]
        return max(copies, key=lambda copy: (not copy[0].reason, bool(copy[0].quote)), default=None)


@lru_cache(maxsize=1)
def corpus_for_signs(documents: tuple[Document, ...], task: str, classes: tuple[str, ...]) -> Corpus:
    """A benchmark opens the same literature for each of dozens of searches. A changed file gives a new corpus."""
    return Corpus(documents, SupportChecker(task, classes))
