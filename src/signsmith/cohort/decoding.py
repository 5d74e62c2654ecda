"""Decodes a cohort's images on every core, or recognises files that were decoded before and puts them off."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from signsmith.cache import Cache
from signsmith.cohort.images import image_from_array, read_image
from signsmith.cohort.listing import Source
from signsmith.cohort.pixels import PixelStore, digest_of
from signsmith.cores import usable_cores
from signsmith.errors import InputError, RunFailure
from signsmith.storage import home_folder, sha256

Result = TypeVar("Result")
_BATCH = 64
_MOST_THREADS = 4  # a large photograph takes hundreds of megabytes
_LARGEST_RECOGNISED = 64 << 20


@dataclass(frozen=True)
class _Identified:
    digest: str
    shape: tuple[int, ...]
    image: np.ndarray | Path


def known_files() -> Cache:
    """Hashes of files with the hashes and sizes of their images, and which of those are alike. No name or pixel."""
    return Cache(home_folder() / "images.sqlite")


def decoded(sources: Iterable[Source]) -> Iterator[np.ndarray | InputError]:
    return _in_order(_decode, sources)


def read_into(pixels: PixelStore, sources: Iterable[Source], known: Cache) -> Iterator[InputError | None]:
    """Adds each readable image, and tells of each why it was not."""
    for each in _in_order(partial(_identify, known), sources):
        if isinstance(each, InputError):
            yield each
            continue
        if isinstance(each.image, Path):
            pixels.promise(each.digest, each.shape, partial(_decode_again, each.image, each.digest))
        else:
            pixels.add(each.image, each.digest)
        yield None


def _in_order(work: Callable[[Source], Result], sources: Iterable[Source]) -> Iterator[Result]:
    """In batches, so that decoding never runs far ahead of the disk."""
    remaining = iter(sources)
    with ThreadPoolExecutor(min(_MOST_THREADS, usable_cores())) as pool:
        while batch := list(islice(remaining, _BATCH)):
            yield from pool.map(work, batch)


def _decode(source: Source) -> np.ndarray | InputError:
    if isinstance(source, InputError):
        return source
    try:
        return read_image(source) if isinstance(source, Path) else image_from_array(source)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds the half-decoded image


def _identify(known: Cache, source: Source) -> _Identified | InputError:
    with suppress(OSError, InputError):  # `_decode` then names the file and the cause
        if isinstance(source, Path) and source.is_file() and source.stat().st_size <= _LARGEST_RECOGNISED:
            content, fresh = source.read_bytes(), []

            def describe() -> bytes:
                fresh.append(read_image(content))
                return json.dumps([digest_of(fresh[0]), fresh[0].shape]).encode()

            digest, shape = json.loads(known.one(["decoded", sha256(content)], describe))
            return _Identified(digest, tuple(shape), fresh[0] if fresh else source.absolute())
    image = _decode(source)
    return image if isinstance(image, InputError) else _Identified(digest_of(image), image.shape, image)


def _decode_again(path: Path, digest: str) -> np.ndarray:
    if digest_of(image := read_image(path)) != digest:
        raise RunFailure(f"{path} was changed while it was in use. Run the same command again.")
    return image
