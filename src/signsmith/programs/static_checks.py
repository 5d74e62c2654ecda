"""Static checks. They give early, useful messages; the sandbox, not these, is the boundary."""

import ast
import gc
import threading

MAX_PROGRAM_CHARACTERS = 200_000
MAX_SIGNS = 200
TOOLKIT = "signsmith.programs.toolkit"
APPROVED_LIBRARIES = (
    *("numpy", "cv2", "scipy", "skimage", "PIL", TOOLKIT),
    *("__future__", "collections", "dataclasses", "functools", "itertools", "math", "statistics", "typing", "warnings"),
)
FORBIDDEN_NAMES = {"__builtins__", "__import__", "breakpoint", "compile", "eval", "exec", "globals", "input", "open"}
HARMLESS_DUNDERS = {"__init__", "__name__"}
_PARSING = threading.Lock()


class InvalidProgram(ValueError):
    """The text breaks the contract. The message comes from the text alone, so it may go back to its author."""


def syntax_tree(source: str) -> ast.Module:
    """Python 3.11 raises SystemError if another thread parses meanwhile, which only the garbage collector lets in."""
    with _PARSING:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source)
        finally:
            if was_collecting:
                gc.enable()


def checked_tree(source: str) -> ast.Module:
    if len(source) > MAX_PROGRAM_CHARACTERS:
        raise InvalidProgram(f"the program is longer than the limit of {MAX_PROGRAM_CHARACTERS:,} characters")
    try:
        tree = syntax_tree(source)
    except SyntaxError as error:
        raise InvalidProgram(f"syntax error on line {error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InvalidProgram("the program is nested too deeply or is not text") from None
    for node in ast.walk(tree):
        if problem := _problem(node):
            raise InvalidProgram(f"line {getattr(node, 'lineno', 1)}: {problem}")
    return tree


def imported_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names]
    return []


def is_approved(module: str) -> bool:
    return any(module == library or module.startswith(f"{library}.") for library in APPROVED_LIBRARIES)


def _problem(node: ast.AST) -> str | None:
    for module in imported_modules(node):
        if not is_approved(module):
            return f"{module} is not an approved library ({', '.join(APPROVED_LIBRARIES)})"
        if module.endswith("*"):
            return "import names one by one, not with *"
    if isinstance(node, ast.Name) and node.id in FORBIDDEN_NAMES:
        return f"{node.id} is not available to a program"
    if isinstance(node, ast.Attribute) and node.attr.startswith("__") and node.attr not in HARMLESS_DUNDERS:
        return f"the attribute {node.attr} is not available to a program"
    return None
