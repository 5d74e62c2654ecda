"""A question with its context, and what it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from signsmith.assistant.answer import CitedAnswer
from signsmith.assistant.conversation import ChatTurn, turn_of
from signsmith.assistant.finding import Finding
from signsmith.assistant.terms import content, specific
from signsmith.assistant.topics import mentions, names_of
from signsmith.errors import InputError

MAX_CHARACTERS = 2000
MAX_TURNS = 50
ABOUT_A_FINDING = "What does this diagnosis usually mean, what are its common symptoms, and how is it first treated?"

_REFERENCE = re.compile(
    r"(?i)\b(?:(?:my|the|this|that) (?:diagnosis|condition|disease)|it|its|this|these|they|them|that(?=\W*$))\b"
)
_NEW_SUBJECT = re.compile(r"(?i)^\W*(?:and |now )?(?:what(?: is| are|['’]s| about)|how about|tell me about) (?!it|th)")
_GENERAL = frozenset(content("describe detail explain information know learn mean tell"))


@dataclass(frozen=True)
class Enquiry:
    question: str
    finding: Finding | None
    symptoms: str
    history: tuple[ChatTurn, ...]


def enquire(
    question: str, finding: Finding | None = None, symptoms: str = "", history: Sequence[ChatTurn | CitedAnswer] = ()
) -> Enquiry:
    """With a finding, an empty question asks what it means."""
    question, symptoms = _typed(question, "question"), _typed(symptoms, "description of symptoms")
    if not question and finding is None:
        raise InputError("The question is empty. Type one.")
    if not all(isinstance(turn, ChatTurn | CitedAnswer) for turn in history):
        raise InputError("The history must hold earlier answers, or ChatTurn(question=…, answer=…).")
    said = (turn_of(turn) if isinstance(turn, CitedAnswer) else turn for turn in history[-MAX_TURNS:])
    typed = ((_typed(it.question, "earlier question"), _typed(it.answer[:MAX_CHARACTERS], "answer")) for it in said)
    turns = tuple(ChatTurn(question=asked, answer=answer) for asked, answer in typed)
    return Enquiry(question or ABOUT_A_FINDING, finding, symptoms, turns)


def _typed(text: str, what: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Shorten it.")
    return " ".join("".join(letter for letter in text if letter.isprintable() or letter.isspace()).split())


def refers_back(question: str, *, explicitly: bool = False) -> bool:
    """By a word such as "it", or else by naming nothing."""
    points = bool(_REFERENCE.search(question) and not _NEW_SUBJECT.match(question))
    return points or not (explicitly or specific(question))


def is_general(question: str) -> bool:
    """Whether any account of the topic would answer it, as with "What is it?" or "Tell me more"."""
    asked = content(_REFERENCE.sub("", question))
    return not asked or not _GENERAL.isdisjoint(asked)


def spelled_out(question: str, topic: str) -> str:
    """The question as someone with no context would have to read it."""
    if mentions(question, topic):
        return question
    topic = names_of(topic)[0]
    rewritten, count = _REFERENCE.subn(lambda _: topic, question, count=1)
    return rewritten if count else f"{topic}: {question}"
