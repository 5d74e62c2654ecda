"""Tonight's cohort: every image read, given its side, and counted in the ledger."""

from dataclasses import replace

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.scale import Scale
from signsmith.cohort.splits import FOLDS
from signsmith.cohort.words import counted, first_few
from signsmith.errors import InputError
from signsmith.jobs.refine.adoption import ADOPTED
from signsmith.jobs.refine.image_cache import Intake
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.patient_split import FILE_NAME, PatientSplit
from signsmith.jobs.study_cohort import aliased
from signsmith.models.loading import load_model
from signsmith.runs import registry
from signsmith.runs.aliases import write_aliases
from signsmith.runs.folder import PRIVATE
from signsmith.runs.recording import write_private_notes

MANY_REMOVED = 0.1


def take_in(night: Night, intake: Intake) -> tuple[Cohort, PatientSplit]:
    """An image whose class is still too small to fit has the label -1."""
    study, journal, private = night.study, night.journal, night.journal.folder / PRIVATE
    split = PatientSplit.read(path) if (path := private / FILE_NAME).exists() else PatientSplit()
    if split.night < journal.last("intake").get("night", 0):
        raise InputError(
            f"{path} is missing or out of date, and only it says who is held back. "
            "Restore it, or start anew with another --out."
        )
    known = journal.load(journal.champion).manifest.classes if journal.champion else ()
    cohort = intake.read(private, study.refine.cache_mb << 20, _kept_scale(night), night.progress)
    cohort = aliased(cohort, study, journal.folder, known)
    if cohort.subgroups:
        night.notes.append("A night gives no results by subgroup. `evaluate` does.")
    write_aliases(journal.folder, cohort.aliases)
    write_private_notes(journal.folder, cohort.private_notes)
    if journal.last("comparison", split.last_test_night).get("won"):
        split.retire_last_tested()
    split.admit(cohort, night.number, study.refine.held_back, study.seed, _seen_elsewhere(night, cohort))
    development = split.development(cohort)
    fitting, small = _without_small_classes(cohort, development)
    split.write(path)
    if small:
        text = f"Left out until {FOLDS} development patients have the label: {first_few(small)}. Is it misspelled?"
        night.alert("cohort", text, about=text)
    if (removed := split.changes["removed"]) > MANY_REMOVED * (len(cohort) + removed):
        night.alert("cohort", f"{counted(removed, 'image')} left the cohort. Is the export whole?")
    counts = {
        "development": int(development.sum()),
        "held_back": int((~development).sum()),
        "testable": int(split.testable(cohort).sum()),
    }
    facts = {"night": night.number, "classes": fitting.classes, "cohort": cohort.fingerprint(), "notes": cohort.notes}
    facts["scale"] = cohort.pixels.scale.model_dump()
    journal.record("intake", facts | counts | split.changes, f"{night.number} {intake.stamp}")
    return fitting, split


def _kept_scale(night: Night) -> Scale | None:
    """An adopted champion's or the first night's, for good: every model and cache must see the same pixels."""
    journal = night.journal
    if before := journal.last("intake"):
        return Scale.model_validate(before["scale"]) if "scale" in before else Scale(by_brightest_pixel=True)
    return next((journal.load(each).manifest.scale for each in journal.contenders.values()), None)


def _seen_elsewhere(night: Night, cohort: Cohort) -> np.ndarray:
    """By an adopted champion, or by the evolved network under a stack. The registry knows their images.

    If it does not recognise all of them on the first night, any image that is there may be one.
    """
    study, journal, seen = night.study, night.journal, np.zeros(len(cohort), bool)
    models = [journal.load(each) for each in journal.contenders.values() if each.made_from == ADOPTED]
    for model in [*models, *([load_model(study.stack.base)] if study.stack.base else [])]:
        own = np.array(registry.concerned("development", model.fingerprint, cohort.digests))
        seen |= own | (night.number == 1 and own.sum() < model.manifest.development_images)
        if evolved := getattr(model.manifest, "base", None):
            seen |= registry.concerned("development", evolved, cohort.digests)
    return seen


def _without_small_classes(cohort: Cohort, development: np.ndarray) -> tuple[Cohort, list[str]]:
    kept = [label for label, count in enumerate(cohort.patients_by_class(development)) if count >= FOLDS]
    if len(kept) < 2:
        raise InputError(f"Refinement needs two classes with {FOLDS} development patients each. Add images.")
    codes = np.full(len(cohort.classes), -1)
    codes[kept] = np.arange(len(kept))
    fitting = replace(
        cohort,
        classes=tuple(cohort.classes[label] for label in kept),
        labels=codes[cohort.labels],
        positive=kept.index(cohort.positive) if cohort.positive in kept else None,
    )
    return fitting, [name for name in cohort.classes if name not in fitting.classes]
