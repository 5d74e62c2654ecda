"""Results kept by a hash of all that went into them. Losing a cache costs only time."""

import functools
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from signsmith.storage import canonical_json, sha256

FORMAT_VERSION = 2
TABLE = "entries (key PRIMARY KEY, software, checksum, content)"
BUSY_SECONDS = 0.2  # how long another cache may keep us waiting
COMPUTED_WITH = "numpy scipy opencv-python-headless scikit-image pillow pi-heif pydicom scikit-learn shap"
Arrays = dict[str, np.ndarray]


class Cache:
    """Thread-safe. What `others` hold is copied as it is asked for. Without a `path`, all is computed afresh."""

    def __init__(self, path: Path | None = None, others: Iterable[Path] = ()) -> None:
        self._lock = threading.Lock()
        self._own = _open_own(path) if path else None
        self._databases = [self._own] if self._own else []
        for other in others:
            with suppress(sqlite3.Error):  # it has been deleted since, or is not ours to read
                address = f"{other.as_uri()}?mode=ro"
                self._databases.append(sqlite3.connect(address, BUSY_SECONDS, uri=True, check_same_thread=False))
        for database in self._databases:
            weakref.finalize(self, database.close)

    def one(self, inputs: Any, compute: Callable[[], bytes]) -> bytes:
        """`inputs` is JSON, in which arrays may stand, and covers everything that `compute` depends on."""
        return self.each([inputs], lambda _: [compute()])[0]

    def arrays(self, inputs: Any, compute: Callable[[], Arrays]) -> Arrays:
        return unpacked(self.one(inputs, lambda: packed(compute())))

    def each(self, inputs: Sequence[Any], compute: Callable[[list[int]], Iterable[bytes]]) -> list[bytes]:
        """For results that are cheaper together. `compute` is given the places of those that no cache holds."""
        keys = list(map(key_of, inputs))
        found = {key: entry for key in keys if (entry := next(self.find(key), None))}
        if lacking := [place for place, key in enumerate(keys) if key not in found]:
            found |= {keys[place]: (content, False) for place, content in zip(lacking, compute(lacking), strict=True)}
        self.put({key: content for key, (content, is_own) in found.items() if not is_own})
        return [found[key][0] for key in keys]

    def find(self, key: str) -> Iterator[tuple[bytes, bool]]:
        """Each entry under `key`, and whether it is this cache's own, which comes first."""
        query = "SELECT content, checksum FROM entries WHERE key = ? AND software = ?"
        for database in self._databases:
            row = None
            with (
                self._lock,
                suppress(sqlite3.Error, UnicodeDecodeError),
            ):  # another may be busy, damaged or of another format
                row = database.execute(query, (key, _software())).fetchone()
            if row and isinstance(row[0], bytes) and _checksum(key, row[0]) == row[1]:
                yield row[0], database is self._own

    def put(self, entries: Mapping[str, bytes], alone: bool = False) -> None:
        """With `alone`, every other entry is dropped."""
        if self._own and (entries or alone):
            rows = [(key, _software(), _checksum(key, content), content) for key, content in entries.items()]
            with self._lock, self._own:
                if alone:
                    self._own.execute("DELETE FROM entries")
                self._own.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)


def key_of(inputs: Any) -> str:
    return sha256(canonical_json(_hashed(inputs)))


def packed(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpacked(content: bytes) -> Arrays:
    return safetensors.numpy.load(content)


def _checksum(key: str, content: bytes) -> str:
    return sha256(key + sha256(content))


def _hashed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, sha256(value.tobytes())]
    return [_hashed(each) for each in value] if isinstance(value, list | tuple) else value


@functools.cache
def _software() -> str:
    """By the product's text and not its version number, so that no change to the code can meet a stale result."""
    sources = [sha256(path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return sha256(canonical_json([sources, list(map(metadata.version, COMPUTED_WITH.split()))]))[:16]


def _open_own(path: Path) -> sqlite3.Connection:
    if not _is_usable(path):
        path.unlink(missing_ok=True)
    database = sqlite3.connect(path, 60, check_same_thread=False)
    # No waiting for the disk: checksums catch what a power cut leaves. What is dropped is overwritten.
    database.executescript(
        "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; BEGIN IMMEDIATE;"
        f"CREATE TABLE IF NOT EXISTS {TABLE}; PRAGMA user_version = {FORMAT_VERSION};"
        f"DELETE FROM entries WHERE software != '{_software()}'; COMMIT"
    )
    return database


def _is_usable(path: Path) -> bool:
    """New, or whole and of this format."""
    with closing(sqlite3.connect(path, 60)) as database:
        try:
            tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'").fetchall()
            state = database.execute("SELECT * FROM pragma_user_version, pragma_integrity_check").fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return False
    return not tables or (tables, state) == ([(f"CREATE TABLE {TABLE}",)], [(FORMAT_VERSION, "ok")])
