"""The `[evidence]` table of a study."""

from pathlib import Path

from pydantic import Field

from signsmith.evidence.sources.settings import SourceSettings
from signsmith.storage import Record


class EvidenceSettings(Record):
    literature: Path | None = None  # a folder of the user's own papers
    ungrounded: bool = False  # no gate: signs need no source, and everything that the run produces says so
    verify_citations: bool = False  # of the user's own program, which is otherwise ungrounded
    sources: SourceSettings = Field(default_factory=SourceSettings)
