"""Test folds, validation folds and subsamples. No group is ever on two sides.

Every result, and the order of its rows, comes from the pixels, labels, sites and grouping of the rows concerned:
never from the table's order, file names or any other row.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.grouping import Grouping
from signsmith.cohort.listing import MAX_CLASSES, Listing
from signsmith.cohort.words import first_few, merge_spellings
from signsmith.errors import InputError

FOLDS = 5
_TO_VALIDATE = 2  # groups of a class: one to fit and one to validate
_A_FEW = 3
_MOST_OWN_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Fold:
    name: str  # fold-1 and so on: it may be shown to an author, which a site's name may not
    development: np.ndarray
    test: np.ndarray
    held_out: str  # the sites, or ""


@dataclass(frozen=True, eq=False)
class FoldPlan:
    kind: Literal["sites", "patients", "table"]
    folds: list[Fold]
    notes: list[str]


def plan_folds(cohort: Cohort, seed: int, site_folds: int = FOLDS) -> FoldPlan:
    """The table's own split, else sites left out in at most `site_folds` turns, else five grouped folds."""
    if len(cohort.classes) < 2:
        (only,) = cohort.as_written(cohort.classes)
        raise InputError(f"Every image is labelled {only!r}. A classifier needs at least two classes.")
    everything = Grouping(cohort, np.arange(len(cohort)), seed)
    notes: list[str] = []
    plan = _table_plan(cohort, everything, notes) or _site_plan(cohort, everything, site_folds, notes)
    if plan is None:
        _require_groups(cohort, everything.rows, FOLDS, "the cohort")
        dealt = everything.deal(FOLDS)
        folds = [Fold(f"fold-{fold + 1}", *everything.sides(dealt == fold), "") for fold in range(FOLDS)]
        plan = FoldPlan("patients", folds, notes)
    lacking, shared = [], []
    for fold in plan.folds:
        _require_groups(cohort, fold.development, _TO_VALIDATE, f"the development data of {fold.name}")
        if absent := _classes_short_of(cohort, fold.test, 1):
            lacking.append(f"{fold.held_out or fold.name} has no {first_few(list(absent))}")
        if count := len(cohort) - len(fold.development) - len(fold.test):
            shared.append(f"{count:,} for {fold.held_out or fold.name}")
    if lacking:
        notes.append(f"A fold's score covers only the classes in its test data: {'; '.join(lacking)}.")
    if shared:
        notes.append(
            "Images that share a patient or a copy with a fold's test data are left out of its development data: "
            f"{'; '.join(shared)}."
        )
    return plan


