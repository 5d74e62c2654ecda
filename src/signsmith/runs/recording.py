"""What every kind of run writes to its ledger as it starts and as it ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import FILE_NAME as SIGNATURE
from signsmith.boundary.signature import anchor_path, sign_head
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.runs.folder import PRIVATE, run_id
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.tasks import TaskRunner
from signsmith.storage import sha256, write_atomically
from signsmith.study.settings import Study


def identity(study: Study, cohort: Cohort, folds: Sequence[Fold]) -> dict[str, Any]:
    """What a run is of, with no path. A run cannot be resumed with any of it changed."""
    return {
        **study.model_dump(include={"task", "recipe", "seed", "without", "feedback"}),
        "classes": cohort.classes,
        "positive class": cohort.positive,
        "cohort": cohort.fingerprint(),
        "split": split_identity(cohort, folds),
        "author": study.author_label,
        "program": study.program and study.program.is_file() and sha256(study.program.read_bytes()),
        "uses_language_model": study.uses_language_model,
        "ungrounded": study.ungrounded,
        "rounds": study.budget.rounds,
        "programs": study.budget.programs,
    }


def split_identity(cohort: Cohort, folds: Sequence[Fold]) -> list[list[str]]:
    return [[cohort.fingerprint(fold.development), cohort.fingerprint(fold.test)] for fold in folds]


def circumstances(study: Study, sandbox: Sandbox | TaskRunner) -> dict[str, Any]:
    return {
        "sandbox": sandbox.kind,
        "on_cluster": study.cluster.address is not None,
        "offline": study.network.offline,
        "through_proxy": study.network.proxy is not None,
        "budget": study.budget.model_dump(),
        "columns": study.cohort.model_dump(exclude={"path", "images"}),
    }


def write_private_notes(run: Path, notes: Sequence[str]) -> None:
    write_atomically(run / PRIVATE / "notes.txt", "".join(f"{note}\n" for note in notes))


def sign_once(ledger: Ledger) -> None:
    """Sign a finished run once. A ledger that was changed afterwards never earns a new signature."""
    signature, anchor = ledger.folder / SIGNATURE, anchor_path(run_id(ledger))
    if not signature.exists():
        if anchor.exists():
            write_atomically(signature, anchor.read_bytes())
        else:
            sign_head(ledger, run_id(ledger))
