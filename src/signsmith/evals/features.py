"""Vectors for images, each computed once and kept under `private/`. They hold no label, so folds share them."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from signsmith.cache import Cache, key_of
from signsmith.cohort.cohort import Cohort
from signsmith.evals.shifts import PLAIN, shifted
from signsmith.networks.preprocessing import Embed

FORMAT_VERSION = 1
BATCH = 16


class Features:
    """`load` is called only if some image has no stored vector under these `settings`."""

    def __init__(self, cohort: Cohort, folder: Path, settings: object, load: Callable[[], Embed]) -> None:
        self._cohort, self._load = cohort, functools.cache(load)
        self._cache = functools.cache(lambda: Cache(folder / f"{key_of([FORMAT_VERSION, settings])[:16]}.sqlite"))

    def __call__(self, rows: np.ndarray, shift: str = PLAIN) -> np.ndarray:
        cohort, cache = shifted(self._cohort, shift), self._cache()
        keys = {row: f"{shift} {cohort.digests[row]}" for row in rows}
        known = {key: vector for key in keys.values() if (vector := cache.get(key))}
        missing = sorted({key: row for row, key in keys.items() if key not in known}.items())
        for start in range(0, len(missing), BATCH):
            batch = dict(missing[start : start + BATCH])
            vectors = self._load()([cohort.pixels[row] for row in batch.values()]).astype(np.float32)
            cache.put(new := dict(zip(batch, map(bytes, vectors), strict=True)))
            known |= new
        return np.stack([np.frombuffer(known[keys[row]], np.float32) for row in rows])
