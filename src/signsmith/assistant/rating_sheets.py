"""Rating sheets: written so that text stays text, and read as spreadsheet programs save them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from signsmith.destinations import Destination
from signsmith.errors import InputError
from signsmith.spreadsheet import to_csv
from signsmith.storage import decode_text

CRITERIA = (
    "The diagnosis is correct or relevant",
    "The explanation is informative",
    "Suggestions are useful",
    "Can help doctors with diagnosis",
    "Helps patients understand better",
    "Willingness to use this model",
)
SCALE = {"strongly agree": 5, "agree": 4, "neutral": 3, "disagree": 2, "strongly disagree": 1}
MAX_SHEET_MB = 20

_SCORES = SCALE | {"neither agree nor disagree": 3} | {str(score): score for score in SCALE.values()}
_HINT = " (5 strongly agree, 4 agree, 3 neutral, 2 disagree, 1 strongly disagree)"


def write_sheet(destination: Destination, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a byte-order mark, so that Excel opens it as UTF-8."""
    destination.write(to_csv([[name + _HINT * (name in CRITERIA) for name in header], *rows]).encode("utf-8-sig"))


def read_sheet(path: Path, codes: Collection[str]) -> Iterator[tuple[str, str, int]]:
    """Each code, criterion and score. Rows and columns may be in any order, and an empty cell is no rating."""
    rows = _rows(path)
    top = next((number for number, row in enumerate(rows) if "code" in map(_plain, row)), None)
    header = [] if top is None else [_plain(cell).partition(" (")[0] for cell in rows[top]]
    for name in ("code", *CRITERIA):
        if header.count(name.lower()) != 1:
            raise InputError(f"{path} needs exactly one column named “{name}”. Keep the sheet's first row as it was.")
    seen, rated = set(), False
    for number, row in list(enumerate(rows, 1))[(top or 0) + 1 :]:
        cells = dict(zip(header, map(_plain, row), strict=False))
        code, marks = cells.get("code", "").upper(), {name: cells.get(name.lower(), "") for name in CRITERIA}
        if not any(marks.values()):
            continue
        if code not in codes or code in seen:
            fault = "is rated twice" if code in seen else "is not one of this study's"
            raise InputError(f"{path}, row {number}: the code “{code}” {fault}.")
        seen.add(code)
        for criterion, mark in marks.items():
            if mark not in ("", "n/a", "na", "-"):
                rated = True
                yield code, criterion, _score(mark, f"{path}, row {number}, “{criterion}”")
    if not rated:
        raise InputError(f"{path} holds no ratings. Save the filled-in sheet and name that file.")


def _score(mark: str, place: str) -> int:
    """A number, a label, or both where they agree."""
    parts = re.fullmatch(r"(?:(\d)(?:[.,]0+)?)?\W*([a-z][a-z ]*)?[.)]?", mark)
    scores = {_SCORES.get(part.strip()) for part in parts.groups() if part} if parts else set()
    if len(scores) != 1 or (score := scores.pop()) is None:
        raise InputError(f"{place}: “{mark[:40]}” is not a rating. Give one of{_HINT}.")
    return score


def _plain(cell: object) -> str:
    return " ".join(str(cell).lower().split())


def _rows(path: Path) -> Sequence[Sequence[object]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if path.stat().st_size > MAX_SHEET_MB * 2**20:
            raise InputError(f"{path} is larger than {MAX_SHEET_MB} MB, so it is not a rating sheet.")
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
            return sheet.to_python(skip_empty_area=False)
        text = decode_text(path.read_bytes()) or ""
        # The hints in the header hold commas, so the separator is whichever sets the first column apart.
        readings = (list(csv.reader(io.StringIO(text, newline=""), delimiter=mark)) for mark in ",;\t")
        return next((rows for rows in readings if any("code" in map(_plain, row) for row in rows)), [])
    except (OSError, CalamineError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it as .xlsx or .csv.") from None
