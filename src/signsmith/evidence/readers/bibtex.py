"""BibTeX and BibLaTeX."""

import re

import bibtexparser
from bibtexparser.model import Entry
from pylatexenc.latex2text import LatexNodes2Text

from signsmith.errors import InputError
from signsmith.evidence.document import Document
from signsmith.evidence.readers.fields import TextReader, abstract, describe


def read_bibtex(text: str, identity: str) -> list[Document]:
    library = bibtexparser.parse_string(text)
    entries = list(library.entries)
    for block in library.failed_blocks:  # a repeated key or field harms nothing here
        if not isinstance(block.ignore_error_block, Entry):
            raise InputError(f"The BibTeX entry on line {(block.start_line or 0) + 1} is malformed. Check its braces.")
        entries.append(block.ignore_error_block)
    return [_document(entry, identity) for entry in entries]


def _document(entry: Entry, identity: str) -> Document:
    fields = {field.key.lower(): str(field.value) for field in entry.fields}

    def first(*keys: str) -> str:
        return next((fields[key] for key in keys if fields.get(key)), "")

    return describe(
        identity,
        _plain(first("title")),
        abstract(_plain(first("abstract"))),
        authors=map(_plain, re.split(r"\s+and\s+", first("author"))),
        date=first("year", "date"),
        venue=_plain(first("journal", "journaltitle", "booktitle", "publisher")),
        identifiers=[re.sub(r"[\\{}]", "", first(key)) for key in ("doi", "pmid", "pmcid", "url")],
        types=[first("type"), first("pubstate")],
        in_journal=entry.entry_type.lower() == "article",
    )


def _plain(latex: str) -> str:
    if not re.search(r"[\\{}~]|--", latex):
        return latex
    # Exports leave these bare in abstracts, where LaTeX would read a comment or a table column.
    return LatexNodes2Text().latex_to_text(re.sub(r"(?<!\\)([%&])", r"\\\1", latex))


READER = TextReader("BibTeX", (".bib", ".bibtex"), read_bibtex, opening=r"(?m)^\s*@\w+\{")
