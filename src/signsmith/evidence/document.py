"""A work of literature, however it was found."""

import re
from typing import Literal

from signsmith.storage import Record

Kind = Literal["guideline", "peer_reviewed", "preprint", "other"]
Retraction = Literal["retracted", "not_retracted", "unchecked"]
RETRACTED_TITLE = re.compile(
    r"^\W*(?:retracted(?: article| chapter)?|retraction(?: note| notice)?|withdrawn)\s*(?:[:\])–—]|- |$)"
    r"|[\[(]retracted(?: article\b[^\])]*)?[\])]\W*$|^\W*(?:notice of retraction|retraction (?:note |notice )?to)\b"
    r"|^(?-i:RETRACTED|WITHDRAWN)\b",
    re.IGNORECASE,
)


class Section(Record):
    text: str
    heading: str = ""
    page: int | None = None


class Document(Record):
    id: str  # `doi:…`, `pmid:…`, `pmcid:…`, `url:…`, or `file:` and the start of the file's SHA-256
    origin: str  # `file`, or the name of the service that supplied it
    title: str
    authors: tuple[str, ...] = ()
    year: int | None = None
    venue: str = ""
    doi: str = ""
    pmid: str = ""
    pmcid: str = ""
    url: str = ""
    kind: Kind = "other"
    retraction: Retraction = "unchecked"
    sections: tuple[Section, ...] = ()  # empty where only metadata is known

    @property
    def text(self) -> str:
        return "\n\n".join(section.text for section in self.sections)

    @property
    def is_retracted(self) -> bool:
        """By its own record or title."""
        return self.retraction == "retracted" or bool(RETRACTED_TITLE.search(self.title))


class CouldNotCheck(Exception):
    """A service gave no usable answer. That never means that a work does not exist."""
