"""`stack`: fit a stack in every fold and on all the data, freeze everything, test once, report."""

import shutil
import threading
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.errors import InputError, NoEvidence
from signsmith.jobs.held_out import HeldOutJob
from signsmith.metrics.comparison import compare
from signsmith.metrics.held_out import FoldPredictions
from signsmith.models.loading import frozen_toolkit
from signsmith.models.signs import SignModel
from signsmith.models.stack import STACK, StackModel
from signsmith.progress import Progress, silent
from signsmith.reports.stack import StackLog, StackResult
from signsmith.runs import registry
from signsmith.runs.folder import require_free
from signsmith.runs.recording import identity
from signsmith.search.backbone import load_basis
from signsmith.search.freezing import SearchResult, load_frozen
from signsmith.search.measured_cohort import CACHE_NAME, MeasuredCohort
from signsmith.search.sandboxes import open_sandbox
from signsmith.search.signs import SignSearches
from signsmith.search.stacks import TRAININGS, StackSearches, signs_search
from signsmith.storage import write_atomically
from signsmith.study.settings import Study


def stack(
    study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None
) -> StackResult:
    """Stack a ViT, a ResNet and signs; freeze, test once and report. It needs the `torch` extra.

    Parameters
    ----------
    study, out, progress, stop
        As for `run`.

    Returns
    -------
    StackResult
        The held-out `balanced_accuracy`, its `comparisons` with each input, and the paths `model` and `report`.

    Examples
    --------
    >>> signsmith.stack(signsmith.load_study("moles/study.toml"), "runs/stack").inputs  # doctest: +SKIP
    ('vit', 'resnet', 'signs')
    """
    return StackJob(study, out, progress, stop).run()


class StackJob(HeldOutJob[StackResult]):
    def __init__(self, study: Study, out: Path | str, progress: Progress, stop: threading.Event | None) -> None:
        if study.recipe == "paper" and not study.uses_catalogue:
            raise InputError(
                "The paper's StackNet has no signs, so it takes no author or program. Remove that setting."
            )
        require_free(Path(out))
        self._basis, cohort = load_basis(study), load_cohort(study.cohort, progress)
        super().__init__(study, cohort, plan_folds(cohort, study.seed), out, progress, stop)

    def open(self, resources: ExitStack) -> bool:
        study, cohort, plan = self.study, self.cohort, self.plan
        sandbox = resources.enter_context(open_sandbox(study, frozen_toolkit(self.out)))
        own = {
            "job": "stack",
            "networks": self._basis.backbone.digest,
            "stack": study.stack.model_dump(exclude={"base"}),
        }
        if is_due := self.open_ledger(
            resources, sandbox, identity(study, cohort, plan.folds) | own, summarise(cohort, plan)
        ):
            self._note_overlap()
            measured = MeasuredCohort(cohort, sandbox, self.private / CACHE_NAME)
            self._stacks = StackSearches(study, measured, measured.cache, self.private, self.progress, self.stop)
        return is_due

    def search(self) -> Generator[SearchResult, None, None]:
        if due := {name: rows for name, rows in self.rows.items() if not self.ledger.find("frozen", name)}:
            yield from self._search_signs()
            with_signs = (name for name in due if self.ledger.find("frozen", signs_search(name)))
            signs = {name: load_frozen(self.ledger, signs_search(name), SignModel) for name in with_signs}
            if self.ledger.find("signs_left_out", "stack"):
                signs = {}
            yield from self._stacks.models(self._basis, due, signs, [fold.name for fold in self.plan.folds])

    def predict(self, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a first axis for the meta-classifiers: one opening scores a stack and all that was frozen beside it."""
        model = replace(load_frozen(self.ledger, name, StackModel), backbone=self._basis.backbone)
        every = model.infer_with_rivals(self._stacks.inputs(rows)).values()
        return np.stack([each.probabilities for each in every]), np.stack([each.calls for each in every])

    def record_scores(self, made: dict[Fold, FoldPredictions]) -> None:
        rivals: dict[str, dict[Fold, FoldPredictions]] = {}
        for fold, every in made.items():
            names = load_frozen(self.ledger, fold.name, StackModel).manifest.meta_classifiers
            for name, probabilities, calls in zip(names, every.probabilities, every.calls, strict=True):
                rivals.setdefault(name, {})[fold] = replace(every, probabilities=probabilities, calls=calls)
        self.record_class_scores(rivals[STACK])
        complete = {name: list(each.values()) for name, each in rivals.items() if len(each) == len(made)}
        comparisons = {name: each.model_dump() for name, each in compare(complete, STACK).items()}
        self.ledger.append("comparisons", comparisons, key="run")

    def write_pages(self) -> list[Path]:
        return [StackLog(self.out).write_report()]

    def conclude(self) -> StackResult:
        shutil.rmtree(self.private / TRAININGS, ignore_errors=True)
        return StackLog(self.out).outcome()

    def _search_signs(self) -> Generator[SearchResult, None, None]:
        """None where no evidence can be had: a stack can do without signs, and never ships unsourced ones."""
        if not self.study.stack.has_signs(self.study.recipe) or self.ledger.find("signs_left_out", "stack"):
            return
        try:
            rows = {signs_search(name): each for name, each in self.rows.items()}
            searches = SignSearches(self.parallel(rows), self._stacks.measured, self.progress)
            yield from searches.models()
        except NoEvidence as reason:
            return self._note("signs_left_out", f"The stack has no signs. {reason}")
        if library := searches.library:
            self.ledger.append("literature", {"notes": library.notes}, key="stack")
            write_atomically(self.private / "literature-notes.txt", "\n".join(library.private_notes))

    def _note_overlap(self) -> None:
        """The seal cannot hold for images that the starting network has already learnt from."""
        if self._basis.evolved and (seen := registry.overlap("development", self._basis.evolved, self.cohort.digests)):
            self._note(
                "base_overlaps",
                f"The model given with --from was fitted on {seen:,} of these {len(self.cohort):,} images. "
                "They are not new to it, so the held-out scores may be optimistic.",
            )

    def _note(self, kind: str, note: str) -> None:
        self.ledger.append(kind, {"note": note}, key="stack")
        self.progress(note)
