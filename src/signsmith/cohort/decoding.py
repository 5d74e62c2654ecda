"""Decodes a cohort's images on every core."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from signsmith.cohort.images import image_from_array, read_image
from signsmith.cohort.listing import Source
from signsmith.cores import usable_cores
from signsmith.errors import InputError

_BATCH = 64
_MOST_THREADS = 4  # a large photograph takes hundreds of megabytes


def decoded(sources: Iterable[Source]) -> Iterator[np.ndarray | InputError]:
    """Each image, or why it cannot be read, in order. In batches, so that decoding never runs far ahead of the disk."""
    remaining = iter(sources)
    with ThreadPoolExecutor(min(_MOST_THREADS, usable_cores())) as pool:
        while batch := list(islice(remaining, _BATCH)):
            yield from pool.map(_decode, batch)


def _decode(source: Source) -> np.ndarray | InputError:
    if isinstance(source, InputError):
        return source
    try:
        return read_image(source) if isinstance(source, Path) else image_from_array(source)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds the half-decoded image
