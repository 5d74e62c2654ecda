"""What an audit has found so far, and the checks that every ledger and every model gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from signsmith.boundary.ledger import Entry, feedback_bits
from signsmith.errors import InputError
from signsmith.evidence.archive import read_archived
from signsmith.evidence.checks import RETRACTED, examine
from signsmith.evidence.document import CouldNotCheck, Document
from signsmith.evidence.identifiers import is_indexed
from signsmith.evidence.sources.live import LiveSources
from signsmith.evidence.support.checker import SupportChecker
from signsmith.evidence.support.lexicon import rules_digest
from signsmith.evidence.verdict import Verdict
from signsmith.models.loading import load_model
from signsmith.programs.sign import Citation, Claim
from signsmith.storage import Record, sha256

SWAPPED = {"program": "program-swapped", "source_archived": "source-swapped", "frozen": "model-swapped"}


class Fault(Record):
    name: str
    detail: str


def listed(entries: list[Entry], kind: str) -> list[dict[str, Any]]:
    return [{"line": each.index + 1, "time": each.time, **each.data} for each in entries if each.kind == kind]


def digest_of_file(folder: Path, name: str) -> str | None:
    """None for one that is missing, or outside the folder."""
    path = (folder / name).resolve()
    return sha256(path.read_bytes()) if path.is_relative_to(folder.resolve()) and path.is_file() else None


class Audit(Record, frozen=False):
    status: Literal["passed", "failed", "incomplete"] = "failed"
    faults: list[Fault] = []
    task: str = ""
    author: str = ""
    ungrounded: bool = False
    entries: int = 0
    files: int = 0
    quotes: int = 0
    public_key: str = ""
    feedback_bits: int = 0
    test_openings: list[dict[str, Any]] = []
    outbound: list[dict[str, Any]] = []
    reviews: list[dict[str, Any]] = []


class Examination(Audit, arbitrary_types_allowed=True):
    """An audit that is under way."""

    live: LiveSources | None = Field(exclude=True)

    def fault(self, name: str, detail: str, night: int | None = None) -> None:
        if (fault := Fault(name=name, detail=f"night {night}: {detail}" if night else detail)) not in self.faults:
            self.faults.append(fault)

    def check_ledger(self, folder: Path, entries: list[Entry], night: int | None = None) -> bool:
        """Count and list its entries. Returns whether its files are as recorded, and so worth reading."""
        recorded: dict[str, tuple[str, str]] = {}
        for entry in entries:
            for name in entry.data.get("removed", ()) if entry.kind == "reported" else ():  # outdated tables
                recorded.pop(name, None)
            recorded |= {name: (entry.kind, digest) for name, digest in entry.files.items()}
        is_intact = True
        for name, (kind, digest) in recorded.items():
            if (found := digest_of_file(folder, name)) is None:
                self.fault("file-missing", name, night)
            elif found != digest:
                self.fault(SWAPPED.get(kind, "file-changed"), f"{name} is not the file that the ledger recorded", night)
            is_intact &= found == digest
        sent = [entry for entry in entries if entry.kind == "outbound"]
        steps = {entry.data.get("step") for entry in sent}
        for entry in (entry for entry in entries if entry.kind == "reply" and entry.key not in steps):
            self.fault(
                "message-unrecorded", f"line {entry.index + 1} answers a request that is not in the ledger", night
            )
        self.entries += len(entries)
        self.files += len(recorded)
        self.feedback_bits += feedback_bits(sent)
        self.outbound += [({"night": night} if night else {}) | each for each in listed(entries, "outbound")]
        self.test_openings += listed(entries, "test_opened")
        self.reviews += listed(entries, "review")
        return is_intact

    def check_model(
        self, path: Path, archive_of: Callable[[str], Path], ungrounded: bool, is_current: bool = True
    ) -> list[Verdict]:
        """Returns its signs' verdicts. The services are asked only about a model that `is_current`.

        `archive_of` gives the folder that holds a source, by its hash. `ungrounded` is what the model's ledger admits.
        """
        try:
            if (signs := load_model(path).sign_model) is None:
                return []
        except InputError as error:
            self.fault("model-damaged", str(error))
            return []
        manifest = signs.manifest
        if manifest.ungrounded and not ungrounded:
            self.fault("evidence-failed", "a model is ungrounded, but the run is not marked so")
        checker, live = SupportChecker(manifest.task, manifest.classes), self.live if is_current else None
        for each in manifest.signs:
            if verdict := each.verdict:
                folder = archive_of(verdict.source.sha256 if verdict.source else "")
                self.check_quote(folder, each.sign.name, each.sign.claim, verdict, checker, live)
        return [each.verdict for each in manifest.signs if each.verdict]

    def check_quote(
        self,
        folder: Path,
        subject: str,
        claim: Claim,
        verdict: Verdict,
        checker: SupportChecker,
        live: LiveSources | None,
    ) -> None:
        self.quotes += 1
        try:
            if problem := recheck(folder, claim, verdict, checker, live):
                self.fault("evidence-failed", f"{subject}: {problem}")
        except CouldNotCheck as error:
            self.fault("could-not-check", str(error))


def recheck(run: Path, claim: Claim, verdict: Verdict, checker: SupportChecker, live: LiveSources | None) -> str | None:
    """None if a verified citation holds up against the archived text; otherwise what is wrong.

    With `live`, the work must also still resolve and not be retracted; `CouldNotCheck` means that a service failed.
    """
    if verdict.status != "verified" or verdict.source is None:
        return "The citation was not verified."
    try:
        document = read_archived(run, verdict.source)
    except InputError as error:
        return str(error)
    citation = Citation(source=document.id, quote=verdict.quote)
    outcomes, reason, _ = examine(claim, citation, document, checker)
    # The rules of support change, and one release's must not condemn a run that honestly passed another's.
    failed = {check for check, outcome in outcomes.items() if outcome == "fail"}
    if reason and (failed != {"support"} or verdict.rules == rules_digest()):
        return reason
    return _today(document, live) if live else None


def _today(document: Document, live: LiveSources) -> str | None:
    if document.origin != "file":
        current = live.resolve(document.id, any_page=True)
        if current is None:
            return "The source no longer resolves."
        if current.is_retracted:
            return RETRACTED
    if not is_indexed(document):
        return None
    status = live.retraction(document)
    if status == "unchecked":
        raise CouldNotCheck("no service could say whether the work is retracted")
    return RETRACTED if status == "retracted" else None
