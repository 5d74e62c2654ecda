"""PDF files with a text layer."""

import re
import threading
from contextlib import closing

from signsmith.errors import InputError
from signsmith.evidence.document import Document, Section
from signsmith.evidence.identifiers import DOI, file_id
from signsmith.evidence.readers.fields import BinaryReader, describe, first_line, one_line

MAX_PAGES = 2000
_PDFIUM = threading.Lock()  # the library is not thread-safe, even across documents


def read_pdf(content: bytes) -> Document:
    """One section a page."""
    pages, metadata = _extract(content)
    opening = next((page for page in pages if page.strip()), None)
    if opening is None:
        raise InputError("The PDF has no text layer. Run OCR on it first.")
    # Word processors put the file's and the user's names in these fields, so only what the page prints is kept.
    printed = one_line(opening).casefold()
    title, author = (one_line(metadata.get(field, "")) for field in ("Title", "Author"))
    return describe(
        file_id(content),
        title if title and title.casefold() in printed else first_line(opening),
        (Section(text=text, page=number) for number, text in enumerate(pages, 1)),
        authors=[author] if author.casefold() in printed else [],
        identifiers=re.findall(DOI, f"{metadata.get('Subject', '')} {opening}")[:1],
        types=re.findall(r"(?m)^RETRACTED(?: ARTICLE)?\b", opening),
    )


def _extract(content: bytes) -> tuple[list[str], dict[str, str]]:
    import pypdfium2

    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(content)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise InputError(f"The PDF has {len(pdf)} pages; the limit is {MAX_PAGES}. Split it.")
            pages = []
            for page in pdf:
                with closing(page):
                    text = page.get_textpage().get_text_range()
                # PDFium marks a hyphen that ends a line, and joins the two halves.
                pages.append(re.sub("[\x02\ufffe]", "", text).replace("\r\n", "\n"))
            return pages, pdf.get_metadata_dict()
    except (pypdfium2.PdfiumError, UnicodeDecodeError):
        raise InputError("It is not a readable PDF: it is damaged or needs a password. Save it again.") from None


READER = BinaryReader("PDF", (".pdf",), read_pdf)
