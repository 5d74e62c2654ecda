"""The programs in a reply. They are known by their code; fences only say where one may end."""

import re
from collections.abc import Iterator

from signsmith.agents.replies.markup import COMMENT, LONGEST_PREFACE, STRING, answer_in, blocks_in
from signsmith.programs.static_checks import MAX_PROGRAM_CHARACTERS, syntax_tree

MOST_STEPS_BACK = 8  # lines that the statement which was cut may have at the margin

_IMPORT = r"(?:import [\w.]+(?: as \w+)?(?:, ?[\w.]+(?: as \w+)?)* *(?:[#;].*)?$|from [\w.]+ import )"
_DEFINITION = r"(?:@[\w.]+|def \w+\()"
_START = re.compile(rf"(?:^(?P<margin>[ \t>]*+)|(?<=[:>]) ?)(?P<code>{_IMPORT}|{_DEFINITION})", re.MULTILINE)
_SIGN = re.compile(r"^[ \t>]*+@(?:\w+\.)*sign\b", re.MULTILINE)
_CODE_AT_MARGIN = re.compile(
    rf"$|[\s#)\]}}]|\0+\s*$|{_IMPORT}|{_DEFINITION}|(?:return|raise|assert|del|pass)\b"
    r"|(?:class|if|elif|else|for|while|with|try|except|finally)\b.*[:(]\s*(?:#.*)?$"
    r"|[\w.]+(?:[(\[]|(?:, ?\w+)*(?:: ?[\w.\[\], |]+)? *[-+*/|&]?=)"
)
_LITERALS = re.compile(f"(?P<string>{STRING})|{COMMENT}")


def read_programs(reply: str, is_cut: bool = False) -> list[str]:
    """Of the program in which a reply `is_cut`, only the statements that are known to have ended."""
    return _read(reply, is_cut)[0]


def breaks_off(reply: str) -> bool:
    """Nobody says that a reply in the exchange was cut, but it then ends in a statement that is not whole."""
    return _read(reply, False)[1]


def _read(reply: str, is_cut: bool) -> tuple[list[str], bool]:
    answer = answer_in(reply)
    first = _START.search(answer)
    if not first or (is_cut and first.start() > LONGEST_PREFACE and answer == re.sub(r"\r\n?", "\n", reply)):
        return [], is_cut
    blocks, programs = blocks_in(answer), []
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if not (start := _START.search(block.text)):
            continue
        is_python, code = (block.language or "").startswith("py"), _from_margin(block.text, start)
        if is_python and following and not following.language and _parses(code) and not _is_mixed(code):
            programs += [code] * ("def " in code)
            continue
        found = list(_without_prose(code))
        if found and not following:
            is_broken, finished = not _parses(found[-1]), _finished(found[-1])
            is_open = code.rstrip().endswith(found[-1].rstrip())  # no prose follows it
            if (is_cut and (is_open or is_broken)) or (is_open and is_broken and has_signs(finished)):
                found[-1], is_cut = finished, True
        is_whole = following or not is_cut
        programs += [each for each in found if has_signs(each) or (is_python and is_whole and "def " in each)]
    return programs, is_cut


def has_signs(program: str) -> bool:
    return _SIGN.search(program) is not None


def _is_mixed(code: str) -> bool:
    """Two programs parse as one, and so does a word of prose, where the fence between them is missing."""
    lines = [line for _, line in _lines(code)]
    toolkits = sum(line.endswith("toolkit as tk") for line in lines if re.match(_IMPORT, line))
    return toolkits > 1 or any(re.fullmatch(r"\w+(?:: \w+)?", line) for line in lines[-3:])


def _from_margin(text: str, start: re.Match[str]) -> str:
    """Without the rest of the fence's line, or the indent of a list or a quotation."""
    if start["margin"] is None:  # code follows prose on its line
        return text[start.start("code") :]
    margin, lines = start["margin"], text.split("\n")
    if start.start() == 0 and margin == " ":  # or it follows the fence
        return text[1:]
    lines = lines[1:] if start.start() and not lines[0][:1].strip() else lines
    return "\n".join(line.removeprefix(margin if line.startswith(margin) else margin.rstrip()) for line in lines)


def _lines(code: str) -> list[tuple[int, str]]:
    """Each line and its offset. A string is blanked out, so one of many lines lies within a single line."""
    masked = _LITERALS.sub(lambda found: "\0" * len(found[0]) if found["string"] else found[0], code)
    return [(line.start(), line[0]) for line in re.finditer(r"(?m)^.*", masked)]


def _without_prose(code: str) -> Iterator[str]:
    """Prose is taken off each program's ends. Within one it stays, so that the author is told of the error."""
    start, end, has_begun, has_definition = 0, None, False, False
    imports: set[str] = set()
    for offset, line in _lines(code):
        if not _CODE_AT_MARGIN.match(line):
            if has_definition and end is None:
                end = offset
            elif not has_begun:
                start = offset + len(line) + 1
        elif re.match(_IMPORT, line):
            if has_definition and (end is not None or line in imports):
                yield _trimmed(code[start : end or offset])
                start, end, has_definition, imports = offset, None, False, set()
            imports.add(line)
            has_begun = True
        elif re.match(_DEFINITION, line):
            end, has_begun, has_definition = None, True, True
        elif not has_begun and line[:1].isspace() and not code[start:offset][-200:].strip():
            start = offset + len(line) + 1  # the prose goes on, indented
    if has_definition:
        yield _trimmed(code[start:end])


def _trimmed(code: str) -> str:
    return re.sub(r"(?:</\w+>)+\Z", "", code.strip()) + "\n"


def _finished(code: str) -> str:
    """A statement has ended only once the next has begun: `return area / 1` may have been going on to `100`."""
    starts = [offset for offset, line in _lines(code) if line[:1].strip() and line[0] not in "#)]}"]
    return next((_trimmed(code[:end]) for end in starts[: -MOST_STEPS_BACK - 1 : -1] if _parses(code[:end])), "")


def _parses(code: str) -> bool:
    try:
        return len(code) <= MAX_PROGRAM_CHARACTERS and bool(syntax_tree(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
