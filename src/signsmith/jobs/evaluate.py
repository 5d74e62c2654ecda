"""Scores a frozen model on a labelled cohort."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.summary import FEW_IMAGES
from signsmith.cohort.words import counted, first_few, spelling_key
from signsmith.errors import InputError
from signsmith.jobs.overlap import find_overlap
from signsmith.metrics.held_out import FoldPredictions, Scores, score
from signsmith.metrics.no_result import counted_wrong, no_result_notes
from signsmith.metrics.subgroups import SubgroupScores, score_subgroups
from signsmith.models.inference import cohort_inputs
from signsmith.models.predictor import Predictor
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.runs.seal import count_opening
from signsmith.sandbox.settings import SandboxSettings
from signsmith.storage import Record
from signsmith.study.loading import cohort_of


class Evaluation(Record):
    balanced_accuracy: float  # the mean over sites
    scores: Scores
    subgroups: list[SubgroupScores]
    classes: tuple[str, ...]
    images: int
    external: bool | None  # None where that could not be checked; the first note says why
    unfamiliar: int
    unsure: int
    no_result: dict[str, str]  # by image, why; these count as wrong
    test_openings: int
    ungrounded: bool
    author: str
    notes: list[str]


def evaluate(
    model: Path | str,
    cohort: CohortSettings | Path | str,
    sandbox: SandboxSettings | str | None = None,
    progress: Progress = silent,
    *,
    development: CohortSettings | Path | str | None = None,
) -> Evaluation:
    """Score a frozen model on a labelled cohort, and check that it is external. This counts as an opening of it.

    Parameters
    ----------
    model : path
        A model file, or a run's folder.
    cohort : path
        A table of labels, a folder of images or a study's file; or a study's `cohort`.
    sandbox : {"auto", "docker", "kernel"} or SandboxSettings, optional
        Where the signs run. By default in Docker, if it answers.
    progress : callable, optional
        Given each line of progress.
    development : path, optional
        The cohort or study that the model was fitted on. By default its run's, if the model is still in its run.

    Returns
    -------
    Evaluation
        The `balanced_accuracy`, all `scores` by site, whether the cohort is `external`, and `notes`.

    Examples
    --------
    >>> signsmith.evaluate("runs/moles", "moles/labels.csv").classes
    ('melanoma', 'nevus')
    """
    with Predictor(model, sandbox) as predictor:
        frozen = predictor.model
        if not (manifest := frozen.manifest).classes:
            raise InputError(
                "This model names concepts and no diagnosis, so a cohort's labels cannot score it. "
                "Its run's report has its held-out scores, and `signsmith stack --from` makes a classifier of it."
            )
        registry.require_counting()
        data = load_cohort(cohort_of(cohort), progress, scale=manifest.scale)
        known = {spelling_key(name): index for index, name in enumerate(predictor.classes)}
        if unknown := [name for name in data.classes if spelling_key(name) not in known]:
            raise InputError(
                f"The model knows {', '.join(predictor.classes)}, but the cohort also has {first_few(unknown)}. "
                "Rename those labels, or leave their images out."
            )
        fitted_on = cohort_of(development) if development else None
        overlap = find_overlap(frozen, Path(model).absolute(), data, fitted_on, progress)
        rows = np.arange(len(data))
        openings = count_opening(data, rows)
        outputs = frozen.infer(cohort_inputs(data, rows, predictor.sandbox))
    labels = np.array([known[spelling_key(name)] for name in data.classes])[data.labels]
    columns = labels, data.groups, *counted_wrong(outputs.probabilities, outputs.calls, labels, outputs.problems)
    sites = enumerate(data.site_names or ("all",))
    scores = score(
        [FoldPredictions(name, *(column[data.sites == site] for column in columns)) for site, name in sites],
        manifest.positive,
    )
    notes = [overlap.note, *data.notes]
    if len(data.classes) < len(manifest.classes):
        notes.append("The cohort lacks some of the model's classes, so the scores cover the others only.")
    if (fewest := int(np.bincount(data.labels).min())) < FEW_IMAGES:
        notes.append(
            f"The smallest class has {counted(fewest, 'image')}: too few to trust the scores or their intervals."
        )
    notes += no_result_notes(outputs.problems.values())
    return Evaluation(
        balanced_accuracy=scores.overall["balanced_accuracy"].value,
        scores=scores,
        subgroups=score_subgroups(replace(data, classes=predictor.classes, labels=labels), rows, columns[-1]),
        classes=predictor.classes,
        images=len(data),
        external=overlap.external,
        unfamiliar=int(outputs.unfamiliar.sum()),
        unsure=int(outputs.unsure.sum()),
        no_result={data.names[row]: problem for row, problem in outputs.problems.items()},
        test_openings=openings,
        ungrounded=manifest.ungrounded,
        author=manifest.author,
        notes=notes,
    )
