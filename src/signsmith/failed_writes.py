"""Why a write failed and what mends it, and a trial write that finds out before slow work."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signsmith.errors import RunFailure

ANOTHER_FOLDER = "choose another folder"
ANOTHER_HOME = "set SIGNSMITH_HOME to another folder, and move into it what this one holds"
ANOTHER_TEMPORARY_FOLDER = "set TMPDIR to another folder"
TRIAL_BYTES = 1 << 16  # a full disk may still take an empty file
_NOT_PERMITTED = ("this user has no permission", "Change its owner or its permissions")
_FILE_IN_THE_WAY = ("a file is where a folder should be", "Move that file away")
_CAUSES = {
    errno.EACCES: _NOT_PERMITTED,
    errno.EPERM: _NOT_PERMITTED,
    errno.EROFS: ("the file system is read-only", "Mount it for writing"),
    errno.ENOSPC: ("the disk is full", "Free some space there"),
    errno.EDQUOT: ("this user's disk quota is used up", "Delete some of your files there or have the quota raised"),
    errno.EFBIG: ("a file would pass the limit on file size", "Raise `ulimit -f`"),
    errno.EEXIST: _FILE_IN_THE_WAY,
    errno.ENOTDIR: _FILE_IN_THE_WAY,
    errno.EISDIR: ("a folder is where a file should be", "Move that folder away"),
}


class WriteFailure(RunFailure, OSError):
    """Still an `OSError`, for callers that can do without the file."""

    def __init__(self, error: OSError, path: Path, instead: str) -> None:
        OSError.__init__(self, error.errno, error.strerror or str(error), str(path))
        self._message = f"Cannot write to {path}: {cause_and_fix(self, instead)}"

    def __str__(self) -> str:
        return self._message


def cause_and_fix(error: OSError, instead: str = ANOTHER_FOLDER) -> str:
    """`instead` says how to write elsewhere."""
    if error.errno not in _CAUSES:
        return f"{error.strerror or error}. Mend that, or {instead}."
    cause, fix = _CAUSES[error.errno]
    if (cause, fix) == _FILE_IN_THE_WAY and error.filename:
        obstacle = _nearest_existing(Path(error.filename))
        cause = f"{obstacle} is a {'file' if obstacle.exists() else 'broken link'}, where a folder should be"
    return f"{cause}. {fix}, or {instead}."


@contextmanager
def writing(path: Path, instead: str = ANOTHER_FOLDER) -> Iterator[None]:
    """Turns a failure to write this file or folder into a `WriteFailure`."""
    try:
        yield
    except OSError as error:
        named = Path(error.filename) if isinstance(error, WriteFailure) else path
        raise WriteFailure(error, named, instead) from error


@contextmanager
def writing_database(path: Path, instead: str = ANOTHER_FOLDER) -> Iterator[None]:
    """As `writing`, for SQLite's errors."""
    import sqlite3  # here, since the training sandbox imports this file and may not be able to read SQLite's library

    try:
        yield
    except sqlite3.OperationalError as error:
        raise WriteFailure(_behind(error.sqlite_errorname, str(error), path), path, instead) from error


def require_writable(folder: Path, instead: str = ANOTHER_FOLDER) -> None:
    """That files can be put in this folder, which need not exist yet. Nothing is left behind."""
    with writing(folder, instead):
        _try_writing(folder)


def _try_writing(folder: Path) -> None:
    if not (nearest := _nearest_existing(folder)).is_dir():
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    with tempfile.TemporaryFile(prefix=".", dir=nearest, buffering=0) as file:
        for _ in range(2):  # the write that meets the limit is only cut short, and the next one fails
            file.write(os.urandom(TRIAL_BYTES))
        os.fsync(file.fileno())  # a network's file system tells only now


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def _behind(code: str, text: str, database: Path) -> OSError:
    """SQLite hides the system's error: "unable to open database file" stands for nearly all of them."""
    if code == "SQLITE_FULL":
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if code.startswith("SQLITE_BUSY"):
        return OSError("another process keeps it locked")
    try:
        _try_writing(database.parent)
        if database.is_dir():
            return OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    except OSError as cause:
        return cause
    # Not by opening it, since closing a database's file drops every lock that this process holds on it.
    if database.exists() and not os.access(database, os.W_OK):
        return OSError(errno.EACCES, os.strerror(errno.EACCES))
    if code == "SQLITE_IOERR_WRITE":
        return OSError("the disk refused a write, as it does past a quota or a limit on file size")
    return OSError(text)
