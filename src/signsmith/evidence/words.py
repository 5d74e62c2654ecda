"""Text as comparable words and stems: one spelling for British and American, singular and plural."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

STEM_LETTERS = 7

_WORD = re.compile(r"[^\W_]+")
_WORD_OR_STOP = re.compile(r"\d+\.\d+|[^\W_]+|[.,;()]")
# Applied to both sides of every comparison, so a mangled word ("hypoechoic") still equals itself.
_SPELLINGS = {"ae": "e", "oe": "e", "lour": "lor", "mour": "mor", "grey": "gray", "centre": "center", "fibre": "fiber"}
_ACCENT = re.compile("[\u0300-\u036f\u00ad]")


def fold(text: str) -> str:
    """Without case, accents or ligatures."""
    return text.lower() if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def respell(word: str) -> str:
    for british, american in _SPELLINGS.items():
        word = word.replace(british, american)
    return word


@lru_cache(maxsize=200_000)
def _normalised(word: str) -> str:
    word = respell(word)
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("ches", "shes", "sses", "xes")) else word[:-1]


def words(text: str, *, stops: bool = False) -> list[str]:
    """With `stops`, the punctuation that separates phrases is kept, as words of its own."""
    return list(map(_normalised, (_WORD_OR_STOP if stops else _WORD).findall(fold(text))))


def truncated(word: str) -> str:
    """For clinical terms: "asymmetry" meets "asymmetric". Which citations verify depends on it."""
    return word[:STEM_LETTERS]


@lru_cache(maxsize=200_000)
def snowball(word: str) -> str:
    """For questions, whose words are too short to cut: "treated" meets "treat". The assistant's indexes store these."""
    import snowballstemmer  # of the assistant extra

    return str(snowballstemmer.stemmer("english").stemWord(word))  # a stemmer keeps state, so threads cannot share one


def stems(text: str, stemmer: Callable[[str], str] = truncated) -> list[str]:
    return list(map(stemmer, words(text)))
