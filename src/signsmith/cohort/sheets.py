"""The cells of a CSV file or a workbook, as text, from the header down."""

import csv
import fnmatch
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from signsmith.cohort.listing import MAX_IMAGES, require_within_limit
from signsmith.cohort.words import first_few, tidy
from signsmith.errors import InputError
from signsmith.storage import decode_text

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
TABLE_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv", ".tab", ".txt"}
MAX_TABLE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CELLS = 10_000_000
_HEADER_WITHIN = 30

Rows = Iterator[tuple[int, list[str]]]  # with the line or row number that the user sees


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[list[str]]  # each as wide as the header
    lines: list[int]
    notes: list[str]


def read_sheet(path: Path, roles_named: Callable[[list[str]], int]) -> Sheet:
    """The header is the early row that names the most roles; that also settles the delimiter, or the sheet."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20} MB for a table. Use a sample of it.")
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    notes: list[str] = []
    found = []
    for name, rows in _worksheets(path) if is_workbook else _delimited(path, notes):
        if top := list(islice(rows, _HEADER_WITHIN)):
            merits = [(roles_named(cells), sum(map(bool, cells))) for _, cells in top]
            roles = max(merits)[0]
            # Among rows that name as many roles, the first is the header, unless it is a title of one cell.
            at = max(range(len(top)), key=lambda row: (merits[row][0], merits[row][1] > 1))
            found.append(((roles, merits[at][1]), name, top[at:], rows))
    if not found:
        raise InputError(f"{path} is empty.")
    if is_workbook and len(rivals := [name for (roles, _), name, _, _ in found if roles >= 2]) > 1:
        raise InputError(f"{path} has several sheets of images ({first_few(rivals)}). Save the one to use on its own.")
    _, _, top, rest = max(found, key=lambda reading: reading[0])
    header = [tidy(cell) for cell in top[0][1]]
    sheet = Sheet(header, [], [], notes)
    for line, cells in [*top[1:], *islice(rest, MAX_IMAGES + 1)]:
        if any(cells[len(header) :]):
            raise InputError(f"Line {line} of {path} has more cells than the header. Quote cells that hold delimiters.")
        if cells != top[0][1]:  # joining files repeats the header
            sheet.rows.append((cells + [""] * len(header))[: len(header)])
            sheet.lines.append(line)
    require_within_limit(len(sheet.rows), path)
    if not sheet.rows:
        raise InputError(f"{path} has no rows below its header.")
    return sheet


def _delimited(path: Path, notes: list[str]) -> Iterator[tuple[str, Rows]]:
    content = path.read_bytes()
    text = decode_text(content)
    if text is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    if not text.isascii() and content.decode(errors="ignore").isascii() and b"\0" not in content:
        notes.append("The table was read as Windows-1252. If names look wrong, save it as CSV UTF-8.")

    def rows(delimiter: str) -> Rows:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                continued = [part for cell in cells for part in cell.splitlines()[1:]] if reader.line_num > line else []
                if any(part.count(delimiter) >= len(cells) - 1 > 0 for part in continued):
                    raise csv.Error("a cell swallows the rows after it")
                if any(cells := [cell.strip() for cell in cells]):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Cannot read line {line} of {path}: {error}. Look for an unclosed quote.") from None

    return ((delimiter, rows(delimiter)) for delimiter in ",;\t|")


def _worksheets(path: Path) -> list[tuple[str, Rows]]:
    tells_merges = path.suffix.lower() != ".ods"
    try:
        if zipfile.is_zipfile(path):
            _require_modest_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=tells_merges) for name in names]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again as xlsx or CSV.") from None
    return [
        (sheet.name, _as_text(sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges if tells_merges else []))
        for sheet in sheets
    ]


def _require_modest_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MB.")
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', member.read(4096))
            # The reader fills the whole rectangle, so one stray cell far away would cost gigabytes.
            if corner and int(corner[2]) * reduce(lambda n, letter: 26 * n + letter - 64, corner[1], 0) > MAX_CELLS:
                raise InputError(f"A sheet of {path} spans over the limit of {MAX_CELLS:,} cells. Save it as CSV.")


def _as_text(rows: list[list], merges: list[tuple[tuple[int, int], tuple[int, int]]]) -> Rows:
    for (top, left), (bottom, _) in merges:  # a patient or site merged down several rows belongs to each
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    for line, cells in enumerate(rows, start=1):
        texts = [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip() for cell in cells]
        if any(texts):
            yield line, texts
