"""REDCap's exports, in which a record has a row for each event and repeated form."""

from collections import defaultdict
from itertools import compress

from signsmith.cohort.columns import Columns
from signsmith.cohort.words import counted

_OWN_COLUMNS = ("eventname", "repeatinstrument", "dataaccessgroup")  # raw exports put "redcap" before each


def is_redcap(columns: Columns) -> bool:
    return any(key.removeprefix("redcap") in _OWN_COLUMNS for key in columns.keys[1:])


def keep_rows_of_images(columns: Columns, image: int, others: list[int]) -> None:
    """An image's empty cell takes the value from its record's other forms, if those agree. The record is column 0."""
    sheet, has_image = columns.sheet, list(map(bool, columns.cells(image)))
    for column in others:
        cells, elsewhere = columns.cells(column), defaultdict(set)
        for row, cell, is_image in zip(sheet.rows, cells, has_image, strict=True):
            if cell and not is_image:
                elsewhere[row[0]].add(cell)
        for row, cell in zip(sheet.rows, cells, strict=True):
            if not cell and len(elsewhere[row[0]]) == 1:
                (row[column],) = elsewhere[row[0]]
    if any(has_image) and not all(has_image):
        sheet.notes.append(f"Passed over {counted(has_image.count(False), 'row')} of REDCap forms that hold no image.")
        sheet.rows[:], sheet.lines[:] = compress(sheet.rows, has_image), compress(sheet.lines, has_image)
