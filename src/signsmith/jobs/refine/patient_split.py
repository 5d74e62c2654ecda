"""Which side each patient is on: development or held back. It is decided at first sight, and never changes.

A side belongs to a patient's id and to each image's pixels, so it outlives renaming, removal and return.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.words import spelling_key
from signsmith.storage import Record, read_record, sha256, write_atomically

FORMAT_VERSION = 1
FILE_NAME = "roster.json"
Side = Literal["development", "held_back"]


class Seen(NamedTuple):
    night: int  # on which it first came
    label: str  # empty while it is out of the cohort


class PatientSplit(Record, frozen=False):
    """Private. A key is the start of a hash: of pixels, of a patient's id, or of a file's name."""

    version: int = FORMAT_VERSION
    night: int = 0
    changes: dict[str, int] = {}  # on that night: new, removed and relabelled images
    images: dict[str, Seen] = {}
    files: dict[str, str] = {}  # the image that each name last held
    sides: dict[str, Side] = {}
    dealt: dict[str, int] = {}  # patients of each class
    untestable: set[str] = set()  # linked to the other side, or a champion was chosen on them
    last_tested: set[str] = set()
    last_test_night: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_record(path, cls, FORMAT_VERSION)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json())

    def admit(self, cohort: Cohort, night: int, share: float, seed: int, fitted_on: np.ndarray) -> None:
        """Give every new image a side. `fitted_on` marks images that a model from elsewhere has already seen."""
        own_split = cohort.split if cohort.split is not None and "test" in cohort.split else None
        present = set(map(_key, cohort.digests))
        for rows in _patients_in_dealing_order(cohort, seed):
            keys = {row: self._keys(cohort, row, present) for row in rows}
            every_key = {key for each in keys.values() for key in each}
            sides = {self.sides[key] for key in every_key if key in self.sides}
            if fitted_on[rows].any():
                sides.add("development")
            if not sides and own_split is not None:
                sides.add("held_back" if "test" in own_split[rows] else "development")
            if not sides:
                sides.add(self._deal(cohort.classes[cohort.labels[rows[0]]], share))
            if len(sides) > 1 or every_key & self.untestable:
                self.untestable |= every_key
            for own in keys.values():
                side = next((self.sides[key] for key in own if key in self.sides), min(sides))
                self.sides.update({key: side for key in own if key not in self.sides})
        self._note_changes(cohort, night)

    def development(self, cohort: Cohort) -> np.ndarray:
        return np.array([self.sides[_key(digest)] == "development" for digest in cohort.digests])

    def testable(self, cohort: Cohort) -> np.ndarray:
        return ~self.development(cohort) & [_key(digest) not in self.untestable for digest in cohort.digests]

    def first_nights(self, cohort: Cohort) -> np.ndarray:
        return np.array([self.images[_key(digest)].night for digest in cohort.digests])

    def note_test(self, cohort: Cohort, rows: Iterable[int], night: int) -> None:
        self.last_test_night = night
        self.last_tested = {key for row in rows for key in _own_keys(cohort, row)}

    def retire_last_tested(self) -> None:
        self.untestable |= self.last_tested

    def _keys(self, cohort: Cohort, row: int, present: set[str]) -> list[str]:
        """A file that was saved anew under its old name, say at another size, is taken for the same picture."""
        keys, before = _own_keys(cohort, row), self.files.get(_key(sha256(ascii(cohort.names[row]))))
        return [*keys, before] if before and before not in present and keys[0] not in self.sides else keys

    def _deal(self, label: str, share: float) -> Side:
        """In turn within a class, so that a rare one gets its share too."""
        count = self.dealt[label] = self.dealt.get(label, 0) + 1
        return "held_back" if int(count * share) > int((count - 1) * share) else "development"

    def _note_changes(self, cohort: Cohort, night: int) -> None:
        labels = defaultdict(set)
        for name, digest, label in zip(cohort.names, cohort.digests, cohort.labels, strict=True):
            labels[_key(digest)].add(spelling_key(cohort.classes[label]))
            self.files[_key(sha256(ascii(name)))] = _key(digest)
        if night != self.night:
            self.night, self.changes = night, {"new": 0, "removed": 0, "relabelled": 0}
        for key in labels.keys() | self.images.keys():
            before, label = self.images.get(key, Seen(night, "")), "|".join(sorted(labels.get(key, ())))
            if label != before.label:
                self.changes["new" if not before.label else "relabelled" if label else "removed"] += 1
                self.images[key] = Seen(before.night, label)


def _key(digest: str) -> str:
    return digest[:20]


def _own_keys(cohort: Cohort, row: int) -> list[str]:
    patient = cohort.patients[row] if cohort.patients else ""
    return [_key(cohort.digests[row]), *([_key(sha256(spelling_key(patient)))] if patient else [])]


def _patients_in_dealing_order(cohort: Cohort, seed: int) -> list[list[int]]:
    """By site, so that each gets its share, and then by lot."""
    lots = np.array([sha256(f"{seed} {digest}") for digest in cohort.digests])
    patients = defaultdict(list)
    for row in np.lexsort((lots, cohort.sites)).tolist():
        patients[cohort.groups[row]].append(row)
    return list(patients.values())
