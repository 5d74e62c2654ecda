"""What the assistant hands back. Every string is plain text: a page must escape it."""

from typing import Literal

from signsmith.storage import Record

Fault = Literal["uncited", "instruction", "certainty", "number", "term", "negation", "unsupported"]


class IndexedPassage(Record):
    id: str  # stable while its file is unchanged
    path: str  # absolute; it is never sent
    title: str
    section: str
    page: int | None
    text: str
    link: str = ""  # the work's DOI or address, where it gives one

    @property
    def heading(self) -> str:
        """The title and the nearest section, which say what a passage is about when its text does not."""
        nearest = self.section.rpartition(" > ")[2]
        return (self.title if nearest in self.title else f"{self.title}: {nearest}")[:200]

    @property
    def with_heading(self) -> str:
        return f"{self.heading}. {self.text}"


class PassageCitation(Record):
    number: int  # from 1, into `CitedAnswer.sources`
    passage: str  # its id
    quotes: tuple[str, ...]  # the sentences of the passage's text that support the claim, verbatim


class CitedClaim(Record):
    text: str
    citations: tuple[PassageCitation, ...]
    quoted: bool = False  # the source's own words

    @property
    def line(self) -> str:
        marks = "".join(f"[{citation.number}]" for citation in self.citations)
        return f"“{self.text}” {marks}" if self.quoted else f"{self.text} {marks}"


class Notice(Record):
    """The product's own words, never a model's."""

    kind: Literal["urgent", "finding", "unsure", "unfamiliar", "ungrounded", "not_covered", "withheld", "model"]
    text: str


class CitedAnswer(Record):
    question: str
    answered: bool
    answer: str  # the notices and the claims, ready to print
    sources: tuple[IndexedPassage, ...] = ()  # best first; empty when the question is declined
    claims: tuple[CitedClaim, ...] = ()
    withheld: int = 0  # claims that failed their check
    notices: tuple[Notice, ...] = ()
    written_by: tuple[str, ...] = ()  # the models; empty for quoted passages
