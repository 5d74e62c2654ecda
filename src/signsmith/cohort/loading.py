"""From a folder, a table, an archive or arrays to a cohort."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cohort.augmented import tie_copies
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import read_pixels
from signsmith.cohort.duplicates import connect, find_duplicates
from signsmith.cohort.folders import list_folders
from signsmith.cohort.listing import MAX_CLASSES, MAX_SITES, Listing, Source
from signsmith.cohort.medmnist import list_archive
from signsmith.cohort.patients import read_tags, without_placeholders
from signsmith.cohort.scale import Scale
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.sheets import TABLE_SUFFIXES
from signsmith.cohort.splits import small_classes
from signsmith.cohort.tables import list_table
from signsmith.cohort.words import counted, is_missing, merge_spellings, positive_class, split_name, tidy
from signsmith.errors import InputError
from signsmith.progress import Progress, silent


def load_cohort(
    settings: CohortSettings, progress: Progress = silent, *, scale: Scale | None = None, to_split: bool = False
) -> Cohort:
    """Read every image, and group patients and duplicates. Any number and size of classes is accepted.

    If the cohort is `to_split` and has other faults, classes that cannot be split are reported with them.
    """
    listing = replace(list_cohort(settings), scale=scale)
    try:
        return read_listed(listing, settings, progress)
    except InputError as faults:
        if to_split and (small := small_classes(listing)):
            raise InputError(f"{faults}\n{small}") from None
        raise


def list_cohort(settings: CohortSettings) -> Listing:
    """The quick half of `load_cohort`, which opens no image."""
    try:
        listing = _list(settings)
    except OSError as error:
        raise InputError(f"Cannot read {settings.path}: {error.strerror or error}.") from None
    if settings.site_column == "":
        listing.sites = []
    if settings.split_column == "":
        listing.split = []
    listing.patients = [] if settings.patient_column == "" else without_placeholders(listing.patients)
    if settings.path.suffix.lower() != ".npz":
        read_tags(listing, settings)
        tie_copies(listing)
    return listing


def read_listed(listing: Listing, settings: CohortSettings, progress: Progress) -> Cohort:
    advice = "Mend or remove them, or pass --set cohort.skip_unreadable=true."
    if settings.path.suffix.lower() in TABLE_SUFFIXES:
        advice += " If they lie elsewhere, pass --set cohort.images=FOLDER."
    return _assemble(listing, settings.positive, progress, None if settings.skip_unreadable else advice)


def cohort_from_arrays(
    images: Iterable[np.ndarray | Path | str],
    labels: Iterable[object],
    *,
    sites: Iterable[object] | None = None,
    patients: Iterable[object] | None = None,
    positive: object = None,
) -> Cohort:
    """A cohort from arrays or paths. Classes and sites are named by their values as text, sorted as text."""
    sources: list[Source] = [Path(image) if isinstance(image, str | Path) else image for image in images]

    def column(values: Iterable[object] | None, role: str) -> list[str]:
        if values is None:
            return []
        texts = ["" if value is None or is_missing(str(value)) else str(value) for value in values]
        if len(texts) != len(sources):
            raise InputError(f"There are {len(sources)} images but {len(texts)} {role}.")
        if role != "patients" and "" in texts:
            raise InputError(f"The {role} have no value at index {texts.index('')}.")
        return texts

    names = [str(source) if isinstance(source, Path) else f"image {index}" for index, source in enumerate(sources)]
    listing = Listing(names, sources, column(labels, "labels"), column(sites, "sites"))
    listing.patients = without_placeholders(column(patients, "patients"))
    return _assemble(listing, None if positive is None else str(positive), silent, "Mend or remove them.")


def _list(settings: CohortSettings) -> Listing:
    path = settings.path
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if settings.folders and not path.is_dir():
        raise InputError(f"The setting folders needs a folder, and {path} is not one.")
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return list_table(settings)
    if not path.is_dir() and path.suffix.lower() != ".npz":
        raise InputError(f"{path} is not a cohort. Give a folder of class folders, a CSV or Excel table, or an npz.")
    for name, value in settings:
        if value and (name.endswith("_column") or name in ("subgroups", "images")):
            raise InputError(f"The setting {name} needs a table, and {path} is not one.")
    return list_folders(path, settings.folders) if path.is_dir() else list_archive(path)


@contextmanager
def _collecting(faults: list[str]) -> Iterator[None]:
    """So that one attempt tells the user of every fault."""
    try:
        yield
    except InputError as fault:
        faults.append(str(fault))


def _coded(values: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    names = sorted(set(values))
    codes = {name: code for code, name in enumerate(names)}
    return tuple(names), np.array([codes[value] for value in values], dtype=int)


def _assemble(listing: Listing, positive: str | None, progress: Progress, advice: str | None) -> Cohort:
    spelled = merge_spellings(listing.labels)
    spelled_sites = merge_spellings(listing.sites)
    for what, count, limit in (
        ("classes", len(set(spelled)), MAX_CLASSES),
        ("sites", len(set(spelled_sites)), MAX_SITES),
    ):
        if count > limit:
            fault = f"The cohort has {count:,} {what}, over the limit of {limit}. Is that the right column?"
            raise InputError("\n".join([*listing.faults, fault]))
    faults = list(listing.faults)
    with _collecting(faults):
        positive_class(sorted(set(spelled) - {""}), positive)
    if respelled := sum(tidy(old) != new for old, new in zip(listing.labels, spelled, strict=True)):
        listing.notes.append(f"Merged {counted(respelled, 'label')} into a class spelled with other case or spacing.")
    if listing.columns:
        progress(listing.columns)
    progress(f"Reading {counted(len(listing.names), 'image')}")
    with _collecting(faults):
        pixels, kept = read_pixels(listing, advice)
    if faults:
        raise InputError("\n".join(faults))

    def readable(column: list[str]) -> list[str]:
        return [column[row] for row in kept] if column else []

    names = readable(listing.names)
    classes, labels = _coded(readable(spelled))
    site_names, sites = _coded(readable(spelled_sites))
    patients = merge_spellings(readable(listing.patients))
    if any(patients) and "" in patients:
        listing.notes.append(
            f"No patient id, or one that means unknown, for {counted(patients.count(''), 'image')}; "
            "each counts as a patient."
        )
    progress("Looking for duplicates")
    duplicates = find_duplicates(pixels)
    _note_duplicates(listing, duplicates, names, [classes[label] for label in labels])
    links = [(rows[0], row) for rows in duplicates for row in rows[1:]]
    unpadded = [each.lstrip("0") or each for each in patients]  # a spreadsheet may have turned some 007s into 7
    for ids in (unpadded, *map(readable, listing.ties)):
        first_row: dict[str, int] = {}
        links += [(first_row.setdefault(each, row), row) for row, each in enumerate(ids) if each]
    return Cohort(
        names=names,
        pixels=pixels,
        classes=classes,
        labels=labels,
        positive=positive_class(classes, positive),
        site_names=site_names,
        sites=sites if site_names else np.zeros(len(names), int),
        groups=connect(len(names), links),
        split=np.array([split_name(word) for word in readable(listing.split)]) if listing.split else None,
        subgroups={
            name: np.array(merge_spellings([value or "unknown" for value in readable(values)]))
            for name, values in listing.subgroups.items()
        },
        notes=listing.notes,
        private_notes=listing.private_notes,
        yes_no_columns=listing.yes_no_columns,
        patients=patients,
        duplicates=duplicates,
    )


def _note_duplicates(listing: Listing, duplicates: list[np.ndarray], names: list[str], labels: list[str]) -> None:
    conflicts = 0
    for rows in duplicates:
        if len({labels[row] for row in rows}) > 1:
            conflicts += 1
            described = ", ".join(f"{names[row]} ({labels[row]})" for row in rows)
            listing.private_notes.append(f"Duplicates with conflicting labels: {described}")
        else:
            listing.private_notes.append(f"Duplicates: {', '.join(names[row] for row in rows)}")
    if duplicates:
        listing.notes.append(
            f"{sum(map(len, duplicates)):,} images form {counted(len(duplicates), 'set')} of duplicates or "
            f"near-duplicates, {conflicts or 'none'} with conflicting labels. All are kept, and no set is split."
        )
