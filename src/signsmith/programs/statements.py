"""A module as top-level statements that define and use names: the unit in which signs are cut out and joined."""

import ast
import functools
import symtable
from collections.abc import Sequence
from dataclasses import dataclass

from signsmith.programs.static_checks import imported_modules, syntax_tree


@dataclass(frozen=True)
class Statement:
    text: str
    meaning: str  # the same for statements that differ only in comments and layout
    defines: frozenset[str]  # empty for one that acts on something else, which every sign must then keep
    uses: frozenset[str]
    imports: tuple[str, ...]


def statement_text(node: ast.stmt, lines: Sequence[str], without: ast.expr | None = None) -> str:
    """The statement as its author wrote it, less the decorator `without`."""
    if (
        node.col_offset
        or lines[(node.end_lineno or node.lineno) - 1].encode()[node.end_col_offset :].strip()[:1] == b";"
    ):
        return ast.unparse(node)  # it shares a line with another
    decorators = [f"@{ast.unparse(each)}" for each in getattr(node, "decorator_list", []) if each is not without]
    return "\n".join([*decorators, *lines[node.lineno - 1 : node.end_lineno]])


@functools.lru_cache(maxsize=8192)
def statement(text: str) -> Statement:
    node = syntax_tree(text).body[0]
    table = symtable.symtable(text, "<program>", "exec")
    binds = isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
    defines = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
    return Statement(
        text=text,
        meaning=ast.unparse(node),
        defines=frozenset(defines if binds and "__future__" not in text else ()),
        uses=frozenset(_global_names(table)),
        imports=tuple(module for inner in ast.walk(node) for module in imported_modules(inner)),
    )


def _global_names(table: symtable.SymbolTable) -> set[str]:
    names = {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
    return names.union(*map(_global_names, table.get_children()))


@functools.lru_cache(maxsize=2048)
def statements_of(code: str) -> tuple[Statement, ...]:
    lines = code.split("\n")
    return tuple(statement(statement_text(node, lines)) for node in syntax_tree(code).body)


def needed_by(names: set[str], module: Sequence[Statement]) -> list[Statement]:
    """The statements without which `names` would mean something else, in their order."""
    wanted = set(names)
    while True:
        kept = [each for each in module if not each.defines or each.defines & wanted]
        used = wanted.union(*(each.uses for each in kept))
        if used == wanted:
            return kept
        wanted = used


def join(module: Sequence[Statement]) -> str:
    text = ""
    for each in module:
        is_block = each.meaning.startswith(("def ", "class ", "@"))
        text = f"{text.rstrip()}\n\n\n{each.text}\n\n\n" if is_block else f"{text}{each.text}\n"
    return text.strip() + "\n"
