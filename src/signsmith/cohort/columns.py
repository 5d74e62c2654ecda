"""Which column of a table plays which role: by the user's word, or by its name if its cells fit."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import PurePosixPath

from signsmith.cohort.clinical_words import are_body_parts
from signsmith.cohort.images import SUFFIXES
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.sheets import Sheet
from signsmith.cohort.words import first_few, is_missing, polarity, split_name, tidy
from signsmith.errors import InputError

FOLD_NAMES = "fold kfold foldid foldnumber cvfold testfold valfold stratfold folds cv"
# In order of preference, as `column_key` spells them.
USUAL_NAMES = {
    "image": "image imagepath imagefile imagefilename filepath filename file path imagename imageid isicid img imgid "
    "imgpath imgname photo picture images id",
    "label": "label class classname target dx diagnosis diagnostic benignmalignant diagnosis1 category groundtruth "
    "pathology labels",
    "site": "hospital hospitalname hospitalid centre center centrename centername centreid centerid institution "
    "institutionname facility site siteid sitename studysite clinic clinicname dataset redcapdataaccessgroup "
    "dataaccessgroup",
    "patient": "patient patientid subject subjectid participant participantid mrn caseid case lesionid lesion "
    "patientnumber patientno patid pid personid recordid patientname hospitalnumber hospitalno nhsnumber nhsno",
    "split": f"split partition subset set datasplit dataset {FOLD_NAMES}",
}
_HINTS = {
    "site": ("hospital", "centre", "center", "institut", "clinic", "klinik", "hopital", "hôpital"),
    "patient": ("patient", "pacient", "pazient", "subject", "participant", "person", "mrn", "slide", "nhs"),
}
_FEWEST_OF_A_SITE, _MOST_OF_A_PATIENT = 3, 10  # images, on average


def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", tidy(name).casefold())


def names_for(role: str, settings: CohortSettings) -> list[str]:
    named = getattr(settings, f"{role}_column")
    return [column_key(named)] if named else USUAL_NAMES[role].split()


def fold_name(cell: str) -> str | None:
    """What a cell of a column of folds means. A negative fold is never held out."""
    if re.fullmatch(r"-\d+(\.0)?", cell):
        return "train"
    return split_name(cell) or split_name(f"fold {tidy(cell)}")


def _is_file_name(cell: str) -> bool:
    return PurePosixPath(cell.lower()).suffix in SUFFIXES


class Columns:
    def __init__(self, sheet: Sheet, settings: CohortSettings) -> None:
        self.sheet, self._settings = sheet, settings
        self.keys = [column_key(name) for name in sheet.header]
        self._listed = first_few([repr(name) for name in sheet.header if name], 60)

    def cells(self, column: int) -> list[str]:
        return ["" if is_missing(row[column]) else row[column] for row in self.sheet.rows]

    def lacks(self, role: str) -> InputError:
        return InputError(
            f"Cannot tell which column of {self._settings.path} is the {role}. "
            f"Set {role}_column to one of: {self._listed}."
        )

    def named(self, name: str, setting: str) -> int:
        found = [column for column, title in enumerate(self.sheet.header) if title == name]
        found = found or [column for column, key in enumerate(self.keys) if key == column_key(name)]
        if not found:
            raise InputError(f"{self._settings.path} has no column {name!r} ({setting}). Its columns: {self._listed}.")
        return self._the_one(found)

    def playing(self, role: str) -> int | None:
        """A column that has the role's name and is not used for it gets a note."""
        if (named := getattr(self._settings, f"{role}_column")) is not None:
            return self.named(named, f"{role}_column") if named else None
        taken = {column_key(getattr(self._settings, f"{other}_column") or "") for other in USUAL_NAMES}
        empty, fitting = [], list[tuple[bool, str, int]]()
        for name in USUAL_NAMES[role].split():
            if name not in self.keys or name in taken or (fitting and role != "split" and name != "site"):
                continue
            column = self._the_one([column for column, key in enumerate(self.keys) if key == name])
            values = set(self.cells(column)) - {""}
            # `dataset` is the site in HAM10000 and the split elsewhere; `set` and `subset` can be anything.
            if name in ("dataset", "set", "subset") and any(map(split_name, values)) != (role == "split"):
                continue
            if not values:
                empty.append(column)
            elif misfit := self._misfit(role, name, values):
                self._note_unused(name, role, misfit)
            else:
                fitting.append((len(values) == 1, name, column))
        if not fitting and role == "image":
            files = self.of_files(range(len(self.keys)))
            return files[0] if len(files) == 1 else None
        if not fitting:
            return empty[0] if empty and role == "label" else None  # an empty label column is reported as such
        (_, best, column), *others = sorted(fitting, key=lambda each: each[0])
        for _, name, _ in others:
            self._note_unused(name, role, f"{best!r} is")
        return column

    def of_files(self, columns: Iterable[int]) -> list[int]:
        """Those whose first cells name images."""
        starts = {
            column: list(islice(filter(None, (row[column] for row in self.sheet.rows)), 20)) for column in columns
        }
        return [column for column, cells in starts.items() if cells and all(map(_is_file_name, cells))]

    def candidates(self, role: str, unused: list[int]) -> list[str]:
        """The titles of columns that may play a role which none has been given."""
        words = _HINTS[role] if getattr(self._settings, f"{role}_column") is None else ()
        keys = {column: self.keys[column] for column in unused if self.keys[column] not in USUAL_NAMES[role].split()}
        return [self.sheet.header[column] for column, key in keys.items() if any(word in key for word in words)]

    def _misfit(self, role: str, name: str, values: set[str]) -> str:
        if role == "site" and are_body_parts(values):
            return "it names parts of the body"
        if role == "site" and any(map(_is_file_name, values)):
            return "it names image files"
        if role == "site" and len(values) > max(10, len(self.sheet.rows) / _FEWEST_OF_A_SITE):
            return "few rows share a value"
        if (
            role == "patient"
            and name.startswith("hospital")
            and len(values) < len(self.sheet.rows) / _MOST_OF_A_PATIENT
        ):
            return "it has too few values"
        if name in ("case", "lesion") and len(values) <= 2 and any(map(polarity, values)):
            return "it says yes or no"
        if name in FOLD_NAMES.split() and 2 * sum(not fold_name(value) for value in values) > len(values):
            return "it holds neither numbers nor train and test"
        return ""

    def _note_unused(self, name: str, role: str, reason: str) -> None:
        self.sheet.notes.append(f"The column {name!r} is not the {role}, since {reason}. Else set {role}_column to it.")

    def _the_one(self, columns: list[int]) -> int:
        if any(self.cells(column) != self.cells(columns[0]) for column in columns[1:]):
            raise InputError(
                f"{self._settings.path} has different columns called {self.sheet.header[columns[0]]!r}. Rename one."
            )
        return columns[0]
