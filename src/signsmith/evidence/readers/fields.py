"""What the formats share: how each declares itself, and turning loosely written fields into a document."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from signsmith.evidence.document import Document, Kind, Section
from signsmith.evidence.identifiers import value_of

UNTITLED = "Untitled document"
MAX_TITLE = 300
_PREPRINT = re.compile(r"preprint|rxiv\b|research square|\bssrn\b", re.IGNORECASE)
_GUIDELINE = re.compile(r"guideline|consensus", re.IGNORECASE)
_RETRACTED_TYPE = re.compile(r"\bretract(?:ed|ion)\b", re.IGNORECASE)


class TextReader(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[str, str], list[Document]]  # from the text and the file's id
    opening: str | None = None  # a pattern that tells this format from its first lines, whatever the suffix
    trusts_suffix: bool = False  # databases export every format as .txt, or under another's suffix


class BinaryReader(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[bytes], Document]


def one_line(text: str) -> str:
    return " ".join(text.split())


def describe(
    identity: str,
    title: str,
    sections: Iterable[Section],
    *,
    authors: Iterable[str] = (),
    date: str = "",
    venue: str = "",
    identifiers: Iterable[str] = (),
    types: Iterable[str] = (),
    in_journal: bool = False,
) -> Document:
    """A local document. `identifiers` may be of any scheme; `types` are publication types as the file words them."""
    identifiers, labels = list(identifiers), "; ".join(types)
    year = re.search(r"(?<!\d)(?:1[5-9]|20)\d\d", date)
    kind: Kind = "guideline" if _GUIDELINE.search(labels) else "peer_reviewed" if in_journal else "other"
    return Document(
        id=identity,
        origin="file",
        title=one_line(title)[:MAX_TITLE] or UNTITLED,
        authors=tuple(filter(None, map(one_line, authors))),
        year=int(year[0]) if year else None,
        venue=one_line(venue),
        doi=value_of("doi", *identifiers),
        pmid=value_of("pmid", *identifiers),
        pmcid=value_of("pmcid", *identifiers),
        url=value_of("url", *identifiers),
        kind="preprint" if _PREPRINT.search(f"{labels} {venue}") else kind,
        retraction="retracted" if _RETRACTED_TYPE.search(labels) else "unchecked",
        sections=tuple(section for section in sections if section.text.strip()),
    )


def abstract(text: str) -> list[Section]:
    return [Section(text=one_line(text), heading="Abstract")]


def first_line(text: str) -> str:
    return text.lstrip().partition("\n")[0]
