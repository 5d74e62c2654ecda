"""Plain text."""

from signsmith.evidence.document import Document, Section
from signsmith.evidence.readers.fields import TextReader, describe, first_line


def read_text(text: str, identity: str) -> list[Document]:
    """The first line serves as the title."""
    return [describe(identity, first_line(text), [Section(text=text.strip())])]


READER = TextReader("text", (".txt", ".text"), read_text)
