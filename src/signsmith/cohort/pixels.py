"""Decoded images, kept on disk so that memory does not grow with the cohort."""

import hashlib
import tempfile
import threading
import weakref
from collections.abc import Callable

import numpy as np

from signsmith.errors import RunFailure


class PixelStore:
    """A list of uint8 images in one nameless temporary file, which vanishes however the process ends. Thread-safe."""

    def __init__(self) -> None:
        self.digests: list[str] = []
        self.shapes: list[tuple[int, ...]] = []
        self._offsets: dict[int, int] = {}
        self._promised: dict[int, Callable[[], np.ndarray]] = {}
        self._end = 0
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="signsmith-")  # noqa: SIM115 (lives as long as the store)
        weakref.finalize(self, self._file.raw.close)  # with no flush, which a full disk would fail again

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, index: int) -> np.ndarray:
        if decode := self._promised.get(index := range(len(self))[index]):
            self._write(index, decode())
        with self._lock:
            image = np.empty(self.shapes[index], np.uint8)
            self._file.seek(self._offsets[index])
            self._file.readinto(image.data)
        return image

    def add(self, image: np.ndarray, digest: str | None = None) -> int:
        """Keep a uint8 image and return its index. `digest` saves hashing it again."""
        self._write(index := self._enlist(digest or digest_of(image), image.shape), image)
        return index

    def promise(self, digest: str, shape: tuple[int, ...], decode: Callable[[], np.ndarray]) -> None:
        """List an image that is decoded only if it is asked for."""
        self._promised[self._enlist(digest, shape)] = decode

    def _enlist(self, digest: str, shape: tuple[int, ...]) -> int:
        with self._lock:
            self.digests.append(digest)
            self.shapes.append(shape)
            return len(self.digests) - 1

    def _write(self, index: int, image: np.ndarray) -> None:
        image = np.ascontiguousarray(image.astype(np.uint8, casting="safe", copy=False))
        with self._lock:
            try:
                self._file.seek(self._end)
                self._file.write(image.data)
                self._file.flush()
            except OSError as error:
                raise RunFailure(
                    f"Cannot keep decoded images in {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space there, or set TMPDIR to a larger disk."
                ) from error
            self._offsets[index] = self._end
            self._end += image.nbytes
            self._promised.pop(index, None)


def digest_of(image: np.ndarray) -> str:
    """An image's identity, by which its openings are counted."""
    digest = hashlib.sha256(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()
