"""Built-in signs, model-written. Each file is a program in the same form as a language model's, less the citations.

The files are read as text and run only in the sandbox. `TOPICS`, above the functions, holds the task words that a
file suits; none means any.
"""

import ast
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from signsmith.programs.directions import matching_classes
from signsmith.programs.parsing import parse_program
from signsmith.programs.sign import Sign
from signsmith.programs.static_checks import syntax_tree


@dataclass(frozen=True)
class Chapter:
    name: str
    source: str

    @functools.cached_property
    def topics(self) -> tuple[str, ...]:
        head = re.split(r"^(?:@|def )", self.source, maxsplit=1, flags=re.MULTILINE)[0]  # most chapters go unused
        topics = next(node for node in syntax_tree(head).body if ast.unparse(node).startswith("TOPICS"))
        return tuple(
            node.value for node in ast.walk(topics) if isinstance(node, ast.Constant) and isinstance(node.value, str)
        )

    @functools.cached_property
    def signs(self) -> list[Sign]:
        return parse_program(self.source)

    def suits(self, description: str) -> bool:
        return any(re.search(rf"\b{re.escape(topic)}(e?s)?\b", description, re.IGNORECASE) for topic in self.topics)


@functools.cache
def chapters() -> list[Chapter]:
    files = (file for folder in __path__ for file in Path(folder).glob("[!_]*.py"))
    return [Chapter(file.stem, file.read_text(encoding="utf-8")) for file in sorted(files, key=lambda file: file.name)]


def chapters_for(task: str, classes: Sequence[str], grounded: bool = False) -> list[Chapter]:
    """Those that suit the task, then the general ones.

    Where none suits it, an ungrounded run tries them all. A grounded one does not: a quote that happens to share a word
    with a sign of some other disease is no evidence for it.
    """
    if (suited := _suited(task, classes)) or grounded:
        return suited + [chapter for chapter in chapters() if not chapter.topics]
    return chapters()


def misfit(task: str, classes: Sequence[str]) -> list[str]:
    """A warning, unless some sign was written for a finding that the task or a class names."""
    expected = {
        side for each in _suited(task, classes) for sign in each.signs for side in (sign.higher_in, sign.lower_in)
    }
    if any(matching_classes(side, [task, *classes]) for side in expected):
        return []
    return [
        "The catalogue has no sign that was written for what this task tells apart, so its signs may miss it or read "
        "something else. Have a language model write signs with --author, or write your own and give --program."
    ]


def is_built_in(statements: Iterable[str]) -> bool:
    """Whether each stands word for word in a chapter, whose code keeps nothing from one image for the next."""
    text = "\n".join(f"\n{chapter.source}" for chapter in chapters())
    return all(f"\n{each}\n" in text for each in statements)


def _suited(task: str, classes: Sequence[str]) -> list[Chapter]:
    description = " ".join([task, *classes]).replace("_", " ")
    return [chapter for chapter in chapters() if chapter.suits(description)]
