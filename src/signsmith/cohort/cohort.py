"""Labelled images, with site and patient where known."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from signsmith.cohort.pixels import PixelStore
from signsmith.storage import canonical_json, sha256


@dataclass(frozen=True, eq=False, repr=False)  # a repr would print file names into tracebacks and logs
class Cohort:
    """Row i of every array is image i."""

    names: list[str]  # as the user knows them; private
    pixels: PixelStore
    classes: tuple[str, ...]
    labels: np.ndarray  # indexes into `classes`
    positive: int | None
    site_names: tuple[str, ...]  # empty without sites
    sites: np.ndarray  # indexes into `site_names`; zeros without sites
    groups: np.ndarray  # patients joined by duplicates: what must never be on two sides
    split: np.ndarray | None = None  # train, validation or test; or "fold 1" and so on
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # aggregates that are safe to share
    private_notes: list[str] = field(default_factory=list)  # may name files
    yes_no_columns: list[str] = field(default_factory=list)  # of its table: unused, and could have been the labels
    patients: list[str] = field(default_factory=list)  # ids, "" where unknown; private
    duplicates: list[np.ndarray] = field(default_factory=list)  # each holds the rows that show one picture
    aliases: dict[str, str] = field(default_factory=dict)  # what each stands for; private

    def __len__(self) -> int:
        return len(self.names)

    @property
    def digests(self) -> list[str]:
        return self.pixels.digests

    def as_written(self, names: Iterable[str]) -> tuple[str, ...]:
        """Without aliases: for `private/` alone."""
        return tuple(self.aliases.get(name, name) for name in names)

    def patients_by_class(self, rows: np.ndarray) -> np.ndarray:
        groups, labels = self.groups[rows], self.labels[rows]
        return np.array([len(set(groups[labels == label])) for label in range(len(self.classes))])

    def fingerprint(self, rows: np.ndarray | None = None) -> str:
        """A hash of these rows' pixels, labels and sites, whatever their order and file names."""
        classes, site_names = self.as_written(self.classes), self.as_written(self.site_names) or ("",)
        chosen = np.arange(len(self)) if rows is None else rows
        facts = [(self.digests[i], classes[self.labels[i]], site_names[self.sites[i]]) for i in chosen]
        return sha256(canonical_json(sorted(facts)))
