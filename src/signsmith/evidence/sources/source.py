"""What an index of literature must say of itself, and do."""

from abc import ABC, abstractmethod
from typing import ClassVar

from signsmith.boundary.fetch import Fetcher
from signsmith.evidence.document import Document
from signsmith.evidence.settings import SourceSettings
from signsmith.evidence.sources.service import Service


class Source(ABC):
    """It asks through `self.service`, which raises `CouldNotCheck` when the server fails."""

    name: ClassVar[str]  # its module's
    public_url: ClassVar[str]
    covers: tuple[str, ...]  # the schemes of identifier that it can look up: doi, pmid, pmcid, url
    lists_every: tuple[str, ...] = ()  # those for which its not knowing a work means that there is none
    interval = 1.0  # seconds between requests
    precedence = 10  # where several know a work, the text of the lowest is kept
    hosts_full_text = True  # or only points at publishers' sites, many of which always turn programs away

    def __init_subclass__(cls) -> None:
        cls.name = cls.__module__.rpartition(".")[2]

    def __init__(self, settings: SourceSettings, fetcher: Fetcher, **credentials: str | None) -> None:
        """`credentials` are query parameters that go to this server alone, and are never recorded."""
        self.service = Service(self.name, fetcher, settings, self.public_url, self.interval, credentials)

    @abstractmethod
    def search(self, query: str, limit: int) -> list[Document]:
        """The best matches, possibly none."""

    @abstractmethod
    def lookup(self, identifier: str) -> Document | None:
        """The work with an id spelled as in `Document.id`; None if this service does not know it."""

    def full_text(self, document: Document) -> Document | None:
        """The open text of one of its own records."""
        return None
