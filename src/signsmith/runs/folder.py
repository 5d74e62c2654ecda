"""A run's folder: who may write to it, and whether a command starts it, resumes it or finds it finished."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from signsmith.boundary import ledger as ledger_format
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import anchor_path, require_signing
from signsmith.errors import InputError, RunFailure
from signsmith.failed_writes import WriteFailure, require_writable, writing
from signsmith.runs import registry
from signsmith.storage import DRAFTS

PRIVATE = "private"
LOCK, DEMO = "lock", "demo"  # all that private/ may hold before there is a ledger
FINAL = "final"  # the search on all the data, whose model is the one to use
ANOTHER_OUT = "give --out another folder"


def model_path(run: Path, search: str = FINAL) -> Path:
    return run / "model.signsmith" if search == FINAL else run / "models" / f"{search}.signsmith"


def checkpoints_path(run: Path, search: str) -> Path:
    return run / PRIVATE / "checkpoints" / f"{search}.sqlite"


def run_id(ledger: Ledger) -> str:
    return str(ledger.entries[0].data["run"])


def is_finished(ledger: Ledger) -> bool:
    return ledger.find("run_finished", "run") is not None


def holds_ledger(folder: Path) -> bool:
    """By how its ledger starts, since other programs have files of that name."""
    try:
        with (folder / ledger_format.FILE_NAME).open("rb") as file:
            return b',"kind":"run_started",' in file.readline(1 << 20)
    except OSError:
        return False


def require_run(run: Path) -> Path:
    """The ledger of an existing run."""
    if not (path := run / ledger_format.FILE_NAME).is_file():
        raise InputError(f"{run} is not a run: it has no {ledger_format.FILE_NAME}.")
    return path


def require_free(run: Path) -> None:
    """A run goes into its own folder, or an empty one that can be written, never among other files."""
    ledger, private = run / ledger_format.FILE_NAME, run / PRIVATE
    # Listed first, since a job that starts here meanwhile makes its lock and its ledger before any other file.
    others = {*run.glob("[!.]*"), *private.glob("[!.]*")} - {private, private / LOCK, private / DEMO}
    if holds_ledger(run) or (ledger.exists() and (private / LOCK).exists()):  # or a kill tore its first line
        return
    try:
        require_writable(run, ANOTHER_OUT)
    except WriteFailure as failure:
        raise InputError(str(failure)) from None
    if others:
        raise InputError(f"{run} holds other files. Give --out a new or empty folder.")
    require_home()


def require_home() -> None:
    """That SIGNSMITH_HOME takes what a job will write there."""
    registry.require_counting()
    require_signing()


@contextmanager
def locked(run: Path) -> Iterator[None]:
    lock = FileLock(run / PRIVATE / LOCK, timeout=0)
    with writing(run / PRIVATE, "copy the run to another folder"):
        (run / PRIVATE).mkdir(parents=True, exist_ok=True)
        (run / PRIVATE).chmod(0o700)
        try:
            lock.acquire()
        except Timeout:
            raise RunFailure(f"Another signsmith is working in {run}. Wait for it, or choose another --out.") from None
    try:
        for draft in run.rglob(DRAFTS):  # left by a kill
            draft.unlink()
        yield
    finally:
        lock.release()


@contextmanager
def open_run(run: Path, identity: dict[str, Any], circumstances: dict[str, Any]) -> Iterator[Ledger]:
    """Lock `run` and start or resume its ledger. `identity` is what may not change within a run."""
    require_free(run)
    with locked(run):
        ledger = Ledger(run)
        if ledger.entries:
            before, now = ledger.entries[0].data["identity"], ledger_format.as_recorded(identity)
            if changed := sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name)):
                if any(entry.kind in ("outbound", "program", "frozen") for entry in ledger.entries):
                    raise InputError(f"{run} holds a run with a different {', '.join(changed)}. Choose another --out.")
                ledger.path.unlink()  # it failed before it did anything, so the corrected command starts it anew
                for checkpoints in (run / PRIVATE).glob("checkpoints/*"):
                    checkpoints.unlink()
                ledger = Ledger(run)
        _require_unshortened(ledger)
        circumstances = {"signsmith": metadata.version("signsmith"), **circumstances}
        if not ledger.entries:
            ledger.append("run_started", {"run": uuid.uuid4().hex, "identity": identity, **circumstances}, key="run")
        elif not is_finished(ledger):
            require_home()
            ledger.append("run_resumed", circumstances)
        yield ledger


def _require_unshortened(ledger: Ledger) -> None:
    """Resuming a finished run whose ledger was cut back would reopen its test data and sign the result."""
    if ledger.entries and not is_finished(ledger) and anchor_path(run_id(ledger)).exists():
        raise InputError(
            f"The run in {ledger.folder} was finished, but its ledger has lost lines. Choose another --out."
        )
