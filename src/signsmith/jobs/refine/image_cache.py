"""Reads a cohort that changes from night to night, and decodes only the files that are new."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from signsmith.cache import Cache, packed, unpacked
from signsmith.cohort.cohort import Cohort
from signsmith.cohort.decoding import decoded
from signsmith.cohort.deep_image import Extent
from signsmith.cohort.images import Decoded
from signsmith.cohort.listing import Source
from signsmith.cohort.loading import list_cohort, read_listed
from signsmith.cohort.scale import Scale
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

    def read(self, folder: Path, cache_bytes: int, scale: Scale | None, progress: Progress) -> Cohort:
        """With no `scale`, the cohort chooses one."""
        images = self._images(Cache(folder / CACHE_NAME), cache_bytes, scale)
        listing = replace(self._listing, scale=scale, sources=images if self._sources else self._listing.sources)
        return read_listed(listing, self._settings, progress)

    def _images(self, cache: Cache, room: int, scale: Scale | None) -> Iterator[Source]:
        """Images that do not fit in the cache are decoded again whenever the cohort is read."""
        reading = scale or Scale()
        keys = [stamp and f"{stamp} {reading.model_dump_json()}" for stamp in self._stamps]
        wanted, held = set(keys), set()
        for key, size in cache.sizes().items():
            if key in wanted and size <= room:
                held.add(key)
                room -= size
        cache.keep_only(held)
        files = list(zip(self._sources, keys, strict=True))
        fresh = decoded((source for source, key in files if key not in held), reading)
        for source, key in files:
            if key in held and isinstance(source, Path):
                yield _unpacked(content, source) if (content := cache.get(key)) else source
                continue
            if isinstance(image := next(fresh), Decoded) and key and image.pixels.nbytes <= room:
                cache.put({key: (content := _packed(image))})
                room -= len(content)
            yield image


def _packed(image: Decoded) -> bytes:
    facts = canonical_json([image.digest, image.extent]).encode()
    return packed({"pixels": image.pixels, "facts": np.frombuffer(facts, np.uint8)})


def _unpacked(content: bytes, source: Path) -> Decoded:
    arrays = unpacked(content)
    digest, extent = json.loads(arrays["facts"].tobytes())
    return Decoded(arrays["pixels"], digest, Extent(*extent), source) if extent else Decoded(arrays["pixels"])
