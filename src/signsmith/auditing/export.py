"""`audit --export`: the evidence as files for other tools."""

from pathlib import Path

from signsmith.evidence.bibliography import to_bibtex, to_csv, to_ris
from signsmith.evidence.verdict import Verdict
from signsmith.models.loading import load_signs
from signsmith.runs.folder import model_path
from signsmith.storage import write_atomically

UNGROUNDED = Verdict(status="could_not_check", reason="Ungrounded run: the sign has no source.", checks={})


def export_evidence(run: Path | str, folder: Path) -> list[Path]:
    """The delivered model's evidence as CSV, BibTeX and RIS."""
    signs = load_signs(model_path(Path(run))).manifest.signs
    evidence = [(each.sign.claim, each.verdict or UNGROUNDED) for each in signs]
    writers = {folder / "evidence.csv": to_csv, folder / "evidence.bib": to_bibtex, folder / "evidence.ris": to_ris}
    for path, write in writers.items():
        write_atomically(path, write(evidence))
    return list(writers)
