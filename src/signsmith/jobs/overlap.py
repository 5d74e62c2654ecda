"""Whether a cohort is external to a model. Its file names no image, so that takes records or its own cohort."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.duplicates import find_duplicates
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.pixels import PixelStore
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.words import counted, spelling_key
from signsmith.errors import InputError
from signsmith.models.interface import FrozenModel
from signsmith.progress import Progress, silent
from signsmith.runs import registry
from signsmith.runs.folder import PRIVATE

_ADVICE = "To check, give the cohort that it was fitted on as --development."


class Overlap(NamedTuple):
    external: bool | None  # None where that could not be checked
    note: str


def find_overlap(
    model: FrozenModel, path: Path, cohort: Cohort, given: CohortSettings | None, progress: Progress
) -> Overlap:
    """`path` is the model's file or run, and `given` the cohort that the user says it was fitted on."""
    manifest, base = model.manifest, getattr(model.manifest, "base", None)
    seen = np.array(registry.concerned("development", model.fingerprint, cohort.digests))
    seen |= registry.concerned("development", base, cohort.digests) if base else False
    if (rows := _fitted_rows(model, cohort)) is not None:
        seen[rows] = True
    if seen.any():
        return _not_external(f"{seen.sum():,} of these {len(cohort):,} images")
    if (found := _development_data(model, given, path, progress)) is None:
        is_recorded = registry.size("development", model.fingerprint)
        unknown = "re-saved copies of the model's training images" if is_recorded else "the model's training images"
        return Overlap(
            None, f"Not checked: whether {unknown} are among these, so the scores may be too high. {_ADVICE}"
        )
    development, rows = found
    both = PixelStore()
    for data, chosen in ((cohort, range(len(cohort))), (development, rows)):
        for row in chosen:
            both.add(data.pixels[row], data.digests[row])
    sets = [each for each in find_duplicates(both) if each.max() >= len(cohort)]
    if copies := sum(int((each < len(cohort)).sum()) for each in sets):
        return _not_external(f"{copies:,} of these {len(cohort):,} images, or on copies of them")
    clear = f"None of these images is one of the model's {manifest.development_images:,}, or a copy of one"
    known = {spelling_key(development.patients[row]) for row in rows} if development.patients else set()
    if shared := known & set(map(spelling_key, cohort.patients)) - {""}:
        doubt = f"the cohorts share {counted(len(shared), 'patient id')}"
        return Overlap(None, f"{clear}, but {doubt}. If those are the same people, the scores may be too high.")
    if base and not _holds_all(base, both.digests[len(cohort) :]):
        return Overlap(None, f"{clear}. Not checked: the images that its ViT was evolved on.")
    patients = "and no patient id is shared" if known and any(cohort.patients) else "though patients were not compared"
    return Overlap(True, f"{clear}, {patients}.")


def recorded_cohort(run: Path) -> CohortSettings | None:
    """Where a run read its cohort, which only its `private/` says."""
    with suppress(OSError, ValueError, KeyError):
        return CohortSettings.model_validate(json.loads((run / PRIVATE / "study.json").read_bytes())["cohort"])
    return None


def _not_external(what: str) -> Overlap:
    return Overlap(False, f"The model was fitted on {what}, so this is not an external test.")


def _development_data(
    model: FrozenModel, given: CohortSettings | None, path: Path, progress: Progress
) -> tuple[Cohort, np.ndarray] | None:
    run = path if path.is_dir() else path.parents[path.parent.name == "models"]
    if (settings := given or recorded_cohort(run)) is None:
        return None
    progress("Comparing with the images that the model was fitted on")
    try:
        cohort = load_cohort(settings, silent, scale=model.manifest.scale)
        if (rows := _fitted_rows(model, cohort)) is None:
            raise InputError(f"{settings.path} is not the model's cohort: its images, labels or sites differ.")
    except InputError:
        if given:
            raise
        return None  # it has moved or changed since
    return cohort, rows


def _fitted_rows(model: FrozenModel, cohort: Cohort) -> np.ndarray | None:
    """Those that are the whole of the model's development data, if any are."""
    if _holds_all(model.fingerprint, cohort.digests):
        return np.flatnonzero(registry.concerned("development", model.fingerprint, cohort.digests))
    sized = (rows for rows in _likely_rows(cohort) if len(rows) == model.manifest.development_images)
    return next((rows for rows in sized if cohort.fingerprint(rows) == model.manifest.development_fingerprint), None)


def _holds_all(fingerprint: str, digests: list[str]) -> bool:
    """Of the images that this machine has recorded a model as fitted on."""
    return 0 < registry.size("development", fingerprint) == registry.overlap("development", fingerprint, set(digests))


def _likely_rows(cohort: Cohort) -> Iterator[np.ndarray]:
    """All, or all but one site or one part of the split: a training cohort that has grown, or a fold's."""
    yield np.arange(len(cohort))
    for column in (cohort.sites, cohort.split):
        yield from (np.flatnonzero(column != value) for value in np.unique(column if column is not None else []))
