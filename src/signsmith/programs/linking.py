"""Joins signs into as few modules as possible, so that what they share is computed once an image."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources

from signsmith.programs.sign import Sign
from signsmith.programs.statements import Statement, join, statements_of
from signsmith.storage import canonical_json, sha256

Bindings = dict[str, tuple[str, ...]]


@dataclass
class Module:
    statements: dict[str, Statement] = field(default_factory=dict)
    bindings: Bindings = field(default_factory=dict)

    @property
    def source(self) -> str:
        return join(list(self.statements.values()))


def link(signs: Sequence[Sign]) -> tuple[list[Module], list[int]]:
    """The modules, and the one that holds each sign. Signs share a module only if every name means the same in both."""
    modules: list[Module] = []
    homes = []
    for sign in signs:
        statements = statements_of(sign.code)
        bindings = _bindings(statements)
        fits = (all(each.bindings.get(name, texts) == texts for name, texts in bindings.items()) for each in modules)
        home = next((index for index, fit in enumerate(fits) if fit), len(modules))
        if home == len(modules):
            modules.append(Module())
        present = modules[home].statements
        # A statement may stand twice in one sign's code and matter both times, but is never repeated for another sign.
        for position, each in enumerate(statements):
            present.setdefault(f"{statements[:position].count(each)}:{each.meaning}", each)
        modules[home].bindings |= bindings
        homes.append(home)
    return modules, homes


def _bindings(statements: Sequence[Statement]) -> Bindings:
    """What defines each name that is used; nothing, for a built-in. The empty name stands for side effects."""
    bindings: Bindings = {"": ()} | {name: () for each in statements for name in each.uses}
    for each in statements:
        for name in each.defines or {""}:
            bindings[name] = (*bindings.get(name, ()), each.meaning)
    return bindings


@functools.cache
def toolkit_sources() -> dict[str, str]:
    """The installed toolkit's files. A model carries its own copy, so that its signs never change under it."""
    folder = resources.files("signsmith.programs") / "toolkit"
    files = sorted((file for file in folder.iterdir() if file.name.endswith(".py")), key=lambda file: file.name)
    return {file.name: file.read_text(encoding="utf-8") for file in files}


def toolkit_digest() -> str:
    return sha256(canonical_json(toolkit_sources()))
