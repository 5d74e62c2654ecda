"""A passage as the sentences that can be quoted from it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.safety import gives_orders
from signsmith.evidence.sentences import sentences

_POINTS_BACK = re.compile(r"(?i)^the\b|\b(?:it|its|they|them|their|this|these|such|other|also)\b")


class Sentence(NamedTuple):
    quote: str  # verbatim
    lead: str  # for an item of a list, the line that introduces the list
    referent: str  # for a sentence that points back with "it" or "they", the sentences that it points to

    @property
    def text(self) -> str:
        return " ".join(f"{self.lead} {self.quote}".split())


def quotable_sentences(passage: IndexedPassage) -> list[Sentence]:
    found, lead = list[Sentence](), ""
    for quote, is_item in _pieces(passage.text):
        if not gives_orders(quote):
            referent = f"{found[-1].referent} {found[-1].text}" if found and _POINTS_BACK.search(quote) else ""
            found.append(Sentence(quote, lead if is_item else "", referent))
            if quote.endswith(":") or (not is_item and quote[-1].isalpha()):
                lead = quote
    return found


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, and whether it is an item of a list. Some lists have no bullets."""
    end, in_list = 0, False
    for first, last in sentences(text):
        gap, sentence = text[end:first], text[first:last]
        in_list = not gap.strip() and "\n" in gap and (text[:end].endswith(":") or (in_list and "\n\n" not in gap))
        lines = re.split(r"\s*\n(?=[A-Z])", sentence) if in_list or ":\n" in sentence else [sentence]
        for line in lines:
            yield line, bool(gap.strip()) or in_list
            in_list = in_list or line.endswith(":")
        end = last
