"""The only folders that the app reads. No name that a request or a ledger gives, and no link, leads out of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from signsmith.boundary.ledger import FILE_NAME as LEDGER
from signsmith.errors import InputError
from signsmith.runs.folder import PRIVATE

DEPTH = 3


def inside(root: Path, name: str | Path) -> Path | None:
    """The real path of `name`, if that is within `root`, which is a real path itself. It need not exist."""
    try:
        path = (root / name).resolve()
        path.exists()  # raises for a name that is too long
    except (OSError, ValueError, RuntimeError):
        return None
    return path if path.is_relative_to(root) else None


def shareable(root: Path, name: str | Path) -> Path | None:
    """Likewise, and not among a run's records of single patients."""
    path = inside(root, name)
    return path if path and PRIVATE not in path.relative_to(root).parts else None


def typed_path(root: Path, name: str) -> Path:
    if (path := inside(root, name.strip().strip("\"'"))) is None:
        raise InputError(f"{name[:200]} is outside {root}. To use another folder, start signsmith serve with --data.")
    return path


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Changes when the file is written to or replaced. None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def folders_under(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder down to a few levels, with its files' names. Runs are not entered, and links are not followed."""
    for parent, children, files in os.walk(root):
        is_last = LEDGER in files or len(Path(parent).relative_to(root).parts) == DEPTH
        children[:] = [] if is_last else sorted(name for name in children if name[0] != "." and name != PRIVATE)
        yield Path(parent), files


def ledgers_of(run: Path) -> list[Path]:
    """A run's own, then those of its nights or searches. It is refused whole if a link leads out of it."""
    ledgers = []
    for parent, children, files in os.walk(run):
        children[:] = sorted(name for name in children if name != PRIVATE)
        for path in (Path(parent, name) for name in (*children, *files)):
            if path.is_symlink() and not shareable(run, path):
                raise InputError(f"This run is not shown: {path.relative_to(run)} is a link that leads out of it.")
        ledgers += [Path(parent, LEDGER)] * (LEDGER in files)
    return ledgers
