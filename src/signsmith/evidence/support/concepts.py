"""Which visual concepts a sign measures, and which a quote names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from signsmith.evidence.support.lexicon import Mention, Phrasebook, entries, load
from signsmith.evidence.words import words

MAX_REACH = 12  # from a quality to its aspect, in words
_DISTANCE = {",": 2, "(": 2, ")": 2, "and": 2, "with": 2, ";": MAX_REACH, ".": MAX_REACH}
_NEEDS_PLAIN_DESCRIPTION = {"size", "elevation", "shape", "border", "vessels", "pigment network", "ulceration"}
# A definition with one of these may well measure what its name says, by way of something else.
_HINTS = {
    "geometry": {"edge", "shape", "size", "zone", "gradient"},
    "colour": {"colour", "tint", "brightness", "contrast"},
}
_LEFT_OUT = re.compile(
    r"\b(?:exclud|ignor|without|after |rather than|not |except|unlike|such as)[^,;.]*", re.IGNORECASE
)


@dataclass(frozen=True)
class Concept:
    name: str
    family: str
    leads: bool
    broad: bool
    in_quote: frozenset[str]
    in_sign: frozenset[str]


@cache
def phrasebook() -> Phrasebook:
    return Phrasebook(load("concepts")["words"])


@cache
def _concepts_by_way() -> dict[str, list[Concept]]:
    by_way: dict[str, list[Concept]] = {}
    for name, entry in load("concepts")["concepts"].items():
        family = "structure" if entry.get("structure") else entry["family"]
        in_quote, in_sign = (frozenset(entries(f"{entry['named']}, {entry.get(it, '')}")) for it in ("quote", "sign"))
        concept = Concept(name, family, entry.get("leads", False), entry.get("broad", False), in_quote, in_sign)
        for way in in_quote | in_sign:
            by_way.setdefault(way, []).append(concept)
    return by_way


@lru_cache(maxsize=4096)
def named_in(sentence: str, task_words: frozenset[str]) -> tuple[frozenset[Concept], frozenset[str]]:
    """The concepts that a sentence names in a visual sense, and the groups of words that it uses."""
    text = words(sentence, stops=True)
    if not (mentions := _of_the_finding(phrasebook().find(text), text, task_words)):
        return frozenset(), frozenset()
    if any("cutting" in mention.groups for mention in mentions):  # a surgeon's margin is not the lesion's
        mentions = [mention for mention in mentions if text[mention.start] != "margin"]
    ways = _ways(mentions, text)
    named = {concept for way in ways for concept in _concepts_by_way().get(way, ()) if way in concept.in_quote}
    if "procedure" in ways and "plainly_seen" not in ways:
        named = {concept for concept in named if concept.name not in _NEEDS_PLAIN_DESCRIPTION}
    return frozenset(named), frozenset(ways)


def _of_the_finding(mentions: list[Mention], text: Sequence[str], task_words: frozenset[str]) -> list[Mention]:
    """Without the colours in "blue, green or light-coloured eyes", and without the eyes."""
    kept, struck_from = [], None
    for mention in reversed(mentions):
        adjoins = struck_from is not None and set(text[mention.end : struck_from]) <= {","}
        if "bearer" in mention.groups and text[mention.start] not in task_words:
            struck_from = mention.start
        elif adjoins and mention.groups & {"tint", "colour", "joining"}:
            struck_from = mention.start
            continue
        kept.append(mention)
    return kept[::-1]


def _ways(mentions: list[Mention], text: Sequence[str]) -> dict[str, int]:
    """Each group, `aspect+quality` and `a&b` that the text holds, and where it first does."""
    ways: dict[str, int] = {}
    aspects = [mention for mention in mentions if "aspect" in mention.groups]
    for mention in mentions:
        pairs = [
            f"{kind}+{group}"
            for aspect in (_aspects_of(mention, aspects, text) if aspects else ())
            for kind in aspect.groups
            for group in mention.groups
        ]
        alone = mention.groups - {"smooth_alone", "rough"} if "edge+smooth" in pairs else mention.groups
        for way in (*alone, *pairs):
            ways.setdefault(way, mention.start)
    for way, first, second in _conjunctions():
        if first in ways and second in ways:
            ways[way] = min(ways[first], ways[second])
    return ways


@cache
def _conjunctions() -> list[list[str]]:
    return [[way, *way.split("&")] for way in _concepts_by_way() if "&" in way]


def _aspects_of(quality: Mention, aspects: list[Mention], text: Sequence[str]) -> list[Mention]:
    """The nearest aspect, and those listed after it: "uneven colour and a sharp border" has no uneven border."""

    def distance(aspect: Mention) -> int:
        between = text[min(quality.end, aspect.end) : max(quality.start, aspect.start)]
        return sum(_DISTANCE.get(word, 1) for word in between)

    others = [aspect for aspect in aspects if aspect is not quality and abs(aspect.start - quality.start) <= MAX_REACH]
    nearest = min(map(distance, others), default=MAX_REACH)
    chosen = [aspect for aspect in others if distance(aspect) == nearest < MAX_REACH]
    for aspect in others:
        follows = chosen and quality.start < chosen[-1].start < aspect.start
        if follows and set(text[chosen[-1].end : aspect.start]) <= {",", "and", "or"}:
            chosen.append(aspect)
    return chosen


@dataclass(frozen=True)
class Measured:
    """What a quote must name: at least half of `concepts`, or else all of `own_words`; and all of `parts`."""

    concepts: frozenset[Concept]
    parts: frozenset[str]
    own_words: frozenset[str]  # of a name that the lexicon does not know


@lru_cache(maxsize=4096)
def measured_by(name: str, definition: str) -> Measured:
    """The name says what is measured, unless the definition shows that it is something else."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    (named, name_ways), (defined, defined_ways) = _described(name), _described(_LEFT_OUT.sub("", definition))
    vocabulary = load("concepts")["signs"]
    parts = frozenset(entries(vocabulary["parts"])) & name_ways
    own_words = set() if named else set(words(name)) - set(words(vocabulary["arithmetic"]))
    own_words = {word for word in own_words if not phrasebook().groups_in([word]) & parts}
    return Measured(frozenset(_decide(named, defined, defined_ways)), parts, frozenset(own_words))


