"""The main job: search in every fold and on all the data, freeze everything, test once, report."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import FILE_NAME as SIGNATURE
from signsmith.boundary.signature import anchor_path, sign_head
from signsmith.classifiers.held_out import Part, score
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import known_files
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, FoldPlan, plan_folds
from signsmith.cohort.summary import CohortSummary, summarise
from signsmith.cores import working_in_threads
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.runs.cluster import open_sandbox
from signsmith.runs.folder import FINAL, PRIVATE, open_run, run_id
from signsmith.runs.judging import judged_by_signs
from signsmith.runs.models.loading import frozen_toolkit
from signsmith.runs.models.signs import Model
from signsmith.runs.report.account import Account, RunResult
from signsmith.runs.report.gallery import write_gallery
from signsmith.runs.report.pages import write_report
from signsmith.runs.seal import score_once, write_predictions
from signsmith.runs.search.lab import Lab
from signsmith.runs.search.searching import Searches
from signsmith.runs.study import Study
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.tasks import TaskRunner
from signsmith.storage import sha256, write_atomically


def run(study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None) -> RunResult:
    """Run `study` in the folder `out`, or resume it there. Setting `stop` ends it with RunFailure, resumably."""
    out, cohort = Path(out).absolute(), load_cohort(study.cohort, progress, known_files())
    plan = plan_folds(cohort, study.seed)
    with (
        open_sandbox(study, frozen_toolkit(out)) as sandbox,
        open_run(out, identity(study, cohort, plan.folds), circumstances(study, sandbox)) as ledger,
    ):
        if not ledger.find("run_finished", "run"):
            describe_cohort(study, cohort, summarise(cohort, plan), ledger, progress)
            progress(f"{len(cohort):,} images, {len(plan.folds)} held-out folds, the {sandbox.kind} sandbox")
            _search_test_report(
                study, Lab(cohort, sandbox, out / PRIVATE / "measurements.sqlite"), plan, ledger, progress, stop
            )
        finish(ledger)
        return Account(out).result()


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


def development_rows(cohort: Cohort, plan: FoldPlan) -> dict[str, np.ndarray]:
    return {fold.name: fold.development for fold in plan.folds} | {FINAL: np.arange(len(cohort))}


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


def held_out_parts(ledger: Ledger, lab: Lab, plan: FoldPlan, models: Mapping[str, Model]) -> dict[Fold, Part]:
    frozen = (fold for fold in plan.folds if fold.name in models)
    return {
        fold: score_once(ledger, lab.cohort, fold, partial(judged_by_signs, models[fold.name], lab)) for fold in frozen
    }


def _search_test_report(
    study: Study, lab: Lab, plan: FoldPlan, ledger: Ledger, progress: Progress, stop: threading.Event | None
) -> None:
    cohort = lab.cohort
    searches = Searches(study, lab, ledger, development_rows(cohort, plan), progress, stop)
    if searches.library:
        write_private_notes(ledger, cohort.private_notes + searches.library.private_notes)
    models = searches.develop()
    ledger.append("sealed", {"notes": searches.library.notes if searches.library else []}, key="run")
    parts = held_out_parts(ledger, lab, plan, models)
    with working_in_threads(), ThreadPoolExecutor(1) as meanwhile:
        gallery = meanwhile.submit(write_gallery, ledger.folder, lab, models[FINAL]) if FINAL in models else None
        if parts:
            progress("Everything is frozen; the held-out data has been scored.")
            write_predictions(ledger, cohort, parts)
            ledger.append("scores", score(list(parts.values()), cohort.positive).model_dump(), key="run")
        if gallery:
            gallery.result()
    conclude(ledger, cohort, lambda folder: write_report(Account(folder)))
