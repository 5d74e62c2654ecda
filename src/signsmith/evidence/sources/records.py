"""What the services share in reading a record and in wording a query."""

import re
from collections.abc import Iterable
from typing import Any

from signsmith.evidence.document import Document, Section
from signsmith.evidence.identifiers import aliases
from signsmith.evidence.readers.fields import describe

MAX_QUERY_WORDS = 32
_OPERATORS = {"and", "or", "not", "near", "to"}


def plain_words(query: str) -> str:
    """Words alone: no operator, field tag, wildcard or quotation mark of any service survives."""
    words = re.findall(r"[^\W_]{1,60}(?:-[^\W_]{1,60})?", query.lower())
    return " ".join([word for word in words if word not in _OPERATORS][:MAX_QUERY_WORDS])


def work(origin: str, title: str, sections: Iterable[Section], *, screened: bool = False, **fields: Any) -> Document:
    """A service's record, known by its best identifier. `fields` are those of `describe`.

    `screened` says that this record would show a retraction if there were one.
    """
    document = describe("", title, sections, **fields)
    retraction = "retracted" if document.is_retracted else "not_retracted" if screened else "unchecked"
    identity = next(filter(None, aliases(document)), "")
    return document.model_copy(update={"id": identity, "origin": origin, "retraction": retraction})


def matching(identifier: str, documents: Iterable[Document]) -> Document | None:
    """Services match loosely, so a hit counts only if it bears the identifier."""
    return next((document for document in documents if identifier in aliases(document)), None)
