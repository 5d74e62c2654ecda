"""Finds the lexicon's phrases in a text."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import compress, count
from typing import Any, NamedTuple

from signsmith.evidence.words import respell, words
from signsmith.storage import sha256

Phrase = tuple[str, ...]  # a word that ends in * stands for every word that begins so


class Mention(NamedTuple):
    start: int
    end: int
    groups: frozenset[str]


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def rules_digest() -> str:
    """Of the lexicon and the code that reads it, down to what counts as a word or a sentence."""
    parts = sorted(files(__package__).iterdir(), key=lambda part: part.name)
    parts += [files("signsmith.evidence") / name for name in ("words.py", "sentences.py", "checks.py")]
    return sha256("".join(part.read_text("utf-8") for part in parts if part.name.endswith((".py", ".toml"))))[:16]


def entries(listing: str) -> list[str]:
    return [entry for part in listing.split(",") if (entry := part.strip())]


def _fits(pattern: str, word: str) -> bool:
    return word.startswith(pattern[:-1]) if pattern[-1] == "*" else word == pattern


class Phrasebook:
    """Named groups of phrases, each a comma-separated listing in which `@name` includes another group."""

    def __init__(self, groups: Mapping[str, str]) -> None:
        self._groups: dict[Phrase, set[str]] = defaultdict(set)
        for group, listing in groups.items():
            pending = entries(listing)
            while pending:
                entry = pending.pop()
                if entry[0] == "@":
                    pending += entries(groups[entry[1:]])
                else:
                    phrase = (respell(part) if part[-1] == "*" else words(part)[0] for part in entry.split())
                    self._groups[tuple(phrase)].add(group)
        self._by_opening: dict[str, list[Phrase]] = defaultdict(list)
        for known in self._groups:
            self._by_opening[known[0][:3]].append(known)
        self._starting_with = lru_cache(maxsize=200_000)(self._look_up)

    def _look_up(self, word: str) -> list[tuple[Phrase, frozenset[str]]]:
        """What must follow `word` to complete each phrase that it opens, the longest first."""
        endings: dict[Phrase, frozenset[str]] = defaultdict(frozenset)
        for phrase in self._by_opening.get(word[:3], ()):
            if _fits(phrase[0], word):
                endings[phrase[1:]] |= self._groups[phrase]
        return sorted(endings.items(), key=lambda ending: -len(ending[0]))

    def find(self, text: Sequence[str]) -> list[Mention]:
        """The longest phrase wins and hides those inside it: there is no "red" in "red blood cell"."""
        mentions, taken = [], 0
        opened = list(map(self._starting_with, text))
        for start in compress(count(), opened):
            if start < taken:
                continue
            groups = None
            for rest, its_groups in opened[start]:
                end = start + 1 + len(rest)
                if end < taken:
                    break
                if not rest or (end <= len(text) and all(map(_fits, rest, text[start + 1 : end]))):
                    groups, taken = groups | its_groups if groups else its_groups, end
            if groups:
                mentions.append(Mention(start, taken, groups))
        return mentions

    def first_words(self, groups: set[str]) -> set[str]:
        return {phrase[0] for phrase, its_groups in self._groups.items() if its_groups & groups}

    def groups_in(self, text: Sequence[str]) -> set[str]:
        return {group for mention in self.find(text) for group in mention.groups}