def inner_folds(
    cohort: Cohort, rows: np.ndarray, seed: int, *, holdout: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(fit, validate) pairs drawn from `rows`. Every fit side holds every class that `rows` holds.

    With `holdout`, one 80/20 split. Otherwise each site in turn where all have a few of each class, else grouped folds.
    """
    grouping = Grouping(cohort, rows, seed)
    _require_groups(cohort, grouping.rows, _TO_VALIDATE, "the development data", among=grouping.classes)
    if not holdout and (by_site := _inner_site_folds(cohort, grouping)):
        return by_site
    count = FOLDS if holdout else min(FOLDS, grouping.groups_per_class.min())
    dealt = grouping.deal(count)
    masks = [_sparing_every_class(grouping, dealt == fold) for fold in range(count)]
    masks = [mask for mask in masks if mask.any()]
    if holdout:  # the fold that validates the most classes, then the one nearest a fifth
        masks = [max(masks, key=lambda mask: (len(set(grouping.labels[mask])), -abs(mask.mean() - 1 / FOLDS)))]
    return [grouping.sides(mask) for mask in masks]


def subsample(cohort: Cohort, rows: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Whole groups in proportion by site and class, at least three of each class. Smaller ones nest in larger."""
    if not 0 < fraction <= 1:
        raise InputError(f"The fraction of the data to use must be above 0 and at most 1, not {fraction}.")
    grouping = Grouping(cohort, rows, seed)
    counts = grouping.tally(grouping.strata)
    sizes, strata = counts.sum(axis=1), counts.argmax(axis=1)
    chosen = np.zeros(grouping.count, bool)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        chosen[members] = np.cumsum(sizes[members]) - sizes[members] / 2 <= fraction * sizes[members].sum()
    # The same few groups at every fraction, so that subsamples stay nested.
    for holders in grouping.by_class.T:
        chosen[np.flatnonzero(holders)[:_A_FEW]] = True
    return grouping.rows[chosen[grouping.groups]]


def _table_plan(cohort: Cohort, everything: Grouping, notes: list[str]) -> FoldPlan | None:
    if cohort.split is None:
        return None
    split = cohort.split[everything.rows]
    if len(set(split)) == 1:
        notes.append(f"The cohort's own split marks every image as {split[0]}, so it is not used.")
        return None
    own = sorted({int(word.removeprefix("fold ")) for word in split if word.startswith("fold ")})
    if own and "test" not in split:
        count = len(own) if len(own) <= _MOST_OWN_FOLDS else FOLDS
        if count < len(own):
            notes.append(f"The cohort's own {len(own)} folds were joined into {count}, since each costs a search.")
        masks = [np.isin(split, [f"fold {number}" for number in own[fold::count]]) for fold in range(count)]
        return FoldPlan(
            "table", [Fold(f"fold-{n}", *everything.sides(mask), "") for n, mask in enumerate(masks, 1)], notes
        )
    if "test" not in split:
        notes.append("The cohort's own split has no test images, so its validation images are the test.")
    development, test = everything.sides(split == ("test" if "test" in split else "validation"))
    return FoldPlan("table", [Fold("fold-1", development, test, "")], notes)


def _site_plan(cohort: Cohort, everything: Grouping, most: int, notes: list[str]) -> FoldPlan | None:
    if len(cohort.site_names) < 2:
        return None
    folds, count = [], len(cohort.site_names)
    fold_of = np.arange(count) if count <= most else _deal_sites(everything, most)
    for number in range(fold_of.max() + 1):
        name = first_few([cohort.site_names[site] for site in np.flatnonzero(fold_of == number)], 2)
        development, test = everything.sides(fold_of[everything.sites] == number)
        if len(set(cohort.labels[test])) < 2:
            obstacle = f"{name} has no class but {cohort.classes[cohort.labels[test[0]]]}"
        elif short := _classes_short_of(cohort, development, _TO_VALIDATE):
            obstacle = f"without {name} and its patients, too little {first_few(list(short))} is left to learn from"
        else:
            folds.append(Fold(f"fold-{number + 1}", development, test, name))
            continue
        notes.append(
            f"Leaving sites out cannot be scored: {obstacle}. "
            "Five grouped folds are used, which do not show how the model does at a new site."
        )
        return None
    if count > most:
        notes.append(f"The {count} sites are held out in {most} groups, since each fold costs a search.")
    return FoldPlan("sites", folds, notes)


def _deal_sites(everything: Grouping, folds: int) -> np.ndarray:
    """A fold for each site: the largest first, each where its classes are scarcest."""
    counts = np.zeros((everything.sites.max() + 1, len(everything.classes)))
    np.add.at(counts, (everything.sites, everything.labels), 1)
    shares, held, fold_of = counts / counts.sum(axis=0), np.zeros((folds, counts.shape[1])), np.empty(len(counts), int)
    for site in np.argsort(-shares.sum(axis=1), kind="stable"):
        fold_of[site] = np.lexsort((held.sum(axis=1), held @ shares[site]))[0]
        held[fold_of[site]] += shares[site]
    return fold_of


def _inner_site_folds(cohort: Cohort, grouping: Grouping) -> list[tuple[np.ndarray, np.ndarray]]:
    """Empty unless every site, after merging down to five, can validate every class and leave enough to fit."""
    sizes = np.bincount(grouping.sites)
    loads = np.zeros(min(FOLDS, len(sizes)), int)
    fold_of = np.empty(len(sizes), int)
    for site in np.argsort(-sizes, kind="stable"):
        fold_of[site] = loads.argmin()
        loads[fold_of[site]] += sizes[site]
    pairs = [grouping.sides(fold_of[grouping.sites] == fold) for fold in range(len(loads))]
    short = any(_classes_short_of(cohort, side, _A_FEW, grouping.classes) for pair in pairs for side in pair)
    return [] if short else pairs


def _sparing_every_class(grouping: Grouping, held_out: np.ndarray) -> np.ndarray:
    """Hand a group back to the fit side wherever patients of several classes put a whole class in one fold."""
    for label in range(len(grouping.classes)):
        of_class = grouping.labels == label
        if held_out[of_class].all():
            held_out = held_out & (grouping.groups != grouping.groups[of_class].min())
    return held_out


def _classes_short_of(cohort: Cohort, rows: np.ndarray, needed: int, among: np.ndarray | None = None) -> dict[str, int]:
    """The classes with fewer groups than needed in these rows, and how many they have."""
    count = len(cohort.classes)
    groups = np.bincount(np.unique(cohort.groups[rows] * count + cohort.labels[rows]) % count, minlength=count)
    labels = np.arange(count) if among is None else among
    return {cohort.classes[label]: int(groups[label]) for label in labels if groups[label] < needed}


def _require_groups(cohort: Cohort, rows: np.ndarray, needed: int, where: str, among: np.ndarray | None = None) -> None:
    if short := _classes_short_of(cohort, rows, needed, among):
        raise InputError(_too_small(dict(zip(cohort.as_written(short), short.values(), strict=True)), needed, where))


def small_classes(listing: Listing) -> str:
    """What `plan_folds` is sure to refuse, told without the images; or ""."""
    needed = _TO_VALIDATE if listing.sites or listing.split else FOLDS
    people = (patient or row for row, patient in enumerate(listing.patients or [""] * len(listing.labels)))
    counts = Counter(label for label, _ in set(zip(merge_spellings(listing.labels), people, strict=True)) if label)
    short = {label: count for label, count in sorted(counts.items()) if count < needed}
    return _too_small(short, needed, "the cohort") if short and len(counts) <= MAX_CLASSES else ""


def _too_small(short: dict[str, int], needed: int, where: str) -> str:
    return (
        f"A class is too small to split: in {where}, {first_few([f'{n!r} has {k}' for n, k in short.items()])}. "
        f"Each needs at least {needed} patients or unrelated images. Add images, merge the class into another, "
        "or remove it; if its name is a misspelling, correct it."
    )
