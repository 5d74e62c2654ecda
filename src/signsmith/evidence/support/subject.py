"""Whether a place in a document is about the task's subject."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from signsmith.evidence.support.lexicon import Phrasebook, entries, load
from signsmith.evidence.words import truncated, words

Topic = Literal["subject", "broader", "other", "none"]
IN_QUOTE = 3
_PRECEDENCE: tuple[Topic, ...] = ("subject", "other", "broader")


class Context(NamedTuple):
    """What stands round a quote."""

    before: str  # in its paragraph, and likewise `after`
    after: str
    heading: str  # outermost first, joined by " > "
    title: str


@cache
def _conditions(*, for_task: bool = False) -> Phrasebook:
    fields = ("names", "in_task") if for_task else ("names",)
    listed = load("subjects")["conditions"]
    return Phrasebook({name: ", ".join(entry.get(field, "") for field in fields) for name, entry in listed.items()})


@cache
def _modalities() -> Phrasebook:
    return Phrasebook(load("subjects")["modalities"])


@cache
def _generic() -> Phrasebook:
    return Phrasebook({"generic": load("subjects")["generic"]})


def modalities_in(text: str) -> set[str]:
    return _modalities().groups_in(words(text))


def distinctive(text: Sequence[str]) -> list[str]:
    """The words that could tell one subject from another."""
    mentions = _generic().find(text) + _modalities().find(text)
    common = {position for mention in mentions for position in range(mention.start, mention.end)}
    return [word for position, word in enumerate(text) if position not in common and len(word) > 2 and word.isalpha()]


def synonyms(text: str) -> list[str]:
    """The usual names of the conditions in a text."""
    listed = load("subjects")["conditions"]
    found = sorted(_conditions().groups_in(words(text)))
    return [name for condition in found for name in entries(listed[condition]["names"])[:2] if "*" not in name]


class Subject:
    def __init__(self, task: str, classes: Sequence[str]) -> None:
        lexicon = load("subjects")
        within = {name: set(entries(entry.get("within", ""))) for name, entry in lexicon["conditions"].items()}
        descriptions = [words(description) for description in (task, *classes)]
        found = [_conditions(for_task=True).groups_in(description) for description in descriptions]
        named = set().union(*found)
        broader = {outer for name in named for outer in within[name]}
        # "Pneumonia in chest X-rays" is about pneumonia; "chest X-rays" alone is about every disease of the lung.
        self._conditions = (named - broader) | {name for name in within if within[name] & (named - broader)}
        self._broader = broader - self._conditions
        # Beside a known condition, the rest of the sentence is circumstance; a class's name never is.
        unknown = [description for description, conditions in zip(descriptions, found, strict=True) if not conditions]
        self._stems = {truncated(word) for description in unknown for word in distinctive(description)}
        first_words = _conditions().first_words(self._conditions | self._broader)
        self._openings = self._stems | {truncated(word) for word in first_words}
        self._prefixes = tuple(truncated(word[:-1]) for word in first_words if word.endswith("*"))
        self._flagged = {
            flag: {name for name, entry in lexicon["conditions"].items() if entry.get(flag)}
            for flag in ("namesake", "incidental")
        }
        self._endings = tuple(entries(lexicon["condition_endings"]))
        self._comparisons = set(words(lexicon["comparisons"]))
        self.words = frozenset(word for description in descriptions for word in description)
        self.modalities = modalities_in(task)
        self.is_stated = bool(self._conditions or self._stems)
        self._topics = lru_cache(maxsize=4096)(lambda text: set(self._mentioned(words(text))))
        self._title_topic = lru_cache(maxsize=4096)(self._label_topic)

    def openings(self, stems: Iterable[str]) -> list[str]:
        """Those of `stems`, which are words cut short, with which a mention of the subject could begin."""
        return [stem for stem in stems if stem in self._openings or stem.startswith(self._prefixes)]

    def closeness(self, quote: str, context: Context) -> int:
        """From 3, where the quote itself names the subject, to 0, where it is about something else or nothing.

        The nearest text that names any condition decides, so a page on melanoma lends nothing to its aside on warts.
        """
        if self._is_an_aside(quote, context):
            return 0
        for closeness, topic in self._outwards(quote, context):
            if topic in ("subject", "other"):
                return closeness if topic == "subject" else 0
        return int(self._topic(quote) == "broader")

    def _is_an_aside(self, quote: str, context: Context) -> bool:
        """Whether text on another condition uses the subject's words: "the blisters heal without scars"."""
        heading, title = self._title_topic(context.heading.rpartition(" > ")[2]), self._title_topic(context.title)
        if heading == "subject" or "other" not in (heading, title):
            return False
        find = _conditions().groups_in
        named = find(words(quote)) & self._conditions
        if named and named <= self._flagged["incidental"]:
            return True
        return bool(find(words(context.title)) & self._flagged["namesake"]) or "other" in self._topics(quote)

    def _outwards(self, quote: str, context: Context) -> Iterator[tuple[int, Topic]]:
        *outer, heading = context.heading.split(" > ")
        yield IN_QUOTE, self._topic(quote)
        yield 2, self._title_topic(heading)
        titles = [*reversed(outer), context.title]
        # A title that names several conditions leaves it to the paragraph to say which one is meant.
        if any("other" in self._topics(title) for title in titles) and self._topic(context.before) == "other":
            yield 0, "other"
        yield from ((2, self._title_topic(title)) for title in titles)
        if any(self._title_topic(title) == "broader" for title in (heading, *titles)):
            yield 1, self._topic(context.before)
        # In a work on something else, only a neighbouring sentence or a list's lead-in says what a quote is about.
        yield 1, self._topic(re.split(r"\.\s+(?=[A-Z])", context.before)[-1])
        yield 1, self._topic(context.after.lstrip(". ").partition(". ")[0])

    def _topic(self, text: str) -> Topic:
        topics = self._topics(text)
        return next((topic for topic in _PRECEDENCE if topic in topics), "none")

    def _label_topic(self, label: str) -> Topic:
        topic = self._topic(label)
        is_unlisted = topic == "none" and any(word.endswith(self._endings) for word in distinctive(words(label)))
        return "other" if is_unlisted else topic

    def _mentioned(self, text: list[str]) -> Iterator[Topic]:
        if self._stems and any(truncated(word) in self._stems for word in text):
            yield "subject"
        for mention in _conditions().find(text):
            lead = [word for word in text[max(0, mention.start - 2) : mention.start] if word not in ("a", "an")]
            # "Looks like a scar" and "scar-like" are not about scars.
            if (lead and lead[-1] in self._comparisons) or text[mention.end : mention.end + 1] == ["like"]:
                continue
            if mention.groups & self._conditions:
                yield "subject"
            else:
                yield "broader" if mention.groups & self._broader else "other"
