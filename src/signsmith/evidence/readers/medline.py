"""MEDLINE records, which PubMed exports as .nbib or .txt."""

import re
from collections import defaultdict

from signsmith.evidence.document import Document
from signsmith.evidence.readers.fields import TextReader, abstract, describe

_FIELD = re.compile(r"^([A-Z]{2,4}) {0,2}- ?(.*(?:\n +\S.*)*)", re.MULTILINE)


def read_medline(text: str, identity: str) -> list[Document]:
    return [_document(record, identity) for record in re.split(r"(?m)^(?=PMID- )", text)[1:]]


def _document(record: str, identity: str) -> Document:
    fields = defaultdict(list)
    for tag, value in _FIELD.findall(record):
        fields[tag].append(value.strip())
    dois = [value.removesuffix("[doi]") for value in fields["AID"] + fields["LID"] if value.endswith("[doi]")]
    return describe(
        identity,
        " ".join(fields["TI"] or fields["BTI"]),
        abstract(" ".join(fields["AB"])),
        authors=fields["FAU"] or fields["AU"] or fields["CN"],
        date=" ".join(fields["DP"]),
        venue=" ".join(fields["JT"] or fields["TA"]),
        identifiers=fields["PMID"] + fields["PMC"] + dois,
        types=fields["PT"] + ["retracted"] * len(fields["RIN"]),  # RIN: "retraction in"
        in_journal=bool(fields["JT"] or fields["TA"]),
    )


READER = TextReader("MEDLINE", (".nbib", ".medline"), read_medline, opening=r"\A\s*PMID- ")
