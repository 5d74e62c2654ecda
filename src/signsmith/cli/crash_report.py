"""The traceback of a fault in signsmith. It goes to a private file, since an exception's text may name a patient."""

import os
import platform
import tempfile
import traceback
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from signsmith.storage import home_folder

KEPT = 10
PREFIX = "signsmith-crash-"
WARNING = "The text of an exception may hold a patient's file name or data. Read this file before you share it."


def report_crash(error: BaseException) -> str:
    """Write the traceback, without local variables. Returns one line for the user, without the exception's text."""
    versions = f"signsmith {metadata.version('signsmith')}, Python {platform.python_version()}, {platform.platform()}"
    path = _save(f"{WARNING}\n{versions}\n\n{''.join(traceback.format_exception(error))}")
    where = f"The traceback is in {path}" if path else "The traceback could not be written: set SIGNSMITH_HOME."
    return f"This is a fault in signsmith ({type(error).__name__}). {where}"


def _save(text: str) -> Path | None:
    for find_folder in (lambda: home_folder() / "crashes", lambda: Path(tempfile.gettempdir())):
        with suppress(OSError):
            (folder := find_folder()).mkdir(mode=0o700, exist_ok=True)
            handle, name = tempfile.mkstemp(".txt", PREFIX, folder)  # for this user alone, under a name that is new
            with os.fdopen(handle, "w", encoding="utf-8", errors="backslashreplace") as file:
                file.write(text)
            _remove_older(Path(name))
            return Path(name)
    return None


def _remove_older(newest: Path) -> None:
    with suppress(OSError):  # another command may be removing them too
        owner = newest.stat().st_uid  # the temporary folder is everyone's
        older = [path for path in newest.parent.glob(f"{PREFIX}*") if path != newest and path.lstat().st_uid == owner]
        for path in sorted(older, key=lambda path: path.lstat().st_mtime_ns, reverse=True)[KEPT - 1 :]:
            path.unlink()
