"""Which names from a cohort's folders and cells may leave `private/`, and what stands in for the others.

Any folder or cell may hold a patient's name, and no rule tells a surname from a hospital. So a name is shown only if
the user wrote it, or if it is made of signsmith's own clinical words.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from signsmith.cohort.clinical_words import is_clinical, plain_words
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.words import counted, spelling_key

_ALIAS = "unnamed "


def is_public(task: str, confirmed: Iterable[str]) -> Callable[[str], bool]:
    keys, asked = set(map(spelling_key, confirmed)), f" {' '.join(plain_words(task))} "
    task_words = frozenset(asked.split())
    return lambda name: (
        spelling_key(name) in keys or f" {' '.join(plain_words(name))} " in asked or is_clinical(name, task_words)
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
