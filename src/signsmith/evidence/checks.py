"""The checks that need only a document's own text, so that an audit repeats exactly what the run did."""

import re
from itertools import islice
from typing import NamedTuple

from signsmith.evidence import quotes
from signsmith.evidence.document import RETRACTED_TITLE, Document, Section
from signsmith.evidence.readers.fields import UNTITLED
from signsmith.evidence.sentences import Span
from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.subject import Context
from signsmith.evidence.verdict import Outcome, SourceRecord
from signsmith.evidence.words import words
from signsmith.programs.sign import Citation, Claim

CONTEXT_CHARACTERS = 400
MAX_OCCURRENCES = 20
RETRACTED = "The work is retracted or withdrawn; cite another."


class QuoteCheck(NamedTuple):
    outcomes: dict[str, Outcome]
    reason: str = ""  # empty if nothing is wrong
    quote: str = ""  # as it stands in the source


def is_same_work(source: SourceRecord, document: Document) -> bool:
    """By an identifier where the source has one; otherwise by its title, less any notice of retraction."""
    if identifiers := [name for name in ("doi", "pmid", "url") if getattr(source, name)]:
        return any(getattr(source, name) == getattr(document, name) for name in identifiers)
    return _squeezed(source.title) == _squeezed(RETRACTED_TITLE.sub("", document.title))


def examine(claim: Claim, citation: Citation, document: Document, checker: SupportChecker) -> QuoteCheck:
    """Metadata, quote, support, and whether the document itself says that it is retracted."""
    outcomes, reason, quote = _quoted(claim, citation.quote, document, checker)
    disagreement = _disagreement(citation, document)
    outcomes["metadata"] = "fail" if disagreement else "pass"
    if document.is_retracted:
        return QuoteCheck(outcomes | {"retraction": "fail"}, RETRACTED, quote)
    return QuoteCheck(outcomes, disagreement or reason, quote)


def context_of(document: Document, section: Section, span: Span) -> Context:
    start, end = span
    before = section.text[max(0, start - CONTEXT_CHARACTERS) : start]
    after = section.text[end : end + CONTEXT_CHARACTERS]
    # A lead-in such as "Signs of melanoma:" belongs to the list that follows it.
    before = re.split(r"(?<!:)\n\n(?![-*•] )", before)[-1]
    return Context(before, after.partition("\n\n")[0], section.heading, document.title)


def _quoted(claim: Claim, quote: str, document: Document, checker: SupportChecker) -> QuoteCheck:
    if objection := quotes.length_objection(quote):
        return QuoteCheck({"quote": "fail"}, objection)
    if not (text := document.text).strip():
        return QuoteCheck({}, "The work's text is not available; cite one whose text is.")
    best = QuoteCheck({"quote": "fail"}, "The quote is not in the source; copy its words exactly, with no ellipsis.")
    for span in islice(quotes.occurrences(quote, text), MAX_OCCURRENCES):
        found = text[slice(*span)]
        if quotes.drops_negation(text, span):
            if best.outcomes["quote"] == "fail":
                best = QuoteCheck({"quote": "fail"}, "The quote leaves out a negation; quote the whole sentence.")
        elif objection := checker.objection(claim, found, _context(document, span)):
            best = QuoteCheck({"quote": "pass", "support": "fail"}, objection, " ".join(found.split()))
        else:
            return QuoteCheck({"quote": "pass", "support": "pass"}, "", " ".join(found.split()))
    return best


def _context(document: Document, span: Span) -> Context:
    """`span` counts in the whole text, and belongs to the section in which it starts."""
    start, end = span
    for section in document.sections:
        if start < len(section.text):
            break
        start, end = start - len(section.text) - 2, end - len(section.text) - 2
    return context_of(document, section, (start, end))


def _disagreement(citation: Citation, document: Document) -> str:
    """Only what both sides state is compared. A reason never repeats the source's words: they are not trusted."""
    if citation.title.strip() and document.title != UNTITLED and not _same_title(citation.title, document.title):
        return "The title is not this source's; copy it exactly or leave it out."
    # Online and print dates often fall in neighbouring years.
    if citation.year and document.year and abs(citation.year - document.year) > 1:
        return f"The source is from {document.year}, not {citation.year}."
    known = set(words(" ".join(document.authors)))
    # A PDF names at most its first author, so there the printed page is the list.
    if known and document.sections and document.sections[0].page:
        known |= set(words(document.sections[0].text))
    if known and not all(_is_among(author, known) for author in citation.authors):
        return "The authors are not this source's; copy them exactly or leave them out."
    return ""


def _same_title(cited: str, actual: str) -> bool:
    """A title may lose its subtitle."""
    main_title = re.split(r"[:?.]\s|\s[-–—|(\[]", actual)[0]
    spellings = (actual, main_title, re.sub(r"\s*[(\[][^()\[\]]*[)\]]\W*$", "", actual))
    return _squeezed(cited) in map(_squeezed, spellings)


def _squeezed(title: str) -> str:
    return "".join(words(re.sub(r"</?\w+>|[™®]", "", title)))


def _is_among(author: str, known: set[str]) -> bool:
    """By surname: it comes before a comma, or last but for initials."""
    name = re.sub(r"\bet\.? al\b\.?|\band others\b", "", author).partition(",")[0]
    parts = [part for part in re.findall(r"[^\W\d_]{2,}", name) if not (part.isupper() and len(part) <= 3)]
    return not parts or set(words(parts[-1])) <= known
