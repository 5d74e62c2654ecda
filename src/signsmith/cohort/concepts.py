"""What a network learns to name: the concepts of a multi-label table, or else a cohort's classes."""

import re
from dataclasses import dataclass
from itertools import compress

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.columns import USUAL_NAMES, column_key
from signsmith.cohort.listing import Listing
from signsmith.cohort.loading import list_cohort, load_cohort, read_listed
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.sheets import TABLE_SUFFIXES, read_sheet
from signsmith.cohort.splits import FOLDS
from signsmith.cohort.words import counted, first_few, polarity, tidy
from signsmith.errors import InputError
from signsmith.progress import Progress, silent
from signsmith.storage import canonical_json, sha256

PREFIX = re.compile(r"concept[_ :.-]+(?=\S)", re.IGNORECASE)
MAX_CONCEPTS = 200
ENOUGH_TO_STRATIFY = 30  # images
SKINCON = """
    vesicle papule macule plaque abscess pustule bulla patch nodule ulcer crust erosion excoriation atrophy exudate
    purpurapetechiae fissure induration xerosis telangiectasia scale scar friable sclerosis pedunculated
    exophyticfungating wartypapillomatous domeshaped flattopped brownhyperpigmentation translucent
    whitehypopigmentation purple yellow black erythema comedo lichenification blue umbilicated poikiloderma salmon
    wheal acuminate burrow gray pigmented cyst
""".split()  # noqa: SIM905
SKINCON_COLUMNS_NEEDED = 12  # a table of diagnoses may well have a column `ulcer` or `scale`
SKINCON_UNUSABLE = "donotconsiderthisimage"


@dataclass(frozen=True, eq=False, repr=False)
class Targets:
    names: tuple[str, ...]
    present: np.ndarray  # booleans, (images, names)
    multi_label: bool

    def fingerprint(self, cohort: Cohort) -> str:
        return sha256(canonical_json([self.names, sorted(zip(cohort.digests, self.present.tolist(), strict=True))]))

    def patients(self, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
        """For each name, the patients on its smaller side: those with it, or those without."""
        groups = cohort.groups[rows]
        return np.array([min(len(set(groups[has])), len(set(groups[~has]))) for has in self.present[rows].T])


def load_targets(
    settings: CohortSettings, classes: bool = False, progress: Progress = silent
) -> tuple[Cohort, Targets]:
    """The concepts if the table has any, unless `classes` are asked for.

    Folds follow the diagnosis, as in every other run on the table. Without one, they follow the rarest concepts.
    """
    header = [] if classes else _header(settings)
    if not (columns := _concept_columns(header)):
        cohort = load_cohort(settings, progress)
        return cohort, Targets(cohort.classes, np.eye(len(cohort.classes), dtype=bool)[cohort.labels], False)
    if len(columns) > MAX_CONCEPTS:
        raise InputError(f"{settings.path} has {len(columns)} concepts, over the limit of {MAX_CONCEPTS}.")
    keys, unusable = set(map(column_key, header)), [name for name in header if column_key(name) == SKINCON_UNUSABLE]
    has_label = settings.label_column or (settings.label_column is None and keys & set(USUAL_NAMES["label"].split()))
    # Read as subgroups, the columns stay beside their images when some are skipped.
    changes = {"subgroups": (*columns, *unusable)} | (
        {} if has_label else {"label_column": columns[0], "positive": None}
    )
    settings = settings.model_copy(update=changes)
    listing = list_cohort(settings)
    if unusable:
        _drop(listing, [polarity(tidy(cell)) == 1 for cell in listing.subgroups.pop(unusable[0])])
    present = np.column_stack([_flags(listing, column) for column in columns])
    listing.subgroups = {
        column: list(map(str, flags.astype(int))) for column, flags in zip(columns, present.T, strict=True)
    }
    names = [PREFIX.sub("", column, 1).replace("_", " ") for column in columns]
    if not has_label:
        listing.labels, listing.notes = _rarest(present, names), [*listing.notes, "Folds are balanced by concept."]
    cohort = read_listed(listing, settings, progress)
    present = np.column_stack([cohort.subgroups.pop(column) == "1" for column in columns])
    return cohort, _learnable(cohort, Targets(tuple(names), present, True))


def _header(settings: CohortSettings) -> list[str]:
    if not (settings.path.is_file() and settings.path.suffix.lower() in TABLE_SUFFIXES):
        return []
    usual = {*USUAL_NAMES["image"].split(), column_key(settings.image_column or "image")}
    return read_sheet(
        settings.path, lambda row: bool(_concept_columns(row)) + bool(usual & set(map(column_key, row)))
    ).header


def _concept_columns(header: list[str]) -> list[str]:
    skincon = [name for name in header if column_key(name) in SKINCON]
    prefixed = [name for name in header if PREFIX.match(name.strip())]
    return list(dict.fromkeys(prefixed or (skincon if len(skincon) >= SKINCON_COLUMNS_NEEDED else [])))


def _drop(listing: Listing, unusable: list[bool]) -> None:
    listing.keep([not each for each in unusable])
    listing.notes.append(f"Left out {counted(sum(unusable), 'image')} that the table marks as not to be considered.")


def _flags(listing: Listing, column: str) -> np.ndarray:
    meanings = np.array([polarity(tidy(cell.replace(",", "."))) for cell in listing.subgroups[column]], int)
    if unclear := [listing.names[row] for row in np.flatnonzero(meanings == 0)]:
        raise InputError(
            f"The concept column {column!r} is neither 0 nor 1 for {first_few(unclear)}. "
            "Fill in each with 0 or 1, or remove the row."
        )
    return meanings == 1


def _rarest(present: np.ndarray, names: list[str]) -> list[str]:
    """Each image's rarest concept, among those that leave enough images to split."""
    strata = np.full(len(present), -1)
    for column in np.argsort(present.sum(0), kind="stable"):
        members, left = present[:, column] & (strata < 0), ~present[:, column] & (strata < 0)
        if min(members.sum(), left.sum()) >= ENOUGH_TO_STRATIFY:
            strata[members] = column
    if (strata < 0).all():  # a small table, split by its most even concept
        column = np.abs(present.mean(0) - 0.5).argmin()
        strata[present[:, column]] = column
    return [names[stratum] if stratum >= 0 else "other images" for stratum in strata]


def _learnable(cohort: Cohort, targets: Targets) -> Targets:
    enough = targets.patients(cohort, np.arange(len(cohort))) >= FOLDS
    if not enough.any():
        raise InputError(f"No concept is present in {FOLDS} patients and absent in {FOLDS}. Add images.")
    if rare := list(compress(targets.names, ~enough)):
        cohort.notes.append(f"Left out, as present or absent in under {FOLDS} patients: {first_few(rare, 48)}.")
    return Targets(tuple(compress(targets.names, enough)), targets.present[:, enough], True)
