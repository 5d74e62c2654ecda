"""The assistant: retrieve, decline or answer, and show only what the sources bear out."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from signsmith.assistant.answer import CitedAnswer, Claim, Notice, Passage, Turn
from signsmith.assistant.cohere import Cohere
from signsmith.assistant.consent import Consent, ConsentRequired, Outgoing, Permission
from signsmith.assistant.context import Found, find_passages
from signsmith.assistant.enquiry import Enquiry, enquire
from signsmith.assistant.finding import Finding
from signsmith.assistant.library import ID_DIGITS, Library
from signsmith.assistant.outside import open_gateway
from signsmith.assistant.quoting import quotations
from signsmith.assistant.retrieval import Retriever
from signsmith.assistant.safety import warnings
from signsmith.assistant.settings import DEFAULTS, AssistantSettings
from signsmith.assistant.writing import Authorship, Writers, outgoing
from signsmith.boundary.gateway import Gateway
from signsmith.errors import InputError

SOURCES = 5
MAX_LIMIT = 50

History = Sequence[Turn | CitedAnswer]


class Assistant:
    """A context manager, safe to share between threads. It keeps no conversation: pass earlier answers as `history`.

    `consent` holds the digests of previewed messages. A call that would send any other raises `ConsentRequired`
    instead. That can happen more than once, since what a model gets depends on what a hosted search returns.
    """

    def __init__(self, index: Path, settings: AssistantSettings = DEFAULTS) -> None:
        self._index, self._settings, self._stop = Path(index), settings, threading.Event()
        Library(self._index)  # refuses a folder that is no index, before a ledger is made in it
        with ExitStack() as stack:
            self._retriever = Retriever(self._index, settings, self._gateway if settings.qdrant else None)
            stack.callback(self._retriever.close)
            self._cohere = Cohere(settings.cohere, self._gateway) if settings.cohere else None
            rarity = self._retriever.rarity
            self._writers = Writers(settings, self._gateway, rarity, self._stop) if settings.models else None
            self._opened = stack.pop_all()

    @cached_property
    def _gateway(self) -> Gateway:
        """Opened only where something can be sent, so that an index may otherwise be read-only."""
        return open_gateway(self._index, self._settings.network)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the calls that are waiting for a model."""
        self._stop.set()
        self._opened.close()

    def retrieve(self, question: str, limit: int = SOURCES, *, consent: Consent = None) -> list[Passage]:
        """The best passages, however poor."""
        if not 1 <= limit <= MAX_LIMIT:
            raise InputError(f"The limit is {limit}; give one from 1 to {MAX_LIMIT}.")
        question, permission = enquire(question).question, self._permission(consent)
        hits = self._retriever.search(question, permission, limit=limit)
        return self._reranked(Found(question, [hit.passage for hit in hits]), permission)[:limit]

    def passage(self, id: str) -> Passage:
        """The passage that a citation names."""
        if re.fullmatch(f"[0-9a-f]{{{ID_DIGITS}}}", id):
            for passage in self._retriever.library.passages([int(id, 16)]).values():
                return passage
        raise InputError("The index has no such passage. Its file may have changed; ask again.")

    def preview(
        self, question: str, *, finding: Finding | None = None, symptoms: str = "", history: History = ()
    ) -> list[Outgoing]:
        """Exactly what `ask` would next send, and to whom. Only trusted addresses are contacted."""
        enquiry, permission = enquire(question, finding, symptoms, history), self._permission(None)
        try:
            passages = self._sources(enquiry, permission).passages
            if passages and self._writers:
                permission.require(map(outgoing, self._writers.calls(enquiry, passages)))
        except ConsentRequired as need:
            return need.outgoing
        return []

    def ask(
        self,
        question: str,
        *,
        finding: Finding | None = None,
        symptoms: str = "",
        history: History = (),
        consent: Consent = None,
    ) -> CitedAnswer:
        *_, answer = self.stream(question, finding=finding, symptoms=symptoms, history=history, consent=consent)
        assert isinstance(answer, CitedAnswer)
        return answer

    def stream(
        self,
        question: str,
        *,
        finding: Finding | None = None,
        symptoms: str = "",
        history: History = (),
        consent: Consent = None,
    ) -> Iterator[Claim | CitedAnswer]:
        """Each claim once it has passed its check, then the Answer. Bad input and missing consent raise at once."""
        enquiry, permission = enquire(question, finding, symptoms, history), self._permission(consent)
        found, authorship = self._sources(enquiry, permission), Authorship()
        written: Iterator[Claim] = iter(())
        if found.passages and self._writers:
            calls = self._writers.calls(enquiry, found.passages)
            permission.require(map(outgoing, calls))
            written = self._writers.write(found.query, found.passages, calls, authorship)
        return self._answering(enquiry, found, written, authorship)

    def _answering(
        self, enquiry: Enquiry, found: Found, written: Iterator[Claim], authorship: Authorship
    ) -> Iterator[Claim | CitedAnswer]:
        claims = []
        for claim in written:
            claims.append(claim)
            yield claim
        if found.passages and not claims and not authorship.declined:
            claims = quotations(found, self._retriever.reranker)
            if self._writers and claims:
                authorship.notices.append(Notice(kind="model", text="These are the sources' own words instead."))
            authorship.written_by.clear()
            yield from claims
        yield _assemble(enquiry, found.passages if claims else [], claims, authorship)

    def _permission(self, consent: Consent) -> Permission:
        if self._stop.is_set():
            raise InputError("This assistant is closed. Open another.")
        return Permission(consent, self._settings.trusted)

    def _sources(self, enquiry: Enquiry, permission: Permission) -> Found:
        found = find_passages(enquiry, self._retriever, permission)
        return found._replace(passages=self._reranked(found, permission)[:SOURCES])

    def _reranked(self, found: Found, permission: Permission) -> list[Passage]:
        if self._cohere and found.passages:
            return self._cohere.rerank(found.query, found.passages, permission)
        return found.passages


def _assemble(enquiry: Enquiry, sources: list[Passage], claims: list[Claim], authorship: Authorship) -> CitedAnswer:
    opening, closing = list(warnings(enquiry.question, enquiry.symptoms, enquiry.finding)), authorship.notices
    if authorship.withheld:
        count = "1 statement was" if authorship.withheld == 1 else f"{authorship.withheld} statements were"
        closing.insert(0, Notice(kind="withheld", text=f"{count} left out as not borne out by the sources."))
    if not claims:
        closing.append(Notice(kind="not_covered", text="The indexed literature does not cover this question."))
    blocks = (
        " ".join(notice.text for notice in opening),
        "\n".join(claim.line for claim in claims),
        " ".join(notice.text for notice in closing),
    )
    return CitedAnswer(
        question=enquiry.question,
        answered=bool(claims),
        answer="\n\n".join(filter(None, blocks)),
        sources=tuple(sources),
        claims=tuple(claims),
        withheld=authorship.withheld,
        notices=(*opening, *closing),
        written_by=tuple(authorship.written_by),
    )
