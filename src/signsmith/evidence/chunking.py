"""Cuts a text into chunks of whole sentences."""

import math
import re
from collections.abc import Iterator

from signsmith.evidence.sentences import MAX_SENTENCE, Span, sentences

_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*+\n\s*+")


def chunks(text: str, target: float, limit: float, *, even: bool = False) -> Iterator[Span]:
    """Each ends once it has `target` characters, or before it would pass `limit`.

    A paragraph of ordinary length stays whole, and short ones are joined, so that a list stays with its lead-in.
    `even` chunks are instead of about equal length, so that no stub is left; they prefer to end with a paragraph.
    """
    if even:
        target = len(text) / (math.ceil(len(text) / target) or 1)
    held: Span | None = None
    for first, last in sentences(text) if even else _paragraphs_or_sentences(text):
        if held:
            start, end = held
            may_end_early = even and "\n\n" in text[end:first] and text[end - 1] != ":"
            if end - start >= target or last - start > limit or (may_end_early and end - start > 0.6 * target):
                yield held
                held = None
        held = (held[0] if held else first, last)
    if held:
        yield held


def _paragraphs_or_sentences(text: str) -> Iterator[Span]:
    edges = [0, *(edge for gap in _PARAGRAPH_BREAK.finditer(text) for edge in gap.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        yield from sentences(text, start, end) if end - start > MAX_SENTENCE else [(start, end)]
