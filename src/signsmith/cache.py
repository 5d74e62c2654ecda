"""Results kept by a hash of all that went into them. Losing a cache costs only time."""

import functools
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from signsmith.failed_writes import writing, writing_database
from signsmith.storage import canonical_json, sha256

FORMAT_VERSION = 2
TABLE = "entries (key PRIMARY KEY, software, checksum, content)"
COMPUTED_WITH = "numpy scipy opencv-python-headless scikit-image pillow pi-heif pydicom imagecodecs tifffile"
Arrays = dict[str, np.ndarray]


class Cache:
    """One SQLite file, which no other run reads. Thread-safe. Without a `path`, all is computed afresh."""

    def __init__(self, path: Path | None = None) -> None:
        self._lock, self._path, self._database = threading.Lock(), path, None
        if path:
            with writing(path), writing_database(path):
                self._database = _open(path)
            weakref.finalize(self, self._database.close)

    def get(self, key: str) -> bytes | None:
        for content, checksum in self._read("SELECT content, checksum FROM entries WHERE key = ?", key):
            if isinstance(content, bytes) and _checksum(key, content) == checksum:
                return content
        return None

    def sizes(self) -> dict[str, int]:
        """In bytes, by key."""
        return dict(self._read("SELECT key, length(content) FROM entries"))

    def put(self, entries: Mapping[str, bytes]) -> None:
        rows = ((key, _software(), _checksum(key, content), content) for key, content in entries.items())
        self._write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def keep_only(self, keys: Iterable[str]) -> None:
        self._write("DELETE FROM entries WHERE key = ?", ((key,) for key in self.sizes().keys() - keys))

    def _read(self, query: str, *values: str) -> list[Any]:
        with self._lock, suppress(sqlite3.Error, UnicodeDecodeError):  # what is damaged is computed again
            return self._database.execute(query, values).fetchall() if self._database else []
        return []

    def _write(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        if self._path and self._database:
            with self._lock, writing_database(self._path), self._database:
                self._database.executemany(statement, rows)


def key_of(inputs: Any) -> str:
    """`inputs` is JSON that covers everything that a result depends on."""
    return sha256(canonical_json(inputs))


def packed(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpacked(content: bytes) -> Arrays:
    return safetensors.numpy.load(content)


def _checksum(key: str, content: bytes) -> str:
    return sha256(key + sha256(content))


@functools.cache
def _software() -> str:
    """By the product's text and not its version number, so that no change to the code can meet a stale result."""
    sources = [sha256(path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return sha256(canonical_json([sources, list(map(metadata.version, COMPUTED_WITH.split()))]))[:16]


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not _is_usable(path):
        path.unlink(missing_ok=True)
    database = sqlite3.connect(path, 60, check_same_thread=False)
    # No waiting for the disk: checksums catch what a power cut leaves. What is dropped is overwritten.
    database.executescript(
        "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE;"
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
