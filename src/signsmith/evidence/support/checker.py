"""A quote supports a sign if it names what the sign measures, of the task's subject, in the task's kind of image."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from signsmith.evidence.sentences import sentences
from signsmith.evidence.support.concepts import Concept, Measured, measured_by, named_in
from signsmith.evidence.support.subject import IN_QUOTE, Context, Subject, distinctive, modalities_in
from signsmith.evidence.words import words
from signsmith.programs.sign import Claim

_ANCHORS = {"finding", "seen", "aspect", "zone"}
_ITEM = re.compile(r"(?:[-*•] |:)\s*$")
_SAME_IN_EVERY_MODALITY = {"geometry", "structure"}


class Reading(NamedTuple):
    """What one sentence says that could support some sign."""

    text: str
    concepts: frozenset[Concept]
    cues: frozenset[str]  # the lexicon's groups of words that occur
    closeness: int  # to the task's subject; 0 if it is about something else


class SupportChecker:
    def __init__(self, task: str, classes: Sequence[str]) -> None:
        self.subject = Subject(task, classes)

    def objection(self, claim: Claim, quote: str, context: Context) -> str | None:
        """Why the quote does not support the sign, or None if it does."""
        measured = self.measured(claim)
        if not self.subject.is_stated:
            return "The task names no condition or organ that a quote could be about; name one in the task."
        if not measured.concepts and not measured.own_words:
            return "The sign's name and definition name no visible feature; say plainly what it measures."
        # Sentence by sentence, so that a long quote cannot pair one disease's name with another's looks.
        readings = [
            self.read(quote[start:end], context._replace(before=context.before + quote[:start]))
            for start, end in sentences(quote)
        ]
        if any(self.supports(reading, measured) for reading in readings):
            return None
        if not any(reading.closeness for reading in readings) and not self.subject.closeness(quote, context):
            return "The quote is not about this task's subject; quote a passage on one of its classes."
        wanted = " or ".join(sorted(concept.name for concept in measured.concepts)) or "what the sign's name says"
        parts = "".join(f" of the {part.replace('_', ' ')}" for part in sorted(measured.parts))
        return f"The quote does not describe {wanted}{parts} in this task's images; quote a sentence that does."

    def measured(self, claim: Claim) -> Measured:
        """The rationale is not read: it is free to repeat the quote."""
        measured = measured_by(claim.name, claim.definition)
        own_words = frozenset(distinctive(sorted(measured.own_words))) - self.subject.words
        return Measured(measured.concepts, measured.parts, own_words)

    def could_describe(self, sentence: str) -> bool:
        """A quick test that spares most sentences a full reading."""
        concepts, cues = named_in(sentence, self.subject.words)
        return bool(concepts or "seen" in cues) and not sentence.endswith("?")

    def read(self, sentence: str, context: Context) -> Reading:
        concepts, cues = named_in(sentence, self.subject.words)
        closeness = self.subject.closeness(sentence, context) if self.could_describe(sentence) else 0
        if closeness < IN_QUOTE and not cues & _ANCHORS and not _ITEM.search(context.before[-8:]):
            closeness = 0  # a colour or a size, but of nothing that an image of the subject shows
        photographed = self.subject.modalities == {"photograph"}
        anywhere = frozenset(c for c in concepts if c.family in _SAME_IN_EVERY_MODALITY and not photographed)
        if closeness and concepts != anywhere and not self._same_modality(sentence, context):
            concepts = anywhere
        return Reading(sentence, concepts, cues, closeness)

    def supports(self, reading: Reading, measured: Measured) -> bool:
        if not reading.closeness or not measured.parts <= reading.cues:
            return False
        if measured.concepts and 2 * len(measured.concepts & reading.concepts) >= len(measured.concepts):
            return True
        return bool(measured.own_words) and "seen" in reading.cues and measured.own_words <= set(words(reading.text))

    def fit(self, reading: Reading, measured: Measured) -> float:
        """Higher where a sentence names all that the sign measures, and little else."""
        shared = len(measured.concepts & reading.concepts)
        return (1 + shared) / (1 + 0.05 * (len(reading.concepts) - shared))

    def _same_modality(self, sentence: str, context: Context) -> bool:
        """Text that names no modality is taken to describe what the eye sees."""
        if instruments := self.subject.modalities - {"photograph"}:
            return bool(instruments & modalities_in(" ".join((sentence, *context))))
        named = modalities_in(sentence)
        return not self.subject.modalities or not named or "photograph" in named
