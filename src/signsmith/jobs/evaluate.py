"""Scores a frozen model on an external cohort."""

from pathlib import Path

import numpy as np

from signsmith.cohort.loading import load_cohort
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.summary import FEW_IMAGES
from signsmith.cohort.words import counted, first_few, spelling_key
from signsmith.errors import InputError
from signsmith.metrics.held_out import FoldPredictions, Scores, score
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
    classes: tuple[str, ...]
    images: int
    unfamiliar: int
    unsure: int
    test_openings: int
    ungrounded: bool
    author: str
    notes: list[str]


def evaluate(
    model: Path | str,
    cohort: CohortSettings | Path | str,
    sandbox: SandboxSettings | str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score a frozen model on an external cohort. This counts as an opening of those images.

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

    Returns
    -------
    Evaluation
        The `balanced_accuracy`, all `scores` by site, and `notes` on what weakens them.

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
        data = load_cohort(cohort_of(cohort), progress)
        known = {spelling_key(name): index for index, name in enumerate(manifest.classes)}
        if unknown := [name for name in data.classes if spelling_key(name) not in known]:
            raise InputError(
                f"The model knows {', '.join(manifest.classes)}, but the cohort also has {first_few(unknown)}. "
                "Rename those labels, or leave their images out."
            )
        rows = np.arange(len(data))
        openings = count_opening(data, rows)
        outputs = frozen.infer(cohort_inputs(data, rows, predictor.sandbox))
    labels = np.array([known[spelling_key(name)] for name in data.classes])[data.labels]
    columns = labels, data.groups, outputs.probabilities, outputs.calls
    sites = enumerate(data.site_names or ("all",))
    scores = score(
        [FoldPredictions(name, *(column[data.sites == site] for column in columns)) for site, name in sites],
        manifest.positive,
    )
    notes = list(data.notes)
    if seen := registry.overlap("development", frozen.fingerprint, data.digests):
        notes.append(
            f"The model was fitted on {seen:,} of these {len(data):,} images, so this is not an external test."
        )
    if len(data.classes) < len(manifest.classes):
        notes.append("The cohort lacks some of the model's classes, so the scores cover the others only.")
    if (fewest := int(np.bincount(data.labels).min())) < FEW_IMAGES:
        notes.append(
            f"The smallest class has {counted(fewest, 'image')}: too few to trust the scores or their intervals."
        )
    if blank := int(outputs.unreadable.sum()):
        notes.append(f"No sign could be measured on {blank:,} images. They are scored as if every sign were typical.")
    return Evaluation(
        balanced_accuracy=scores.overall["balanced_accuracy"].value,
        scores=scores,
        classes=manifest.classes,
        images=len(data),
        unfamiliar=int(outputs.unfamiliar.sum()),
        unsure=int(outputs.unsure.sum()),
        test_openings=openings,
        ungrounded=manifest.ungrounded,
        author=manifest.author,
        notes=notes,
    )
