"""The job of `evolve`: search in every fold and on all the data, freeze everything, test once, report."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.ledger import Ledger
from signsmith.classifiers.evolution.fitness import decide
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.concepts import Targets, load_targets
from signsmith.cohort.splits import FoldPlan, plan_folds
from signsmith.cohort.summary import summarise
from signsmith.errors import InputError
from signsmith.jobs.estimate import Estimate
from signsmith.jobs.run import development_rows
from signsmith.metrics.multi_label import Called, score_targets
from signsmith.models.loading import load_model
from signsmith.models.vit import ViTModel
from signsmith.networks.trunks import load_trunk, require_torch
from signsmith.progress import Progress, silent
from signsmith.reports.evolution import EvolutionLog, EvolveResult
from signsmith.runs.folder import PRIVATE, model_path, open_run
from signsmith.runs.recording import circumstances, conclude, describe_cohort, finish
from signsmith.runs.seal import score_once
from signsmith.sandbox.cluster import open_trainers
from signsmith.sandbox.tasks import Shared
from signsmith.search.forecast import Forecast, estimate_calls, forecast
from signsmith.search.genomes import GenomeSearches, author_label
from signsmith.spreadsheet import to_csv
from signsmith.storage import write_atomically
from signsmith.study.settings import Study, load_study

TASKS_FOLDER = f"{PRIVATE}/training"


def evolve(
    study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None
) -> EvolveResult:
    """Run `study` in the folder `out`, or resume it there. Setting `stop` ends it with RunFailure, resumably."""
    return EvolveJob(study, progress).run(out, stop)


class EvolveJob:
    """A study with its cohort read, so that it can be estimated and then run."""

    def __init__(self, study: Study, progress: Progress = silent) -> None:
        require_torch()
        if study.program:
            raise InputError("`evolve` searches for networks, so it takes no program. Remove that setting.")
        self._stack = _stack_study(study, study.evolve.stack) if study.evolve.stack else None
        self._study, self._progress, self._design = study, progress, study.evolve.design(study.recipe)
        self.cohort, self.targets = load_targets(study.cohort, study.evolve.targets == "classes", progress)
        plan = plan_folds(self.cohort, study.seed)
        self.plan = replace(plan, folds=plan.folds[: self._design.test_folds])
        if len(self.plan.folds) < len(plan.folds):
            plan.notes.append(f"Only {len(self.plan.folds)} of the {len(plan.folds)} held-out folds were scored.")
        self._rows = development_rows(self.cohort, self.plan)

    def calls(self) -> Estimate:
        return estimate_calls(self._study, self.targets, len(self._rows))

    def time(self) -> Forecast:
        with open_trainers(self._study) as trainers:
            return forecast(self._design, trainers, len(self.cohort), list(map(len, self._rows.values())))

    def run(self, out: Path | str, stop: threading.Event | None = None) -> EvolveResult:
        study, space, out = self._study, self._design.space, Path(out).absolute()
        trunk = (
            load_trunk(space.trunk, space.image_size, study.training.weights, study.network.offline)
            if space.trunk
            else {}
        )
        with (
            open_trainers(study) as trainers,
            open_run(out, self._identity(Shared(trunk).key), circumstances(study, trainers)) as ledger,
        ):
            if not ledger.find("run_finished", "run"):
                self._describe(ledger)
                searches = GenomeSearches(
                    study, self.cohort.digests, self.targets, ledger, self._rows, self._progress, stop
                )
                expected = forecast(self._design, trainers, len(self.cohort), list(map(len, self._rows.values())))
                self._progress(f"{expected}, in the {trainers.kind} sandbox")
                ledger.append("forecast", expected.model_dump() | {"torch": metadata.version("torch")}, key="run")
                limits = study.training.model_dump_json(include={"seconds", "memory_mb"})
                material = TrainingData(
                    trainers, self.cohort, self.targets, space, trunk, out / TASKS_FOLDER, limits, self._progress
                )
                searches.develop(material)
                ledger.append("sealed", {"notes": searches.library.notes if searches.library else []}, key="run")
                _test_and_report(ledger, material, self.plan)
            finish(ledger)
            shutil.rmtree(out / TASKS_FOLDER, ignore_errors=True)
        log = EvolutionLog(out)
        if self._stack and log.wants_stack:
            return log.outcome(self._stacked(self._stack, out, stop))
        return log.outcome()

    def _describe(self, ledger: Ledger) -> None:
        summary = summarise(self.cohort, self.plan, learns_classes=not self.targets.multi_label)
        describe_cohort(self._study, self.cohort, summary, ledger, self._progress)

    def _identity(self, weights: str) -> dict[str, Any]:
        study, cohort = self._study, self.cohort
        return {
            "job": "evolve",
            **study.model_dump(include={"task", "recipe", "seed"}),
            **self._design.model_dump(),
            "starting weights": weights,
            "training limits": [study.training.seconds, study.training.memory_mb],
            "targets": self.targets.names,
            "multi_label": self.targets.multi_label,
            "cohort": [cohort.fingerprint(), self.targets.fingerprint(cohort)],
            "split": [
                [cohort.fingerprint(fold.development), cohort.fingerprint(fold.test)] for fold in self.plan.folds
            ],
            "author": author_label(study),
            "uses_language_model": study.uses_language_model,
            "ungrounded": study.ungrounded and study.uses_language_model,
            "rounds": [study.budget.rounds, study.budget.programs] if study.uses_language_model else None,
        }

    def _stacked(self, study: Study, out: Path, stop: threading.Event | None) -> Path:
        """A run of its own, beside this one."""
        from signsmith.jobs.stack import stack

        folder = out.with_name(f"{out.name}-stack")
        stack(study.changed({"stack.base": model_path(out)}), folder, self._progress, stop)
        return folder


def _stack_study(study: Study, source: Path) -> Study:
    """A study as it stands. A cohort takes this study's settings, with the catalogue as the author of its signs."""
    if source.suffix.lower() == ".toml":
        return load_study(source)
    cohort = load_study(source, {"task": study.task}).cohort
    return study.model_copy(update={"cohort": cohort, "author": AuthorSettings()})


