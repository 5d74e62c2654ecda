"""Finds a quote in a text, forgiving typography and never wording."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from signsmith.evidence.sentences import MAX_SENTENCE, Span, sentences
from signsmith.evidence.words import fold

MIN_WORDS = 5
MAX_CHARACTERS = 1200

_MARKUP = r"</?[a-zA-Z]+(?: [a-z-]+=[^<>]{0,300})?/?>|\]\([^()\s]{0,500}\)|\[\d[\d,\s–-]{0,20}\]"
_TOKEN = re.compile(
    rf"{_MARKUP}|(?P<token>(?:[^\W\d_]|[\u0300-\u036f])+|(?:(?<![\w%)])[-−–])?(?:(?<![\w.)\]])\.)?\d+(?:[.,]\d+)*|[<>≤≥=≠±+%~])"
)
# Between two tokens, these may stand for a break or for none: "well-defined", "irre-\ngular", "6mm", "it's".
_JOINT = re.compile(r"(?:[-‐‑\u00ad]\s*|['’ʼ\u200b-\u200d\u2060])?")
_CLOSING = re.compile(r"[.!?)”]+")
_NEGATION = re.compile(
    r"\b(?:no|not(?! only)|non|never|neither|nor|none|without|cannot|rarely|seldom|hardly|unlikely|absen(?:t|ce)"
    r"|lack\w*|fail\w* to|myth|misconception|false|untrue|incorrect\w*|wrongly|unrelated)\b|n['’]t\b",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(r";|\b(?:but|whereas|while|although)\b", re.IGNORECASE)


class _Letters:
    """A text's letters, digits and signs run together, and where the breaks between them were."""

    def __init__(self, text: str) -> None:
        self.text, self.starts, self.ends = text, array("l"), array("l")
        tokens = []
        for match in _TOKEN.finditer(text):
            if token := match["token"]:
                tokens.append(fold(token).replace("−", "-").replace("–", "-"))
                self.starts.append(match.start())
                self.ends.append(match.end())
        self.run = "".join(tokens)
        self.offsets = array("l", accumulate(map(len, tokens), initial=0))

    def is_break(self, index: int) -> bool:
        """Whether token `index` certainly begins a word."""
        if index in (0, len(self.starts)):
            return True
        end, start = self.ends[index - 1], self.starts[index]
        between_numbers = self.text[end - 1].isdigit() and self.text[start].isdigit()
        return between_numbers or not _JOINT.fullmatch(self.text, end, start)

    def breaks(self, first: int, last: int) -> dict[int, bool]:
        """For each join within these tokens, whether dropping it would change the wording."""
        found = {}
        for index in range(first + 1, last):
            left, right = self.text[self.ends[index - 1] - 1], self.text[self.starts[index]]
            alike = (left.isalpha() and right.isalpha()) or (left.isdigit() and right.isdigit())
            found[self.offsets[index] - self.offsets[first]] = alike and self.is_break(index)
        return found


_letters = lru_cache(maxsize=64)(_Letters)


def length_objection(quote: str) -> str | None:
    if len(quote) > MAX_CHARACTERS:
        return f"The quote is longer than {MAX_CHARACTERS} characters; quote a sentence or two."
    if len(re.findall(r"[^\W\d_]+", quote)) < MIN_WORDS:
        return f"The quote has fewer than {MIN_WORDS} words; quote the whole sentence."
    return None


def occurrences(quote: str, text: str) -> Iterator[Span]:
    """Where the quote's words stand in `text`. "A typical mole" is not "atypical mole"."""
    wanted, source = _Letters(quote), _letters(text)
    wanted_breaks = wanted.breaks(0, len(wanted.starts))
    position = -1
    while wanted.run and (position := source.run.find(wanted.run, position + 1)) >= 0:
        end = position + len(wanted.run)
        first, last = bisect_left(source.offsets, position), bisect_left(source.offsets, end)
        if (source.offsets[first], source.offsets[last]) != (position, end):
            continue
        breaks = source.breaks(first, last)
        lost = any(firm and at not in wanted_breaks for at, firm in breaks.items())
        added = any(firm and at not in breaks for at, firm in wanted_breaks.items())
        if not lost and not added and source.is_break(first) and source.is_break(last):
            closing = _CLOSING.match(text, source.ends[last - 1])
            yield source.starts[first], closing.end() if closing else source.ends[last - 1]


def drops_negation(text: str, span: Span) -> bool:
    """Whether the clauses that the quote cuts into hold a negation that it leaves out."""
    start, end = span
    around = list(sentences(text, max(0, start - MAX_SENTENCE), min(len(text), end + MAX_SENTENCE)))
    before = next((text[opens:start] for opens, closes in around if opens < start < closes), "")
    after = next((text[end:closes] for opens, closes in around if opens < end < closes), "")
    left_out = f"{_CLAUSE_BREAK.split(before)[-1]} {_CLAUSE_BREAK.split(after)[0]}"
    return bool(_NEGATION.search(re.sub(r"\([^()]{8,}\)", "", left_out) if "(" not in before else left_out))
