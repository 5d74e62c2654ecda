"""Has one model or an ensemble write claims, and lets through those that pass their check."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from signsmith.agents.providers.base import open_provider, whole_text
from signsmith.agents.replies.markup import answer_in
from signsmith.assistant.answer import CitedClaim, IndexedPassage, Notice
from signsmith.assistant.claim_checker import ClaimChecker
from signsmith.assistant.consent import Outgoing
from signsmith.assistant.encoders import require_torch
from signsmith.assistant.enquiry import Enquiry
from signsmith.assistant.settings import AssistantSettings
from signsmith.assistant.terms import Rarity, same_point
from signsmith.boundary.gateway import Gateway
from signsmith.boundary.messages import ModelCall
from signsmith.errors import RunFailure
from signsmith.evidence.sentences import sentences
from signsmith.storage import sha256

if TYPE_CHECKING:
    from signsmith.assistant.encoders.large import GenFuser, PairRM

MOST_CLAIMS, MOST_FUSED = 16, 10
TURNS_SENT = 4
NOT_COVERED = "NOT COVERED"

_MARKS = re.compile(r"(?i)\s*\[(?:passages? ?|p)?(\d{1,4}(?:\s*[,;–-]\s*\d{1,4})*)\]")
_MARKS_AFTER_STOP = re.compile(r"([.!?][\"”]?)((?:\s*\[[^\[\]\n]{1,40}\])+)\.?")


class DraftClaim(NamedTuple):
    text: str
    numbers: tuple[int, ...]


@dataclass
class GenerationLog:
    """What happened besides the claims that passed."""

    withheld: int = 0
    declined: bool = False
    written_by: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class AnswerGenerator:
    def __init__(self, settings: AssistantSettings, gateway: Gateway, rarity: Rarity, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._providers = [open_provider(model, gateway, stop) for model in settings.models]
        self._checker = ClaimChecker(settings, rarity)
        for model in filter(None, (settings.pair_ranker, settings.fuser)):
            require_torch(model)

    @cached_property
    def _blenders(self) -> "tuple[PairRM | None, GenFuser | None]":
        ranker, fuser = self._settings.pair_ranker, self._settings.fuser
        if ranker is None and fuser is None:
            return None, None
        from signsmith.assistant.encoders.large import GenFuser, PairRM

        pair_ranker = None if ranker is None else PairRM(ranker, self._settings)
        return pair_ranker, None if fuser is None else GenFuser(fuser, self._settings)

    def calls(self, enquiry: Enquiry, passages: Sequence[IndexedPassage]) -> list[ModelCall]:
        """Passages go by number and title: no id, file name or path."""
        message: dict[str, Any] = {
            "passages": [
                {"number": number, "from": passage.heading, "text": " ".join(passage.text.split())}
                for number, passage in enumerate(passages, 1)
            ],
            "conversation_so_far": [turn.model_dump() for turn in enquiry.history[-TURNS_SENT:]],
        }
        if finding := enquiry.finding:
            message["image_model"] = {
                "suggests": finding.diagnosis,
                "confidence": finding.percent,
                "unsure": finding.doubtful,
                "alternatives": finding.alternatives,
                "observed": finding.observations,
            }
        message |= {"symptoms": enquiry.symptoms, "question": enquiry.question}
        prompt = json.dumps({key: value for key, value in message.items() if value}, indent=1, ensure_ascii=False)
        system = files(__package__).joinpath("prompt.txt").read_text(encoding="utf-8").strip()
        step = f"ask-{sha256(system + prompt)[:12]}"
        steps = [step, *(f"{step}-{number}" for number in range(2, len(self._providers) + 1))]
        return [
            ModelCall(destination=provider.destination, model=provider.model, step=own, system=system, prompt=prompt)
            for provider, own in zip(self._providers, steps, strict=True)
        ]

    def write(
        self, question: str, passages: Sequence[IndexedPassage], calls: Sequence[ModelCall], log: GenerationLog
    ) -> Iterator[CitedClaim]:
        ranker, fuser = self._blenders if len(calls) > 1 else (None, None)  # before anything is paid
        replies = self._replies(calls, log)
        log.declined = sum(map(declines, replies)) > len(replies) / 2
        if log.declined:
            return
        if len(replies) == 1:
            yield from self._checked(drafts(replies[0]), passages, log)
            return
        answers = [claims for reply in replies if (claims := list(self._checked(drafts(reply), passages, log)))]
        scores = ranker.scores(question, list(map(_prose, answers))) if ranker else _agreement(answers)
        answers = [answers[position] for position in sorted(range(len(answers)), key=lambda at: -scores[at])]
        if fuser and len(answers) > 1:
            # The fuser writes no marks, so its sentences are checked against all that its candidates cited.
            cited = {citation.number for answer in answers for claim in answer for citation in claim.citations}
            text = fuser.fuse(question, list(map(_prose, answers)))
            fused = [DraftClaim(draft.text, tuple(cited)) for draft in drafts(text)]
            answers = [claims] if (claims := list(self._checked(fused, passages, log))) else answers
        yield from _merged(answers)

    def _replies(self, calls: Sequence[ModelCall], log: GenerationLog) -> list[str]:
        """A model that fails is named and left out. A wrong key or an awaited exchange reply is raised."""
        with ThreadPoolExecutor(len(calls)) as threads:
            try:
                asked = zip(self._providers, calls, self._settings.models, strict=True)
                futures = [threads.submit(it.complete, call, model.max_output_tokens) for it, call, model in asked]
                wait(futures)
            except KeyboardInterrupt:
                self._stop.set()  # or leaving the block would wait for every reply
                raise
        replies = []
        for call, future in zip(calls, futures, strict=True):
            if isinstance(future.exception(), RunFailure) and not self._stop.is_set():
                log.notices.append(Notice(kind="model", text=f"{call.model} could not be reached."))
            elif (completion := future.result()).stop != "complete":
                log.notices.append(Notice(kind="model", text=f"The reply of {call.model} was {completion.stop}."))
            else:
                log.written_by.append(call.model)
                replies.append(completion.text)
        return replies

    def _checked(
        self, written: list[DraftClaim], passages: Sequence[IndexedPassage], log: GenerationLog
    ) -> Iterator[CitedClaim]:
        for draft in written:
            cited = {number: passages[number - 1] for number in draft.numbers if 1 <= number <= len(passages)}
            verdict = self._checker.check(draft.text, cited)
            if isinstance(verdict, CitedClaim):
                yield verdict
            else:
                log.withheld += 1


def declines(reply: str) -> bool:
    return NOT_COVERED in (answer := answer_in(reply)) and not _MARKS.search(answer)


def drafts(reply: str) -> list[DraftClaim]:
    """One for each sentence. A sentence with no mark takes the next mark on its line."""
    found: list[DraftClaim] = []
    for line in answer_in(reply).splitlines():
        line = "".join(letter if letter.isprintable() else " " for letter in line).replace("**", "").strip()
        if line.startswith(("#", "```", NOT_COVERED)) or line.endswith(":"):
            continue
        line = _MARKS_AFTER_STOP.sub(r"\2\1", re.sub(r"^\d{1,2}[.)] ", "", line))
        numbers: tuple[int, ...] = ()
        of_line = []
        for start, end in reversed(list(sentences(line))):
            marks = re.findall(r"\d+", " ".join(_MARKS.findall(line[start:end])))
            numbers = tuple(dict.fromkeys(map(int, marks))) or numbers
            if re.search(r"\w", text := " ".join(_MARKS.sub("", line[start:end]).split())):
                of_line.append(DraftClaim(text, numbers))
        found += reversed(of_line)
        if len(found) >= MOST_CLAIMS:
            break
    return list(dict.fromkeys(found))[:MOST_CLAIMS]


def outgoing(call: ModelCall) -> Outgoing:
    return Outgoing(
        destination=call.destination, recipient=call.model, purpose="to write the answer", text=whole_text(call)
    )


def _prose(claims: list[CitedClaim]) -> str:
    return " ".join(claim.text for claim in claims)


def _agreement(answers: list[list[CitedClaim]]) -> list[float]:
    """An answer scores for each checked claim, once for every answer that rests a claim on the same sentence."""
    quoted = [{quote for claim in answer for quote in _quotes(claim)} for answer in answers]
    return [sum(not _quotes(claim).isdisjoint(other) for claim in answer for other in quoted) for answer in answers]


def _quotes(claim: CitedClaim) -> set[str]:
    return {quote for citation in claim.citations for quote in citation.quotes}


def _merged(answers: list[list[CitedClaim]]) -> list[CitedClaim]:
    """The best answer, then whatever the others add."""
    merged = list(answers[0]) if answers else []
    for claim in (claim for answer in answers[1:] for claim in answer):
        repeats = any(same_point(claim.text, kept.text) or _quotes(claim) == _quotes(kept) for kept in merged)
        if not repeats and len(merged) < MOST_FUSED:
            merged.append(claim)
    return merged
