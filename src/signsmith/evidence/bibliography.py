"""A run's evidence for spreadsheets and reference managers. Whatever a title or quote holds stays text."""

import re
from collections.abc import Sequence

from signsmith import spreadsheet
from signsmith.evidence.verdict import CHECKS, SourceRecord, Verdict
from signsmith.programs.sign import Claim
from signsmith.storage import sha256

Evidence = Sequence[tuple[Claim, Verdict]]

_SOURCE_COLUMNS = [name for name in SourceRecord.model_fields if name != "id"]
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_"}
    # BibTeX counts even escaped braces, so they are spelled out.
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}"}
    | {"@": "{@}"}
)


def to_csv(evidence: Evidence) -> str:
    """A row for each sign, verified or not."""
    rows = [["sign", "definition", "status", "reason", "quote", "source", *_SOURCE_COLUMNS]]
    rows[0] += [f"check_{name}" for name in CHECKS]
    for claim, verdict in evidence:
        source = verdict.source.model_dump() | {"authors": "; ".join(verdict.source.authors)} if verdict.source else {}
        values = [claim.name, claim.definition, verdict.status, verdict.reason, verdict.quote]
        values += [str(source.get(name) or "") for name in ("id", *_SOURCE_COLUMNS)]
        rows.append([_line(value) for value in values] + [verdict.checks.get(name, "unchecked") for name in CHECKS])
    return spreadsheet.to_csv(rows)


def to_bibtex(evidence: Evidence) -> str:
    """An entry for each work that a verified sign rests on, annotated with its signs and quotes."""
    entries = []
    for source, notes in _works(evidence):
        in_journal = _in_journal(source)
        authors = (_latex(author) for author in source.authors)
        fields = {
            "title": f"{{{_latex(source.title)}}}",
            "author": " and ".join(f"{{{one}}}" if " and " in one or one.count(",") > 1 else one for one in authors),
            "year": str(source.year or ""),
            "journal" if in_journal else "howpublished": _latex(source.venue),
            "doi": _address(source.doi),
            "pmid": _latex(source.pmid),
            "url": _address(source.url),
            "urldate": _latex(source.accessed[:10]),
            "annote": _latex(" ".join(notes)),
        }
        body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        entries.append(f"@{'article' if in_journal else 'misc'}{{signsmith_{sha256(source.id)[:10]},\n{body}}}\n")
    return "\n".join(entries)


def to_ris(evidence: Evidence) -> str:
    """A record for each work that a verified sign rests on, with a note for each of its signs."""
    lines = []
    for source, notes in _works(evidence):
        fields = [
            ("TY", "JOUR" if _in_journal(source) else "GEN"),
            ("ID", source.id),
            ("TI", source.title),
            *(("AU", author) for author in source.authors),
            ("PY", str(source.year or "")),
            ("T2", source.venue),
            ("DO", source.doi),
            ("AN", source.pmid),
            ("DB", "PubMed" if source.pmid else ""),
            ("UR", source.url),
            ("Y2", source.accessed[:10].replace("-", "/")),
            *(("N1", note) for note in notes),
        ]
        lines += [f"{tag}  - {_line(value)}\n" for tag, value in fields if _line(value)] + ["ER  - \n\n"]
    return "".join(lines)


def _works(evidence: Evidence) -> list[tuple[SourceRecord, list[str]]]:
    works: dict[str, tuple[SourceRecord, list[str]]] = {}
    for claim, verdict in evidence:
        if verdict.status == "verified" and verdict.source:
            _, notes = works.setdefault(verdict.source.id, (verdict.source, []))
            if (note := f"{claim.name}: “{verdict.quote}”") not in notes:
                notes.append(note)
    return list(works.values())


def _in_journal(source: SourceRecord) -> bool:
    return bool(source.venue) and source.kind in ("peer_reviewed", "guideline")


def _line(text: str) -> str:
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _latex(text: str) -> str:
    return _line(text).translate(_LATEX)


def _address(text: str) -> str:
    """These fields are read verbatim, so what could end one is percent-encoded instead of escaped."""
    return re.sub(r"[{}\\^ <>]", lambda match: f"%{ord(match[0]):02X}", _line(text))
