"""What a cohort holds and what could mislead a classifier, in aggregates."""

from collections import Counter
from typing import Any

import numpy as np

from signsmith.cohort.clinical_words import are_body_parts
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.small_counts import WITHHELD, has_small_counts, scarce_classes, shown
from signsmith.cohort.splits import FoldPlan
from signsmith.cohort.words import first_few
from signsmith.storage import Record

_CONFOUNDED = 0.2  # of the way from chance to a perfect score
FEW_IMAGES = 30
_IMBALANCE = 10
_LOW_RESOLUTION = 64


class FoldSummary(Record):
    name: str
    held_out: str
    development: int
    test: int


class CohortSummary(Record):
    images: int
    classes: dict[str, int | None]  # None where withheld
    positive: str | None
    sites: dict[str, dict[str, int | None]]  # images by site, then class
    patients: int | None  # None without patient ids
    groups: int
    duplicate_sets: int
    duplicate_images: int
    conflicting_sets: int  # duplicates whose labels differ
    # Balanced accuracy of guessing the class from that fact alone, to compare with `chance`.
    site_predicts_class: float | None
    size_predicts_class: float
    chance: float
    split: str  # sites, patients or table
    folds: tuple[FoldSummary, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def summarise(cohort: Cohort, plan: FoldPlan, learns_classes: bool = True) -> CohortSummary:
    """Where something other than the classes is learnt, only the warnings about patients apply."""

    def by_class(labels: np.ndarray) -> dict[str, int | None]:
        return dict(zip(cohort.classes, np.bincount(labels, minlength=len(cohort.classes)).tolist(), strict=True))

    sizes = np.unique(np.array(cohort.pixels.shapes), axis=0, return_inverse=True)[1].ravel()
    summary = CohortSummary(
        images=len(cohort),
        classes=by_class(cohort.labels),
        positive=None if cohort.positive is None else cohort.classes[cohort.positive],
        sites={name: by_class(cohort.labels[cohort.sites == site]) for site, name in enumerate(cohort.site_names)},
        patients=len(set(cohort.patients) - {""}) or None,
        groups=len(np.unique(cohort.groups)),
        duplicate_sets=len(cohort.duplicates),
        duplicate_images=sum(map(len, cohort.duplicates)),
        conflicting_sets=sum(len(set(cohort.labels[rows])) > 1 for rows in cohort.duplicates),
        site_predicts_class=_predicts_class(cohort, cohort.sites) if len(cohort.site_names) > 1 else None,
        size_predicts_class=_predicts_class(cohort, sizes),
        chance=round(1 / len(cohort.classes), 3),
        split=plan.kind,
        folds=tuple(
            FoldSummary(name=fold.name, held_out=fold.held_out, development=len(fold.development), test=len(fold.test))
            for fold in plan.folds
        ),
        notes=(*cohort.notes, *plan.notes),
        warnings=(),
    )
    warnings = _about_patients(cohort) + (_about_classes(cohort, summary) if learns_classes else [])
    return summary.model_copy(update={"warnings": tuple(warnings)})


def shareable_summary(cohort: Cohort, plan: FoldPlan, learns_classes: bool = True) -> CohortSummary:
    """For a ledger: without small counts."""
    summary, is_rounded = summarise(cohort, plan, learns_classes), has_small_counts(cohort)

    def by_class(counts: dict[str, Any], site: int | None = None) -> dict[str, int | None]:
        return dict(zip(counts, shown(list(counts.values()), scarce_classes(cohort, site), is_rounded), strict=True))

    sites = {name: by_class(counts, site) for site, (name, counts) in enumerate(summary.sites.items())}
    notes = summary.notes + (WITHHELD,) * is_rounded
    return summary.model_copy(update={"classes": by_class(summary.classes), "sites": sites, "notes": notes})


def _predicts_class(cohort: Cohort, values: np.ndarray) -> float:
    """Guess each image's class from the other groups that share its value, so that rare values predict nothing."""
    classes = len(cohort.classes)
    cells, cell = np.unique(np.column_stack([cohort.groups, values]), axis=0, return_inverse=True)
    own = np.zeros((len(cells), classes))
    np.add.at(own, (cell.ravel(), cohort.labels), 1)
    overall = np.zeros((values.max() + 1, classes))
    np.add.at(overall, cells[:, 1], own)
    totals = own.sum(axis=0)
    shares = (overall[cells[:, 1]] - own) / totals
    guesses = np.isclose(shares, shares.max(axis=1, keepdims=True))
    recalls = (own * guesses / guesses.sum(axis=1, keepdims=True)).sum(axis=0) / totals
    # Leaving a group out tips an even balance against its own class; that is no signal either.
    return round(max(float(recalls.mean()), 1 / classes), 3)


def _about_patients(cohort: Cohort) -> list[str]:
    warnings = []
    if not any(cohort.patients):
        warnings.append(
            "There are no patient ids. If a patient has several images, they can fall on both sides of a split "
            "and make the score too high. Use a table with a patient column."
        )
    if (largest := max(Counter(cohort.groups.tolist()).values())) > max(len(cohort) / 5, FEW_IMAGES):
        warnings.append(f"One patient or set of duplicates holds {largest} images. Look for a placeholder patient id.")
    return warnings


def _about_classes(cohort: Cohort, summary: CohortSummary) -> list[str]:
    warnings = []
    if summary.conflicting_sets:
        warnings.append(
            f"Labels conflict in {summary.conflicting_sets} of the sets of duplicates, which `signsmith check` lists. "
            "Check those labels, unless the images only share a layout, which does no harm."
        )
    for fact, score in (("site", summary.site_predicts_class), ("image size", summary.size_predicts_class)):
        if score is not None and score - summary.chance >= _CONFOUNDED * (1 - summary.chance):
            warnings.append(
                f"The {fact} alone predicts the class with {score:.0%} balanced accuracy (chance is "
                f"{summary.chance:.0%}). A model may learn the camera or the clinic instead of the disease."
            )
    counts = np.bincount(cohort.labels)
    if small := [name for name, count in zip(cohort.classes, counts, strict=True) if count < FEW_IMAGES]:
        warnings.append(f"Scores will be uncertain for classes with under {FEW_IMAGES} images: {first_few(small)}.")
    if counts.max() >= _IMBALANCE * counts.min():
        warnings.append(
            f"The largest class is at least {_IMBALANCE} times the smallest. Judge by balanced accuracy, not accuracy."
        )
    if tiny := sum(max(shape[:2]) < _LOW_RESOLUTION for shape in cohort.pixels.shapes):
        warnings.append(f"{tiny:,} of the images are under {_LOW_RESOLUTION} pixels across, too small for fine signs.")
    if are_body_parts(cohort.as_written(cohort.site_names)):
        warnings.append('The sites look like parts of the body, not hospitals. If so, set site_column = "".')
    if len(cohort.classes) == 2 and cohort.positive is None:
        warnings.append("Neither class is plainly the positive one. Set `positive` for sensitivity and specificity.")
    return warnings
