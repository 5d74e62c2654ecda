"""JATS XML, as PubMed Central and publishers supply it."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from signsmith.errors import InputError
from signsmith.evidence.document import Document, Section
from signsmith.evidence.identifiers import file_id
from signsmith.evidence.readers.fields import BinaryReader, describe, one_line

_PARAGRAPHS = {"p", "tr", "def-item"}
_SET_APART = {"fig", "fig-group", "table-wrap", "list", "def-list", "boxed-text", "disp-quote"}
_NOT_PROSE = {"ref-list", "fn", "tex-math", "object-id"}
_SPACED = {"td", "th", "p", "term", "title", "break"}
_ID_PREFIXES = {"doi": "doi:", "pmid": "pmid:", "pmc": "pmcid:", "pmcid": "pmcid:"}


def read_jats(content: bytes) -> Document:
    """The article's metadata, abstract, body, captions and tables. Its references are left out."""
    try:
        root = ElementTree.fromstring(content)
        article = next(root.iter("article"), None)
        if article is None or (meta := article.find("front/article-meta")) is None:
            raise InputError("It is XML, but not a JATS article. Save the article as JATS, PDF or text.")
        return _document(file_id(content), article, meta)
    except (ParseError, DefusedXmlException, LookupError, RecursionError) as error:
        raise InputError(f"It is not readable XML ({type(error).__name__}). Download it again.") from None


def _document(identity: str, article: Element, meta: Element) -> Document:
    parts = [(part, "Abstract") for part in meta.findall("abstract")]
    parts += [(part, "") for part in article if part.tag in ("body", "floats-group")]
    types = [article.get("article-type", "")]
    types += [link.get("related-article-type", "") for link in meta.findall("related-article")]
    return describe(
        identity,
        _prose(meta.find("title-group/article-title")),
        (section for part, heading in parts for section in _sections(part, heading)),
        authors=_authors(meta),
        date=min((year.text or "" for year in meta.findall("pub-date/year")), default=""),
        venue=_prose(article.find("front/journal-meta//journal-title")),
        identifiers=(
            prefix + _prose(element)
            for element in meta.findall("article-id")
            if (prefix := _ID_PREFIXES.get(element.get("pub-id-type", "")))
        ),
        types=types,
        in_journal=True,
    )


def _authors(meta: Element) -> Iterator[str]:
    for group in meta.findall("contrib-group"):
        for one in group.findall("contrib"):
            if one.get("contrib-type", group.get("content-type", "author")).startswith("author"):
                yield " ".join(_prose(one.find(f".//{part}")) for part in ("given-names", "surname", "collab"))


def _sections(element: Element, heading: str) -> Iterator[Section]:
    """One section a paragraph. A figure, table or list inside a paragraph follows it."""
    if element.tag in _NOT_PROSE:
        return
    if element.tag in _PARAGRAPHS:
        yield Section(text=_prose(element), heading=heading)
        children = [child for child in element if child.tag in _SET_APART]
    else:
        title = _prose(element.find("title"))
        heading = " > ".join(dict.fromkeys(filter(None, (heading, title))))
        children = list(element)
    for child in children:
        yield from _sections(child, heading)


def _prose(element: Element | None) -> str:
    return "" if element is None else one_line("".join(_pieces(element)))


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag not in _NOT_PROSE and not (child.tag in _SET_APART and element.tag in _PARAGRAPHS):
            yield from _pieces(child)
        yield (" " if child.tag in _SPACED else "") + (child.tail or "")


READER = BinaryReader("JATS", (".xml", ".nxml", ".jats"), read_jats)
