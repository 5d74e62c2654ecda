"""`audit --export`: the evidence as files for other tools."""

from pathlib import Path

from signsmith.destinations import Destination
from signsmith.evidence.bibliography import to_bibtex, to_csv, to_ris
from signsmith.evidence.verdict import Verdict
from signsmith.models.loading import load_signs
from signsmith.runs.folder import model_path

UNGROUNDED = Verdict(status="could_not_check", reason="Ungrounded run: the sign has no source.", checks={})
# By suffix, the writer, and what it writes. A bibliography to which anything was added does not match.
FORMATS = {
    "csv": (to_csv, rb'"sign","definition","status","reason","quote","source",.*"check_\w+"\n'),
    "bib": (to_bibtex, rb"(@\w+\{signsmith_[0-9a-f]{10},\n(  \w+ = \{.*\},\n)*\}\n\n?)+\Z"),
    "ris": (to_ris, rb"(TY  - \w+\nID  - \w+:.*\n((?!ER|N1)\w\w  - .*\n)*(N1  - \w+: \xe2\x80\x9c.*\n)+ER  - \n\n)+\Z"),
}


def export_destinations(folder: Path) -> dict[str, Destination]:
    """By suffix. Raises InputError if any would replace another's file."""
    return {suffix: Destination(folder / f"evidence.{suffix}", own) for suffix, (_, own) in FORMATS.items()}


def export_evidence(run: Path | str, destinations: dict[str, Destination]) -> list[Path]:
    """The delivered model's evidence as CSV, BibTeX and RIS."""
    evidence = [
        (each.sign.claim, each.verdict or UNGROUNDED) for each in load_signs(model_path(Path(run))).manifest.signs
    ]
    for suffix, destination in destinations.items():
        destination.write(FORMATS[suffix][0](evidence))
    return [each.path for each in destinations.values()]
