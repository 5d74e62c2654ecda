"""A reply's markup: tags around reasoning, and code fences. Inside a string or a comment, either is only text."""

import re
from typing import NamedTuple

LONGEST_PREFACE = 4000  # characters; in a cut reply, more before the answer is reasoning that had no tag yet

# Python's and JSON's strings. An apostrophe opens none, and a docstring that was never closed ends before the next
# definition, so that neither prose nor a broken draft hides what follows it. A cut reply may end inside one.
STRING = (
    r"(?<![\w\\])[rbfRBF]{0,2}(?:"
    r"""(?P<long>\"{3}|'{3})(?:\\[\s\S]?|(?!(?P=long)|\n(?:@|def )\w)[^\\])*+(?:(?P=long)|\Z)"""
    r"""|(?P<short>["'])(?:\\[\s\S]?|(?!(?P=short))[^\\\n])*+(?:(?P=short)(?!\w)|\Z))"""
)
COMMENT = r"(?<!\S)#(?![#\d])[^\n]*"  # not a heading, nor "passage #2"
_QUOTED = rf"{STRING}|{COMMENT}|(?<!`)`[^`\n]+`(?!`)"
_WORD = r"(?:\w{1,8}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)"
_TAGS = re.compile(
    rf"(?P<opens><{_WORD}(?: [^<>\n]{{0,80}})?>|(?-i:\[THINK\])|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought))"
    rf"|(?P<closes></{_WORD} ?>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    rf"|<\|channel\|>final(?:[^\n]{{0,40}}?<\|message\|>)?|<channel\|>|assistantfinal)|{_QUOTED}",
    re.IGNORECASE,
)
_FENCES = re.compile(
    r"(?P<fence>`{3,}|^[ \t>]*+~{3,}|(?<=[^\s~#])~{3,}+(?=\w*$)|(?<=: )~{3,}+(?=\w+$))"
    rf"[ \t]*+(?P<language>python3?|py\b|json|[\w+-]++(?=[ \t]*$))?|{_QUOTED}",
    re.IGNORECASE | re.MULTILINE,
)


class Block(NamedTuple):
    """The text from one fence to the next. Fences are never paired, since models drop, nest and glue them."""

    language: str | None  # that the fence before it names; None before the first fence
    text: str


def answer_in(reply: str) -> str:
    """The reply less its reasoning, with Unix line ends. Reasoning that is never closed runs to the end."""
    reply = re.sub(r"\r\n?", "\n", reply)
    kept: list[str] = []
    start, opened = 0, None
    for tag in _TAGS.finditer(reply):
        if tag["opens"] and not opened:
            opened = tag
        elif tag["closes"] and opened and _family(tag[0]) == _family(opened[0]):
            kept.append(reply[start : opened.start()])
            start, opened = tag.end(), None
        elif tag["closes"] and not opened:  # a chat template opened it, unless it only repeats a tag after the answer
            is_repeat = start and len(reply) - tag.end() < 20 and not reply[tag.end() :].strip()
            kept, start = [*kept, reply[start : tag.start()]] if is_repeat else [], tag.end()
    is_mentioned = opened and re.search(r"\w $", reply[max(0, opened.start() - 2) : opened.start()])
    return "\n".join(filter(None, [*kept, reply[start : opened.start() if opened and not is_mentioned else None]]))


def starts_in_reasoning(reply: str) -> bool:
    """Whether the first tag closes: this model's chat template opens the reasoning for it."""
    return next((bool(tag["closes"]) for tag in _TAGS.finditer(reply) if tag["opens"] or tag["closes"]), False)


def blocks_in(answer: str) -> list[Block]:
    blocks: list[Block] = []
    start, language = 0, None
    for mark in _FENCES.finditer(answer):
        if mark["fence"]:
            blocks.append(Block(language, answer[start : mark.start()].rstrip(" \t>")))
            start, language = mark.end(), (mark["language"] or "").lower()
    return [*blocks, Block(language, answer[start:])]


def _family(tag: str) -> str:
    word = re.search("channel|think|thought|reason|reflect|scratch", tag.lower())
    return word[0] if word else "channel"
