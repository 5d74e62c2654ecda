"""`evolve`: search for a genome in every fold and on all the data, freeze everything, test once, report."""

import shutil
import threading
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.agents.providers.settings import AuthorSettings
from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.cohort.concepts import load_targets
from signsmith.cohort.splits import Fold
from signsmith.cohort.summary import shareable_summary
from signsmith.errors import InputError
from signsmith.extras import require_extra
from signsmith.jobs.held_out import HeldOutJob
from signsmith.jobs.stack import stack
from signsmith.jobs.study_cohort import aliased, folds_of
from signsmith.metrics.held_out import FoldPredictions
from signsmith.metrics.multi_label import score_targets
from signsmith.models.inference import cohort_inputs
from signsmith.models.vit import ViTModel
from signsmith.networks.trunks import load_trunk
from signsmith.progress import Progress, silent
from signsmith.reports.evolution import EvolutionLog, EvolveResult
from signsmith.runs.folder import model_path
from signsmith.runs.recording import split_identity
from signsmith.runs.seal import Predicted, write_predictions
from signsmith.runs.sharing import require_place
from signsmith.sandbox.tasks import Shared
from signsmith.search.cost import Estimate, estimate_cost, genome_calls
from signsmith.search.forecast import Forecast, forecast
from signsmith.search.freezing import SearchResult, load_frozen
from signsmith.search.genomes import GenomeSearches, author_label
from signsmith.search.sandboxes import open_trainers
from signsmith.study.loading import load_study
from signsmith.study.settings import Study

TASKS_FOLDER = "training"  # under private/, until the run is finished


def evolve(
    study: Study, out: Path | str, progress: Progress = silent, stop: threading.Event | None = None
) -> EvolveResult:
    """Evolve a vision transformer; freeze, test once and report. It needs the `torch` extra.

    Parameters
    ----------
    study, out, progress, stop
        As for `run`.

    Returns
    -------
    EvolveResult
        The held-out `macro_f1`, the winning `genome`, and the paths `model` and `report`.

    Examples
    --------
    >>> signsmith.evolve(signsmith.load_study("moles/study.toml"), "runs/evolved").genome.trunk  # doctest: +SKIP
    'dinov2-small'
    """
    require_place(out)
    return EvolveJob(study, out, progress, stop).run_and_stack()


