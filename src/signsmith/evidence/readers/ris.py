"""RIS, as reference managers and publishers export it."""

from typing import Any

import rispy

from signsmith.errors import InputError
from signsmith.evidence.document import Document
from signsmith.evidence.readers.fields import TextReader, abstract, describe


def read_ris(text: str, identity: str) -> list[Document]:
    try:
        records = rispy.loads(text)
    except (rispy.parser.ParseError, KeyError, ValueError):
        raise InputError("It is not valid RIS. Export it again.") from None
    if len(records) != (begun := f"\n{text}".count("\nTY  -")):
        raise InputError(f"Only {len(records)} of its {begun} RIS records end with ER. Export it again.")
    return [_document(record, identity) for record in records]


def _document(record: dict[str, Any], identity: str) -> Document:
    def first(*keys: str) -> str:
        return next((str(record[key]) for key in keys if record.get(key)), "")

    from_pubmed = any(name in first("name_of_database").lower() for name in ("pubmed", "medline"))
    return describe(
        identity,
        first("title", "primary_title"),
        abstract(first("abstract", "notes_abstract")),
        authors=record.get("authors") or record.get("first_authors", []),
        date=first("year", "publication_year", "date"),
        venue=first("journal_name", "secondary_title", "alternate_title3", "alternate_title2", "publisher"),
        identifiers=[first("doi"), *record.get("urls", []), first("accession_number") if from_pubmed else ""],
        types=[first("type_of_work")],
        in_journal=first("type_of_reference") in ("JOUR", "EJOUR"),
    )


READER = TextReader("RIS", (".ris",), read_ris, opening=r"(?m)^TY  - ")
