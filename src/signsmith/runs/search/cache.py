"""What has been computed from a cohort, by a hash of all that went into it.

A run keeps its cache under its own `private/`, so deleting a run deletes every value that it held. The registry knows
where the latest caches are, and a run copies from them what it would otherwise compute.
"""

import functools
import hashlib
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import signsmith
from signsmith.runs import registry
from signsmith.sandbox.backend import LIBRARIES
from signsmith.sandbox.inside import parcels
from signsmith.storage import canonical_json, sha256

FORMAT_VERSION = 2
EARLIER_CACHES = 8
BUSY_SECONDS = 0.2
Arrays = dict[str, np.ndarray]


class Cache:
    """Thread-safe. Without a `path` it holds nothing, and everything is computed afresh."""

    def __init__(self, path: Path | None, images: list[str]) -> None:
        self._lock = threading.Lock()
        self._own = _open_own(path) if path else None
        self._databases = [self._own] if self._own else []
        for other in registry.exchange_caches(path.absolute(), images, EARLIER_CACHES) if path else ():
            with suppress(sqlite3.Error):  # it has been deleted since, or is not ours to read
                address = f"{other.as_uri()}?mode=ro"
                self._databases.append(sqlite3.connect(address, BUSY_SECONDS, uri=True, check_same_thread=False))
        for database in self._databases:
            weakref.finalize(self, database.close)

    def remembered(self, inputs: Any, compute: Callable[[], Arrays]) -> Arrays:
        """`inputs` is JSON, in which arrays may stand, and covers everything that `compute` depends on."""
        return self.each([inputs], lambda _: [compute()])[0]

    def each(self, inputs: Sequence[Any], compute: Callable[[list[int]], Iterable[Arrays]]) -> list[Arrays]:
        """For results that are cheaper together. `compute` is given the places of those that no cache holds."""
        keys = list(map(key_of, inputs))
        found = {key: entry for key in keys if (entry := next(self.find(key), None))}
        if lacking := [place for place, key in enumerate(keys) if key not in found]:
            found |= {keys[place]: (arrays, False) for place, arrays in zip(lacking, compute(lacking), strict=True)}
        self.put({key: arrays for key, (arrays, is_own) in found.items() if not is_own})
        return [found[key][0] for key in keys]

    def find(self, key: str) -> Iterator[tuple[Arrays, bool]]:
        """Each entry under `key`, and whether it is this run's own, which comes first."""
        for database in self._databases:
            row = None
            with self._lock, suppress(sqlite3.Error):  # another run's may be busy, damaged or of another format
                row = database.execute("SELECT content, checksum FROM entries WHERE key = ?", (key,)).fetchone()
            if row and sha256(row[0]) == row[1]:
                yield parcels.decode(row[0])[1], database is self._own

    def put(self, entries: Mapping[str, Arrays], alone: bool = False) -> None:
        """With `alone`, every other entry is dropped."""
        if self._own and (entries or alone):
            contents = {key: parcels.encode({}, arrays) for key, arrays in entries.items()}
            with self._lock, self._own:
                if alone:
                    self._own.execute("DELETE FROM entries")
                rows = ((key, content, sha256(content)) for key, content in contents.items())
                self._own.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)


def _open_own(path: Path) -> sqlite3.Connection:
    """A cache that is damaged or of another format is started anew: all that it held can be computed again."""
    version = None
    with closing(sqlite3.connect(path)) as found, suppress(sqlite3.DatabaseError):
        if found.execute("PRAGMA quick_check").fetchone() == ("ok",):
            (version,) = found.execute("PRAGMA user_version").fetchone()
    if version != FORMAT_VERSION:
        path.unlink(missing_ok=True)
    database = sqlite3.connect(path, 60, check_same_thread=False)
    database.executescript(
        "PRAGMA secure_delete = ON; CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, content, checksum);"
        f"PRAGMA user_version = {FORMAT_VERSION};"
    )
    return database


def key_of(inputs: Any) -> str:
    return sha256(_software() + canonical_json(_hashed(inputs)))


def _hashed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value)).hexdigest()]
    return [_hashed(each) for each in value] if isinstance(value, list | tuple) else value


@functools.cache
def _software() -> str:
    """By the product's text and not its version number, so that no change to the code can meet a stale result."""
    sources = [sha256(path.read_bytes()) for path in sorted(Path(signsmith.__file__).parent.rglob("*.py"))]
    return sha256(canonical_json([sources, [metadata.version(name) for name in (*LIBRARIES, "scikit-learn", "shap")]]))
