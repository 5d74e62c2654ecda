"""Words as stems, under which their forms meet."""

from collections.abc import Callable
from functools import lru_cache

from signsmith.evidence.words import words

STEM_LETTERS = 7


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
