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
    key: str = ""  # of a file that was not known


def known_files() -> Cache:
    """Hashes of files with the hashes and sizes of their images, and which of those are alike. No name or pixel."""
    return Cache(home_folder() / "images.sqlite")


def decoded(sources: Iterable[Source]) -> Iterator[np.ndarray | InputError]:
    return _in_order(_decode, sources)


def read_into(pixels: PixelStore, sources: Iterable[Source], known: Cache) -> Iterator[InputError | None]:
    """Adds each readable image, and tells of each why it was not."""
    learnt = {}
    for each in _in_order(partial(_identify, known), sources):
        if isinstance(each, InputError):
            yield each
            continue
        if isinstance(each.image, Path):
            pixels.promise(each.digest, each.shape, partial(_decode_again, each.image, each.digest))
        else:
            pixels.add(each.image, each.digest)
        if each.key:
            learnt[each.key] = json.dumps([each.digest, each.shape]).encode()
        yield None
    known.put(learnt)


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
            key = sha256(content := source.read_bytes())
            for stored, _ in known.find(key):
                digest, shape = json.loads(stored)
                return _Identified(digest, tuple(shape), source.absolute())
            fresh = read_image(content)
            return _Identified(digest_of(fresh), fresh.shape, fresh, key)
    image = _decode(source)
    return image if isinstance(image, InputError) else _Identified(digest_of(image), image.shape, image)


def _decode_again(path: Path, digest: str) -> np.ndarray:
    if digest_of(image := read_image(path)) != digest:
        raise RunFailure(f"{path} was changed while it was in use. Run the same command again.")
    return image
