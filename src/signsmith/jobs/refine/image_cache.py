"""Reads a cohort that changes from night to night, and decodes only the files that are new."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cache import Cache, packed, unpacked
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import decoded
from signsmith.cohort.listing import Source
from signsmith.cohort.loading import list_cohort, read_listed
from signsmith.cohort.settings import CohortSettings
from signsmith.progress import Progress
from signsmith.storage import canonical_json, sha256

CACHE_NAME = "pixels-1.sqlite"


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
        images = self._images(Cache(folder / CACHE_NAME), cache_bytes)
        return read_listed(
            replace(self._listing, sources=images) if self._sources else self._listing, self._settings, progress
        )

    def _images(self, cache: Cache, room: int) -> Iterator[Source]:
        """Images that do not fit in the cache are decoded again whenever the cohort is read."""
        wanted, held = set(self._stamps), set()
        for stamp, size in cache.sizes().items():
            if stamp in wanted and size <= room:
                held.add(stamp)
                room -= size
        cache.keep_only(held)
        files = list(zip(self._sources, self._stamps, strict=True))
        fresh = decoded(source for source, stamp in files if stamp not in held)
        for source, stamp in files:
            if stamp in held:
                yield unpacked(content)["pixels"] if (content := cache.get(stamp)) else source
                continue
            if isinstance(image := next(fresh), np.ndarray) and stamp and image.nbytes <= room:
                cache.put({stamp: (content := packed({"pixels": image}))})
                room -= len(content)
            yield image
