"""What every kind of run writes to its ledger as it starts and as it ends."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import FILE_NAME as SIGNATURE
from signsmith.boundary.signature import anchor_path, sign_head
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.cohort.summary import CohortSummary
from signsmith.progress import Progress
from signsmith.runs import registry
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
        "split": [[cohort.fingerprint(fold.development), cohort.fingerprint(fold.test)] for fold in folds],
        "author": study.author_label,
        "program": study.program and study.program.is_file() and sha256(study.program.read_bytes()),
        "uses_language_model": study.uses_language_model,
        "ungrounded": study.ungrounded,
        "rounds": study.budget.rounds,
        "programs": study.budget.programs,
    }


def circumstances(study: Study, sandbox: Sandbox | TaskRunner) -> dict[str, Any]:
    return {
        "sandbox": sandbox.kind,
        "on_cluster": study.cluster.address is not None,
        "offline": study.network.offline,
        "through_proxy": study.network.proxy is not None,
        "budget": study.budget.model_dump(),
        "columns": study.cohort.model_dump(exclude={"path", "images"}),
    }


def describe_cohort(study: Study, cohort: Cohort, summary: CohortSummary, ledger: Ledger, progress: Progress) -> None:
    for line in (*summary.notes, *summary.warnings):
        progress(line)
    ledger.append("cohort", summary.model_dump(), key="cohort")
    write_atomically(ledger.folder / PRIVATE / "study.json", study.model_dump_json(indent=1, exclude={"network"}))
    write_private_notes(ledger, cohort.private_notes)


def write_private_notes(ledger: Ledger, notes: Sequence[str]) -> None:
    write_atomically(ledger.folder / PRIVATE / "notes.txt", "".join(f"{note}\n" for note in notes))


def conclude(ledger: Ledger, cohort: Cohort, report: Callable[[Path], list[Path]]) -> None:
    """Record the counts over all runs, and then the pages that `report` writes in the run's folder."""
    ledger.append("totals", {kind: registry.total(kind, cohort.digests) for kind in ("opening", "feedback")}, key="run")
    ledger.append("run_finished", {}, key="run", files=report(ledger.folder))


def finish(ledger: Ledger) -> None:
    """Sign a finished run once. A ledger that was changed afterwards never earns a new signature."""
    signature, anchor = ledger.folder / SIGNATURE, anchor_path(run_id(ledger))
    if not signature.exists():
        if anchor.exists():
            write_atomically(signature, anchor.read_bytes())
        else:
            sign_head(ledger, run_id(ledger))
