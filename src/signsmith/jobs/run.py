"""`run`: search for signs in every fold and on all the data, freeze everything, test once, report."""

import threading
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.cohort.words import first_few, words_of
from signsmith.errors import InputError
from signsmith.jobs.held_out import HeldOutJob
from signsmith.metrics.held_out import FoldPredictions
from signsmith.models.loading import frozen_toolkit
from signsmith.models.signs import SignModel
from signsmith.progress import Progress, silent
from signsmith.reports.gallery import write_gallery
from signsmith.reports.pages import write_report
from signsmith.reports.results import RunResult
from signsmith.reports.run_log import RunLog
from signsmith.runs.folder import require_free
from signsmith.runs.recording import identity, write_private_notes
from signsmith.search.freezing import SearchResult, load_frozen
from signsmith.search.literature import require_evidence
from signsmith.search.measured_cohort import CACHE_NAME, MeasuredCohort
from signsmith.search.sandboxes import open_sandbox
from signsmith.search.signs import SignSearches
from signsmith.study.settings import Study


def run(study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None) -> RunResult:
    """Search for signs, freeze the models, test them once, and write the report.

    Parameters
    ----------
    study : Study
        From `load_study`.
    out : path
        The run's folder: new, empty, or that of a run to resume.
    progress : callable, optional
        Given each line of progress.
    stop : threading.Event, optional
        Setting it ends the job with `RunFailure`, resumably.

    Returns
    -------
    RunResult
        The held-out `balanced_accuracy`, the `signs`, and the paths of the `model` and the `report`.

    Examples
    --------
    >>> study = signsmith.load_study("moles/study.toml", {"budget.rounds": 1})
    >>> signsmith.run(study, "runs/example").status
    'finished'
    """
    require_evidence(study)
    require_free(Path(out))
    cohort = load_cohort(study.cohort, progress)
    if study.cohort.label_column is None and not Path(out, LEDGER).exists():
        _require_the_tasks_labels(study.task, cohort)
    return RunJob(study, cohort, plan_folds(cohort, study.seed), out, progress, stop).run()


class RunJob(HeldOutJob[RunResult]):
    def open(self, resources: ExitStack) -> bool:
        study, cohort, plan = self.study, self.cohort, self.plan
        sandbox = resources.enter_context(open_sandbox(study, frozen_toolkit(self.out)))
        if is_due := self.open_ledger(resources, sandbox, identity(study, cohort, plan.folds), summarise(cohort, plan)):
            self.progress(f"{len(cohort):,} images, {len(plan.folds)} held-out folds, the {sandbox.kind} sandbox")
            self._measured = MeasuredCohort(cohort, sandbox, self.private / CACHE_NAME)
        return is_due

    def search(self) -> Generator[SearchResult, None, None]:
        searches = SignSearches(self.parallel(self.rows), self._measured, self.progress)
        if library := searches.library:
            write_private_notes(self.out, self.cohort.private_notes + library.private_notes)
        for warning in searches.warnings:
            self.progress(warning)
        yield from searches.models()
        self.search_notes = searches.warnings + (library.notes if library else [])

    def predict(self, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._measured.predict(load_frozen(self.ledger, name, SignModel), rows)

    def record_scores(self, made: dict[Fold, FoldPredictions]) -> None:
        self.record_class_scores(made)

    def write_pages(self) -> list[Path]:
        if (log := RunLog(self.out)).model:
            write_gallery(self.out, self._measured, log.model)
        return write_report(log)

    def conclude(self) -> RunResult:
        return RunLog(self.out).result()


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
