"""What `run`, `stack` and `evolve` share: a model for each held-out fold, and one on all the images."""

import threading
from abc import abstractmethod
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold, FoldPlan
from signsmith.cohort.summary import CohortSummary
from signsmith.jobs.lifecycle import Job, Result
from signsmith.metrics.held_out import FoldPredictions, score, without_small_counts
from signsmith.metrics.subgroups import score_subgroups
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.aliases import write_aliases
from signsmith.runs.folder import FINAL, PRIVATE, is_finished, open_run
from signsmith.runs.recording import circumstances, sign_once, write_private_notes
from signsmith.runs.seal import Predicted, score_once, write_predictions
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.tasks import TaskRunner
from signsmith.search.freezing import SearchResult, freeze
from signsmith.search.parallel import ParallelSearches
from signsmith.storage import write_atomically
from signsmith.study.settings import Study


def development_rows(cohort: Cohort, plan: FoldPlan) -> dict[str, np.ndarray]:
    """By search."""
    return {fold.name: fold.development for fold in plan.folds} | {FINAL: np.arange(len(cohort))}


class HeldOutJob(Job[SearchResult, Result]):
    def __init__(
        self,
        study: Study,
        cohort: Cohort,
        plan: FoldPlan,
        out: Path | str,
        progress: Progress,
        stop: threading.Event | None,
    ) -> None:
        self.study, self.cohort, self.plan, self.progress, self.stop = study, cohort, plan, progress, stop
        self.out, self.rows = Path(out).absolute(), development_rows(cohort, plan)
        self.private = self.out / PRIVATE
        self.search_notes: list[str] = []  # for the report

    def open_ledger(
        self, resources: ExitStack, sandbox: Sandbox | TaskRunner, identity: dict[str, Any], summary: CohortSummary
    ) -> bool:
        """The end of every `open`. `identity` is what may not change when the run is resumed."""
        self.ledger = resources.enter_context(open_run(self.out, identity, circumstances(self.study, sandbox)))
        if is_finished(self.ledger):
            return False
        for line in (*summary.notes, *summary.warnings):
            self.progress(line)
        write_aliases(self.out, self.cohort.aliases)
        self.ledger.append("cohort", summary.model_dump(), key="cohort")
        write_atomically(self.private / "study.json", self.study.model_dump_json(indent=1, exclude={"network"}))
        write_private_notes(self.out, self.cohort.private_notes)
        return True

    def parallel(self, rows: dict[str, np.ndarray]) -> ParallelSearches:
        return ParallelSearches(self.study, self.ledger, self.cohort.digests, rows, self.stop)

    def freeze(self, found: SearchResult) -> None:
        freeze(self.ledger, self.cohort, found, self.progress)

    def test(self) -> None:
        self.ledger.append("sealed", {"notes": self.search_notes}, key="run")
        frozen = [fold for fold in self.plan.folds if self.ledger.find("frozen", fold.name)]
        if made := {
            fold: score_once(self.ledger, self.cohort, fold, partial(self.predict, fold.name)) for fold in frozen
        }:
            self.progress("Everything is frozen; the held-out data has been scored.")
            self.record_scores(made)

    def record_class_scores(self, made: dict[Fold, FoldPredictions]) -> None:
        cohort = self.cohort
        write_predictions(self.ledger, cohort, cohort.as_written(cohort.classes), cohort.labels, made)
        scores = without_small_counts(score(list(made.values()), cohort.positive), cohort, made)
        self.ledger.append("scores", scores.model_dump(), key="run")
        if cohort.subgroups:
            tested, calls = np.concatenate([[fold.test, each.calls] for fold, each in made.items()], axis=1)
            columns = [each.model_dump() for each in score_subgroups(cohort, tested, calls)]
            self.ledger.append("subgroups", {"columns": columns}, key="run")

    def report(self) -> Result:
        if not is_finished(self.ledger):
            totals = {kind: registry.total(kind, self.cohort.digests) for kind in ("opening", "feedback")}
            self.ledger.append("totals", totals, key="run")
            self.ledger.append("run_finished", {}, key="run", files=self.write_pages())
        sign_once(self.ledger)
        return self.conclude()

    @abstractmethod
    def predict(self, name: str, rows: np.ndarray) -> Predicted:
        """By the model that is frozen under `name`."""

    @abstractmethod
    def record_scores(self, made: dict[Fold, FoldPredictions]) -> None: ...

    @abstractmethod
    def write_pages(self) -> list[Path]:
        """Returns those that an auditor is given."""

    @abstractmethod
    def conclude(self) -> Result:
        """Delete what was kept only in order to resume, and read the answer from the ledger."""
