"""Which of a cohort's files are masks of its images, and so no images themselves."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from signsmith.cohort.images import read_image
from signsmith.cohort.words import spelling_key
from signsmith.errors import InputError

_MASK = r"(masks?|segmentations?|segs?|ground ?truths?|gt|annotations?|label ?maps?|labels|superpixels)"
_JOINT = r"([ .-]+|(?<=[\d)]))"
_IN_NAME = re.compile(rf"^{_MASK}[ .-]+|{_JOINT}{_MASK}(\W*\d{{1,2}})?$")
_IN_FOLDER = re.compile(rf"(.* )?{_MASK}")
_SAMPLED = 3  # files of one pattern of names, whose pixels speak for the rest
_FLAT = 0.97  # of a mask's pixels hold its few commonest values, even after JPEG or resizing

Item = TypeVar("Item")


def find_masks(paths: Iterable[Path]) -> set[Path]:
    """Those named after an image and a word for a mask; or with any other addition, if only they are flat."""
    stems = {path: spelling_key(path.stem) for path in paths}
    bare = {path: _IN_NAME.sub("", stem) for path, stem in stems.items()}
    common = set.intersection(*(set(folder.parts) for folder in {path.parent for path in stems})) if stems else set()
    in_folder = {
        folder: any(_IN_FOLDER.fullmatch(spelling_key(part)) for part in folder.parts if part not in common)
        for folder in {path.parent for path in stems}
    }
    named = {path for path in stems if bare[path] != stems[path] or in_folder[path.parent]}
    pictured = {stems[path] for path in stems.keys() - named}
    are_paired = 2 * sum(bare[path] in pictured for path in named) > len(named)
    # Otherwise "mask" is what the pictures show, or the masks are themselves what is to be classified.
    masks = named if are_paired or (pictured and all(map(_is_flat, _sample(sorted(named))))) else set()
    patterns = defaultdict(list)
    for path, addition, original in _additions({path: stems[path] for path in sorted(stems.keys() - masks)}):
        patterns[addition].append((path, original))
    for pairs in patterns.values():
        if all(_is_flat(path) and not _is_flat(original) for path, original in _sample(pairs)):
            masks |= {path for path, _ in pairs}
    return masks


def _additions(stems: dict[Path, str]) -> Iterator[tuple[Path, str, Path]]:
    """Each file that has a neighbour's name with a word added or another suffix, what differs, and that neighbour."""
    by_stem = defaultdict(list)
    for path, stem in stems.items():
        by_stem[path.parent, stem].append(path)
    for path, stem in stems.items():
        shorter = re.sub(rf"{_JOINT}[^\W\d]+\W*\d?$", "", stem)
        if others := [
            other for each in (shorter, stem) for other in by_stem.get((path.parent, each), ()) if other != path
        ]:
            yield path, re.sub(r"\d", "", stem.removeprefix(stems[others[0]])) + path.suffix.lower(), others[0]


def _sample(items: list[Item]) -> list[Item]:
    return items[:: len(items) // _SAMPLED + 1]


def _is_flat(path: Path) -> bool:
    with suppress(InputError):
        pixels = read_image(path)
        levels = np.bincount((pixels.max(axis=2).ravel().astype(int) + 4) // 8)
        return bool(np.sort(levels)[-4:].sum() >= _FLAT * levels.sum())
    return False
