"""The main job: search in every fold and on all the data, freeze everything, test once, report."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.boundary.ledger import Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import known_files
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, FoldPlan, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.cohort.words import first_few, words_of
from signsmith.cores import meanwhile, working_in_threads
from signsmith.errors import InputError
from signsmith.metrics.held_out import FoldPredictions, score
from signsmith.models.loading import frozen_toolkit
from signsmith.models.signs import SignModel
from signsmith.progress import Progress, silent
from signsmith.reports.gallery import write_gallery
from signsmith.reports.pages import write_report
from signsmith.reports.run_log import RunLog, RunResult
from signsmith.runs.folder import FINAL, PRIVATE, open_run
from signsmith.runs.recording import circumstances, conclude, describe_cohort, finish, identity, write_private_notes
from signsmith.runs.seal import score_once, write_predictions
from signsmith.sandbox.cluster import open_sandbox
from signsmith.search.inputs import judged_by_signs
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.signs import Searches, read_ahead, require_evidence
from signsmith.study.settings import Study


def run(study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None) -> RunResult:
    """Run `study` in the folder `out`, or resume it there. Setting `stop` ends it with RunFailure, resumably."""
    require_evidence(study)
    with meanwhile(partial(read_ahead, study)):
        out, cohort = Path(out).absolute(), load_cohort(study.cohort, progress, known_files())
    if study.cohort.label_column is None and not (out / LEDGER).exists():
        _require_the_tasks_labels(study.task, cohort)
    plan = plan_folds(cohort, study.seed)
    with (
        open_sandbox(study, frozen_toolkit(out)) as sandbox,
        open_run(out, identity(study, cohort, plan.folds), circumstances(study, sandbox)) as ledger,
    ):
        if not ledger.find("run_finished", "run"):
            describe_cohort(study, cohort, summarise(cohort, plan), ledger, progress)
            progress(f"{len(cohort):,} images, {len(plan.folds)} held-out folds, the {sandbox.kind} sandbox")
            _search_test_report(
                study,
                MeasuredCohort(cohort, sandbox, out / PRIVATE / "measurements.sqlite"),
                plan,
                ledger,
                progress,
                stop,
            )
        finish(ledger)
        return RunLog(out).result()


def development_rows(cohort: Cohort, plan: FoldPlan) -> dict[str, np.ndarray]:
    return {fold.name: fold.development for fold in plan.folds} | {FINAL: np.arange(len(cohort))}


def held_out_parts(
    ledger: Ledger, measured: MeasuredCohort, plan: FoldPlan, models: Mapping[str, SignModel]
) -> dict[Fold, FoldPredictions]:
    frozen = (fold for fold in plan.folds if fold.name in models)
    return {
        fold: score_once(ledger, measured.cohort, fold, partial(judged_by_signs, models[fold.name], measured))
        for fold in frozen
    }


def _require_the_tasks_labels(task: str, cohort: Cohort) -> None:
    """The usual label column may not be the one that is meant, and a run on it would spend an opening."""
    asked = set(words_of(task))
    if not any(asked & set(words_of(name)) for name in cohort.classes):
        for column in cohort.yes_no_columns:
            if asked & set(words_of(column)[-1:]):
                raise InputError(
                    f"The task names the column {column!r} and none of the classes ({first_few(cohort.classes)}). "
                    "Say which column holds the labels with --label-column."
                )


def _search_test_report(
    study: Study,
    measured: MeasuredCohort,
    plan: FoldPlan,
    ledger: Ledger,
    progress: Progress,
    stop: threading.Event | None,
) -> None:
    cohort = measured.cohort
    searches = Searches(study, measured, ledger, development_rows(cohort, plan), progress, stop)
    if searches.library:
        write_private_notes(ledger, cohort.private_notes + searches.library.private_notes)
    for warning in searches.warnings:
        progress(warning)
    models = searches.develop()
    notes = searches.warnings + (searches.library.notes if searches.library else [])
    ledger.append("sealed", {"notes": notes}, key="run")
    parts = held_out_parts(ledger, measured, plan, models)
    with working_in_threads(), meanwhile(partial(write_gallery, ledger.folder, measured, models.get(FINAL))):
        if parts:
            progress("Everything is frozen; the held-out data has been scored.")
            write_predictions(ledger, cohort, parts)
            ledger.append("scores", score(list(parts.values()), cohort.positive).model_dump(), key="run")
    conclude(ledger, cohort, lambda folder: write_report(RunLog(folder)))
