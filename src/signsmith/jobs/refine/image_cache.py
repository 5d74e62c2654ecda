"""Reads a cohort that changes from night to night, and decodes only the files that are new."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import decoded
from signsmith.cohort.listing import Source
from signsmith.cohort.loading import list_cohort, read_listed
from signsmith.cohort.settings import CohortSettings
from signsmith.progress import Progress
from signsmith.storage import canonical_json, sha256

CACHE_NAME = "pixels-1.sqlite"  # the number is its format's version
IMAGES_A_COMMIT = 500


def file_stamp(path: Path) -> str:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return sha256(ascii((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)))[:32]


class Intake:
    """`stamp` tells whether anything has changed, and takes no image to be opened."""

    def __init__(self, settings: CohortSettings) -> None:
        self._settings, self._listing = settings, list_cohort(settings)
        listing, is_archive = self._listing, settings.path.suffix.lower() == ".npz"
        self._sources = [] if is_archive else list(listing.sources)
        self._stamps = [file_stamp(source) if isinstance(source, Path) else "" for source in self._sources]
        columns = [listing.names, listing.labels, listing.sites, listing.patients, listing.split]
        self.stamp = sha256(canonical_json([columns, self._stamps or file_stamp(settings.path)]))

    def read(self, folder: Path, cache_bytes: int, progress: Progress) -> Cohort:
        with closing(sqlite3.connect(folder / CACHE_NAME)) as cache:
            cache.execute("PRAGMA auto_vacuum = FULL")
            cache.execute("CREATE TABLE IF NOT EXISTS pixels (stamp TEXT PRIMARY KEY, height, width, content)")
            listing = (
                replace(self._listing, sources=self._images(cache, cache_bytes)) if self._sources else self._listing
            )
            cohort = read_listed(listing, self._settings, progress)
            cache.commit()
        return cohort

    def _images(self, cache: sqlite3.Connection, room: int) -> Iterator[Source]:
        """Images that do not fit in the cache are decoded again whenever the cohort is read."""
        wanted, held = set(self._stamps), set()
        for stamp, size in cache.execute("SELECT stamp, 3 * height * width FROM pixels").fetchall():
            if stamp in wanted and size <= room:
                held.add(stamp)
                room -= size
            else:
                cache.execute("DELETE FROM pixels WHERE stamp = ?", (stamp,))
        fresh = decoded(source for source, stamp in zip(self._sources, self._stamps, strict=True) if stamp not in held)
        for number, stamp in enumerate(self._stamps, 1):
            if stamp in held:
                _, height, width, content = cache.execute("SELECT * FROM pixels WHERE stamp = ?", (stamp,)).fetchone()
                yield np.frombuffer(content, np.uint8).reshape(height, width, 3)
                continue
            if isinstance(image := next(fresh), np.ndarray) and stamp and image.nbytes <= room:
                row = (stamp, *image.shape[:2], image.tobytes())
                room -= image.nbytes * cache.execute("INSERT OR IGNORE INTO pixels VALUES (?, ?, ?, ?)", row).rowcount
            if number % IMAGES_A_COMMIT == 0:
                cache.commit()
            yield image
