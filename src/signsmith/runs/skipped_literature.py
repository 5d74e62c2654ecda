"""The literature files that a run skipped. A file's name may be a patient's, so the list is kept in `private/`."""

import os
from pathlib import Path

from signsmith.runs.folder import PRIVATE
from signsmith.storage import Record, read_record, write_atomically

FORMAT_VERSION = 1
FILE_NAME = "skipped-literature.json"


class _Skipped(Record):
    version: int = FORMAT_VERSION
    files: dict[str, str]


def record_skipped(run: Path, files: dict[str, str]) -> None:
    """`files` gives the cause for each path, and replaces what an earlier attempt recorded."""
    if files:
        write_atomically(run / PRIVATE / FILE_NAME, _Skipped(files=files).model_dump_json(indent=1))
    else:
        (run / PRIVATE / FILE_NAME).unlink(missing_ok=True)


def read_skipped(run: Path) -> dict[str, str]:
    """Empty for a run that was handed over without `private/`."""
    path = run / PRIVATE / FILE_NAME
    return read_record(path, _Skipped, FORMAT_VERSION).files if os.path.isfile(path) else {}  # noqa: PTH113 (never raises)
