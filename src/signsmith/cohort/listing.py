"""What a table, a folder or an archive says about its images, before any is decoded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from signsmith.cohort.images import Decoded
from signsmith.cohort.scale import Scale
from signsmith.cohort.words import counted
from signsmith.errors import InputError

MAX_IMAGES = 200_000
MAX_CLASSES = 100
MAX_SITES = 200

Source = Path | np.ndarray | Decoded | InputError  # the error says why there is no image to read


@dataclass
class Listing:
    """Parallel columns. An empty one means that its role is absent."""

    names: list[str]
    sources: Iterable[Source]
    labels: list[str]
    sites: list[str] = field(default_factory=list)
    patients: list[str] = field(default_factory=list)  # "" where unknown
    split: list[str] = field(default_factory=list)
    subgroups: dict[str, list[str]] = field(default_factory=dict)
    scale: Scale | None = None  # a model's, to read deep images on; else the cohort chooses its own
    columns: str = ""  # which of a table's were read, in a sentence
    yes_no_columns: list[str] = field(default_factory=list)  # unused, and could have been the labels
    notes: list[str] = field(default_factory=list)
    private_notes: list[str] = field(default_factory=list)
    ties: list[list[str]] = field(default_factory=list)  # further columns of ids: rows that share one stay together
    faults: list[str] = field(default_factory=list)  # reported together with those of the images

    def keep(self, wanted: Sequence[bool]) -> None:
        for part in ("names", "sources", "labels", "sites", "patients", "split"):
            setattr(self, part, list(compress(getattr(self, part), wanted)))
        self.subgroups = {name: list(compress(cells, wanted)) for name, cells in self.subgroups.items()}
        self.ties = [list(compress(ids, wanted)) for ids in self.ties]

    def note_masks(self, names: Sequence[str]) -> None:
        if names:
            self.notes.append(f"Passed over {counted(len(names), 'mask')} of the images.")
            self.private_notes += [f"A mask: {name}" for name in names]


def require_within_limit(count: int, where: Path) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{where} is over the limit of {MAX_IMAGES:,} rows or images. Use a sample of it.")
