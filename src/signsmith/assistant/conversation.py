"""A conversation, which the caller keeps: the assistant holds none."""

from pathlib import Path
from typing import Self

from signsmith.assistant.answer import CitedAnswer
from signsmith.assistant.finding import Finding
from signsmith.destinations import Destination
from signsmith.storage import Record, read_record

FORMAT_VERSION = 1
EARLIER_CONVERSATION = rb'\{\s*"version":\s*\d+,\s*"(finding|symptoms|turns)":'


class ChatTurn(Record):
    """An earlier exchange of a conversation. A `CitedAnswer` serves as one too."""

    question: str
    answer: str = ""


class Conversation(Record):
    """What follow-up questions are read in the light of."""

    version: int = FORMAT_VERSION
    finding: Finding | None = None
    symptoms: str = ""
    turns: tuple[ChatTurn, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_record(path, cls, FORMAT_VERSION)

    def write(self, path: Path) -> None:
        Destination(path, EARLIER_CONVERSATION).write(self.model_dump_json(indent=1), mode=0o600)

    def about(self, finding: Finding | None, symptoms: str) -> "Conversation":
        """Another photograph starts anew, since it may be another patient's."""
        if finding and finding != self.finding:
            return Conversation(finding=finding, symptoms=symptoms)
        return self.model_copy(update={"symptoms": symptoms or self.symptoms})

    def followed_by(self, answer: CitedAnswer) -> Self:
        return self.model_copy(update={"turns": (*self.turns, turn_of(answer))})


def turn_of(answer: CitedAnswer) -> ChatTurn:
    """What a follow-up question needs of an answer: no citation marks, whose numbers belong to other passages."""
    return ChatTurn(question=answer.question, answer=" ".join(claim.text for claim in answer.claims))
