"""One spelling for each identifier, so that a work is the same work however it was cited."""

import re
from urllib.parse import unquote, urlsplit

from signsmith.evidence.document import Document
from signsmith.storage import sha256

MAX_LENGTH = 2000
DOI = r"10\.\d{4,9}(?:\.\d+)*/\S+"
_SITE = r"(?:https?://)?(?:www\.)?"
_END = r"/?(?:[?#]\S*)?"
_DOI_LINK = re.compile(rf"(?:doi:?\s*)?{_SITE}(?:dx\.)?doi\.org/([^?#\s]+)(?:[?#]\S*)?", re.IGNORECASE)
_DOI = re.compile(rf"(?:(?:urn:|info:)?doi\s*[:/]?\s*)?({DOI})", re.IGNORECASE)
_PMID = re.compile(
    rf"(?:(?:pmid|pubmed(?: id)?|med)\s*[:-]?\s*|{_SITE}(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed"
    rf"|europepmc\.org/(?:article|abstract)/med)/)?0*([1-9][0-9]{{0,8}}){_END}",
    re.IGNORECASE,
)
_PMCID = re.compile(
    rf"(?:pmcid\s*:?\s*(?:pmc)?|(?:pmc\s*:\s*)?pmc\s*|pmc\s*:\s*|{_SITE}(?:pmc\.ncbi\.nlm\.nih\.gov/articles"
    rf"|ncbi\.nlm\.nih\.gov/pmc/articles|europepmc\.org/(?:articles|article/pmc))/(?:pmc)?)([0-9]{{1,9}})(?:\.\d+)?{_END}",
    re.IGNORECASE,
)
_FILE = re.compile(r"file:[0-9a-f]{16}(?:-[0-9]+)?", re.IGNORECASE)


def normalise_identifier(text: str) -> str | None:
    """`doi:10.1/x` in lower case, `pmid:1`, `pmcid:PMC1`, `url:https://…` or `file:…`; None for anything else."""
    if len(text) > MAX_LENGTH:
        return None
    text = text.strip().lstrip("<[(\"'“").rstrip(".,;\"'”")
    for opening, closing in ("()", "[]", "<>"):  # brackets inside a DOI come in pairs
        if text.endswith(closing) and text.count(closing) > text.count(opening):
            text = text[:-1]
    text = re.sub(r"^url:\s*", "", text, flags=re.IGNORECASE)
    if _FILE.fullmatch(text):
        return text.lower()
    if link := _DOI_LINK.fullmatch(text):
        text = unquote(link[1])
    if match := _DOI.fullmatch(text):
        return f"doi:{match[1].lower()}"
    if match := _PMCID.fullmatch(text):
        return f"pmcid:PMC{match[1]}"
    if match := _PMID.fullmatch(text):
        return f"pmid:{match[1]}"
    return _web_address(f"https://{text}" if text.lower().startswith("www.") else text)


def _web_address(text: str) -> str | None:
    try:
        parts = urlsplit(text)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or re.search(r"\s", text):
        return None
    return "url:" + parts._replace(netloc=parts.netloc.lower(), fragment="").geturl()


def value_of(scheme: str, *spellings: str) -> str:
    """The bare DOI, PMID, PMCID or URL in the first of `spellings` that is one; empty if none is."""
    for spelling in spellings:
        found, _, value = (normalise_identifier(spelling) or "").partition(":")
        if found == scheme:
            return value
    return ""


def file_id(content: bytes) -> str:
    """A local file is known by its hash alone, so that its name stays on this machine."""
    return f"file:{sha256(content)[:16]}"


def aliases(document: Document) -> list[str]:
    """Every id under which a document may be cited."""
    spellings = (document.doi, document.pmid, document.pmcid, document.url)
    return list(dict.fromkeys([document.id, *filter(None, map(normalise_identifier, spellings))]))


def is_indexed(document: Document) -> bool:
    """Whether the services can be asked about it."""
    return bool(document.doi or document.pmid or document.pmcid)
