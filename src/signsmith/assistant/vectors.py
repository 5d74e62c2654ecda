"""An index's embeddings as one matrix in its folder, which any number of processes may search."""

import io
import time
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Permission
from signsmith.errors import InputError
from signsmith.storage import write_atomically

FILE_NAME = "vectors.npz"
SAVE_SECONDS = 30  # the most work that a killed build loses


class Matrix:
    """For searching. The search is exact."""

    def __init__(self, index: Path) -> None:
        try:
            with np.load(index / FILE_NAME) as stored:
                self.ids, self.vectors = stored["ids"], stored["vectors"]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{index / FILE_NAME} is missing or damaged. Run `signsmith index` again.") from None

    def search(self, question: str, vector: np.ndarray, limit: int, permission: Permission) -> dict[int, float]:
        scores = np.einsum("pw,w->p", self.vectors.reshape(-1, len(vector)), vector)  # unlike BLAS, wakes no threads
        best = np.argsort(-scores, kind="stable")[:limit]
        return dict(zip(self.ids[best].tolist(), scores[best].tolist(), strict=True))


class MatrixWriter:
    """For building. A missing or damaged file holds no vectors."""

    def __init__(self, index: Path) -> None:
        self._path, self._rows = index / FILE_NAME, dict[int, np.ndarray]()
        with suppress(InputError):
            stored = Matrix(index)
            self._rows = dict(zip(stored.ids.tolist(), stored.vectors, strict=True))
        self._saved_ids, self._saved_at = self.ids(), time.monotonic()

    def ids(self) -> set[int]:
        return set(self._rows)

    def start_afresh(self, width: int) -> None:
        self._rows, self._saved_ids = {}, set()

    def copy(self, originals: Mapping[int, int]) -> None:
        self._rows |= {number: self._rows[original] for number, original in originals.items()}

    def add(self, passages: Sequence[IndexedPassage], vectors: np.ndarray) -> None:
        self._rows |= {int(passage.id, 16): vector for passage, vector in zip(passages, vectors, strict=True)}
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self._save()

    def remove(self, numbers: set[int]) -> None:
        for number in numbers:
            del self._rows[number]

    def close(self) -> None:
        if self.ids() != self._saved_ids:
            self._save()

    def _save(self) -> None:
        content, ids = io.BytesIO(), sorted(self._rows)
        np.savez(content, ids=ids, vectors=[self._rows[number] for number in ids])
        write_atomically(self._path, content.getvalue())
        self._saved_ids, self._saved_at = set(ids), time.monotonic()
