"""Which names from a cohort's folders and cells may leave `private/`, and what stands in for the others.

Any folder or cell may hold a patient's name, and no rule tells a surname from a hospital. So a name is shown only if
the user wrote it, or if it is made of signsmith's own clinical words.
"""

import functools
import itertools
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from importlib import resources

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.words import counted, spelling_key

_ALIAS = "unnamed "
_MOST_DIGITS = 4  # "40-49" passes, and a date of birth does not


def is_clinical(name: str, more_words: frozenset[str] = frozenset()) -> bool:
    """Whether it holds only listed words, short numbers and one letter, as in "grade 2b carcinoma"."""
    plain, surnames = _vocabulary()
    words = _words(name)
    numbers = [word for word in words if word.isdecimal()]
    letters = [word for word in words if len(word) == 1 and word.isascii() and word not in numbers]
    others = {word for word in words if word not in (*numbers, *letters)} - more_words
    return (
        all(len(number) <= 2 for number in numbers)
        and len("".join(numbers)) <= _MOST_DIGITS
        and len(letters) <= 1
        and others <= plain | (surnames if not (plain | more_words).isdisjoint(words) else frozenset())
    )


def is_public(task: str, confirmed: Iterable[str]) -> Callable[[str], bool]:
    keys, asked = set(map(spelling_key, confirmed)), f" {' '.join(_words(task))} "
    task_words = frozenset(asked.split())
    return lambda name: (
        spelling_key(name) in keys or f" {' '.join(_words(name))} " in asked or is_clinical(name, task_words)
    )


def is_alias(name: str) -> bool:
    return name.startswith(_ALIAS)


def with_aliases(cohort: Cohort, may_show: Callable[[str], bool], earlier: Mapping[str, str]) -> Cohort:
    """The cohort as shareable files and requests may know it. An alias that was given `earlier` keeps its meaning."""
    aliases = dict(earlier)

    def shown(role: str, names: Iterable[str]) -> tuple[str, ...]:
        prefix = f"{_ALIAS}{role} "
        given = {spelling_key(name): alias for alias, name in aliases.items() if alias.startswith(prefix)}
        numbers = itertools.count(len(given) + 1)
        for name in (names := list(names)):
            if spelling_key(name) not in given and not may_show(name):
                given[spelling_key(name)] = alias = f"{prefix}{next(numbers)}"
                aliases[alias] = name
        return tuple(given.get(spelling_key(name), name) for name in names)

    classes, sites, subgroups = shown("class", cohort.classes), shown("site", cohort.site_names), {}
    for column, cells in cohort.subgroups.items():
        values, codes = np.unique(cells, return_inverse=True)
        subgroups[column] = np.array(shown("group", values.tolist()))[codes]
    notes = list(cohort.notes)
    if hidden := len(aliases.keys() & {*classes, *sites, *(cell for each in subgroups.values() for cell in each)}):
        notes.append(
            f"Reports and authors see aliases for {counted(hidden, 'name')} from the cohort's folders or cells, which "
            "private/aliases.json lists. To show those that name no person, give a new run the --public-names that "
            "`signsmith check` prints."
        )
    return replace(cohort, classes=classes, site_names=sites, subgroups=subgroups, aliases=aliases, notes=notes)


def unconfirmed(cohort: Cohort, may_show: Callable[[str], bool]) -> list[str]:
    groups = (value for cells in cohort.subgroups.values() for value in np.unique(cells).tolist())
    return [name for name in dict.fromkeys([*cohort.classes, *cohort.site_names, *groups]) if not may_show(name)]


def _words(text: str) -> list[str]:
    """In one spelling: "Tumours" and "tumor", or "naevus" and "nevus", are one word."""
    words = re.findall(r"\d+|[^\W\d_]+", spelling_key(text))
    return [re.sub(r"[ao](?=e..)|(?<=..o)u(?=rs?$)|(?<=...)s$", "", word) for word in words]


@functools.cache
def _vocabulary() -> tuple[frozenset[str], frozenset[str]]:
    lists = tomllib.loads(resources.files(__package__).joinpath("clinical_words.toml").read_text(encoding="utf-8"))
    surnames = lists.pop("also_names")
    return frozenset(_words(" ".join(lists.values()))), frozenset(_words(surnames))
