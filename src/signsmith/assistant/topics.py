"""Whether a text is about a condition, under any of its usual names."""

import re
from collections.abc import Iterable
from functools import lru_cache

from signsmith.assistant.terms import content, related, roots, specific

SPAN = 8  # words; those of a name need not be adjacent, as in "fungal infection of the nail"
_LATIN_ENDINGS = ("a", "ali", "ari", "um", "us")  # as stems; such a word follows its noun, as in "alopecia areata"

# Classifiers' labels are clinical, and sources for patients are not. The first name is the one that a search uses.
_NAMES = [
    names.split(", ")
    for names in (
        "common mole, mole, nevus, melanocytic nevus",
        "nail fungus, onychomycosis, tinea unguium",
        "eczema, atopic dermatitis",
        "hair loss, alopecia",
        "hives, urticaria",
        "warts, verruca",
        "ringworm, tinea corporis",
        "shingles, herpes zoster",
        "mpox, monkeypox",
        "actinic keratosis, solar keratosis",
        "basal cell carcinoma, basal cell cancer, bcc",
        "squamous cell carcinoma, squamous cell cancer, scc",
    )
]


@lru_cache(maxsize=1024)
def names_of(topic: str) -> list[str]:
    wanted = content(topic)
    for names in _NAMES:
        for stems in map(content, names):
            if len(stems) == len(wanted) and all(related(stem, set(stems)) for stem in wanted):
                return names
    return [topic]


def mentions(text: str, topic: str) -> bool:
    """True of an empty topic."""
    if not content(topic):
        return True
    stems = roots(text)
    held = set(stems)
    for name in map(content, names_of(topic)):
        if all(related(stem, held) for stem in name):
            span = SPAN + len(name)
            windows = (set(stems[start : start + span]) for start in range(0, len(stems), 2))
            if len(name) == 1 or any(all(related(stem, window) for stem in name) for window in windows):
                return True
    return False


def narrows(title: str, topic: str, question: str) -> bool:
    """Whether a title names only a special kind that nobody asked about, as "Genital warts" does of warts."""
    names = [stems for name in names_of(topic) if (stems := content(name))]
    asked = {*content(question), *(stem for name in names for stem in name)}
    kinds = []
    for phrase in re.split(r"[,:;(]|\s[-–]\s", title):
        stems, qualifiers = roots(phrase), set(specific(phrase)) - asked
        for at, stem in enumerate(stems):
            if any(related(name[0], {stem}) and all(related(part, set(stems)) for part in name) for name in names):
                latin = [word for word in stems[at + 1 : at + 2] if word.endswith(_LATIN_ENDINGS)]
                kinds.append(not qualifiers.isdisjoint(stems[max(0, at - 2) : at] + latin))
    return bool(kinds) and all(kinds)


class Subjects:
    """The subjects that an index's titles name."""

    def __init__(self, titles: Iterable[str]) -> None:
        self._titles = {frozenset(content(title)): title for title in sorted(titles) if specific(title)}

    def named_in(self, question: str) -> str:
        stems = set(content(question))
        named = [subject for subject in self._titles if subject <= stems]
        return self._titles[max(named, key=len)] if named else ""
