"""Writes a refinement's own ledger. Each night's messages and programs are in that night's ledger.

An entry counts once it is signed, and nothing acts on it before, so a kill at any moment leaves a state to go on from.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from signsmith.boundary import signature
from signsmith.boundary.ledger import Ledger
from signsmith.errors import InputError
from signsmith.models.interface import FrozenModel
from signsmith.models.loading import load_model
from signsmith.runs.folder import PRIVATE, locked, model_path, require_free, require_run, run_id
from signsmith.runs.refinement import JOB, Contender, History, Reason, Role, is_refinement, night_folder
from signsmith.storage import sha256, write_atomically


class Journal(History):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger.folder, ledger.entries)
        self._ledger, self._models = ledger, dict[str, FrozenModel]()

    @property
    def id(self) -> str:
        return run_id(self._ledger)

    def record(self, kind: str, data: dict[str, Any], key: str = "") -> None:
        """With a `key`, only the first time."""
        if not self._ledger.find(kind, key):
            self._ledger.append(kind, data, key=key)
            signature.sign_head(self._ledger, self.id)

    def add(self, model: FrozenModel, night: int, role: Role, made_from: str) -> Contender:
        path = self.folder / "models" / f"night-{night}-{role}-{model.fingerprint[:8]}.signsmith"
        name, signs = path.relative_to(self.folder).as_posix(), model.sign_model
        if name not in self.contenders:
            model.save(path)
            contender = Contender(
                night=night,
                role=role,
                path=name,
                sha256=sha256(path.read_bytes()),
                fingerprint=model.fingerprint,
                signs=len(signs.signs) if signs else 0,
                made_from=made_from,
                validation=getattr(model.manifest, "validation_balanced_accuracy", None),
            )
            self.record("model", contender.model_dump())
        return self.contenders[name]

    def load(self, contender: Contender) -> FrozenModel:
        if contender.path not in self._models:
            self._models[contender.path] = load_model(self._verified(contender))
        return self._models[contender.path]

    def promote(self, contender: Contender | None, reason: Reason, **details: Any) -> None:
        self.record("champion", {"model": contender.path if contender else "", "reason": reason, **details})
        self.deploy()

    def suspend(self, night: int) -> None:
        """Take the champion out of service until there is another."""
        if champion := self.deployed:
            self.record("suspended", {"night": night, "model": champion.path})
            self.deploy()

    def deploy(self) -> None:
        """Make `model.signsmith` the champion in one step, or remove it if none may serve."""
        deployed = model_path(self.folder)
        if (champion := self.deployed) is None:
            deployed.unlink(missing_ok=True)
        elif not deployed.exists() or sha256(deployed.read_bytes()) != champion.sha256:
            write_atomically(deployed, self._verified(champion).read_bytes())

    def tidy(self) -> None:
        """Delete the models that lost, and what ended nights kept in order to resume."""
        kept = self.kept
        for path in self.folder.glob("models/*.signsmith"):
            if path.relative_to(self.folder).as_posix() not in kept:
                path.unlink()
        for ended in self.all("night_ended"):
            shutil.rmtree(night_folder(self.folder, ended["night"]) / PRIVATE, ignore_errors=True)

    def _verified(self, contender: Contender) -> Path:
        path = self.folder / contender.path
        if not path.is_file() or sha256(path.read_bytes()) != contender.sha256:
            raise InputError(f"{path} is missing, or is not the model that the ledger recorded. Restore it.")
        return path


@contextmanager
def open_journal(folder: Path, identity: dict[str, Any] | None = None) -> Iterator[Journal]:
    """Lock a refinement and finish what a kill left half done. With an `identity`, a new one may be started."""
    require_free(folder) if identity else require_run(folder)
    with locked(folder):
        ledger = Ledger(folder)
        if ledger.entries and not is_refinement(ledger.entries):
            raise InputError(f"{folder} holds a run, not a refinement. Give refine another --out, and --champion.")
        journal = Journal(_signed_part(ledger))
        if identity:
            journal.record("run_started", {"run": uuid.uuid4().hex, "identity": {"job": JOB, **identity}}, "run")
        journal.deploy()
        yield journal


def _signed_part(ledger: Ledger) -> Ledger:
    """Signing on top of a ledger that was changed would hide the change."""
    if not ledger.entries:
        return ledger
    anchor = signature.anchor_path(run_id(ledger))
    head = signature.read_signed_head(anchor) if anchor.exists() else None
    signed, entries = head.entries if head else 0, ledger.entries
    if head is None and len(entries) > 1:
        raise InputError(
            f"{ledger.folder} was refined with another SIGNSMITH_HOME, which holds its key and its counts of openings "
            "and feedback. Set SIGNSMITH_HOME to that folder."
        )
    if head and not (head.is_head_of(entries) and len(entries) <= signed + 1):
        raise InputError(f"The ledger in {ledger.folder} is not the one that was last signed. Run signsmith audit.")
    if len(entries) > signed:
        write_atomically(ledger.path, b"".join(ledger.path.read_bytes().splitlines(keepends=True)[:signed]))
        ledger = Ledger(ledger.folder)
    if head:
        write_atomically(ledger.folder / signature.FILE_NAME, anchor.read_bytes())
    return ledger
