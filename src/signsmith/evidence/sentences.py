"""Where a text's sentences begin and end."""

import re
from collections.abc import Iterator

Span = tuple[int, int]
MAX_SENTENCE = 900

_BULLET = r"(?:[-*+•]|\d{1,2}[.)])[ \t]"
_SENTENCE_BREAK = re.compile(
    rf"[.!?][\"”’)]?(?:\[[\d,\s–-]{{1,20}}\])*+(?P<gap>\s++)(?=[\"“(]?[A-Z]|\([a-z]\) |{_BULLET})"
    rf"|(?P<line>\n[ \t]*+(?:\n|(?={_BULLET}|\|))| (?<!  ) ++(?=- ))"
)
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|cf|al|Figs?|Dr|St|spp?|U\.S|approx)\Z")
_OPENING = re.compile(rf"\s*+(?:{_BULLET}\s*+)*+")


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """Sentences, list items and table rows of `text[start:end]`. A mere line wrap ends nothing."""
    end = len(text) if end is None else end
    for mark in _SENTENCE_BREAK.finditer(text, start, end):
        if mark["gap"] and _ABBREVIATION.search(text, max(0, mark.start() - 8), mark.start()):
            continue
        yield from _trimmed(text, start, mark.start("gap" if mark["gap"] else "line"))
        start = mark.end()
    yield from _trimmed(text, start, end)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    if opening := _OPENING.match(text, start, end):
        start = opening.end()
    while end > start and text[end - 1].isspace():
        end -= 1
    while end - start > MAX_SENTENCE:  # a table or unpunctuated text
        cut = text.rfind(" ", start + 1, start + MAX_SENTENCE)
        cut = cut if cut > 0 else start + MAX_SENTENCE
        yield start, cut
        start = cut + text[cut].isspace()
    if end > start:
        yield start, end
