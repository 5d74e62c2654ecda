"""The prompt for a language model, and its reply as draft claims."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from signsmith.agents.providers.base import Provider
from signsmith.agents.replies.markup import answer_in
from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.enquiry import Enquiry
from signsmith.boundary.messages import ModelCall
from signsmith.evidence.sentences import sentences
from signsmith.storage import sha256

MOST_CLAIMS = 16
TURNS_SENT = 4
NOT_COVERED = "NOT COVERED"

_MARKS = re.compile(r"(?i)\s*\[(?:passages? ?|p)?(\d{1,4}(?:\s*[,;–-]\s*\d{1,4})*)\]")
_MARKS_AFTER_STOP = re.compile(r"([.!?][\"”]?)((?:\s*\[[^\[\]\n]{1,40}\])+)\.?")


class DraftClaim(NamedTuple):
    text: str
    numbers: tuple[int, ...]


def model_call(enquiry: Enquiry, passages: Sequence[IndexedPassage], provider: Provider, position: int) -> ModelCall:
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
    step = f"ask-{sha256(system + prompt)[:12]}" + f"-{position + 1}" * (position > 0)
    return ModelCall(destination=provider.destination, model=provider.model, step=step, system=system, prompt=prompt)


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
