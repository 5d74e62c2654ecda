"""The assistant: retrieve, decline or answer, and show only what the sources bear out."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache, partial
from pathlib import Path

from signsmith.assistant.answer import CitedAnswer, CitedClaim, IndexedPassage, Notice
from signsmith.assistant.consent import Consent, ConsentRequired, Outgoing, Permission
from signsmith.assistant.context import RetrievedContext, find_passages
from signsmith.assistant.conversation import ChatTurn
from signsmith.assistant.enquiry import Enquiry, enquire
from signsmith.assistant.finding import Finding
from signsmith.assistant.generation import AnswerGenerator, GenerationLog, outgoing
from signsmith.assistant.quotations import quotations
from signsmith.assistant.retrieval import HybridRetriever
from signsmith.assistant.safety import warnings
from signsmith.assistant.services import Cohere, open_gateway
from signsmith.assistant.settings import DEFAULTS, AssistantSettings
from signsmith.assistant.store import ID_DIGITS, PassageStore
from signsmith.boundary.messages import ModelCall
from signsmith.errors import InputError

SOURCES = 5
MAX_LIMIT = 50

History = Sequence[ChatTurn | CitedAnswer]


class Assistant(AbstractContextManager["Assistant"]):
    """Answers questions from an index, with each claim cited and checked.

    A context manager, safe to share between threads. It keeps no conversation: pass earlier answers as `history`.

    Parameters
    ----------
    index : Path
        A folder that `build_index` wrote.
    settings : AssistantSettings, optional
        By default, answers are quoted and nothing leaves the machine.

    Examples
    --------
    >>> with Assistant(Path("index")) as assistant:
    ...     print(assistant.ask("How is scabies treated?").answer)
    """

    def __init__(self, index: Path, settings: AssistantSettings = DEFAULTS) -> None:
        self._index, self._settings, self._stop = Path(index), settings, threading.Event()
        PassageStore(self._index)  # refuses a folder that is no index, before a ledger is made in it
        # Opened only where something can be sent, so that an index may otherwise be read-only.
        gateway = cache(partial(open_gateway, self._index, settings.network))
        with ExitStack() as stack:
            self._retriever = HybridRetriever(self._index, settings, gateway() if settings.qdrant else None)
            stack.callback(self._retriever.close)
            self._cohere = Cohere(settings.cohere, gateway()) if settings.cohere else None
            rarity = self._retriever.rarity
            self._generator = AnswerGenerator(settings, gateway(), rarity, self._stop) if settings.models else None
            self._opened = stack.pop_all()

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and end the calls that are waiting for a model."""
        self._stop.set()
        self._opened.close()

    def retrieve(self, question: str, limit: int = SOURCES, *, consent: Consent = None) -> list[IndexedPassage]:
        """The best `limit` passages for a question, from 1 to 50, however poor they are. `consent` is as for `ask`."""
        if not 1 <= limit <= MAX_LIMIT:
            raise InputError(f"The limit is {limit}; give one from 1 to {MAX_LIMIT}.")
        question, permission = enquire(question).question, self._permission(consent)
        hits = self._retriever.search(question, permission, limit=limit)
        return self._reranked(question, [hit.passage for hit in hits], permission)[:limit]

    def passage(self, id: str) -> IndexedPassage:
        """The passage that a citation names. Its `id` is valid while its file is unchanged."""
        if re.fullmatch(f"[0-9a-f]{{{ID_DIGITS}}}", id):
            for passage in self._retriever.store.passages([int(id, 16)]).values():
                return passage
        raise InputError("The index has no such passage. Its file may have changed; ask again.")

    def preview(
        self, question: str, *, finding: Finding | None = None, symptoms: str = "", history: History = ()
    ) -> list[Outgoing]:
        """Exactly what `ask` would next send, and to whom. Only trusted addresses are contacted."""
        try:
            self._prepare(enquire(question, finding, symptoms, history), None)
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
        """Answer a question, or decline it if the index does not cover it.

        Parameters
        ----------
        question : str
            At most 2,000 characters. With a finding, an empty one asks what that means.
        finding : Finding, optional
            What a model says of the patient's photograph.
        symptoms : str, optional
            What the patient reports.
        history : sequence of CitedAnswer or ChatTurn, optional
            The conversation so far, oldest first.
        consent : str or iterable of str, optional
            The digests of the previewed messages that the user agreed to.

        Returns
        -------
        CitedAnswer
            Whether it is `answered`, the `answer` to print, and its `claims`, `sources` and `notices`.

        Raises
        ------
        ConsentRequired
            If it would send a message that `consent` does not cover. That can happen more than once, since what a
            model gets depends on what a hosted search returns.

        Examples
        --------
        >>> first = assistant.ask("What is scabies?")
        >>> second = assistant.ask("How is it treated?", history=[first])
        """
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
    ) -> Iterator[CitedClaim | CitedAnswer]:
        """As `ask`, but each claim comes once it is checked, then the answer.

        Bad input and missing consent raise at once.
        """
        enquiry = enquire(question, finding, symptoms, history)
        return self._answering(enquiry, *self._prepare(enquiry, consent))

    def _prepare(self, enquiry: Enquiry, consent: Consent) -> tuple[RetrievedContext, list[ModelCall]]:
        """The sources, and the calls to the models, which `consent` must cover."""
        permission = self._permission(consent)
        context = find_passages(enquiry, self._retriever, permission)
        passages = self._reranked(context.query, context.passages, permission)[:SOURCES]
        calls = self._generator.calls(enquiry, passages) if self._generator and passages else []
        permission.require(map(outgoing, calls))
        return context._replace(passages=passages), calls

    def _answering(
        self, enquiry: Enquiry, context: RetrievedContext, calls: list[ModelCall]
    ) -> Iterator[CitedClaim | CitedAnswer]:
        claims, log = [], GenerationLog()
        if self._generator and calls:
            for claim in self._generator.write(context.query, context.passages, calls, log):
                claims.append(claim)
                yield claim
        if context.passages and not claims and not log.declined:
            claims = quotations(context, self._retriever.reranker)
            if self._generator and claims:
                log.notices.append(Notice(kind="model", text="These are the sources' own words instead."))
            log.written_by.clear()
            yield from claims
        yield _assemble(enquiry, context.passages if claims else [], claims, log)

    def _permission(self, consent: Consent) -> Permission:
        if self._stop.is_set():
            raise InputError("This assistant is closed. Open another.")
        return Permission(consent, self._settings.trusted)

    def _reranked(self, query: str, passages: list[IndexedPassage], permission: Permission) -> list[IndexedPassage]:
        return self._cohere.rerank(query, passages, permission) if self._cohere and passages else passages


def _assemble(
    enquiry: Enquiry, sources: list[IndexedPassage], claims: list[CitedClaim], log: GenerationLog
) -> CitedAnswer:
    opening, closing = list(warnings(enquiry.question, enquiry.symptoms, enquiry.finding)), log.notices
    if log.withheld:
        count = "1 statement was" if log.withheld == 1 else f"{log.withheld} statements were"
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
        withheld=log.withheld,
        notices=(*opening, *closing),
        written_by=tuple(log.written_by),
    )