class EvolveJob(HeldOutJob[EvolveResult]):
    """A study with its cohort read, so that it can be estimated and then run."""

    def __init__(self, study: Study, out: Path | str, progress: Progress, stop: threading.Event | None = None) -> None:
        require_extra("torch")
        if study.program:
            raise InputError("`evolve` searches for networks, so it takes no program. Remove that setting.")
        self._stack = _stack_study(study, study.evolve.stack) if study.evolve.stack else None
        self._design = study.evolve.design(study.recipe)
        cohort, targets = load_targets(study.cohort, study.evolve.targets == "classes", progress)
        cohort = aliased(cohort, study, out, targets.names if targets.multi_label else ())
        self._targets = targets if targets.multi_label else replace(targets, names=cohort.classes)
        whole = folds_of(cohort, study, out)
        plan = replace(whole, folds=whole.folds[: self._design.test_folds])
        if len(plan.folds) < len(whole.folds):
            plan.notes.append(f"Only {len(plan.folds)} of the {len(whole.folds)} held-out folds were scored.")
        if study.cohort.subgroups:
            plan.notes.append("`evolve` gives no results by subgroup. `stack --from` and `evaluate` do.")
        super().__init__(study, cohort, plan, out, progress, stop)
        self._forecast = partial(forecast, self._design, images=len(cohort), sizes=list(map(len, self.rows.values())))

    def calls(self) -> Estimate:
        return estimate_cost(self.study, [genome_calls(self.study, self._targets)] * len(self.rows))

    def time(self) -> Forecast:
        with open_trainers(self.study) as trainers:
            return self._forecast(trainers)

    def run_and_stack(self) -> EvolveResult:
        """A stack that the study asks for is a run of its own, beside this one."""
        result = self.run()
        if not (self._stack and EvolutionLog(self.out).wants_stack):
            return result
        folder = self.out.with_name(f"{self.out.name}-stack")
        stack(self._stack.changed({"stack.base": model_path(self.out)}), folder, self.progress, self.stop)
        return result.model_copy(update={"stack": folder})

    def open(self, resources: ExitStack) -> bool:
        study, space = self.study, self._design.space
        weights, offline = study.training.weights, study.network.offline
        self._trunk = load_trunk(space.trunk, space.image_size, weights, offline) if space.trunk else {}
        self._trainers = resources.enter_context(open_trainers(study))
        summary = shareable_summary(self.cohort, self.plan, learns_classes=not self._targets.multi_label)
        return self.open_ledger(resources, self._trainers, self._identity(), summary)

    def search(self) -> Generator[SearchResult, None, None]:
        searches = GenomeSearches(self.parallel(self.rows), self._targets, self.progress)
        trainers, space, folder = self._trainers, self._design.space, self.private / TASKS_FOLDER
        expected = self._forecast(trainers)
        self.progress(f"{expected}, in the {trainers.kind} sandbox")
        self.ledger.append("forecast", expected.model_dump() | {"torch": metadata.version("torch")}, key="run")
        limits = self.study.training.model_dump_json(include={"seconds", "memory_mb"})
        self._data = TrainingData(
            trainers, self.cohort, self._targets, space, self._trunk, folder, limits, self.progress
        )
        yield from searches.models(self._data)
        self.search_notes = searches.library.notes if searches.library else []

    def predict(self, name: str, rows: np.ndarray) -> Predicted:
        """On the cached tokens of the frozen layers. Calls are booleans, with a column for each target."""
        model, inputs = load_frozen(self.ledger, name, ViTModel), cohort_inputs(self.cohort, rows, None)
        outputs = model.infer(replace(inputs, vit_logits=partial(self._data.logits, rows=rows)))
        if self._targets.multi_label:
            return outputs.concepts, outputs.concepts >= model.cutoffs, {}
        return outputs.probabilities, np.eye(len(model.cutoffs), dtype=bool)[outputs.calls], {}

    def record_scores(self, made: dict[Fold, FoldPredictions]) -> None:
        names, present = self._targets.names, self._targets.present
        write_predictions(self.ledger, self.cohort, self.cohort.as_written(names), present, made)
        folds = [replace(each, labels=present[fold.test]) for fold, each in made.items()]
        scarce = self._targets.patients(self.cohort, np.arange(len(self.cohort))) < SMALLEST_CLASS
        self.ledger.append("target_scores", score_targets(folds, names, scarce).model_dump(), key="run")

    def write_pages(self) -> list[Path]:
        return [EvolutionLog(self.out).write_report()]

    def conclude(self) -> EvolveResult:
        shutil.rmtree(self.private / TASKS_FOLDER, ignore_errors=True)
        return EvolutionLog(self.out).outcome()

    def _identity(self) -> dict[str, Any]:
        study, cohort, targets = self.study, self.cohort, self._targets
        return {
            "job": "evolve",
            **study.model_dump(include={"task", "recipe", "seed"}),
            **self._design.model_dump(),
            "starting weights": Shared(self._trunk).key,
            "training limits": [study.training.seconds, study.training.memory_mb],
            "targets": targets.names,
            "multi_label": targets.multi_label,
            "cohort": [cohort.fingerprint(), targets.fingerprint(cohort)],
            "split": split_identity(cohort, self.plan.folds),
            "author": author_label(study),
            "uses_language_model": study.uses_language_model,
            "ungrounded": study.ungrounded and study.uses_language_model,
            "rounds": [study.budget.rounds, study.budget.programs] if study.uses_language_model else None,
        }


def _stack_study(study: Study, source: Path) -> Study:
    """A study as it stands. A cohort takes this study's settings, with the catalogue as the author of its signs."""
    if source.suffix.lower() == ".toml":
        return load_study(source)
    cohort = load_study(source, {"task": study.task}).cohort
    return study.model_copy(update={"cohort": cohort, "author": AuthorSettings()})
