"""Reads a program's text into signs, without running any of it."""

import ast
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field, ValidationError

from signsmith.programs.linking import link
from signsmith.programs.sign import Citation, Sign
from signsmith.programs.statements import Statement, join, needed_by, statement, statement_text, statements_of
from signsmith.programs.static_checks import MAX_SIGNS, InvalidProgram, checked_tree
from signsmith.storage import Record, sha256

Sentence = Annotated[str, Field(min_length=3, max_length=2000)]
Label = Annotated[str, Field(max_length=500)]


class Declaration(Record):
    """The arguments of `@tk.sign(...)`."""

    definition: Sentence
    rationale: Sentence
    source: Label = ""
    quote: Annotated[str, Field(max_length=2000)] = ""
    title: Label = ""
    authors: tuple[Label, ...] = ()
    year: int | None = None
    higher_in: Label = ""
    lower_in: Label = ""
    region: Label = "lesion"


def parse_program(source: str) -> list[Sign]:
    """The functions marked `@tk.sign(...)`, each with the code that it needs."""
    return list(_parsed(source))


@functools.lru_cache(maxsize=64)
def _parsed(source: str) -> list[Sign]:
    """Each of a run's searches puts the catalogue's same programs through the gate."""
    module, declared = _read(source)
    if not declared:
        raise InvalidProgram("the program declares no sign: mark each one with @tk.sign(...)")
    if len(declared) > MAX_SIGNS:
        raise InvalidProgram(f"the program declares more than the limit of {MAX_SIGNS} signs")
    return [_sign(name, declaration, module) for name, declaration in declared.items()]


def parse_extractor(source: str, outputs: Iterable[str | None]) -> list[Sign]:
    """A user's own `extract(image) -> dict`, as one sign for each of `outputs`."""
    module, _ = _read(source)
    if not any("extract" in each.defines for each in module):
        raise InvalidProgram("the program has neither a function extract(image) nor one marked @tk.sign(...)")
    kept = needed_by({"extract"}, module)
    return [
        Sign(
            name=output or "extract",
            definition=f"The value “{output}” that the user's own program returns.",
            rationale="Supplied by the user, without a source.",
            code=join(kept),
            function="extract",
            output=output,
            region="",
            digest=sha256(f"{output}\n{_meaning(kept, '')}"),
        )
        for output in outputs
    ]


def declares_signs(source: str) -> bool:
    return bool(_read(source)[1])


def write_program(signs: Sequence[Sign]) -> str:
    """The text that `parse_program` reads back as `signs`, which must agree on what their helpers are."""
    if len(link(signs)[0]) > 1:
        raise ValueError("Two of these signs give one name to different helpers.")
    decorators = {sign.function: _decorator(sign) for sign in signs}
    module = dict.fromkeys(each for sign in signs for each in statements_of(sign.code))
    imports_first = sorted(module, key=lambda each: not each.meaning.startswith(("import ", "from ")))
    return join(
        [
            replace(each, text="".join(decorators.get(name, "") for name in each.defines) + each.text)
            for each in imports_first
        ]
    )


def _decorator(sign: Sign) -> str:
    fields = sign.model_dump(include=set(Declaration.model_fields), exclude_defaults=True)
    fields |= sign.citation.model_dump(exclude_defaults=True) if sign.citation else {}
    return "@tk.sign(\n" + "".join(f"    {name}={value!r},\n" for name, value in fields.items()) + ")\n"


def _read(source: str) -> tuple[list[Statement], dict[str, Declaration]]:
    source = re.sub(r"\r\n?", "\n", source)
    lines, module, declared = source.split("\n"), [], {}
    for node in checked_tree(source).body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        mark = next((each for each in getattr(node, "decorator_list", []) if _is_sign_mark(each)), None)
        if mark is not None and isinstance(node, ast.FunctionDef):
            if node.name in declared:
                raise InvalidProgram(f"line {node.lineno}: the sign {node.name} is defined twice")
            declared[node.name] = _declaration(node, mark)
        try:
            module.append(statement(statement_text(node, lines, without=mark)))
        except (SyntaxError, RecursionError) as error:
            raise InvalidProgram(f"line {node.lineno}: {getattr(error, 'msg', 'nested too deeply')}") from None
    return module, declared


def _is_sign_mark(decorator: ast.expr) -> bool:
    target = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(target, "attr", None) == "sign" or getattr(target, "id", None) == "sign"


def _declaration(function: ast.FunctionDef, mark: ast.expr) -> Declaration:
    where = f"line {function.lineno}, sign {function.name[:80]}"
    if len(function.name) > 80:
        raise InvalidProgram(f"{where}: the name is longer than 80 characters")
    try:
        arguments = {each.arg: ast.literal_eval(each.value) for each in getattr(mark, "keywords", [])}
        return Declaration.model_validate({name: value for name, value in arguments.items() if value is not None})
    except ValidationError as error:
        problems = "; ".join(f"{each['loc'][0]}: {each['msg'].lower()}" for each in error.errors())
        raise InvalidProgram(f"{where}: {problems}") from None
    except (ValueError, TypeError):
        raise InvalidProgram(f"{where}: the arguments of @tk.sign must be literals, not names or expressions") from None


def _sign(name: str, declared: Declaration, module: Sequence[Statement]) -> Sign:
    cited = declared.model_dump(include=set(Citation.model_fields))
    return Sign(
        name=name,
        function=name,
        citation=Citation(**cited) if declared.source or declared.quote else None,
        code=join(needed_by({name, declared.region}, module)),
        digest=sha256(_meaning(needed_by({name}, module), name)),
        **declared.model_dump(exclude=set(cited)),
    )


def _meaning(module: Sequence[Statement], name: str) -> str:
    """Blind to comments, layout, the sign's own name and, where it cannot matter, order: none makes a new sign."""
    texts = [each.meaning.replace(f"def {name}(", "def (", 1) for each in module]
    defined = [bound for each in module for bound in each.defines or [""]]
    return "\n".join(sorted(texts) if "" not in defined and len(set(defined)) == len(defined) else texts)
