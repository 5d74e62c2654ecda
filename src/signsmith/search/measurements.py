"""Sign values for a cohort, each measured once. They hold no label, so folds may share them."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from signsmith.cache import Arrays, Cache, key_of, packed, unpacked
from signsmith.cohort.cohort import Cohort
from signsmith.programs.sign import Sign
from signsmith.sandbox.pool import Readings, Sandbox
from signsmith.search.invariance import CHANGES

PLAIN = "plain"
REPEAT = "repeat"  # the plain images again, in another order and another process
VARIANTS = (PLAIN, REPEAT, *CHANGES)
PARTS = ("values", "errors", "lines")


@dataclass(frozen=True)
class _Column:
    """One sign under one variant, for every row of the cohort."""

    key: str
    parts: Arrays
    done: np.ndarray

    def enter(self, rows: np.ndarray, parts: Arrays) -> None:
        """A value that has been read never changes."""
        new = ~self.done[rows]
        for name in PARTS:
            self.parts[name][rows[new]] = parts[name][new]
        self.done[rows] = True


class Measurements:
    """Thread-safe."""

    def __init__(self, cohort: Cohort, sandbox: Sandbox, cache: Cache) -> None:
        self._cohort, self._sandbox, self._cache = cohort, sandbox, cache
        self._measuring, self._opening = {variant: threading.Lock() for variant in VARIANTS}, threading.Lock()
        self._columns: dict[tuple[str, str], _Column] = {}
        self._images = np.array([int(digest[:16], 16) for digest in cohort.digests], np.uint64)
        self._in_order = np.argsort(self._images)

    def read(self, signs: Sequence[Sign], rows: np.ndarray, variant: str = PLAIN) -> Readings:
        """`variant` is PLAIN, REPEAT or one of CHANGES. Raises ProgramFault."""
        if self.missing(signs, rows, variant):
            with self._measuring[variant]:
                if missing := self.missing(signs, rows, variant):
                    self._measure(missing, rows, variant)
        columns = self._opened([sign.digest for sign in signs], variant)
        return Readings(*(np.column_stack([each.parts[name][rows] for each in columns]) for name in PARTS))

    def missing(self, signs: Sequence[Sign], rows: np.ndarray, variant: str = PLAIN) -> list[Sign]:
        distinct = {sign.digest: sign for sign in signs}
        columns = self._opened(distinct, variant)
        return [sign for sign, column in zip(distinct.values(), columns, strict=True) if not column.done[rows].all()]

    def keep_only(self, digests: Collection[str]) -> None:
        """Drop from the cache everything else, and every image that has left the cohort."""
        kept = [column for variant in VARIANTS for column in self._opened(digests, variant) if column.done.any()]
        self._store(kept)
        self._cache.keep_only(column.key for column in kept)

    def _measure(self, signs: list[Sign], rows: np.ndarray, variant: str) -> None:
        signs, change = signs[::-1] if variant == REPEAT else signs, CHANGES.get(variant, np.asarray)
        columns = self._opened([sign.digest for sign in signs], variant)
        done = np.logical_and.reduce([column.done[rows] for column in columns])
        # In the order of the pixels' hashes, which says nothing of label, site or name.
        todo = sorted(rows[~done], key=self._cohort.digests.__getitem__, reverse=variant == REPEAT)
        readings = self._sandbox.measure(signs, todo, lambda row: change(self._cohort.pixels[row]))
        for index, column in enumerate(columns):
            column.enter(np.array(todo), {name: getattr(readings, name)[:, index] for name in PARTS})
        self._store(columns)

    def _opened(self, digests: Collection[str], variant: str) -> list[_Column]:
        """On first use, a column takes what the cache holds for these images."""
        with self._opening:
            for digest in digests:
                if (digest, variant) not in self._columns:
                    column = self._columns[digest, variant] = _Column(
                        key_of(["measured", self._sandbox.conditions, digest, variant]),
                        {name: array[:, 0] for name, array in vars(Readings.empty(len(self._cohort), 1)).items()},
                        np.zeros(len(self._cohort), bool),
                    )
                    if stored := self._cache.get(column.key):
                        self._take(column, unpacked(stored))
            return [self._columns[digest, variant] for digest in digests]

    def _take(self, column: _Column, stored: Arrays) -> None:
        places = np.searchsorted(stored["images"], self._images).clip(max=len(stored["images"]) - 1)
        rows = np.flatnonzero(stored["images"][places] == self._images)
        column.enter(rows, {name: stored[name][places[rows]] for name in PARTS})

    def _store(self, columns: Sequence[_Column]) -> None:
        entries = {}
        for column in columns:
            rows = self._in_order[column.done[self._in_order]]
            parts = {name: column.parts[name][rows] for name in PARTS}
            entries[column.key] = packed(parts | {"images": self._images[rows]})
        self._cache.put(entries)
