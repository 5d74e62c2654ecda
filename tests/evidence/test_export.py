import csv
import io

import bibtexparser
import rispy
from hypothesis import example, given
from hypothesis import strategies as st

from signsmith.evidence.bibliography import to_bibtex, to_csv, to_ris
from signsmith.evidence.readers.bibtex import read_bibtex
from signsmith.evidence.readers.ris import read_ris
from signsmith.evidence.verdict import SourceRecord, Verdict
from signsmith.programs.sign import Claim

PIECES = [
    "=1+1",
    "\t@SUM(A1)",
    "}",
    "{",
    "\\",
    "\\input{a}",
    "\nER  - \nTY  - JOUR",
    "\n@misc{b,",
    '"',
    "<script>",
    "é",
]


def evidence(text, **source):
    fields = {"title": text, "authors": (text,), "venue": text, "doi": f"10.5555/{text}"} | source
    verdict = Verdict(status="verified", checks={}, quote=text, source=SourceRecord(id="pmid:1", **fields))
    refused = Verdict(status="refused", reason="No.", checks={"resolves": "fail"})
    claim = Claim(name=text, definition=text, rationale="")
    return [(claim, verdict), (claim, verdict), (claim, refused)]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
@example("".join(PIECES))
def test_any_text_stays_text(text):
    rows = list(csv.DictReader(io.StringIO(to_csv(evidence(text)))))
    assert [row["status"] for row in rows] == ["verified", "verified", "refused"]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())
    bibtex = to_bibtex(evidence(text))
    library = bibtexparser.parse_string(bibtex)
    assert len(library.blocks) == len(library.entries) == 1
    assert "\\input" not in bibtex and "<script" not in bibtex and bibtex.count("{") == bibtex.count("}")
    (record,) = rispy.loads(to_ris(evidence(text)))
    assert record["title"] == " ".join(text.split())


def test_reference_formats_read_back():
    details = {"title": "5% of moles & more", "authors": ("Núñez, Ana", "Li, Bo"), "year": 2020, "pmid": "1"}
    details |= {"doi": "10.5555/a_b", "venue": "Skin", "kind": "peer_reviewed"}
    for write, read in ((to_bibtex, read_bibtex), (to_ris, read_ris)):
        (work,) = read(write(evidence("border", **details)), "file:0")
        assert work.model_dump(include=set(details)) == details
