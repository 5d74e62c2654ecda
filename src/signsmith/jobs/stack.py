"""The job of `stack`: fit in every fold and on all the data, freeze everything, test once, report."""

import shutil
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from signsmith.boundary.ledger import Ledger
from signsmith.classifiers.stacknet.encoding import Encodings
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import known_files
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import Fold, FoldPlan, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.errors import InputError
from signsmith.jobs.run import development_rows
from signsmith.metrics.comparison import compare
from signsmith.metrics.held_out import FoldPredictions, score
from signsmith.models.loading import frozen_toolkit
from signsmith.models.stack import STACK, StackModel
from signsmith.progress import Progress, silent
from signsmith.reports.stack import StackLog, StackResult
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE, open_run
from signsmith.runs.recording import circumstances, conclude, describe_cohort, finish, identity
from signsmith.runs.seal import score_once, write_predictions
from signsmith.sandbox.cluster import open_sandbox, open_trainers
from signsmith.search.backbone import Basis, load_basis
from signsmith.search.inputs import judged_by_stack
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.stacks import TRAININGS, develop_stacks
from signsmith.study.settings import Study


def stack(
    study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None
) -> StackResult:
    """Run `study` in the folder `out`, or resume it there. Setting `stop` ends it with RunFailure, resumably."""
    if study.recipe == "paper" and not study.uses_catalogue:
        raise InputError("The paper's StackNet has no signs, so it takes no author or program. Remove that setting.")
    out, basis, cohort = Path(out).absolute(), load_basis(study), load_cohort(study.cohort, progress, known_files())
    plan, private = plan_folds(cohort, study.seed), out / PRIVATE
    own = {"job": "stack", "networks": basis.backbone.digest, "stack": study.stack.model_dump(exclude={"base"})}
    with (
        open_sandbox(study, frozen_toolkit(out)) as sandbox,
        open_run(out, identity(study, cohort, plan.folds) | own, circumstances(study, sandbox)) as ledger,
    ):
        if not ledger.find("run_finished", "run"):
            describe_cohort(study, cohort, summarise(cohort, plan), ledger, progress)
            _note_overlap(ledger, cohort, basis, progress)
            measured, rows = (
                MeasuredCohort(cohort, sandbox, private / "measurements.sqlite"),
                development_rows(cohort, plan),
            )
            folds = [fold.name for fold in plan.folds]
            stacks = develop_stacks(study, measured, ledger, rows, progress, stop, basis=basis, folds=folds)
            ledger.append("sealed", {"notes": []}, key="run")
            with open_trainers(study) as trainers:  # which start only if the cache has been lost
                _test(
                    ledger, measured, Encodings(basis.backbone, cohort.pixels, trainers, measured.cache), plan, stacks
                )
            progress("Everything is frozen; the held-out data has been scored.")
            conclude(ledger, cohort, lambda folder: [StackLog(folder).write_report()])
        finish(ledger)
        shutil.rmtree(private / TRAININGS, ignore_errors=True)
        return StackLog(out).outcome()


def _note_overlap(ledger: Ledger, cohort: Cohort, basis: Basis, progress: Progress) -> None:
    """The seal cannot hold for images that the starting network has already learnt from."""
    if basis.evolved and (seen := registry.overlap("development", basis.evolved, cohort.digests)):
        note = (
            f"The model given with --from was fitted on {seen:,} of these {len(cohort):,} images. "
            "They are not new to it, so the held-out scores may be optimistic."
        )
        ledger.append("base_overlaps", {"note": note}, key="stack")
        progress(note)


def _test(
    ledger: Ledger, measured: MeasuredCohort, encodings: Encodings, plan: FoldPlan, stacks: Mapping[str, StackModel]
) -> None:
    """One opening of a fold scores its stack and all that was frozen beside it."""
    parts: dict[str, dict[Fold, FoldPredictions]] = {}
    for fold in plan.folds:
        model = stacks[fold.name]
        every = score_once(ledger, measured.cohort, fold, partial(judged_by_stack, model, measured, encodings))
        for name, probabilities, calls in zip(model.manifest.judges, every.probabilities, every.calls, strict=True):
            parts.setdefault(name, {})[fold] = replace(every, probabilities=probabilities, calls=calls)
    whole = list(parts[STACK].values())
    write_predictions(ledger, measured.cohort, parts[STACK])
    ledger.append("scores", score(whole, measured.cohort.positive).model_dump(), key="run")
    complete = {name: list(each.values()) for name, each in parts.items() if len(each) == len(whole)}
    comparisons = {name: each.model_dump() for name, each in compare(complete, STACK).items()}
    ledger.append("comparisons", comparisons, key="run")