def _test_and_report(ledger: Ledger, material: TrainingData, plan: FoldPlan) -> None:
    cohort, targets, parts = material.cohort, material.targets, []
    for fold in plan.folds:
        part = score_once(ledger, cohort, fold, partial(_predict, material, model_path(ledger.folder, fold.name)))
        parts.append(Called(part.name, part.groups, targets.present[fold.test], part.probabilities, part.calls))
    _write_predictions(ledger, cohort, targets, plan, parts)
    ledger.append("target_scores", score_targets(parts, targets.names).model_dump(), key="run")
    conclude(ledger, cohort, lambda folder: [EvolutionLog(folder).write_report()])


def _predict(material: TrainingData, path: Path, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the frozen file's own weights, on the cached tokens of its frozen layers."""
    model = load_model(path)
    assert isinstance(model, ViTModel)
    return decide(
        material.logits(model.manifest.genome, model.weights, rows), model.cutoffs, material.targets.multi_label
    )


def _write_predictions(ledger: Ledger, cohort: Cohort, targets: Targets, plan: FoldPlan, parts: list[Called]) -> None:
    names = np.array(targets.names)
    rows = [
        [
            cohort.names[row],
            fold.name,
            "; ".join(names[present]),
            "; ".join(names[calls]),
            *probabilities.round(4).tolist(),
        ]
        for fold, part in zip(plan.folds, parts, strict=True)
        for row, present, calls, probabilities in zip(
            fold.test, part.present, part.calls, part.probabilities, strict=True
        )
    ]
    header = ["image", "fold", "label", "prediction", *(f"probability_{name}" for name in names)]
    write_atomically(ledger.folder / PRIVATE / "predictions.csv", to_csv([header, *rows]))
