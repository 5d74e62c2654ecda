"""A cohort kept as a table."""

from collections.abc import Sequence
from pathlib import Path

from signsmith.cohort.columns import FOLD_NAMES, USUAL_NAMES, Columns, column_key, fold_name, names_for
from signsmith.cohort.listing import Listing
from signsmith.cohort.locator import ImageLocator
from signsmith.cohort.masks import find_masks
from signsmith.cohort.patients import patient_folders, without_placeholders
from signsmith.cohort.redcap import is_redcap, keep_rows_of_images
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.sheets import Sheet, read_sheet
from signsmith.cohort.words import counted, first_few, split_name, tidy

_YES_AND_NO = ({"0", "1"}, {"no", "yes"}, {"false", "true"}, {"absent", "present"})
_ISIC_2017_COLUMNS = {"melanoma", "seborrheickeratosis"}  # a row with neither is a nevus


def list_table(settings: CohortSettings) -> Listing:
    wanted = [names_for(role, settings) for role in USUAL_NAMES]
    sheet = read_sheet(settings.path, lambda row: sum(not set(map(column_key, row)).isdisjoint(n) for n in wanted))
    table = _Table(sheet, settings)
    columns = {role: table.playing(role) for role in USUAL_NAMES}
    subgroups = {name: table.named(name, "subgroups") for name in settings.subgroups}
    if (image := columns["image"]) is None:
        raise table.lacks("image")
    if is_redcap(table) and not any(column == 0 for role, column in columns.items() if role != "patient"):
        if columns["patient"] is None and settings.patient_column is None:
            columns["patient"] = 0
        keep_rows_of_images(
            table, image, [each for each in (*columns.values(), *subgroups.values()) if each and each != image]
        )
    names = table.filled(image)
    taken = {*columns.values(), *subgroups.values()}
    unused = [column for column, key in enumerate(table.keys) if key and column not in taken]
    labels = table.one_hot_labels(unused) if columns["label"] is None else table.filled(columns["label"])
    locator = ImageLocator(settings.images or settings.path.parent)
    listing = Listing(
        names, sources := list(map(locator.locate, names)), labels, notes=sheet.notes, faults=table.faults
    )
    paths = [source if isinstance(source, Path) else None for source in sources]
    if columns["site"] is not None:
        listing.sites = table.filled(columns["site"], 'Fill them in, or set site_column = "" to ignore sites.')
    if columns["patient"] is not None:
        listing.patients = table.patients(columns["patient"])
    elif settings.patient_column is None and (folders := patient_folders(paths, labels)):
        listing.patients = folders
        listing.notes.append("The table names no patients, so each image's folder was taken for one.")
    if columns["split"] is not None:
        listing.split = table.split(columns["split"])
    listing.subgroups = {name: table.cells(column) for name, column in subgroups.items()}
    used = [f"{role} from {sheet.header[column]!r}" for role, column in columns.items() if column is not None]
    listing.columns = f"Read {', '.join(used)}{'' if columns['label'] is not None else ', label from 0/1 columns'}."
    if columns["label"] is not None:
        listing.yes_no_columns = table.yes_no_columns(unused)
    if listing.yes_no_columns and settings.label_column is None:
        listing.columns += f" The setting cohort.label_column could name {first_few(listing.yes_no_columns, 20)}."
    for role in ("patient", "site"):
        if columns[role] is None and (titles := table.candidates(role, unused)):
            listing.columns += f" The setting cohort.{role}_column could name {first_few(titles)}."
    if others := table.of_files(column for column in unused if "mask" not in table.keys[column]):
        listing.notes.append(
            f"Passed over {counted(len(others), 'other column')} of image files. Each image needs a row."
        )
    masks = find_masks(filter(None, paths))
    listing.note_masks([name for name, path in zip(names, paths, strict=True) if path in masks])
    listing.keep([bool(name) and path not in masks for name, path in zip(names, paths, strict=True)])
    return listing


class _Table(Columns):
    def __init__(self, sheet: Sheet, settings: CohortSettings) -> None:
        super().__init__(sheet, settings)
        self.faults: list[str] = []

    def _note_fault(self, faulty: Sequence[bool], fault: str, advice: str) -> None:
        if lines := [line for line, bad in zip(self.sheet.lines, faulty, strict=True) if bad]:
            where = f"line{'s' * (len(lines) > 1)} {first_few(lines)}"
            self.faults.append(f"{self._settings.path} has {fault} on {where}. {advice}")

    def filled(self, column: int, advice: str = "Fill in or remove each such row.") -> list[str]:
        cells, title = self.cells(column), self.sheet.header[column]
        self._note_fault([not cell for cell in cells], f"no {title!r}", advice)
        return cells

    def split(self, column: int) -> list[str]:
        advice = 'Use train, validation or test, or fold 1 and so on; or set split_column = "" to ignore the column.'
        cells = self.filled(column, advice)
        # Elsewhere 0 and 1 may be train and test, either way round.
        holds_folds = self.keys[column] in FOLD_NAMES.split() or len(set(cells) - {"", "-1"}) > 3
        meanings = {cell: (fold_name if holds_folds else split_name)(cell) for cell in set(cells)}
        unknown = {cell for cell, meaning in meanings.items() if cell and not meaning}
        self._note_fault(
            [cell in unknown for cell in cells], f"an unknown split ({first_few(sorted(unknown))})", advice
        )
        return [meanings[cell] or "" for cell in cells]

    def patients(self, column: int) -> list[str]:
        """ISIC knows the patient of some images, and only the lesion of others."""
        if "lesionid" not in self.keys:
            return self.cells(column)
        patients, lesions = (without_placeholders(self.cells(each)) for each in (column, self.keys.index("lesionid")))
        owners = {lesion: patient for patient, lesion in sorted(zip(patients, lesions, strict=True))}
        return [
            patient or (lesion and (owners[lesion] or f"lesion {lesion}"))
            for patient, lesion in zip(patients, lesions, strict=True)
        ]

    def yes_no_columns(self, unused: list[int]) -> list[str]:
        spelled = {column: {tidy(cell).casefold() for cell in set(self.cells(column)) if cell} for column in unused}
        return [self.sheet.header[column] for column, values in spelled.items() if values in _YES_AND_NO]

    def one_hot_labels(self, columns: list[int]) -> list[str]:
        """ISIC's ground truth: every other column is a class, and holds 0 or 1."""
        flags = [[tidy(row[column].replace(",", ".")) for column in columns] for row in self.sheet.rows]
        if len(columns) < 2 or not {flag for row in flags for flag in row} <= {"0", "1"}:
            raise self.lacks("label")
        unmarked = "nevus" if {self.keys[column] for column in columns} == _ISIC_2017_COLUMNS else ""
        faulty = [row.count("1") > 1 or not ("1" in row or unmarked) for row in flags]
        self._note_fault(faulty, "no single class marked 1", "Mark one class an image, or set label_column.")
        return [self.sheet.header[columns[row.index("1")]] if "1" in row else unmarked for row in flags]
