"""Whether a name is made of the words that `clinical_words.toml` lists."""

import functools
import re
import tomllib
from collections.abc import Iterable
from importlib import resources

from signsmith.cohort.words import polarity, spelling_key

_MOST_DIGITS = 4  # "40-49" passes, and a date of birth does not
_SIDES = {
    "left",
    "right",
    "l",
    "r",
    "lt",
    "rt",
    "distal",
    "proximal",
    "prox",
    "anterior",
    "posterior",
    "lateral",
    "medial",
}
_PLACES = {"hospital", "clinic", "centre", "center", "site", "lab", "laboratory", "scanner", "device", "camera"}
_FINDINGS = ("cells", "tumors", "conditions", "abbreviations")


def is_clinical(name: str, more_words: frozenset[str] = frozenset()) -> bool:
    """Whether it holds only listed words, short numbers and one letter, as in "grade 2b carcinoma"."""
    plain, surnames = _listed("general", "anatomy", *_FINDINGS), _listed("also_names")
    words = plain_words(name)
    numbers = [word for word in words if word.isdecimal()]
    letters = [word for word in words if len(word) == 1 and word.isascii() and word not in numbers]
    others = {word for word in words if word not in (*numbers, *letters)} - more_words
    return (
        all(len(number) <= 2 for number in numbers)
        and len("".join(numbers)) <= _MOST_DIGITS
        and len(letters) <= 1
        and others <= plain | (surnames if not (plain | more_words).isdisjoint(words) else frozenset())
    )


def names_a_finding(name: str) -> bool:
    """Whether it holds a word for a disease or a cell, or for having none."""
    return bool(polarity(name) and not name.isdecimal()) or not _listed(*_FINDINGS).isdisjoint(plain_words(name))


def are_body_parts(names: Iterable[str]) -> bool:
    """Whether half are, as where a column `site` says where on the body a lesion is. "Moorfields Eye" is none."""
    body, distinct = _listed("anatomy") | {"head", "hand", "bone", "heart"}, set(names) - {""}
    words = [set(plain_words(name)) for name in distinct]
    bodily = sum(
        bool(each & _SIDES) or (bool(each & body) and each <= body | _listed("general"))
        for each in words
        if not each & _PLACES
    )
    return bodily > 1 and 2 * bodily >= len(distinct)


def plain_words(text: str) -> list[str]:
    """In one spelling: "Tumours" and "tumor", or "naevus" and "nevus", are one word."""
    words = re.findall(r"\d+|[^\W\d_]+", spelling_key(text))
    return [re.sub(r"[ao](?=e..)|(?<=..o)u(?=rs?$)|(?<=...)s$", "", word) for word in words]


@functools.cache
def _listed(*parts: str) -> frozenset[str]:
    lists = tomllib.loads(resources.files(__package__).joinpath("clinical_words.toml").read_text(encoding="utf-8"))
    return frozenset(plain_words(" ".join(lists[part] for part in parts)))
