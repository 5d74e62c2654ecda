"""Checks a claim against the passages that it cites: exact comparisons first, then an entailment model."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from signsmith.assistant.answer import CitedClaim, Fault, IndexedPassage, PassageCitation
from signsmith.assistant.discrepancies import discrepancy, in_figures
from signsmith.assistant.encoders.bert import CrossEncoder
from signsmith.assistant.safety import gives_orders
from signsmith.assistant.sentences import Sentence, quotable_sentences
from signsmith.assistant.settings import AssistantSettings
from signsmith.assistant.terms import Rarity, content, related, roots
from signsmith.errors import InputError

MAX_CLAIM_CHARACTERS = 600  # the model must read a claim whole
MOST_SENTENCES = 6
LEAST_ENTAILMENT = 0.5

_CERTAINTY = re.compile(
    r"(?i)^(?:you (?:do not |don['’]t )?have(?! to)|(?:this|your \w+) is (?:not |just |only )?(?:an? )?(?:cancer|"
    r"melanoma|benign|harmless|malignant))\b|\b(?:definitely|certainly|undoubtedly|guaranteed?|without (?:a )?doubt|"
    r"nothing to worry about|no need to (?:see|worry)|(?:photo\w*|image|model) (?:confirms|proves))\b"
)
_ACTIVE = re.compile(r"(?i)https?://|www\.|\]\(|</?[a-z]+[^>]*>")


class _CitedSentence(NamedTuple):
    number: int
    position: int
    sentence: Sentence


class ClaimChecker:
    def __init__(self, settings: AssistantSettings, rarity: Rarity) -> None:
        self._model, self._rarity = CrossEncoder(settings.checker, settings), rarity
        if "entailment" not in self._model.labels:
            raise InputError(f"The checker {settings.checker} has no entailment label. Name an NLI cross-encoder.")

    def check(self, text: str, cited: Mapping[int, IndexedPassage]) -> CitedClaim | Fault:
        """The claim with the citations that bear it out, or the reason to withhold it."""
        if not cited:
            return "uncited"
        if gives_orders(text) or _ACTIVE.search(text):
            return "instruction"
        if _CERTAINTY.search(text):
            return "certainty"
        fault: Fault = "unsupported"
        for evidence in _readings(text, cited) if len(text) <= MAX_CLAIM_CHARACTERS else ():
            heading = ". ".join(dict.fromkeys(cited[piece.number].heading for piece in evidence))
            found = discrepancy(text, [piece.sentence for piece in evidence], heading, self._rarity)
            if not found and self._entails(heading, sorted(evidence), text):
                return CitedClaim(text=text, citations=tuple(_citations(sorted(evidence), cited)))
            fault = found or "unsupported"
        return fault

    def _entails(self, heading: str, evidence: list[_CitedSentence], claim: str) -> bool:
        if any(claim == piece.sentence.text for piece in evidence):
            return True
        parts = (part for piece in evidence for part in (piece.sentence.lead, piece.sentence.quote) if part)
        premise = " ".join(" ".join(dict.fromkeys(parts)).split())
        logits = self._model.logits([(in_figures(f"{heading}. {premise}"), in_figures(claim))])[0]
        chances = np.exp(logits - logits.max())
        return bool(chances[self._model.labels["entailment"]] / chances.sum() >= LEAST_ENTAILMENT)


def _readings(claim: str, cited: Mapping[int, IndexedPassage]) -> Iterator[list[_CitedSentence]]:
    """The closest sentence, then with each sentence that adds most, then with the one before, which "it" refers to."""
    pool = {
        _CitedSentence(number, position, sentence): set(roots(sentence.text))
        for number, passage in cited.items()
        for position, sentence in enumerate(quotable_sentences(passage))
        if not sentence.quote.endswith("?")  # "Is it contagious?" asserts nothing
    }
    wanted, chosen = content(claim), list[_CitedSentence]()
    while len(chosen) < MOST_SENTENCES and pool:
        gains = {piece: sum(related(stem, stems) for stem in wanted) for piece, stems in pool.items()}
        best = max(pool, key=lambda piece: (gains[piece], -len(pool[piece])))
        if not gains[best]:
            break
        chosen.append(best)
        wanted = [stem for stem in wanted if not related(stem, pool[best])]
        yield list(chosen)
    for piece in pool if chosen else ():
        if piece[:2] == (chosen[0].number, chosen[0].position - 1) and piece not in chosen:
            yield [*chosen, piece]


def _citations(evidence: list[_CitedSentence], cited: Mapping[int, IndexedPassage]) -> Iterator[PassageCitation]:
    for number, passage in sorted(cited.items()):
        if quotes := tuple(piece.sentence.quote for piece in evidence if piece.number == number):
            yield PassageCitation(number=number, passage=passage.id, quotes=quotes)
