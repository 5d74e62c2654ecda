"""What an audit has found so far, and the checks that every ledger and every model gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from signsmith.boundary.ledger import Entry, feedback_bits
from signsmith.errors import InputError
from signsmith.evidence.document import CouldNotCheck
from signsmith.evidence.recheck import recheck
from signsmith.evidence.sources.live import LiveSources
from signsmith.evidence.verdict import Verdict
from signsmith.models.loading import load_model
from signsmith.programs.sign import Claim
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
        about = {"task": manifest.task, "classes": manifest.classes, "live": self.live if is_current else None}
        for each in manifest.signs:
            if verdict := each.verdict:
                folder = archive_of(verdict.source.sha256 if verdict.source else "")
                self.check_quote(folder, each.sign.name, each.sign.claim, verdict, **about)
        return [each.verdict for each in manifest.signs if each.verdict]

    def check_quote(self, folder: Path, subject: str, claim: Claim, verdict: Verdict, **about: Any) -> None:
        """`about` is passed to `recheck`."""
        self.quotes += 1
        try:
            if problem := recheck(folder, claim, verdict, **about):
                self.fault("evidence-failed", f"{subject}: {problem}")
        except CouldNotCheck as error:
            self.fault("could-not-check", str(error))
