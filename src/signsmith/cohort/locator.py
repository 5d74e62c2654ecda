"""From what a table calls an image to its file."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from signsmith.cohort.images import SUFFIXES, files_under, is_image
from signsmith.cohort.masks import find_masks
from signsmith.cohort.words import first_few
from signsmith.errors import InputError

Parts = tuple[str, ...]


class ImageLocator:
    """Forgives letter case, Windows paths, a missing extension and lost leading zeros, but never another folder."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"There is no folder {root} to look for images in.")
        self._root = root

    def locate(self, name: str) -> Path | InputError:
        written = name.replace("\\", "/")
        # A path to another machine's share is matched by its end below: opening it would contact that machine.
        if not written.startswith("//") and os.path.isfile(self._root / written):  # noqa: PTH113 (never raises)
            return self._root / written
        folders, stem, suffix = _parts(written)
        near = self._by_stem.get(_without_zeros(stem), {}).get(folders[-1] if folders else None, [])
        near = near or self._by_stem.get(_without_zeros(stem), {}).get("", [])
        matches = [
            (its_stem == stem, its_folders == folders, path)
            for its_folders, its_stem, its_suffix, path in near
            if suffix in ("", its_suffix)
            and (its_stem == stem or not re.match(r"0\d", stem))  # zeros get lost, never added
            and all(ours == its for ours, its in zip(folders[::-1], its_folders[::-1], strict=False))
        ]
        if not matches:
            return InputError(f"There is no image {name} in {self._root}.")
        closest = max(matches)[:2]
        best = sorted(match[2] for match in matches if match[:2] == closest)
        if len(best) > 1:
            best = sorted(set(best) - find_masks(best)) or best
        return best[0] if len(best) == 1 else InputError(f"{name} could be any of {first_few(best)}.")

    @cached_property
    def _by_stem(self) -> dict[str, dict[str | None, list[tuple[Parts, str, str, Path]]]]:
        """By stem, then by innermost folder (None for any), since every patient's folder may hold a `1.jpg`."""
        index: dict = defaultdict(lambda: defaultdict(list))
        for path in filter(is_image, files_under(self._root)):
            folders, stem, suffix = _parts(path.relative_to(self._root).as_posix())
            for folder in (None, folders[-1] if folders else ""):
                index[_without_zeros(stem)][folder].append((folders, stem, suffix, path))
        return index


def _parts(path: str) -> tuple[Parts, str, str]:
    *folders, name = unicodedata.normalize("NFC", path).casefold().split("/")
    stem, dot, extension = name.rpartition(".")
    stem, suffix = (stem, dot + extension) if dot + extension in SUFFIXES else (name, "")
    return tuple(folder for folder in folders if folder not in ("", ".", "..")), stem, suffix


def _without_zeros(stem: str) -> str:
    """A spreadsheet turns the id 007 into 7, or 7.0."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", stem)
