"""A cohort kept as a table: which column plays which role."""

import re
from collections.abc import Sequence

from signsmith.cohort.listing import Listing
from signsmith.cohort.locator import ImageLocator
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.sheets import Sheet, read_sheet
from signsmith.cohort.words import first_few, is_missing, split_name, tidy
from signsmith.errors import InputError

# In order of preference, as `column_key` spells them.
USUAL_NAMES = {
    "image": "image imagepath imagefile imagefilename filepath filename file path imagename imageid isicid img imgid "
    "imgpath imgname photo picture images id",
    "label": "label class classname target dx diagnosis diagnostic benignmalignant diagnosis1 category groundtruth "
    "pathology labels",
    "site": "site siteid sitename hospital hospitalid centre center centreid centerid institution clinic dataset",
    "patient": "patient patientid subject subjectid participant participantid mrn caseid case lesionid lesion",
    "split": "split partition subset set datasplit dataset",
}
_YES_AND_NO = ({"0", "1"}, {"no", "yes"}, {"false", "true"}, {"absent", "present"})
_ISIC_2017_COLUMNS = {"melanoma", "seborrheickeratosis"}  # a row with neither is a nevus


def list_table(settings: CohortSettings) -> Listing:
    wanted = {role: _names_for(role, settings) for role in USUAL_NAMES}
    sheet = read_sheet(
        settings.path, lambda row: sum(not set(map(column_key, row)).isdisjoint(n) for n in wanted.values())
    )
    table = _Table(sheet, settings)
    columns = {role: table.column_for(role) for role in USUAL_NAMES}
    subgroups = {name: table.named(name, "subgroups") for name in settings.subgroups}
    if columns["image"] is None:
        raise table.lacks("image")
    names = table.filled(columns["image"])
    taken = {*columns.values(), *subgroups.values()}
    unused = [column for column, key in enumerate(table.keys) if key and column not in taken]
    labels = table.one_hot_labels(unused) if columns["label"] is None else table.filled(columns["label"])
    locator = ImageLocator(settings.images or settings.path.parent)
    listing = Listing(names, map(locator.locate, names), labels, notes=sheet.notes)
    if columns["site"] is not None:
        listing.sites = table.filled(columns["site"], 'Fill them in, or set site_column = "" to ignore sites.')
    if columns["patient"] is not None:
        listing.patients = table.patients(columns["patient"])
    if columns["split"] is not None:
        listing.split = table.split(columns["split"])
    listing.subgroups = {name: table.cells(column) for name, column in subgroups.items()}
    used = [f"{role} from {sheet.header[column]!r}" for role, column in columns.items() if column is not None]
    listing.columns = f"Read {', '.join(used)}{'' if columns['label'] is not None else ', label from 0/1 columns'}."
    if columns["label"] is not None:
        listing.yes_no_columns = table.yes_no_columns(unused)
    if listing.yes_no_columns and settings.label_column is None:
        listing.columns += f" The setting cohort.label_column could name {first_few(listing.yes_no_columns, 20)}."
    return listing


def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", tidy(name).casefold())


def _names_for(role: str, settings: CohortSettings) -> list[str]:
    named = getattr(settings, f"{role}_column")
    return [column_key(named)] if named else USUAL_NAMES[role].split()


class _Table:
    def __init__(self, sheet: Sheet, settings: CohortSettings) -> None:
        self.sheet, self.settings = sheet, settings
        self.keys = [column_key(name) for name in sheet.header]
        self.listed = first_few([repr(name) for name in sheet.header if name], 60)

    def cells(self, column: int) -> list[str]:
        return ["" if is_missing(row[column]) else row[column] for row in self.sheet.rows]

    def lacks(self, role: str) -> InputError:
        return InputError(
            f"Cannot tell which column of {self.settings.path} is the {role}. "
            f"Set {role}_column to one of: {self.listed}."
        )

    def named(self, name: str, setting: str) -> int:
        found = [column for column, title in enumerate(self.sheet.header) if title == name]
        found = found or [column for column, key in enumerate(self.keys) if key == column_key(name)]
        if not found:
            raise InputError(f"{self.settings.path} has no column {name!r} ({setting}). Its columns: {self.listed}.")
        return self._the_one(found)

    def _the_one(self, columns: list[int]) -> int:
        if any(self.cells(column) != self.cells(columns[0]) for column in columns[1:]):
            raise InputError(
                f"{self.settings.path} has different columns called {self.sheet.header[columns[0]]!r}. Rename one."
            )
        return columns[0]

    def column_for(self, role: str) -> int | None:
        if (named := getattr(self.settings, f"{role}_column")) is not None:
            return self.named(named, f"{role}_column") if named else None
        taken = {column_key(getattr(self.settings, f"{other}_column") or "") for other in USUAL_NAMES}
        empty = []
        for name in USUAL_NAMES[role].split():
            if name not in self.keys or name in taken:
                continue
            column = self._the_one([column for column, key in enumerate(self.keys) if key == name])
            values = set(self.cells(column)) - {""}
            # `dataset` is the site in HAM10000 and the split elsewhere; `set` and `subset` can be anything.
            if name in ("dataset", "set", "subset") and any(map(split_name, values)) != (role == "split"):
                continue
            if values:
                return column
            empty.append(column)
        return empty[0] if empty and role == "label" else None  # an empty label column is reported as such

    def _refuse(self, faulty: Sequence[bool], fault: str, advice: str) -> None:
        if lines := [line for line, bad in zip(self.sheet.lines, faulty, strict=True) if bad]:
            where = f"line{'s' * (len(lines) > 1)} {first_few(lines)}"
            raise InputError(f"{self.settings.path} has {fault} on {where}. {advice}")

    def filled(self, column: int, advice: str = "Fill in or remove each such row.") -> list[str]:
        cells, title = self.cells(column), self.sheet.header[column]
        self._refuse([not cell for cell in cells], f"no {title!r}", advice)
        return cells

    def split(self, column: int) -> list[str]:
        advice = 'Use train, validation or test, or set split_column = "" to ignore the column.'
        cells = self.filled(column, advice)
        unknown = {cell for cell in set(cells) if not split_name(cell)}
        self._refuse([cell in unknown for cell in cells], f"an unknown split ({first_few(sorted(unknown))})", advice)
        return cells

    def patients(self, column: int) -> list[str]:
        """ISIC knows the patient of some images, and only the lesion of others."""
        patients = self.cells(column)
        if "lesionid" not in self.keys:
            return patients
        lesions = self.cells(self.keys.index("lesionid"))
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
        self._refuse(faulty, "no single class marked 1", "Mark one class an image, or set label_column.")
        return [self.sheet.header[columns[row.index("1")]] if "1" in row else unmarked for row in flags]
