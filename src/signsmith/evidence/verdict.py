"""What checking a citation found."""

from typing import Literal

from signsmith.storage import Record

Outcome = Literal["pass", "fail", "unchecked"]
CHECKS = ("resolves", "metadata", "quote", "retraction", "support")


class SourceRecord(Record):
    """A cited work, and where the run keeps its copy."""

    id: str
    title: str
    authors: tuple[str, ...] = ()
    year: int | None = None
    venue: str = ""
    doi: str = ""
    pmid: str = ""
    url: str = ""
    origin: str = "file"
    kind: str = "other"
    archive: str = ""  # relative to the run folder
    sha256: str = ""  # of the archived copy
    accessed: str = ""  # ISO 8601, UTC


class Verdict(Record):
    """Only `verified` passes the gate. `could_not_check` says nothing against the citation."""

    status: Literal["verified", "refused", "could_not_check"]
    reason: str = ""
    checks: dict[str, Outcome]
    quote: str = ""  # as it stands in the source; empty if it was not found there
    source: SourceRecord | None = None
    rules: str = ""  # a digest of the rules that checked its support, which change between releases
