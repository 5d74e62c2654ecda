"""Files at paths that a user names. One is replaced only if it is an earlier output of the same kind."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from signsmith.errors import InputError
from signsmith.storage import writing_atomically

COMPARED_BYTES = 4 << 20


class Destination:
    """Made before the slow work, since that is when it refuses. Links are followed, and stay links.

    `own` matches the start of an earlier output, as it was written; without it, no file is replaced. An empty file
    has nothing to lose, and always may be.
    """

    def __init__(self, path: Path | str, own: bytes | None = None) -> None:
        self.path, self._own = Path(path), own
        self._target = Path(os.path.realpath(path))
        self._require_free()

    def write(self, content: bytes | str, mode: int = 0o666) -> None:
        with self.writing(mode) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    @contextmanager
    def writing(self, mode: int = 0o666) -> Iterator[BinaryIO]:
        """The file appears whole when the block ends, and no more readable than the one that it replaces."""
        if self._target.exists():
            mode &= stat.S_IMODE(self._target.stat().st_mode)
        with writing_atomically(self._target, mode) as file:
            yield file
            self._require_free()  # again, for what appeared there meanwhile

    def _require_free(self) -> None:
        try:
            obstacle = self._obstacle()
        except OSError as error:
            obstacle = f"cannot be written: {error.strerror}"
        if obstacle:
            raise InputError(f"{self.path} {obstacle}. Name another place; nothing there was changed.")

    def _obstacle(self) -> str:
        for place in (self.path, self._target):  # the links of /proc lead to a pipe, but have no target
            with suppress(FileNotFoundError):
                if not stat.S_ISREG(kind := place.stat().st_mode):
                    return "is a folder" if stat.S_ISDIR(kind) else "is not an ordinary file"
        if self._target.exists() and self._target.stat().st_size and not self._is_own():
            return "already exists, and is not an earlier output of this command" if self._own else "already exists"
        folder = next(each for each in self._target.parents if each.exists())
        if not all(os.access(each, os.W_OK) for each in (folder, self._target) if each.exists()):
            return "is read-only"
        return ""

    def _is_own(self) -> bool:
        if not self._own:
            return False
        with self._target.open("rb") as file:
            return re.match(self._own, file.read(COMPARED_BYTES)) is not None
