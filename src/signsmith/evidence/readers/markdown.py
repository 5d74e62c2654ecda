"""Markdown, with optional YAML front matter. Markup is removed, so that a quote reads as prose."""

import html
import re
from collections.abc import Iterator
from typing import Any

import yaml

from signsmith.errors import InputError
from signsmith.evidence.document import Document, Section
from signsmith.evidence.readers.fields import TextReader, describe, first_line

MAX_FRONT_MATTER = 10_000
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_HEADING = re.compile(r"\n {0,3}(#{1,6})(?=\s)[ \t]*([^\n]*)")
_LABEL = r"\[((?:[^\[\]\n]|\[[^\[\]\n]*\])*+)\]"
_TARGET = r"\((?:[^()\n]|\([^()\n]*\))*+\)"
# Each pattern starts with a literal character, which keeps a large folder quick to read.
_MARKUP = [
    (re.compile(r"<!--(?:[^-<]|-(?!->)|<(?!!--))*+-->"), ""),
    (re.compile(rf"!{_LABEL}{_TARGET}"), ""),
    (re.compile(rf"\[\[[^\[\]\n]*\.\w{{2,4}}\]\](?!\()|{_LABEL}{_TARGET}"), r"\1"),
    (re.compile(r"\n\[[^\]\n]+\]:[ \t]+\S+[^\n]*"), ""),
    (re.compile(r"</?(?:a|b|i|u|p|em|br|img|div|span|strong|su[bp])\b[^<>\n]*>"), ""),
    (re.compile(r"\*(?<!\\\*)\*{0,2}(?=[^\s*])([^*\n]+)(?<=\S)\*{1,3}"), r"\1"),
    (re.compile(r"_(?<!\w_)_?(?=[^\s_])([^_\n]+)(?<=\S)__?(?!\w)"), r"\1"),
    (re.compile(r"\n>[> ]*"), "\n"),
    (re.compile(r"\\([!-/:-@\[-`{-~])"), r"\1"),
]


def read_markdown(text: str, identity: str) -> list[Document]:
    front: dict[str, Any] = {}
    if match := _FRONT_MATTER.match(text):
        front = _front_matter(match[1])
        text = text[match.end() :] if front else text
    text = "\n" + text
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    text = html.unescape(text)

    def values(*keys: str) -> list[str]:
        found = [front[key] for key in keys if key in front]
        items = [item for value in found for item in (value if isinstance(value, list) else [value])]
        items = [item.get("name") if isinstance(item, dict) else item for item in items]
        return [item for item in items if isinstance(item, str) and item not in ("", "null", "~")]

    heading = _HEADING.search(text)
    flagged = any(value.lower() not in ("false", "no", "0") for value in values("retracted"))
    return [
        describe(
            identity,
            " ".join(values("title")) or (heading[2].strip("# ") if heading else first_line(text)),
            _sections(text),
            authors=[name for value in values("authors", "author") for name in re.split(r";| and ", value)],
            date=" ".join(values("year", "date")),
            venue=next(iter(values("journal", "venue", "book", "publisher")), ""),
            identifiers=values("doi", "pmid", "url") + [f"pmcid:{value}" for value in values("pmcid")],
            types=values("type", "kind", "publication_type", "status") + ["retracted"] * flagged,
            in_journal=bool(values("journal")),
        )
    ]


def _front_matter(text: str) -> dict[str, Any]:
    if len(text) > MAX_FRONT_MATTER:
        raise InputError(f"Its front matter is longer than {MAX_FRONT_MATTER:,} characters. Shorten it.")
    try:
        fields = yaml.load(text, Loader=yaml.CBaseLoader)  # builds only text, lists and mappings
    except (yaml.YAMLError, RecursionError):
        raise InputError("Its front matter is not valid YAML. Put quotes round a title that holds a colon.") from None
    return {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}


def _sections(text: str) -> Iterator[Section]:
    opening, *rest = _HEADING.split(text)
    yield Section(text=opening.strip())
    open_headings: dict[int, str] = {}
    for marks, heading, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        open_headings = {level: name for level, name in open_headings.items() if level < len(marks)}
        open_headings[len(marks)] = heading.strip("# \t")
        yield Section(text=body.strip(), heading=" > ".join(open_headings.values()))


READER = TextReader("Markdown", (".md", ".markdown"), read_markdown, trusts_suffix=True)
