"""Text as stems, and the words that say nothing about a question's subject."""

import math
import re

from signsmith.assistant.encoders.tokenizer import Tokenizer
from signsmith.evidence import words


def roots(text: str) -> list[str]:
    return words.stems(text, words.snowball)


_FUNCTION_WORDS = frozenset(
    roots("""
    a about above after again all also although always am an and another any anyone anything are as at be because been
    before being between both but by can cannot could d did do does doing don doesn during each either else even ever
    every for from get gets getting got had has have having he her here him his how however i if in into is isn it its
    itself just ll m many may me might more most much must my myself neither no nor not now of off often on once one
    only or other our out over own please re s same shall she should since so some someone something sometimes still
    such t than that the their them themselves then there these they this those though through to too under until up us
    usually ve very was we were what when where whether which while who whom whose why will with within without would
    yet you your yourself
    """)
)
_ENDINGS = ("", "us", "os", "osi", "ot", "al", "i", "is", "um", "a", "ic", "ment")
# What can be asked about any condition.
_ASPECTS = frozenset(
    roots("""
    activity affect avoid back bad best better call care catch catching cause certain chance check child children come
    common complication condition contagious cost course cure curable daily danger dangerous describe detail diagnose
    diagnosis disease disorder doctor drug effect expect explain exam factor first follow frequent go good happen heal
    help home hurt illness influence information inherit inherited hereditary genetic kind know last life like likely
    line long look make manage mean medication medicine monitoring need next option outlook overall pain painful people
    person possible prevent prevention problem prognosis quality recover recovery require research result return risk
    safe see serious side sign simple skin spread stage start sure surgery symptom take tell term test therapy thing
    time treat treatment trial clinical type use way work worry worse
    """)
)


def content(text: str) -> list[str]:
    """The distinct stems that carry meaning, in order."""
    return [stem for stem in dict.fromkeys(roots(text)) if stem not in _FUNCTION_WORDS]


def specific(text: str) -> list[str]:
    return [stem for stem in content(text) if stem not in _ASPECTS]


def related(stem: str, stems: set[str]) -> bool:
    """Whether `stems` holds the word in any form. A stemmer keeps apart fungus and fungal, or nevus and nevi."""
    if stem in stems:
        return True
    bases = {stem.removesuffix(ending) for ending in _ENDINGS}
    return any(base + ending in stems for base in bases for ending in _ENDINGS if len(base) + bool(ending) >= 4)


def same_point(one: str, other: str) -> bool:
    """Whether `one` adds almost nothing to `other`."""
    stems = set(content(one))
    return len(stems - set(content(other))) <= 0.2 * len(stems)


class Rarity:
    """How unusual a word is in ordinary English, whatever the corpus. BERT's vocabulary is ordered by frequency."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def of(self, word: str) -> float:
        """From 0 for the commonest words to 1 for those outside the vocabulary."""
        return min(map(self._rank, {word, word.removesuffix("s") if len(word) > 4 else word}))

    def by_stem(self, text: str) -> dict[str, float]:
        return {roots(word)[0]: self.of(word) for word in re.findall(r"[^\W\d_]+\b", words.fold(text)) if roots(word)}

    def _rank(self, word: str) -> float:
        pieces, _ = self._tokenizer.encode(word, add_special_tokens=False)
        return 1.0 if len(pieces) != 1 else min(1.0, math.log(max(pieces[0], 2000) / 2000) / math.log(16))
