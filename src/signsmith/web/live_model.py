"""The served model, which follows its file: a refinement may replace or withdraw its champion at any time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from signsmith.cohort.images import read_image
from signsmith.errors import InputError, RunFailure
from signsmith.models.interface import FrozenModel
from signsmith.models.predictor import Prediction, Predictor
from signsmith.programs.phantoms import Spot, draw
from signsmith.runs.folder import model_path
from signsmith.sandbox.pool import default_workers
from signsmith.sandbox.settings import SandboxSettings
from signsmith.storage import Record
from signsmith.web.folders import file_stamp


class ModelFacts(Record):
    kind: str
    task: str
    author: str
    uses_language_model: bool
    ungrounded: bool
    fingerprint: str


class LoadedModel:
    """One version of the file, warm."""

    def __init__(self, path: Path, settings: SandboxSettings) -> None:
        self.predictor = Predictor(path, settings)
        self.model: FrozenModel = self.predictor.model
        stated = self.model.manifest.model_dump(include=set(ModelFacts.model_fields))
        self.facts, self.users = ModelFacts(**stated, fingerprint=self.model.fingerprint), 0
        self._decoding = threading.Semaphore(default_workers())  # a large photograph takes hundreds of megabytes
        try:
            self.predictor.predict([draw(Spot(), 1)])  # a model that cannot predict fails now, not on a patient
        except BaseException:
            self.predictor.close()
            raise

    def predict(self, upload: bytes) -> tuple[np.ndarray, Prediction]:
        with self._decoding:
            pixels = read_image(upload, self.model.manifest.scale)
        return pixels, self.predictor.predict([pixels])[0]


class LiveModel:
    def __init__(self, path: Path, settings: SandboxSettings) -> None:
        """`path` is a model file, or a folder that has or will have one."""
        self._path, self._settings = model_path(path) if path.is_dir() else path, settings
        self._lock = threading.Lock()
        self._stamp = file_stamp(self._path)
        self._loaded = LoadedModel(self._path, settings) if self._stamp or not path.is_dir() else None

    @contextmanager
    def current(self) -> Iterator[LoadedModel]:
        """The version that is on disk now. It stays usable within the block, whatever happens to the file."""
        with self._lock:
            loaded = self._refreshed()
            loaded.users += 1
        try:
            yield loaded
        finally:
            with self._lock:
                loaded.users -= 1
                is_last = loaded is not self._loaded and not loaded.users
            if is_last:
                loaded.predictor.close()

    def close(self) -> None:
        with self._lock:
            self._retire()

    def _refreshed(self) -> LoadedModel:
        if (stamp := file_stamp(self._path)) != self._stamp:
            self._retire()  # it may have been withdrawn for a retracted source, so it never stands in for the next
        if self._loaded is None:
            if stamp is None:
                raise RunFailure("There is no model at present: its file was withdrawn, or has yet to be written.")
            try:
                self._loaded, self._stamp = LoadedModel(self._path, self._settings), stamp
            except InputError as error:
                raise RunFailure(str(error)) from None
        return self._loaded

    def _retire(self) -> None:
        if self._loaded and not self._loaded.users:
            self._loaded.predictor.close()
        self._loaded = None
