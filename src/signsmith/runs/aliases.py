"""The names that a run's aliases stand for, kept in its `private/`."""

from pathlib import Path

from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.runs.folder import PRIVATE
from signsmith.storage import Record, read_record, write_atomically

FORMAT_VERSION = 1
FILE_NAME = "aliases.json"


class _Aliases(Record):
    version: int = FORMAT_VERSION
    names: dict[str, str]


def read_aliases(run: Path) -> dict[str, str]:
    path = run / PRIVATE / FILE_NAME
    return read_record(path, _Aliases, FORMAT_VERSION).names if path.is_file() else {}


def write_aliases(run: Path, aliases: dict[str, str]) -> None:
    if aliases:
        write_atomically(run / PRIVATE / FILE_NAME, _Aliases(names=aliases).model_dump_json(indent=1))


def aliases_of_model(path: Path, fingerprint: str) -> dict[str, str]:
    """From the run that it lies in, if that run made it: another's aliases stand for other classes."""
    for folder in (path, *path.absolute().parents[:3]):
        if (folder / LEDGER).is_file() and (aliases := read_aliases(folder)):
            return aliases if fingerprint.encode() in (folder / LEDGER).read_bytes() else {}
    return {}