def _decide(named: list[Concept], defined: list[Concept], defined_ways: set[str]) -> list[Concept]:
    def structures(concepts: list[Concept]) -> list[Concept]:
        return [concept for concept in concepts if concept.family == "structure"]

    defined = [concept for concept in defined if not concept.broad or concept.family == "colour"]
    in_name, in_definition = ({concept.family for concept in concepts} for concepts in (named, defined))
    if not named:
        return structures(defined)[:1] or defined[:2]
    if structures(named):
        return structures(named)
    if named[0].broad and in_name & in_definition:
        return structures(defined)[:1] or [concept for concept in defined if concept.family in in_name][:2]
    if structures(defined) and not set(named) & set(defined) and in_name <= {"colour", "pattern"}:
        return structures(defined)[:1]
    is_opposed = len(in_name) == 1 and in_name ^ in_definition == _HINTS.keys() and len(in_definition) == 1
    if is_opposed and not defined_ways & _HINTS[named[0].family]:
        return defined[:2]
    # In "red crust" the colour only qualifies what is measured.
    return [c for c in named if c.leads] or [c for c in named if c.family != "colour"] or named


def _described(description: str) -> tuple[list[Concept], set[str]]:
    """The concepts in a sign's own text, in the order of their first mention."""
    text = words(re.sub(r"\b([abL])\*", r"\1star", description), stops=True)
    ways = _ways(phrasebook().find(text), text)
    found = [(way, c) for way in ways for c in _concepts_by_way().get(way, ()) if way in c.in_sign]
    # In "colour variation" or "brightness gradient at the edge", the pair says it all.
    paired = {part for way, _ in found if not way.isidentifier() for part in re.split("[+&]", way)}
    found.sort(key=lambda pair: (ways[pair[0]], pair[1].name))
    concepts = list(dict.fromkeys(concept for way, concept in found if way not in paired))
    return [concept for concept in concepts if not concept.broad] or concepts, set(ways)
