"""Decoded images, kept on disk so that memory does not grow with the cohort."""

import hashlib
import os
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np

from signsmith.cohort.scale import Scale
from signsmith.failed_writes import ANOTHER_TEMPORARY_FOLDER, writing


class PixelStore:
    """A list of uint8 images in one nameless temporary file, which vanishes however the process ends. Thread-safe."""

    def __init__(self) -> None:
        self.scale = Scale()  # on which its deep images were read
        self.digests: list[str] = []
        self.shapes: list[tuple[int, ...]] = []
        self._offsets: list[int] = []
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="signsmith-")  # noqa: SIM115 (lives as long as the store)
        weakref.finalize(self, self._file.raw.close)  # with no flush, which a full disk would fail again

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, index: int) -> np.ndarray:
        with self._lock:
            image = np.empty(self.shapes[index], np.uint8)
            self._file.seek(self._offsets[index])
            self._file.readinto(image.data)
        return image

    def add(self, image: np.ndarray, digest: str = "") -> int:
        """Keep a uint8 image and return its index."""
        image = np.ascontiguousarray(image.astype(np.uint8, casting="safe", copy=False))
        with self._lock:
            self._offsets.append(self._write(image, 0, os.SEEK_END))
            self.digests.append(digest or digest_of(image))
            self.shapes.append(image.shape)
            return len(self) - 1

    def redraw(self, index: int, image: np.ndarray) -> None:
        """The same image, on another scale."""
        with self._lock:
            self._write(image.reshape(self.shapes[index]), self._offsets[index], os.SEEK_SET)

    def _write(self, image: np.ndarray, offset: int, whence: int) -> int:
        with writing(Path(tempfile.gettempdir()), ANOTHER_TEMPORARY_FOLDER):
            offset = self._file.seek(offset, whence)
            self._file.write(image.data)
            self._file.flush()
        return offset


def digest_of(image: np.ndarray) -> str:
    """An image's identity, by which its openings are counted."""
    digest = hashlib.sha256(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()
