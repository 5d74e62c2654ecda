"""Which of a cohort's files are masks of its images, and so no images themselves."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from signsmith.cohort.images import read_image
from signsmith.cohort.words import spelling_key
from signsmith.errors import InputError

_MASK = r"(masks?|segmentations?|segs?|ground ?truths?|gt|annotations?|label ?maps?|labels|superpixels)"
_IN_NAME = re.compile(rf"^{_MASK}[ .-]+|([ .-]+|(?<=[\d)])){_MASK}(\W*\d{{1,2}})?$")
_IN_FOLDER = re.compile(rf"(.* )?{_MASK}(\W*\d+)?")
_SAMPLED = 3  # files of one pattern of names, whose pixels speak for the rest
_MOST_PATTERNS = 60
_FLAT = 0.85  # of a mask's foreground holds its few commonest values, even after JPEG or resizing


def find_masks(paths: Iterable[Path]) -> set[Path]:
    """Those named after an image and a word for a mask, and those whose pixels are a mask's, in any language."""
    stems = {path: spelling_key(path.stem) for path in sorted(set(paths))}
    parents = {path.parent for path in stems}
    common = set.intersection(*(set(folder.parts) for folder in parents)) if parents else set()
    folders = {each: [spelling_key(part) for part in each.parts if part not in common] for each in parents}
    in_masks = {each for each in parents if any(map(_IN_FOLDER.fullmatch, folders[each]))}
    bare = {path: _IN_NAME.sub("", stem) for path, stem in stems.items()}
    named = {path for path in stems if bare[path] != stems[path] or path.parent in in_masks}
    pictured = {stems[path] for path in stems.keys() - named}
    # Without an image of its name, "mask" may be what a picture shows.
    masks = named if 2 * sum(bare[path] in pictured for path in named) > len(named) else set()
    flat = _flat_files({path: stem for path, stem in stems.items() if path not in masks}, folders)
    # A class of solid shapes has folders of its own, while a mask lies with its image or in folders of the same names.
    beside = {name for path in stems.keys() - masks - flat for name in (path.parent, *folders[path.parent])}
    return masks | {
        path for path in flat if beside and (path in named or beside & {path.parent, *folders[path.parent]})
    }


def _flat_files(stems: dict[Path, str], folders: dict[Path, list[str]]) -> set[Path]:
    """Files are sorted by the pattern of their names, and a few of each pattern are opened."""
    kinds = {each: re.sub(r"\d+", "#", "".join(parts[-1:])) for each, parts in folders.items()}
    by_folder = len(set(kinds.values())) <= _MOST_PATTERNS / 2  # else they are people's names
    patterns = defaultdict(list)
    for path, stem in stems.items():
        patterns[kinds[path.parent] * by_folder, re.sub(r"\d+", "#", stem), path.suffix.lower()].append(path)
    commonest = sorted(patterns.values(), key=len, reverse=True)[:_MOST_PATTERNS] if len(patterns) > 1 else []
    flat = set()
    for files in commonest:
        telling = (look for look in map(_is_flat, files[:: len(files) // (4 * _SAMPLED) + 1]) if look is not None)
        if len(files) >= _SAMPLED and next(telling, False) and all(islice(telling, _SAMPLED - 1)):
            flat.update(files)
    return flat


def _is_flat(path: Path) -> bool | None:
    """Whether it is black but for regions of a few plain values. None if it is all black, as a mask may be too."""
    try:
        values = read_image(path).max(axis=2).astype(int)
    except InputError:
        return False
    if not (top := values.max()):
        return None
    levels = np.bincount((values * 16 // top).clip(max=15).ravel(), minlength=16)
    return bool(levels[0] and np.sort(levels[1:])[-3:].sum() >= _FLAT * levels[1:].sum() and not values.min())
