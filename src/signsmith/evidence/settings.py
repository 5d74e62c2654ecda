"""The `[evidence]` table of a study: its own literature, and which services it asks."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from signsmith.discovery import modules_defining
from signsmith.storage import Record


def searchable() -> list[str]:
    return [*modules_defining(f"{__package__}.sources", "SOURCE"), "web"]


def services() -> list[str]:
    return [*searchable(), "doi"]


class SourceSettings(Record):
    """`use` names what is searched. Crossref and doi.org are also asked about DOIs and retractions."""

    use: tuple[str, ...] = ("europepmc",)
    email: str | None = None  # a contact for PubMed, Crossref and OpenAlex
    ncbi_key_variable: str = "NCBI_API_KEY"
    openalex_key_variable: str = "OPENALEX_API_KEY"
    web_backend: Literal["duckduckgo", "yahoo"] = "duckduckgo"
    endpoints: dict[str, str] = {}  # service name -> a mirror's base URL

    @field_validator("use")
    @classmethod
    def _are_searchable(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in searchable():
                raise ValueError(f"{name!r} cannot be searched; choose from {', '.join(searchable())}")
        return names

    @field_validator("ncbi_key_variable", "openalex_key_variable")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.fullmatch(r"[0-9a-f]{32,}", name):
            raise ValueError("give the name of an environment variable that holds the key, not the key itself")
        return name

    @field_validator("endpoints")
    @classmethod
    def _are_base_urls(cls, endpoints: dict[str, str]) -> dict[str, str]:
        for name, url in endpoints.items():
            if name not in services():
                raise ValueError(f"{name!r} is not a service; choose from {', '.join(services())}")
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"{name} needs a URL that starts with https:// or http://")
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError(f"{name} is written to the ledger, so it cannot hold a password, a query or a #")
        return endpoints


class EvidenceSettings(Record):
    literature: Path | None = None  # a folder of the user's own papers
    ungrounded: bool = False  # no gate: signs need no source, and everything that the run produces says so
    verify_citations: bool = False  # of the user's own program, which is otherwise ungrounded
    sources: SourceSettings = Field(default_factory=SourceSettings)
